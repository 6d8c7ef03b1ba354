//! The instructions that refer to a symbol.

use super::encode::{Encoder, RAX, RDI};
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
