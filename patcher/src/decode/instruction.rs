//! What an instruction does, in terms that every architecture shares.

use crate::model::cpu::Cpu;

/// Integer registers have their own numbers, and vector registers follow from [`VECTORS`].
pub(crate) type Register = u8;

pub(crate) const VECTORS: Register = 32;

/// x86-64 has sixteen integer registers, and its mask registers are numbered after them.
pub(crate) const MASKS: Register = 16;

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Flow {
    #[default]
    Next,
    Jump,
    /// A conditional jump.
    Branch,
    Call,
    Return,
    /// The padding of a room.
    Padding,
    Trap,
    Undecodable,
}

/// The target of a jump or call.
#[derive(Clone, Copy)]
pub(crate) enum BranchTarget {
    Direct(u64),
    Register(Register),
    /// The address that the instruction's memory operand holds.
    Memory,
}

#[derive(Clone, Copy)]
pub(crate) struct MemoryOperand {
    /// The base register. Without one, `offset` is an address.
    pub base: Option<Register>,
    pub offset: u64,
    /// A register that is added, and the factor that it is multiplied by.
    pub index: Option<(Register, i64)>,
    /// How many bytes are read or written there.
    pub len: u16,
    /// Whether it names one of the function's own stack slots.
    pub is_in_frame: bool,
}

impl MemoryOperand {
    pub(crate) fn is_indexed(&self) -> bool {
        self.index.is_some()
    }
}

/// How an instruction computes an integer from registers, in the ways that addresses are computed.
#[derive(Clone, Copy)]
pub(crate) enum Arithmetic {
    /// `left + right * factor + constant`, where a missing register counts as 0.
    Linear {
        left: Option<Register>,
        right: Option<Register>,
        factor: i64,
        constant: i64,
    },
    /// `addend + factors[0] * factors[1] * sign`.
    MultiplyAdd {
        addend: Option<Register>,
        factors: [Register; 2],
        sign: i64,
    },
    Mask(Register, u64),
    /// `(from & mask) * factor`.
    Field {
        from: Register,
        mask: u64,
        factor: i64,
    },
    /// One of two registers, by a condition.
    Select([Register; 2]),
    /// The register itself, with the 16 bits at `shift` replaced.
    Insert {
        bits: u16,
        shift: u8,
    },
}

impl Arithmetic {
    pub(super) fn plus(from: Register, constant: i64) -> Self {
        Self::Linear { left: Some(from), right: None, factor: 0, constant }
    }

    pub(super) fn times(from: Register, factor: i64) -> Self {
        Self::Linear { left: None, right: Some(from), factor, constant: 0 }
    }
}

/// An instruction's part in a check of an index against a constant.
#[derive(Clone, Copy)]
pub(crate) enum BoundsCheck {
    Compare(Register, u64),
    /// A branch on the unsigned result. On one side, the register is at most the constant less `slack`.
    Branch {
        is_within_if_taken: bool,
        slack: u64,
    },
}

/// What an instruction puts into an integer register, where that is simple.
#[derive(Clone, Copy)]
pub(crate) enum Assignment {
    Number(u64),
    /// The address of the memory operand.
    Address,
    /// The 4 KiB page at this address, to which another instruction will add.
    Page(u64),
    /// The eight bytes of the memory operand.
    Loaded,
    Copy(Register),
    Sum(Register, Register),
}

/// What an instruction does with the lanes of vector registers.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Simd {
    /// It uses no vector register.
    #[default]
    None,
    /// It does no packed work, and uses this many low bytes of its inputs: a scalar, a store or a shuffle.
    Reads(u8),
    /// It repeats or interleaves the low eight bytes of its inputs, so the result holds no more than they do.
    Spreads,
    /// It copies lanes to the same places.
    Moves,
    /// It gathers one bit from each byte, or tests all bits.
    Summary,
    /// Bitwise work or a conversion, on lanes of this many bytes. Compilers use these for scalars too.
    Logic(u8),
    /// It converts two lanes of four bytes to lanes of eight.
    Widens,
    /// Integer arithmetic on lanes of this many bytes, which gcc may use for scalars.
    Integer(u8),
    /// Floating-point arithmetic on all lanes.
    Float,
}

/// Kinds of floating-point work, as one bit each.
pub(crate) mod float {
    pub(crate) const ADD: u8 = 1;
    pub(crate) const MULTIPLY: u8 = 2;
    pub(crate) const DIVIDE: u8 = 4;
    pub(crate) const ROOT: u8 = 8;
    pub(crate) const ROUND: u8 = 16;
    pub(crate) const CONVERT: u8 = 32;
    /// A comparison, a minimum or a maximum.
    pub(crate) const COMPARE: u8 = 64;
}

/// What else a loop's verdict needs to know of an instruction that uses a vector register.
#[derive(Clone, Copy, Default)]
pub(crate) struct Lanes {
    /// The bytes of its widest register.
    pub width: u8,
    /// Its [`float`] work, on one lane or on all.
    pub float: u8,
    /// Whether it has an encoding of AVX or later, so that the compiler had wider registers to use.
    pub is_extended: bool,
    /// Whether it reorders, widens or narrows the elements of a whole vector.
    pub repacks: bool,
    /// Whether it is a gather or a scatter.
    pub gathers: bool,
}

/// An instruction's effect on a cleanup that is due before returning: a fence after streaming
/// stores, or `vzeroupper` after a write to the upper half of a `ymm` register.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Cleanup {
    #[default]
    Unchanged,
    Required,
    Performed,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Instruction {
    pub len: usize,
    pub flow: Flow,
    pub destination: Option<BranchTarget>,
    pub memory: Option<MemoryOperand>,
    /// A constant that the instruction moves, adds or pushes. In position-dependent code it may be
    /// an address.
    pub immediate: Option<u64>,
    pub sets: Option<(Register, Assignment)>,
    /// The registers that the instruction writes, as one bit each. Only [`Decoder::detailed`] is
    /// sure to fill in this field and those below.
    pub written: u64,
    /// The registers that the instruction stores to memory.
    pub saved: u64,
    /// The registers that it reads as data, and not only to form an address.
    pub read: u64,
    pub writes_memory: bool,
    /// The register that it computes. For an access that moves its base, that is the base.
    pub arithmetic: Option<(Register, Arithmetic)>,
    /// The constant of an inclusive or exclusive OR.
    pub bit_pattern: Option<i64>,
    pub bounds_check: Option<BoundsCheck>,
    pub is_thread_local: bool,
    pub is_system_call: bool,
    pub simd: Simd,
    pub lanes: Lanes,
    pub fence: Cleanup,
    pub upper_halves: Cleanup,
    /// The lowest level that has the instruction, or `None` if no level has it.
    pub level: Option<Cpu>,
}

pub(crate) const fn mask(registers: &[Register]) -> u64 {
    let (mut mask, mut index) = (0, 0);
    while index < registers.len() {
        mask |= 1 << registers[index];
        index += 1;
    }
    mask
}

/// The vector registers from `first` to `last`.
pub(crate) const fn vectors(first: u8, last: u8) -> u64 {
    (u64::MAX >> (63 - (last - first))) << (VECTORS + first)
}

/// It runs several times for each instruction, and inlining makes its comparisons ones of constants.
#[inline(always)]
pub(crate) fn starts_with_any(name: &str, prefixes: &[&str]) -> bool {
    prefixes.iter().any(|prefix| name.starts_with(prefix))
}
