//! The dynamic relocations of a linked file.

use std::mem::offset_of;

use object::elf::{self, Rela64};
use object::read::elf::{Dyn, Rela, SectionHeader, Sym};
use object::{LittleEndian, SectionIndex, SymbolIndex};

use super::{Elf, LE};
use crate::format::{Budget, IfuncSlot, Import};
use crate::support::error::Refusal;
use crate::support::splice::Splices;

type Entry = Rela64<LittleEndian>;

impl<'a> Elf<'a> {
    pub(crate) fn has_symbol(&self, wanted: impl Fn(&[u8]) -> bool) -> bool {
        self.symbols.iter().any(|symbol| self.symbols.symbol_name(LE, symbol).is_ok_and(&wanted))
    }

    pub(crate) fn needs_libraries(&self) -> Result<bool, Refusal> {
        Ok(self.dynamic_entries()?.iter().any(|entry| entry.d_tag(LE) == elf::DT_NEEDED))
    }

    /// Every relocation that the loader applies, with its offset and its symbol table.
    pub(super) fn dynamic_relocations(
        &self,
    ) -> Result<impl Iterator<Item = (usize, &'a Entry, SectionIndex)>, Refusal> {
        let (mut tables, mut budget) = (Vec::new(), Budget::of(self.bytes));
        for section in
            self.sections.iter().filter(|section| section.sh_flags(LE).contains(elf::SHF_ALLOC))
        {
            if let Some((entries, symbols)) = section.rela(LE, self.bytes)? {
                tables.push((section.sh_offset(LE) as usize, (budget.spend(entries)?, symbols)));
            }
        }
        Ok(tables.into_iter().flat_map(|(start, (entries, symbols))| {
            entries
                .iter()
                .enumerate()
                .map(move |(index, entry)| (start + index * size_of::<Entry>(), entry, symbols))
        }))
    }

    /// The relocations that bind an undefined symbol which `identify` knows.
    pub(crate) fn imports<T>(
        &self,
        identify: impl Fn(&[u8]) -> Option<T>,
    ) -> Result<Vec<(T, Import)>, Refusal> {
        let symbols = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM)?;
        let mut imports = Vec::new();
        for (entry, relocation, table) in self.dynamic_relocations()? {
            let index = relocation.r_sym(LE, false) as usize;
            if index == 0 || table != symbols.section() {
                continue;
            }
            let symbol = symbols.symbol(SymbolIndex(index))?;
            let Some(known) = identify(symbols.symbol_name(LE, symbol)?) else { continue };
            if !symbol.is_undefined(LE) {
                continue;
            }
            let plt_slot = match relocation.r_type(LE, false) {
                kind if kind == self.machine.plt_slot => Some(relocation.r_offset(LE)),
                kind if self.machine.pointers.contains(&kind) && relocation.r_addend(LE) == 0 => {
                    None
                }
                // Any other relocation stays bound to libc's routine, which gives the same result.
                _ => continue,
            };
            imports.push((known, Import { entry, plt_slot }));
        }
        Ok(imports)
    }

    fn address_of(&self, kind: elf::SymbolType, name: &str) -> Option<u64> {
        let mut of_kind = self.symbols.iter().filter(|symbol| symbol.st_type() == kind);
        of_kind
            .find(|symbol| self.symbols.symbol_name(LE, symbol) == Ok(name.as_bytes()))
            .map(|symbol| symbol.st_value(LE))
    }

    pub(crate) fn function_address(&self, name: &str) -> Option<u64> {
        self.address_of(elf::STT_FUNC, name)
    }

    /// The address of the resolver of the IFUNC symbol `name`.
    pub(crate) fn resolver_address(&self, name: &str) -> Option<u64> {
        self.address_of(elf::STT_GNU_IFUNC, name)
    }

    pub(crate) fn ifunc_slots(&self) -> Result<Vec<IfuncSlot>, Refusal> {
        let resolved = self
            .dynamic_relocations()?
            .filter(|(_, relocation, _)| relocation.r_type(LE, false) == self.machine.resolved);
        Ok(resolved
            .map(|(entry, relocation, _)| IfuncSlot {
                entry,
                address: relocation.r_offset(LE),
                resolver: relocation.r_addend(LE) as u64,
            })
            .collect())
    }

    /// Turns the relocation at `entry` into a `RELATIVE` one that stores `address`.
    pub(crate) fn point_relocation_at(&self, entry: usize, address: u64, splices: &mut Splices) {
        splices.overwrite(
            entry + offset_of!(Entry, r_info),
            u64::from(self.machine.rebased.0).to_le_bytes(),
        );
        self.set_resolver(entry, address, splices);
    }

    /// Sets the addend, which for an IFUNC relocation is the resolver.
    pub(crate) fn set_resolver(&self, entry: usize, address: u64, splices: &mut Splices) {
        splices.overwrite(entry + offset_of!(Entry, r_addend), address.to_le_bytes());
    }
}
