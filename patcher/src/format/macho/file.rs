//! A parsed file, and its sections.

use object::LittleEndian;
use object::macho::{self, MachHeader64, Section64};
use object::read::macho::{LoadCommandData, MachHeader, Segment, SymbolTable};

use crate::format::unit::Kind;
use crate::model::cpu::Arch;
use crate::model::error::Refusal;

pub(super) type Header = MachHeader64<LittleEndian>;

pub(super) type Section = Section64<LittleEndian>;

pub(super) const LE: LittleEndian = LittleEndian;

pub(crate) struct MachO<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: &'a Header,
    pub(super) arch: Arch,
    pub(super) kind: Kind,
    pub(super) commands: Vec<LoadCommandData<'a, LittleEndian>>,
    /// The sections of all segments, in order. Symbols number them from 1.
    pub(super) sections: Vec<&'a Section>,
    pub(super) symbols: SymbolTable<'a, Header>,
}

impl<'a> MachO<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let header = Header::parse(bytes, 0)?;
        let arch = match header.cputype(LE) {
            macho::CPU_TYPE_X86_64 => Arch::X86_64,
            macho::CPU_TYPE_ARM64 => Arch::AArch64,
            other => {
                return Err(crate::format::unit::foreign(&format!(
                    "Mach-O for CPU type {:#x}",
                    other.0
                )));
            }
        };
        let kind = match header.filetype(LE) {
            macho::MH_OBJECT => Kind::Object,
            macho::MH_EXECUTE => Kind::Executable,
            macho::MH_DYLIB | macho::MH_BUNDLE => Kind::SharedLibrary,
            _ => {
                return Err(Refusal::unsupported(
                    "it is debug data or another Mach-O file that holds no program",
                ));
            }
        };
        let commands: Vec<_> = header.load_commands(LE, bytes, 0)?.collect::<Result<_, _>>()?;
        let (mut sections, mut symbols) = (Vec::new(), SymbolTable::default());
        for command in &commands {
            if let Some((segment, table)) = command.segment_64()? {
                sections.extend(segment.sections(LE, table)?);
            } else if let Some(table) = command.symtab()? {
                symbols = table.symbols(LE, bytes)?;
            } else if command.cmd() == macho::LC_ENCRYPTION_INFO_64
                && command.data::<macho::EncryptionInfoCommand64<LittleEndian>>()?.cryptid.get(LE)
                    != 0
            {
                return Err(Refusal::unsupported(
                    "it is encrypted; patch it before it goes to the App Store",
                ));
            }
        }
        Ok(Self { bytes, header, arch, kind, commands, sections, symbols })
    }
}
