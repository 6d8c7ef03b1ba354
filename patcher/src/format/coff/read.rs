//! The code, symbols and relocations of a COFF object or PE image.

use std::ops::Range;

use object::pe::{self, ImageSectionHeader};

use super::file::{Coff, Header, LE};
use crate::format::binary::{cut_at_successors, entry_at, offset_in, rest_of, stored_addend};
use crate::format::unit::{Code, Function, Kind, Symbol, Unit};
use crate::model::cpu::Arch;
use crate::model::error::Refusal;
use crate::model::linkage::{Addressing, Constant, Field, Referent, Relocation};
use crate::model::record::Convention;

fn is_code(section: &ImageSectionHeader) -> bool {
    let flags = section.characteristics.get(LE);
    flags.contains(pe::IMAGE_SCN_MEM_EXECUTE) || flags.contains(pe::IMAGE_SCN_CNT_CODE)
}

impl<'a> Coff<'a> {
    pub(super) fn file_range(&self, section: &ImageSectionHeader) -> Range<usize> {
        if section.pointer_to_raw_data.get(LE) == 0 {
            return 0..0;
        }
        let (start, len) = match self.header {
            Header::Image { .. } => section.pe_file_range(),
            _ => section.coff_file_range().unwrap_or_default(),
        };
        start as usize..(start as usize).saturating_add(len as usize)
    }

    pub(crate) fn unit(&self, wanted: &dyn Fn(&[u8]) -> bool) -> Result<Unit<'a>, Refusal> {
        let name = |section: &'a ImageSectionHeader| {
            section.name(self.strings).unwrap_or(section.raw_name())
        };
        let base = self.image_base();
        let mut code = Vec::new();
        for (section, is_comdat) in
            self.sections.iter().zip(&self.is_comdat).filter(|pair| is_code(pair.0))
        {
            let range = self.file_range(section);
            code.push(Code {
                name: Some(name(section)),
                offset: range.start,
                address: base.wrapping_add(section.virtual_address.get(LE).into()),
                align: section.coff_alignment(),
                bytes: self
                    .bytes
                    .get(range)
                    .ok_or_else(|| Refusal::malformed("a section is cut short"))?,
                is_comdat: *is_comdat && self.kind() == Kind::Object,
            });
        }
        let is_object = self.kind() == Kind::Object;
        let symbols = self
            .symbols
            .iter()
            .filter(|symbol| is_object && symbol.is_global && wanted(symbol.name));
        let symbols = symbols.filter_map(|symbol| {
            let name = str::from_utf8(symbol.name).ok()?;
            Some(Symbol { index: symbol.index, name, is_defined: !symbol.is_undefined })
        });
        Ok(Unit {
            format: if is_object { "COFF" } else { "PE" },
            arch: self.arch,
            convention: if self.arch == Arch::X86_64 {
                Convention::Win64
            } else {
                Convention::Standard
            },
            kind: self.kind(),
            code,
            has_bitcode: is_object
                && self.sections.iter().map(name).any(crate::format::unit::is_bitcode_section),
            symbols: symbols.collect(),
        })
    }

    pub(crate) fn functions(&self) -> impl Iterator<Item = Function<'a>> + use<'a> {
        let functions = self.symbols.iter().filter(|symbol| {
            symbol.is_global || symbol.is_function && symbol.class == pe::IMAGE_SYM_CLASS_STATIC
        });
        let functions = functions.filter_map(|symbol| {
            let section =
                self.sections.section(symbol.section?).ok().filter(|section| is_code(section))?;
            Some(Function {
                name: symbol.name,
                range: rest_of(self.file_range(section), symbol.value.into())?,
                is_global: symbol.is_global,
                is_comdat: self.is_comdat[symbol.section?.0 - 1] && self.kind() == Kind::Object,
            })
        });
        cut_at_successors(functions.collect()).into_iter()
    }

    pub(crate) fn constant(&self, relocation: &Relocation) -> Option<Constant> {
        let entry: &pe::ImageRelocation = entry_at(self.bytes, relocation.entry)?;
        let (field, addend) = match (self.arch, entry.typ.get(LE)) {
            (Arch::X86_64, kind) => {
                // The types from `REL32` on count from 0 to 5 bytes after the field's end.
                let after =
                    kind.0.checked_sub(pe::IMAGE_REL_AMD64_REL32.0).filter(|after| *after <= 5)?;
                (
                    Field::Distance,
                    stored_addend(self.bytes, relocation.offset)? - 4 - i64::from(after),
                )
            }
            (Arch::AArch64, pe::IMAGE_REL_ARM64_PAGEBASE_REL21) => {
                (Field::Page { is_added: true }, 0)
            }
            (
                Arch::AArch64,
                pe::IMAGE_REL_ARM64_PAGEOFFSET_12A | pe::IMAGE_REL_ARM64_PAGEOFFSET_12L,
            ) => (Field::InPage { is_added: true }, 0),
            (Arch::AArch64, pe::IMAGE_REL_ARM64_BRANCH26) => (Field::Branch, 0),
            (Arch::AArch64, _) => return None,
        };
        let symbol = self.symbol(relocation.symbol)?;
        let section = self.sections.section(symbol.section?).ok()?;
        if section.characteristics.get(LE).contains(pe::IMAGE_SCN_MEM_WRITE) {
            return None;
        }
        Some(Constant {
            section: self.file_range(section),
            align: section.coff_alignment(),
            offset: i64::from(symbol.value) + addend,
            field,
        })
    }

    pub(crate) fn referent(&self, relocation: &Relocation) -> Option<Referent<'a>> {
        // A weak external has no section either.
        let symbol = self.symbol(relocation.symbol)?;
        Some(Referent { name: symbol.name, is_open: symbol.section.is_none() })
    }

    pub(crate) fn relocations(
        &self,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Relocation>, Refusal> {
        let (mut found, mut budget) = (Vec::new(), crate::format::unit::Budget::of(self.bytes));
        for section in self.sections.iter() {
            if section.characteristics.get(LE).contains(pe::IMAGE_SCN_MEM_DISCARDABLE) {
                continue;
            }
            let range = self.file_range(section);
            for entry in budget.spend(section.coff_relocations(self.bytes)?)? {
                let (symbol, offset) = (entry.symbol().0, entry.virtual_address.get(LE) as usize);
                if !wanted(symbol) {
                    continue;
                }
                if offset >= range.len() {
                    return Err(Refusal::malformed("a relocation lies outside its section"));
                }
                let is_relative =
                    self.arch == Arch::X86_64 && entry.typ.get(LE) == pe::IMAGE_REL_AMD64_REL32;
                found.push(Relocation {
                    symbol,
                    offset: range.start + offset,
                    field: is_code(section).then_some(range.start + offset),
                    addressing: if is_relative { Addressing::Relative } else { Addressing::Other },
                    entry: offset_in(self.bytes, entry),
                });
            }
        }
        Ok(found)
    }
}
