//! Checks that an unwinder still finds every function of a file that has an added segment. It reads
//! with gimli, and not with the code that wrote the index.

use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, LittleEndian, UnwindSection};

use crate::format::Code;
use crate::format::elf::Elf;
use crate::model::error::Refusal;

/// Returns what is wrong with the file's unwind index, if it has one.
pub(super) fn fault(elf: &Elf<'_>, code: &[Code<'_>]) -> Result<Option<String>, Refusal> {
    let (Some(index), Some(frames)) = (elf.stored_index()?, elf.own_frames()) else {
        return Ok(None);
    };
    let is_code = |address: u64| {
        code.iter().any(|code| address.wrapping_sub(code.address) < code.bytes.len() as u64)
    };
    Ok(match first_lost(index, frames, is_code) {
        Ok(None) => None,
        Ok(Some(function)) => Some(format!(
            "its unwind index does not lead to the function at {function:#x}, so exceptions and backtraces may stop there; patch it again"
        )),
        Err(cause) => Some(format!("its unwind data cannot be read: {cause}")),
    })
}

/// Returns the address of a function that has an entry among `frames`, which a search of `index` does not
/// find. Each comes as its bytes and its address.
fn first_lost(
    index: (&[u8], u64),
    frames: (&[u8], u64),
    is_code: impl Fn(u64) -> bool,
) -> gimli::Result<Option<u64>> {
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.1).set_eh_frame(frames.1);
    let index = EhFrameHdr::new(index.0, LittleEndian).parse(&bases, 8)?;
    let mut section = EhFrame::new(frames.0, LittleEndian);
    section.set_address_size(8);
    let mut entries = section.entries(&bases);
    while let Some(entry) = entries.next()? {
        let CieOrFde::Fde(entry) = entry else { continue };
        let entry = entry.parse(EhFrame::cie_from_offset)?;
        let function = entry.initial_address();
        if entry.len() == 0 || !is_code(function) {
            continue;
        }
        // Without a table, an unwinder reads all the entries in turn.
        let is_found = index.eh_frame_ptr().pointer() == frames.1
            && index.table().is_none_or(|table| {
                let found =
                    table.fde_for_address(&section, &bases, function, EhFrame::cie_from_offset);
                found.is_ok()
            });
        if !is_found {
            return Ok(Some(function));
        }
    }
    Ok(None)
}
