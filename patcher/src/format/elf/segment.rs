//! Adds an executable segment to a linked file, and takes nothing away.
//!
//! ```text
//! table grows in place:  image | appended data | added segment, section table | appended data
//! with a new first page: new page | image | added segment, section table | appended data
//! ```
//!
//! A program may find appended data by its offset, from the end of the file, or after the section table,
//! so it is kept in both places. If a file with appended data needs a new first page, that page is
//! the start of a whole copy of the old file. Every added byte is in a section, since strip keeps
//! nothing else.

use std::collections::BTreeMap;
use std::ops::Range;

use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{U16, U32, U64, elf};

use super::file::{CODE_SECTION, Elf, LE, PAGE, Segment};
use super::growth::{ElfSymbol, Growth};
use super::guard::GuardPlace;
use super::headers::{HeaderRoom, IsReferenced, addresses_of};
use super::index::{FRAMES_SECTION, INDEX_SECTION, OLD_INDEX_SECTION};
use super::movable::{Block, LARGEST_ALIGN, follows_its_section};
use super::{undo, unwind};
use crate::format::splice::{Piece, Splices};
use crate::format::unit::Function;
use crate::model::error::Refusal;
use crate::model::linkage::LeafFrame;

pub(super) const ROUTES_SECTION: &str = ".rawbuf.routes";

pub(super) const GUARD_SECTION: &str = ".rawbuf.guard";

/// Covers the old file header after a new first page, for code that reads `__ehdr_start`.
const OLD_HEADERS_SECTION: &str = ".rawbuf.old_headers";

/// Covers the free bytes after the table, in a program at a fixed address. Old versions of patchelf
/// would move `.dynamic` there, into a segment that cannot be written.
const SPARE_SECTION: &str = ".rawbuf.spare";

/// The most zeros that are added to a file so that a segment's offset equals its address.
const MOST_PADDING: u64 = 1 << 20;

/// Where a segment will be added.
pub(crate) struct SegmentPlace {
    pub address: u64,
    offset: u64,
    guard: Option<GuardPlace>,
    room: HeaderRoom,
    /// Whether the file has a `PT_GNU_EH_FRAME`, or there is room for one.
    has_index: bool,
    /// How far the old image moves in the file.
    shift: u64,
}

/// What the segment is to hold.
pub(crate) struct SegmentContents<'c> {
    pub code: Vec<u8>,
    /// The functions, as offsets in `code`.
    pub functions: &'c [Function<'c>],
    pub frame: LeafFrame,
    pub routes: Vec<u8>,
    /// The ranges that later patches may overwrite, whose old bytes the undo record keeps too.
    pub rooms: Vec<Range<usize>>,
}

pub(super) fn is(segment: &Segment, kind: elf::ProgramType) -> bool {
    segment.p_type(LE) == kind
}

fn set_extent(segment: &mut Segment, offset: u64, address: u64, len: u64) {
    [segment.p_offset, segment.p_vaddr, segment.p_paddr, segment.p_filesz, segment.p_memsz] =
        [offset, address, address, len, len].map(|value| U64::new(LE, value));
}

fn new_segment(kind: elf::ProgramType, flags: elf::ProgramFlags, align: u64) -> Segment {
    let zero = U64::new(LE, 0);
    Segment {
        p_type: U32::new(LE, kind),
        p_flags: U32::new(LE, flags),
        p_align: U64::new(LE, align),
        p_offset: zero,
        p_vaddr: zero,
        p_paddr: zero,
        p_filesz: zero,
        p_memsz: zero,
    }
}

impl Elf<'_> {
    pub(crate) fn has_added_segment(&self) -> bool {
        self.section_named(CODE_SECTION).is_some()
    }

    /// Returns the table of routes. A segment of format version 1 has none.
    pub(crate) fn routes_table(&self) -> Result<Option<&[u8]>, Refusal> {
        Ok(self
            .section_named(ROUTES_SECTION)
            .map(|table| table.data(LE, self.bytes))
            .transpose()?)
    }

    /// Returns the address of the kernels' guard, if they have one.
    pub(crate) fn added_guard(&self) -> Option<u64> {
        self.section_named(GUARD_SECTION).map(|section| section.sh_addr(LE))
    }

    /// Chooses the place of a segment: above everything that is loaded, and above `guard`.
    pub(crate) fn place_segment(
        &self,
        guard: Option<GuardPlace>,
        is_referenced: IsReferenced<'_>,
    ) -> Result<SegmentPlace, Refusal> {
        let ends = self.loads()?.map(|load| load.p_vaddr(LE).saturating_add(load.p_memsz(LE)));
        let top = ends.chain(guard.map(GuardPlace::end)).max().filter(|top| *top < 1 << 47);
        let top = top.ok_or_else(|| Refusal::malformed("its segments lie outside memory"))?;

        // The kernels run without unwind data, so an index is no reason to refuse the file.
        let had_index = self.index_header()?.is_some();
        let with_index = if had_index { None } else { self.header_room(2, is_referenced).ok() };
        let has_index = had_index || with_index.is_some();
        let room = with_index.map_or_else(|| self.header_room(1, is_referenced), Ok)?;

        let (align, appended) = (self.load_alignment()?, self.appended());
        let (shift, end) = match room.new_page {
            None => (0, appended.end),
            Some(_) if appended.is_empty() => (align, appended.start),
            Some(_) => ((appended.end as u64).next_multiple_of(align), appended.start),
        };
        let mut offset = (shift + end as u64).next_multiple_of(PAGE);
        let mut address = top.next_multiple_of(align) + offset % align;
        // An old ldconfig takes the address of a library's strings for their offset.
        let mut evicted = room.moves.iter().flat_map(|(block, _)| &block.sections);
        if evicted.any(|index| self.section(*index).sh_type(LE) == elf::SHT_STRTAB)
            && address < offset + MOST_PADDING
        {
            address = address.max(offset);
            offset = address;
        }
        Ok(SegmentPlace { address, offset, guard, room, has_index, shift })
    }

    /// Adds the segment. `splices` must already hold the edits that redirect calls to it, so that
    /// the undo record can keep the bytes which they overwrite.
    pub(crate) fn add_segment(
        &self,
        place: &SegmentPlace,
        contents: SegmentContents<'_>,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let appended = self.appended();
        let end = if place.shift == 0 { appended.end } else { appended.start };
        let old_segments = self.segments()?.iter().filter(|segment| !is(segment, elf::PT_NULL));
        let mut addition = Addition {
            elf: self,
            place,
            growth: Growth::at(self, end).shifted(place.shift as usize),
            segments: old_segments.copied().collect(),
            len: 0,
            distances: BTreeMap::new(),
        };
        if let Some(guard) = place.guard {
            addition.add_guard(guard)?;
        }
        addition.segments.iter_mut().filter(|segment| !is(segment, elf::PT_GNU_STACK)).for_each(
            |segment| {
                segment.p_offset = U64::new(LE, segment.p_offset(LE).wrapping_add(place.shift));
            },
        );
        let text = addition.add_section(CODE_SECTION, elf::SHF_EXECINSTR, 64, &contents.code)?;
        addition.add_unwind_data(contents.frame, &contents.code)?;
        addition.add_section(ROUTES_SECTION, elf::SectionFlags(0), 8, &contents.routes)?;
        let mut front = addition.move_blocks(splices)?;
        let table = addition.program_headers()?;
        front[..table.len()].copy_from_slice(&table);
        addition.cover_spare_bytes(table.len() as u64)?;
        addition.add_symbols(text, contents.functions)?;
        addition.move_symbols(splices)?;

        let Addition { mut growth, .. } = addition;
        if place.shift == 0 {
            splices.overwrite(place.room.front.start as usize, front.as_slice());
        }
        let record = undo::record(self, place.shift, splices.overwritten().chain(contents.rooms))?;
        growth.add_section(undo::SECTION, elf::SHT_PROGBITS, elf::SectionFlags(0), 1, record)?;
        let header = growth.finish_tail(splices);
        if place.shift == 0 {
            splices.overwrite(0, bytes_of(&header));
            splices.insert(end, Piece::Original(appended));
            return Ok(());
        }
        let page = [bytes_of(&header), &front].concat();
        let kept = if appended.is_empty() { 0..0 } else { page.len()..appended.end };
        if !appended.is_empty() && page.len() > appended.start {
            return Err(Refusal::unsupported("it is too small to take more program headers"));
        }
        let padding = vec![0; place.shift as usize - page.len() - kept.len()];
        for piece in [Piece::New(page.into()), Piece::Original(kept), Piece::New(padding.into())] {
            splices.insert(0, piece);
        }
        Ok(())
    }
}

/// A segment while it is being added.
struct Addition<'e, 'a> {
    elf: &'e Elf<'a>,
    place: &'e SegmentPlace,
    growth: Growth<'e, 'a>,
    /// The file's program headers as they will be, without the new segment's until it is complete.
    segments: Vec<Segment>,
    len: u64,
    /// How far each section that has moved has gone in memory, by its index.
    distances: BTreeMap<usize, u64>,
}

impl Addition<'_, '_> {
    /// Extends a writable segment's zeros over the guard.
    fn add_guard(&mut self, guard: GuardPlace) -> Result<(), Refusal> {
        let old = &self.elf.segments()?[guard.segment];
        for segment in
            self.segments.iter_mut().filter(|segment| bytes_of(*segment) == bytes_of(old))
        {
            segment.p_memsz = U64::new(LE, guard.end() - segment.p_vaddr(LE));
        }
        let (start, len) = old.file_range(LE);
        let offset = start.saturating_add(len).saturating_add(self.place.shift);
        self.growth.add_guard(GUARD_SECTION, offset, guard.address)?;
        Ok(())
    }

    /// Appends a section to the segment, and returns its index.
    fn add_section(
        &mut self,
        name: &str,
        flags: elf::SectionFlags,
        align: u64,
        bytes: &[u8],
    ) -> Result<usize, Refusal> {
        let at = self.len.next_multiple_of(align);
        self.len = at + bytes.len() as u64;
        let index = self.growth.add_section(
            name,
            elf::SHT_PROGBITS,
            flags | elf::SHF_ALLOC,
            align,
            Vec::new(),
        )?;
        self.growth.write_at(self.place.offset + at, bytes);
        self.growth.set_place(
            index,
            self.place.offset + at,
            self.place.address + at,
            bytes.len() as u64,
        );
        Ok(index)
    }

    /// Appends the code's unwind data, and a new index that covers the whole file. An unwinder that
    /// finds an index looks nowhere else. So if the file's own entries cannot be listed, neither is
    /// added, and the code runs without them.
    fn add_unwind_data(&mut self, frame: LeafFrame, code: &[u8]) -> Result<(), Refusal> {
        let SegmentPlace { offset, address, has_index, .. } = *self.place;
        let frames_at = self.len.next_multiple_of(8);
        let (frames, fde) = unwind::frames(frame, address + frames_at, address, code);
        let index_at = frames_at + frames.len() as u64;
        let index = if has_index { self.elf.own_index(address + frames_at)? } else { None };
        let Some(mut index) = index else { return Ok(()) };
        // The added code lies above all the rest, so the entries stay in order.
        index.entries.push(unwind::IndexEntry { code: address, fde });
        let Some(index) = index.to_bytes(address + index_at) else { return Ok(()) };

        if self.elf.index_header()?.is_none() {
            self.segments.push(new_segment(elf::PT_GNU_EH_FRAME, elf::PF_R, 4));
        }
        for segment in self.segments.iter_mut().filter(|segment| is(segment, elf::PT_GNU_EH_FRAME))
        {
            set_extent(segment, offset + index_at, address + index_at, index.len() as u64);
        }
        self.add_section(FRAMES_SECTION, elf::SectionFlags(0), 8, &frames)?;
        // Tools expect the program header and the section of this name to agree.
        if let Some((old, _)) = self.elf.sections.section_by_name(LE, INDEX_SECTION.as_bytes()) {
            self.growth.rename_section(old.0, OLD_INDEX_SECTION)?;
        }
        self.add_section(INDEX_SECTION, elf::SectionFlags(0), 4, &index)?;
        Ok(())
    }

    /// Returns the address of the program headers, if they are loaded.
    fn table_address(&self) -> Result<Option<u64>, Refusal> {
        let HeaderRoom { front, new_page, .. } = &self.place.room;
        if let Some(page) = new_page {
            return Ok(Some(page + front.start));
        }
        let addresses = self
            .elf
            .segment_with_table()?
            .and_then(|load| addresses_of(load, &(front.start..front.start)));
        Ok(addresses.map(|addresses| addresses.start))
    }

    /// Moves what is in the table's way. Returns the bytes of the room's front, with zeros for the
    /// table.
    fn move_blocks(&mut self, splices: &mut Splices) -> Result<Vec<u8>, Refusal> {
        let SegmentPlace { room, offset, address, shift, .. } = self.place;
        let mut front = vec![0; (room.front.end - room.front.start) as usize];
        let table_address = self.table_address()?.unwrap_or(0);
        for (block, to) in &room.moves {
            let mut bytes =
                splices.take(block.range.start as usize..block.range.end as usize, self.elf.bytes);
            let in_segment = block.place_from(self.len.next_multiple_of(LARGEST_ALIGN));
            let (offset, address) = match to {
                Some(to) => (*to, table_address + (to - room.front.start)),
                None => (offset + in_segment, address + in_segment),
            };
            let old = self.elf.loads()?.find_map(|load| addresses_of(load, &block.range));
            let old = old.expect("only loaded blocks move").start;
            self.elf.relocate_notes(block, &mut bytes, address.wrapping_sub(old));
            if let Some(to) = to {
                front[(to - room.front.start) as usize..][..bytes.len()].copy_from_slice(&bytes);
            } else {
                self.growth.write_at(offset, &bytes);
                self.len = in_segment + block.len();
            }
            self.point_at(block, offset, address, splices)?;
        }
        if let Some(first) =
            self.elf.loads()?.next().filter(|first| *shift > 0 && first.p_offset(LE) == 0)
        {
            let table_end = self.elf.header.e_phoff(LE) + size_of_val(self.elf.segments()?) as u64;
            let len = room.moves.last().map_or(table_end, |(block, _)| block.range.end);
            let index = self.growth.add_section(
                OLD_HEADERS_SECTION,
                elf::SHT_PROGBITS,
                elf::SHF_ALLOC,
                8,
                Vec::new(),
            )?;
            self.growth.set_place(index, *shift, first.p_vaddr(LE), len.min(first.p_filesz(LE)));
        }
        Ok(front)
    }

    /// Makes every header and dynamic tag that leads to `block` lead to its new place.
    fn point_at(
        &mut self,
        block: &Block,
        offset: u64,
        address: u64,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        for &index in &block.sections {
            let section = self.elf.section(index);
            let inside = section.sh_offset(LE) - block.range.start;
            self.growth.set_place(index, offset + inside, address + inside, section.sh_size(LE));
            self.distances.insert(index, (address + inside).wrapping_sub(section.sh_addr(LE)));
            if let Some(entry) = self.elf.tag_of(section)? {
                self.elf.set_dynamic_value(entry, address + inside, splices)?;
            }
        }
        // The old headers are matched, since a block's new place may be another's old one.
        let old_segments = self.elf.segments()?.iter().filter(|segment| !is(segment, elf::PT_NULL));
        for (old, new) in old_segments.zip(&mut self.segments) {
            if follows_its_section(old) && block.range.contains(&old.p_offset(LE)) {
                let inside = old.p_offset(LE) - block.range.start;
                set_extent(new, offset + inside, address + inside, old.p_filesz(LE));
            }
        }
        Ok(())
    }

    /// Completes the table, and returns its bytes.
    fn program_headers(&mut self) -> Result<Vec<u8>, Refusal> {
        let (align, front) = (self.elf.load_alignment()?, &self.place.room.front);
        let is_load = |segment: &Segment| is(segment, elf::PT_LOAD);
        // Loadable segments must be listed in rising order.
        let mut added = new_segment(elf::PT_LOAD, elf::PF_R | elf::PF_X, align);
        set_extent(&mut added, self.place.offset, self.place.address, self.len);
        let last = self.segments.iter().rposition(is_load);
        self.segments
            .insert(last.ok_or_else(|| Refusal::malformed("it loads nothing"))? + 1, added);
        if let Some(address) = self.place.room.new_page {
            let mut page = new_segment(elf::PT_LOAD, elf::PF_R, align);
            set_extent(&mut page, 0, address, front.end);
            self.segments.insert(self.segments.iter().position(is_load).unwrap_or(0), page);
        } else if let Some(old) = self.elf.segment_with_table()? {
            let len = front.end - old.p_offset(LE);
            for load in self
                .segments
                .iter_mut()
                .filter(|load| is_load(load) && load.p_vaddr(LE) == old.p_vaddr(LE))
            {
                load.p_filesz = U64::new(LE, load.p_filesz(LE).max(len));
                load.p_memsz = U64::new(LE, load.p_memsz(LE).max(len));
            }
        }
        let len = size_of_val(self.segments.as_slice()) as u64;
        if let Some(address) = self.table_address()? {
            for segment in self.segments.iter_mut().filter(|segment| is(segment, elf::PT_PHDR)) {
                set_extent(segment, front.start, address, len);
            }
        }
        self.growth.header.e_phoff = U64::new(LE, front.start);
        self.growth.header.e_phnum = U16::new(LE, self.segments.len() as u16);
        Ok(bytes_of_slice(&self.segments).to_vec())
    }

    fn cover_spare_bytes(&mut self, table_len: u64) -> Result<(), Refusal> {
        let HeaderRoom { front, moves, .. } = &self.place.room;
        let start = front.start + table_len;
        let end = moves.iter().find_map(|(_, to)| *to).unwrap_or(front.end);
        if self.elf.header.e_type(LE) == elf::ET_EXEC
            && self.elf.needs_libraries()?
            && start < end
            && let Some(table) = self.table_address()?
        {
            let index = self.growth.add_section(
                SPARE_SECTION,
                elf::SHT_PROGBITS,
                elf::SHF_ALLOC,
                1,
                Vec::new(),
            )?;
            self.growth.set_place(index, start, table + table_len, end - start);
        }
        Ok(())
    }

    /// Lets the symbols of the sections that have moved follow them.
    fn move_symbols(&mut self, splices: &mut Splices) -> Result<(), Refusal> {
        if !self.elf.has_full_symbols() {
            return Ok(());
        }
        for (index, symbol) in self.elf.symbols.enumerate() {
            let section = self.elf.symbols.symbol_section(LE, symbol, index).ok().flatten();
            let Some((section, distance)) =
                section.and_then(|section| self.distances.get_key_value(&section.0))
            else {
                continue;
            };
            // A linker gives the first section also to symbols that lie before it, such as `__ehdr_start`.
            let (section, value) = (self.elf.section(*section), symbol.st_value.get(LE));
            if value.wrapping_sub(section.sh_addr(LE)) <= section.sh_size(LE) {
                let st_value = U64::new(LE, value.wrapping_add(*distance));
                self.growth.set_symbol(index.0, &ElfSymbol { st_value, ..*symbol }, splices)?;
            }
        }
        Ok(())
    }

    /// Names the functions in the section `text`, for profilers, unless the file is stripped.
    fn add_symbols(&mut self, text: usize, functions: &[Function<'_>]) -> Result<(), Refusal> {
        let symbols = &self.elf.symbols;
        if !self.elf.has_full_symbols() {
            return Ok(());
        }
        for Function { name, range, .. } in functions {
            let name = self
                .growth
                .append_string(symbols.string_section().0, &String::from_utf8_lossy(name))?;
            self.growth.add_function(
                name,
                text,
                self.place.address + range.start as u64,
                range.len(),
            )?;
        }
        Ok(())
    }
}
