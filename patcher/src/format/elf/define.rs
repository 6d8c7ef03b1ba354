//! Gives an object's undefined symbols bodies.
//!
//! Everything new goes after the old end, with a new section table; a table that must grow is
//! copied there. No code moves, and no symbol or section changes its index.

use std::collections::HashMap;
use std::mem::offset_of;

use object::elf::{self, Rela64, Sym64, SymbolInfo, SymbolSection};
use object::pod::{bytes_of, bytes_of_slice};
use object::read::elf::{FileHeader, SectionHeader};
use object::{LittleEndian, SymbolIndex, U16, U32, U64};

use super::{Elf, Header, LE, Section};
use crate::error::Refusal;
use crate::format::SymbolEdits;
use crate::splice::Splices;

/// Kernels align their loops on the assumption that they start a cache line.
const BODY_ALIGN: u64 = 64;

impl Elf<'_> {
    pub(crate) fn edit_symbols(
        &self,
        edits: &SymbolEdits<'_>,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        for relocation in &edits.dropped {
            // The type is the low half of `r_info`. The symbol stays, to tell what was called.
            let at = relocation.entry + offset_of!(Rela64<LittleEndian>, r_info);
            splices.overwrite(at, elf::R_X86_64_NONE.0.to_le_bytes());
        }
        if edits.renames.is_empty() {
            return Ok(());
        }
        let mut growth = Growth::of(self);
        let mut section_of = HashMap::new();
        let section_names = self.header.section_strings_index(LE, self.bytes)?.0;
        for body in &edits.bodies {
            let name = growth.append_string(section_names, &format!(".text.{}", body.name))?;
            let flags = elf::SHF_ALLOC | elf::SHF_EXECINSTR;
            let index =
                growth.add_section(name, elf::SHT_PROGBITS, flags, BODY_ALIGN, body.code.to_vec());
            section_of.insert(body.symbol, (index, body.code.len()));
        }
        let table = self.sections.section(self.symbols.section())?.sh_offset(LE) as usize;
        let names = self.symbols.string_section().0;
        for rename in &edits.renames {
            let mut symbol: Sym64<LittleEndian> =
                *self.symbols.symbol(SymbolIndex(rename.symbol))?;
            if let Some(&(section, size)) = section_of.get(&rename.symbol) {
                // Weak, so that patched objects link together; hidden, so that no library exports it.
                symbol.st_info = SymbolInfo::new(elf::STB_WEAK, elf::STT_FUNC);
                symbol.st_other = symbol.st_other.with_visibility(elf::STV_HIDDEN);
                symbol.st_shndx =
                    U16::new(LE, growth.refer_to_section(rename.symbol, section, section_names)?);
                symbol.st_value = U64::new(LE, 0);
                symbol.st_size = U64::new(LE, size as u64);
            }
            symbol.st_name =
                U32::new(LE, growth.intern(names, &rename.name, &rename.alternatives)?);
            splices.overwrite(table + rename.symbol * size_of_val(&symbol), bytes_of(&symbol));
        }
        growth.finish(splices);
        Ok(())
    }
}

/// The section table being extended, with the new contents of sections that are added or grow.
struct Growth<'e, 'a> {
    elf: &'e Elf<'a>,
    sections: Vec<Section>,
    contents: std::collections::BTreeMap<usize, Vec<u8>>,
    extended_indexes: Option<usize>,
}

impl<'e, 'a> Growth<'e, 'a> {
    fn of(elf: &'e Elf<'a>) -> Self {
        Self {
            elf,
            sections: elf.sections.iter().copied().collect(),
            contents: Default::default(),
            extended_indexes: Some(elf.symbols.shndx_section().0).filter(|index| *index != 0),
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

    fn append_string(&mut self, table: usize, text: &str) -> Result<u32, Refusal> {
        let strings = self.contents_mut(table)?;
        let offset = u32::try_from(strings.len())
            .map_err(|_| Refusal::unsupported("its string table is full"))?;
        strings.extend(text.bytes().chain([0]));
        Ok(offset)
    }

    /// The offset of `name`. If it is new, all of `alternatives` (which include it) are stored.
    fn intern(
        &mut self,
        table: usize,
        name: &str,
        alternatives: &[String],
    ) -> Result<u32, Refusal> {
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

    fn add_section(
        &mut self,
        name: u32,
        kind: elf::SectionType,
        flags: elf::SectionFlags,
        align: u64,
        contents: Vec<u8>,
    ) -> usize {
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
        self.sections.len() - 1
    }

    /// The `st_shndx` for `section`. Past 65,279 the index itself goes into a table of its own.
    fn refer_to_section(
        &mut self,
        symbol: usize,
        section: usize,
        section_names: usize,
    ) -> Result<SymbolSection, Refusal> {
        let short = SymbolSection::new(section as u32);
        if short != elf::SHN_XINDEX {
            return Ok(short);
        }
        let table = match self.extended_indexes {
            Some(table) => table,
            None => {
                let name = self.append_string(section_names, ".symtab_shndx")?;
                let zeros = vec![0; 4 * self.elf.symbols.len()];
                let table =
                    self.add_section(name, elf::SHT_SYMTAB_SHNDX, elf::SectionFlags(0), 4, zeros);
                self.sections[table].sh_link = U32::new(LE, self.elf.symbols.section().0 as u32);
                self.sections[table].sh_entsize = U64::new(LE, 4);
                *self.extended_indexes.insert(table)
            }
        };
        let entry = self.contents_mut(table)?.get_mut(4 * symbol..4 * symbol + 4);
        entry
            .ok_or_else(|| Refusal::malformed("the extended section indexes are cut short"))?
            .copy_from_slice(&(section as u32).to_le_bytes());
        Ok(short)
    }

    fn finish(mut self, splices: &mut Splices) {
        if self.contents.is_empty() {
            return;
        }
        let end = self.elf.bytes.len();
        let mut tail = Vec::new();
        let mut append = |bytes: &[u8]| {
            tail.resize((end + tail.len()).next_multiple_of(8) - end, 0);
            tail.extend_from_slice(bytes);
            U64::new(LE, (end + tail.len() - bytes.len()) as u64)
        };
        for (index, contents) in &self.contents {
            self.sections[*index].sh_offset = append(contents);
            self.sections[*index].sh_size = U64::new(LE, contents.len() as u64);
        }
        let mut header: Header = *self.elf.header;
        let count = self.sections.len();
        let fits = count < usize::from(elf::SHN_LORESERVE);
        header.e_shnum = U16::new(LE, if fits { count as u16 } else { 0 });
        self.sections[0].sh_size = U64::new(LE, if fits { 0 } else { count as u64 });
        header.e_shoff = append(bytes_of_slice(&self.sections));
        // An archive's later members keep their alignment.
        tail.resize(tail.len().next_multiple_of(8), 0);
        splices.overwrite(0, bytes_of(&header));
        splices.insert(end, tail);
    }
}
