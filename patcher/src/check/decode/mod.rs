//! What an instruction does, in terms that every architecture shares. This reads with iced-x86 and
//! yaxpeax-arm, and knows nothing of the encoders in `arch`.

pub(crate) mod aarch64;
pub(crate) mod x86_64;
pub(crate) mod x86_features;

use crate::model::cpu::{Arch, Cpu};
use crate::model::record::Convention;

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
    pub is_indexed: bool,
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

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) enum Simd {
    #[default]
    None,
    /// The instruction uses a vector register but does no packed arithmetic: it handles a scalar, a
    /// shuffle or a constant.
    Other,
    /// The instruction moves a whole register to or from memory that is neither a constant nor the
    /// stack.
    Transfer,
    /// Bitwise work, which compilers also use for the sign of a scalar.
    Logic,
    Arithmetic,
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
    pub is_thread_local: bool,
    pub simd: Simd,
    pub fence: Cleanup,
    pub upper_halves: Cleanup,
    /// The lowest level that has the instruction, or `None` if no level has it.
    pub level: Option<Cpu>,
}

/// Decodes anywhere in some code, which is loaded at `address`.
pub(crate) enum Decoder<'a> {
    X86_64(Box<x86_64::Decoder<'a>>),
    AArch64 { code: &'a [u8], address: u64 },
}

impl<'a> Decoder<'a> {
    pub(crate) fn new(arch: Arch, code: &'a [u8], address: u64) -> Self {
        match arch {
            Arch::X86_64 => Self::X86_64(Box::new(x86_64::Decoder::new(code, address))),
            Arch::AArch64 => Self::AArch64 { code, address },
        }
    }

    /// Decodes only the flow and the operands. On x86-64 that is several times quicker than
    /// [`detailed`](Self::detailed).
    pub(crate) fn outline(&mut self, at: u64) -> Instruction {
        match self {
            Self::X86_64(decoder) => x86_64::outline(&decoder.raw(at)),
            Self::AArch64 { .. } => self.detailed(at),
        }
    }

    pub(crate) fn detailed(&mut self, at: u64) -> Instruction {
        match self {
            Self::X86_64(decoder) => decoder.detailed(at),
            Self::AArch64 { code, address } => {
                aarch64::detailed(aarch64::raw(code, at.wrapping_sub(*address)), at)
            }
        }
    }

    pub(crate) fn text(&mut self, at: u64) -> String {
        match self {
            Self::X86_64(decoder) => decoder.text(at),
            Self::AArch64 { code, address } => {
                aarch64::text(aarch64::raw(code, at.wrapping_sub(*address)), at)
            }
        }
    }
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

/// A C calling convention.
pub(crate) struct Abi {
    /// The first three integer arguments.
    pub arguments: [Register; 3],
    pub result: Register,
    /// The callee-saved registers, apart from the stack pointer.
    pub preserved: u64,
}

pub(crate) fn abi(arch: Arch, convention: Convention) -> Abi {
    use x86_64::{RAX, RBP, RBX, RCX, RDI, RDX, RSI};
    let always = mask(&[RBX, RBP, 12, 13, 14, 15]);
    match (arch, convention) {
        (Arch::X86_64, Convention::Standard) => {
            Abi { arguments: [RDI, RSI, RDX], result: RAX, preserved: always }
        }
        (Arch::X86_64, Convention::Win64) => Abi {
            arguments: [RCX, RDX, 8],
            result: RAX,
            preserved: always | mask(&[RSI, RDI]) | vectors(6, 15),
        },
        (Arch::AArch64, _) => Abi {
            arguments: [0, 1, 2],
            result: 0,
            preserved: mask(&[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]) | vectors(8, 15),
        },
    }
}

/// Returns whether `name` starts with any of the space-separated `prefixes`.
pub(crate) fn starts_with_any(name: &str, prefixes: &str) -> bool {
    prefixes.split(' ').any(|prefix| name.starts_with(prefix))
}
