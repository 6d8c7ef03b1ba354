//! What passes between `format/` and `arch/`, neither of which imports the other.

use std::ops::Range;

/// A place that the linker fills with a symbol's address.
pub(crate) struct Relocation {
    pub symbol: usize,
    /// The offset of the field.
    pub offset: usize,
    /// Equals `offset` if the field lies in code, and is `None` if it lies in data.
    pub field: Option<usize>,
    pub addressing: Addressing,
    /// The offset of the relocation's own entry.
    pub entry: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Addressing {
    /// The field ends its instruction, and holds the distance from there to the symbol.
    Relative,
    /// The field ends its instruction, and holds the distance from there to the symbol's slot in
    /// the global offset table.
    RelativeToSlot,
    Other,
}

/// The symbol of a relocation.
pub(crate) struct Referent<'a> {
    /// The symbol's name, or else its section's.
    pub name: &'a [u8],
    /// Whether the link chooses the definition: the symbol is undefined, or another may replace it.
    pub is_open: bool,
}

/// What a relocation in a donor's code refers to, where that is read-only data or code of the same object.
pub(crate) struct Constant {
    /// The offsets of the data's whole section.
    pub section: Range<usize>,
    pub align: u64,
    /// The place in that section, with the relocation's addend.
    pub offset: i64,
    pub field: Field,
}

/// How an instruction encodes an address. With `is_added`, the field's present value is an addend
/// too.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Field {
    /// A 32-bit distance, counted from the start of the field.
    Distance,
    /// The address's 4 KiB page.
    Page { is_added: bool },
    /// The address's low 12 bits.
    InPage { is_added: bool },
    /// AArch64's distance of a call or a jump.
    Branch,
}

/// DWARF's description of a function that leaves the stack alone.
#[derive(Clone, Copy)]
pub(crate) struct LeafFrame {
    /// The CIE's code and data alignment factors and its return address column, encoded.
    pub factors_and_return_column: &'static [u8],
    /// The CIE's initial call frame instructions.
    pub rules: &'static [u8],
    /// Returns the call frame instructions of an FDE for this code.
    pub rules_for: fn(&[u8]) -> Vec<u8>,
}

/// Whether any of the sorted `offsets`, such as those of relocated fields, lies in `range`.
pub(crate) fn any_within(offsets: &[usize], range: &Range<usize>) -> bool {
    let first = offsets.partition_point(|offset| *offset < range.start);
    offsets.get(first).is_some_and(|offset| range.contains(offset))
}
