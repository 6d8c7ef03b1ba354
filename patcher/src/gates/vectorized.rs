//! The gate `--vectorized`, and the promise of that name: the verdict on a function's loops.
//!
//! Machine code does not say which loop is hot. A vectorized loop has scalar ones beside it, for the last
//! items and for arrays that overlap. So those fail only if they do work that no vector loop does.

use super::binaries::{Binaries, Location};
use super::callees::Callee;
use super::flow::Walk;
use super::loops::{self, Loop};
use crate::decode::instruction::{Flow, Simd, float};
use crate::model::kernel::Role;

/// How many kernels deep a loop is looked for.
const DEEPEST: usize = 8;

const ORDERED_SUM: &str = "floats are added in order, which the compiler must keep; sum into an array of 16 lanes, and add those up at the end, at opt-level 3";
const SCALAR_CONVERSION: &str = "a float's `as` cast saturates, and 64-bit integers convert one by one before AVX-512; clamp and use `to_int_unchecked`, or use 32 bits";

/// The evidence that a function passes.
pub(super) struct Vectorized {
    pub evidence: String,
    /// An instruction of a vector loop that gathers or scatters.
    pub gather: Option<String>,
}

/// One function under judgement.
struct Subject<'s, 'a> {
    binaries: &'s Binaries<'a>,
    index: usize,
    walk: Walk<'a>,
    loops: Vec<Loop>,
    /// The role of the function's record, if it is a kernel's variant.
    role: Option<Role>,
}

impl<'a> Binaries<'a> {
    /// `width` is the least number of bytes at a time. Without it, the code's own encoding decides.
    pub(super) fn vectorized(
        &self,
        place: Location,
        width: Option<u8>,
    ) -> Result<Vectorized, String> {
        self.vectorized_within(place, width, DEEPEST)
    }

    fn vectorized_within(
        &self,
        place @ (index, entry): Location,
        width: Option<u8>,
        depth: usize,
    ) -> Result<Vectorized, String> {
        let walk = self.live_walk(place).ok_or("it lies outside the code")?;
        let role = self.images[index].kernel_record(entry).map(|(_, record)| record.role);
        let subject = Subject { binaries: self, index, loops: loops::innermost(&walk), walk, role };
        let own = subject.judge(width);
        // A kernel may leave its loop to another, which then runs at the same level.
        let mut kernels = subject
            .calls()
            .filter_map(|(_, callee)| subject.same_level_variant(&callee))
            .filter(|_| depth > 0);
        match own {
            Err(Failure::NoVectorLoop(reason)) => {
                let delegated =
                    kernels.next().map(|variant| self.vectorized_within(variant, width, depth - 1));
                delegated.map_or(Err(reason), |outcome| {
                    outcome.map_err(|reason| format!("in a kernel that it calls, {reason}"))
                })
            }
            Err(Failure::Other(reason)) => Err(reason),
            Ok(passed) => Ok(passed),
        }
    }
}

enum Failure {
    NoVectorLoop(String),
    Other(String),
}

impl<'a> Subject<'_, 'a> {
    fn shown(&self, at: u64) -> String {
        self.binaries.images[self.index].instruction_at(at)
    }

    /// The calls and tail calls that come back.
    fn calls(&self) -> impl Iterator<Item = (u64, Callee<'a>)> {
        let all = self
            .walk
            .steps
            .iter()
            .filter_map(|(at, step)| Some((*at, self.binaries.callee(self.index, *at, step)?)));
        all.filter(|(_, callee)| {
            !matches!(callee, Callee::Retpoline)
                && self.binaries.returns(callee)
                && !self.binaries.is_excused(callee)
                && self.binaries.role_of(callee) != Some(Role::Probe)
        })
    }

    /// If this is a variant and `callee` is a kernel, returns that kernel's variant of the same level.
    fn same_level_variant(&self, callee: &Callee<'a>) -> Option<Location> {
        let (Callee::Function(place @ (index, entry)), Some(_)) = (callee, self.role) else {
            return None;
        };
        if self.binaries.role_of(callee).is_some() {
            return (self.binaries.role_of(callee) == self.role).then_some(*place);
        }
        // Its dispatch may not have been inlined.
        let (_, walk) = self.binaries.images[*index].walk_from(*entry)?;
        let mut callees =
            walk.steps.iter().filter_map(|(at, step)| self.binaries.callee(*index, *at, step));
        match callees.find(|callee| self.binaries.role_of(callee) == self.role)? {
            Callee::Function(variant) => Some(variant),
            _ => None,
        }
    }

    fn judge(&self, width: Option<u8>) -> Result<Vectorized, Failure> {
        let others =
            || self.calls().filter(|(_, callee)| self.same_level_variant(callee).is_none());
        if let Some((at, callee)) =
            others().find(|(at, _)| self.loops.iter().any(|found| found.members.contains(at)))
        {
            let name = self.binaries.describe(self.index, &callee);
            let remedy = if self.binaries.is_plain_routine(&callee) {
                "no instruction does that at this level, so use arithmetic that has one, or a polynomial"
            } else {
                "mark a helper `#[inline(always)]`, and move anything else out of the loop"
            };
            return Err(Failure::Other(format!(
                "it calls {name} for each item, by {}; {remedy}",
                self.shown(at)
            )));
        }
        if let Some((_, helper)) = others().find(|(_, callee)| self.computes_in_a_loop(callee)) {
            let name = self.binaries.describe(self.index, &helper);
            return Err(Failure::Other(format!(
                "its helper {name} was not inlined, so that loop stays at the baseline; mark it `#[inline(always)]`"
            )));
        }
        let vector_loops = || self.loops.iter().filter(|found| found.packed.is_some());
        if let Some(found) = vector_loops().find(|found| found.works_lane_by_lane()) {
            return Err(Failure::Other(self.scalar_work(found)));
        }
        let widest =
            vector_loops().filter_map(|found| found.packed).rev().max_by_key(|(_, width)| *width);
        let Some((at, has)) = widest else {
            return Err(Failure::NoVectorLoop(self.why_scalar()));
        };
        let lanes = self.walk.steps[&at].instruction.lanes;
        // AVX alone has wide registers only for floats.
        let needs = width.unwrap_or(if lanes.is_extended && lanes.float != 0 { 32 } else { 0 });
        if has < needs {
            let cause = self
                .loops
                .iter()
                .find_map(|found| self.obstacle(found).filter(|_| found.packed.is_some()));
            let remedy = "give each field an array of its own, make a fixed group of lanes longer, or leave this level out";
            return Err(Failure::NoVectorLoop(format!(
                "its loop handles {has} bytes at a time where the level has {needs}, as in {}; {}",
                self.shown(at),
                cause.unwrap_or(remedy.into())
            )));
        }
        if let Some(found) = self
            .loops
            .iter()
            .find(|found| found.packed.is_none() && self.has_work_of_its_own(found))
        {
            return Err(Failure::Other(format!(
                "one of its loops is scalar: {}",
                self.scalar_work(found)
            )));
        }
        Ok(Vectorized {
            evidence: format!("a loop handles {has} bytes at a time, as in {}", self.shown(at)),
            gather: vector_loops().find_map(|found| found.gather).map(|at| self.shown(at)),
        })
    }

    /// Whether a variant's callee has a loop of arithmetic, which the variant's level does not reach.
    fn computes_in_a_loop(&self, callee: &Callee<'a>) -> bool {
        let (Callee::Function(place), Some(Role::Wide(_))) = (callee, self.role) else {
            return false;
        };
        let computes = |found: &Loop| found.packed.is_some() || !found.scalar.is_empty();
        !self.binaries.is_plain_routine(callee)
            && self.binaries.role_of(callee).is_none()
            && self
                .binaries
                .live_walk(*place)
                .is_some_and(|walk| loops::innermost(&walk).iter().any(computes))
    }

    /// Whether a scalar loop does arithmetic that no vector loop does, and so is not the end of one.
    fn has_work_of_its_own(&self, scalar: &Loop) -> bool {
        let vector_loops = || self.loops.iter().filter(|found| found.packed.is_some());
        // Vectors compare and convert in other ways, which may take any arithmetic.
        let packed = vector_loops()
            .fold(float::COMPARE | float::CONVERT, |work, found| work | found.packed_work);
        let work = scalar
            .scalar
            .iter()
            .fold(0, |work, at| work | self.walk.steps[at].instruction.lanes.float);
        work & !packed != 0
            || scalar.scalar_sum.is_some() && vector_loops().all(|found| found.packed_sum.is_none())
    }

    fn conversion(&self, found: &Loop) -> Option<u64> {
        found
            .scalar
            .iter()
            .copied()
            .find(|at| self.walk.steps[at].instruction.lanes.float == float::CONVERT)
    }

    /// Says what a loop with scalar floating-point work does for each item.
    fn scalar_work(&self, found: &Loop) -> String {
        match (found.scalar_sum, self.conversion(found)) {
            (Some(at), _) => format!("it has an ordered sum, by {}; {ORDERED_SUM}", self.shown(at)),
            (_, Some(at)) => format!(
                "it has a scalar conversion for each item, by {}; {SCALAR_CONVERSION}",
                self.shown(at)
            ),
            _ => format!(
                "it has scalar arithmetic for each item, as by {}; make each item independent of the one before",
                self.shown(found.scalar[0])
            ),
        }
    }

    /// Returns what keeps a loop from being vectorized, where that can be seen.
    fn obstacle(&self, found: &Loop) -> Option<String> {
        if found.scalar_sum.is_some() {
            return Some(self.scalar_work(found));
        }
        if let Some((at, _)) = found.exits.iter().find(|(_, next)| self.leads_to_a_panic(*next)) {
            return Some(format!(
                "it has an early exit for a bounds or overflow check, by {}; zip iterators, or slice every array to one length first",
                self.shown(*at)
            ));
        }
        if let [(at, _), _, ..] = found.exits[..] {
            return Some(format!(
                "it has an early exit, by {}; look at every item of a chunk, and leave only between chunks",
                self.shown(at)
            ));
        }
        self.conversion(found).map(|_| self.scalar_work(found))
    }

    /// Whether the code from `start` on runs straight into a call that never returns.
    fn leads_to_a_panic(&self, start: u64) -> bool {
        let straight =
            std::iter::successors(Some(start), |at| match self.walk.steps[at].successors {
                [Some(next), None] | [None, Some(next)] => Some(next),
                _ => None,
            });
        let last = straight.take(self.walk.steps.len()).last();
        last.is_some_and(|at| self.walk.steps[&at].instruction.flow == Flow::Call)
    }

    fn why_scalar(&self) -> String {
        let largest = self.loops.iter().max_by_key(|found| found.members.len());
        let Some(largest) = largest else {
            return match self.calls().next() {
                Some((_, callee)) => format!(
                    "it has no loop, and calls {}; a helper that is not inlined stays at the baseline, so mark it `#[inline(always)]`",
                    self.binaries.describe(self.index, &callee)
                ),
                None => "it has no loop; one with a short, fixed count is unrolled whole".into(),
            };
        };
        let vector =
            largest.members.iter().find(|at| self.walk.steps[*at].instruction.simd != Simd::None);
        let seen = vector.map_or("it uses no vector register".into(), |at| {
            format!("vector registers hold one item, as in {}", self.shown(*at))
        });
        let cause = self.loops.iter().find_map(|found| self.obstacle(found));
        let cause = cause.unwrap_or_else(|| format!("{seen}; make each item independent of the one before, and free of branches that store"));
        format!("no loop in it does packed arithmetic on several items: {cause}")
    }
}
