//! Turns a room's machine code into a [`Program`].
//!
//! Lifting follows every branch both ways, so what it checks holds for all lengths: that control
//! stays in the room, that only scratch registers are written, and that each instruction is of
//! the recorded level or lies behind the guard for its own.

use std::collections::BTreeMap;

use super::program::{Condition, Fault, Op, Program};
use super::{aarch64, guard, scan, x86_64};
use crate::decode::decoder::Decoder;
use crate::decode::instruction::{BranchTarget, Flow, MASKS, Simd, mask, vectors};
use crate::decode::x86_registers::{R11, RAX, RCX, RDI, RDX};
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::{Class, Convention, Shape};

/// The registers that docs/site-record.md lets a sequence change.
fn scratch(arch: Arch, shape: Shape) -> u64 {
    let is_site = shape.class == Class::Site;
    let from_version = match (shape.has_guard, is_site, shape.size) {
        (false, ..) => mask(&[R11]),
        (true, true, Some(_)) => 0,
        (true, true, None) => mask(&[R11, MASKS + 1, MASKS + 2]) | vectors(16, 17),
        (true, false, _) => mask(&[R11, MASKS + 1, MASKS + 2]) | vectors(16, 31),
    };
    match (arch, shape.convention) {
        (Arch::X86_64, Convention::Standard) => {
            mask(&[RAX, RCX, RDX, 8, 9, 10]) | vectors(0, 15) | from_version
        }
        (Arch::X86_64, Convention::Win64) => mask(&[RAX, 8, 9, 10]) | vectors(0, 5) | from_version,
        (Arch::AArch64, _) => {
            // The others return their destination, which `x0` already holds.
            let result = if shape.operation.scans() { mask(&[0]) } else { 0 };
            result
                | mask(&[2, 3, 4, 5, 6, 7])
                | vectors(0, 7)
                | if is_site { 0 } else { vectors(16, 31) }
        }
    }
}

/// Lifts `code`, which is a room and its record. Fails at the first reachable instruction that
/// breaks a rule above, or that a sequence may not use.
pub(super) fn lift(arch: Arch, shape: Shape, recorded: Cpu, code: &[u8]) -> Result<Program, Fault> {
    let guarded = guard::check(shape, code)?;
    let (mut decoder, scans) = (Decoder::new(arch, code, 0), shape.operation.scans());
    let (mut level, mut uses_vectors) = (arch.levels()[0], false);
    let mut lifted = BTreeMap::from([(code.len(), (vec![Op::Leave], None))]);
    let mut pending = vec![0];
    while let Some(offset) = pending.pop() {
        if lifted.contains_key(&offset) {
            continue;
        }
        let fault = |problem: &str| Fault { offset, problem: problem.into() };
        if guarded.detections.contains(&offset) {
            if shape.class == Class::Site {
                return Err(fault("begins to detect the CPU, which a site has no registers for"));
            }
            lifted.insert(offset, (vec![Op::Detect], None));
            continue;
        }
        let instruction = decoder.detailed(offset as u64);
        let ops = if let Some(&value) = guarded.tests.get(&offset) {
            Some(vec![Op::CompareGuard(value)])
        } else {
            match &mut decoder {
                Decoder::X86_64(decoder) if scans => scan::lift_x86_64(&decoder.raw(offset as u64)),
                Decoder::AArch64 { .. } if scans => scan::lift_aarch64(code, offset),
                Decoder::X86_64(decoder) => x86_64::lift(&decoder.raw(offset as u64)),
                Decoder::AArch64 { .. } => aarch64::lift(code, offset),
            }
        };
        if matches!(instruction.flow, Flow::Padding | Flow::Trap | Flow::Undecodable) {
            return Err(fault("is no code to run"));
        }
        match instruction.level {
            Some(needed) if arch.runs(guarded.level_at(arch, offset), needed) => {}
            Some(needed) if arch.runs(recorded, needed) => level = arch.higher(level, needed),
            _ => {
                if shape.has_guard {
                    return Err(fault(&format!(
                        "is above {recorded}, the recorded level, and no test of the guard protects it"
                    )));
                }
                return Err(fault(&format!("is above {recorded}, the recorded level")));
            }
        }
        let ops = ops.ok_or_else(|| fault("is not an instruction that a sequence may use"))?;
        let is_win64_site = shape.convention == Convention::Win64 && shape.class == Class::Site;
        // A System V function may change `rdi`. After this instruction it can no longer decline.
        let may_store_strings =
            shape.convention == Convention::Standard && shape.class != Class::Site;
        let free = match ops[..] {
            [Op::StoreString] if may_store_strings => mask(&[RCX, RDI]),
            _ => scratch(arch, shape),
        };
        if instruction.flow != Flow::Return && instruction.written & !free != 0
            || is_win64_site && ops.iter().any(|op| matches!(op, Op::CleanUpperHalves))
        {
            return Err(fault("changes a register that must be kept"));
        }
        match instruction.destination {
            Some(BranchTarget::Direct(target)) if target <= code.len() as u64 => {
                pending.push(target as usize)
            }
            None if instruction.flow != Flow::Return || shape.class != Class::Site => {}
            _ => return Err(fault("leaves the room")),
        }
        let next = matches!(instruction.flow, Flow::Next | Flow::Branch)
            .then_some(offset + instruction.len);
        pending.extend(next);
        uses_vectors |= instruction.simd != Simd::None;
        lifted.insert(offset, (ops, next));
    }

    let mut program = Program {
        ops: Vec::new(),
        offsets: Vec::new(),
        instructions: lifted.len() - 1,
        uses_vectors,
        level,
    };
    let mut indexes = BTreeMap::new();
    let mut rest = lifted.into_iter().peekable();
    while let Some((offset, (ops, next))) = rest.next() {
        indexes.insert(offset, program.ops.len());
        program.ops.extend(ops);
        // Instructions may overlap, so the next one by offset need not be the one that runs next.
        // An explicit branch then goes to the right one.
        let skip = next.filter(|next| rest.peek().map(|entry| entry.0) != Some(*next));
        program.ops.extend(skip.map(|next| Op::Branch(Condition::Always, next)));
        program.offsets.resize(program.ops.len(), offset);
    }
    for op in &mut program.ops {
        if let Op::Branch(_, target) = op {
            *target = indexes[target];
        }
    }
    Ok(program)
}
