//! A room as a program in a small language of its own, which `machine` runs.

use crate::decode::instruction::Register;
use crate::model::cpu::Cpu;

/// An extra register, for a result that an instruction computes only to set the flags.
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
    /// Compares the register with zero.
    Register(Register, Outcomes),
}

/// The register that holds an operand from memory, or a constant.
pub(super) const OPERAND: Register = 65;

/// What an [`Op::Scan`] computes. Those of one input take the first.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum ScanOp {
    Zero,
    And,
    Or,
    Xor,
    Not,
    /// Sets each byte to all ones where the inputs are equal, and else to zero.
    EqualBytes,
    LeastBytes,
    /// Gathers the top bit of each byte.
    SignBits,
    /// Keeps the middle eight bits of each pair of bytes.
    Nibbles,
    /// The second input counts modulo the bits in the width, here and for `SetBit`.
    ShiftRight,
    SetBit,
    ReverseBits,
    LeadingZeros,
    TrailingZeros,
    /// As `TrailingZeros`, but not defined for zero.
    FirstBit,
}

/// One step of a program. Every `width` is in bytes.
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
    /// A step that only kernels which compare or search may take.
    Scan {
        kind: ScanOp,
        to: Register,
        from: [Register; 2],
        width: u8,
    },
    /// Compares the guard with this value.
    CompareGuard(u8),
    /// Compares the byte after the guard, whose value is not known, with a constant.
    CompareHint,
    /// `rep stosb`: stores `al` in `rcx` bytes from `rdi` on, and changes both.
    StoreString,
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
    /// The highest level that an instruction needs, among those that no guard protects.
    pub level: Cpu,
}

/// The ways that a branch has gone: bit 0 for on, and bit 1 for its target.
pub(super) type Ways = u8;

pub(super) const BOTH_WAYS: Ways = 0b11;

impl Program {
    pub(super) fn fault(&self, op: usize, problem: String) -> Fault {
        Fault { offset: self.offsets[op], problem }
    }

    /// Fails on a choice that always went one way, which could hide a fault for an input that was not
    /// tried. `ways` has an entry for each op.
    pub(super) fn require_both_ways(&self, ways: &[Ways]) -> Result<(), Fault> {
        let is_untried = |(op, ways): (&Op, &Ways)| match op {
            Op::Branch(Condition::Always, _) => false,
            Op::Branch(..) => *ways != BOTH_WAYS,
            _ => false,
        };
        match self.ops.iter().zip(ways).position(is_untried) {
            Some(op) if !cfg!(rawbuf_sampled_proofs) => Err(self.fault(
                op,
                "goes the same way in every case, so the other way is not tested".into(),
            )),
            _ => Ok(()),
        }
    }

    /// Returns all of `cases`. Only `fuzz/run` builds a verifier that takes a few, so that a mutated
    /// kernel costs it milliseconds. That one proves nothing.
    pub(super) fn sampled<T>(&self, mut cases: Vec<T>) -> Vec<T> {
        if !cfg!(rawbuf_sampled_proofs) || cases.len() < 2 {
            return cases;
        }
        let seed: usize = self.offsets.iter().sum();
        vec![cases.swap_remove(seed % cases.len()), cases.swap_remove(seed % cases.len().min(64))]
    }
}

/// What is wrong, and at which offset in the room.
pub(super) struct Fault {
    pub offset: usize,
    pub problem: String,
}
