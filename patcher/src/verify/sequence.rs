//! Checks one of rawbuf's own sequences.

use std::collections::{BTreeSet, HashMap};
use std::fmt;
use std::sync::{Arc, Mutex, PoisonError};

use super::lift::lift;
use super::machine::state::BUDGET;
use super::machine::task::Task;
use super::program::{BOTH_WAYS, Fault, Op, Sum};
use super::scan;
use crate::decode::abi::abi;
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::{Class, Operation, Shape, level_code};
use crate::model::report::Proof;

/// Every length up to this one is checked. It is eight passes of the longest loop, so every way of
/// ending a loop comes up many times.
pub(super) const EVERY_LENGTH_TO: u64 = 1024;

/// What a room was found to do.
#[derive(Clone)]
pub(super) struct Verdict {
    pub proof: Proof,
    pub declines: bool,
    pub description: String,
    /// The lowest level that can run all the unguarded code, or `None` if no level can.
    pub level: Option<Cpu>,
}

/// Returns the lengths to check beyond `EVERY_LENGTH_TO`: those around every large constant in the
/// code, where it may change its method, those with one high bit, and those whose low 32 bits look
/// short. They are samples, and no proof for all longer lengths.
fn longer_lengths(ops: &[Op]) -> impl Iterator<Item = u64> {
    let thresholds = ops.iter().filter_map(|op| match op {
        Op::Compare { right: Sum { constant, .. }, .. }
        | Op::Compute { value: Sum { constant, .. }, .. } => {
            Some((*constant as i64).unsigned_abs())
        }
        Op::ShiftRight { bits, .. } => Some(1 << bits),
        _ => None,
    });
    let thresholds = thresholds.filter(|threshold| (EVERY_LENGTH_TO..1 << 40).contains(threshold));
    let wrapping = [0, 1, 5, 16, 20, 50, 100, 200, 300].map(|low| (1 << 32) + low);
    let one_bit =
        (EVERY_LENGTH_TO.ilog2()..48).flat_map(|bit| [0, 1, 200].map(|low| (1 << bit) + low));
    thresholds.flat_map(|threshold| threshold - 1..=threshold + 64).chain(wrapping).chain(one_bit)
}

/// All that a verdict depends on.
type Subject = (Arch, Shape, Cpu, Vec<u8>);

/// A cache of the sequences with a run-time length that have passed. They are slow to prove, and
/// recur in every file.
#[derive(Clone, Default)]
pub(super) struct Proved(Arc<Mutex<HashMap<Subject, Verdict>>>);

impl Proved {
    /// Proves `code`, which is a room and its record, unless the cache has its verdict.
    pub fn check(
        &self,
        arch: Arch,
        shape: Shape,
        level: Cpu,
        code: &[u8],
    ) -> Result<Verdict, Fault> {
        let known = || self.0.lock().unwrap_or_else(PoisonError::into_inner);
        let subject = (arch, shape, level, code.to_vec());
        if let Some(verdict) = known().get(&subject) {
            return Ok(verdict.clone());
        }
        let verdict = check(arch, shape, level, code)?;
        if verdict.proof != Proof::Exact {
            known().insert(subject, verdict.clone());
        }
        Ok(verdict)
    }
}

impl fmt::Debug for Proved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("..")
    }
}

fn check(arch: Arch, shape: Shape, level: Cpu, code: &[u8]) -> Result<Verdict, Fault> {
    let program = lift(arch, shape, level, code)?;
    if shape.operation.scans() {
        let cases = scan::run::test(&program, arch, shape)?;
        let description = format!("{} instructions, right in {cases} cases", program.instructions);
        return Ok(Verdict {
            proof: Proof::Tested,
            declines: false,
            description,
            level: Some(program.level),
        });
    }
    let task = Task {
        program: &program,
        shape,
        abi: abi(arch, shape.convention),
        level_code: level_code(level).into(),
        budget: BUDGET.into(),
        split: Default::default(),
        ways: vec![(0, false); program.ops.len()].into(),
    };
    let (proof, lengths): (_, BTreeSet<u64>) = if shape.operation == Operation::Level {
        (Proof::Exact, [0].into())
    } else if let Some(size) = shape.size
        && shape.class != Class::Body
    {
        (Proof::Exact, [size.into()].into())
    } else {
        // This includes a thunk, which serves one length but may be called with any.
        (
            Proof::UpTo(EVERY_LENGTH_TO),
            (0..=EVERY_LENGTH_TO).chain(longer_lengths(&program.ops)).collect(),
        )
    };
    let mut does_work = false;
    let lengths = lengths.into_iter().filter(|len| len.is_multiple_of(shape.operation.granule()));
    for len in program.sampled(lengths.collect()) {
        does_work |= task.run(len).map_err(|(op, problem)| program.fault(op, problem))?;
    }
    if proof != Proof::Exact {
        // A branch on a number that is computed from the length may go its other way for any length.
        let ways = task
            .ways
            .take()
            .into_iter()
            .map(|(ways, is_indirect)| if is_indirect { ways } else { BOTH_WAYS });
        program.require_both_ways(&Vec::from_iter(ways))?;
    }
    let description = match (does_work, program.uses_vectors) {
        (false, _) => "leaves the work to its fallback".into(),
        (true, false) => format!("{} instructions", program.instructions),
        (true, true) => format!("{} instructions, with vectors", program.instructions),
    };
    // Only a site counts as declining. A thunk that does no work passes it to the kernel, not to
    // libc.
    let declines = !does_work && shape.class == Class::Site;
    Ok(Verdict { proof, declines, description, level: Some(program.level) })
}
