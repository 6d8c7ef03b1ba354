//! The two sources of a sequence's bytes: memory for a copy, and a repeated byte for a fill.

use super::assemble::Assembler;
use super::encode::{self, Gpr, Vector};
use crate::model::record::Operation;

/// Where the stored bytes come from. Blocks go through this type, so one block serves both copy and
/// fill.
#[derive(Clone, Copy)]
pub(super) enum Source {
    Loads,
    /// A fill's byte, repeated across `v0`.
    Pattern,
}

impl Source {
    pub(super) fn of(operation: Operation) -> Self {
        if operation.fills() { Self::Pattern } else { Self::Loads }
    }

    /// Runs before any move. `argument` is the source's address, or the byte.
    pub(super) fn prepare(self, asm: &mut Assembler, argument: Gpr) {
        if let Self::Pattern = self {
            asm.push(encode::dup_byte(Vector(0), argument));
        }
    }

    /// Emits an instruction that loads from the source, or computes an address in it. A pattern
    /// needs neither.
    pub(super) fn read(self, asm: &mut Assembler, instruction: u32) {
        if let Self::Loads = self {
            asm.push(instruction);
        }
    }

    /// Returns the registers to store from: `loaded` for a copy, and the pattern for a fill.
    pub(super) fn registers(self, loaded: [Vector; 2]) -> [Vector; 2] {
        match self {
            Self::Loads => loaded,
            Self::Pattern => [Vector(0); 2],
        }
    }
}
