//! x86-64. `encode` and `assemble` know instructions, `moves` and `loops` build blocks from them,
//! and `policy` says which block serves which length.

mod assemble;
mod calls;
mod encode;
mod loops;
mod moves;
mod musl;
mod policy;

pub(super) use calls::{classify, guess_length, jump, jumps_through, replace_call, resolver};
pub(super) use musl::musl_routines;

use super::Sequence;
use crate::cpu::{Arch, Cpu};
use crate::error::{ErrorKind, Refusal};
use crate::format::LeafFrame;
use crate::record::{Class, MAGIC, Record, Shape};
use encode::{Encoder, PAYLOAD_NOP};
use moves::Emitter;

const WORD_LEN: usize = PAYLOAD_NOP.len() + 4;
pub(super) const RECORD_LEN: usize = 3 * WORD_LEN;
/// What the library and the header reserve for a body.
const BODY_ROOM: u16 = 1280;

pub(super) const LEAF_FRAME: LeafFrame = LeafFrame {
    // Code in bytes, data in steps of -8, and the return address in column 16.
    factors_and_return_column: &[1, 0x78, 16],
    // DW_CFA_def_cfa rsp, 8; DW_CFA_offset rip, 1.
    rules: &[0x0c, 7, 8, 0x90, 1],
};

pub(super) fn candidates(code: &[u8]) -> Vec<(usize, [u32; 3])> {
    let needle = [&PAYLOAD_NOP[..], &MAGIC].concat();
    let word = |at: usize| {
        let payload = code.get(at..at + WORD_LEN)?.strip_prefix(&PAYLOAD_NOP)?;
        Some(u32::from_le_bytes(payload.try_into().ok()?))
    };
    memchr::memmem::find_iter(code, &needle)
        .filter_map(|at| Some((at, [word(at)?, word(at + WORD_LEN)?, word(at + 2 * WORD_LEN)?])))
        .collect()
}

pub(super) fn sequence(shape: Shape, room: u16, level: Cpu) -> Result<Sequence, Refusal> {
    let mut emitter = Emitter::new(shape, level);
    let policy::Choice { description, declines } = policy::emit(&mut emitter);
    let mut bytes =
        emitter.asm.fill_room(room.into(), shape.class == Class::Site).map_err(|needed| {
            let cause =
                format!("the {shape} for {level} needs {needed} bytes, and its room has {room}");
            Refusal::new(ErrorKind::NoRoom, cause)
        })?;
    for word in (Record { shape, room, level: Some(level) }).words() {
        bytes.payload_nop(word);
    }
    Ok(Sequence { bytes: bytes.into(), description, declines })
}

pub(super) fn room_to_define(shape: Shape) -> u16 {
    let needed = |level: &Cpu| {
        let mut emitter = Emitter::new(shape, *level);
        policy::emit(&mut emitter);
        emitter.asm.fill_room(0, false).err().unwrap_or(0) as u16
    };
    match shape.size {
        Some(_) => Arch::X86_64.levels().iter().map(needed).max().unwrap_or(0).next_multiple_of(64),
        None => BODY_ROOM,
    }
}

pub(super) fn function_around(sequence: &[u8]) -> Vec<u8> {
    let mut function = Vec::new();
    function.endbr64();
    function.extend_from_slice(sequence);
    function
}
