//! One object or linked image, in whichever format.

use std::ops::Range;

use super::coff::Coff;
use super::elf::Elf;
use super::identify::Format;
use super::macho::MachO;
use super::splice::Splices;
use super::unit::{Function, SymbolEdits, Unit};
use crate::model::error::Refusal;
use crate::model::linkage::{Constant, LeafFrame, Referent, Relocation};

pub(crate) enum Binary<'a> {
    Elf(Elf<'a>),
    Coff(Coff<'a>),
    MachO(MachO<'a>),
}

macro_rules! each_format {
    ($binary:expr, $file:ident => $work:expr) => {
        match $binary {
            Binary::Elf($file) => $work,
            Binary::Coff($file) => $work,
            Binary::MachO($file) => $work,
        }
    };
}

impl<'a> Binary<'a> {
    pub(crate) fn parse(format: Format, bytes: &'a [u8]) -> Result<Self, Refusal> {
        match format {
            Format::Elf => Elf::parse(bytes).map(Self::Elf),
            Format::Coff => Coff::parse(bytes).map(Self::Coff),
            Format::MachO => MachO::parse(bytes).map(Self::MachO),
        }
    }

    pub(crate) fn as_elf(&self) -> Option<&Elf<'a>> {
        if let Self::Elf(elf) = self { Some(elf) } else { None }
    }

    /// Returns the code sections in file order, and the global symbols whose names `wanted`
    /// accepts.
    pub(crate) fn unit(&self, wanted: &dyn Fn(&[u8]) -> bool) -> Result<Unit<'a>, Refusal> {
        let mut unit = each_format!(self, file => file.unit(wanted))?;
        unit.code.retain(|code| !code.bytes.is_empty());
        unit.code.sort_by_key(|code| code.offset);
        // Overlapping sections would have every byte scanned once for each of them.
        if unit.code.windows(2).any(|pair| pair[0].range().end > pair[1].offset) {
            return Err(Refusal::malformed("two code sections overlap"));
        }
        Ok(unit)
    }

    /// Every function that has a symbol, in no order.
    pub(crate) fn functions(&self) -> Box<dyn Iterator<Item = Function<'a>> + '_> {
        each_format!(self, file => Box::new(file.functions()))
    }

    /// An object's relocations in loaded sections, against the symbols that `wanted` accepts.
    pub(crate) fn relocations(
        &self,
        wanted: impl Fn(usize) -> bool,
    ) -> Result<Vec<Relocation>, Refusal> {
        each_format!(self, file => file.relocations(wanted))
    }

    /// Returns the read-only data or the code that a PC-relative relocation in an object's code refers to, or
    /// `None` if the relocation is of another kind or refers to anything else.
    pub(crate) fn constant(&self, relocation: &Relocation) -> Option<Constant> {
        each_format!(self, file => file.constant(relocation))
    }

    pub(crate) fn referent(&self, relocation: &Relocation) -> Option<Referent<'a>> {
        each_format!(self, file => file.referent(relocation))
    }

    #[cfg(feature = "gates")]
    pub(crate) fn tables(&self) -> &dyn super::tables::Tables<'a> {
        each_format!(self, file => file)
    }

    pub(crate) fn edit_symbols(
        &self,
        edits: &SymbolEdits<'_>,
        frame: LeafFrame,
        splices: &mut Splices,
    ) -> Result<(), Refusal> {
        match self {
            Self::Elf(elf) => elf.edit_symbols(edits, frame, splices),
            Self::Coff(_) | Self::MachO(_) if edits.bodies.is_empty() => Ok(()),
            Self::Coff(coff) => coff.define(&edits.bodies, splices),
            Self::MachO(macho) => macho.define(&edits.bodies, splices),
        }
    }

    /// Updates the file's checksum or signature for `splices`, which must already be settled.
    pub(crate) fn seal(&self, splices: &mut Splices) -> Result<(), Refusal> {
        if splices.is_empty() {
            return Ok(());
        }
        match self {
            Self::Elf(_) => Ok(()),
            Self::Coff(coff) => coff.seal(splices),
            Self::MachO(macho) => macho.seal(splices),
        }
    }
}

/// Ends each function where the next one starts, for formats whose symbols have no size. On entry,
/// each range must run to the end of its section.
pub(super) fn cut_at_successors(mut functions: Vec<Function<'_>>) -> Vec<Function<'_>> {
    functions.sort_by_key(|function| (function.range.start, !function.is_global));
    let (mut start, mut next) = (usize::MAX, usize::MAX);
    for Function { range, .. } in functions.iter_mut().rev() {
        if range.start < start {
            (start, next) = (range.start, start);
        }
        range.end = range.end.min(next);
    }
    functions
}

/// The offsets from `offset` bytes into `section` to its end, if there are any.
pub(super) fn rest_of(section: Range<usize>, offset: u64) -> Option<Range<usize>> {
    (offset < section.len() as u64).then(|| section.start + offset as usize..section.end)
}

/// The offset in `file` of something that is borrowed from it.
pub(super) fn offset_in<T: ?Sized>(file: &[u8], part: &T) -> usize {
    std::ptr::from_ref(part).addr() - file.as_ptr().addr()
}

/// Reads the table entry at `offset`, or returns `None` if the file is too short.
pub(super) fn entry_at<T: object::Pod>(file: &[u8], offset: usize) -> Option<&T> {
    Some(object::from_bytes(file.get(offset..)?).ok()?.0)
}

/// The addend that COFF and Mach-O keep in a four-byte field.
pub(super) fn stored_addend(file: &[u8], field: usize) -> Option<i64> {
    Some(i32::from_le_bytes(*file.get(field..)?.first_chunk()?).into())
}

/// One section that holds several bodies.
pub(super) struct Joined {
    pub code: Vec<u8>,
    /// The offset of each body.
    pub starts: Vec<usize>,
    pub guard_fields: Vec<usize>,
}

/// Concatenates the bodies, each aligned to a cache line.
pub(super) fn join(bodies: &[super::unit::NewBody<'_>]) -> Joined {
    let (mut code, mut starts, mut guard_fields) = (Vec::new(), Vec::new(), Vec::new());
    for body in bodies {
        guard_fields.extend(body.guard_fields.iter().map(|field| code.len() + field));
        starts.push(code.len());
        code.extend(body.code);
        code.resize(code.len().next_multiple_of(super::unit::BODY_ALIGN), 0);
    }
    Joined { code, starts, guard_fields }
}
