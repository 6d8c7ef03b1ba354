//! A Mach-O file's tables, for the analysis.

use object::macho::{self, Nlist64, RelocationInfo};
use object::read::macho::{Nlist, Section as _, Segment};
use object::{CompressedData, LittleEndian, SymbolIndex};

use super::file::{LE, MachO, Section};
use super::read::{addend_of, file_range};
use crate::format::tables::{
    Flags, LoaderData, RelocationEntry, Role, SectionEntry, Stores, SymbolEntry, SymbolKind,
    Tables, Target, gnu_compressed, text,
};
use crate::format::unit::{Budget, Kind};
use crate::model::cpu::Arch;
use crate::model::error::Refusal;

/// Linkers write two or three sections of pointers to imports.
const MOST_POINTER_SECTIONS: usize = 16;

const LONGEST_SECTION_NAME: usize = 16;

/// What a relocation stores, and the addend that its type implies. `None` for the first of a pair
/// that subtracts one symbol from another.
fn meaning(arch: Arch, info: &RelocationInfo) -> Option<(Stores, i64)> {
    let stores = match (arch, info.r_type) {
        (Arch::X86_64, macho::X86_64_RELOC_SUBTRACTOR)
        | (Arch::AArch64, macho::ARM64_RELOC_SUBTRACTOR) => return None,
        (Arch::X86_64, macho::X86_64_RELOC_UNSIGNED)
        | (Arch::AArch64, macho::ARM64_RELOC_UNSIGNED)
            if !info.r_pcrel =>
        {
            Stores::Address
        }
        (Arch::X86_64, macho::X86_64_RELOC_GOT | macho::X86_64_RELOC_GOT_LOAD)
        | (
            Arch::AArch64,
            macho::ARM64_RELOC_GOT_LOAD_PAGE21 | macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12,
        ) => Stores::Slot,
        _ => Stores::Other,
    };
    if arch != Arch::X86_64 || !info.r_pcrel {
        return Some((stores, 0));
    }
    // A distance counts from the instruction's end, which an immediate may put after the field's.
    let immediate = match info.r_type {
        macho::X86_64_RELOC_SIGNED_1 => 1,
        macho::X86_64_RELOC_SIGNED_2 => 2,
        macho::X86_64_RELOC_SIGNED_4 => 4,
        _ => 0,
    };
    Some((stores, -(1 << info.r_length) - immediate))
}

impl<'a> MachO<'a> {
    fn role(&self, section: &Section) -> Option<Role> {
        let (name, segment, kind) =
            (text(section.name()), section.segment_name(), section.section_type(LE));
        // In a linked file, zero-filled thread-local data takes up no addresses.
        if segment == b"__DWARF"
            || kind == macho::S_THREAD_LOCAL_ZEROFILL && self.kind != Kind::Object
        {
            return None;
        }
        if segment.ends_with(b"_CONST") {
            return Some(Role::Pointers);
        }
        let flags = Flags {
            is_code: section.flags(LE).contains(macho::S_ATTR_PURE_INSTRUCTIONS)
                || name == "__text",
            is_writable: segment != b"__TEXT",
            is_thread_local: [macho::S_THREAD_LOCAL_REGULAR, macho::S_THREAD_LOCAL_ZEROFILL]
                .contains(&kind),
        };
        Some(Role::of(name, flags))
    }

    fn symbol_entry(&self, symbol: &Nlist64<LittleEndian>) -> SymbolEntry<'a> {
        const THREAD_LOCAL: [macho::SectionType; 3] = [
            macho::S_THREAD_LOCAL_REGULAR,
            macho::S_THREAD_LOCAL_ZEROFILL,
            macho::S_THREAD_LOCAL_VARIABLES,
        ];
        let stored_name = symbol.name(LE, self.symbols.strings()).unwrap_or_default();
        let section =
            if symbol.is_definition() { usize::from(symbol.n_sect).checked_sub(1) } else { None };
        let own_section = section.and_then(|section| self.sections.get(section));
        let kind = if stored_name.starts_with(b"ltmp") {
            SymbolKind::Label
        } else if own_section
            .is_some_and(|own_section| THREAD_LOCAL.contains(&own_section.section_type(LE)))
        {
            SymbolKind::ThreadLocal
        } else {
            SymbolKind::unless_label(stored_name)
        };
        SymbolEntry {
            name: text(self.name_of(symbol).unwrap_or_default()),
            section,
            address: symbol.n_value(LE),
            size: 0,
            is_global: symbol.n_type.contains(macho::N_EXT),
            is_replaceable: super::read::is_replaceable(symbol),
            kind,
        }
    }

    fn symbol_at(&self, index: u32) -> Result<SymbolEntry<'a>, Refusal> {
        Ok(self.symbol_entry(self.symbols.symbol(SymbolIndex(index as usize))?))
    }
}

/// Returns where a word leads if it is a chained fixup. A number may pass for one, which can only
/// fail a gate.
fn chained_target(word: u64, text_start: u64) -> Option<Target<'static>> {
    let (is_bind, unused, target) = (word >> 63 == 1, word >> 36 & 0x7fff, word & ((1 << 36) - 1));
    match (is_bind, unused) {
        (true, 0) => Some(Target::Import("a symbol of another file")),
        // Newer files count from the start of the image.
        (false, 0) if target >= 1 << 9 => Some(Target::Address(if target < text_start {
            text_start.wrapping_add(target)
        } else {
            target
        })),
        _ => None,
    }
}

impl<'a> Tables<'a> for MachO<'a> {
    fn section_entries(&self) -> Vec<SectionEntry<'a>> {
        let entry = |section: &&'a Section| SectionEntry {
            name: text(section.name()),
            address: section.addr(LE),
            size: section.size(LE),
            offset: file_range(section).start,
            bytes: self.bytes.get(file_range(section)),
            role: self.role(section),
        };
        self.sections.iter().map(entry).collect()
    }

    fn symbol_entries(&self) -> Vec<SymbolEntry<'a>> {
        self.symbols
            .iter()
            .filter(|symbol| !symbol.is_stab())
            .map(|symbol| self.symbol_entry(symbol))
            .collect()
    }

    fn relocation_entries(
        &self,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<RelocationEntry<'a>>, Refusal> {
        let (mut found, mut budget) = (Vec::new(), Budget::of(self.bytes));
        for (section, header) in
            self.sections.iter().enumerate().filter(|(section, _)| wanted(*section))
        {
            let mut pending_addend = 0;
            for entry in budget.spend(header.relocations(LE, self.bytes)?)? {
                let info = entry.info(LE);
                if self.is_addend(&info) {
                    pending_addend = addend_of(&info);
                    continue;
                }
                let Some((stores, implied)) = meaning(self.arch, &info) else { continue };
                let explicit = std::mem::take(&mut pending_addend);
                // A relocation against a section already has the right address in its field.
                if info.r_extern {
                    found.push(RelocationEntry {
                        section,
                        offset: info.r_address.into(),
                        symbol: self.symbol_at(info.r_symbolnum)?,
                        stores,
                        width: 1 << info.r_length,
                        addend: explicit + implied,
                        has_stored_addend: explicit == 0,
                    });
                }
            }
        }
        Ok(found)
    }

    fn loader_data(&self) -> Result<LoaderData<'a>, Refusal> {
        let (mut data, mut indirect_symbols, mut text_start) = (LoaderData::default(), &[][..], 0);
        for command in &self.commands {
            if let Some((segment, _)) = command.segment_64()? {
                if segment.name() == b"__TEXT" {
                    text_start = segment.vmaddr(LE);
                }
            } else if let Some(groups) = command.dysymtab()? {
                let table = self.bytes.get(groups.indirectsymoff.get(LE) as usize..);
                indirect_symbols = table.unwrap_or_default().as_chunks::<4>().0;
            } else if command.cmd() == macho::LC_FUNCTION_STARTS {
                let table = command.data::<macho::LinkeditDataCommand<LittleEndian>>()?;
                data.function_starts.extend(
                    table.function_starts(LE, self.bytes, text_start)?.map_while(Result::ok),
                );
            }
        }
        if self.commands.iter().any(|command| command.cmd() == macho::LC_DYLD_CHAINED_FIXUPS) {
            for section in self
                .section_entries()
                .into_iter()
                .filter(|section| section.role == Some(Role::Pointers))
                .take(MOST_POINTER_SECTIONS)
            {
                let words = (0..).step_by(8).zip(section.bytes.unwrap_or_default().as_chunks().0);
                let pointer = |(offset, word): (u64, &[u8; 8])| {
                    Some((
                        section.address.wrapping_add(offset),
                        chained_target(u64::from_le_bytes(*word), text_start)?,
                    ))
                };
                data.pointers.extend(words.filter_map(pointer));
            }
        }
        let kinds = [macho::S_LAZY_SYMBOL_POINTERS, macho::S_NON_LAZY_SYMBOL_POINTERS];
        let of_pointers =
            self.sections.iter().filter(|section| kinds.contains(&section.section_type(LE)));
        for section in of_pointers.take(MOST_POINTER_SECTIONS) {
            let indexes = indirect_symbols.iter().skip(section.reserved1.get(LE) as usize);
            for (slot, index) in (0..section.size(LE) / 8).zip(indexes) {
                if let Ok(symbol) = self.symbol_at(u32::from_le_bytes(*index)) {
                    data.pointers.push((section.addr(LE).wrapping_add(8 * slot), symbol.target(0)));
                }
            }
        }
        Ok(data)
    }

    fn debug_section(&self, name: &str) -> Option<(usize, CompressedData<'a>)> {
        let find = |prefix: &str| {
            let mut name = name.replacen('.', prefix, 1);
            name.truncate(LONGEST_SECTION_NAME);
            let position =
                self.sections.iter().position(|section| section.name() == name.as_bytes())?;
            Some((position, self.bytes.get(file_range(self.sections[position]))?))
        };
        match find("__") {
            Some((position, bytes)) => Some((position, CompressedData::none(bytes))),
            None => {
                find("__z").and_then(|(position, bytes)| Some((position, gnu_compressed(bytes)?)))
            }
        }
    }
}
