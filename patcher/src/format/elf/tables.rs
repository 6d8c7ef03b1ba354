//! An ELF file's tables, for the analysis.

use object::read::elf::{
    CompressionHeader, Crel, FileHeader, Rela, SectionHeader, Sym, SymbolTable,
};
use object::{CompressedData, CompressionFormat, SymbolIndex, elf};

use super::file::{Elf, Header, LE, Section};
use super::unwind;
use crate::format::tables::{
    Flags, LoaderData, RelocationEntry, Role, SectionEntry, Stores, SymbolEntry, SymbolKind,
    Tables, Target, gnu_compressed, text,
};
use crate::format::unit::Budget;
use crate::model::error::Refusal;

impl<'a> Elf<'a> {
    fn symbol_entry(
        &self,
        table: &SymbolTable<'a, Header>,
        index: usize,
    ) -> Result<SymbolEntry<'a>, Refusal> {
        let symbol = table.symbol(SymbolIndex(index))?;
        let name = table.symbol_name(LE, symbol).unwrap_or_default();
        let section = table.symbol_section(LE, symbol, SymbolIndex(index)).ok().flatten();
        let header = section.and_then(|section| self.sections.section(section).ok());
        // All copies of a symbol that the patcher adds mean the same.
        let is_added = name.starts_with(b"rawbuf") && name.contains(&b'.');
        Ok(SymbolEntry {
            name: text(name),
            section: section.map(|section| section.0),
            is_replaceable: !is_added
                && header.is_some_and(|header| super::read::is_replaceable(symbol, header)),
            address: symbol.st_value(LE),
            size: symbol.st_size(LE),
            is_global: symbol.st_bind() != elf::STB_LOCAL,
            kind: match symbol.st_type() {
                elf::STT_SECTION | elf::STT_FILE => SymbolKind::Label,
                elf::STT_TLS => SymbolKind::ThreadLocal,
                elf::STT_GNU_IFUNC => SymbolKind::Ifunc,
                _ => SymbolKind::unless_label(name),
            },
        })
    }

    fn role(&self, section: &Section, name: &str) -> Option<Role> {
        let flags = section.sh_flags(LE);
        let is_thread_local = flags.contains(elf::SHF_TLS);
        // In a linked file, zero-filled thread-local data takes up no addresses.
        let is_absent =
            is_thread_local && section.sh_type(LE) == elf::SHT_NOBITS && !self.is_object();
        if is_absent || !flags.contains(elf::SHF_ALLOC) {
            return None;
        }
        let (is_code, is_writable) =
            (flags.contains(elf::SHF_EXECINSTR), flags.contains(elf::SHF_WRITE));
        Some(Role::of(name, Flags { is_code, is_writable, is_thread_local }))
    }

    /// The entries of a relocation section in any of the three encodings, and whether their addends
    /// are stored in their fields. Any other section has none.
    fn entries_of(
        &self,
        section: &Section,
        budget: &mut Budget,
    ) -> Result<(Vec<Crel>, bool), Refusal> {
        if let Some((entries, _)) = section.rela(LE, self.bytes)? {
            Ok((
                budget
                    .spend(entries)?
                    .iter()
                    .map(|entry| Crel::from_rela(entry, LE, false))
                    .collect(),
                false,
            ))
        } else if let Some((entries, _)) = section.rel(LE, self.bytes)? {
            Ok((
                budget.spend(entries)?.iter().map(|entry| Crel::from_rel(entry, LE)).collect(),
                true,
            ))
        } else if let Some((entries, _)) = section.crel(LE, self.bytes)? {
            budget.spend(section.data(LE, self.bytes)?)?;
            let has_stored_addends = !entries.is_rela();
            Ok((entries.map_while(Result::ok).collect(), has_stored_addends))
        } else {
            Ok((Vec::new(), false))
        }
    }
}

impl<'a> Tables<'a> for Elf<'a> {
    fn section_entries(&self) -> Vec<SectionEntry<'a>> {
        let entry = |section: &'a Section| {
            let name = text(self.sections.section_name(LE, section).unwrap_or_default());
            SectionEntry {
                name,
                address: section.sh_addr(LE),
                size: section.sh_size(LE),
                offset: section.sh_offset(LE) as usize,
                bytes: section.data(LE, self.bytes).ok(),
                role: self.role(section, name),
            }
        };
        self.sections.iter().map(entry).collect()
    }

    fn symbol_entries(&self) -> Vec<SymbolEntry<'a>> {
        let mut tables = vec![self.symbols];
        let dynamic = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM).ok();
        tables.extend(dynamic.filter(|dynamic| dynamic.section() != self.symbols.section()));
        let indexes =
            tables.iter().flat_map(|table| (1..table.len()).map(move |index| (table, index)));
        indexes.filter_map(|(table, index)| self.symbol_entry(table, index).ok()).collect()
    }

    fn relocation_entries(
        &self,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<RelocationEntry<'a>>, Refusal> {
        let (mut found, mut budget) = (Vec::new(), Budget::of(self.bytes));
        for table in self.sections.iter().filter(|table| wanted(table.sh_info(LE) as usize)) {
            let (entries, has_stored_addend) = self.entries_of(table, &mut budget)?;
            for entry in entries.into_iter().filter(|entry| entry.r_sym != 0) {
                let kinds = [
                    (Stores::Address, self.machine.absolute),
                    (Stores::Slot, self.machine.through_slot),
                ];
                let (stores, width) = kinds
                    .into_iter()
                    .find_map(|(stores, known)| {
                        Some((stores, known.iter().find(|known| known.0 == entry.r_type)?.1))
                    })
                    .unwrap_or((Stores::Other, 4));
                found.push(RelocationEntry {
                    section: table.sh_info(LE) as usize,
                    offset: entry.r_offset,
                    symbol: self.symbol_entry(&self.symbols, entry.r_sym as usize)?,
                    stores,
                    width,
                    addend: entry.r_addend,
                    has_stored_addend,
                });
            }
        }
        Ok(found)
    }

    fn loader_data(&self) -> Result<LoaderData<'a>, Refusal> {
        let dynamic = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM)?;
        let resolvers: Vec<_> = self
            .symbol_entries()
            .into_iter()
            .filter(|symbol| symbol.kind == SymbolKind::Ifunc)
            .collect();
        let mut data = LoaderData {
            is_fixed: self.header.e_type(LE) == elf::ET_EXEC,
            ..LoaderData::default()
        };
        for (_, entry, _) in self.dynamic_relocations()? {
            let (kind, addend) = (entry.r_type(LE, false), entry.r_addend(LE));
            let target = match entry.r_sym(LE, false) as usize {
                0 if kind == self.machine.rebased => Target::Address(addend as u64),
                0 if kind == self.machine.resolved => {
                    let names = resolvers
                        .iter()
                        .filter(|symbol| symbol.address == addend as u64)
                        .map(|symbol| symbol.name);
                    Target::Import(
                        names
                            .min_by_key(|name| name.len())
                            .unwrap_or("a function that is chosen at start-up"),
                    )
                }
                0 => Target::ThreadLocal("thread-local data"),
                index => match self.symbol_entry(&dynamic, index) {
                    Ok(symbol) => symbol.target(addend),
                    Err(_) => continue,
                },
            };
            data.pointers.push((entry.r_offset(LE), target));
        }
        if let Some((_, section)) = self.sections.section_by_name(LE, b".eh_frame_hdr")
            && let Some(index) =
                unwind::Index::parse(section.data(LE, self.bytes)?, section.sh_addr(LE))
        {
            data.function_starts = index.entries.iter().map(|entry| entry.code).collect();
        }
        Ok(data)
    }

    fn debug_section(&self, name: &str) -> Option<(usize, CompressedData<'a>)> {
        let Some((index, section)) = self.sections.section_by_name(LE, name.as_bytes()) else {
            let (index, section) =
                self.sections.section_by_name(LE, name.replacen('.', ".z", 1).as_bytes())?;
            return Some((index.0, gnu_compressed(section.data(LE, self.bytes).ok()?)?));
        };
        let bytes = section.data(LE, self.bytes).ok()?;
        let Some((header, ..)) = section.compression(LE, self.bytes).ok()? else {
            return Some((index.0, CompressedData::none(bytes)));
        };
        let format = match header.ch_type(LE) {
            elf::ELFCOMPRESS_ZLIB => CompressionFormat::Zlib,
            elf::ELFCOMPRESS_ZSTD => CompressionFormat::Zstandard,
            _ => return None,
        };
        let data = bytes.get(size_of_val(header)..)?;
        Some((index.0, CompressedData { format, data, uncompressed_size: header.ch_size(LE) }))
    }
}
