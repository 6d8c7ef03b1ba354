//! Checks the instructions before a body's room: that an added body starts with a landing pad, and
//! that a guarded one takes the address of a byte which can be written, and which starts as 0.
//! A site gets that address from its compiler, like its arguments.

use crate::decode::decoder::Decoder;
use crate::decode::guards::{Guards, TAKE_GUARD_LEN};
use crate::model::record::Class;
use crate::patch::part::{Part, Room};

pub(super) const LANDING_PAD_LEN: u64 = 4;

/// Whether the instruction at `address` is `endbr64` or `bti c`.
pub(super) fn is_landing_pad(decoder: &mut Decoder<'_>, address: u64) -> bool {
    const BTI_C: u32 = 0xd503_245f;
    match decoder {
        Decoder::X86_64(decoder) => {
            let raw = decoder.raw(address);
            raw.code() == iced_x86::Code::Endbr64 && raw.len() as u64 == LANDING_PAD_LEN
        }
        Decoder::AArch64 { code, address: start } => code
            .get(address.wrapping_sub(*start) as usize..)
            .is_some_and(|code| code.starts_with(&BTI_C.to_le_bytes())),
    }
}

/// Returns the address at which callers enter an added body.
pub(super) fn entry_of(room: &Room<'_>) -> u64 {
    let guard = if room.record.shape.has_guard { TAKE_GUARD_LEN } else { 0 };
    room.address.wrapping_sub(LANDING_PAD_LEN + guard)
}

/// Checks that an added body's entry point leads into its room.
pub(super) fn check_entry(part: &Part<'_>, room: &Room<'_>) -> Result<(), String> {
    let entry = entry_of(room);
    let start = room.offset.checked_sub(room.address.wrapping_sub(entry) as usize);
    let is_intact = start.is_some_and(|start| {
        is_landing_pad(&mut Decoder::new(part.unit.arch, &part.bytes[start..], entry), entry)
    });
    if is_intact || room.record.shape.class != Class::Defined {
        return Ok(());
    }
    Err(format!("the entry point of the {} is damaged", room.record.shape))
}

/// The guards of one part. It holds `Ok(None)` if no room has a prologue, or if the file has no
/// section headers to check them by.
pub(super) struct Prologues<'a>(Result<Option<Guards<'a>>, String>);

impl<'a> Prologues<'a> {
    pub(super) fn of(part: &Part<'a>) -> Self {
        if !part.rooms.iter().any(|room| room.record.shape.has_prologue())
            || part.unit.code.iter().any(|code| code.name.is_none())
        {
            return Self(Ok(None));
        }
        Self(Guards::of(part).map(Some).map_err(|refusal| refusal.to_string()))
    }

    pub(super) fn check(&self, room: &Room<'_>) -> Result<(), String> {
        let problem = match &self.0 {
            Ok(Some(guards)) if room.record.shape.has_prologue() => {
                guards.check(room.offset).err().map(String::from)
            }
            Err(cause) if room.record.shape.has_prologue() => {
                Some(format!("cannot be found: {cause}"))
            }
            _ => None,
        };
        problem.map_or(Ok(()), |problem| {
            Err(format!("the guard of the {} {problem}", room.record.shape))
        })
    }
}
