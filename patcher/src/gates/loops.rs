//! The loops of a function.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::flow::Walk;

/// The addresses of each set of instructions that can all reach each other, by Kosaraju's method.
pub(super) fn loops(walk: &Walk<'_>) -> Vec<BTreeSet<u64>> {
    let (mut finished, mut seen, mut predecessors) =
        (Vec::new(), HashSet::new(), HashMap::<u64, Vec<u64>>::new());
    let mut stack: Vec<(u64, bool)> = walk.steps.keys().map(|at| (*at, false)).collect();
    while let Some((at, is_finished)) = stack.pop() {
        if is_finished {
            finished.push(at);
        } else if seen.insert(at) {
            stack.push((at, true));
            for next in walk.successors(at) {
                predecessors.entry(next).or_default().push(at);
                stack.push((next, false));
            }
        }
    }
    let mut loops = Vec::new();
    for root in finished.into_iter().rev() {
        let (mut members, mut pending) = (BTreeSet::new(), vec![root]);
        while let Some(at) = pending.pop() {
            if seen.remove(&at) {
                members.insert(at);
                pending.extend(predecessors.get(&at).into_iter().flatten());
            }
        }
        loops.extend((members.len() > 1).then_some(members));
    }
    loops
}
