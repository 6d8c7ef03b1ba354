//! Gives an object's sections addresses, as a linker would. Those of a linked file keep theirs.

use crate::format::contents::Located;
use crate::format::tables::{SectionEntry, SymbolEntry};
use crate::format::{Binary, Kind};

/// The address of the first section. It is high enough that a small constant is not mistaken for an
/// address.
const FIRST_ADDRESS: u64 = 1 << 20;

pub(crate) struct Placement<'a> {
    /// Every section, loaded or not, with the address that it has been given.
    pub sections: Vec<SectionEntry<'a>>,
    /// For each section, what has been added to its addresses.
    shifts: Vec<u64>,
}

impl<'a> Placement<'a> {
    pub(crate) fn of(located: &Located<'a>) -> Self {
        let mut sections = located.binary.tables().section_entries();
        let mut shifts = vec![0; sections.len()];
        // The sections of a Mach-O object have distinct addresses already.
        if located.unit.kind == Kind::Object && !matches!(located.binary, Binary::MachO(_)) {
            let mut next = FIRST_ADDRESS;
            for (section, shift) in
                sections.iter_mut().zip(&mut shifts).filter(|(section, _)| section.role.is_some())
            {
                (*shift, section.address) = (next, section.address.wrapping_add(next));
                // The gap keeps the end of one section from passing for the start of the next.
                next = next.wrapping_add(section.size & 0xffff_ffff_ffc0).wrapping_add(128);
            }
        }
        Self { sections, shifts }
    }

    /// What has been added to the addresses of the section at this position.
    pub(super) fn shift(&self, section: usize) -> u64 {
        self.shifts.get(section).copied().unwrap_or(0)
    }

    /// The symbol, moved with its section.
    pub(crate) fn place(&self, symbol: SymbolEntry<'a>) -> SymbolEntry<'a> {
        let shift = symbol.section.map_or(0, |section| self.shift(section));
        SymbolEntry { address: symbol.address.wrapping_add(shift), ..symbol }
    }
}
