//! Which instructions work on several lanes at once.
//!
//! Compilers also use packed instructions for scalars, as for `fabs`. So an instruction counts only if
//! later code uses more of its result than the first lane. That is found as liveness is, backwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::flow::{Step, Walk};
use crate::decode::instruction::{BoundsCheck, Flow, Instruction, Simd, VECTORS, vectors};

/// How much of a vector register later code uses.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Used {
    Nothing,
    /// It leaves whole, through a call, a return or a stack slot, and may hold a scalar or a vector. Any
    /// use that can be seen decides which.
    Unseen,
    LowBytes(u8),
}

type Demand = [Used; 32];

/// How many instructions apart a compiler puts the parts of one idiom, at most.
const NEARBY: usize = 24;

pub(super) fn numbers(registers: u64) -> impl Iterator<Item = usize> {
    (0..32).filter(move |number| registers >> VECTORS >> number & 1 == 1)
}

/// Whether the result of the instruction at `at` is tested for having all its bits set, as `memcmp`'s is.
fn is_only_compared(walk: &Walk<'_>, at: u64) -> bool {
    let result = walk.steps[&at].instruction.written;
    let mut following =
        walk.steps.range(at..).skip(1).take(NEARBY).map(|(_, step)| step.instruction);
    let user = following.find(|next| next.read & result != 0);
    user.is_some_and(|user| {
        matches!(user.bounds_check, Some(BoundsCheck::Compare(_, 0xffff | u64::MAX)))
    })
}

/// Whether the instruction at `at` works on a scalar that has just been spread over the lanes, as when a
/// `u64` is converted to a float.
fn takes_a_spread_scalar(walk: &Walk<'_>, at: u64) -> bool {
    let mut inputs = walk.steps[&at].instruction.read;
    walk.steps.range(..at).rev().take(NEARBY).any(|(_, Step { instruction, .. })| {
        let is_the_source = instruction.written & inputs != 0;
        inputs &= !instruction.written;
        is_the_source
            && instruction.simd == Simd::Spreads
            && instruction.memory.is_none_or(|memory| memory.len != 8)
    })
}

fn demand_before(walk: &Walk<'_>, at: u64, mut demand: Demand) -> Demand {
    let Instruction { simd, read, written, memory, writes_memory, flow, .. } =
        walk.steps[&at].instruction;
    if flow == Flow::Return || walk.steps[&at].exit.is_some() {
        numbers(vectors(0, 3)).for_each(|number| demand[number] = demand[number].max(Used::Unseen));
    }
    let on_result = demand_on_result(written, &demand);
    let on_inputs = match simd {
        Simd::None => return demand,
        Simd::Reads(16) if writes_memory && memory.is_some_and(|memory| memory.is_in_frame) => {
            Used::Unseen
        }
        Simd::Reads(0) => Used::Nothing,
        Simd::Reads(bytes) => Used::LowBytes(bytes),
        Simd::Spreads => Used::LowBytes(8),
        Simd::Widens => match on_result {
            Used::LowBytes(bytes) => Used::LowBytes(bytes.div_ceil(2)),
            other => other,
        },
        Simd::Summary if written != 0 && is_only_compared(walk, at) => Used::LowBytes(1),
        Simd::Summary if written == 0 => Used::Unseen,
        Simd::Summary | Simd::Float => Used::LowBytes(16),
        Simd::Moves | Simd::Logic(_) | Simd::Integer(_) => on_result,
    };
    numbers(written).for_each(|number| demand[number] = Used::Nothing);
    numbers(read).for_each(|number| demand[number] = demand[number].max(on_inputs));
    demand
}

fn demand_on_result(written: u64, demand: &Demand) -> Used {
    // A comparison may leave its result in a mask register, which has a bit for every lane.
    if written != 0 && written >> VECTORS == 0 {
        return Used::LowBytes(16);
    }
    numbers(written).map(|number| demand[number]).max().unwrap_or(Used::Nothing)
}

/// Returns the demand after each instruction.
fn demands(walk: &Walk<'_>) -> BTreeMap<u64, Demand> {
    let mut predecessors: HashMap<u64, Vec<u64>> = HashMap::new();
    for at in walk.steps.keys() {
        walk.successors(*at).for_each(|next| predecessors.entry(next).or_default().push(*at));
    }
    let mut after: BTreeMap<u64, Demand> =
        walk.steps.keys().map(|at| (*at, [Used::Nothing; 32])).collect();
    let mut pending: BTreeSet<u64> = after.keys().copied().collect();
    while let Some(at) = pending.pop_last() {
        let before = demand_before(walk, at, after[&at]);
        for earlier in predecessors.get(&at).into_iter().flatten() {
            let known = after[earlier];
            let joined = std::array::from_fn(|number| known[number].max(before[number]));
            if joined != known {
                after.insert(*earlier, joined);
                pending.insert(*earlier);
            }
        }
    }
    after
}

/// Returns the instructions that do packed work.
pub(super) fn packed(walk: &Walk<'_>) -> BTreeSet<u64> {
    let after = demands(walk);
    let is_packed = |at: &u64| {
        let Instruction { simd, written, lanes, writes_memory, .. } = walk.steps[at].instruction;
        let used = demand_on_result(written, &after[at]);
        match simd {
            Simd::Float => true,
            Simd::Integer(lane) => used > Used::LowBytes(lane) || used == Used::Unseen,
            Simd::Logic(lane) => used > Used::LowBytes(lane) && !takes_a_spread_scalar(walk, *at),
            Simd::Widens => used > Used::LowBytes(8),
            _ => lanes.repacks && (used > Used::LowBytes(8) || writes_memory),
        }
    };
    walk.steps.keys().copied().filter(is_packed).collect()
}
