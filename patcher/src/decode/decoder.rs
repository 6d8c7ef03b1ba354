//! One decoder for every architecture.

use super::instruction::Instruction;
use super::{aarch64, x86_64};
use crate::model::cpu::Arch;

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
