//! An object or linked file as memory: sections and symbols at addresses. An object's sections are
//! laid end to end, and its relocations are kept beside the code in place of being applied.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::ops::Range;

use super::abi::{Abi, abi};
use super::names::{demangle, is_cold_part};
use super::placement::Placement;
use crate::format::contents::Located;
use crate::format::tables::{Role, Stores, SymbolKind, Target};
use crate::format::{Binary, Kind};
use crate::model::cpu::Arch;
use crate::model::error::{Refusal, printable};
use crate::model::kernel::{KernelRecord, records_in};
use crate::patch::edits::libc::musl;

/// An object's relocation in code.
#[derive(Clone, Copy)]
pub(crate) struct Fixup<'a> {
    pub target: Target<'a>,
    /// The address of the symbol, without the addend, if it is defined here.
    pub symbol: Option<u64>,
    /// The instruction is to get the address of a slot that holds the target.
    pub through_slot: bool,
    /// The field counts from the end of its instruction, so the bytes from the field to there
    /// must be added to the target.
    pub is_from_end: bool,
}

pub(crate) struct PlacedSection<'a> {
    pub name: &'a str,
    pub range: Range<u64>,
    /// The section's contents, which are empty if it is zero-filled.
    pub bytes: &'a [u8],
    pub role: Role,
    /// Its offset in the file.
    pub offset: usize,
    /// What [`Placement`] has added to its addresses. Reports subtract that again.
    pub shift: u64,
}

pub(crate) struct PlacedSymbol<'a> {
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
    pub is_global: bool,
    /// Whether its code only chooses the function that has this name, when the program starts.
    pub is_resolver: bool,
}

impl<'a> PlacedSymbol<'a> {
    /// A global symbol of which only the address is known.
    fn at(name: &'a str, address: u64) -> Self {
        Self { name, address, size: 0, is_global: true, is_resolver: false }
    }
}

pub(crate) struct Image<'a> {
    pub arch: Arch,
    pub abi: Abi,
    pub member: Option<String>,
    pub slice: Option<usize>,
    /// Whether the image is loaded at a fixed address, so that a plain number in code may be an
    /// address.
    pub is_fixed: bool,
    /// Sections, symbols and functions are in the order of their addresses.
    pub sections: Vec<PlacedSection<'a>>,
    pub symbols: Vec<PlacedSymbol<'a>>,
    pub functions: Vec<Range<u64>>,
    /// An object's relocations in code, by the address of the field.
    pub fixups: HashMap<u64, Fixup<'a>>,
    /// What the linker or the loader stores at an address.
    pub pointers: BTreeMap<u64, Target<'a>>,
    /// Whether read-only data may hold pointers that are not among `pointers`.
    pub has_plain_pointers: bool,
    /// An object's relocations in data that store a distance from their own address.
    pub distances: HashMap<u64, Target<'a>>,
    /// The extents of the symbols, in order and without overlaps.
    pub objects: Vec<Range<u64>>,
    /// The addresses of AArch64's mapping symbols `$d`.
    pub data_marks: BTreeSet<u64>,
    /// The weak symbols, for which a link may choose another definition.
    pub weak_names: BTreeSet<&'a str>,
    /// The kernels' records, by their addresses.
    pub kernel_records: BTreeMap<u64, KernelRecord>,
}

/// Returns the sections that are loaded into memory, sorted by address.
fn loaded_sections<'a>(placement: &Placement<'a>) -> Result<Vec<PlacedSection<'a>>, Refusal> {
    let mut sections = Vec::new();
    for (position, entry) in
        placement.sections.iter().enumerate().filter(|(_, entry)| entry.size > 0)
    {
        let Some(role) = entry.role else { continue };
        let bytes = entry.bytes.ok_or_else(|| Refusal::malformed("a section is cut short"))?;
        let len =
            if matches!(role, Role::Code | Role::Stubs) { bytes.len() as u64 } else { entry.size };
        let end = entry.address.checked_add(len).filter(|end| *end < 1 << 63);
        let end = end.ok_or_else(|| Refusal::malformed("a section lies outside memory"))?;
        let shift = placement.shift(position);
        sections.push(PlacedSection {
            name: entry.name,
            range: entry.address..end,
            bytes,
            role,
            offset: entry.offset,
            shift,
        });
    }
    sections.sort_by_key(|section| section.range.start);
    Ok(sections)
}

impl<'a> Image<'a> {
    pub(crate) fn of(located: &Located<'a>) -> Result<Self, Refusal> {
        let placement = Placement::of(located);
        let (mut image, starts) = Self::read(located, &placement)?;
        image.add_symbols(located, &placement);
        image.divide_code(starts);
        for section in image.sections.iter().filter(|section| section.role == Role::Code) {
            let records = records_in(image.arch, section.bytes)?.into_iter();
            image
                .kernel_records
                .extend(records.map(|(at, record)| (section.range.start + at as u64, record)));
        }
        image.divide_data(matches!(located.binary, Binary::Elf(_)));
        Ok(image)
    }

    /// Reads the sections and relocations but does not look for functions, which is much quicker in
    /// a large file.
    pub(super) fn without_functions(located: &Located<'a>) -> Result<Self, Refusal> {
        Ok(Self::read(located, &Placement::of(located))?.0)
    }

    /// Returns an image without functions, and the function starts that its unwind data lists.
    fn read(located: &Located<'a>, placement: &Placement<'a>) -> Result<(Self, Vec<u64>), Refusal> {
        if located.unit.code.iter().any(|code| code.name.is_none()) {
            return Err(Refusal::unsupported(
                "it has no section headers, as a packed file has none, so its functions cannot be found",
            ));
        }
        let mut image = Self {
            arch: located.unit.arch,
            abi: abi(located.unit.arch, located.unit.convention),
            member: located.name.clone(),
            slice: located.slice,
            is_fixed: false,
            sections: loaded_sections(placement)?,
            symbols: Vec::new(),
            functions: Vec::new(),
            fixups: HashMap::new(),
            pointers: BTreeMap::new(),
            has_plain_pointers: false,
            distances: HashMap::new(),
            objects: Vec::new(),
            data_marks: BTreeSet::new(),
            weak_names: BTreeSet::new(),
            kernel_records: BTreeMap::new(),
        };
        if located.unit.kind == Kind::Object {
            image.add_relocations(located, placement)?;
            return Ok((image, Vec::new()));
        }
        let data = located.binary.tables().loader_data()?;
        image.is_fixed = data.is_fixed;
        image.has_plain_pointers = data.is_fixed || matches!(located.binary, Binary::Coff(_));
        image.pointers.extend(data.pointers);
        let exports = data.exports.into_iter();
        image.symbols.extend(exports.map(|(name, address)| PlacedSymbol::at(name, address)));
        Ok((image, data.function_starts))
    }

    /// Turns an object's relocations into fixups where they lie in code, and else into pointers.
    fn add_relocations(
        &mut self,
        located: &Located<'a>,
        placement: &Placement<'a>,
    ) -> Result<(), Refusal> {
        let is_loaded = |section: usize| {
            placement.sections.get(section).is_some_and(|section| section.role.is_some())
        };
        for relocation in located.binary.tables().relocation_entries(&is_loaded)? {
            let section = &placement.sections[relocation.section];
            let (at, is_code) =
                (section.address.wrapping_add(relocation.offset), section.role == Some(Role::Code));
            // On AArch64 a field in code is a whole instruction, and what it adds stays inside the symbol.
            let field = if self.arch == Arch::AArch64 && is_code { &[] } else { self.bytes_at(at) };
            let mut target = placement.place(relocation.symbol).target(relocation.addend(field));
            let mut through_slot = relocation.stores == Stores::Slot;
            // COFF names the slot of an import like this.
            if let Target::Import(name) = target
                && let Some(imported) = name.strip_prefix("__imp_")
            {
                (target, through_slot) = (Target::Import(imported), true);
            }
            if is_code {
                let is_from_end = self.arch == Arch::X86_64
                    && relocation.stores != Stores::Address
                    && relocation.width != 8;
                let symbol =
                    relocation.symbol.section.map(|_| placement.place(relocation.symbol).address);
                self.fixups.insert(at, Fixup { target, symbol, through_slot, is_from_end });
            }
            // Code may have a pool of pointers beside it.
            if relocation.stores == Stores::Address && relocation.width == 8 {
                self.pointers.insert(at, target);
            } else if !is_code && relocation.stores == Stores::Other {
                self.distances.insert(at, target);
            }
        }
        Ok(())
    }

    fn add_symbols(&mut self, located: &Located<'a>, placement: &Placement<'a>) {
        for symbol in located.binary.tables().symbol_entries() {
            let has_address = match symbol.kind {
                SymbolKind::Ordinary | SymbolKind::Ifunc => true,
                // In a linked file, such a symbol's value is an offset in each thread's block, not
                // an address.
                SymbolKind::ThreadLocal => located.unit.kind == Kind::Object,
                SymbolKind::Label => false,
            };
            if symbol.name == "$d" {
                self.data_marks.insert(placement.place(symbol).address);
            }
            if symbol.is_replaceable {
                self.weak_names.insert(symbol.name);
            }
            if has_address && symbol.section.is_some() && !symbol.name.is_empty() {
                let address = placement.place(symbol).address;
                self.symbols.push(PlacedSymbol {
                    name: symbol.name,
                    address,
                    size: symbol.size,
                    is_global: symbol.is_global,
                    is_resolver: symbol.kind == SymbolKind::Ifunc,
                });
            }
        }
        if self.symbols.is_empty() {
            self.name_musls_routines();
        }
        self.symbols.sort_by_key(|symbol| {
            (symbol.address, !symbol.is_global, symbol.name.starts_with('_'), symbol.name)
        });
        self.symbols.dedup_by_key(|symbol| (symbol.address, symbol.name));
    }

    /// A stripped static program has no symbols, so musl's routines are known by their bytes.
    fn name_musls_routines(&mut self) {
        for section in self.sections.iter().filter(|section| section.role == Role::Code) {
            for found in musl::by_bytes(self.arch, section.bytes, section.range.start) {
                self.symbols.push(PlacedSymbol::at(found.routine.name, found.address));
            }
        }
    }

    /// Cuts all code into functions: at `starts`, and at each symbol that is not inside another.
    fn divide_code(&mut self, mut starts: Vec<u64>) {
        let mut covered_to = 0;
        for symbol in &self.symbols {
            if symbol.address >= covered_to || symbol.size > 0 {
                covered_to = symbol.address.saturating_add(symbol.size);
                starts.extend([symbol.address, covered_to]);
            }
        }
        starts.extend(
            self.sections.iter().flat_map(|section| [section.range.start, section.range.end]),
        );
        starts.sort_unstable();
        starts.dedup();
        let is_code = |range: &Range<u64>| {
            self.section(range.start).is_some_and(|section| section.role == Role::Code)
        };
        self.functions = starts.windows(2).map(|pair| pair[0]..pair[1]).filter(is_code).collect();
    }

    /// Finds the extent of each symbol. In a format without sizes, it ends where the next one starts.
    fn divide_data(&mut self, has_sizes: bool) {
        for (index, symbol) in self.symbols.iter().enumerate() {
            let Some(section) = self.section(symbol.address) else { continue };
            let next = self.symbols.get(index + 1).map_or(u64::MAX, |next| next.address);
            let end = section.range.end.min(if has_sizes {
                symbol.address.saturating_add(symbol.size)
            } else {
                next
            });
            match self.objects.last_mut() {
                Some(last) if symbol.address < last.end => last.end = last.end.max(end),
                _ if symbol.address < end => self.objects.push(symbol.address..end),
                _ => {}
            }
        }
    }

    /// Whether the code at `address` is a part of another function, with which it shares all registers.
    pub(crate) fn is_fragment(&self, address: u64) -> bool {
        self.function(address).is_some_and(|function| {
            function.start != address
                || self.symbols_at(address).any(|symbol| {
                    is_cold_part(symbol.name) || symbol.name.starts_with("OUTLINED_FUNCTION")
                })
        })
    }

    pub(crate) fn section(&self, address: u64) -> Option<&PlacedSection<'a>> {
        let after = self.sections.partition_point(|section| section.range.start <= address);
        self.sections[..after].last().filter(|section| section.range.contains(&address))
    }

    /// Returns the bytes from `address` to the end of its section, or none if no section holds it.
    pub(crate) fn bytes_at(&self, address: u64) -> &'a [u8] {
        self.section(address)
            .and_then(|section| section.bytes.get((address - section.range.start) as usize..))
            .unwrap_or_default()
    }

    pub(crate) fn function(&self, address: u64) -> Option<Range<u64>> {
        let after = self.functions.partition_point(|function| function.start <= address);
        self.functions[..after].last().filter(|function| function.contains(&address)).cloned()
    }

    /// Returns the kernel record of the function that holds `address`, and where that record is.
    pub(crate) fn kernel_record(&self, address: u64) -> Option<(u64, &KernelRecord)> {
        self.kernel_records.range(self.function(address)?).next().map(|(at, record)| (*at, record))
    }

    /// Returns the symbols at `address`: global ones first, and then those without a leading
    /// underscore.
    pub(crate) fn symbols_at(&self, address: u64) -> impl Iterator<Item = &PlacedSymbol<'a>> {
        let first = self.symbols.partition_point(|symbol| symbol.address < address);
        self.symbols[first..].iter().take_while(move |symbol| symbol.address == address)
    }

    /// Returns the target of the pointer at `address`, if those eight bytes are read-only and hold
    /// one.
    pub(crate) fn pointer(&self, address: u64) -> Option<Target<'a>> {
        let section = self.section(address).filter(|section| section.role != Role::Writable)?;
        self.pointers.get(&address).copied().or_else(|| {
            let stored = u64::from_le_bytes(*self.bytes_at(address).first_chunk()?);
            // In an image whose addresses start at 0, a small constant could be mistaken for a
            // pointer.
            let is_plausible = section.role == Role::Pointers || stored >= 1 << 22;
            (is_plausible && self.section(stored).is_some()).then_some(Target::Address(stored))
        })
    }

    /// Returns `address` as a disassembler shows it, without the shift that [`Placement`] added.
    pub(crate) fn shown(&self, address: u64) -> u64 {
        address.wrapping_sub(self.section(address).map_or(0, |section| section.shift))
    }

    /// Returns the demangled name of the symbol at `target`, or else its section and address.
    pub(crate) fn describe(&self, target: Target<'a>) -> String {
        let address = match target {
            Target::Import(name) | Target::ThreadLocal(name) => {
                return printable(demangle(name).as_bytes());
            }
            Target::Address(address) => address,
        };
        let before =
            self.symbols[..self.symbols.partition_point(|symbol| symbol.address <= address)].last();
        let section = self.section(address);
        let holder =
            before.and_then(|symbol| self.symbols_at(symbol.address).next()).filter(|symbol| {
                let is_unsized = symbol.size == 0
                    && section.is_some_and(|section| {
                        section.role != Role::Code && section.range.contains(&symbol.address)
                    });
                is_unsized || address - symbol.address < symbol.size.max(1)
            });
        printable(
            match (holder, section) {
                (Some(symbol), _) => demangle(symbol.name),
                (None, Some(section)) => format!("{} {:#x}", section.name, self.shown(address)),
                (None, None) => format!("{address:#x}"),
            }
            .as_bytes(),
        )
    }
}
