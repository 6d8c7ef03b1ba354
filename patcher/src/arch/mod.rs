//! Instruction sets. Nothing here knows a file format.

mod aarch64;
mod x86_64;

use std::ops::Range;
use std::rc::Rc;

use crate::model::cpu::{Arch, Cpu, Levels};
use crate::model::linkage::{Field, LeafFrame, Relocation};
use crate::model::record::{Content, Convention, Record, Shape};
use crate::support::error::{ErrorKind, Refusal};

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
    fn fill_room(
        &self,
        shape: Shape,
        room: usize,
        levels: Levels,
    ) -> Result<(Vec<u8>, Choice), usize>;

    /// What the library and the header reserve for a body.
    fn body_room(&self, shape: Shape) -> u16;

    /// What precedes a body's room: the landing pad for indirect calls, and the instruction that takes
    /// a guard's address. That one ends in four bytes for the distance from its end to the guard.
    fn prologue(&self, has_guard: bool) -> Vec<u8>;

    /// The first [`DISPATCH_ROOM`](crate::model::record::DISPATCH_ROOM) bytes of a guarded room with donors.
    /// They go to the offset of the first entry whose level the CPU has, and else to `otherwise`.
    fn dispatcher(
        &self,
        convention: Convention,
        ceiling: Cpu,
        entries: &[(Cpu, usize)],
        otherwise: usize,
    ) -> Vec<u8>;

    /// Makes the field at `at` refer to `offset` in data that starts at `base` in the same `code`.
    /// `None` if the instruction cannot.
    fn aim(&self, code: &mut [u8], at: usize, field: Field, base: usize, offset: i64)
    -> Option<()>;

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
    levels: Levels,
) -> Result<Sequence, Refusal> {
    let level = levels.floor;
    let levels = if shape.has_guard { levels } else { Levels::exactly(level) };
    let (mut bytes, choice) = of(arch).fill_room(shape, room.into(), levels).map_err(|needed| {
        let cause =
            format!("the {shape} for {level} needs {needed} bytes, and its room has {room}");
        Refusal::new(ErrorKind::NoRoom, cause)
    })?;
    bytes.extend(of(arch).record(Record { shape, room, content: Content::Level(level) }.words()));
    Ok(Sequence { bytes: bytes.into(), choice })
}

/// The room of an added body: enough for every level, so that it can be retargeted in place.
pub(crate) fn room_to_define(arch: Arch, shape: Shape) -> u16 {
    /// The jumps past the record may grow once the room has its real size.
    const SLACK: u16 = 16;
    if shape.size.is_none() {
        return of(arch).body_room(shape);
    }
    let needed = |levels| of(arch).fill_room(shape, 0, levels).err().unwrap_or(0) as u16;
    let mut most =
        arch.levels().iter().map(|level| needed(Levels::exactly(*level))).max().unwrap_or(0);
    if shape.has_guard {
        let ceiling = arch.levels().last().copied();
        let guarded = arch.levels().iter().map(|&floor| needed(Levels { floor, ceiling }));
        most = guarded.fold(most, u16::max) + SLACK;
    }
    most.next_multiple_of(64)
}
