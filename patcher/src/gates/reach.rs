//! Which of an image's data a pointer can lead to.
//!
//! Machine code does not say which object an address belongs to. An address counts as its symbol's where
//! compilers leave no doubt, and else as any object up to the end of its section.

use std::ops::Range;

use super::spread::{Spread, UNBOUNDED};
use crate::decode::image::{Image, PlacedSection};
use crate::format::tables::{Role, Target};
use crate::model::cpu::Arch;

/// An address that code has named, and what has been added to it since.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Address {
    pub root: u64,
    pub offset: Spread,
    /// The root may lie in another object than the one that the code means, because a constant part of
    /// an index is folded into it.
    pub is_loose: bool,
    /// An index without a limit has been added. A pointer that only steps stays in the object where it starts.
    pub is_indexed: bool,
    /// The root comes from the global offset table, so it is the start of the object that the code means.
    pub is_symbol: bool,
}

/// The constants that a load reads.
pub(super) struct Reach {
    /// Those of the object that the address seems to name.
    pub likely: Region,
    /// Those of every object that it could name.
    pub possible: Region,
}

/// Some data that code reads.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Region {
    pub range: Range<u64>,
    /// The reads are `len` bytes at `phase` plus multiples of `step`.
    phase: u64,
    step: u64,
    len: u64,
}

impl Region {
    pub(super) fn whole(range: Range<u64>) -> Self {
        Self { range, phase: 0, step: 1, len: 1 }
    }

    fn covers_word(&self, at: u64) -> bool {
        let past = (i128::from(at) - i128::from(self.phase)).rem_euclid(self.step.into()) as u64;
        past < self.len || self.step - past < 8
    }
}

/// What an instruction does with an image's data.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Use<'a> {
    /// It has the address of this, and may do anything with it.
    Holds(Target<'a>),
    /// It loads from constants, and so gets the pointers among them.
    Reads(Region),
    /// It uses an address near this one, which belongs to no object that can be told.
    Strays(u64),
}

impl Address {
    pub(super) fn of(root: u64) -> Self {
        Self {
            root,
            offset: Spread::exactly(0),
            is_loose: false,
            is_indexed: false,
            is_symbol: false,
        }
    }

    pub(super) fn start(self) -> u64 {
        self.root.wrapping_add_signed(self.offset.origin)
    }

    /// Skips the values of an unlimited index that would lead out of the root's section.
    fn within(mut self, section: &Range<u64>) -> Self {
        let Spread { origin, below, above, step } = self.offset;
        let (start, step) = (i128::from(self.root) + i128::from(origin), i128::from(step.max(1)));
        let (first, last) = (i128::from(section.start), i128::from(section.end) - 1);
        let start = match start {
            _ if start < first && above == UNBOUNDED => first + (start - first).rem_euclid(step),
            _ if start > last && below == UNBOUNDED => last - (last - start).rem_euclid(step),
            _ => start,
        };
        self.offset.origin = (start - i128::from(self.root)) as i64;
        self
    }
}

impl PlacedSection<'_> {
    pub(super) fn is_offset_table(&self) -> bool {
        self.name.starts_with(".got")
    }

    /// Whether it holds the program's constants, and not code or the linker's own tables.
    fn holds_objects(&self) -> bool {
        let is_the_linkers =
            [".got", ".dyn", ".rel", ".eh_frame", ".gnu", ".note", ".hash", ".interp"]
                .iter()
                .any(|name| self.name.starts_with(name));
        matches!(self.role, Role::ReadOnly | Role::Pointers) && !is_the_linkers
    }
}

impl<'a> Image<'a> {
    /// The section that holds `address`, or that ends there.
    pub(super) fn section_up_to(&self, address: u64) -> Option<&PlacedSection<'a>> {
        self.section(address).or_else(|| self.section(address.wrapping_sub(1)))
    }

    /// Returns `address`, or the last byte before it, if that is writable.
    pub(super) fn writable_at(&self, address: u64) -> Option<u64> {
        let section = self
            .section_up_to(address)
            .filter(|section| matches!(section.role, Role::Writable | Role::ThreadLocal))?;
        Some(address.min(section.range.end - 1))
    }

    /// Returns the extent of the symbol at `address` and `true`, or that of the gap between symbols.
    fn object_at(&self, address: u64, section: &Range<u64>) -> (Range<u64>, bool) {
        let after = self.objects.partition_point(|object| object.start <= address);
        let next = self.objects.get(after).map_or(section.end, |next| next.start.min(section.end));
        match self.objects[..after].last() {
            Some(object) if object.contains(&address) => (object.clone(), true),
            before => {
                (before.map_or(section.start, |before| before.end.max(section.start))..next, false)
            }
        }
    }

    pub(super) fn starts_an_object(&self, address: u64) -> bool {
        self.objects.binary_search_by_key(&address, |object| object.start).is_ok()
    }

    /// gcc's anchors for AArch64 start an object file's section, which the GNU assembler marks as data.
    pub(super) fn may_be_an_anchor(&self, address: u64, section: &Range<u64>) -> bool {
        let is_unmarked =
            self.data_marks.range(section.clone()).next().is_none() && self.fixups.is_empty();
        self.arch == Arch::AArch64
            && (is_unmarked || address == section.start || self.data_marks.contains(&address))
    }

    /// The data that can be reached from a pointer to `address`.
    pub(super) fn object_of(&self, address: u64) -> Option<Region> {
        let section = self
            .section_up_to(address)
            .filter(|section| !matches!(section.role, Role::Code | Role::Stubs))?;
        let (object, is_named) = self.object_at(address, &section.range);
        // Where no symbol starts, this may be the end of the one before.
        let start = match is_named {
            true => object.start,
            false if address == object.start => {
                self.object_at(address.wrapping_sub(1), &section.range).0.start.min(address)
            }
            false => address,
        };
        Some(Region::whole(start..object.end))
    }

    /// Returns the constants among which an access of `len` bytes may find a pointer, or what else it uses.
    pub(super) fn access(&self, address: Address, len: u64) -> Result<Option<Reach>, Use<'a>> {
        let home = self.section_up_to(address.root).filter(|section| section.holds_objects());
        let address = match home {
            Some(home) if !address.is_loose => {
                self.falling_from_an_end(address, &home.range).within(&home.range)
            }
            _ => address,
        };
        let (offset, start) = (address.offset, address.start());
        if let Some(writable) = self.writable_at(start) {
            return Err(Use::Holds(Target::Address(writable)));
        }
        // An index without a limit may be negative, as far as the start of the object that it is in.
        let first = match home {
            Some(home) if address.is_indexed && offset.above == UNBOUNDED => {
                let (object, is_named) = self.object_at(start, &home.range);
                if is_named { object.start } else { address.root }
            }
            _ => start,
        };
        let bounds = first.min(start.saturating_sub(offset.below))
            ..start.saturating_add(offset.above).saturating_add(len);
        let region = |range: Range<u64>| Region {
            range: range.start.max(bounds.start)..range.end.min(bounds.end),
            phase: start,
            step: offset.step.max(1),
            len,
        };
        let (likely, possible) = match home {
            _ if offset.constant().is_some() => (bounds.clone(), bounds.clone()),
            Some(home) => self.candidates(address, len, &home.range).ok_or(Use::Strays(start))?,
            None => return Err(Use::Strays(start)),
        };
        Ok((len >= 8).then(|| Reach { likely: region(likely), possible: region(possible) }))
    }

    /// An index from the end of a symbol or of a section must be negative, however it was computed.
    fn falling_from_an_end(&self, mut address: Address, section: &Range<u64>) -> Address {
        if address.offset.above != UNBOUNDED {
            return address;
        }
        let object = self.object_at(address.root, section).0;
        let is_whole = address.is_symbol && object.start == address.root;
        let end = if is_whole { object.end } else { section.end };
        if address.start() >= end {
            address.offset.below = UNBOUNDED;
        }
        address
    }

    /// Returns the object that an indexed access seems to name, and the extent of all that it could name.
    /// `None` if that could be anything.
    fn candidates(
        &self,
        address: Address,
        len: u64,
        section: &Range<u64>,
    ) -> Option<(Range<u64>, Range<u64>)> {
        let (Address { root, offset, is_loose, is_indexed, is_symbol }, start) =
            (address, address.start());
        let ((object, is_named), (at_root, _)) =
            (self.object_at(start, section), self.object_at(root, section));
        if is_symbol && at_root.start == root {
            return Some((at_root.clone(), at_root));
        }
        let is_first_element = !is_named || start - object.start < offset.step.max(len);
        let (may_rise, may_fall) = (offset.above == UNBOUNDED, offset.below == UNBOUNDED);
        // So large a constant is folded into it that the object may be a writable one, further on.
        if is_loose && is_indexed && may_rise && !is_first_element && self.is_fixed {
            return None;
        }
        let has_anchors = self.arch == Arch::AArch64;
        let end = if is_loose && is_indexed {
            section.end
        } else if start < root || may_fall && !may_rise && !has_anchors {
            at_root.end
        } else if is_named && is_first_element && !is_loose || may_rise && !is_indexed {
            object.end
        } else if !is_indexed {
            section.end
        } else if is_first_element || root == object.start && !self.may_be_an_anchor(root, section)
        {
            object.end
        } else if root == object.start {
            // gcc reaches several objects from one anchor, so this may be just before the next one.
            self.object_at(object.end, section).0.end
        } else {
            section.end
        };
        // Nobody counts up from an object's last element, but `next[i - 1]` starts there.
        let is_last_element = object.end.saturating_sub(start) <= offset.step;
        let end = if is_last_element && is_indexed && may_rise {
            end.max(self.object_at(object.end, section).0.end)
        } else {
            end
        };
        let first = if is_loose {
            section.start
        } else if is_named && root == object.start && start > root {
            root
        } else {
            // The root may be the end of the object before it.
            self.object_at(start.min(root).wrapping_sub(1), section).0.start.min(start)
        };
        let possible = first.max(section.start)..end.min(section.end);
        let likely = if may_rise || may_fall {
            object.start.max(possible.start)..object.end.min(possible.end)
        } else {
            possible.clone()
        };
        Some((likely, possible))
    }

    /// What code may use once `address` is out of sight.
    pub(super) fn escape(&self, address: Address) -> Vec<Use<'a>> {
        let Some(section) = self.section_up_to(address.root) else { return Vec::new() };
        if section.is_offset_table() {
            return vec![Use::Strays(address.root)];
        }
        let mut uses = vec![Use::Holds(Target::Address(address.start()))];
        if section.holds_objects()
            && (address.offset.constant().is_none() || address.start() < address.root)
        {
            let offset = Spread { above: UNBOUNDED, ..address.offset };
            let reach = self.access(Address { offset, ..address }, offset.step.max(8)).transpose();
            uses.extend(
                reach.map(|reach| {
                    reach.map_or_else(|found| found, |reach| Use::Reads(reach.possible))
                }),
            );
        }
        uses
    }

    /// The pointers that reading `region` can give.
    pub(super) fn pointers_in(&self, region: &Region) -> impl Iterator<Item = Target<'a>> {
        let Range { start, end } = region.range;
        let section = self
            .section(start)
            .filter(|section| section.role == Role::Pointers || self.has_plain_pointers);
        let end_of_plain =
            section.map_or(0, |section| end.min(section.range.start + section.bytes.len() as u64));
        let relocated =
            self.pointers.range(start.saturating_sub(7)..end.max(start)).map(|(at, _)| *at);
        let places = relocated.chain((start & !7..end_of_plain).step_by(8));
        places.filter(|at| region.covers_word(*at)).filter_map(|at| self.pointer(at))
    }

    /// The targets of a table whose entries are 32-bit distances from its start, as LLVM makes them.
    pub(super) fn relative_targets(&self, table: u64) -> impl Iterator<Item = Target<'a>> {
        let len = self.object_of(table).map_or(0, |object| object.range.end - table);
        let entries = self.bytes_at(table).as_chunks().0.iter().zip((0..len).step_by(4));
        entries.map_while(move |(entry, offset)| {
            let target = match self.distances.get(&(table + offset)) {
                Some(Target::Address(target)) => target.wrapping_sub(offset),
                Some(other) => return Some(*other),
                None => table.wrapping_add_signed(i32::from_le_bytes(*entry).into()),
            };
            self.section(target)
                .filter(|section| section.holds_objects())
                .map(|_| Target::Address(target))
        })
    }
}
