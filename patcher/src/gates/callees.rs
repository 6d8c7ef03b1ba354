//! Follows a function's callees, and has the gates `--no-alloc` and `--no-panic`.

use std::collections::{HashMap, VecDeque};

use super::binaries::{Binaries, Location, MOST_REASONS, Outcome};
use super::flow::{Step, Walk};
use crate::decode::instruction::{Flow, starts_with_any};
use crate::decode::names::{Names, fits};
use crate::format::tables::Target;
use crate::model::kernel::Role;

/// The most callers that a reason names.
const LONGEST_CHAIN: usize = 64;
/// How many tail calls deep a function is followed, to see whether it returns.
const DEEPEST_TAIL: usize = 8;

/// What a compiler adds to guard the stack. No gate counts it.
const STACK_CHECKS: [&str; 5] =
    ["__stack_chk_", "__security_check_cookie", "__chkstk", "___chkstk", "__rust_probestack"];

/// The routines of the C library that compilers call for copies and for arithmetic. Those of the second
/// list also come with an `f`. They neither allocate nor panic, and only their errors touch a global.
const MEMORY_ROUTINES: &str =
    "memcpy memmove memset memcmp bcmp bzero memchr strlen memset_pattern16";
const MATH_ROUTINES: &str = "acos asin atan atan2 cbrt ceil copysign cos cosh exp exp2 expm1 fabs floor fma fmax fmin fmod hypot \
    ldexp log log10 log1p log2 nearbyint pow rint round roundeven sin sincos sinh sqrt tan tanh trunc";

const ALLOCATORS: [&str; 19] = [
    "malloc",
    "calloc",
    "realloc",
    "reallocarray",
    "free",
    "posix_memalign",
    "aligned_alloc",
    "memalign",
    "strdup",
    "HeapAlloc",
    "HeapReAlloc",
    "HeapFree",
    "operator new*",
    "operator delete*",
    "??2@*",
    "??3@*",
    "*__rust_*alloc*",
    "*__rdl_*alloc*",
    "*alloc::handle_alloc_error*",
];

/// Functions that never return, for where they cannot be followed.
const ENDINGS: [&str; 16] = [
    "abort",
    "exit",
    "_exit",
    "_Unwind_Resume",
    "__assert_*",
    "__cxa_throw",
    "__cxa_rethrow",
    "std::__throw_*",
    "std::terminate*",
    "__stack_chk_fail*",
    "core::panicking::*",
    "core::*_fail",
    "core::*_failed",
    "core::*::panic_*",
    "alloc::*::handle_*error",
    "alloc::*::capacity_overflow",
];

/// A problem in a function, with the address of its instruction.
pub(super) type Problem = (u64, String);

/// What a call leads to.
pub(super) enum Callee<'a> {
    Function(Location),
    /// A function in another file, or one that a link may replace.
    Foreign(Target<'a>),
    Pointer,
    /// It calls a label of its own, and then returns to somewhere else.
    Retpoline,
}

impl<'a> Binaries<'a> {
    /// Returns where the call or the jump out at `at` leads, if there is one.
    pub(super) fn callee(&self, index: usize, at: u64, step: &Step<'a>) -> Option<Callee<'a>> {
        let image = &self.images[index];
        let Some(target) = step.exit?.target.map(|target| image.behind_stub(target)) else {
            return Some(Callee::Pointer);
        };
        let is_inside =
            |label| image.function(at).is_some_and(|own| own.start < label && label < own.end);
        Some(match (target, self.locate(index, target)) {
            (Target::Address(label), _)
                if step.instruction.flow == Flow::Call && is_inside(label) =>
            {
                Callee::Retpoline
            }
            (_, Some(callee)) if self.images[callee.0].function(callee.1).is_some() => {
                Callee::Function(callee)
            }
            _ => Callee::Foreign(target),
        })
    }

    pub(super) fn names(&self, callee: &Callee<'a>) -> Vec<Names<'a>> {
        match *callee {
            Callee::Function((index, address)) => self.images[index]
                .symbols_at(address)
                .map(|symbol| Names::of(symbol.name))
                .collect(),
            Callee::Foreign(Target::Import(name)) => vec![Names::of(name)],
            _ => Vec::new(),
        }
    }

    fn is_named(&self, callee: &Callee<'a>, patterns: &[&str]) -> bool {
        let is_it = |names: &Names<'_>| patterns.iter().any(|pattern| fits(pattern, &names.full));
        self.names(callee).iter().any(is_it)
    }

    /// Names a callee, with the reason if it cannot be followed.
    pub(super) fn describe(&self, index: usize, callee: &Callee<'a>) -> String {
        let image = &self.images[index];
        match *callee {
            Callee::Function((index, address)) => {
                self.images[index].describe(Target::Address(address))
            }
            Callee::Foreign(target) => image.describe(target),
            Callee::Pointer => "through a pointer".into(),
            Callee::Retpoline => "into itself, as a retpoline does".into(),
        }
    }

    pub(super) fn unfollowed(&self, index: usize, callee: &Callee<'a>) -> String {
        let slice = self.images[index].slice;
        let is_open = matches!(callee, Callee::Foreign(Target::Import(name)) if self.exports.contains_key(&(slice, *name)));
        let cause = if is_open { ", since it is weak or has several definitions" } else { "" };
        format!("calls {}, which cannot be followed{cause}", self.describe(index, callee))
    }

    /// Whether the gates that follow callees stop at this one: the user has allowed it, it guards the
    /// stack, or it finds the level for kernels.
    pub(super) fn is_excused(&self, callee: &Callee<'a>) -> bool {
        let is_excused = |names: &Names<'_>| {
            starts_with_any(&names.full, &STACK_CHECKS)
                || self.allowed.iter().any(|pattern| names.matches(pattern))
        };
        self.role_of(callee) == Some(Role::Detection) || self.names(callee).iter().any(is_excused)
    }

    pub(super) fn is_plain_routine(&self, callee: &Callee<'a>) -> bool {
        self.names(callee).iter().any(|Names { full, .. }| {
            MEMORY_ROUTINES.split(' ').any(|name| name == full)
                || MATH_ROUTINES.split(' ').any(|name| {
                    full.strip_prefix(name).is_some_and(|rest| matches!(rest, "" | "f"))
                })
        })
    }

    pub(super) fn role_of(&self, callee: &Callee<'a>) -> Option<Role> {
        let Callee::Function((index, address)) = *callee else { return None };
        Some(self.images[index].kernel_record(address)?.1.role)
    }

    /// Whether a call may come back. One that does not is a panic, an abort or a throw.
    pub(super) fn returns(&self, callee: &Callee<'a>) -> bool {
        self.returns_within(callee, DEEPEST_TAIL)
    }

    fn returns_within(&self, callee: &Callee<'a>, depth: usize) -> bool {
        let Callee::Function(place @ (index, entry)) = *callee else {
            return !self.is_named(callee, &ENDINGS);
        };
        if let Some(known) = self.returning.borrow().get(&place) {
            return *known;
        }
        let leaves = |(at, step): (&u64, &Step<'a>)| match (
            step.instruction.flow,
            self.callee(index, *at, step),
        ) {
            (Flow::Return | Flow::Undecodable, _) => true,
            (Flow::Call, _) | (_, None) => false,
            (_, Some(next)) => depth == 0 || self.returns_within(&next, depth - 1),
        };
        let returns = !self.is_named(callee, &ENDINGS)
            && self.images[index]
                .walk_from(entry)
                .is_none_or(|(_, walk)| walk.steps.iter().any(leaves));
        self.returning.borrow_mut().insert(place, returns);
        returns
    }

    /// Whether a callee is part of a panic, and not a function of the user's that runs for ever. Without a
    /// name, any that never returns is taken for that.
    fn is_a_panic(&self, callee: &Callee<'a>) -> bool {
        let is_the_users = |names: &Names<'_>| {
            !starts_with_any(&names.path, &["core::", "alloc::", "std::", "__"])
        };
        self.is_named(callee, &ENDINGS)
            || !self.returns(callee) && !self.names(callee).iter().any(is_the_users)
    }

    /// Returns the code that can run: nothing after a call that never returns, nor after the record of
    /// a kernel's variant, where that goes back to the dispatch.
    pub(crate) fn live_walk(&self, (index, entry): Location) -> Option<Walk<'a>> {
        let image = &self.images[index];
        let (_, mut walk) = image.walk_from(entry)?;
        let calls_for_good = |(at, step): &(&u64, &Step<'a>)| {
            step.instruction.flow == Flow::Call
                && self.callee(index, **at, step).is_some_and(|callee| !self.returns(&callee))
        };
        let mut ends: Vec<u64> =
            walk.steps.iter().filter(calls_for_good).map(|(at, _)| *at).collect();
        // The record follows the jump over it.
        let own = image.kernel_record(entry).filter(|(_, record)| !record.name.is_empty());
        if let Some((at, step)) =
            own.and_then(|(record, _)| walk.steps.range_mut(..record).next_back())
        {
            step.successors[1] = None;
            ends.push(*at);
            ends.sort_unstable();
        }
        walk.cut(entry, |at, _| ends.binary_search(&at).is_ok());
        Some(walk)
    }

    /// Examines a function and all that it calls. `examine` gets each, and whether it is a callee, and
    /// gives its callees and its problems. Returns the number of callees, or the reasons.
    pub(super) fn follow(
        &self,
        start: Location,
        mut examine: impl FnMut(Location, bool) -> (Vec<Location>, Vec<Problem>),
    ) -> Result<usize, Vec<String>> {
        let (mut reasons, mut callers) = (Vec::new(), HashMap::from([(start, start)]));
        let (mut pending, mut is_recursive) = (VecDeque::from([(start, false)]), false);
        while let Some((place, is_callee)) = pending.pop_front()
            && reasons.len() < MOST_REASONS
        {
            let (callees, problems) = examine(place, is_callee);
            for callee in callees {
                if !callers.contains_key(&callee)
                    || callee == start && !std::mem::replace(&mut is_recursive, true)
                {
                    callers.entry(callee).or_insert(place);
                    pending.push_back((callee, true));
                }
            }
            let chain = std::iter::successors(Some(place), |place| Some(callers[place]))
                .take_while(|place| *place != start);
            let names: Vec<_> = chain
                .take(LONGEST_CHAIN * problems.len().min(1))
                .map(|(index, address)| self.images[index].describe(Target::Address(address)))
                .collect();
            let way: String =
                names.iter().rev().map(|name| format!("calls {name}, which ")).collect();
            for (at, problem) in problems {
                let reason = format!("it {way}{problem}, at {:#x}", self.images[place.0].shown(at));
                if !reasons.contains(&reason) {
                    reasons.push(reason);
                }
            }
        }
        if reasons.is_empty() { Ok(callers.len() - 1) } else { Err(reasons) }
    }

    /// Follows the calls that return. `problem` judges each call before that.
    fn follow_calls(
        &self,
        start: Location,
        counts_system_calls: bool,
        problem: impl Fn(usize, &Callee<'a>) -> Option<String>,
    ) -> Result<usize, Vec<String>> {
        self.follow(start, |place @ (index, entry), _| {
            let (image, mut callees, mut problems) = (&self.images[index], Vec::new(), Vec::new());
            let Some((walk, function)) = self.live_walk(place).zip(image.function(entry)) else {
                return (callees, vec![(entry, "lies outside the code".into())]);
            };
            callees.extend(image.cold_cases(&function, &walk).map(|cold| (index, cold)));
            for (&at, step) in &walk.steps {
                if step.instruction.flow == Flow::Undecodable
                    && image.arch.instruction_alignment() == 1
                {
                    problems.push((at, "has an instruction that cannot be decoded".into()));
                } else if step.instruction.is_system_call && counts_system_calls {
                    problems.push((at, "makes a system call, which may map memory".into()));
                }
                let callee = self.callee(index, at, step);
                let Some(callee) = callee
                    .filter(|callee| !self.is_excused(callee) && !self.is_plain_routine(callee))
                else {
                    continue;
                };
                match (problem(index, &callee), callee) {
                    (Some(problem), _) => problems.push((at, problem)),
                    // A part that was split off a function may end in a call that says more.
                    (None, Callee::Function(part)) if self.images[part.0].is_fragment(part.1) => {
                        callees.push(part)
                    }
                    (None, callee) if self.is_a_panic(&callee) => {}
                    (None, Callee::Function(callee)) => callees.push(callee),
                    (None, callee) => problems.push((at, self.unfollowed(index, &callee))),
                }
            }
            (callees, problems)
        })
    }

    /// What a panic itself allocates does not count.
    pub(super) fn no_alloc(&self, start: Location) -> Outcome {
        let allocates = |index, callee: &_| {
            self.is_named(callee, &ALLOCATORS)
                .then(|| format!("calls {}, so it uses the heap", self.describe(index, callee)))
        };
        Ok(passed(self.follow_calls(start, true, allocates)?, "allocates or frees"))
    }

    pub(super) fn no_panic(&self, start: Location) -> Outcome {
        let panics = |index, callee: &Callee<'a>| {
            let is_part =
                matches!(callee, Callee::Function(part) if self.images[part.0].is_fragment(part.1));
            (!is_part && !self.returns(callee))
                .then(|| format!("calls {}, which never returns", self.describe(index, callee)))
        };
        Ok(passed(self.follow_calls(start, false, panics)?, "panics, aborts or throws"))
    }
}

/// Says that a function and its callees never do something.
pub(super) fn passed(callees: usize, does: &str) -> String {
    match callees {
        0 => format!("nothing in it {does}"),
        count => format!("neither it nor what it calls ({count} in all) {does}"),
    }
}
