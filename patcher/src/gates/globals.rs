//! The gate `--no-globals`: a function and its callees must not reach data that may change.

use std::collections::HashSet;

use super::binaries::{Binaries, Location, MOST_REASONS, Outcome};
use super::callees::{Callee, Problem, passed};
use super::flow::{Step, Walk};
use super::pointers;
use super::pointers::Standing;
use super::reach::{Region, Use};
use crate::decode::guards::is_guard_name;
use crate::decode::image::Image;
use crate::decode::instruction::{Flow, MemoryOperand};
use crate::format::tables::{Role, Target};

/// The stack protector's value, where it is a static. No result depends on it.
const CANARIES: [&str; 2] = ["__stack_chk_guard", "__security_cookie"];
/// On x86-64 it lies this far into each thread's block.
const CANARY_OFFSET: u64 = 0x28;

/// The prefix that marks a kernel's load of its level.
const LEVEL_PREFIX: u8 = 0x3e;

fn reads_canary(step: &Step<'_>) -> bool {
    let is_canary = matches!(
        step.instruction.memory,
        Some(MemoryOperand { base: None, index: None, offset: CANARY_OFFSET, .. })
    );
    is_canary && !step.instruction.writes_memory
}

/// The constants that are known to lead to nothing writable, by image.
type Harmless = HashSet<(usize, Region)>;

/// An anchor has the name of its section's first static. Returns the static that the code goes on to access.
fn past_anchor<'a>(
    image: &Image<'a>,
    walk: &Walk<'a>,
    at: u64,
    found: &Use<'a>,
) -> Option<Use<'a>> {
    let Use::Holds(Target::Address(anchor)) = *found else { return None };
    let section = &image.section(image.writable_at(anchor)?)?.range;
    if !image.may_be_an_anchor(anchor, section) {
        return None;
    }
    let accesses = walk
        .steps
        .range(at..)
        .map(|(_, step)| step)
        .filter(|step| step.instruction.memory.is_some_and(|memory| memory.len > 0));
    let mut places = accesses.filter_map(|step| step.place).take(MOST_REASONS);
    places
        .find(|place| matches!(place, Target::Address(address) if section.contains(address)))
        .map(Use::Holds)
}

impl<'a> Binaries<'a> {
    /// Describes `target` if it is a global that may change.
    fn mutable(&self, index: usize, target: Target<'a>) -> Option<String> {
        if self.guards[index].contains(&target)
            || matches!(target, Target::Import(name) if is_guard_name(name))
            || CANARIES.contains(&&*self.images[index].describe(target))
        {
            return None;
        }
        let (kind, index, target) = match (target, self.locate(index, target)) {
            (Target::ThreadLocal(_), _) => ("the thread-local", index, target),
            (Target::Import("_GLOBAL_OFFSET_TABLE_"), _) => return None,
            (_, None) => ("what is defined elsewhere and may be writable:", index, target),
            (_, Some((index, address))) => {
                let address = self.images[index].writable_at(address)?;
                let is_local = self.images[index].section(address)?.role == Role::ThreadLocal;
                (
                    if is_local { "the thread-local" } else { "the writable static" },
                    index,
                    Target::Address(address),
                )
            }
        };
        Some(format!("{kind} {}", self.images[index].describe(target)))
    }

    fn constants_at(&self, index: usize, target: Target<'a>) -> Option<(usize, Region)> {
        let (index, address) = self.locate(index, target)?;
        Some((index, self.images[index].object_of(address)?))
    }

    /// Returns what is wrong with a use, after following the pointers in any constants that it reads.
    fn problem(&self, index: usize, found: Use<'a>, harmless: &mut Harmless) -> Option<String> {
        let first = match found {
            Use::Strays(near) => {
                let near = self.images[index].describe(Target::Address(near));
                return Some(format!("computes an address from {near}, which cannot be followed"));
            }
            Use::Holds(target) => match self.mutable(index, target) {
                Some(global) => return Some(format!("touches {global}")),
                None => self.constants_at(index, target)?,
            },
            Use::Reads(region) => (index, region),
        };
        let (mut seen, mut pending) = (HashSet::new(), vec![first.clone()]);
        while let Some(constants @ (index, _)) = pending.pop() {
            if harmless.contains(&constants) || !seen.insert(constants.clone()) {
                continue;
            }
            for target in self.images[index].pointers_in(&constants.1) {
                if let Some(global) = self.mutable(index, target) {
                    let table = self.images[first.0].describe(Target::Address(first.1.range.start));
                    return Some(format!(
                        "may reach {global}, through the constants from {table} on"
                    ));
                }
                pending.extend(self.constants_at(index, target));
            }
        }
        harmless.extend(seen);
        None
    }

    /// Returns the functions that the one at `place` calls, and each of its problems with its address.
    fn examine(
        &self,
        (index, entry): Location,
        standing: Standing,
        trusts_libc: bool,
        harmless: &mut Harmless,
    ) -> (Vec<Location>, Vec<Problem>) {
        let image = &self.images[index];
        let Some((function, walk)) = image.walk_from(entry) else {
            return (Vec::new(), vec![(entry, "lies outside the code".into())]);
        };
        let (mut callees, mut problems) = (
            Vec::from_iter(image.cold_cases(&function, &walk).map(|cold| (index, cold))),
            Vec::new(),
        );
        for (&at, step) in &walk.steps {
            match self.callee(index, at, step) {
                Some(callee)
                    if self.is_excused(&callee)
                        || trusts_libc && self.is_plain_routine(&callee) => {}
                Some(Callee::Function(callee)) => callees.push(callee),
                Some(callee) => problems.push((at, self.unfollowed(index, &callee))),
                None => {}
            }
            if step.instruction.is_thread_local && !reads_canary(step) {
                problems.push((at, "touches thread-local data".into()));
            } else if step.instruction.flow == Flow::Undecodable {
                problems.push((at, "has an instruction that cannot be decoded".into()));
            }
        }
        // Code may load a function's address in order to call it later.
        let mut called: HashSet<_> =
            walk.steps.values().filter_map(|step| Some(Use::Holds(step.exit?.target?))).collect();
        // A kernel's level is like a guard: no result depends on it.
        let loads_level = |(at, step): &(&u64, &Step<'a>)| {
            let is_byte = step.instruction.memory.is_some_and(|memory| memory.len == 1);
            is_byte
                && !image.kernel_records.is_empty()
                && image.bytes_at(**at).first() == Some(&LEVEL_PREFIX)
        };
        called.extend(
            walk.steps
                .iter()
                .filter(loads_level)
                .filter_map(|(_, step)| step.place)
                .map(Use::Holds),
        );
        let uses = pointers::uses(image, &function, entry, &walk, standing)
            .into_iter()
            .filter(|(_, found)| !called.contains(found))
            .map(|(at, found)| (at, past_anchor(image, &walk, at, &found).filter(|place| matches!(place, Use::Holds(target) if self.mutable(index, *target).is_some())).unwrap_or(found)));
        problems.extend(
            uses.filter_map(|(at, found)| Some((at, self.problem(index, found, harmless)?)))
                .take(4 * MOST_REASONS),
        );
        problems.sort_by_key(|problem| problem.0);
        let mut said = HashSet::new();
        problems.retain(|problem| said.insert(problem.1.clone()));
        (callees, problems)
    }

    /// With `trusts_libc`, the C library's routines for copies and arithmetic pass.
    pub(super) fn no_globals(&self, start: Location, trusts_libc: bool) -> Outcome {
        let mut harmless = Harmless::new();
        let count = self.follow(start, |place, is_callee| {
            let standing = if is_callee { Standing::Callee } else { Standing::Outermost };
            self.examine(place, standing, trusts_libc, &mut harmless)
        })?;
        Ok(passed(count, "touches a writable static"))
    }
}
