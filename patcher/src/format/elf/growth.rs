//! Appends to an ELF file. Everything new goes after the old end, with a new section table; a table
//! that must grow is copied there. No code moves, and no symbol or section changes its index.

use std::collections::BTreeMap;

use object::elf::{self, Sym64, SymbolInfo, SymbolOther, SymbolSection};
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, U16, U32, U64};

use super::{Elf, Header, LE, Section};
use crate::error::Refusal;
use crate::splice::Splices;

pub(super) type Symbol = Sym64<LittleEndian>;

pub(super) struct Growth<'e, 'a> {
    elf: &'e Elf<'a>,
    pub header: Header,
    sections: Vec<Section>,
    /// The new contents of sections that are added or grow, and have no place yet.
    contents: BTreeMap<usize, Vec<u8>>,
    extended_indexes: Option<usize>,
    symbol_count: usize,
    /// What goes in at `end`.
    tail: Vec<u8>,
    end: usize,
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
            end,
        }
    }

    fn contents(&self, section: usize) -> Result<&[u8], Refusal> {
        match (self.contents.get(&section), self.sections.get(section)) {
            (Some(contents), _) => Ok(contents),
            (None, Some(header)) if section != 0 => Ok(header.data(LE, self.elf.bytes)?),
            _ => Err(Refusal::malformed("a string table is missing")),
        }
    }

    fn contents_mut(&mut self, section: usize) -> Result<&mut Vec<u8>, Refusal> {
        let old = if self.contents.contains_key(&section) {
            Vec::new()
        } else {
            self.contents(section)?.to_vec()
        };
        Ok(self.contents.entry(section).or_insert(old))
    }

    pub(super) fn append_string(&mut self, table: usize, text: &str) -> Result<u32, Refusal> {
        let strings = self.contents_mut(table)?;
        let offset = u32::try_from(strings.len())
            .map_err(|_| Refusal::unsupported("its string table is full"))?;
        strings.extend(text.bytes().chain([0]));
        Ok(offset)
    }

    /// The offset of the symbol name `name`. If it is new, all of `alternatives`, which include it,
    /// are stored.
    pub(super) fn intern(&mut self, name: &str, alternatives: &[String]) -> Result<u32, Refusal> {
        let table = self.elf.symbols.string_section().0;
        if let Some(offset) =
            memchr::memmem::rfind(self.contents(table)?, format!("{name}\0").as_bytes())
        {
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
        let name =
            self.append_string(self.elf.header.section_strings_index(LE, self.elf.bytes)?.0, name)?;
        self.contents.insert(self.sections.len(), contents);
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

    /// Adds a section of a linked file, at an `offset` past all that were added before.
    pub(super) fn add_loaded(
        &mut self,
        name: &str,
        flags: elf::SectionFlags,
        align: u64,
        offset: u64,
        address: u64,
        contents: Vec<u8>,
    ) -> Result<usize, Refusal> {
        let index =
            self.add_section(name, elf::SHT_PROGBITS, flags | elf::SHF_ALLOC, align, contents)?;
        self.sections[index].sh_addr = U64::new(LE, address);
        self.place(index, offset as usize);
        Ok(index)
    }

    fn place(&mut self, section: usize, offset: usize) {
        let contents = self.contents.remove(&section).unwrap_or_default();
        self.sections[section].sh_offset = U64::new(LE, offset as u64);
        self.sections[section].sh_size = U64::new(LE, contents.len() as u64);
        self.tail.resize(offset - self.end, 0);
        self.tail.extend(contents);
    }

    /// The entry that makes symbol number `index` a function. It is weak, so that patched objects
    /// link together, and hidden, so that no library exports it.
    pub(super) fn function(
        &mut self,
        index: usize,
        name: u32,
        section: usize,
        value: u64,
        size: usize,
    ) -> Result<Symbol, Refusal> {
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
            let entries = self.contents_mut(table)?;
            entries.resize(len, 0);
            entries[4 * index..][..4].copy_from_slice(
                &if short == elf::SHN_XINDEX { section as u32 } else { 0 }.to_le_bytes(),
            );
        }
        Ok(Symbol {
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
        let index = self.symbol_count;
        self.symbol_count += 1;
        let symbol = self.function(index, name, section, value, size)?;
        self.contents_mut(self.elf.symbols.section().0)?.extend(bytes_of(&symbol));
        Ok(index)
    }

    /// Changes an old symbol. No symbol may be added after this.
    pub(super) fn set_symbol(&mut self, index: usize, symbol: &Symbol, splices: &mut Splices) {
        let (table, at) = (self.elf.symbols.section().0, index * size_of::<Symbol>());
        match self.contents.get_mut(&table) {
            Some(copy) => copy[at..][..size_of::<Symbol>()].copy_from_slice(bytes_of(symbol)),
            None => splices
                .overwrite(self.sections[table].sh_offset(LE) as usize + at, bytes_of(symbol)),
        }
    }

    pub(super) fn finish(mut self, splices: &mut Splices) {
        if self.contents.is_empty() {
            return;
        }
        let next = |growth: &Self| (growth.end + growth.tail.len()).next_multiple_of(8);
        while let Some(&section) = self.contents.keys().next() {
            self.place(section, next(&self));
        }
        let count = self.sections.len();
        let fits = count < usize::from(elf::SHN_LORESERVE);
        self.header.e_shnum = U16::new(LE, if fits { count as u16 } else { 0 });
        self.sections[0].sh_size = U64::new(LE, if fits { 0 } else { count as u64 });
        self.header.e_shoff = U64::new(LE, next(&self) as u64);
        self.tail.resize(next(&self) - self.end, 0);
        self.tail.extend(bytes_of_slice(&self.sections));
        // An archive's later members keep their alignment.
        self.tail.resize(self.tail.len().next_multiple_of(8), 0);
        splices.overwrite(0, bytes_of(&self.header));
        splices.insert(self.end, self.tail);
    }
}
