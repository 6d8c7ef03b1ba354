//! A parsed file, and its symbols.

use object::coff::{CoffHeader, SectionTable, Symbol as _, SymbolTable};
use object::pe::{self, AnonObjectHeaderBigobj, ImageFileHeader, ImageNtHeaders64};
use object::read::StringTable;
use object::read::pe::{DataDirectories, ImageNtHeaders, optional_header_magic};
use object::{LittleEndian, SectionIndex};

use crate::format::unit::Kind;
use crate::model::cpu::Arch;
use crate::model::error::Refusal;

pub(super) const LE: LittleEndian = LittleEndian;

pub(crate) struct Coff<'a> {
    pub(super) bytes: &'a [u8],
    pub(super) header: Header<'a>,
    pub(super) arch: Arch,
    pub(super) sections: SectionTable<'a>,
    pub(super) strings: StringTable<'a>,
    pub(super) symbols: Vec<CoffSymbol<'a>>,
    /// For each section, whether the linker may keep another object's in its place.
    pub(super) is_comdat: Vec<bool>,
}

#[derive(Clone, Copy)]
pub(super) enum Header<'a> {
    Object(&'a ImageFileHeader),
    BigObject(&'a AnonObjectHeaderBigobj),
    Image { headers: &'a ImageNtHeaders64, directories: DataDirectories<'a> },
}

/// A symbol of an ordinary or a bigobj file, whose table entries differ in size.
pub(super) struct CoffSymbol<'a> {
    pub(super) index: usize,
    pub(super) name: &'a [u8],
    pub(super) value: u32,
    pub(super) section: Option<SectionIndex>,
    /// Its storage class.
    pub(super) class: pe::SymbolClass,
    /// A function's length, where its compiler has stored one.
    pub(super) size: u32,
    /// Whether this is a section's own symbol.
    pub(super) is_section: bool,
    pub(super) is_global: bool,
    pub(super) is_undefined: bool,
    pub(super) is_function: bool,
}

impl<'a> Coff<'a> {
    pub(crate) fn parse(bytes: &'a [u8]) -> Result<Self, Refusal> {
        let mut offset = 0;
        match bytes {
            [b'M', b'Z', ..] => Self::parse_image(bytes),
            [0, 0, ..] => {
                let header = AnonObjectHeaderBigobj::parse(bytes, &mut offset)?;
                Self::new(bytes, Header::BigObject(header), header, offset, header.symbols(bytes)?)
            }
            _ => {
                let header = ImageFileHeader::parse(bytes, &mut offset)?;
                Self::new(bytes, Header::Object(header), header, offset, header.symbols(bytes)?)
            }
        }
    }

    fn parse_image(bytes: &'a [u8]) -> Result<Self, Refusal> {
        match optional_header_magic(bytes) {
            Ok(pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC) => {}
            Ok(_) => return Err(crate::format::unit::foreign("a 32-bit PE image")),
            Err(_) => {
                return Err(crate::format::unit::foreign("a DOS program, or a truncated PE image"));
            }
        }
        let mut offset = pe::ImageDosHeader::parse(bytes)?.nt_headers_offset().into();
        let (headers, directories) = ImageNtHeaders64::parse(bytes, &mut offset)?;
        // The loader reads no symbols, and some tools leave a stale pointer to them.
        let symbols = headers.file_header.symbols(bytes).unwrap_or_default();
        Self::new(
            bytes,
            Header::Image { headers, directories },
            &headers.file_header,
            offset,
            symbols,
        )
    }

    fn new<H: CoffHeader>(
        bytes: &'a [u8],
        header: Header<'a>,
        common: &H,
        section_table: u64,
        table: SymbolTable<'a, &'a [u8], H>,
    ) -> Result<Self, Refusal> {
        let arch = match common.machine() {
            pe::IMAGE_FILE_MACHINE_AMD64 => Arch::X86_64,
            pe::IMAGE_FILE_MACHINE_ARM64 => Arch::AArch64,
            other => {
                return Err(crate::format::unit::foreign(&format!(
                    "COFF for machine {:#x}",
                    other.0
                )));
            }
        };
        let sections = common.sections(bytes, section_table)?;
        let (mut symbols, mut is_comdat) = (Vec::new(), vec![false; sections.len()]);
        for (index, symbol) in table.iter() {
            let class = symbol.storage_class();
            let is_global = class == pe::IMAGE_SYM_CLASS_EXTERNAL;
            let is_function = symbol.derived_type() == pe::IMAGE_SYM_DTYPE_FUNCTION;
            if symbol.has_aux_section()
                && let Some(flag) =
                    symbol.section().and_then(|section| is_comdat.get_mut(section.0 - 1))
            {
                // Compilers give every function a section that allows no duplicates.
                *flag =
                    table.aux_section(index)?.selection.0 > pe::IMAGE_COMDAT_SELECT_NODUPLICATES.0;
            }
            let name = symbol.name(table.strings());
            // Only a name that the patcher matches has to be readable.
            let is_matched = is_global
                || class == pe::IMAGE_SYM_CLASS_STATIC
                    && (is_function || !matches!(header, Header::Image { .. }));
            symbols.push(CoffSymbol {
                index: index.0,
                name: if is_matched { name? } else { name.unwrap_or_default() },
                value: symbol.value(),
                section: symbol.section(),
                class,
                size: if is_global && symbol.has_aux_function() {
                    table.aux_function(index).map_or(0, |function| function.total_size.get(LE))
                } else {
                    0
                },
                is_section: symbol.has_aux_section(),
                is_global,
                is_undefined: symbol.section_number() == pe::IMAGE_SYM_UNDEFINED
                    && symbol.value() == 0,
                is_function,
            });
        }
        Ok(Self { bytes, header, arch, sections, strings: table.strings(), symbols, is_comdat })
    }

    /// The address that an image's relative addresses count from.
    pub(super) fn image_base(&self) -> u64 {
        match self.header {
            Header::Image { headers, .. } => headers.optional_header.image_base.get(LE),
            _ => 0,
        }
    }

    pub(super) fn symbol(&self, index: usize) -> Option<&CoffSymbol<'a>> {
        Some(&self.symbols[self.symbols.binary_search_by_key(&index, |symbol| symbol.index).ok()?])
    }

    pub(super) fn kind(&self) -> Kind {
        match self.header {
            Header::Image { headers, .. }
                if headers.file_header.characteristics().contains(pe::IMAGE_FILE_DLL) =>
            {
                Kind::SharedLibrary
            }
            Header::Image { .. } => Kind::Executable,
            _ => Kind::Object,
        }
    }
}
