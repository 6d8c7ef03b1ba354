//! The index through which an unwinder finds a linked file's unwind entries.

use object::elf;
use object::read::elf::{ProgramHeader, SectionHeader};

use super::file::{Elf, LE, Segment};
use super::unwind::Index;
use crate::format::splice::Splices;
use crate::model::error::Refusal;

/// The unwind data of the added code.
pub(super) const FRAMES_SECTION: &str = ".rawbuf.eh_frame";

pub(super) const INDEX_SECTION: &str = ".eh_frame_hdr";

/// The linker's index, once a new one has its name. Code may still reach it through a symbol.
pub(super) const OLD_INDEX_SECTION: &str = ".rawbuf.old_eh_frame_hdr";

impl<'a> Elf<'a> {
    pub(super) fn index_header(&self) -> Result<Option<&'a Segment>, Refusal> {
        Ok(self.segments()?.iter().find(|segment| segment.p_type(LE) == elf::PT_GNU_EH_FRAME))
    }

    /// Returns the bytes and the address of the index, if the file has one.
    pub(crate) fn stored_index(&self) -> Result<Option<(&'a [u8], u64)>, Refusal> {
        let Some(header) = self.index_header()? else { return Ok(None) };
        let bytes = header.data(LE, self.bytes);
        let bytes = bytes.map_err(|_| Refusal::malformed("its unwind index is cut short"))?;
        Ok(Some((bytes, header.p_vaddr(LE))))
    }

    /// Returns the bytes and the address of the file's own unwind entries, if it has any.
    pub(crate) fn own_frames(&self) -> Option<(&'a [u8], u64)> {
        let section = self.section_named(".eh_frame")?;
        Some((section.data(LE, self.bytes).ok()?, section.sh_addr(LE)))
    }

    /// Returns the linker's index or, as a static program often has none, one that is made anew. `None`
    /// if neither can be read. A file without entries gets an index of the frames at `added`.
    pub(super) fn own_index(&self, added: u64) -> Result<Option<Index>, Refusal> {
        let stored = self.stored_index()?;
        let parsed = stored.and_then(|(bytes, address)| Index::parse(bytes, address));
        Ok(parsed.or_else(|| match self.own_frames() {
            Some((bytes, address)) => Index::of_frames(bytes, address),
            None => stored.is_none().then(|| Index { frames: added, entries: Vec::new() }),
        }))
    }

    /// Removes an index that lists the added code alone, and so hides the file's own entries from some
    /// unwinders. Files of format versions 1 and 2 may have one.
    pub(crate) fn drop_partial_index(&self, splices: &mut Splices) -> Result<(), Refusal> {
        let index = self.stored_index()?.and_then(|(bytes, address)| Index::parse(bytes, address));
        let added = self.section_named(FRAMES_SECTION).map(|section| section.sh_addr(LE));
        if let Some(header) = self.index_header()?
            && index.is_some_and(|index| Some(index.frames) == added)
            && self.own_frames().is_some()
        {
            let field = std::ptr::from_ref(&header.p_type).addr() - self.bytes.as_ptr().addr();
            splices.overwrite(field, elf::PT_NULL.0.to_le_bytes());
        }
        Ok(())
    }
}
