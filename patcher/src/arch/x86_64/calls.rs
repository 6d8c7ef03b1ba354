//! The instructions that refer to a symbol.

use super::encode::{Encoder, RAX, RDI, jump_len};
use crate::arch::Reference;
use crate::format::{Addressing, Relocation};
use crate::record::Shape;

const CALL: u8 = 0xe8;
const JUMP: u8 = 0xe9;
const INDIRECT: u8 = 0xff;
const CALL_RIP_RELATIVE: u8 = 0x15;
const JUMP_RIP_RELATIVE: u8 = 0x25;

/// Tells from the bytes before the field. Any other instruction that ends in a `rip`-relative field
/// has a ModRM byte there, and none of those equals these opcodes.
pub(in crate::arch) fn classify(unit: &[u8], relocation: &Relocation) -> Reference {
    let Some(field) = relocation.field else { return Reference::DataPointer };
    match (relocation.addressing, &unit[..field]) {
        (Addressing::Relative, [.., CALL]) => Reference::Call,
        (Addressing::Relative, [.., JUMP] | [.., 0x0f, 0x80..=0x8f]) => Reference::TailJump,
        (Addressing::RelativeToSlot, [.., INDIRECT, CALL_RIP_RELATIVE]) => Reference::GotCall,
        (Addressing::RelativeToSlot, [.., INDIRECT, JUMP_RIP_RELATIVE]) => Reference::TailJump,
        _ => Reference::AddressLoad,
    }
}

/// A call has five or six bytes: enough to set the result and make one string move.
pub(in crate::arch) fn replace_call(
    unit: &[u8],
    relocation: &Relocation,
    shape: Shape,
) -> Option<(usize, Vec<u8>)> {
    let width = shape.size.filter(|size| [1, 2, 4, 8].contains(size))?;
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

/// A guess at the constant length that a call passes, from the nearest `mov edx, imm32` before it.
/// A thunk checks the length, so a wrong guess costs only time.
pub(in crate::arch) fn guess_length(unit: &[u8], relocation: &Relocation) -> Option<u32> {
    const MOV_EDX: u8 = 0xba;
    /// Enough for the other two arguments to be set in between.
    const WINDOW: usize = 24;

    let is_branch = matches!(
        classify(unit, relocation),
        Reference::Call | Reference::GotCall | Reference::TailJump
    );
    let field = relocation.field.filter(|_| is_branch)?;
    unit[field.saturating_sub(WINDOW)..field].windows(5).rev().find_map(|bytes| match *bytes {
        [MOV_EDX, low, high, 0, 0] => Some(u16::from_le_bytes([low, high]).into()),
        _ => None,
    })
}

/// The offsets of every `jmp [rip + ...]` through `slot`, in code that is loaded at `address`.
pub(in crate::arch) fn jumps_through(code: &[u8], address: u64, slot: u64) -> Vec<usize> {
    let target = |at: usize| {
        let distance = i32::from_le_bytes(*code.get(at + 2..)?.first_chunk()?);
        Some(address.wrapping_add(at as u64 + 6).wrapping_add_signed(distance.into()))
    };
    memchr::memmem::find_iter(code, &[INDIRECT, JUMP_RIP_RELATIVE])
        .filter(|at| target(*at) == Some(slot))
        .collect()
}

/// With `replaces_indirect`, it is as long as a `jmp [rip + ...]`.
pub(in crate::arch) fn jump(from: u64, to: u64, replaces_indirect: bool) -> Option<Vec<u8>> {
    let mut code = Vec::new();
    code.jump_by(
        None,
        true,
        i32::try_from(i128::from(to) - i128::from(from) - jump_len(None, true) as i128).ok()?,
    );
    code.nops(replaces_indirect.into());
    Some(code)
}

/// A function at `address` that returns `target`, which lies near it.
pub(in crate::arch) fn resolver(address: u64, target: u64) -> Vec<u8> {
    let mut code = Vec::new();
    code.endbr64();
    code.lea_rax_from_start(target.wrapping_sub(address) as i32);
    code.ret();
    code
}
