//! The innermost loops of a function, and what each does in a turn.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::flow::Walk;
use super::vectors::{self, numbers};
use crate::decode::instruction::{Flow, Instruction, Simd, float};

/// Loops that are nested deeper than this count as one.
const DEEPEST: usize = 16;

pub(crate) struct Loop {
    pub members: BTreeSet<u64>,
    /// Its widest instruction that does packed work on several items, and that width in bytes.
    pub(super) packed: Option<(u64, u8)>,
    /// The kinds of floating-point work that it does on vectors.
    pub(super) packed_work: u8,
    /// The instructions that do such work on one lane.
    pub(super) scalar: Vec<u64>,
    /// A float addition whose result the next turn needs, on one lane and on a vector.
    pub(super) scalar_sum: Option<u64>,
    pub(super) packed_sum: Option<u64>,
    pub(super) has_call: bool,
    pub(super) gather: Option<u64>,
    /// Each branch out of it, with its target.
    pub(super) exits: Vec<(u64, u64)>,
}

/// Returns each set of instructions among `within` that can all reach each other, by Kosaraju's method.
fn components(walk: &Walk<'_>, within: &BTreeSet<u64>) -> Vec<BTreeSet<u64>> {
    let (mut finished, mut seen, mut predecessors) =
        (Vec::new(), HashSet::new(), HashMap::<u64, Vec<u64>>::new());
    let mut stack: Vec<(u64, bool)> = within.iter().map(|at| (*at, false)).collect();
    while let Some((at, is_finished)) = stack.pop() {
        if is_finished {
            finished.push(at);
        } else if seen.insert(at) {
            stack.push((at, true));
            for next in walk.successors(at).filter(|next| within.contains(next)) {
                predecessors.entry(next).or_default().push(at);
                stack.push((next, false));
            }
        }
    }
    let mut components = Vec::new();
    for root in finished.into_iter().rev() {
        let (mut members, mut pending) = (BTreeSet::new(), vec![root]);
        while let Some(at) = pending.pop() {
            if seen.remove(&at) {
                members.insert(at);
                pending.extend(predecessors.get(&at).into_iter().flatten());
            }
        }
        components.extend((members.len() > 1).then_some(members));
    }
    components
}

/// Returns the loops that hold no other, in the order of their addresses.
pub(crate) fn innermost(walk: &Walk<'_>) -> Vec<Loop> {
    let mut predecessors = HashMap::<u64, Vec<u64>>::new();
    for at in walk.steps.keys() {
        walk.successors(*at).for_each(|next| predecessors.entry(next).or_default().push(*at));
    }
    let outermost = components(walk, &walk.steps.keys().copied().collect());
    let mut pending: Vec<_> = outermost.into_iter().map(|members| (members, 0)).collect();
    let (packed, mut loops) = (vectors::packed(walk), Vec::new());
    while let Some((members, depth)) = pending.pop() {
        // What still runs in a circle without the loop's head is a loop inside it.
        let is_entered = |at: &&u64| predecessors[*at].iter().any(|from| !members.contains(from));
        let head = members.iter().find(is_entered).or(members.first()).copied();
        let rest = members.iter().copied().filter(|at| Some(*at) != head).collect();
        let inner = if depth < DEEPEST { components(walk, &rest) } else { Vec::new() };
        if inner.is_empty() {
            loops.push(Loop::of(walk, members, &packed));
        }
        pending.extend(inner.into_iter().map(|members| (members, depth + 1)));
    }
    loops.sort_by_key(|found| found.members.first().copied());
    loops
}

impl Loop {
    /// Whether it has so much scalar work that this must be done for each lane.
    pub(super) fn works_lane_by_lane(&self) -> bool {
        self.scalar.len() >= 4
    }

    /// Returns how many bytes it handles at a time, unless it does some of its work item by item.
    pub(crate) fn width(&self) -> Option<u8> {
        self.packed.filter(|_| !self.has_call && !self.works_lane_by_lane()).map(|(_, width)| width)
    }

    fn of(walk: &Walk<'_>, members: BTreeSet<u64>, packed: &BTreeSet<u64>) -> Self {
        let all = || members.iter().map(|at| (*at, &walk.steps[at].instruction));
        let packed = || all().filter(|(at, _)| packed.contains(at));
        let is_scalar = |instruction: &Instruction| matches!(instruction.simd, Simd::Reads(1..=8));
        // A compiler may also put the two or three floats of a single item into one vector.
        let accesses = all()
            .filter(|(_, instruction)| instruction.simd != Simd::None)
            .filter_map(|(_, instruction)| instruction.memory);
        let widest_access = accesses
            .filter(|memory| memory.base.is_some() && !memory.is_in_frame)
            .map(|memory| memory.len)
            .max();
        let is_one_item = widest_access.is_some_and(|len| len < 16)
            && packed().all(|(_, instruction)| {
                instruction.lanes.width <= 16 && instruction.lanes.float != float::CONVERT
            })
            && packed().any(|(_, instruction)| instruction.simd == Simd::Float);
        let sums = sums(all());
        let sum = |wanted| {
            sums.iter().copied().find(|at| is_scalar(&walk.steps[at].instruction) == wanted)
        };
        let leaves = |at: u64| {
            walk.successors(at).find(|next| !members.contains(next)).map(|next| (at, next))
        };
        Self {
            packed: packed()
                .map(|(at, instruction)| (at, instruction.lanes.width))
                .rev()
                .max_by_key(|(_, width)| *width)
                .filter(|_| !is_one_item),
            packed_work: all()
                .filter(|(_, instruction)| !is_scalar(instruction))
                .fold(0, |work, (_, instruction)| work | instruction.lanes.float),
            scalar: all()
                .filter(|(_, instruction)| is_scalar(instruction) && instruction.lanes.float != 0)
                .map(|(at, _)| at)
                .collect(),
            scalar_sum: sum(true),
            packed_sum: sum(false),
            has_call: all().any(|(_, instruction)| instruction.flow == Flow::Call),
            gather: all().find(|(_, instruction)| instruction.lanes.gathers).map(|(at, _)| at),
            exits: all()
                .filter(|(_, instruction)| instruction.flow == Flow::Branch)
                .filter_map(|(at, _)| leaves(at))
                .collect(),
            members,
        }
    }
}

/// Returns the float additions by which a vector register's value leads to its own in the next turn.
fn sums<'i>(turn: impl Iterator<Item = (u64, &'i Instruction)>) -> Vec<u64> {
    // For each register, and each register at the turn's start: whether the one's value comes from the
    // other's, and if so through which addition.
    let mut origins = [[None::<Option<u64>>; 32]; 32];
    (0..32).for_each(|number| origins[number][number] = Some(None));
    for (at, Instruction { read, written, simd, lanes, .. }) in
        turn.filter(|(_, instruction)| instruction.simd != Simd::None)
    {
        let inputs = if *simd == Simd::Reads(0) { 0 } else { *read };
        let addition = (lanes.float & float::ADD != 0).then_some(at);
        let result = std::array::from_fn(|start| {
            numbers(inputs)
                .filter_map(|input| origins[input][start])
                .max()
                .map(|earlier| earlier.or(addition))
        });
        numbers(*written).for_each(|output| origins[output] = result);
    }
    (0..32).filter_map(|number| origins[number][number].flatten()).collect()
}
