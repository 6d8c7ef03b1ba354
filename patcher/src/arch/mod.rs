//! Instruction sets. Nothing here knows a file format.

mod aarch64;
pub(crate) mod survey;
mod x86_64;

use std::ops::Range;
use std::rc::Rc;

use crate::model::cpu::{Arch, Cpu, Levels};
use crate::model::error::{ErrorKind, Refusal};
use crate::model::linkage::{Field, LeafFrame, Relocation};
use crate::model::record::{Content, Convention, Record, Shape};
use survey::Step;

/// The bytes to write over a room and its record, with the choice that they implement.
pub(crate) struct Sequence {
    pub bytes: Rc<[u8]>,
    pub choice: Choice,
}

/// What a size policy chose.
#[derive(Clone)]
pub(crate) struct Choice {
    /// Describes the sequence for reports or, if the stub declines, gives the reason.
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
    /// Encodes a record's three words as instructions that do nothing.
    fn record(&self, words: [u32; 3]) -> Vec<u8>;

    /// Returns the offset and words of everything in `code` that is shaped like a record, in order.
    /// The checksum is not tested here.
    fn candidates(&self, code: &[u8]) -> Vec<(usize, [u32; 3])>;

    /// Returns code of exactly `room` bytes or, if it does not fit, the number of bytes it needs.
    fn fill_room(
        &self,
        shape: Shape,
        room: usize,
        levels: Levels,
    ) -> Result<(Vec<u8>, Choice), usize>;

    /// Returns the size of the room that the library and `rawbuf.h` reserve for a body.
    fn body_room(&self, shape: Shape) -> u16;

    /// Returns the code before a body's room: the landing pad for indirect calls and, with
    /// `has_guard`, an instruction that loads the guard's address. The last four bytes of that
    /// instruction are to hold the distance from its end to the guard.
    fn prologue(&self, has_guard: bool) -> Vec<u8>;

    /// Makes a guarded room with donors jump to the offset of the first entry whose level the CPU has,
    /// or to `otherwise` if there is none. It writes only the bytes at the two ends that
    /// [`DISPATCH_ROOM`](crate::model::record::DISPATCH_ROOM) counts.
    fn write_dispatcher(
        &self,
        room: &mut [u8],
        convention: Convention,
        ceiling: Cpu,
        entries: &[(Cpu, usize)],
        otherwise: usize,
    );

    /// Reads a dispatcher back: each offset that it jumps to, with the level that the CPU has there.
    /// There are none if `room` starts with a donor's own code.
    fn dispatched(&self, room: &[u8]) -> Vec<(Cpu, usize)>;

    /// Relocates the field at `at` so that it refers to `offset` in data that starts at `base` in
    /// the same `code`. Returns `None` if the instruction cannot encode that reference.
    fn aim(&self, code: &mut [u8], at: usize, field: Field, base: usize, offset: i64)
    -> Option<()>;

    fn nops(&self, len: usize) -> Vec<u8>;

    fn traps(&self, len: usize) -> Vec<u8>;

    /// Encodes a jump between two addresses, or returns `None` if `to` is out of range. With
    /// `replaces_indirect`, the jump is to overwrite one that `jumps_through` found.
    fn jump(&self, from: u64, to: u64, replaces_indirect: bool) -> Option<Vec<u8>>;

    /// The offsets of every jump through `slot`, in code that is loaded at `address`.
    fn jumps_through(&self, code: &[u8], address: u64, slot: u64) -> Vec<usize>;

    /// Returns the landing pad that must stay at the start of `function` when a jump replaces its
    /// code. It is empty if the function has none.
    fn landing_pad(&self, function: &[u8]) -> Vec<u8>;

    /// Whether `code`, loaded at `address`, appears to take the address of one of `targets`, which
    /// are few. The code is not decoded, so chance may give a false positive.
    fn refers_to(&self, code: &[u8], address: u64, targets: &Range<u64>) -> bool;

    /// Encodes an IFUNC resolver, to be loaded at `address`, that returns the nearby `target`.
    fn resolver(&self, address: u64, target: u64) -> Vec<u8>;

    /// Tells how `relocation` uses its symbol. `unit` holds the bytes of the whole object.
    fn classify(&self, unit: &[u8], relocation: &Relocation) -> Reference;

    /// Returns the offset of the call that `relocation` belongs to, and inline code of the same
    /// length that does the callee's work. Returns `None` if no such code fits.
    fn replace_call(
        &self,
        unit: &[u8],
        relocation: &Relocation,
        shape: Shape,
    ) -> Option<(usize, Vec<u8>)>;

    /// A guess at the constant length that a call passes. A thunk checks the length, so a wrong
    /// guess costs only time.
    fn guess_length(&self, unit: &[u8], relocation: &Relocation) -> Option<u32>;

    /// Reads the instruction at the offset `at`. Returns `None` if it is unknown or cut short.
    fn step(&self, code: &[u8], at: usize) -> Option<Step>;

    /// Returns the unwind rules for any kernel. Kernels never touch the stack.
    fn leaf_frame(&self) -> LeafFrame;
}

pub(crate) fn of(arch: Arch) -> &'static dyn InstructionSet {
    match arch {
        Arch::X86_64 => &x86_64::X86_64,
        Arch::AArch64 => &aarch64::AArch64,
    }
}

/// The length of a record in bytes, on every architecture.
pub(crate) const RECORD_LEN: usize = 24;

/// Generates a room's code and its new record. Fails if the code does not fit in `room` bytes.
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
