//! The dynamic relocations and tags of a linked file.

use std::mem::offset_of;

use object::elf::{self, Rela64};
use object::read::elf::{Dyn, FileHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian, SectionIndex, SymbolIndex};

use super::file::{Elf, LE};
use crate::format::splice::Splices;
use crate::format::unit::{Budget, IfuncSlot, Import, LinkedFunction};
use crate::model::error::Refusal;

type Entry = Rela64<LittleEndian>;

impl<'a> Elf<'a> {
    pub(crate) fn has_symbol(&self, wanted: impl Fn(&[u8]) -> bool) -> bool {
        self.symbols.iter().any(|symbol| self.symbols.symbol_name(LE, symbol).is_ok_and(&wanted))
    }

    /// Whether BOLT has laid the code out anew.
    pub(crate) fn is_bolted(&self) -> bool {
        [".note.bolt_info", ".bolt.org.text"].iter().any(|name| self.section_named(name).is_some())
    }

    /// Whether Go's own linker made the file. A C linker, as cgo needs, adds `.init`.
    pub(crate) fn is_go_without_c(&self) -> bool {
        let has = |name: &str| self.section_named(name).is_some();
        (has(".go.buildinfo") || has(".gopclntab")) && !has(".init")
    }

    pub(crate) fn is_kernel_module(&self) -> bool {
        self.section_named(".gnu.linkonce.this_module").is_some()
    }

    pub(crate) fn needs_libraries(&self) -> Result<bool, Refusal> {
        Ok(self.dynamic_entries()?.iter().any(|entry| entry.d_tag(LE) == elf::DT_NEEDED))
    }

    /// Whether the file has an entry point, and exports no function but `_init` and `_fini`.
    pub(crate) fn is_self_contained_program(&self) -> Result<bool, Refusal> {
        let symbols = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM)?;
        let is_export = |symbol: &elf::Sym64<_>| {
            symbol.st_type() == elf::STT_FUNC
                && !symbol.is_undefined(LE)
                && symbols
                    .symbol_name(LE, symbol)
                    .is_ok_and(|name| name != b"_init" && name != b"_fini")
        };
        Ok(self.header.e_entry(LE) != 0 && !symbols.iter().any(is_export))
    }

    /// Whether the file is linked to musl's shared library. Android's has the same name, but its
    /// files have a note that says so.
    pub(crate) fn needs_musl(&self) -> Result<bool, Refusal> {
        let strings = self.sections.symbols(LE, self.bytes, elf::SHT_DYNSYM)?.strings();
        let is_android = self.section_named(".note.android.ident").is_some();
        let needed =
            self.dynamic_entries()?.iter().filter(|entry| entry.d_tag(LE) == elf::DT_NEEDED);
        Ok(needed.filter_map(|entry| entry.string(LE, strings).ok()).any(|name| {
            name.starts_with(b"libc.musl-")
                || name.starts_with(b"ld-musl-")
                || name == b"libc.so" && !is_android
        }))
    }

    /// Returns the compilers' and the linker's names, if the file has kept them.
    pub(crate) fn comment(&self) -> Option<&'a [u8]> {
        self.section_named(".comment")?.data(LE, self.bytes).ok()
    }

    /// Returns the functions of the full symbol table that other objects of the link could call,
    /// if `wanted` accepts their names. A linker may have made a hidden one local.
    pub(crate) fn shared_functions(
        &self,
        wanted: impl Fn(&[u8]) -> bool,
    ) -> Vec<LinkedFunction<'a>> {
        let functions = self
            .symbols
            .iter()
            .filter(|symbol| symbol.st_type() == elf::STT_FUNC && !symbol.is_undefined(LE));
        let named = functions.filter_map(|symbol| {
            let name = self.symbols.symbol_name(LE, symbol).ok()?;
            let is_shared =
                symbol.st_bind() != elf::STB_LOCAL || symbol.st_visibility() != elf::STV_DEFAULT;
            (is_shared && wanted(name)).then(|| LinkedFunction {
                name,
                address: symbol.st_value(LE),
                len: symbol.st_size(LE),
            })
        });
        named.collect()
    }

    /// Whether `.eh_frame` has a field that leads to `function`, as its unwind entry would.
    pub(crate) fn has_unwind_entry(&self, function: u64) -> bool {
        self.section_named(".eh_frame").is_some_and(|section| {
            let distance = function.wrapping_sub(section.sh_addr(LE)) as u32;
            let fields = section.data(LE, self.bytes).unwrap_or_default().as_chunks().0.iter();
            fields.enumerate().any(|(index, field)| {
                u32::from_le_bytes(*field) == distance.wrapping_sub(4 * index as u32)
            })
        })
    }

    pub(super) fn set_dynamic_value(
        &self,
        entry: usize,
        value: u64,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        let field = std::ptr::from_ref(&self.dynamic_entries()?[entry].d_val);
        splices.overwrite(field.addr() - self.bytes.as_ptr().addr(), value.to_le_bytes());
        Ok(())
    }

    /// Returns each address that a `RELATIVE` or `IRELATIVE` relocation fills, with its addend and
    /// whether that is a resolver.
    pub(crate) fn local_pointers(&self) -> Result<impl Iterator<Item = (u64, u64, bool)>, Refusal> {
        let (rebased, resolved) = (self.machine.rebased, self.machine.resolved);
        Ok(self.dynamic_relocations()?.filter_map(move |(_, entry, _)| {
            let kind = entry.r_type(LE, false);
            [rebased, resolved]
                .contains(&kind)
                .then(|| (entry.r_offset(LE), entry.r_addend(LE) as u64, kind == resolved))
        }))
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
            let kind = relocation.r_type(LE, false);
            let is_plt = kind == self.machine.plt_slot;
            // Any other relocation stays bound to libc's routine, which gives the same result.
            if is_plt || self.machine.pointers.contains(&kind) && relocation.r_addend(LE) == 0 {
                imports.push((known, Import { entry, slot: relocation.r_offset(LE), is_plt }));
            }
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
