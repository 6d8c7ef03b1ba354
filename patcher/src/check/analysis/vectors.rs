//! Whether a function's loops work on several lanes at once.
//!
//! Compilers also use packed instructions for scalars, as for `fabs`. So an instruction counts only if
//! later code uses more of its result than the first lane. That is found as liveness is, backwards.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::flow::Walk;
use super::image::Image;
use super::loops::loops;
use crate::check::decode::{BoundsCheck, Flow, Instruction, Simd, VECTORS, vectors};

/// For each vector register, how many of its low bytes later code uses.
type Demand = [u8; 32];

/// The register leaves whole, through a call, a return or a stack slot, and may hold a scalar or a
/// vector. It is less than any real demand, so that a later use as a scalar decides.
const UNSEEN: u8 = 1;

fn numbers(registers: u64) -> impl Iterator<Item = usize> {
    (0..32).filter(move |number| registers >> VECTORS >> number & 1 == 1)
}

/// Whether the instruction at `at` is followed by a test that all its bits are set, as `memcmp` is.
fn is_only_compared(walk: &Walk<'_>, at: u64) -> bool {
    let mut following = walk.steps.range(at..).take(4).map(|(_, step)| step.instruction);
    following
        .any(|next| matches!(next.bounds_check, Some(BoundsCheck::Compare(_, 0xffff | u64::MAX))))
}

fn demand_before(walk: &Walk<'_>, at: u64, mut demand: Demand) -> Demand {
    let Instruction { simd, read, written, memory, writes_memory, flow, .. } =
        walk.steps[&at].instruction;
    if flow == Flow::Return || walk.steps[&at].exit.is_some() {
        numbers(vectors(0, 3)).for_each(|number| demand[number] = demand[number].max(UNSEEN));
    }
    let on_result = demand_on_result(written, &demand);
    let on_inputs = match simd {
        Simd::None => return demand,
        Simd::Reads(16) if writes_memory && memory.is_some_and(|memory| memory.is_in_frame) => {
            UNSEEN
        }
        Simd::Reads(bytes) => bytes,
        Simd::Summary if is_only_compared(walk, at) => 0,
        Simd::Summary if written == 0 => UNSEEN,
        Simd::Summary | Simd::Float => 16,
        Simd::Moves | Simd::Logic(_) | Simd::Integer(_) => on_result,
    };
    numbers(written).for_each(|number| demand[number] = 0);
    numbers(read).for_each(|number| demand[number] = demand[number].max(on_inputs));
    demand
}

fn demand_on_result(written: u64, demand: &Demand) -> u8 {
    // A comparison may leave its result in a mask register, which has a bit for every lane.
    if written != 0 && written >> VECTORS == 0 {
        return 16;
    }
    numbers(written).map(|number| demand[number]).max().unwrap_or(0)
}

/// Returns the demand after each instruction.
fn demands(walk: &Walk<'_>) -> BTreeMap<u64, Demand> {
    let mut predecessors: HashMap<u64, Vec<u64>> = HashMap::new();
    for at in walk.steps.keys() {
        walk.successors(*at).for_each(|next| predecessors.entry(next).or_default().push(*at));
    }
    let mut after: BTreeMap<u64, Demand> = walk.steps.keys().map(|at| (*at, [0; 32])).collect();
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

/// Returns the evidence that a loop does packed work, or the reason why none does.
pub(super) fn check(image: &Image<'_>, walk: &Walk<'_>) -> Result<String, String> {
    let (loops, after) = (loops(walk), demands(walk));
    let is_packed = |at: &&u64| {
        let Instruction { simd, written, .. } = walk.steps[*at].instruction;
        let used = demand_on_result(written, &after[*at]);
        match simd {
            Simd::Float => true,
            Simd::Integer(lane) => used > lane || used == UNSEEN,
            Simd::Logic(lane) => used > lane,
            _ => false,
        }
    };
    if let Some(at) = loops.iter().flatten().find(is_packed) {
        return Ok(format!("a loop has {}", image.instruction_at(*at)));
    }
    Err(match loops.iter().flatten().find(|at| walk.steps[*at].instruction.simd != Simd::None) {
        Some(at) => format!(
            "no loop in it does packed arithmetic; vector registers only hold scalars or are moved, as by {}",
            image.instruction_at(*at)
        ),
        None if loops.is_empty() => "it has no loop".into(),
        None => "no loop in it does packed arithmetic, or uses a vector register".into(),
    })
}
