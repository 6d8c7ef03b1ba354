//! A room as a program in a small language of its own, which `machine` runs.
//!
//! Lifting follows every branch both ways, so what it checks holds for all lengths: that control
//! stays in the room, that only scratch registers are written, and that each instruction is of
//! the recorded level or lies behind the guard for its own.

use std::collections::BTreeMap;

use super::{aarch64, guard, x86_64};
use crate::cpu::{Arch, Cpu};
use crate::decode::x86_64::{R11, RAX, RCX, RDX};
use crate::decode::{Decoder, Destination, Flow, MASKS, Register, Simd, mask, vectors};
use crate::record::{Class, Convention, Shape};

/// Holds what an instruction computes only for the flags.
pub(super) const TEMPORARY: Register = 64;

/// `constant`, plus each register times its factor.
#[derive(Clone, Copy, Default)]
pub(super) struct Sum {
    pub terms: [(Register, i64); 2],
    pub constant: u64,
}

impl Sum {
    pub(super) fn constant(constant: u64) -> Self {
        Self { constant, ..Self::default() }
    }

    pub(super) fn of(register: Register) -> Self {
        Self { terms: [(register, 1), (0, 0)], constant: 0 }
    }

    /// `self + factor * other`, where each has at most one register.
    pub(super) fn plus(self, factor: i64, other: Self) -> Self {
        let (register, inner) = other.terms[0];
        Self {
            terms: [self.terms[0], (register, inner.wrapping_mul(factor))],
            constant: self.constant.wrapping_add(other.constant.wrapping_mul(factor as u64)),
        }
    }
}

/// A set of outcomes of an unsigned comparison.
pub(super) type Outcomes = u8;
pub(super) const LESS: Outcomes = 1;
pub(super) const EQUAL: Outcomes = 2;
pub(super) const GREATER: Outcomes = 4;

#[derive(Clone, Copy)]
pub(super) enum Condition {
    Always,
    Flags(Outcomes),
    /// The register against zero.
    Register(Register, Outcomes),
}

/// A `width` is in bytes.
#[derive(Clone, Copy)]
pub(super) enum Op {
    Compute {
        to: Register,
        width: u8,
        value: Sum,
    },
    And {
        to: Register,
        width: u8,
        from: Register,
        mask: u64,
    },
    ShiftRight {
        to: Register,
        width: u8,
        from: Register,
        bits: u8,
    },
    Compare {
        width: u8,
        left: Sum,
        right: Sum,
    },
    /// Sets only the flag for zero.
    Test(Register),
    ForgetFlags,
    /// Takes the low `width` bytes. Those above become zero in an integer register.
    Move {
        to: Register,
        from: Register,
        width: u8,
    },
    /// A 32-bit product.
    Multiply {
        to: Register,
        from: Register,
        factor: u64,
    },
    /// Repeats the low `unit` bytes over `width` bytes.
    Repeat {
        to: Register,
        from: Register,
        unit: u8,
        width: u8,
    },
    /// `pshufb`.
    Shuffle {
        bytes: Register,
        order: Register,
    },
    Load {
        to: Register,
        width: u8,
        at: Sum,
    },
    Store {
        from: Register,
        width: u8,
        at: Sum,
        is_aligned: bool,
        streams: bool,
    },
    /// Keeps as many of the low bits of `from` as `count` says.
    LowBits {
        to: Register,
        from: Register,
        count: Register,
    },
    /// Takes all of `from` if the last comparison had one of these outcomes.
    MoveIf {
        to: Register,
        from: Register,
        taken_on: Outcomes,
    },
    /// A load of only those bytes that have their bit in `mask`.
    MaskedLoad {
        to: Register,
        mask: Register,
        width: u8,
        at: Sum,
    },
    MaskedStore {
        from: Register,
        mask: Register,
        width: u8,
        at: Sum,
    },
    /// Compares the guard with this value.
    CompareGuard(u8),
    /// Sets the guard, and starts the room again with the registers as they are.
    Detect,
    Fence,
    DirtyUpperHalves,
    CleanUpperHalves,
    /// While lifting, the target is an offset in the room; afterwards, an index of an op.
    Branch(Condition, usize),
    Return,
    /// Control has come out after the record.
    Leave,
}

pub(super) struct Program {
    pub ops: Vec<Op>,
    /// For each op, the offset of its instruction.
    pub offsets: Vec<usize>,
    pub instructions: usize,
    pub uses_vectors: bool,
    /// The highest that any instruction needs, of those that no guard protects.
    pub level: Cpu,
}

/// What is wrong, and at which offset in the room.
pub(super) struct Fault {
    pub offset: usize,
    pub problem: String,
}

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
            mask(&[2, 3, 4, 5, 6, 7]) | vectors(0, 7) | if is_site { 0 } else { vectors(16, 31) }
        }
    }
}

/// `code` is a room and its record.
pub(super) fn lift(arch: Arch, shape: Shape, recorded: Cpu, code: &[u8]) -> Result<Program, Fault> {
    let guarded = guard::check(shape, code)?;
    let mut decoder = Decoder::new(arch, code, 0);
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
        let ops = match &mut decoder {
            _ if guarded.tests.contains_key(&offset) => {
                Some(vec![Op::CompareGuard(guarded.tests[&offset])])
            }
            Decoder::X86_64(decoder) => x86_64::lift(&decoder.raw(offset as u64)),
            Decoder::AArch64 { .. } => aarch64::lift(code, offset),
        };
        match instruction.level {
            _ if matches!(instruction.flow, Flow::Padding | Flow::Trap | Flow::Undecodable) => {
                return Err(fault("is no code to run"));
            }
            Some(needed) if arch.runs(guarded.level_at(arch, offset), needed) => {}
            Some(needed) if arch.runs(recorded, needed) => level = arch.higher(level, needed),
            _ if shape.has_guard => {
                return Err(fault(&format!(
                    "is above {recorded}, the recorded level, and no test of the guard protects it"
                )));
            }
            _ => return Err(fault(&format!("is above {recorded}, the recorded level"))),
        }
        let ops = ops.ok_or_else(|| fault("is not an instruction that a sequence may use"))?;
        let is_win64_site = shape.convention == Convention::Win64 && shape.class == Class::Site;
        if instruction.flow != Flow::Return && instruction.written & !scratch(arch, shape) != 0
            || is_win64_site && ops.iter().any(|op| matches!(op, Op::CleanUpperHalves))
        {
            return Err(fault("changes a register that must be kept"));
        }
        match instruction.destination {
            Some(Destination::Direct(target)) if target <= code.len() as u64 => {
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
        // Two instructions may overlap.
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
