//! Which ranges of some bytes have changed.

use alloc::vec::Vec;
use core::ops::Range;

use crate::Error;
use crate::storage::{vec_with_capacity, zeroed_vec};

/// Changes are tracked in rows of this many bytes, the size of a shader register.
const ROW: usize = 16;

pub(super) struct ChangedRanges {
    /// For each row, the end of the longest change that starts in it, or 0.
    change_ends: Vec<u32>,
    /// The rows whose entry in `change_ends` is not 0. There is capacity for all rows, so that
    /// setting a value never allocates.
    changed_rows: Vec<u32>,
}

impl ChangedRanges {
    /// Tracks `len` bytes, which is a multiple of 16 and fits 32 bits.
    pub(super) fn new(len: usize) -> Result<Self, Error> {
        Ok(Self {
            change_ends: zeroed_vec(len / ROW)?,
            changed_rows: vec_with_capacity(len / ROW)?,
        })
    }

    pub(super) fn is_empty(&self) -> bool {
        self.changed_rows.is_empty()
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, Range { start, end }: Range<usize>) {
        if let Some(known) = self.change_ends.get_mut(start / ROW)
            && (*known as usize) < end
        {
            if *known == 0 {
                self.changed_rows.push((start / ROW) as u32);
            }
            *known = end as u32;
        }
    }

    /// Hands over the changed ranges in rising order, widened to the power of two `align` and merged.
    pub(super) fn drain(&mut self, align: usize, mut upload: impl FnMut(Range<usize>)) {
        let mask = align.max(ROW) - 1;
        self.changed_rows.sort_unstable();
        let mut changes = self.changed_rows.iter().map(|&row| {
            let end = (self.change_ends[row as usize] as usize + mask) & !mask;
            ((row as usize * ROW) & !mask)..end.min(self.change_ends.len() * ROW)
        });
        let mut next = changes.next();
        while let Some(mut range) = next {
            next = changes.find(|later| {
                let touches = later.start <= range.end;
                if touches {
                    range.end = range.end.max(later.end);
                }
                !touches
            });
            upload(range);
        }
        // The changes are cleared last, so that none is lost if `upload` panics.
        for row in self.changed_rows.drain(..) {
            self.change_ends[row as usize] = 0;
        }
    }
}
