//! A parsed file, and its sections and segments.

use std::ops::Range;

use object::LittleEndian;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, SymbolTable};

use super::machine;
use crate::format::unit::foreign;
use crate::model::error::{Refusal, printable};

pub(super) type Header = FileHeader64<LittleEndian>;

pub(super) type Section = SectionHeader64<LittleEndian>;

pub(super) type Segment = ProgramHeader64<LittleEndian>;

pub(super) const LE: LittleEndian = LittleEndian;

/// The smallest page size.
pub(super) const PAGE: u64 = 4096;

pub(crate) struct Elf<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a Header,
    pub(super) machine: &'static machine::Machine,
    pub(super) sections: SectionTable<'a, Header>,
    /// The full symbol table or, in a stripped file, the dynamic one.
    pub(super) symbols: SymbolTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Refusal> {
        match bytes {
            [_, _, _, _, 1, ..] => return Err(foreign("32-bit ELF")),
            [_, _, _, _, _, 2, ..] => return Err(foreign("big-endian ELF")),
            _ => {}
        }
        let header = Header::parse(bytes)?;
        let machine = machine::of(header.e_machine(LE))
            .map_err(|name| foreign(&format!("ELF for {name}")))?;
        if ![elf::ET_REL, elf::ET_EXEC, elf::ET_DYN].contains(&header.e_type(LE)) {
            return Err(Refusal::unsupported(
                "it is a core dump or another ELF file that holds no program",
            ));
        }
        let sections = header.sections(LE, bytes)?;
        let mut symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        if symbols.is_empty() {
            symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        }
        Ok(Self { bytes, header, machine, sections, symbols })
    }

    pub(super) fn is_object(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }

    /// Whether `symbols` is the full symbol table, and not the dynamic one.
    pub(super) fn has_full_symbols(&self) -> bool {
        let table = self.sections.section(self.symbols.section());
        table.is_ok_and(|table| table.sh_type(LE) == elf::SHT_SYMTAB)
    }

    pub(super) fn segments(&self) -> Result<&'a [Segment], Refusal> {
        Ok(self.header.program_headers(LE, self.bytes)?)
    }

    pub(super) fn loads(&self) -> Result<impl Iterator<Item = &'a Segment> + use<'a>, Refusal> {
        Ok(self.segments()?.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD))
    }

    /// The largest alignment of a loaded segment, and so the largest page size that the file allows.
    pub(super) fn load_alignment(&self) -> Result<u64, Refusal> {
        const LARGEST: u64 = 1 << 28;
        let align = self.loads()?.map(|load| load.p_align(LE)).fold(PAGE, u64::max);
        if !LARGEST.is_multiple_of(align) {
            return Err(Refusal::malformed(format_args!("a segment has the alignment {align:#x}")));
        }
        Ok(align)
    }

    /// Returns the data that was appended to the file, after all that its headers describe.
    pub(crate) fn appended(&self) -> Range<usize> {
        let table = (self.header.e_shoff(LE), size_of_val(self.sections.iter().as_slice()) as u64);
        let segments = self.segments().unwrap_or_default();
        let described = (self.sections.iter().filter_map(|section| section.file_range(LE)))
            .chain(segments.iter().map(|segment| segment.file_range(LE)))
            .chain([table, (self.header.e_phoff(LE), size_of_val(segments) as u64)]);
        let ends =
            described.filter(|range| range.1 > 0).map(|(start, len)| start.saturating_add(len));
        (ends.max().unwrap_or(0) as usize).min(self.bytes.len())..self.bytes.len()
    }

    /// Returns a section whose index comes from the section table itself.
    pub(super) fn section(&self, index: usize) -> &'a Section {
        &self.sections.iter().as_slice()[index]
    }

    pub(super) fn section_named(&self, name: &str) -> Option<&'a Section> {
        Some(self.sections.section_by_name(LE, name.as_bytes())?.1)
    }

    pub(super) fn name_of(&self, index: usize) -> String {
        printable(self.sections.section_name(LE, self.section(index)).unwrap_or_default())
    }
}

pub(crate) const CODE_SECTION: &str = ".rawbuf.text";
