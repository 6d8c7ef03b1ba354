//! The C calling conventions.

use super::instruction::{Register, mask, vectors};
use crate::model::cpu::Arch;
use crate::model::record::Convention;

/// A C calling convention.
pub(crate) struct Abi {
    /// The first three integer arguments.
    pub arguments: [Register; 3],
    pub result: Register,
    /// Every integer register that may carry an argument, and every one that may carry a result.
    pub passed: u64,
    pub returned: u64,
    /// The callee-saved registers, apart from the stack pointer.
    pub preserved: u64,
}

pub(crate) fn abi(arch: Arch, convention: Convention) -> Abi {
    use super::x86_registers::{RAX, RBP, RBX, RCX, RDI, RDX, RSI};
    let always = mask(&[RBX, RBP, 12, 13, 14, 15]);
    match (arch, convention) {
        (Arch::X86_64, Convention::Standard) => Abi {
            arguments: [RDI, RSI, RDX],
            result: RAX,
            passed: mask(&[RDI, RSI, RDX, RCX, 8, 9]),
            returned: mask(&[RAX, RDX]),
            preserved: always,
        },
        (Arch::X86_64, Convention::Win64) => Abi {
            arguments: [RCX, RDX, 8],
            result: RAX,
            passed: mask(&[RCX, RDX, 8, 9]),
            returned: mask(&[RAX, RDX]),
            preserved: always | mask(&[RSI, RDI]) | vectors(6, 15),
        },
        (Arch::AArch64, _) => Abi {
            arguments: [0, 1, 2],
            result: 0,
            passed: 0xff,
            returned: 0b11,
            preserved: mask(&[19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29]) | vectors(8, 15),
        },
    }
}
