//! Adds an executable segment to a linked file.
//!
//! The program headers stay where they are, since strip and old kernels expect them there. Every
//! added byte is in a section, since strip keeps nothing else.

use object::elf::{self, ProgramHeader64};
use object::pod::bytes_of_slice;
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian, U16, U32, U64};

use super::growth::Growth;
use super::{Elf, GuardPlace, LE, unwind};
use crate::format::Function;
use crate::model::linkage::LeafFrame;
use crate::support::error::Refusal;
use crate::support::splice::Splices;

type Segment = ProgramHeader64<LittleEndian>;

pub(super) const CODE_SECTION: &str = ".rawbuf.text";
const GUARD_SECTION: &str = ".rawbuf.guard";
const UNDO_SECTION: &str = ".rawbuf.undo";
const UNDO_VERSION: u64 = 1;
/// The program headers must end within this many bytes of the start of the file.
const FIRST_PAGE: u64 = 4096;

fn is(segment: &Segment, kind: elf::ProgramType) -> bool {
    segment.p_type(LE) == kind
}

fn set_extent(segment: &mut Segment, offset: u64, address: u64, len: u64) {
    [segment.p_offset, segment.p_vaddr, segment.p_paddr, segment.p_filesz, segment.p_memsz] =
        [offset, address, address, len, len].map(|value| U64::new(LE, value));
}

impl Elf<'_> {
    pub(crate) fn has_added_segment(&self) -> bool {
        self.sections.section_by_name(LE, CODE_SECTION.as_bytes()).is_some()
    }

    /// The first page after everything that is loaded, and after `guard`.
    pub(crate) fn free_address(&self, guard: Option<GuardPlace>) -> Result<u64, Refusal> {
        let loads = self
            .header
            .program_headers(LE, self.bytes)?
            .iter()
            .filter(|segment| is(segment, elf::PT_LOAD));
        let end = loads
            .map(|segment| segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE)))
            .chain(guard.map(GuardPlace::end))
            .max();
        end.filter(|end| *end < 1 << 47)
            .map(|end| end.next_multiple_of(self.machine.page))
            .ok_or_else(|| Refusal::malformed("its segments lie outside memory"))
    }

    /// The ranges of the file that a section or the section table takes.
    fn occupied(&self) -> impl Iterator<Item = (u64, u64)> {
        let table = (self.header.e_shoff(LE), size_of_val(self.sections.iter().as_slice()) as u64);
        let ranges =
            self.sections.iter().filter_map(|section| section.file_range(LE)).chain([table]);
        ranges.filter(|range| range.1 > 0).map(|(start, len)| (start, start.saturating_add(len)))
    }

    /// Makes room for one more program header, besides `promised` that are not listed yet. It grows
    /// the table into padding, or else drops a header that the loader does not need. Returns
    /// `false` if neither is possible.
    fn make_room(&self, segments: &mut Vec<Segment>, promised: usize) -> bool {
        let (start, entry) = (self.header.e_phoff(LE), size_of::<Segment>() as u64);
        let end = start + (segments.len() + promised) as u64 * entry;
        let ends_with_table = |segment: &Segment| {
            segment.p_offset(LE).saturating_add(segment.p_filesz(LE)) == end
                && segment.p_memsz(LE) == segment.p_filesz(LE)
        };
        let is_followed_by_padding = end + entry <= FIRST_PAGE.min(self.bytes.len() as u64)
            && self.occupied().all(|(from, to)| to <= end || from >= end + entry)
            && segments.iter().any(|segment| is(segment, elf::PT_LOAD) && ends_with_table(segment));
        if is_followed_by_padding {
            for segment in segments.iter_mut().filter(|segment| ends_with_table(segment)) {
                set_extent(
                    segment,
                    segment.p_offset(LE),
                    segment.p_vaddr(LE),
                    segment.p_filesz(LE) + entry,
                );
            }
            return true;
        }
        // The loader needs no PT_NOTE, and the note's section stays in the file. Prefer to drop a
        // note that PT_GNU_PROPERTY also describes.
        let is_duplicate = |note: &Segment| {
            segments.iter().any(|other| {
                is(other, elf::PT_GNU_PROPERTY) && other.file_range(LE) == note.file_range(LE)
            })
        };
        // Only an interpreter needs PT_PHDR, to find the program that it is to start.
        let is_library = self.header.e_entry(LE) == 0
            && !segments.iter().any(|segment| is(segment, elf::PT_INTERP));
        let spare = (segments.iter().position(|segment| is(segment, elf::PT_NULL)))
            .or_else(|| {
                segments
                    .iter()
                    .position(|segment| is(segment, elf::PT_NOTE) && is_duplicate(segment))
            })
            .or_else(|| segments.iter().position(|segment| is(segment, elf::PT_PHDR) && is_library))
            .or_else(|| segments.iter().position(|segment| is(segment, elf::PT_NOTE)));
        spare.map(|spare| segments.remove(spare)).is_some()
    }

    /// The end of what the headers describe. Data that was appended to the program lies after it.
    fn described_end(&self, segments: &[Segment]) -> u64 {
        let loaded = segments
            .iter()
            .map(|segment| segment.p_offset(LE).saturating_add(segment.p_filesz(LE)));
        let end = self.occupied().map(|range| range.1).chain(loaded).max().unwrap_or(0);
        end.min(self.bytes.len() as u64)
    }

    /// Loads `code` at `address`, which must be [`Self::free_address`]. `functions` are offsets in
    /// `code`. `splices` must already hold the edits that redirect calls to it, so that the undo
    /// record can keep the bytes they overwrite.
    pub(crate) fn add_segment(
        &self,
        address: u64,
        guard: Option<GuardPlace>,
        code: Vec<u8>,
        functions: &[Function<'_>],
        frame: LeafFrame,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let old_segments = self.header.program_headers(LE, self.bytes)?;
        let end = self.described_end(old_segments);
        let mut addition = Addition {
            elf: self,
            growth: Growth::at(self, end as usize),
            segments: old_segments.to_vec(),
            offset: end.next_multiple_of(self.machine.page),
            address,
            len: code.len() as u64,
        };
        if let Some(guard) = guard {
            addition.add_guard(guard)?;
        }
        if !self.make_room(&mut addition.segments, 0) {
            return Err(Refusal::unsupported(
                "it has no program header to spare for the kernels; link it with -Wl,--build-id",
            ));
        }
        let text = addition.growth.add_loaded(
            CODE_SECTION,
            elf::SHF_EXECINSTR,
            64,
            addition.offset,
            address,
            code,
        )?;
        addition.add_unwind_data(frame)?;
        addition.write_program_headers(splices)?;
        addition.add_symbols(text, functions)?;
        addition.add_undo_record(splices)?;
        addition.growth.finish(splices);
        Ok(())
    }
}

/// A segment while it is being added.
struct Addition<'e, 'a> {
    elf: &'e Elf<'a>,
    growth: Growth<'e, 'a>,
    /// The file's program headers as they will be, without the new segment's until it is complete.
    segments: Vec<Segment>,
    offset: u64,
    address: u64,
    len: u64,
}

impl Addition<'_, '_> {
    /// Extends a writable segment's zeros over the guard.
    fn add_guard(&mut self, guard: GuardPlace) -> Result<(), Refusal> {
        let segment = &mut self.segments[guard.segment];
        segment.p_memsz = U64::new(LE, guard.end() - segment.p_vaddr(LE));
        let (start, len) = segment.file_range(LE);
        self.growth.add_guard(GUARD_SECTION, start.saturating_add(len), guard.address)?;
        Ok(())
    }

    /// Returns the unwind index to extend: the file's own, or else a new one for `frames`. Returns
    /// `None` if the file's index cannot be parsed, or if a new one can get no program header.
    fn unwind_index(&mut self, frames: u64) -> Result<Option<unwind::Index>, Refusal> {
        if let Some(header) = self.segments.iter().find(|segment| is(segment, elf::PT_GNU_EH_FRAME))
        {
            let bytes = header
                .data(LE, self.elf.bytes)
                .map_err(|_| Refusal::malformed("its unwind index is cut short"))?;
            return Ok(unwind::Index::parse(bytes, header.p_vaddr(LE)));
        }
        // A static program registers its own frames, and the unwinder tries an index after those.
        if !self.elf.make_room(&mut self.segments, 1) {
            return Ok(None);
        }
        self.segments.push(Segment {
            p_type: U32::new(LE, elf::PT_GNU_EH_FRAME),
            p_flags: U32::new(LE, elf::PF_R),
            p_align: U64::new(LE, 4),
            ..self.elf.header.program_headers(LE, self.elf.bytes)?[0]
        });
        Ok(Some(unwind::Index { frames, entries: Vec::new() }))
    }

    /// Appends the code's unwind data, and a new index that covers the whole file. If no index can
    /// be extended, neither is added: the code runs without them.
    fn add_unwind_data(&mut self, frame: LeafFrame) -> Result<(), Refusal> {
        let (offset, address) = (self.offset, self.address);
        let frames_at = self.len.next_multiple_of(8);
        let (frames, fde) = unwind::frames(frame, address + frames_at, address, self.len);
        let index_at = frames_at + frames.len() as u64;
        let Some(mut index) = self.unwind_index(address + frames_at)? else { return Ok(()) };
        // The added code lies above all the rest, so the entries stay in order.
        index.entries.push(unwind::IndexEntry { code: address, fde });
        let Some(index) = index.to_bytes(address + index_at) else { return Ok(()) };

        self.len = index_at + index.len() as u64;
        for segment in self.segments.iter_mut().filter(|segment| is(segment, elf::PT_GNU_EH_FRAME))
        {
            set_extent(segment, offset + index_at, address + index_at, index.len() as u64);
        }
        for (name, align, at, bytes) in [
            (".rawbuf.eh_frame", 8, frames_at, frames),
            (".rawbuf.eh_frame_hdr", 4, index_at, index),
        ] {
            self.growth.add_loaded(
                name,
                elf::SectionFlags(0),
                align,
                offset + at,
                address + at,
                bytes,
            )?;
        }
        Ok(())
    }

    fn write_program_headers(&mut self, splices: &mut Splices) -> Result<(), Refusal> {
        // Loadable segments must be listed in rising order.
        let last = self.segments.iter().rposition(|segment| is(segment, elf::PT_LOAD));
        let last = last.ok_or_else(|| Refusal::malformed("it loads nothing"))?;
        let mut added = Segment {
            p_flags: U32::new(LE, elf::PF_R | elf::PF_X),
            p_align: U64::new(LE, self.elf.machine.page),
            ..self.segments[last]
        };
        set_extent(&mut added, self.offset, self.address, self.len);
        self.segments.insert(last + 1, added);
        self.growth.header.e_phnum =
            U16::new(LE, u16::try_from(self.segments.len()).map_err(Refusal::malformed)?);
        splices.overwrite(self.elf.header.e_phoff(LE) as usize, bytes_of_slice(&self.segments));
        Ok(())
    }

    /// Names the functions in the section `text`, for profilers, unless the file is stripped.
    fn add_symbols(&mut self, text: usize, functions: &[Function<'_>]) -> Result<(), Refusal> {
        let symbols = &self.elf.symbols;
        if !self
            .elf
            .sections
            .section(symbols.section())
            .is_ok_and(|table| table.sh_type(LE) == elf::SHT_SYMTAB)
        {
            return Ok(());
        }
        for Function { name, range, .. } in functions {
            let name = self
                .growth
                .append_string(symbols.string_section().0, &String::from_utf8_lossy(name))?;
            self.growth.add_function(name, text, self.address + range.start as u64, range.len())?;
        }
        Ok(())
    }

    /// Keeps the old bytes of the file header, and of all that `splices` overwrites.
    fn add_undo_record(&mut self, splices: &Splices) -> Result<(), Refusal> {
        let mut undo = UNDO_VERSION.to_le_bytes().to_vec();
        for range in std::iter::once(0..size_of_val(self.elf.header)).chain(splices.overwritten()) {
            undo.extend(
                [range.start, range.len()]
                    .into_iter()
                    .flat_map(|value| (value as u64).to_le_bytes()),
            );
            undo.extend(
                self.elf
                    .bytes
                    .get(range)
                    .ok_or_else(|| Refusal::malformed("an edit lies outside the file"))?,
            );
        }
        self.growth.add_section(UNDO_SECTION, elf::SHT_PROGBITS, elf::SectionFlags(0), 1, undo)?;
        Ok(())
    }
}
