//! Reads the containers a second time, with goblin, to see that it finds the same rooms.

use std::ops::Range;

use goblin::mach::constants::{S_ATTR_PURE_INSTRUCTIONS, S_ATTR_SOME_INSTRUCTIONS};
use goblin::pe::section_table::{IMAGE_SCN_CNT_CODE, IMAGE_SCN_MEM_EXECUTE, SectionTable};
use goblin::{archive, elf, mach, pe};

use crate::arch;
use crate::arch::RECORD_LEN;
use crate::format::{Binary, Kind};
use crate::model::record::Record;
use crate::patch::find::Found;
use crate::patch::part::Part;

/// The reason why goblin cannot read a file.
type ParseError = goblin::error::Error;

/// What goblin sees in an object or image.
#[derive(Default)]
struct View {
    /// For each section of code, its range of offsets and its address.
    code: Vec<(Range<u64>, u64)>,
    /// The offsets that the linker will change.
    relocated: Vec<u64>,
}

impl View {
    fn add(&mut self, offset: u64, len: u64, address: u64) {
        self.code.push((offset..offset.saturating_add(len), address));
    }
}

fn view_elf(bytes: &[u8]) -> Result<View, ParseError> {
    let (file, mut view) = (elf::Elf::parse(bytes)?, View::default());
    for section in file
        .section_headers
        .iter()
        .filter(|section| section.is_executable() && section.file_range().is_some())
    {
        view.add(section.sh_offset, section.sh_size, section.sh_addr);
    }
    if file.section_headers.is_empty() {
        for segment in file.program_headers.iter().filter(|segment| {
            segment.is_executable() && segment.p_type == elf::program_header::PT_LOAD
        }) {
            view.add(segment.p_offset, segment.p_filesz, segment.p_vaddr);
        }
    }
    if !file.is_object_file() {
        return Ok(view);
    }
    for (index, entries) in file.shdr_relocs.iter() {
        let target = file
            .section_headers
            .get(file.section_headers[*index].sh_info as usize)
            .filter(|target| target.is_executable());
        if let Some(target) = target {
            view.relocated
                .extend(entries.iter().map(|entry| target.sh_offset.wrapping_add(entry.r_offset)));
        }
    }
    Ok(view)
}

fn view_coff(bytes: &[u8], kind: Kind) -> Result<View, ParseError> {
    if bytes.starts_with(&[0, 0]) {
        return Err(ParseError::Malformed("it is a bigobj".into()));
    }
    let (header, mut offset, base) = if kind == Kind::Object {
        let mut offset = 0;
        (pe::header::CoffHeader::parse(bytes, &mut offset)?, offset, 0)
    } else {
        let header = pe::header::Header::parse(bytes)?;
        let end = header.dos_header.pe_pointer as usize
            + pe::header::SIZEOF_PE_MAGIC
            + pe::header::SIZEOF_COFF_HEADER;
        (
            header.coff_header,
            end,
            header.optional_header.map_or(0, |optional| optional.windows_fields.image_base),
        )
    };
    offset += usize::from(header.size_of_optional_header);
    let is_code = |section: &&SectionTable| {
        section.characteristics & (IMAGE_SCN_CNT_CODE | IMAGE_SCN_MEM_EXECUTE) != 0
    };
    let mut view = View::default();
    for section in header.sections(bytes, &mut offset)?.iter().filter(is_code) {
        let start = u64::from(section.pointer_to_raw_data);
        view.add(
            start,
            section.size_of_raw_data.into(),
            base.wrapping_add(section.virtual_address.into()),
        );
        // If the relocations are too many to count in the header, the first entry holds their
        // number.
        let counts_itself = section.number_of_relocations == u16::MAX;
        let entries = section.relocations(bytes)?.skip(counts_itself.into());
        view.relocated.extend(entries.map(|entry| start + u64::from(entry.virtual_address)));
    }
    Ok(view)
}

fn view_macho(bytes: &[u8]) -> Result<View, ParseError> {
    let (file, mut view) = (mach::MachO::parse(bytes, 0)?, View::default());
    let context = goblin::container::Ctx::new(
        goblin::container::Container::Big,
        goblin::container::Endian::Little,
    );
    for segment in &file.segments {
        for (section, _) in segment.sections()? {
            if section.flags & (S_ATTR_PURE_INSTRUCTIONS | S_ATTR_SOME_INSTRUCTIONS) != 0 {
                view.add(section.offset.into(), section.size, section.addr);
                for entry in section.iter_relocations(bytes, context) {
                    view.relocated.push(
                        u64::from(section.offset).wrapping_add_signed(entry?.r_address.into()),
                    );
                }
            }
        }
    }
    Ok(view)
}

/// Adds to `found` the file offsets at which goblin finds objects and images.
fn starts(bytes: &[u8], offset: usize, found: &mut Vec<usize>) -> Result<(), ParseError> {
    if bytes.starts_with(archive::MAGIC) {
        if bytes[archive::SIZEOF_MAGIC..].starts_with(b"/SYM64/")
            || memchr::memmem::find(&bytes[..bytes.len().min(100)], b"__.SYMDEF_64").is_some()
        {
            return Err(ParseError::Malformed("it has a 64-bit index".into()));
        }
        let archive = archive::Archive::parse(bytes)?;
        found.extend(
            (0..archive.len())
                .filter_map(|index| archive.get_at(index))
                .map(|member| offset + member.offset as usize),
        );
    } else if offset == 0 && bytes.starts_with(&[0xca, 0xfe, 0xba]) {
        if bytes[3] != 0xbe {
            return Err(ParseError::Malformed("it has a 64-bit header".into()));
        }
        for slice in mach::MultiArch::new(bytes)?.arches()?.iter().filter(|slice| slice.offset != 0)
        {
            starts(slice.slice(bytes), slice.offset as usize, found)?;
        }
    } else {
        found.push(offset);
    }
    Ok(())
}

pub(super) enum Finding {
    Unread(String),
    Disagreement(String),
}

/// Returns what goblin cannot read or reads differently, each with the name of its archive member,
/// if any.
pub(super) fn check(found: &Found<'_>) -> Vec<(Option<String>, Finding)> {
    let (mut findings, mut known) = (Vec::new(), Vec::new());
    let has_starts = starts(found.bytes, 0, &mut known)
        .map_err(|cause| findings.push((None, Finding::Unread(cause.to_string()))))
        .is_ok();
    known.sort_unstable();
    for part in &found.parts {
        let view = match part.binary {
            Binary::Elf(_) => view_elf(part.bytes),
            Binary::Coff(_) => view_coff(part.bytes, part.unit.kind),
            Binary::MachO(_) => view_macho(part.bytes),
        };
        let finding = if has_starts && known.binary_search(&part.start).is_err() {
            Some(Finding::Disagreement("a second parser does not find it there".into()))
        } else {
            match view {
                Ok(view) => compare(part, view).map(Finding::Disagreement),
                Err(cause) => Some(Finding::Unread(cause.to_string())),
            }
        };
        findings.extend(finding.map(|finding| (part.name.clone(), finding)));
    }
    findings
}

/// Returns the reason if goblin's view gives other rooms than `part` has, or puts a relocation in a
/// room.
fn compare(part: &Part<'_>, mut view: View) -> Option<String> {
    view.code.sort_by_key(|code| code.0.start);
    view.relocated.sort_unstable();
    let (mut rooms, mut scanned_to) = (Vec::new(), 0);
    for (range, address) in view.code.iter().filter(|code| !code.0.is_empty()) {
        // An image's last section may lack its padding, and so end past the end of the file.
        let end = (range.end as usize).min(part.bytes.len());
        let code = if range.start >= scanned_to {
            part.bytes.get(range.start as usize..end)
        } else {
            None
        };
        let Some(code) = code else {
            return Some(
                "a second parser finds code sections that overlap or lie outside it".into(),
            );
        };
        scanned_to = range.end;
        for (at, words) in arch::of(part.unit.arch).candidates(code) {
            if let Some(Ok(record)) = Record::parse(words) {
                let start = (at as u64).wrapping_sub(record.room.into());
                rooms.push((range.start.wrapping_add(start), address.wrapping_add(start)));
            }
        }
    }
    if !rooms.iter().copied().eq(part.rooms.iter().map(|room| (room.offset as u64, room.address))) {
        return Some(format!(
            "a second parser finds {} rooms, and not the same {}",
            rooms.len(),
            part.rooms.len()
        ));
    }
    let relocated = part.rooms.iter().find(|room| {
        let (start, len) = (room.offset as u64, u64::from(room.record.room) + RECORD_LEN as u64);
        view.relocated
            .get(view.relocated.partition_point(|at| *at < start))
            .is_some_and(|at| *at < start + len)
    });
    relocated.map(|room| {
        format!("the room at {:#x} holds a relocation, so the linker will change it", room.address)
    })
}
