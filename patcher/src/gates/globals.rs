//! The gate `--no-globals`: a function and its callees must not reach data that may change.

use std::collections::{HashMap, HashSet, VecDeque};

use super::binaries::{Binaries, Location, MOST_REASONS, Outcome};
use super::flow::Walk;
use super::pointers;
use super::pointers::Standing;
use super::reach::{Region, Use};
use crate::decode::guards::is_guard_name;
use crate::decode::image::Image;
use crate::decode::instruction::Flow;
use crate::format::tables::{Role, Target};

/// The most callers that a reason names.
const LONGEST_CHAIN: usize = 64;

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
    fn locate(&self, index: usize, target: Target<'a>) -> Option<Location> {
        match target {
            Target::Address(address) => Some((index, address)),
            Target::Import(name) => self.exports.get(&(self.images[index].slice, name)).copied()?,
            Target::ThreadLocal(_) => None,
        }
    }

    /// Names a callee that cannot be followed, and says so.
    fn unfollowed(&self, index: usize, target: Target<'a>) -> String {
        let image = &self.images[index];
        let is_open = matches!(target, Target::Import(name) if self.exports.contains_key(&(image.slice, name)));
        let cause = if is_open { ", since it is weak or has several definitions" } else { "" };
        format!("{}, which cannot be followed{cause}", image.describe(target))
    }

    /// Describes `target` if it is a global that may change.
    fn mutable(&self, index: usize, target: Target<'a>) -> Option<String> {
        if self.guards[index].contains(&target)
            || matches!(target, Target::Import(name) if is_guard_name(name))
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
        harmless: &mut Harmless,
    ) -> (Vec<Location>, Vec<(u64, String)>) {
        let image = &self.images[index];
        let Some((function, walk)) = image.walk_from(entry) else {
            return (Vec::new(), vec![(entry, "lies outside the code".into())]);
        };
        let (mut callees, mut problems) = (
            Vec::from_iter(image.cold_cases(&function, &walk).map(|cold| (index, cold))),
            Vec::new(),
        );
        for (&at, step) in &walk.steps {
            match step.exit.map(|exit| exit.target.map(|target| image.behind_stub(target))) {
                // A retpoline calls a label of its own, and then returns to somewhere else.
                Some(Some(Target::Address(label)))
                    if step.instruction.flow == Flow::Call
                        && (function.start + 1..function.end).contains(&label) =>
                {
                    let problem =
                        "calls into itself, as a retpoline does, which cannot be followed";
                    problems.push((at, problem.into()));
                }
                Some(Some(target)) => match self
                    .locate(index, target)
                    .filter(|callee| self.images[callee.0].function(callee.1).is_some())
                {
                    Some(callee) => callees.push(callee),
                    None => {
                        problems.push((at, format!("calls {}", self.unfollowed(index, target))))
                    }
                },
                Some(None) => {
                    problems.push((at, "calls through a pointer, which cannot be followed".into()))
                }
                None => {}
            }
            if step.instruction.is_thread_local {
                problems.push((at, "touches thread-local data".into()));
            } else if step.instruction.flow == Flow::Undecodable {
                problems.push((at, "has an instruction that cannot be decoded".into()));
            }
        }
        // Code may load a function's address in order to call it later.
        let called: HashSet<_> =
            walk.steps.values().filter_map(|step| Some(Use::Holds(step.exit?.target?))).collect();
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

    pub(super) fn no_globals(&self, start: Location) -> Outcome {
        let (mut reasons, mut callers, mut harmless) =
            (Vec::new(), HashMap::from([(start, start)]), Harmless::new());
        let mut pending = VecDeque::from([(start, Standing::Outermost)]);
        let mut is_recursive = false;
        while let Some((place, standing)) = pending.pop_front()
            && reasons.len() < MOST_REASONS
        {
            let (callees, problems) = self.examine(place, standing, &mut harmless);
            for callee in callees {
                if !callers.contains_key(&callee)
                    || callee == start && !std::mem::replace(&mut is_recursive, true)
                {
                    callers.entry(callee).or_insert(place);
                    pending.push_back((callee, Standing::Callee));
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
        match callers.len() - 1 {
            _ if !reasons.is_empty() => Err(reasons),
            0 => Ok("it touches no writable static".into()),
            count => Ok(format!(
                "neither it nor what it calls ({count} in all) touches a writable static"
            )),
        }
    }
}
