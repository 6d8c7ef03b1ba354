//! 64-bit little-endian ELF.

mod define;
mod growth;
mod linked;
mod read;
mod segment;
mod unwind;

use object::LittleEndian;
use object::elf::{self, FileHeader64, SectionHeader64};
use object::read::elf::{FileHeader, SectionTable, SymbolTable};

use crate::cpu::Arch;
use crate::error::Refusal;

type Header = FileHeader64<LittleEndian>;
type Section = SectionHeader64<LittleEndian>;
const LE: LittleEndian = LittleEndian;

pub(crate) struct Elf<'a> {
    bytes: &'a [u8],
    header: &'a Header,
    arch: Arch,
    sections: SectionTable<'a, Header>,
    /// The full symbol table or, in a stripped file, the dynamic one.
    symbols: SymbolTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let unsupported = |what: &str| {
            Refusal::unsupported(format!("it is {what}; rawbuf patches 64-bit x86-64 ELF"))
        };
        match bytes {
            [_, _, _, _, 1, ..] => return Err(unsupported("32-bit ELF")),
            [_, _, _, _, _, 2, ..] => return Err(unsupported("big-endian ELF")),
            _ => {}
        }
        let header = Header::parse(bytes)?;
        let arch = match header.e_machine(LE) {
            elf::EM_X86_64 => Arch::X86_64,
            elf::EM_AARCH64 => return Err(unsupported("ELF for AArch64")),
            elf::EM_RISCV => return Err(unsupported("ELF for RISC-V")),
            elf::EM_PPC64 => return Err(unsupported("ELF for PowerPC")),
            elf::EM_LOONGARCH => return Err(unsupported("ELF for LoongArch")),
            other => return Err(unsupported(&format!("ELF for machine {}", other.0))),
        };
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
        Ok(Self { bytes, header, arch, sections, symbols })
    }

    fn is_object(&self) -> bool {
        self.header.e_type(LE) == elf::ET_REL
    }
}
