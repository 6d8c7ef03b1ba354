//! What every format gives the patcher, and takes from it.

use std::ops::Range;

use crate::model::cpu::Arch;
use crate::model::error::Refusal;
use crate::model::linkage::Relocation;
use crate::model::record::Convention;

/// Kernels align their blocks on the assumption that they start a cache line.
pub(crate) const BODY_ALIGN: usize = 64;

/// A guard has a cache line to itself, so that no store to a neighbour slows its readers.
pub(crate) const GUARD_LEN: usize = 64;

/// Builds the refusal for a format or machine that the patcher does not handle.
pub(crate) fn foreign(what: &str) -> Refusal {
    Refusal::unsupported(format!(
        "it is {what}; rawbuf patches 64-bit ELF, COFF, PE and Mach-O for x86-64 and AArch64"
    ))
}

pub(super) fn is_bitcode_section(name: &[u8]) -> bool {
    name == b".llvmbc" || name == b".llvm.lto" || name.starts_with(b".gnu.lto_")
}

/// Limits the total size of the relocation tables that are read to the size of the file. Otherwise
/// a small file whose sections all point at one table could take quadratic time.
pub(super) struct Budget(usize);

impl Budget {
    pub(super) fn of(file: &[u8]) -> Self {
        Self(file.len())
    }

    pub(super) fn spend<'t, T>(&mut self, table: &'t [T]) -> Result<&'t [T], Refusal> {
        let left = self.0.checked_sub(size_of_val(table));
        self.0 = left.ok_or_else(|| Refusal::malformed("its relocation tables overlap"))?;
        Ok(table)
    }
}

/// One object or linked image: a whole file, or a member of an archive. Its offsets count from its
/// own start.
pub(crate) struct Unit<'a> {
    pub format: &'static str,
    pub arch: Arch,
    pub convention: Convention,
    pub kind: Kind,
    pub code: Vec<Code<'a>>,
    /// Whether the object carries intermediate code, from which LTO would compile it again.
    pub has_bitcode: bool,
    /// The global symbols that were asked for, in order. A linked file lists only undefined ones.
    pub symbols: Vec<Symbol<'a>>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Object,
    Executable,
    SharedLibrary,
}

/// An executable section or, in a file without sections, an executable segment.
pub(crate) struct Code<'a> {
    pub name: Option<&'a [u8]>,
    pub offset: usize,
    pub address: u64,
    /// In an object, what the linker aligns it to.
    pub align: u64,
    pub bytes: &'a [u8],
    /// Whether the linker may use another object's copy of this section instead.
    pub is_comdat: bool,
}

impl Code<'_> {
    pub(crate) fn range(&self) -> Range<usize> {
        self.offset..self.offset + self.bytes.len()
    }
}

pub(crate) struct Symbol<'a> {
    pub index: usize,
    pub name: &'a str,
    pub is_defined: bool,
}

/// A function symbol, and the offsets of its code.
pub(crate) struct Function<'a> {
    pub name: &'a [u8],
    pub range: Range<usize>,
    pub is_global: bool,
    /// Whether the linker may use another object's copy of this function instead.
    pub is_comdat: bool,
}

/// Changes to an object's symbols. Only ELF renames them, drops relocations and adds entries.
#[derive(Default)]
pub(crate) struct SymbolEdits<'a> {
    pub bodies: Vec<NewBody<'a>>,
    pub renames: Vec<(usize, Name)>,
    /// Relocations whose instructions are gone.
    pub dropped: Vec<&'a Relocation>,
}

/// The code to add for an undefined symbol. `symbol` is to cover the first `len` bytes of `code`.
pub(crate) struct NewBody<'a> {
    pub symbol: usize,
    pub name: &'a str,
    pub code: &'a [u8],
    pub len: usize,
    /// The offsets of four-byte fields that are to hold the distance from their end to a guard.
    pub guard_fields: &'a [usize],
    pub entries: Vec<NewEntry<'a>>,
    /// A unique name for a symbol at the end of the code, which unwind data refers to. It cannot
    /// refer to `symbol`, which the linker may take from another object, and adding a local symbol
    /// would shift every symbol index.
    pub end: Name,
}

/// A further function in a [`NewBody`], which gets a new symbol and takes over some relocations.
pub(crate) struct NewEntry<'a> {
    pub name: Name,
    pub range: Range<usize>,
    pub callers: &'a [&'a Relocation],
}

pub(crate) struct Name {
    pub now: String,
    /// Every name that the symbol may get later. Storing them now lets a retarget change only an
    /// offset in the string table.
    pub alternatives: Vec<String>,
}

/// A dynamic relocation against an undefined symbol.
pub(crate) struct Import {
    /// The offset of the relocation's own entry.
    pub entry: usize,
    /// The address that it fills.
    pub slot: u64,
    /// Whether only the PLT uses the slot.
    pub is_plt: bool,
}

/// A function symbol of a linked file.
pub(crate) struct LinkedFunction<'a> {
    pub name: &'a [u8],
    pub address: u64,
    /// 0 if the symbol does not say.
    pub len: u64,
}

/// A slot that the loader fills with what a resolver returns.
pub(crate) struct IfuncSlot {
    /// The offset of its relocation's own entry.
    pub entry: usize,
    pub address: u64,
    pub resolver: u64,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Object => "object",
            Self::Executable => "executable",
            Self::SharedLibrary => "shared library",
        }
    }
}
