//! Tests the kernels that compare or search.
//!
//! Their branches depend on the bytes, so the symbolic machine cannot follow them. Lifting proves
//! their form as for any sequence. An interpreter then checks their answers, and the pages that they
//! read, on cases that must take every branch both ways. That is a test, and no proof.

mod cases;
mod interpreter;
mod lift;

pub(super) use lift::{lift_aarch64, lift_x86_64};

use super::program::{Condition, Fault, Op, Program};
use crate::check::decode::Abi;
use crate::model::record::{GUARD_FULL_WIDTH, GUARD_UNSET, Shape};
use interpreter::Interpreter;

/// Runs every case for every kind of guard, and returns the number of cases.
pub(super) fn test(program: &Program, shape: Shape, abi: &Abi) -> Result<usize, Fault> {
    let (cases, mut ways) = (cases::all(shape.operation), vec![0; program.ops.len()]);
    let fault = |op: usize, problem: String| Fault { offset: program.offsets[op], problem };
    for guard in guards(program, shape) {
        for case in &cases {
            Interpreter::new(case, guard, abi)
                .run(program, abi, &mut ways)
                .map_err(|(op, problem)| fault(op, format!("{problem}, {}", case.describe())))?;
        }
    }
    // A branch that always went one way could hide a wrong answer for an input that was not tried.
    let is_untried = |(op, ways): (&Op, &u8)| match op {
        Op::Branch(Condition::Always, _) => false,
        Op::Branch(..) => *ways != 0b11,
        _ => false,
    };
    match program.ops.iter().zip(&ways).position(is_untried) {
        Some(op) => {
            Err(fault(op, "goes the same way in every case, so the other way is not tested".into()))
        }
        None => Ok(cases.len()),
    }
}

/// Returns one value of the guard for each way in which the program's tests can tell values apart.
fn guards(program: &Program, shape: Shape) -> Vec<Option<u8>> {
    if !shape.has_guard {
        return vec![None];
    }
    let outcomes = |guard: u8| -> Vec<_> {
        let tests = program.ops.iter().filter_map(|op| match op {
            Op::CompareGuard(value) => Some(guard.cmp(value)),
            _ => None,
        });
        tests.collect()
    };
    let mut guards: Vec<_> = (GUARD_UNSET..=GUARD_FULL_WIDTH).collect();
    guards.dedup_by_key(|guard| outcomes(*guard));
    guards.into_iter().map(Some).collect()
}
