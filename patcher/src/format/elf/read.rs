//! The code, symbols and relocations of an ELF file.

use std::ops::Range;

use object::elf::{self, Rela64};
use object::read::elf::{Dyn, FileHeader, ProgramHeader, Rela, SectionHeader, Sym};
use object::{LittleEndian, SectionIndex, SymbolIndex};

use super::file::{Elf, LE, Section};
use super::machine::NO_RELOCATION;
use crate::format::binary::entry_at;
use crate::format::unit::{Budget, Code, Function, Kind, Symbol, Unit, is_bitcode_section};
use crate::model::error::Refusal;
use crate::model::linkage::{Addressing, Constant, Referent, Relocation};
use crate::model::record::Convention;

fn is_code(section: &Section) -> bool {
    section.sh_type(LE) == elf::SHT_PROGBITS && section.sh_flags(LE).contains(elf::SHF_EXECINSTR)
}

/// Whether the link may prefer a definition that means something else. All copies of a COMDAT symbol mean the same.
pub(super) fn is_replaceable(symbol: &elf::Sym64<LittleEndian>, section: &Section) -> bool {
    symbol.st_bind() == elf::STB_WEAK && !section.sh_flags(LE).contains(elf::SHF_GROUP)
}

impl<'a> Elf<'a> {
    pub(crate) fn unit(&self, wanted: &dyn Fn(&[u8]) -> bool) -> Result<Unit<'a>, Refusal> {
        let has_bitcode = self.is_object()
            && self
                .sections
                .iter()
                .filter_map(|section| self.sections.section_name(LE, section).ok())
                .any(is_bitcode_section);
        Ok(Unit {
            format: "ELF",
            arch: self.machine.arch,
            convention: Convention::Standard,
            kind: self.kind()?,
            code: self.code()?,
            has_bitcode,
            symbols: self.global_symbols(wanted)?,
        })
    }

    fn kind(&self) -> Result<Kind, Refusal> {
        match self.header.e_type(LE) {
            elf::ET_REL => return Ok(Kind::Object),
            elf::ET_EXEC => return Ok(Kind::Executable),
            _ => {}
        }
        let is_executable = self.dynamic_entries()?.iter().any(|entry| {
            entry.d_tag(LE) == elf::DT_FLAGS_1 && entry.d_val(LE) & elf::DF_1_PIE.0 != 0
        });
        Ok(if is_executable { Kind::Executable } else { Kind::SharedLibrary })
    }

    pub(super) fn dynamic_entries(&self) -> Result<&'a [elf::Dyn64<LittleEndian>], Refusal> {
        let segment = self
            .header
            .program_headers(LE, self.bytes)?
            .iter()
            .find(|segment| segment.p_type(LE) == elf::PT_DYNAMIC);
        // A split debug file keeps the segments' headers without their contents.
        Ok(segment.and_then(|segment| segment.dynamic(LE, self.bytes).ok()?).unwrap_or_default())
    }

    fn code(&self) -> Result<Vec<Code<'a>>, Refusal> {
        let mut code = Vec::new();
        for section in self.sections.iter().filter(|section| is_code(section)) {
            let name = self.sections.section_name(LE, section)?;
            code.push(Code {
                name: Some(name),
                offset: section.sh_offset(LE) as usize,
                address: section.sh_addr(LE),
                align: section.sh_addralign(LE),
                bytes: section.data(LE, self.bytes)?,
                is_comdat: section.sh_flags(LE).contains(elf::SHF_GROUP)
                    || name.starts_with(b".gnu.linkonce."),
            });
        }
        if self.sections.is_empty() {
            for segment in self.header.program_headers(LE, self.bytes)? {
                if segment.p_type(LE) == elf::PT_LOAD && segment.p_flags(LE).contains(elf::PF_X) {
                    code.push(Code {
                        name: None,
                        offset: segment.p_offset(LE) as usize,
                        address: segment.p_vaddr(LE),
                        align: 1,
                        bytes: segment
                            .data(LE, self.bytes)
                            .map_err(|_| Refusal::malformed("a segment is cut short"))?,
                        is_comdat: false,
                    });
                }
            }
        }
        Ok(code)
    }

    fn global_symbols(&self, wanted: &dyn Fn(&[u8]) -> bool) -> Result<Vec<Symbol<'a>>, Refusal> {
        let mut found = Vec::new();
        for (index, symbol) in self.symbols.enumerate() {
            if symbol.st_bind() == elf::STB_LOCAL || !(self.is_object() || symbol.is_undefined(LE))
            {
                continue;
            }
            let name = self.symbols.symbol_name(LE, symbol)?;
            if wanted(name)
                && let Ok(name) = str::from_utf8(name)
            {
                found.push(Symbol { index: index.0, name, is_defined: !symbol.is_undefined(LE) });
            }
        }
        Ok(found)
    }

    /// Returns the function symbols. Assembly may give a function no type, so global symbols
    /// without one count too. A symbol without a size gets an empty range.
    pub(crate) fn functions(&self) -> impl Iterator<Item = Function<'a>> {
        self.symbols.enumerate().filter_map(|(index, symbol)| {
            let is_global = symbol.st_bind() != elf::STB_LOCAL;
            if symbol.st_type() != elf::STT_FUNC
                && !(is_global && symbol.st_type() == elf::STT_NOTYPE)
            {
                return None;
            }
            let section = self.symbols.symbol_section(LE, symbol, index).ok()??;
            let section = self.sections.section(section).ok().filter(|section| is_code(section))?;
            let base = if self.is_object() { 0 } else { section.sh_addr(LE) };
            let start =
                symbol.st_value(LE).checked_sub(base)?.checked_add(section.sh_offset(LE))?;
            let end = start.checked_add(symbol.st_size(LE))?;
            Some(Function {
                name: self.symbols.symbol_name(LE, symbol).ok()?,
                range: start as usize..end as usize,
                is_global,
                is_comdat: section.sh_flags(LE).contains(elf::SHF_GROUP),
            })
        })
    }

    /// Returns the names of an object's COMDAT code sections that refer to a symbol which `wanted`
    /// accepts. `wanted` gets the symbol's index and, if it is defined, the file range of its
    /// section.
    pub(crate) fn comdat_users(
        &self,
        wanted: impl Fn(usize, Option<Range<usize>>) -> bool,
    ) -> Vec<&'a [u8]> {
        let section_range = |index: SymbolIndex| {
            let section =
                self.symbols.symbol_section(LE, self.symbols.symbol(index).ok()?, index).ok()??;
            let (start, len) = self.sections.section(section).ok()?.file_range(LE)?;
            Some(start as usize..start.saturating_add(len) as usize)
        };
        let mut budget = Budget::of(self.bytes);
        let user = |section: &Section| {
            let entries = budget.spend(section.rela(LE, self.bytes).ok()??.0).ok()?;
            let target = self.sections.section(SectionIndex(section.sh_info(LE) as usize)).ok()?;
            let mut symbols = entries.iter().map(|entry| entry.r_sym(LE, false) as usize);
            let is_user = is_code(target)
                && target.sh_flags(LE).contains(elf::SHF_GROUP)
                && symbols.any(|symbol| wanted(symbol, section_range(SymbolIndex(symbol))));
            is_user.then(|| self.sections.section_name(LE, target).ok())?
        };
        self.sections.iter().filter_map(user).collect()
    }

    /// An object's relocations against the symbols that `wanted` accepts, in loaded sections.
    pub(crate) fn relocations(
        &self,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Relocation>, Refusal> {
        let (mut found, mut budget) = (Vec::new(), Budget::of(self.bytes));
        for section in self.sections.iter() {
            match section.sh_type(LE) {
                elf::SHT_CREL => {
                    return Err(Refusal::unsupported(
                        "it has CREL relocations, which rawbuf cannot rewrite; compile it without --crel",
                    ));
                }
                elf::SHT_REL => {
                    return Err(Refusal::unsupported(
                        "it has REL relocations, where RELA is the rule",
                    ));
                }
                _ => {}
            }
            let Some((entries, _)) = section.rela(LE, self.bytes)? else { continue };
            let target = self.sections.section(SectionIndex(section.sh_info(LE) as usize))?;
            if !target.sh_flags(LE).contains(elf::SHF_ALLOC) {
                continue;
            }
            for (position, entry) in budget.spend(entries)?.iter().enumerate() {
                let symbol = entry.r_sym(LE, false) as usize;
                if !wanted(symbol) || entry.r_type(LE, false) == NO_RELOCATION {
                    continue;
                }
                if entry.r_offset(LE).saturating_add(4) > target.sh_size(LE) {
                    return Err(Refusal::malformed("a relocation lies outside its section"));
                }
                let offset = target.sh_offset(LE).saturating_add(entry.r_offset(LE)) as usize;
                found.push(Relocation {
                    symbol,
                    offset,
                    field: is_code(target).then_some(offset),
                    addressing: self.addressing(entry),
                    entry: section.sh_offset(LE) as usize + position * size_of_val(entry),
                });
            }
        }
        Ok(found)
    }

    pub(crate) fn constant(&self, relocation: &Relocation) -> Option<Constant> {
        let entry: &Rela64<LittleEndian> = entry_at(self.bytes, relocation.entry)?;
        let &(_, field) =
            self.machine.constants.iter().find(|known| known.0 == entry.r_type(LE, false))?;
        let index = SymbolIndex(relocation.symbol);
        let symbol = self.symbols.symbol(index).ok()?;
        let section =
            self.sections.section(self.symbols.symbol_section(LE, symbol, index).ok()??).ok()?;
        let flags = section.sh_flags(LE);
        if !flags.contains(elf::SHF_ALLOC) || flags.contains(elf::SHF_WRITE) {
            return None;
        }
        let (start, len) = section.file_range(LE)?;
        Some(Constant {
            section: start as usize..start.checked_add(len)? as usize,
            align: section.sh_addralign(LE),
            offset: (symbol.st_value(LE) as i64).checked_add(entry.r_addend(LE))?,
            field,
        })
    }

    pub(crate) fn referent(&self, relocation: &Relocation) -> Option<Referent<'a>> {
        let index = SymbolIndex(relocation.symbol);
        let symbol = self.symbols.symbol(index).ok()?;
        let section = self.symbols.symbol_section(LE, symbol, index).ok()?;
        let section = section.and_then(|section| self.sections.section(section).ok());
        let name = match (self.symbols.symbol_name(LE, symbol).ok()?, section) {
            (b"", Some(section)) => self.sections.section_name(LE, section).ok()?,
            (name, _) => name,
        };
        // An indirect function's symbol is the resolver that chooses it.
        let is_open = symbol.st_type() == elf::STT_GNU_IFUNC
            || section.is_none_or(|section| is_replaceable(symbol, section));
        Some(Referent { name, is_open })
    }

    fn addressing(&self, entry: &Rela64<LittleEndian>) -> Addressing {
        // Only an addend of -4 makes the distance count from the end of the four-byte field.
        if entry.r_addend(LE) != -4 {
            return Addressing::Other;
        }
        let kind = entry.r_type(LE, false);
        // The instruction's opcode must precede the field, in the same section.
        match entry.r_offset(LE) {
            1.. if self.machine.relative.contains(&kind) => Addressing::Relative,
            2.. if self.machine.relative_to_slot.contains(&kind) => Addressing::RelativeToSlot,
            _ => Addressing::Other,
        }
    }
}
