//! Finds a place for a guard in a linked file. It needs no program header: a writable segment's
//! zero-filled end grows to hold it.

use object::elf;
use object::read::elf::{FileHeader, ProgramHeader};

use super::file::{Elf, LE};
use crate::format::unit::GUARD_LEN;

/// Linkers write at most three writable segments.
const MOST_TRIED: usize = 8;

#[derive(Clone, Copy)]
pub(crate) struct GuardPlace {
    /// The index of the segment's program header.
    pub(super) segment: usize,
    pub address: u64,
}

impl GuardPlace {
    pub(super) fn end(self) -> u64 {
        self.address + GUARD_LEN as u64
    }
}

impl Elf<'_> {
    /// Finds a place for the guard just after a writable segment, trying the last segment first.
    /// Returns `None` if none has space after it.
    pub(crate) fn guard_place(&self) -> Option<GuardPlace> {
        let (segments, page) =
            (self.header.program_headers(LE, self.bytes).ok()?, self.machine.page);
        let end_of = |segment: &elf::ProgramHeader64<_>| {
            segment.p_vaddr(LE).saturating_add(segment.p_memsz(LE)).min(1 << 47)
        };
        let of_kind = |kind| {
            segments.iter().enumerate().filter(move |(_, segment)| segment.p_type(LE) == kind)
        };
        let writable =
            of_kind(elf::PT_LOAD).filter(|(_, segment)| segment.p_flags(LE).contains(elf::PF_W));
        writable.rev().take(MOST_TRIED).find_map(|(index, segment)| {
            let mut address = end_of(segment).next_multiple_of(GUARD_LEN as u64);
            // The loader takes the right to write from these pages once it has relocated them.
            for (_, read_only) in of_kind(elf::PT_GNU_RELRO) {
                if (read_only.p_vaddr(LE)..end_of(read_only)).contains(&address) {
                    address = end_of(read_only).next_multiple_of(page);
                }
            }
            let place = GuardPlace { segment: index, address };
            let is_clear = of_kind(elf::PT_LOAD).all(|(other, load)| {
                other == index
                    || end_of(load) <= segment.p_vaddr(LE)
                    || load.p_vaddr(LE) / page * page >= place.end()
            });
            (is_clear && segment.p_vaddr(LE) <= address).then_some(place)
        })
    }
}
