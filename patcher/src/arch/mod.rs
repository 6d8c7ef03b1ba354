//! Instruction sets. Nothing here knows a file format.

mod aarch64;
mod musl;
mod x86_64;

use std::ops::Range;
use std::rc::Rc;

pub(crate) use musl::musl_routines;

use crate::cpu::{Arch, Cpu};
use crate::error::{ErrorKind, Refusal};
use crate::libc::Routine;
use crate::linkage::{LeafFrame, Relocation};
use crate::record::{Content, Record, Shape};

/// What is written over a room and its record.
pub(crate) struct Sequence {
    pub bytes: Rc<[u8]>,
    pub choice: Choice,
}

/// What a size policy chose.
#[derive(Clone)]
pub(crate) struct Choice {
    /// The sequence in words or, if it declines, the reason.
    pub description: String,
    pub declines: bool,
}

const TOO_LONG_TO_UNROLL: &str = "past 512 bytes a call costs too little to be worth unrolling";

/// The order in which a loop goes through memory.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Direction {
    Rising,
    Falling,
}

/// How code or data uses a symbol.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reference {
    Call,
    GotCall,
    TailJump,
    AddressLoad,
    DataPointer,
    /// The second instruction of a pair, whose first is counted.
    Continuation,
}

/// All that the patcher asks of an architecture.
pub(crate) trait InstructionSet {
    /// A record, as instructions that do nothing.
    fn record(&self, words: [u32; 3]) -> Vec<u8>;

    /// The offset and words of everything in `code` that is shaped like a record, in order.
    fn candidates(&self, code: &[u8]) -> Vec<(usize, [u32; 3])>;

    /// Code of exactly `room` bytes, or the number that it needs.
    fn fill_room(&self, shape: Shape, room: usize, level: Cpu) -> Result<(Vec<u8>, Choice), usize>;

    /// What the library and the header reserve for a body.
    fn body_room(&self) -> u16;

    /// The instruction that lets an indirect call enter a function.
    fn landing_pad(&self) -> Vec<u8>;

    fn nops(&self, len: usize) -> Vec<u8>;

    fn traps(&self, len: usize) -> Vec<u8>;

    /// A jump, if one reaches. It may have to fill the place of one found by `jumps_through`.
    fn jump(&self, from: u64, to: u64, replaces_indirect: bool) -> Option<Vec<u8>>;

    /// The offsets of every jump through `slot`, in code that is loaded at `address`.
    fn jumps_through(&self, code: &[u8], address: u64, slot: u64) -> Vec<usize>;

    /// A function at `address` that returns `target`, which lies near it.
    fn resolver(&self, address: u64, target: u64) -> Vec<u8>;

    fn classify(&self, unit: &[u8], relocation: &Relocation) -> Reference;

    /// The offset of the call that `relocation` belongs to, and code of the same length that does
    /// its work, if there is any.
    fn replace_call(
        &self,
        unit: &[u8],
        relocation: &Relocation,
        shape: Shape,
    ) -> Option<(usize, Vec<u8>)>;

    /// A guess at the constant length that a call passes. A thunk checks the length, so a wrong
    /// guess costs only time.
    fn guess_length(&self, unit: &[u8], relocation: &Relocation) -> Option<u32>;

    /// Whether `function` may use other bytes of its `section`, for which an assembler leaves no
    /// relocation. `is_label` tells the offsets that a jump from another function is likely to have.
    fn may_leave(
        &self,
        section: &[u8],
        function: Range<usize>,
        is_label: &dyn Fn(usize) -> bool,
    ) -> bool;

    fn musl_signature(&self, routine: Routine) -> musl::Signature;

    /// How to unwind out of any kernel.
    fn leaf_frame(&self) -> LeafFrame;
}

pub(crate) fn of(arch: Arch) -> &'static dyn InstructionSet {
    match arch {
        Arch::X86_64 => &x86_64::X86_64,
        Arch::AArch64 => &aarch64::AArch64,
    }
}

/// The same on every architecture so far.
pub(crate) const RECORD_LEN: usize = 24;

pub(crate) fn sequence(
    arch: Arch,
    shape: Shape,
    room: u16,
    level: Cpu,
) -> Result<Sequence, Refusal> {
    let (mut bytes, choice) = of(arch).fill_room(shape, room.into(), level).map_err(|needed| {
        let cause =
            format!("the {shape} for {level} needs {needed} bytes, and its room has {room}");
        Refusal::new(ErrorKind::NoRoom, cause)
    })?;
    bytes.extend(of(arch).record(Record { shape, room, content: Content::Level(level) }.words()));
    Ok(Sequence { bytes: bytes.into(), choice })
}

/// The room of an added body: enough for every level, so that it can be retargeted in place.
pub(crate) fn room_to_define(arch: Arch, shape: Shape) -> u16 {
    let needed = |level: &Cpu| of(arch).fill_room(shape, 0, *level).err().unwrap_or(0) as u16;
    match shape.size {
        Some(_) => arch.levels().iter().map(needed).max().unwrap_or(0).next_multiple_of(64),
        None => of(arch).body_room(),
    }
}
