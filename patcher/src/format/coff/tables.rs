//! The tables of a COFF object or a PE image, for the analysis.

use object::CompressedData;
use object::pe::{self, ImageNtHeaders64, ImageSectionHeader};
use object::read::pe::{DataDirectories, Import};

use super::file::{Coff, CoffSymbol, Header, LE};
use crate::format::tables::{
    Flags, LoaderData, RelocationEntry, Role, SectionEntry, Stores, SymbolEntry, SymbolKind,
    Tables, Target, text,
};
use crate::format::unit::Budget;
use crate::model::cpu::Arch;
use crate::model::error::Refusal;

/// What a relocation stores, the length of its field, and the addend that its type implies.
fn meaning(arch: Arch, entry: &pe::ImageRelocation) -> (Stores, usize, i64) {
    match (arch, entry.typ.get(LE)) {
        (Arch::X86_64, pe::IMAGE_REL_AMD64_ADDR64)
        | (Arch::AArch64, pe::IMAGE_REL_ARM64_ADDR64) => (Stores::Address, 8, 0),
        (Arch::X86_64, pe::IMAGE_REL_AMD64_ADDR32)
        | (Arch::AArch64, pe::IMAGE_REL_ARM64_ADDR32) => (Stores::Address, 4, 0),
        (Arch::X86_64, pe::IMAGE_REL_AMD64_SECREL)
        | (Arch::AArch64, pe::IMAGE_REL_ARM64_SECREL) => (Stores::SectionOffset, 4, 0),
        (Arch::X86_64, pe::IMAGE_REL_AMD64_ADDR32NB) => (Stores::Other, 4, 0),
        // The types from `REL32` on count from 0 to 5 bytes after the field's end.
        (Arch::X86_64, kind) => match kind.0.checked_sub(pe::IMAGE_REL_AMD64_REL32.0) {
            Some(after @ 0..=5) => (Stores::Other, 4, -4 - i64::from(after)),
            _ => (Stores::Other, 0, 0),
        },
        (Arch::AArch64, _) => (Stores::Other, 0, 0),
    }
}

impl<'a> Coff<'a> {
    fn address(&self, relative: u32) -> u64 {
        self.image_base().wrapping_add(relative.into())
    }

    fn symbol_entry(&self, symbol: &CoffSymbol<'a>) -> SymbolEntry<'a> {
        let is_global = symbol.is_global || symbol.class == pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL;
        let is_place =
            is_global || symbol.class == pe::IMAGE_SYM_CLASS_STATIC && !symbol.is_section;
        let section = symbol.section.and_then(|section| self.sections.section(section).ok());
        let start = section.map_or(0, |section| self.address(section.virtual_address.get(LE)));
        SymbolEntry {
            name: text(symbol.name),
            // COFF counts sections from 1.
            section: symbol.section.map(|section| section.0 - 1),
            address: start.wrapping_add(symbol.value.into()),
            size: symbol.size.into(),
            is_global,
            is_replaceable: symbol.class == pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL,
            kind: if is_place { SymbolKind::unless_label(symbol.name) } else { SymbolKind::Label },
        }
    }

    /// Adds each slot of the import address table to `data`. Returns `None` if the table is
    /// damaged.
    fn add_imports(
        &self,
        directories: DataDirectories<'a>,
        data: &mut LoaderData<'a>,
    ) -> Option<()> {
        let Ok(Some(table)) = directories.import_table(self.bytes, &self.sections) else {
            return Some(());
        };
        for descriptor in table.descriptors().ok()?.map_while(Result::ok) {
            let slots = descriptor.first_thunk.get(LE);
            let names = match descriptor.original_first_thunk.get(LE) {
                0 => slots,
                names => names,
            };
            let (mut thunks, mut slot) = (table.thunks(names).ok()?, self.address(slots));
            while let Ok(Some(thunk)) = thunks.next::<ImageNtHeaders64>() {
                // Descriptors that all share one table must not make a small file take long.
                if data.pointers.len() == self.bytes.len() {
                    return None;
                }
                let name = match table.import::<ImageNtHeaders64>(thunk) {
                    Ok(Import::Name(_, name)) => text(name),
                    _ => "an import without a name",
                };
                data.pointers.push((slot, Target::Import(name)));
                slot = slot.wrapping_add(8);
            }
        }
        Some(())
    }

    fn add_exports(&self, directories: DataDirectories<'a>, data: &mut LoaderData<'a>) {
        let Ok(Some(table)) = directories.export_table(self.bytes, &self.sections) else { return };
        for (name, index) in table.name_iter() {
            if let (Ok(name), Ok(address)) =
                (table.name_from_pointer(name), table.address_by_index(index))
            {
                data.exports.push((text(name), self.address(address)));
            }
        }
    }

    /// Reads the functions' addresses from `.pdata`. A chained entry describes a later part of a
    /// function, and is skipped.
    fn function_starts(&self) -> Option<Vec<u64>> {
        const CHAINED: u8 = 4 << 3;
        let (_, section) = self.sections.section_by_name(self.strings, b".pdata")?;
        let word =
            |entry: &[u8], at: usize| Some(u32::from_le_bytes(*entry.get(at..)?.first_chunk()?));
        let is_chained = |entry: &[u8]| {
            let info = word(entry, 8).and_then(|info| self.sections.pe_data_at(self.bytes, info));
            info.and_then(<[u8]>::first).is_some_and(|flags| flags & CHAINED != 0)
        };
        let entries = self
            .bytes
            .get(self.file_range(section))?
            .chunks(if self.arch == Arch::X86_64 { 12 } else { 8 });
        let starts = entries.filter(|entry| !is_chained(entry)).filter_map(|entry| word(entry, 0));
        Some(starts.map(|start| self.address(start)).collect())
    }
}

impl<'a> Tables<'a> for Coff<'a> {
    fn section_entries(&self) -> Vec<SectionEntry<'a>> {
        let entry = |section: &'a ImageSectionHeader| {
            let name = text(section.name(self.strings).unwrap_or_default());
            let has = |flag| section.characteristics.get(LE).contains(flag);
            let flags = Flags {
                is_code: has(pe::IMAGE_SCN_MEM_EXECUTE),
                is_writable: has(pe::IMAGE_SCN_MEM_WRITE),
                is_thread_local: false,
            };
            let size = match self.header {
                Header::Image { .. } => section.virtual_size,
                _ => section.size_of_raw_data,
            };
            let range = self.file_range(section);
            SectionEntry {
                name,
                address: self.address(section.virtual_address.get(LE)),
                size: size.get(LE).into(),
                offset: range.start,
                bytes: self.bytes.get(range),
                role: (!has(pe::IMAGE_SCN_MEM_DISCARDABLE)).then(|| Role::of(name, flags)),
            }
        };
        self.sections.iter().map(entry).collect()
    }

    fn symbol_entries(&self) -> Vec<SymbolEntry<'a>> {
        self.symbols.iter().map(|symbol| self.symbol_entry(symbol)).collect()
    }

    fn relocation_entries(
        &self,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<RelocationEntry<'a>>, Refusal> {
        let (mut found, mut budget) = (Vec::new(), Budget::of(self.bytes));
        for (section, header) in
            self.sections.iter().enumerate().filter(|(section, _)| wanted(*section))
        {
            for entry in budget.spend(header.coff_relocations(self.bytes)?)? {
                let symbol = self.symbol(entry.symbol().0);
                let symbol =
                    symbol.ok_or_else(|| Refusal::malformed("a relocation names no symbol"))?;
                let (stores, width, addend) = meaning(self.arch, entry);
                found.push(RelocationEntry {
                    section,
                    offset: entry.virtual_address.get(LE).into(),
                    symbol: self.symbol_entry(symbol),
                    stores,
                    width,
                    addend,
                    has_stored_addend: true,
                });
            }
        }
        Ok(found)
    }

    fn loader_data(&self) -> Result<LoaderData<'a>, Refusal> {
        let mut data = LoaderData::default();
        if let Header::Image { directories, .. } = self.header
            && self.add_imports(directories, &mut data).is_some()
        {
            self.add_exports(directories, &mut data);
            // Symbols divide the code better, where there are any.
            if self.symbols.is_empty() {
                data.function_starts = self.function_starts().unwrap_or_default();
            }
        }
        Ok(data)
    }

    fn debug_section(&self, name: &str) -> Option<(usize, CompressedData<'a>)> {
        let (index, section) = self.sections.section_by_name(self.strings, name.as_bytes())?;
        Some((index.0 - 1, CompressedData::none(self.bytes.get(self.file_range(section))?)))
    }
}
