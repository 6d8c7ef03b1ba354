//! 64-bit little-endian ELF.

mod define;
mod growth;
mod guard;
mod linked;
mod machine;
mod read;
mod segment;
#[cfg(feature = "decode")]
mod tables;
mod unwind;

use object::LittleEndian;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionTable, SymbolTable};

pub(crate) use guard::GuardPlace;

use super::foreign;
use crate::support::error::Refusal;

type Header = FileHeader64<LittleEndian>;
type Section = SectionHeader64<LittleEndian>;
const LE: LittleEndian = LittleEndian;

pub(crate) struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    machine: &'static machine::Machine,
    sections: SectionTable<'a, Header>,
    /// The full symbol table or, in a stripped file, the dynamic one.
    symbols: SymbolTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Refusal> {
        match bytes {
            [_, _, _, _, 1, ..] => return Err(foreign("32-bit ELF")),
            [_, _, _, _, _, 2, ..] => return Err(foreign("big-endian ELF")),
            _ => {}
        }
        let header = Header::parse(bytes)?;
        let machine = machine::of(header.e_machine(LE))
            .map_err(|name| foreign(&format!("ELF for {name}")))?;
        if ![elf::ET_REL, elf::ET_EXEC, elf::ET_DYN].contains(&header.e_type(LE)) {
            return Err(Refusal::unsupported(
                "it is a core dump or another ELF file that holds no program",
            ));
        }
        let sections = header.sections(LE, bytes)?;
        let mut symbols = sections.symbols(LE, bytes, elf::SHT_SYMTAB)?;
        if symbols.is_empty() {
            symbols = sections.symbols(LE, bytes, elf::SHT_DYNSYM)?;
        }
        Ok(Self { bytes, header, machine, sections, symbols })
    }

    fn is_object(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }
}
