//! What follows a linked file's program headers, and whether it can move out of their way.
//!
//! A section can move if only headers and dynamic tags lead to it. That holds for the interpreter's
//! name, for the loader's tables, and for notes that no code refers to.

use std::ops::Range;

use object::elf;
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, Sym};

use super::file::{Elf, LE, Section, Segment};
use crate::model::error::Refusal;

/// Each table of the loader, with the tags that may hold its address and its size.
pub(super) const TABLES: [(elf::SectionType, elf::DynamicTag, Option<elf::DynamicTag>); 10] = [
    (elf::SHT_HASH, elf::DT_HASH, None),
    (elf::SHT_GNU_HASH, elf::DT_GNU_HASH, None),
    (elf::SHT_DYNSYM, elf::DT_SYMTAB, None),
    (elf::SHT_STRTAB, elf::DT_STRTAB, None),
    (elf::SHT_GNU_VERSYM, elf::DT_VERSYM, None),
    (elf::SHT_GNU_VERNEED, elf::DT_VERNEED, None),
    (elf::SHT_GNU_VERDEF, elf::DT_VERDEF, None),
    (elf::SHT_RELA, elf::DT_RELA, Some(elf::DT_RELASZ)),
    (elf::SHT_RELA, elf::DT_JMPREL, Some(elf::DT_PLTRELSZ)),
    (elf::SHT_RELR, elf::DT_RELR, Some(elf::DT_RELRSZ)),
];

/// The owners whose notes are known to mean the same at any address.
const KNOWN_OWNERS: [&[u8]; 7] =
    [b"GNU", b"Go", b"FDO", b"Android", b"FreeBSD", b"NetBSD", b"OpenBSD"];
/// This owner's note holds the distance from itself to a variable, which a move must correct.
const CRASHPAD: &[u8] = b"Crashpad";

/// A smaller number in a note cannot lead from there to code or data.
const LEAST_DISTANCE: u64 = 64;

/// Nothing that may move needs more alignment than this.
pub(super) const LARGEST_ALIGN: u64 = 64;

/// How freely a block may move. A block of several parts takes the last of their kinds.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Mobility {
    /// A table of the loader, which may lie anywhere.
    Table,
    /// The interpreter's name or notes. Core dumps and profilers look for a build id in the first
    /// page only, so these stay in it if they can.
    Note,
    Fixed,
}

/// Bytes of the file that can only move together, such as the sections of one `PT_NOTE`.
#[derive(Clone)]
pub(super) struct Block {
    pub range: Range<u64>,
    pub align: u64,
    pub mobility: Mobility,
    pub sections: Vec<usize>,
}

impl Block {
    pub(super) fn len(&self) -> u64 {
        self.range.end - self.range.start
    }

    /// Returns the first offset from `least` on at which the block keeps its alignment.
    pub(super) fn place_from(&self, least: u64) -> u64 {
        least + self.range.start.wrapping_sub(least) % self.align
    }
}

/// Whether a program header only describes a note or the interpreter's name, and moves with it.
pub(super) fn follows_its_section(segment: &Segment) -> bool {
    [elf::PT_NOTE, elf::PT_GNU_PROPERTY, elf::PT_INTERP].contains(&segment.p_type(LE))
}

impl Elf<'_> {
    /// Returns everything that ends after the start of the program headers, in file order, up to
    /// and including the first block that is fixed. The old section table is left out, since a new
    /// one replaces it.
    pub(super) fn blocks_after(&self, table: u64) -> Result<Vec<Block>, Refusal> {
        /// Linkers put fewer than twenty sections before the first one with code or data.
        const MOST_PARTS: usize = 64;

        let extent = |(start, len): (u64, u64)| start..start.saturating_add(len);
        let block = |range, mobility| Block { range, align: 8, mobility, sections: Vec::new() };
        let end = self.bytes.len() as u64;
        let mut parts = vec![block(end..end + 1, Mobility::Fixed)];
        for segment in self.segments()?.iter().filter(|segment| segment.p_filesz(LE) > 0) {
            let range = extent(segment.file_range(LE));
            match segment.p_type(LE) {
                elf::PT_NULL | elf::PT_PHDR => {}
                elf::PT_LOAD if range.start <= table => {}
                _ if follows_its_section(segment) => parts.push(block(range, Mobility::Note)),
                _ => parts.push(block(range, Mobility::Fixed)),
            }
        }
        for (index, section) in self.sections.enumerate() {
            if let Some(range) = section.file_range(LE).map(extent).filter(|it| !it.is_empty()) {
                let align = section.sh_addralign(LE).max(8);
                parts.push(Block {
                    align,
                    sections: vec![index.0],
                    ..block(range, Mobility::Table)
                });
            }
        }
        parts.retain(|part| part.range.end > table);
        parts.sort_by_key(|part| part.range.start);

        let mut blocks: Vec<Block> = Vec::new();
        for (count, mut part) in parts.into_iter().enumerate() {
            if count >= MOST_PARTS || part.range.end > end {
                part.mobility = Mobility::Fixed;
            } else if let [index] = part.sections[..] {
                part.mobility = self.mobility(self.section(index))?;
            }
            let is_fixed = part.mobility == Mobility::Fixed;
            match blocks.last_mut().filter(|last| part.range.start < last.range.end) {
                Some(last) => {
                    last.range.end = last.range.end.max(part.range.end);
                    last.align = last.align.max(part.align);
                    last.mobility = last.mobility.max(part.mobility);
                    last.sections.extend(part.sections);
                }
                None => blocks.push(part),
            }
            if is_fixed {
                break;
            }
        }
        Ok(blocks)
    }

    fn mobility(&self, section: &Section) -> Result<Mobility, Refusal> {
        let align = section.sh_addralign(LE).max(1);
        if section.sh_flags(LE) != elf::SHF_ALLOC && section.sh_type(LE) != elf::SHT_RELA
            || !section.sh_flags(LE).contains(elf::SHF_ALLOC)
            || !LARGEST_ALIGN.is_multiple_of(align)
        {
            return Ok(Mobility::Fixed);
        }
        if let Ok(Some(mut notes)) = section.notes(LE, self.bytes) {
            let is_known = |owner: &[u8]| owner == CRASHPAD || KNOWN_OWNERS.contains(&owner);
            let ends = self.loads()?.map(|load| load.p_vaddr(LE).saturating_add(load.p_memsz(LE)));
            let distances =
                LEAST_DISTANCE..ends.max().unwrap_or(0).saturating_sub(section.sh_addr(LE));
            let is_distance =
                |field: &[u8; 4]| distances.contains(&u32::from_le_bytes(*field).into());
            // In a note of an unknown owner, a number may be the distance from there to something else.
            let are_free = notes.all(|note| {
                note.is_ok_and(|note| {
                    is_known(note.name()) || !note.desc().as_chunks().0.iter().any(is_distance)
                })
            });
            return Ok(if are_free { Mobility::Note } else { Mobility::Fixed });
        }
        let is_interpreter = |segment: &Segment| {
            segment.p_type(LE) == elf::PT_INTERP && segment.p_offset(LE) == section.sh_offset(LE)
        };
        if self.segments()?.iter().any(is_interpreter) {
            return Ok(Mobility::Note);
        }
        Ok(if self.tag_of(section)?.is_some() { Mobility::Table } else { Mobility::Fixed })
    }

    /// Returns the index of the dynamic entry that leads the loader to `section`, and to no more.
    pub(super) fn tag_of(&self, section: &Section) -> Result<Option<usize>, Refusal> {
        let entries = self.dynamic_entries()?;
        let find = |tag, value| {
            entries.iter().position(|entry| entry.d_tag(LE) == tag && entry.d_val(LE) == value)
        };
        Ok(TABLES.into_iter().find_map(|(kind, address, size)| {
            let is_whole = size.is_none_or(|size| find(size, section.sh_size(LE)).is_some());
            if kind == section.sh_type(LE) && is_whole {
                find(address, section.sh_addr(LE))
            } else {
                None
            }
        }))
    }

    /// Whether anything but code leads to one of `addresses`: a dynamic symbol, a relocation, or a
    /// pointer in data.
    pub(super) fn has_pointer_to(&self, addresses: &Range<u64>) -> Result<bool, Refusal> {
        let is_relocated = self.dynamic_relocations()?.any(|(_, entry, _)| {
            let is_pointer = entry.r_type(LE, false) == self.machine.rebased;
            addresses.contains(&entry.r_offset(LE))
                || is_pointer && addresses.contains(&(entry.r_addend(LE) as u64))
        });
        let is_exported =
            self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM)?.iter().any(|symbol| {
                !symbol.is_local()
                    && symbol.st_type() != elf::STT_TLS
                    && addresses.contains(&symbol.st_value(LE))
            });
        // At a fixed address, any word may be a pointer. Elsewhere, only those that RELR lists are.
        let mut packed = Vec::new();
        for section in self.sections.iter() {
            packed.extend(section.relr(LE, self.bytes)?.into_iter().flatten());
        }
        let is_fixed = self.header.e_type(LE) == elf::ET_EXEC;
        let is_data = |section: &&Section| {
            section.sh_type(LE) == elf::SHT_PROGBITS
                && section.sh_flags(LE) & (elf::SHF_ALLOC | elf::SHF_EXECINSTR) == elf::SHF_ALLOC
                && (is_fixed || !packed.is_empty() && section.sh_flags(LE).contains(elf::SHF_WRITE))
        };
        let is_stored = self.sections.iter().filter(is_data).any(|section| {
            let words = section.data(LE, self.bytes).unwrap_or_default().as_chunks().0.iter();
            words.enumerate().any(|(index, word)| {
                addresses.contains(&u64::from_le_bytes(*word))
                    && (is_fixed
                        || packed
                            .binary_search(&section.sh_addr(LE).wrapping_add(8 * index as u64))
                            .is_ok())
            })
        });
        Ok(is_relocated || is_exported || is_stored)
    }

    /// Corrects `bytes`, a copy of `block`, for an address that is higher by `distance`.
    pub(super) fn relocate_notes(&self, block: &Block, bytes: &mut [u8], distance: u64) {
        let notes = block
            .sections
            .iter()
            .filter_map(|index| self.section(*index).notes(LE, self.bytes).ok()?);
        for note in notes.flatten().map_while(Result::ok).filter(|note| note.name() == CRASHPAD) {
            let at = note.desc().as_ptr().addr() - self.bytes.as_ptr().addr();
            let field = &mut bytes[at - block.range.start as usize..][..note.desc().len().min(8)];
            let mut value = [0; 8];
            value[..field.len()].copy_from_slice(field);
            let value = u64::from_le_bytes(value).wrapping_sub(distance).to_le_bytes();
            field.copy_from_slice(&value[..field.len()]);
        }
    }
}
