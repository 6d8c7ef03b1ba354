//! The instructions that refer to a symbol.

use std::ops::Range;

use super::encode::{Encoder, RAX, RDI, jump_len};
use crate::arch::Reference;
use crate::model::linkage::{Addressing, Relocation};
use crate::model::record::{Convention, Shape};

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const INDIRECT: u8 = 0xff;
const CALL_RIP_RELATIVE: u8 = 0x15;
const JUMP_RIP_RELATIVE: u8 = 0x25;

/// Classifies a reference by the bytes before its field. Any other instruction that ends in a
/// `rip`-relative field has a ModRM byte there, and no such byte equals these opcodes.
pub(super) fn classify(unit: &[u8], relocation: &Relocation) -> Reference {
    let Some(field) = relocation.field else { return Reference::DataPointer };
    match (relocation.addressing, &unit[..field]) {
        (Addressing::Relative, [.., CALL]) => Reference::Call,
        (Addressing::Relative, [.., JUMP] | [.., 0x0f, 0x80..=0x8f]) => Reference::TailJump,
        (Addressing::RelativeToSlot, [.., INDIRECT, CALL_RIP_RELATIVE]) => Reference::GotCall,
        (Addressing::RelativeToSlot, [.., INDIRECT, JUMP_RIP_RELATIVE]) => Reference::TailJump,
        _ => Reference::AddressLoad,
    }
}

/// Replaces a call that copies 1, 2, 4 or 8 bytes. Its five or six bytes are enough to set the
/// result and make one `movs`, which takes its operands in System V's argument registers.
pub(super) fn replace_call(
    unit: &[u8],
    relocation: &Relocation,
    shape: Shape,
) -> Option<(usize, Vec<u8>)> {
    let width = shape.size.filter(|size| [1, 2, 4, 8].contains(size))?;
    if shape.convention == Convention::Win64 {
        return None;
    }
    let opcode_len = match classify(unit, relocation) {
        Reference::Call => 1,
        Reference::GotCall => 2,
        _ => return None,
    };
    let mut code = Vec::new();
    code.mov(8, RAX, RDI);
    code.movs(width.into());
    code.nops(opcode_len + 4 - code.len());
    Some((relocation.field? - opcode_len, code))
}

/// Guesses the length from the nearest `mov edx, imm32` before the call.
pub(super) fn guess_length(unit: &[u8], relocation: &Relocation) -> Option<u32> {
    const MOV_EDX: u8 = 0xba;
    /// Enough for the other two arguments to be set in between.
    const WINDOW: usize = 24;

    let is_branch = matches!(
        classify(unit, relocation),
        Reference::Call | Reference::GotCall | Reference::TailJump
    );
    if !is_branch {
        return None;
    }
    let field = relocation.field?;
    unit[field.saturating_sub(WINDOW)..field].windows(5).rev().find_map(|bytes| match *bytes {
        [MOV_EDX, low, high, 0, 0] => Some(u16::from_le_bytes([low, high]).into()),
        _ => None,
    })
}

/// The offsets of every `jmp [rip + ...]` through `slot`, in code that is loaded at `address`.
pub(super) fn jumps_through(code: &[u8], address: u64, slot: u64) -> Vec<usize> {
    let target = |at: usize| {
        let distance = i32::from_le_bytes(*code.get(at + 2..)?.first_chunk()?);
        Some(address.wrapping_add(at as u64 + 6).wrapping_add_signed(distance.into()))
    };
    memchr::memmem::find_iter(code, &[INDIRECT, JUMP_RIP_RELATIVE])
        .filter(|at| target(*at) == Some(slot))
        .collect()
}

/// Whether an instruction may address one of `targets`, from `rip` or as a 32-bit constant.
pub(super) fn refers_to(code: &[u8], address: u64, targets: &Range<u64>) -> bool {
    const CHUNK: usize = 32 << 10;
    const MOV_IMMEDIATE: std::ops::RangeInclusive<u8> = 0xb8..=0xbf;
    /// The last opcode byte of `lea`, `cmp`, and the moves from memory: plain, extending and vector.
    const LOADS: [u8; 15] =
        [0x8d, 0x39, 0x3b, 0x63, 0x8a, 0x8b, 0xb6, 0xb7, 0xbe, 0xbf, 0x10, 0x28, 0x6e, 0x6f, 0x7e];
    let is_reference = |field: usize| {
        let (Some(before), Some(value)) = (field.checked_sub(1), code[field..].first_chunk())
        else {
            return false;
        };
        let value = i64::from(i32::from_le_bytes(*value));
        // Only a program at a fixed address has such constants, and it lies above 64 KiB.
        if MOV_IMMEDIATE.contains(&code[before]) {
            return targets.start > 1 << 16 && targets.contains(&(value as u64));
        }
        code[before] & 0xc7 == 0x05
            && before.checked_sub(1).is_some_and(|opcode| LOADS.contains(&code[opcode]))
            && targets.contains(&address.wrapping_add(field as u64 + 4).wrapping_add_signed(value))
    };
    // Within a chunk, the upper half of such a field has few possible values, which are quick to find.
    (0..code.len()).step_by(CHUNK).any(|start| {
        let chunk = &code[start..code.len().min(start + CHUNK + 4)];
        let from = address.wrapping_add(start as u64 + 4);
        let farthest = targets.start.wrapping_sub(from).wrapping_sub(CHUNK as u64);
        let mut halves = vec![farthest, targets.end.wrapping_sub(from)];
        halves.extend((targets.start > 1 << 16).then_some(targets.start));
        halves.into_iter().any(|value| {
            let half = ((value >> 16) as u16).to_le_bytes();
            // Matches may overlap, and the search reports only the first of two.
            let mut found = memchr::memmem::find_iter(chunk, &half).flat_map(|at| [at, at + 1]);
            found.any(|at| at >= 2 && is_reference(start + at - 2))
        })
    })
}

/// Encodes a near jump. With `replaces_indirect`, a NOP pads it to the length of `jmp [rip + ...]`.
pub(super) fn jump(from: u64, to: u64, replaces_indirect: bool) -> Option<Vec<u8>> {
    let mut code = Vec::new();
    code.jump_by(
        None,
        true,
        i32::try_from(i128::from(to) - i128::from(from) - jump_len(None, true) as i128).ok()?,
    );
    code.nops(replaces_indirect.into());
    Some(code)
}
