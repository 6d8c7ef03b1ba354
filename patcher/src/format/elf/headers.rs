//! Finds room for more program headers, without giving up any.
//!
//! The table must stay right after the file header: strip puts it back there, and kernels before
//! 5.18 assume that it is loaded with the first segment. So either it grows in place, and what
//! follows it makes way, or a new first page goes in front of the whole file.

use std::ops::Range;

use object::elf;
use object::read::elf::{FileHeader, ProgramHeader};

use super::file::{Elf, Header, LE, PAGE, Segment};
use super::movable::{Block, Mobility};
use crate::model::error::Refusal;

const ENTRY_LEN: u64 = size_of::<Segment>() as u64;

/// Linux maps nothing below this address.
const LOWEST_ADDRESS: u64 = 64 << 10;

/// Tells whether the file's code refers to one of these addresses.
pub(crate) type IsReferenced<'f> = &'f dyn Fn(&Range<u64>) -> bool;

/// Where the longer table goes, and what moves for it.
pub(super) struct HeaderRoom {
    /// The file offsets of the table and of all that is written after it.
    pub front: Range<u64>,
    /// Each block that moves, with its new offset in `front`, or `None` for the added segment.
    pub moves: Vec<(Block, Option<u64>)>,
    /// The address of a new first page. `None` if the table grows in place.
    pub new_page: Option<u64>,
}

impl Elf<'_> {
    /// Returns the loaded segment that holds the program headers.
    pub(super) fn segment_with_table(&self) -> Result<Option<&Segment>, Refusal> {
        let table = self.header.e_phoff(LE);
        Ok(self.loads()?.find(|load| {
            table.checked_sub(load.p_offset(LE)).is_some_and(|at| at < load.p_filesz(LE))
        }))
    }

    /// Plans room for `added` more headers. The least intrusive way that works is taken.
    pub(super) fn header_room(
        &self,
        added: u64,
        is_referenced: IsReferenced<'_>,
    ) -> Result<HeaderRoom, Refusal> {
        let (start, segments) = (self.header.e_phoff(LE), self.segments()?);
        let used = segments.iter().filter(|segment| segment.p_type(LE) != elf::PT_NULL).count();
        let len = (used as u64 + added).max(segments.len() as u64) * ENTRY_LEN;
        // Old kernels read no more than a page of headers.
        if len + ENTRY_LEN > PAGE {
            return Err(Refusal::unsupported("it has as many program headers as a kernel accepts"));
        }
        let mut blocks = self.blocks_after(start)?;
        // patchelf adds a header for each note and one more, and takes the bytes after the table for
        // free unless their sections come first in the section table.
        let notes = blocks.iter().filter(|block| block.mobility != Mobility::Table);
        let slack = (notes.map(|block| block.sections.len()).sum::<usize>() as u64 + 2) * ENTRY_LEN;
        let new_page = self.new_page(len + ENTRY_LEN + slack, &blocks)?;
        self.pin_referenced(&mut blocks, is_referenced)?;

        let ways = [(len + slack, true), (len, true), (len, false)];
        let in_place = ways
            .into_iter()
            .find_map(|(len, keeps_notes)| self.in_place(start..start + len, &blocks, keeps_notes));
        let keeps_build_id = |room: &HeaderRoom| {
            room.moves.iter().all(|(block, to)| to.is_some() || block.mobility == Mobility::Table)
        };
        let room = match in_place {
            Some(room) if keeps_build_id(&room) => Some(room),
            worse => new_page.or(worse),
        };
        room.ok_or_else(|| {
            let fixed = blocks.iter().find(|block| block.mobility == Mobility::Fixed);
            let name = fixed.and_then(|block| block.sections.last()).map(|index| self.name_of(*index));
            Refusal::unsupported(format!(
                "its program headers cannot grow, since the program may use the address of {}, which follows them; patch its objects, or link it with lld's or mold's default layout",
                name.as_deref().unwrap_or("a segment")
            ))
        })
    }

    /// Fixes the blocks that the loader does not map with the table, and the notes whose address the
    /// program uses.
    fn pin_referenced(
        &self,
        blocks: &mut [Block],
        is_referenced: IsReferenced<'_>,
    ) -> Result<(), Refusal> {
        let load = self.segment_with_table()?;
        for block in blocks.iter_mut().filter(|block| block.mobility != Mobility::Fixed) {
            let Some(addresses) = load.and_then(|load| addresses_of(load, &block.range)) else {
                block.mobility = Mobility::Fixed;
                break;
            };
            if block.mobility != Mobility::Table
                && (is_referenced(&addresses) || self.has_pointer_to(&addresses)?)
            {
                block.mobility = Mobility::Fixed;
                break;
            }
        }
        Ok(())
    }

    /// Lets the table take `table`. Notes in its way slide along, if `keeps_notes`, and all else
    /// goes to the added segment. Returns `None` if a fixed block is in the way.
    fn in_place(
        &self,
        table: Range<u64>,
        blocks: &[Block],
        keeps_notes: bool,
    ) -> Option<HeaderRoom> {
        let (mut end, mut moves) = (table.end, Vec::new());
        for block in blocks {
            if block.range.start >= end {
                break;
            }
            if block.mobility == Mobility::Fixed {
                return None;
            }
            let to =
                (keeps_notes && block.mobility != Mobility::Table).then(|| block.place_from(end));
            end = to.map_or(end, |to| to + block.len());
            moves.push((block.clone(), to));
        }
        // The table's segment may grow, but only over the rest of its last page.
        if let Some(load) = self.segment_with_table().ok()? {
            let load_end = load.p_offset(LE).checked_add(load.p_filesz(LE))?;
            let can_grow = load.p_filesz(LE) == load.p_memsz(LE)
                && load_end.checked_next_multiple_of(PAGE)? >= end;
            if end > load_end && !can_grow {
                return None;
            }
        }
        Some(HeaderRoom { front: table.start..end, moves, new_page: None })
    }

    /// Plans a page below the lowest segment, with a table of `len` bytes and a copy of the leading
    /// notes. Only a program at a fixed address has room there.
    fn new_page(&self, len: u64, blocks: &[Block]) -> Result<Option<HeaderRoom>, Refusal> {
        let (align, Some(first)) = (self.load_alignment()?, self.loads()?.next()) else {
            return Ok(None);
        };
        let base = first.p_vaddr(LE).saturating_sub(first.p_offset(LE));
        let address = (base / align * align).saturating_sub(align);
        if self.header.e_type(LE) != elf::ET_EXEC || address < LOWEST_ADDRESS {
            return Ok(None);
        }
        let start = size_of::<Header>() as u64;
        let (mut end, mut moves) = ((start + len).min(PAGE), Vec::new());
        let is_copied = |block: &&Block| {
            block.mobility == Mobility::Note
                && first.p_offset(LE) == 0
                && addresses_of(first, &block.range).is_some()
        };
        for block in blocks.iter().take_while(is_copied) {
            let to = block.place_from(end);
            if to + block.len() > PAGE {
                break;
            }
            end = to + block.len();
            moves.push((block.clone(), Some(to)));
        }
        Ok(Some(HeaderRoom { front: start..end, moves, new_page: Some(address) }))
    }
}

/// Returns where `load` puts these bytes of the file, or `None` unless it holds them all.
pub(super) fn addresses_of(load: &Segment, offsets: &Range<u64>) -> Option<Range<u64>> {
    let (start, end) = (
        offsets.start.checked_sub(load.p_offset(LE))?,
        offsets.end.checked_sub(load.p_offset(LE))?,
    );
    if end > load.p_filesz(LE) {
        return None;
    }
    Some(load.p_vaddr(LE).checked_add(start)?..load.p_vaddr(LE).checked_add(end)?)
}
