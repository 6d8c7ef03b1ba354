//! Runs a scan on every case.

use super::cases;
use super::interpreter::Interpreter;
use crate::decode::abi::abi;
use crate::model::cpu::Arch;
use crate::model::record::{GUARD_FULL_WIDTH, GUARD_UNSET, Shape};
use crate::verify::program::{Fault, Op, Program};

/// Runs every case for every kind of guard, and returns the number of cases.
pub(crate) fn test(program: &Program, arch: Arch, shape: Shape) -> Result<usize, Fault> {
    let abi = &abi(arch, shape.convention);
    let (cases, mut ways) =
        (program.sampled(cases::all(arch, shape.operation)), vec![0; program.ops.len()]);
    for guard in guards(program, shape) {
        for case in &cases {
            Interpreter::new(case, guard, abi).run(program, abi, &mut ways).map_err(
                |(op, problem)| program.fault(op, format!("{problem}, {}", case.describe())),
            )?;
        }
    }
    program.require_both_ways(&ways)?;
    Ok(cases.len())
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
