//! Names for rows that stay the same while the rows move.

use alloc::vec::Vec;

use crate::error::{Cause, Error};

const MOST_SLOTS: usize = u32::MAX as usize;

/// Names a row of the table that gave it. Once the row is removed, it never names another.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle {
    slot: u32,
    generation: u32,
}

impl Handle {
    /// The handle as a number, to keep in a column or send in a command.
    pub fn to_bits(self) -> u64 {
        u64::from(self.generation) << 32 | u64::from(self.slot)
    }

    /// The reverse of [`to_bits`](Self::to_bits). Zero names no row.
    pub fn from_bits(bits: u64) -> Self {
        Self { slot: bits as u32, generation: (bits >> 32) as u32 }
    }
}

#[derive(Default)]
pub(super) struct Handles {
    /// The handle of each row.
    rows: Vec<Handle>,
    /// The row of each slot. The number is stale unless the handle of that row has this slot.
    indexes: Vec<u32>,
    /// The next handle of each slot that has no row.
    free: Vec<Handle>,
}

impl Handles {
    #[inline]
    pub(super) fn all(&self) -> &[Handle] {
        &self.rows
    }

    /// Reserves room, so that the next `count` calls of `push` cannot fail.
    #[inline]
    pub(super) fn reserve(&mut self, count: usize) -> Result<(), Error> {
        let new_slots = count.saturating_sub(self.free.len());
        if new_slots > MOST_SLOTS - self.indexes.len() {
            let count = self.rows.len().saturating_add(count);
            return Err(Error::new(Cause::CountOutOfRange {
                what: "rows",
                count,
                least: 0,
                most: MOST_SLOTS,
            }));
        }
        let reserved =
            self.rows.try_reserve(count).and_then(|()| self.indexes.try_reserve(new_slots));
        reserved.map_err(|_| {
            Error::new(Cause::AllocationFailed {
                len: count.saturating_mul(size_of::<Handle>()),
                align: align_of::<Handle>(),
            })
        })
    }

    #[inline]
    pub(super) fn push(&mut self) {
        let handle = self.free.pop().unwrap_or_else(|| {
            self.indexes.push(0);
            Handle { slot: self.indexes.len() as u32 - 1, generation: 1 }
        });
        self.indexes[handle.slot as usize] = self.rows.len() as u32;
        self.rows.push(handle);
    }

    #[inline]
    pub(super) fn index(&self, handle: Handle) -> Option<usize> {
        let index = *self.indexes.get(handle.slot as usize)? as usize;
        (self.rows.get(index) == Some(&handle)).then_some(index)
    }

    /// Removes a row, moves the last row into its place, and returns that index. Returns `None` if
    /// `handle` names no row.
    pub(super) fn swap_remove(&mut self, handle: Handle) -> Option<usize> {
        let index = self.index(handle)?;
        self.rows.swap_remove(index);
        if let Some(moved) = self.rows.get(index) {
            self.indexes[moved.slot as usize] = index as u32;
        }
        // A slot whose generations are used up is never used again.
        self.free.extend(
            handle.generation.checked_add(1).map(|generation| Handle { generation, ..handle }),
        );
        Some(index)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worn_out_slot_is_retired() {
        let mut handles = Handles::default();
        handles.push();
        handles.rows[0].generation = u32::MAX;
        handles.swap_remove(handles.rows[0]);
        handles.push();
        assert_eq!(handles.all(), [Handle { slot: 1, generation: 1 }]);
    }
}
