//! Instruction sets. Nothing here knows a file format.

mod x86_64;

use std::rc::Rc;

use crate::cpu::{Arch, Cpu};
use crate::error::Refusal;
use crate::format::{LeafFrame, Relocation};
use crate::libc::Routine;
use crate::record::Shape;

/// What is written over a room and its record.
pub(crate) struct Sequence {
    pub bytes: Rc<[u8]>,
    pub description: String,
    pub declines: bool,
}

/// How code or data uses a symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reference {
    Call,
    GotCall,
    TailJump,
    AddressLoad,
    DataPointer,
}

pub(crate) fn record_len(arch: Arch) -> usize {
    match arch {
        Arch::X86_64 => x86_64::RECORD_LEN,
    }
}

/// The offset and words of everything in `code` that is shaped like a record, in order.
pub(crate) fn candidates(arch: Arch, code: &[u8]) -> Vec<(usize, [u32; 3])> {
    match arch {
        Arch::X86_64 => x86_64::candidates(code),
    }
}

pub(crate) fn sequence(
    arch: Arch,
    shape: Shape,
    room: u16,
    level: Cpu,
) -> Result<Sequence, Refusal> {
    match arch {
        Arch::X86_64 => x86_64::sequence(shape, room, level),
    }
}

/// The room of an added body: enough for every level, so that it can be retargeted in place.
pub(crate) fn room_to_define(arch: Arch, shape: Shape) -> u16 {
    match arch {
        Arch::X86_64 => x86_64::room_to_define(shape),
    }
}

/// A function whose room and record are `sequence`.
pub(crate) fn function_around(arch: Arch, sequence: &[u8]) -> Vec<u8> {
    match arch {
        Arch::X86_64 => x86_64::function_around(sequence),
    }
}

pub(crate) fn classify(arch: Arch, unit: &[u8], relocation: &Relocation) -> Reference {
    match arch {
        Arch::X86_64 => x86_64::classify(unit, relocation),
    }
}

/// The offset of the call that `relocation` belongs to, and code of the same length that does its
/// work, if there is any.
pub(crate) fn replace_call(
    arch: Arch,
    unit: &[u8],
    relocation: &Relocation,
    shape: Shape,
) -> Option<(usize, Vec<u8>)> {
    match arch {
        Arch::X86_64 => x86_64::replace_call(unit, relocation, shape),
    }
}

/// A guess at the constant length that a call passes.
pub(crate) fn guess_length(arch: Arch, unit: &[u8], relocation: &Relocation) -> Option<u32> {
    match arch {
        Arch::X86_64 => x86_64::guess_length(unit, relocation),
    }
}

/// The offsets of every jump through `slot`, in code that is loaded at `address`.
pub(crate) fn jumps_through(arch: Arch, code: &[u8], address: u64, slot: u64) -> Vec<usize> {
    match arch {
        Arch::X86_64 => x86_64::jumps_through(code, address, slot),
    }
}

/// A jump, if it reaches. It may have to fill the place of one found by [`jumps_through`].
pub(crate) fn jump(arch: Arch, from: u64, to: u64, replaces_indirect: bool) -> Option<Vec<u8>> {
    match arch {
        Arch::X86_64 => x86_64::jump(from, to, replaces_indirect),
    }
}

/// A function at `address` that returns `target`.
pub(crate) fn resolver(arch: Arch, address: u64, target: u64) -> Vec<u8> {
    match arch {
        Arch::X86_64 => x86_64::resolver(address, target),
    }
}

/// The offsets at which `code` holds musl's version of `routine`.
pub(crate) fn musl_routines(arch: Arch, code: &[u8], routine: Routine) -> Vec<usize> {
    match arch {
        Arch::X86_64 => x86_64::musl_routines(code, routine),
    }
}

/// How to unwind out of any kernel.
pub(crate) fn leaf_frame(arch: Arch) -> LeafFrame {
    match arch {
        Arch::X86_64 => x86_64::LEAF_FRAME,
    }
}
