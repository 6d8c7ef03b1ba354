//! An object or linked file as memory: sections and symbols at addresses. An object's sections are
//! laid end to end, and its relocations are kept beside the code in place of being applied.

use std::collections::HashMap;
use std::ops::Range;

use object::{
    BinaryFormat, Object, ObjectSection, ObjectSymbol, SectionFlags, SectionIndex, SectionKind,
    SymbolKind,
};

use super::links;
use super::names::demangle;
use crate::arch;
use crate::contents::Located;
use crate::cpu::Arch;
use crate::decode::starts_with_any;
use crate::decode::{Abi, abi};
use crate::error::{Refusal, printable};
use crate::format::Kind;
use crate::libc::Routine;

/// What an operand or a pointer leads to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Target<'a> {
    Address(u64),
    /// A symbol that is defined in another file, or chosen when the program starts.
    Import(&'a str),
    ThreadLocal(&'a str),
}

/// An object's relocation in code.
#[derive(Clone, Copy)]
pub(super) struct Fixup<'a> {
    pub target: Target<'a>,
    /// The instruction is to get the address of a slot that holds the target.
    pub through_slot: bool,
    /// The target is short by the distance from the field to the end of its instruction.
    pub is_from_end: bool,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Use {
    Code,
    /// A linker's jumps to imports.
    Stubs,
    ReadOnly,
    /// Written by the loader, and by nothing after it.
    Pointers,
    Writable,
    ThreadLocal,
}

pub(super) struct Section<'a> {
    pub name: &'a str,
    pub range: Range<u64>,
    /// Empty if it is filled with zeros.
    pub bytes: &'a [u8],
    pub role: Use,
    /// What an address in it is shown less by: in an object, its start.
    pub origin: u64,
}

pub(super) struct Symbol<'a> {
    pub name: &'a str,
    pub address: u64,
    pub size: u64,
    pub is_global: bool,
}

pub(super) struct Image<'a> {
    pub arch: Arch,
    pub abi: Abi,
    pub member: Option<String>,
    pub slice: Option<usize>,
    /// Its addresses are final, so a plain number in code may be one.
    pub is_fixed: bool,
    /// These three are in the order of their addresses.
    pub sections: Vec<Section<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    pub functions: Vec<Range<u64>>,
    /// By the address of the field.
    pub fixups: HashMap<u64, Fixup<'a>>,
    /// What the linker or the loader stores at an address.
    pub pointers: HashMap<u64, Target<'a>>,
}

/// A parsed file, and where each of its sections is taken to lie.
pub(super) struct Layout<'a> {
    pub file: object::File<'a>,
    pub bytes: &'a [u8],
    pub is_object: bool,
    /// What is added to the addresses in each section.
    bases: HashMap<SectionIndex, u64>,
}

impl<'a> Layout<'a> {
    pub(super) fn of(located: &Located<'a>) -> Result<Self, Refusal> {
        let (file, is_object) =
            (object::File::parse(located.bytes)?, located.unit.kind == Kind::Object);
        let (mut bases, mut next) = (HashMap::new(), 1_u64 << 20);
        if is_object && file.format() != BinaryFormat::MachO {
            for section in file.sections().filter(|section| role(section).is_some()) {
                bases.insert(section.index(), next);
                // The gap keeps the end of one from passing for the start of the next.
                next = next.wrapping_add(section.size() & 0xffff_ffff_ffc0).wrapping_add(128);
            }
        }
        Ok(Self { file, bytes: located.bytes, is_object, bases })
    }

    pub(super) fn base(&self, section: SectionIndex) -> u64 {
        self.bases.get(&section).copied().unwrap_or(0)
    }

    pub(super) fn start(&self, section: &object::Section<'a, '_>) -> u64 {
        section.address().wrapping_add(self.base(section.index()))
    }

    /// `None` if it is not defined here.
    pub(super) fn address(&self, symbol: &object::Symbol<'a, '_>) -> Option<u64> {
        Some(symbol.address().wrapping_add(self.base(symbol.section_index()?)))
    }

    /// As in the source: without Mach-O's underscore.
    pub(super) fn name(&self, symbol: &object::Symbol<'a, '_>) -> &'a str {
        let name = symbol.name().unwrap_or_default();
        name.strip_prefix('_').filter(|_| self.file.format() == BinaryFormat::MachO).unwrap_or(name)
    }
}

/// `None` for a section that is not loaded.
pub(super) fn role(section: &object::Section<'_, '_>) -> Option<Use> {
    use object::{elf, pe};
    let name = section.name().unwrap_or_default();
    let starts = |prefixes: &str| starts_with_any(name, prefixes);
    let (is_code, is_writable) = match section.flags() {
        SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(elf::SHF_ALLOC) => {
            (sh_flags.contains(elf::SHF_EXECINSTR), sh_flags.contains(elf::SHF_WRITE))
        }
        SectionFlags::Coff { characteristics }
            if !characteristics.contains(pe::IMAGE_SCN_MEM_DISCARDABLE) =>
        {
            (
                characteristics.contains(pe::IMAGE_SCN_MEM_EXECUTE),
                characteristics.contains(pe::IMAGE_SCN_MEM_WRITE),
            )
        }
        SectionFlags::MachO { flags, .. } => {
            let segment =
                section.segment_name().ok().flatten().filter(|segment| *segment != "__DWARF")?;
            if segment.ends_with("_CONST") {
                return Some(Use::Pointers);
            }
            (
                flags.contains(object::macho::S_ATTR_PURE_INSTRUCTIONS) || name == "__text",
                segment != "__TEXT",
            )
        }
        _ => return None,
    };
    Some(match () {
        () if is_code && starts(".plt .iplt __stub __auth_stubs") => Use::Stubs,
        () if is_code => Use::Code,
        () if !is_writable => Use::ReadOnly,
        () if starts(".tls __thread")
            || matches!(section.kind(), SectionKind::Tls | SectionKind::UninitializedTls) =>
        {
            Use::ThreadLocal
        }
        () if starts(
            ".data.rel.ro .bss.rel.ro .got .dynamic .init_array .fini_array .idata __const __got __la_symbol_ptr __nl_symbol_ptr",
        ) =>
        {
            Use::Pointers
        }
        () => Use::Writable,
    })
}

impl<'a> Image<'a> {
    pub(super) fn of(located: &Located<'a>) -> Result<Self, Refusal> {
        let layout = Layout::of(located)?;
        let (mut image, starts) = Self::read(located, &layout)?;
        image.add_symbols(&layout);
        image.divide_code(starts);
        Ok(image)
    }

    /// Only the sections and what links them, which is much quicker in a large file.
    pub(super) fn without_functions(located: &Located<'a>) -> Result<Self, Refusal> {
        Ok(Self::read(located, &Layout::of(located)?)?.0)
    }

    /// Also gives the starts of the functions that unwind data lists.
    fn read(located: &Located<'a>, layout: &Layout<'a>) -> Result<(Self, Vec<u64>), Refusal> {
        let (file, arch) = (&layout.file, located.unit.arch);
        if located.unit.code.iter().any(|code| code.name.is_none()) {
            return Err(Refusal::unsupported(
                "it has no section headers, as a packed file has none, so its functions cannot be found",
            ));
        }
        let mut sections = Vec::new();
        for section in file.sections().filter(|section| section.size() > 0) {
            // In a linked file, each thread's zeros take no addresses.
            let Some(role) = role(&section)
                .filter(|_| layout.is_object || section.kind() != SectionKind::UninitializedTls)
            else {
                continue;
            };
            let (start, bytes) = (layout.start(&section), section.data()?);
            let len = if matches!(role, Use::Code | Use::Stubs) {
                bytes.len() as u64
            } else {
                section.size()
            };
            let end = start
                .checked_add(len)
                .filter(|end| *end < 1 << 63)
                .ok_or_else(|| Refusal::malformed("a section lies outside memory"))?;
            sections.push(Section {
                name: section.name().unwrap_or_default(),
                range: start..end,
                bytes,
                role,
                origin: layout.base(section.index()),
            });
        }
        sections.sort_by_key(|section| section.range.start);

        let mut image = Self {
            arch,
            abi: abi(arch, located.unit.convention),
            member: located.name.clone(),
            slice: located.slice,
            is_fixed: file.kind() == object::ObjectKind::Executable
                && file.format() == BinaryFormat::Elf,
            sections,
            symbols: Vec::new(),
            functions: Vec::new(),
            fixups: HashMap::new(),
            pointers: HashMap::new(),
        };
        let starts = links::add(layout, &mut image)?;
        Ok((image, starts))
    }

    fn add_symbols(&mut self, layout: &Layout<'a>) {
        let file = &layout.file;
        for symbol in file.symbols().chain(file.dynamic_symbols()) {
            let raw = symbol.name().unwrap_or_default();
            // The assemblers' own labels.
            let is_label = raw.is_empty()
                || raw.starts_with(['$', '.'])
                || file.format() == BinaryFormat::MachO && raw.starts_with("ltmp");
            let is_place =
                matches!(symbol.kind(), SymbolKind::Text | SymbolKind::Data | SymbolKind::Unknown)
                    || layout.is_object && symbol.kind() == SymbolKind::Tls;
            if let Some(address) = layout.address(&symbol).filter(|_| is_place && !is_label) {
                self.symbols.push(Symbol {
                    name: layout.name(&symbol),
                    address,
                    size: symbol.size(),
                    is_global: symbol.is_global(),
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

    fn name_musls_routines(&mut self) {
        for (section, routine) in self
            .sections
            .iter()
            .filter(|section| section.role == Use::Code)
            .flat_map(|section| Routine::ALL.map(|routine| (section, routine)))
        {
            let found = arch::musl_routines(self.arch, section.bytes, routine).into_iter();
            self.symbols.extend(found.map(|at| Symbol {
                name: routine.name(),
                address: section.range.start + at as u64,
                size: 0,
                is_global: true,
            }));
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
            self.section(range.start).is_some_and(|section| section.role == Use::Code)
        };
        self.functions = starts.windows(2).map(|pair| pair[0]..pair[1]).filter(is_code).collect();
    }

    pub(super) fn section(&self, address: u64) -> Option<&Section<'a>> {
        let after = self.sections.partition_point(|section| section.range.start <= address);
        self.sections[..after].last().filter(|section| section.range.contains(&address))
    }

    /// From `address` to the end of its section.
    pub(super) fn bytes_at(&self, address: u64) -> &'a [u8] {
        self.section(address)
            .and_then(|section| section.bytes.get((address - section.range.start) as usize..))
            .unwrap_or_default()
    }

    pub(super) fn function(&self, address: u64) -> Option<Range<u64>> {
        let after = self.functions.partition_point(|function| function.start <= address);
        self.functions[..after].last().filter(|function| function.contains(&address)).cloned()
    }

    /// The best name comes first.
    pub(super) fn symbols_at(&self, address: u64) -> impl Iterator<Item = &Symbol<'a>> {
        let first = self.symbols.partition_point(|symbol| symbol.address < address);
        self.symbols[first..].iter().take_while(move |symbol| symbol.address == address)
    }

    /// What the eight bytes at `address` lead to, if they never change and are a pointer.
    pub(super) fn pointer(&self, address: u64) -> Option<Target<'a>> {
        let section = self.section(address).filter(|section| section.role != Use::Writable)?;
        self.pointers.get(&address).copied().or_else(|| {
            let stored = u64::from_le_bytes(*self.bytes_at(address).first_chunk()?);
            // Where addresses start at 0, a small constant would pass for one.
            let is_plausible = section.role == Use::Pointers || stored >= 1 << 22;
            (is_plausible && self.section(stored).is_some()).then_some(Target::Address(stored))
        })
    }

    /// An address as tools show it.
    pub(super) fn shown(&self, address: u64) -> u64 {
        address.wrapping_sub(self.section(address).map_or(0, |section| section.origin))
    }

    /// A symbol's name, demangled, or else the place.
    pub(super) fn describe(&self, target: Target<'a>) -> String {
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
                        section.role != Use::Code && section.range.contains(&symbol.address)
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
