//! Gives back a linked file as it was before the libc edit.

use crate::format::elf::CODE_SECTION;
use crate::format::splice::Output;
use crate::model::error::Refusal;
use crate::model::report::Report;
use crate::patch::find::own_stubs;

/// Returns the original bytes, and a report without stubs.
pub(in crate::patch) fn restored(bytes: &[u8]) -> Result<(Output<'_>, Report), Refusal> {
    let found = own_stubs(bytes)?;
    let whole = found.parts.first().filter(|part| part.member.is_none());
    let edited = whole
        .and_then(|part| Some((part, part.binary.as_elf().filter(|elf| elf.has_added_segment())?)));
    let Some((part, elf)) = edited else {
        return Err(Refusal::unsupported(
            "it has no undo record, which only --libc leaves, in a linked ELF file; build it again to get its original bytes",
        ));
    };
    let original = elf.original()?;
    if !original.has_old_rooms
        && part.rooms.iter().any(|room| room.section != Some(CODE_SECTION.as_bytes()))
    {
        return Err(Refusal::unsupported(
            "it has stubs of its own, whose original bytes version 1 of the undo record does not keep",
        ));
    }
    Ok((Output::replaced_by(original.bytes), Report { changed: true, ..found.report() }))
}
