//! Which places of an array are free, and which slots are stale.

use alloc::vec::Vec;

use crate::error::{Cause, Error};
use crate::storage::reserve_for;

/// An item of a [`GpuArray`](crate::gpu::GpuArray). Once the item is removed the array refuses the slot,
/// even if another item has taken its place. A slot does not know which array it is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Slot {
    index: u32,
    generation: u32,
}

impl Slot {
    /// The index at which shaders find the item. It stays the same until the item is removed.
    #[inline]
    pub fn index(self) -> u32 {
        self.index
    }
}

#[derive(Default)]
pub(super) struct Generations {
    /// For each place, a count that is odd while the place is free. The list reaches only as far as slots
    /// have been given, and never shrinks, so that no stale slot comes back to life.
    counts: Vec<u32>,
    /// The places that were freed, the latest last. Some may since have been dropped from the array's end.
    free: Vec<u32>,
}

/// A place that has had this many changes stays free, since its count would start again.
const WORN_OUT: u32 = u32::MAX;

impl Generations {
    /// Refuses a slot whose item has been removed.
    #[inline(always)]
    pub(super) fn check(&self, slot: Slot) -> Result<usize, Error> {
        match self.counts.get(slot.index as usize) {
            Some(count) if *count == slot.generation => Ok(slot.index as usize),
            _ => Err(Error::new(Cause::Removed { index: slot.index })),
        }
    }

    /// Refuses a place that is free.
    #[inline(always)]
    pub(super) fn check_taken(&self, index: usize) -> Result<(), Error> {
        match self.counts.get(index) {
            Some(count) if count % 2 == 1 => {
                Err(Error::new(Cause::Removed { index: index as u32 }))
            }
            _ => Ok(()),
        }
    }

    /// Returns the first place from `start` on that is not worn out.
    pub(super) fn first_usable(&self, start: usize) -> usize {
        start + self.counts.iter().skip(start).take_while(|count| **count == WORN_OUT).count()
    }

    /// Returns the free place that is used next.
    pub(super) fn next_free(&mut self) -> Option<usize> {
        let is_gone = |index: &mut u32| {
            let count = self.counts[*index as usize];
            count.is_multiple_of(2) || count == WORN_OUT
        };
        while self.free.pop_if(is_gone).is_some() {}
        self.free.last().map(|index| *index as usize)
    }

    /// Makes room for slots in `len` places.
    pub(super) fn reserve(&mut self, len: usize) -> Result<(), Error> {
        reserve_for(&mut self.counts, len)
    }

    /// Gives a slot for the place that is used next, or for one at the end of the array.
    pub(super) fn take(&mut self, index: usize) -> Slot {
        if self.next_free() == Some(index) {
            self.free.pop();
            self.counts[index] += 1;
        }
        self.counts.resize(self.counts.len().max(index + 1), 0);
        Slot { index: index as u32, generation: self.counts[index] }
    }

    pub(super) fn release(&mut self, index: usize) {
        self.counts[index] += 1;
        self.free.push(index as u32);
    }

    /// Makes the slots from `len` to `old_len` stale, as the array loses those places.
    pub(super) fn truncate(&mut self, len: usize, old_len: usize) {
        for count in self.counts.iter_mut().take(old_len).skip(len) {
            *count = (*count | 1).saturating_add(1);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_place_is_retired_before_its_count_starts_again() {
        let mut generations = Generations { counts: alloc::vec![WORN_OUT - 1], free: Vec::new() };
        let slot = generations.take(0);
        generations.release(0);
        assert!(generations.check(slot).is_err() && generations.next_free().is_none());
        generations.truncate(0, 1);
        assert_eq!(generations.first_usable(0), 1);
    }
}
