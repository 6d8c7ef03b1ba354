//! The instructions that refer to a symbol.

use std::ops::Range;

use super::encode::{self, Gpr, X2, X16, X17, bytes_of};
use crate::arch::Reference;
use crate::model::linkage::{Field, Relocation};

const PAGE: u64 = 4096;

pub(super) fn instruction_at(code: &[u8], at: usize) -> Option<u32> {
    Some(u32::from_le_bytes(*code.get(at..)?.first_chunk()?))
}

pub(super) fn signed_field(instruction: u32, lowest: u32, bits: u32) -> i64 {
    i64::from((instruction << (32 - lowest - bits)) as i32 >> (32 - bits))
}

pub(super) fn is_adr(instruction: u32) -> bool {
    instruction & 0x9f00_0000 == 0x1000_0000
}

fn is_adrp(instruction: u32) -> bool {
    instruction & 0x9f00_0000 == 0x9000_0000
}

pub(super) fn classify(unit: &[u8], relocation: &Relocation) -> Reference {
    let [b, bl] = [0b00_0101, 0b10_0101];
    match relocation.field.and_then(|field| instruction_at(unit, field)) {
        None => Reference::DataPointer,
        Some(instruction) if instruction >> 26 == bl => Reference::Call,
        Some(instruction) if instruction >> 26 == b => Reference::TailJump,
        Some(instruction) if is_adrp(instruction) || is_adr(instruction) => Reference::AddressLoad,
        Some(_) => Reference::Continuation,
    }
}

/// Guesses the length from the nearest `mov x2, #imm` or `mov w2, #imm` before the call.
pub(super) fn guess_length(unit: &[u8], relocation: &Relocation) -> Option<u32> {
    /// Enough for the other two arguments to be set in between.
    const WINDOW: usize = 6;

    let is_branch = matches!(classify(unit, relocation), Reference::Call | Reference::TailJump);
    if !is_branch {
        return None;
    }
    let field = relocation.field?;
    (1..=WINDOW).find_map(|back| {
        let widened = instruction_at(unit, field.checked_sub(4 * back)?)? | 1 << 31;
        let value = (widened >> 5) as u16;
        (widened == encode::movz(X2, value)).then_some(value.into())
    })
}

/// Returns the distance in pages, or `None` if `adrp` cannot reach that far.
fn pages_between(from: u64, to: u64) -> Option<i32> {
    let pages = (to / PAGE) as i64 - (from / PAGE) as i64;
    (-1 << 20..1 << 20).contains(&pages).then_some(pages as i32)
}

/// Returns the offsets of the PLT entries that jump through `slot`. Every linker's entry starts
/// with `adrp x16; ldr x17`, and has at least one more instruction.
pub(super) fn jumps_through(code: &[u8], address: u64, slot: u64) -> Vec<usize> {
    let load = encode::ldr(X17, X16, (slot % PAGE) as u32);
    let is_entry = |at: &usize| {
        instruction_at(code, at + 4) == Some(load)
            && instruction_at(code, *at)
                == pages_between(address.wrapping_add(*at as u64), slot)
                    .map(|pages| encode::adrp(X16, pages))
    };
    (0..code.len().saturating_sub(11)).step_by(4).filter(is_entry).collect()
}

/// Whether an `adr`, or an `adrp` with an instruction soon after it, addresses one of `targets`.
pub(super) fn refers_to(code: &[u8], address: u64, targets: &Range<u64>) -> bool {
    /// Compilers may schedule other work between the two instructions.
    const WINDOW: usize = 32;
    let words = code.as_chunks().0;
    let word = |bytes: &[u8; 4]| u32::from_le_bytes(*bytes);
    words.iter().map(word).enumerate().any(|(index, instruction)| {
        if !is_adr(instruction) && !is_adrp(instruction) {
            return false;
        }
        let at = address.wrapping_add(4 * index as u64);
        let distance = signed_field(instruction, 5, 19) << 2 | i64::from(instruction >> 29 & 3);
        if is_adr(instruction) {
            return targets.contains(&at.wrapping_add_signed(distance));
        }
        let page = (at / PAGE).wrapping_add_signed(distance).wrapping_mul(PAGE);
        let completes = |next: u32| {
            let has_offset = next & 0xffc0_0000 == 0x9100_0000 || next & 0x3b00_0000 == 0x3900_0000;
            let offset = (next >> 10 & 0xfff) << access_shift(next);
            has_offset
                && next >> 5 & 31 == instruction & 31
                && targets.contains(&page.wrapping_add(offset.into()))
        };
        // Once another page is put into the register, the offsets that follow are that one's.
        let keeps_page =
            |next: &u32| !(is_adr(*next) || is_adrp(*next)) || next & 31 != instruction & 31;
        page < targets.end
            && targets.start < page + PAGE
            && words[index + 1..]
                .iter()
                .take(WINDOW)
                .map(word)
                .take_while(keeps_page)
                .any(completes)
    })
}

/// Encodes a `b`, which reaches 128 MiB, or else three instructions that branch through `x16`. The
/// ABI reserves `x16` for such veneers, and `bti c` accepts a branch through it.
pub(super) fn jump(from: u64, to: u64) -> Option<Vec<u8>> {
    Some(match to.wrapping_sub(from) as i64 {
        near @ -0x800_0000..0x800_0000 => bytes_of([encode::b(near as i32)]),
        _ => bytes_of([
            encode::adrp(X16, pages_between(from, to)?),
            encode::add_immediate(X16, X16, (to % PAGE) as i32),
            encode::br(X16),
        ]),
    })
}

/// Relocates a reference to a donor's constant. The room's final offset in its page is not known,
/// so pages count from `base`, and `adrp` becomes `adr`.
pub(super) fn aim(
    code: &mut [u8],
    at: usize,
    field: Field,
    base: usize,
    offset: i64,
) -> Option<()> {
    const LOW_BITS_FIELD: u32 = 0xfff << 10;
    let (old, offset) = (instruction_at(code, at)?, u16::try_from(offset).ok()?);
    let low_bits = u32::from(offset) % PAGE as u32;
    let new = match field {
        Field::Page { is_added } if is_adrp(old) => {
            let addend = (signed_field(old, 5, 19) << 2) + i64::from(old >> 29 & 3);
            let target =
                u16::try_from(i64::from(offset) + if is_added { addend } else { 0 }).ok()?;
            let page = base + usize::from(target) / PAGE as usize * PAGE as usize;
            encode::adr(Gpr(old & 31), page as i32 - at as i32)
        }
        Field::InPage { is_added } => {
            let shift = access_shift(old);
            let addend = if is_added { (old & LOW_BITS_FIELD) >> 10 << shift } else { 0 };
            let low_bits = (low_bits + addend) % PAGE as u32;
            if !low_bits.is_multiple_of(1 << shift) {
                return None;
            }
            old & !LOW_BITS_FIELD | low_bits >> shift << 10
        }
        Field::Branch => {
            const IS_CALL: u32 = 1 << 31;
            old & IS_CALL | encode::b((base + usize::from(offset)) as i32 - at as i32)
        }
        Field::Page { .. } | Field::Distance => return None,
    };
    code[at..at + 4].copy_from_slice(&new.to_le_bytes());
    Some(())
}

/// Returns the shift that scales an instruction's 12-bit offset. A load or store counts the offset
/// in units of its own size, and an `add` in bytes.
fn access_shift(instruction: u32) -> u32 {
    let is_load_or_store = instruction & 0x3b00_0000 == 0x3900_0000;
    let is_whole_vector = instruction & 0xc480_0000 == 0x0480_0000;
    match (is_load_or_store, is_whole_vector) {
        (false, _) => 0,
        (true, true) => 4,
        (true, false) => instruction >> 30,
    }
}
