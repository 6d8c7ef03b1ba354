//! The sections, symbols and relocations of a file, in one form for all formats. The analysis of
//! ordinary functions reads files only through these.

use object::{CompressedData, CompressionFormat};

use crate::model::error::Refusal;

/// What a section holds while the program runs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Code,
    /// A linker's jumps to imports.
    Stubs,
    ReadOnly,
    /// Data that only the loader writes, such as the global offset table.
    Pointers,
    Writable,
    ThreadLocal,
}

const STUB_SECTIONS: [&str; 4] = [".plt", ".iplt", "__stub", "__auth_stubs"];

const THREAD_LOCAL_SECTIONS: [&str; 2] = [".tls", "__thread"];

const POINTER_SECTIONS: [&str; 11] = [
    ".data.rel.ro",
    ".bss.rel.ro",
    ".got",
    ".dynamic",
    ".init_array",
    ".fini_array",
    ".idata",
    "__const",
    "__got",
    "__la_symbol_ptr",
    "__nl_symbol_ptr",
];

/// What a loaded section's flags say.
pub(super) struct Flags {
    pub is_code: bool,
    pub is_writable: bool,
    pub is_thread_local: bool,
}

impl Role {
    pub(super) fn of(name: &str, flags: Flags) -> Self {
        let is_among = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        if flags.is_code {
            if is_among(&STUB_SECTIONS) { Self::Stubs } else { Self::Code }
        } else if !flags.is_writable {
            Self::ReadOnly
        } else if flags.is_thread_local || is_among(&THREAD_LOCAL_SECTIONS) {
            Self::ThreadLocal
        } else if is_among(&POINTER_SECTIONS) {
            Self::Pointers
        } else {
            Self::Writable
        }
    }
}

pub(crate) struct SectionEntry<'a> {
    pub name: &'a str,
    /// In an ELF or COFF object, 0.
    pub address: u64,
    pub size: u64,
    pub offset: usize,
    /// The contents: empty for a zero-filled section, and `None` if the file is too short.
    pub bytes: Option<&'a [u8]>,
    /// `None` if the section is not loaded.
    pub role: Option<Role>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum SymbolKind {
    /// A function or a variable.
    Ordinary,
    /// An assembler's own label, or the symbol of a section or a source file.
    Label,
    ThreadLocal,
    /// A function that a resolver chooses when the program starts.
    Ifunc,
}

impl SymbolKind {
    /// Returns `Label` if the name is empty or starts with `$` or `.`, and `Ordinary` otherwise.
    pub(super) fn unless_label(stored_name: &[u8]) -> Self {
        if matches!(stored_name, [] | [b'$' | b'.', ..]) { Self::Label } else { Self::Ordinary }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct SymbolEntry<'a> {
    /// As in the source: without Mach-O's underscore.
    pub name: &'a str,
    /// The position of its section in [`Tables::section_entries`], if it is defined here.
    pub section: Option<usize>,
    pub address: u64,
    pub size: u64,
    pub is_global: bool,
    /// Whether it is a weak default, which the linker or the loader may replace with other code or data.
    pub is_replaceable: bool,
    pub kind: SymbolKind,
}

/// What an operand or a pointer leads to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Target<'a> {
    Address(u64),
    /// A symbol that is defined in another file, or chosen when the program is linked or starts.
    Import(&'a str),
    ThreadLocal(&'a str),
}

impl<'a> SymbolEntry<'a> {
    /// Returns the target that lies `addend` bytes past this symbol.
    pub(crate) fn target(&self, addend: i64) -> Target<'a> {
        if self.kind == SymbolKind::ThreadLocal {
            Target::ThreadLocal(self.name)
        } else if self.section.is_none() || self.kind == SymbolKind::Ifunc || self.is_replaceable {
            Target::Import(self.name)
        } else {
            Target::Address(self.address.wrapping_add_signed(addend))
        }
    }
}

/// What a relocation stores.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Stores {
    Address,
    /// The symbol's offset in its section, as debug data in COFF has it.
    SectionOffset,
    /// The address of, or the distance to, a slot that holds the symbol's address.
    Slot,
    /// A distance, or a part of an address.
    Other,
}

/// A relocation of an object, against a symbol.
pub(crate) struct RelocationEntry<'a> {
    /// The position of its section in [`Tables::section_entries`].
    pub section: usize,
    /// The offset of its field in that section.
    pub offset: u64,
    pub symbol: SymbolEntry<'a>,
    pub stores: Stores,
    /// The length of the field, or 0 if the field is not whole bytes or its length is not needed.
    pub width: usize,
    pub(super) addend: i64,
    /// COFF and Mach-O keep most addends in the field.
    pub(super) has_stored_addend: bool,
}

impl RelocationEntry<'_> {
    /// The whole addend. `field` starts with the bytes that are to be relocated.
    pub(crate) fn addend(&self, field: &[u8]) -> i64 {
        let stored = match (self.has_stored_addend, self.width) {
            (true, 4) => field.first_chunk().map(|bytes| i32::from_le_bytes(*bytes).into()),
            (true, 8) => field.first_chunk().map(|bytes| i64::from_le_bytes(*bytes)),
            _ => None,
        };
        self.addend.wrapping_add(stored.unwrap_or(0))
    }
}

/// What a linked file tells its loader and its unwinder.
#[derive(Default)]
pub(crate) struct LoaderData<'a> {
    /// What the loader stores at each address.
    pub pointers: Vec<(u64, Target<'a>)>,
    /// Exported names that are not among the symbols, with their addresses.
    pub exports: Vec<(&'a str, u64)>,
    pub function_starts: Vec<u64>,
    /// Whether the file is loaded at a fixed address, so that an immediate in code may be an
    /// address.
    pub is_fixed: bool,
}

pub(crate) trait Tables<'a> {
    fn section_entries(&self) -> Vec<SectionEntry<'a>>;

    fn symbol_entries(&self) -> Vec<SymbolEntry<'a>>;

    /// An object's relocations in the sections whose positions `wanted` accepts.
    fn relocation_entries(
        &self,
        wanted: &dyn Fn(usize) -> bool,
    ) -> Result<Vec<RelocationEntry<'a>>, Refusal>;

    fn loader_data(&self) -> Result<LoaderData<'a>, Refusal>;

    /// The position and the stored bytes of a DWARF section, by its name in ELF.
    fn debug_section(&self, name: &str) -> Option<(usize, CompressedData<'a>)>;
}

/// Returns `name` as text, or an empty string if it is not UTF-8.
pub(super) fn text(name: &[u8]) -> &str {
    str::from_utf8(name).unwrap_or_default()
}

/// The contents of a section whose name starts with `.zdebug` or `__zdebug`.
pub(super) fn gnu_compressed(bytes: &[u8]) -> Option<CompressedData<'_>> {
    let (size, data) = bytes.strip_prefix(b"ZLIB")?.split_first_chunk()?;
    Some(CompressedData {
        format: CompressionFormat::Zlib,
        data,
        uncompressed_size: u64::from_be_bytes(*size),
    })
}
