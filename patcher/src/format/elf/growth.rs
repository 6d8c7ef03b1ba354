//! Appends to an ELF file. Everything new goes after the old end, with a new section table; a table
//! that must grow is copied there. No code moves, and no symbol or section changes its index.

use std::collections::BTreeMap;
use std::ops::Range;

use object::elf::{self, Rela64, Sym64, SymbolInfo, SymbolOther, SymbolSection};
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, U16, U32, U64};

use super::file::{Elf, Header, LE, Section};
use crate::format::splice::{Piece, Splices};
use crate::format::unit::GUARD_LEN;
use crate::model::error::Refusal;

pub(super) type ElfSymbol = Sym64<LittleEndian>;

/// A growing section: the file range of its old bytes, and the new bytes that follow them.
#[derive(Default)]
struct SectionContents {
    old: Range<usize>,
    new: Vec<u8>,
}

/// Collects the additions to a file, which `finish` turns into splices.
pub(super) struct Growth<'e, 'a> {
    elf: &'e Elf<'a>,
    pub header: Header,
    sections: Vec<Section>,
    /// The new contents of sections that are added or grow, and have no place yet.
    contents: BTreeMap<usize, SectionContents>,
    /// The index of the `SHT_SYMTAB_SHNDX` section, if there is one.
    extended_indexes: Option<usize>,
    symbol_count: usize,
    /// The pieces to insert at the file offset `end`.
    tail: Vec<Piece>,
    tail_len: usize,
    end: usize,
    /// The bytes that go in front of the file, and so are added to every offset.
    shift: usize,
}

impl<'e, 'a> Growth<'e, 'a> {
    pub(super) fn at(elf: &'e Elf<'a>, end: usize) -> Self {
        Self {
            elf,
            header: *elf.header,
            sections: elf.sections.iter().copied().collect(),
            contents: BTreeMap::new(),
            extended_indexes: Some(elf.symbols.shndx_section().0).filter(|index| *index != 0),
            symbol_count: elf.symbols.len(),
            tail: Vec::new(),
            tail_len: 0,
            end,
            shift: 0,
        }
    }

    pub(super) fn shifted(mut self, shift: usize) -> Self {
        for section in self.sections.iter_mut().skip(1) {
            section.sh_offset = U64::new(LE, section.sh_offset(LE).wrapping_add(shift as u64));
        }
        Self { shift, ..self }
    }

    /// The offset that the next piece will have in the new file.
    fn position(&self) -> usize {
        self.shift + self.end + self.tail_len
    }

    fn old_range(&self, section: usize) -> Result<Range<usize>, Refusal> {
        if section == 0 || section >= self.elf.sections.len() {
            return Err(Refusal::malformed("a string table is missing"));
        }
        let header = self.elf.section(section);
        let len = header.data(LE, self.elf.bytes)?.len();
        let start = if len == 0 { 0 } else { header.sh_offset(LE) as usize };
        Ok(start..start + len)
    }

    fn grow(&mut self, section: usize) -> Result<&mut SectionContents, Refusal> {
        let old =
            if self.contents.contains_key(&section) { 0..0 } else { self.old_range(section)? };
        Ok(self.contents.entry(section).or_insert(SectionContents { old, new: Vec::new() }))
    }

    /// Copies a section into memory, and returns all of its bytes to be changed in place.
    fn edit(&mut self, section: usize) -> Result<&mut Vec<u8>, Refusal> {
        let file = self.elf.bytes;
        let SectionContents { old, new } = self.grow(section)?;
        new.splice(..0, file[std::mem::take(old)].iter().copied());
        Ok(new)
    }

    /// Appends to a section, and gives the offset of the new bytes in it.
    pub(super) fn append(&mut self, section: usize, bytes: &[u8]) -> Result<usize, Refusal> {
        let SectionContents { old, new } = self.grow(section)?;
        new.extend(bytes);
        Ok(old.len() + new.len() - bytes.len())
    }

    pub(super) fn append_string(&mut self, table: usize, text: &str) -> Result<u32, Refusal> {
        let offset = self.append(table, &[text.as_bytes(), &[0]].concat())?;
        u32::try_from(offset).map_err(|_| Refusal::unsupported("its string table is full"))
    }

    /// Returns the offset of `name` in the symbols' string table. If it is not there yet, this
    /// appends all of `alternatives`, which must include `name`. They are the names that the symbol
    /// may get later, so that patching for another level changes only an offset.
    pub(super) fn intern(&mut self, name: &str, alternatives: &[String]) -> Result<u32, Refusal> {
        let table = self.elf.symbols.string_section().0;
        let (old, needle) = (self.old_range(table)?, format!("{name}\0"));
        if let Some(offset) = memchr::memmem::rfind(&self.elf.bytes[old], needle.as_bytes()) {
            return Ok(offset as u32);
        }
        let mut found = 0;
        for alternative in alternatives {
            let offset = self.append_string(table, alternative)?;
            if alternative == name {
                found = offset;
            }
        }
        Ok(found)
    }

    pub(super) fn add_section(
        &mut self,
        name: &str,
        kind: elf::SectionType,
        flags: elf::SectionFlags,
        align: u64,
        contents: Vec<u8>,
    ) -> Result<usize, Refusal> {
        let name = self.add_section_name(name)?;
        self.contents.insert(self.sections.len(), SectionContents { old: 0..0, new: contents });
        self.sections.push(Section {
            sh_name: U32::new(LE, name),
            sh_type: U32::new(LE, kind),
            sh_flags: U64::new(LE, flags),
            sh_addr: U64::new(LE, 0),
            sh_offset: U64::new(LE, 0),
            sh_size: U64::new(LE, 0),
            sh_link: U32::new(LE, 0),
            sh_info: U32::new(LE, 0),
            sh_addralign: U64::new(LE, align),
            sh_entsize: U64::new(LE, 0),
        });
        Ok(self.sections.len() - 1)
    }

    pub(super) fn rename_section(&mut self, section: usize, name: &str) -> Result<(), Refusal> {
        self.sections[section].sh_name = U32::new(LE, self.add_section_name(name)?);
        Ok(())
    }

    fn add_section_name(&mut self, name: &str) -> Result<u32, Refusal> {
        self.append_string(self.elf.header.section_strings_index(LE, self.elf.bytes)?.0, name)
    }

    /// Adds a zero-filled section for a guard. In a linked file it has an offset and an address.
    pub(super) fn add_guard(
        &mut self,
        name: &str,
        offset: u64,
        address: u64,
    ) -> Result<usize, Refusal> {
        let flags = elf::SHF_ALLOC | elf::SHF_WRITE;
        let index = self.add_section(name, elf::SHT_NOBITS, flags, GUARD_LEN as u64, Vec::new())?;
        self.set_place(index, offset, address, GUARD_LEN as u64);
        Ok(index)
    }

    /// Adds the relocations of an added section.
    pub(super) fn add_relocations(
        &mut self,
        name: &str,
        target: usize,
        entries: &[Rela64<LittleEndian>],
    ) -> Result<(), Refusal> {
        let index = self.add_section(
            name,
            elf::SHT_RELA,
            elf::SHF_INFO_LINK,
            8,
            bytes_of_slice(entries).to_vec(),
        )?;
        self.sections[index].sh_link = U32::new(LE, self.elf.symbols.section().0 as u32);
        self.sections[index].sh_info = U32::new(LE, target as u32);
        self.sections[index].sh_entsize = U64::new(LE, size_of::<Rela64<LittleEndian>>() as u64);
        Ok(())
    }

    /// Gives a section a place whose bytes the caller provides.
    pub(super) fn set_place(&mut self, section: usize, offset: u64, address: u64, len: u64) {
        self.contents.remove(&section);
        let Section { sh_offset, sh_addr, sh_size, .. } = &mut self.sections[section];
        [*sh_offset, *sh_addr, *sh_size] = [offset, address, len].map(|value| U64::new(LE, value));
    }

    /// Writes to the tail, at an `offset` past all that was written before.
    pub(super) fn write_at(&mut self, offset: u64, bytes: &[u8]) {
        self.pad_to(offset as usize);
        self.push(Piece::New(bytes.into()));
    }

    /// Writes a pending section to the tail, at the file offset `offset`.
    fn place(&mut self, section: usize, offset: usize) {
        let SectionContents { old, new } = self.contents.remove(&section).unwrap_or_default();
        self.sections[section].sh_offset = U64::new(LE, offset as u64);
        self.sections[section].sh_size = U64::new(LE, (old.len() + new.len()) as u64);
        self.pad_to(offset);
        if !old.is_empty() {
            self.push(Piece::Original(old));
        }
        self.push(Piece::New(new.into()));
    }

    fn push(&mut self, piece: Piece) {
        self.tail_len += piece.len();
        self.tail.push(piece);
    }

    fn pad_to(&mut self, offset: usize) {
        self.push(Piece::New(vec![0; offset - self.position()].into()));
    }

    /// Returns the entry that makes symbol number `index` a function, and records an extended
    /// section index if one is needed. The symbol is weak, so that patched objects link together,
    /// and hidden, so that no library exports it.
    pub(super) fn function(
        &mut self,
        index: usize,
        name: u32,
        section: usize,
        value: u64,
        size: usize,
    ) -> Result<ElfSymbol, Refusal> {
        let short = SymbolSection::new(section as u32);
        // Past 65,279 a section's index goes into a table of its own, which has an entry for every symbol.
        if short == elf::SHN_XINDEX && self.extended_indexes.is_none() {
            let table = self.add_section(
                ".symtab_shndx",
                elf::SHT_SYMTAB_SHNDX,
                elf::SectionFlags(0),
                4,
                Vec::new(),
            )?;
            self.sections[table].sh_link = U32::new(LE, self.elf.symbols.section().0 as u32);
            self.sections[table].sh_entsize = U64::new(LE, 4);
            self.extended_indexes = Some(table);
        }
        if let Some(table) = self.extended_indexes {
            let len = 4 * self.symbol_count;
            let entries = self.edit(table)?;
            entries.resize(len, 0);
            entries[4 * index..][..4].copy_from_slice(
                &if short == elf::SHN_XINDEX { section as u32 } else { 0 }.to_le_bytes(),
            );
        }
        Ok(ElfSymbol {
            st_name: U32::new(LE, name),
            st_info: SymbolInfo::new(elf::STB_WEAK, elf::STT_FUNC),
            st_other: SymbolOther(0).with_visibility(elf::STV_HIDDEN),
            st_shndx: U16::new(LE, short),
            st_value: U64::new(LE, value),
            st_size: U64::new(LE, size as u64),
        })
    }

    /// Appends a function symbol, and gives its index.
    pub(super) fn add_function(
        &mut self,
        name: u32,
        section: usize,
        value: u64,
        size: usize,
    ) -> Result<usize, Refusal> {
        self.add_symbol(elf::STT_FUNC, name, section, value, size)
    }

    /// Appends a weak, hidden symbol, and gives its index.
    pub(super) fn add_symbol(
        &mut self,
        kind: elf::SymbolType,
        name: u32,
        section: usize,
        value: u64,
        size: usize,
    ) -> Result<usize, Refusal> {
        let index = self.symbol_count;
        self.symbol_count += 1;
        let mut symbol = self.function(index, name, section, value, size)?;
        symbol.st_info = SymbolInfo::new(elf::STB_WEAK, kind);
        self.append(self.elf.symbols.section().0, bytes_of(&symbol))?;
        Ok(index)
    }

    /// Changes an old symbol. No symbol may be added after this: that would copy the table's
    /// original bytes, without the change.
    pub(super) fn set_symbol(
        &mut self,
        index: usize,
        symbol: &ElfSymbol,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let (table, at) = (self.elf.symbols.section().0, index * size_of::<ElfSymbol>());
        if self.contents.contains_key(&table) {
            self.edit(table)?[at..][..size_of::<ElfSymbol>()].copy_from_slice(bytes_of(symbol));
        } else {
            splices.overwrite(self.old_range(table)?.start + at, bytes_of(symbol));
        }
        Ok(())
    }

    /// Adds the pending sections, a new section table and the new file header to `splices`. Does
    /// nothing if no section is pending.
    pub(super) fn finish(mut self, splices: &mut Splices) {
        if self.contents.is_empty() {
            return;
        }
        self.add_section_table();
        // An archive's later members keep their alignment.
        self.pad_to(self.end + self.tail_len.next_multiple_of(8));
        splices.overwrite(0, bytes_of(&self.header));
        self.tail.into_iter().for_each(|piece| splices.insert(self.end, piece));
    }

    /// As [`finish`](Self::finish), but ends with the section table, and returns the file header for
    /// the caller to write.
    pub(super) fn finish_tail(mut self, splices: &mut Splices) -> Header {
        self.add_section_table();
        self.tail.into_iter().for_each(|piece| splices.insert(self.end, piece));
        self.header
    }

    fn add_section_table(&mut self) {
        let next = |growth: &Self| growth.position().next_multiple_of(8);
        while let Some(&section) = self.contents.keys().next() {
            self.place(section, next(self));
        }
        let count = self.sections.len();
        let fits = count < usize::from(elf::SHN_LORESERVE);
        self.header.e_shnum = U16::new(LE, if fits { count as u16 } else { 0 });
        self.sections[0].sh_size = U64::new(LE, if fits { 0 } else { count as u64 });
        self.header.e_shoff = U64::new(LE, next(self) as u64);
        self.pad_to(next(self));
        self.push(Piece::New(bytes_of_slice(&self.sections).into()));
    }
}
