//! The code, symbols and relocations of a Mach-O file. Names lose the underscore that C gives them.

use std::ops::Range;

use object::LittleEndian;
use object::macho::{self, Nlist64};
use object::read::macho::{Nlist, Section as _};

use super::file::{LE, MachO, Section};
use crate::format::binary::{cut_at_successors, entry_at, offset_in, rest_of, stored_addend};
use crate::format::unit::{Budget, Code, Function, Kind, Symbol, Unit};
use crate::model::cpu::Arch;
use crate::model::error::Refusal;
use crate::model::linkage::{Addressing, Constant, Field, Referent, Relocation};
use crate::model::record::Convention;

fn is_code(section: &Section) -> bool {
    let flags = section.flags(LE);
    flags.contains(macho::S_ATTR_PURE_INSTRUCTIONS)
        || flags.contains(macho::S_ATTR_SOME_INSTRUCTIONS)
}

pub(super) fn file_range(section: &Section) -> Range<usize> {
    let (start, len) = section.file_range(LE, section.offset(LE).into()).unwrap_or_default();
    start as usize..start.saturating_add(len) as usize
}

/// The signed 24 bits that an `ARM64_RELOC_ADDEND` adds to the entry after it.
pub(super) fn addend_of(info: &macho::RelocationInfo) -> i64 {
    i64::from((info.r_symbolnum << 8) as i32 >> 8)
}

/// Whether the link may prefer a definition that means something else. With both flags, the symbol is an inline
/// function or a constant whose copies all mean the same.
pub(super) fn is_replaceable(symbol: &Nlist64<LittleEndian>) -> bool {
    let flags = symbol.n_desc(LE);
    flags.contains(macho::N_WEAK_DEF) && !flags.contains(macho::N_WEAK_REF)
}

impl<'a> MachO<'a> {
    pub(super) fn name_of(&self, symbol: &Nlist64<LittleEndian>) -> Result<&'a [u8], Refusal> {
        let name = symbol.name(LE, self.symbols.strings())?;
        Ok(name.strip_prefix(b"_").unwrap_or(name))
    }

    pub(crate) fn unit(&self, wanted: &dyn Fn(&[u8]) -> bool) -> Result<Unit<'a>, Refusal> {
        let mut code = Vec::new();
        for &section in self.sections.iter().filter(|section| is_code(section)) {
            let range = file_range(section);
            code.push(Code {
                name: Some(section.name()),
                offset: range.start,
                address: section.addr(LE),
                align: 1 << section.align(LE).min(31),
                bytes: self
                    .bytes
                    .get(range)
                    .ok_or_else(|| Refusal::malformed("a section is cut short"))?,
                is_comdat: false,
            });
        }
        let mut symbols = Vec::new();
        for (index, symbol) in self.symbols.iter().enumerate() {
            let is_defined = !symbol.is_undefined() || symbol.n_value(LE) != 0;
            if symbol.is_stab()
                || !symbol.n_type.contains(macho::N_EXT)
                || is_defined && self.kind != Kind::Object
            {
                continue;
            }
            let name = self.name_of(symbol)?;
            if wanted(name)
                && let Ok(name) = str::from_utf8(name)
            {
                symbols.push(Symbol { index, name, is_defined });
            }
        }
        let is_bitcode =
            |section: &&Section| section.name() == b"__bitcode" && section.size(LE) > 1;
        Ok(Unit {
            format: "Mach-O",
            arch: self.arch,
            convention: Convention::Standard,
            kind: self.kind,
            code,
            has_bitcode: self.kind == Kind::Object && self.sections.iter().any(is_bitcode),
            symbols,
        })
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = Function<'a>> + use<'a> {
        let functions =
            self.symbols.iter().filter(|symbol| symbol.is_definition()).filter_map(|symbol| {
                let section = self.sections.get(usize::from(symbol.n_sect).checked_sub(1)?)?;
                // The assembler's own labels.
                let is_temporary =
                    matches!(symbol.name(LE, self.symbols.strings()).ok()?, [b'l' | b'L', ..]);
                let is_global = symbol.n_type.contains(macho::N_EXT);
                (is_code(section) && (is_global || !is_temporary)).then_some(Function {
                    name: self.name_of(symbol).ok()?,
                    range: rest_of(
                        file_range(section),
                        symbol.n_value(LE).checked_sub(section.addr(LE))?,
                    )?,
                    is_global,
                    is_comdat: self.kind == Kind::Object
                        && symbol.n_desc(LE).contains(macho::N_WEAK_DEF),
                })
            });
        cut_at_successors(functions.collect()).into_iter()
    }

    pub(super) fn is_addend(&self, info: &macho::RelocationInfo) -> bool {
        self.arch == Arch::AArch64 && info.r_type == macho::ARM64_RELOC_ADDEND
    }

    pub(crate) fn constant(&self, relocation: &Relocation) -> Option<Constant> {
        let info_at = |offset| {
            Some(entry_at::<macho::Relocation<LittleEndian>>(self.bytes, offset)?.info(LE))
        };
        let info = info_at(relocation.entry)?;
        let own_section = self
            .sections
            .iter()
            .find(|section| file_range(section).contains(&relocation.offset))?;
        // Against a section, the field holds the distance between the addresses in this object.
        let (number, origin) = if info.r_extern {
            let symbol = self
                .symbols
                .iter()
                .nth(relocation.symbol)
                .filter(|symbol| symbol.is_definition())?;
            (usize::from(symbol.n_sect), symbol.n_value(LE))
        } else {
            (
                info.r_symbolnum as usize,
                own_section.addr(LE).wrapping_add(u64::from(info.r_address) + 4),
            )
        };
        let explicit_addend = || {
            let has_earlier = relocation.entry > own_section.reloff(LE) as usize;
            let before = if has_earlier {
                info_at(relocation.entry - size_of::<macho::Relocation<LittleEndian>>())
            } else {
                None
            };
            before.filter(|before| self.is_addend(before)).map_or(0, |before| addend_of(&before))
        };
        let (field, addend) = match (self.arch, info.r_type) {
            (
                Arch::X86_64,
                macho::X86_64_RELOC_BRANCH
                | macho::X86_64_RELOC_SIGNED
                | macho::X86_64_RELOC_SIGNED_1
                | macho::X86_64_RELOC_SIGNED_2
                | macho::X86_64_RELOC_SIGNED_4,
            ) => (Field::Distance, stored_addend(self.bytes, relocation.offset)? - 4),
            (Arch::AArch64, macho::ARM64_RELOC_BRANCH26) => (Field::Branch, explicit_addend()),
            (Arch::AArch64, macho::ARM64_RELOC_PAGE21) => {
                (Field::Page { is_added: false }, explicit_addend())
            }
            (Arch::AArch64, macho::ARM64_RELOC_PAGEOFF12) => {
                (Field::InPage { is_added: false }, explicit_addend())
            }
            _ => return None,
        };
        let section = self.sections.get(number.checked_sub(1)?)?;
        if section.segment_name() != b"__TEXT" {
            return None;
        }
        Some(Constant {
            section: file_range(section),
            align: 1 << section.align(LE).min(31),
            offset: (origin.wrapping_sub(section.addr(LE)) as i64).checked_add(addend)?,
            field,
        })
    }

    pub(crate) fn referent(&self, relocation: &Relocation) -> Option<Referent<'a>> {
        let info =
            entry_at::<macho::Relocation<LittleEndian>>(self.bytes, relocation.entry)?.info(LE);
        if !info.r_extern {
            let section = self.sections.get((info.r_symbolnum as usize).checked_sub(1)?)?;
            return Some(Referent { name: section.name(), is_open: false });
        }
        let symbol = self.symbols.iter().nth(relocation.symbol)?;
        let is_open = !symbol.is_definition() || is_replaceable(symbol);
        Some(Referent { name: self.name_of(symbol).ok()?, is_open })
    }

    /// Returns an object's relocations against the symbols that `wanted` accepts. A relocation
    /// against a section has the symbol index `usize::MAX`.
    pub(crate) fn relocations(
        &self,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Relocation>, Refusal> {
        let (mut found, mut budget) = (Vec::new(), Budget::of(self.bytes));
        for section in
            self.sections.iter().filter(|section| !section.flags(LE).contains(macho::S_ATTR_DEBUG))
        {
            let range = file_range(section);
            for entry in budget.spend(section.relocations(LE, self.bytes)?)? {
                let info = entry.info(LE);
                let symbol = if info.r_extern { info.r_symbolnum as usize } else { usize::MAX };
                // An addend only adds to the entry that follows it.
                if !wanted(symbol) || self.is_addend(&info) {
                    continue;
                }
                if info.r_address as usize >= range.len() {
                    return Err(Refusal::malformed("a relocation lies outside its section"));
                }
                let addressing = match (self.arch, info.r_type) {
                    (Arch::X86_64, macho::X86_64_RELOC_BRANCH | macho::X86_64_RELOC_SIGNED) => {
                        Addressing::Relative
                    }
                    (Arch::X86_64, macho::X86_64_RELOC_GOT | macho::X86_64_RELOC_GOT_LOAD) => {
                        Addressing::RelativeToSlot
                    }
                    _ => Addressing::Other,
                };
                found.push(Relocation {
                    symbol,
                    offset: range.start + info.r_address as usize,
                    field: is_code(section).then_some(range.start + info.r_address as usize),
                    addressing,
                    entry: offset_in(self.bytes, entry),
                });
            }
        }
        Ok(found)
    }
}
