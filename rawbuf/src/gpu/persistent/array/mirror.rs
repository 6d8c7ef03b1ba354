//! An array's bytes, what each of its copies on the GPU has missed, and the sending of that.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering};

use super::costs::{Costs, HEADER_WORDS, Way};
use super::marks::{BITS, Marks, each_bit};
use super::update::{ArrayUpdate, runs};
use crate::cpu::prefetch;
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::values::WORD;
use crate::gpu::upload::memory::UploadMemory;
use crate::storage::reserve_for;
use crate::{Writable, bounds};

/// More frames than any swap chain has in flight.
const MOST_COPIES: usize = 64;
/// How many updates a caller may hold on to while staging still allocates nothing.
const MOST_LISTS: usize = 8;
/// Each scattered unit is a cache miss, so the one this far down the list is fetched meanwhile.
pub(super) const FETCH_AHEAD: usize = 12;

/// A copy of the array in memory that stays mapped.
#[derive(Default)]
struct MappedCopy {
    missed: Marks,
    /// The address and the length of the memory that it was last written to. Other memory holds nothing.
    memory: Option<(usize, usize)>,
}

/// What threads have changed through their parts. Each part has words of its own, with a bit for each item.
#[derive(Default)]
pub(super) struct PartMarks {
    pub(super) words: Vec<u64>,
    /// The items in a part, or 0 once the marks have been taken over.
    pub(super) part_len: usize,
}

pub(in crate::gpu) struct Mirror {
    /// Whole units, and at least one unless nothing has been allocated yet. Zeros follow the last item.
    pub(super) bytes: Vec<u8>,
    pub(super) len: usize,
    stride: usize,
    unit: usize,
    /// How many items there is room for, in the bytes and in all marks.
    capacity: usize,
    /// The changes since anything was last sent. Sending hands them on to every destination.
    pub(super) changed: Marks,
    pub(super) part_marks: PartMarks,
    /// What the buffer that is staged for has missed, if it has been staged for.
    staged: Option<Marks>,
    copies: Vec<MappedCopy>,
    lists: Vec<Arc<Vec<u32>>>,
    /// Names what that buffer holds once the last update is recorded. No other state of any array has
    /// it. It is 0 while that is not known.
    pub(in crate::gpu) version: usize,
}

/// Returns the number of items in a unit.
pub(super) const fn items_in_unit(stride: usize) -> usize {
    match stride % WORD {
        0 => 1,
        2 => 2,
        _ => 4,
    }
}

/// Fetches every cache line of `bytes`, or the first few, after which the hardware follows.
#[inline(always)]
pub(super) fn fetch(start: *const u8, len: usize) {
    let len = if len < 8 * prefetch::LINE { len } else { 8 * prefetch::LINE };
    let mut offset = 0;
    while offset < len {
        prefetch::for_reading(start.wrapping_add(offset));
        offset += prefetch::LINE;
    }
    prefetch::for_reading(start.wrapping_add(len - 1));
}

/// Returns the first of the ways for which there is room, or why there is none for the shortest.
fn first_that_fits<M: UploadMemory>(
    ways: impl Iterator<Item = (Way, usize)>,
    memory: &mut M,
) -> Result<(Way, usize), M::Error> {
    let mut refused = None;
    for (way, size) in ways {
        if refused.as_ref().is_none_or(|(refused, _)| size < *refused) {
            match memory.place(size) {
                Ok(_) => return Ok((way, size)),
                Err(error) => refused = Some((size, error)),
            }
        }
    }
    Err(refused.expect("everything can always be sent").1)
}

impl Mirror {
    pub(super) fn new(stride: usize) -> Self {
        Self {
            bytes: Vec::new(),
            len: 0,
            stride,
            unit: stride * items_in_unit(stride),
            capacity: 0,
            changed: Marks::default(),
            part_marks: PartMarks::default(),
            staged: None,
            copies: Vec::new(),
            lists: Vec::new(),
            version: 0,
        }
    }

    fn units_for(&self, len: usize) -> usize {
        len.div_ceil(items_in_unit(self.stride)).max(1)
    }

    pub(in crate::gpu) fn buffer_len(&self) -> usize {
        self.units_for(self.len) * self.unit
    }

    pub(super) fn capacity(&self) -> usize {
        self.capacity
    }

    fn destinations(&mut self) -> impl Iterator<Item = &mut Marks> {
        self.staged.iter_mut().chain(self.copies.iter_mut().map(|copy| &mut copy.missed))
    }

    /// Makes room for `len` items. Growth adds a sixteenth, not as much again: an array may be most of a
    /// program's memory, and allocators move large blocks by their pages.
    pub(super) fn reserve(&mut self, len: usize) -> Result<(), Error> {
        const MOST: usize = u32::MAX as usize;
        if len > MOST {
            let what = "items in an array";
            return Err(Error::new(Cause::CountOutOfRange {
                what,
                count: len,
                least: 0,
                most: MOST,
            }));
        }
        if len.max(1) > self.capacity {
            let spare = self.capacity.saturating_add(self.capacity / 16 + 1).min(MOST);
            let (capacity, unit) = (len.max(spare), self.unit);
            let units = self.units_for(capacity);
            reserve_for(&mut self.bytes, bounds::check_size(units, unit)?)?;
            self.changed.cover(units)?;
            self.destinations().try_for_each(|missed| missed.cover(units))?;
            self.capacity = capacity;
        }
        Ok(())
    }

    pub(super) fn resize(&mut self, len: usize) -> Result<(), Error> {
        self.reserve(len)?;
        self.take_part_marks();
        let (old_units, units) = (self.bytes.len() / self.unit, self.units_for(len));
        if len < self.len {
            self.changed.unmark_range(units..old_units);
            self.destinations().for_each(|missed| missed.unmark_range(units..old_units));
            self.bytes.truncate(len * self.stride);
        }
        // The last unit may have lost items. Sending it also makes each change of length an update.
        let first_new = if len < self.len { units - 1 } else { old_units };
        self.bytes.resize(units * self.unit, 0);
        self.changed.mark_range(first_new..units);
        self.len = len;
        Ok(())
    }

    /// Moves what threads have changed to the array's own marks.
    pub(super) fn take_part_marks(&mut self) {
        let part_len = core::mem::take(&mut self.part_marks.part_len);
        if part_len != 0 {
            let per_unit = items_in_unit(self.stride);
            for (part, words) in self.part_marks.words.chunks(part_len.div_ceil(BITS)).enumerate() {
                for (at, bits) in words.iter().enumerate() {
                    let first = part * part_len + at * BITS;
                    each_bit(*bits, first, |item| self.changed.mark(item / per_unit));
                }
            }
        }
    }

    /// Hands the latest changes on to every destination.
    fn distribute(&mut self) -> Result<(), Error> {
        if self.bytes.is_empty() {
            self.resize(0)?;
        }
        self.take_part_marks();
        if !self.changed.is_empty() {
            let mut changed = core::mem::take(&mut self.changed);
            self.destinations().for_each(|missed| changed.add_to(missed));
            changed.clear();
            self.changed = changed;
        }
        Ok(())
    }

    /// Returns marks for a destination that has nothing yet.
    fn everything(&self) -> Result<Marks, Error> {
        let mut missed = Marks::default();
        missed.cover(self.units_for(self.capacity))?;
        missed.mark_range(0..self.units_for(self.len));
        Ok(missed)
    }

    /// Forgets what the buffer that is staged for holds.
    pub(in crate::gpu) fn forget_staged(&mut self) {
        (self.staged, self.version) = (None, 0);
    }

    pub(super) fn forget_copies(&mut self) {
        self.copies.clear();
    }

    /// Returns the `count` marked units, in a list that no update holds any more.
    fn list(lists: &mut Vec<Arc<Vec<u32>>>, marks: &Marks, count: usize) -> Result<usize, Error> {
        let unused = lists.iter_mut().position(|list| Arc::get_mut(list).is_some());
        let at = unused.unwrap_or_else(|| {
            if lists.len() == MOST_LISTS {
                lists.remove(0);
            }
            lists.push(Arc::default());
            lists.len() - 1
        });
        let list = Arc::get_mut(&mut lists[at]).expect("no update holds it");
        list.clear();
        if list.capacity() < count {
            // Frames differ a little, and the next should not allocate again.
            reserve_for(list, 2 * count)?;
        }
        marks.list(list);
        Ok(at)
    }

    /// `gather` copies the listed units of the bytes side by side. It knows their size as a constant.
    pub(in crate::gpu) fn stage<M: UploadMemory>(
        &mut self,
        memory: &mut M,
        costs: Costs,
        gather: fn(&[u8], &[u32], Encoder<'_>),
    ) -> Result<ArrayUpdate, M::Error> {
        static VERSIONS: AtomicUsize = AtomicUsize::new(1);

        self.distribute()?;
        let missed = match self.staged {
            Some(ref mut missed) => missed,
            None => self.staged.insert(self.everything()?),
        };
        let (unit, buffer_len) = (self.unit, self.bytes.len());
        let (changed, runs) = if missed.is_empty() { (0, 0) } else { missed.count() };
        let mut update = ArrayUpdate {
            way: Way::Ranges,
            buffer_len,
            page: 0,
            staged: 0..0,
            unit,
            units: None,
            groups: [0; 3],
        };
        if changed == 0 {
            missed.clear();
            return Ok(update);
        }

        let size;
        (update.way, size) =
            first_that_fits(costs.rank((changed, runs), unit, buffer_len), memory)?;
        let (ring, offset) = memory.place(size)?;
        let (mut out, len) = (ring.encoder(offset, size)?, changed * unit);
        if update.way == Way::Everything {
            out.put_bytes(&self.bytes);
        } else {
            let at = Self::list(&mut self.lists, missed, changed)?;
            let units = update.units.insert(Arc::clone(&self.lists[at]));
            if let (Way::Scatter, Some(scatter)) = (update.way, costs.scatter) {
                let groups = (len / WORD).div_ceil(ArrayUpdate::GROUP) as u32;
                let rows = groups.div_ceil(scatter.most_groups);
                update.groups = [groups.div_ceil(rows), rows, 1];
                let row_threads = update.groups[0] * ArrayUpdate::GROUP as u32;
                let header: [u32; HEADER_WORDS] =
                    [changed as u32, (unit / WORD) as u32, row_threads, 0];
                out.put_from(&header);
                out.part(size_of_val(&header), WORD * changed)
                    .put_bytes(bytemuck::cast_slice(units));
            }
            gather(&self.bytes, units, out.part(size - len, len));
        }
        let written = ring.commit(offset, size, changed)?;
        (update.page, update.staged) = (written.page(), written.range());
        // Only now are the changes sent, so none is lost to a refusal or a panic above.
        missed.clear();
        self.version = VERSIONS.fetch_add(1, Ordering::Relaxed);
        Ok(update)
    }

    pub(super) fn take_back(&mut self, update: &ArrayUpdate) {
        let len = self.bytes.len() / self.unit;
        match &mut self.staged {
            Some(missed) if !update.is_whole() => {
                let units = update.units().iter().map(|unit| *unit as usize);
                units.filter(|unit| *unit < len).for_each(|unit| missed.mark(unit));
            }
            _ => self.forget_staged(),
        }
    }

    pub(super) fn write_in_place(
        &mut self,
        number: usize,
        memory: &mut (impl Writable + ?Sized),
    ) -> Result<(Option<Range<usize>>, &[u32]), Error> {
        if number >= MOST_COPIES {
            let (what, count) = ("copies of an array", number.saturating_add(1));
            return Err(Error::new(Cause::CountOutOfRange {
                what,
                count,
                least: 1,
                most: MOST_COPIES,
            }));
        }
        self.distribute()?;
        let (unit, len) = (self.unit, self.bytes.len());
        bounds::check(AccessKind::Write, 0, len, 1, memory.byte_len())?;
        while self.copies.len() <= number {
            self.copies.push(MappedCopy { missed: self.everything()?, memory: None });
        }
        let identity = Some((memory.as_write_only().as_mut_ptr().addr(), memory.byte_len()));
        let copy = &mut self.copies[number];
        let (changed, run_count) =
            if copy.missed.is_empty() { (0, 0) } else { copy.missed.count() };
        let out = Encoder::over(memory, 0, len)?;
        let way = Costs::IN_PLACE.rank((changed, run_count), unit, len).next();
        let written = if copy.memory != identity || matches!(way, Some((Way::Everything, _))) {
            out.put_bytes(&self.bytes);
            (Some(0..len), &[][..])
        } else if changed == 0 {
            (None, &[][..])
        } else {
            let at = Self::list(&mut self.lists, &copy.missed, changed)?;
            let (units, bytes) = (&self.lists[at][..], &self.bytes);
            let mut later = units.iter().skip(FETCH_AHEAD);
            let ranges = runs(units, unit).inspect(|run| {
                for later in later.by_ref().take(run.len() / unit) {
                    fetch(bytes.as_ptr().wrapping_add(*later as usize * unit), unit);
                }
            });
            out.put_ranges(bytes, ranges, changed * unit);
            (None, units)
        };
        copy.missed.clear();
        copy.memory = identity;
        Ok(written)
    }
}
