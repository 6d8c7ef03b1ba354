//! The columns themselves.

use core::fmt;
use core::ops::Range;

use super::handles::{Handle, Handles};
use super::row::Row;
use crate::error::{AccessKind, Cause, Error};
use crate::{Readable, Writable, bounds, sink};

/// Interleaved rows are read in blocks of this many bytes, so that a block stays in the
/// first-level cache from the first column to the last.
const BLOCK: usize = 8 << 10;

/// Rows of type `R`, a tuple, with one array for each field.
///
/// Each array starts at a multiple of 64 bytes, and has no gaps: removing a row moves the last into
/// its place. A [`Handle`] follows its row.
pub struct Columns<R: Row> {
    arrays: R::Arrays,
    handles: Handles,
}

impl<R: Row> Columns<R> {
    /// An empty table.
    pub fn new() -> Self {
        Self { arrays: R::new_arrays(), handles: Handles::default() }
    }

    /// The number of rows.
    #[inline]
    pub fn len(&self) -> usize {
        self.handles.all().len()
    }

    /// Whether it has no rows.
    #[inline]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Appends `count` rows of zeros, or none, and gives their indexes.
    pub fn extend_zeroed(&mut self, count: usize) -> Result<Range<usize>, Error> {
        let (start, end) = (self.len(), self.len().saturating_add(count));
        self.handles.reserve(count)?;
        R::resize(&mut self.arrays, end).inspect_err(|_| self.fit_arrays())?;
        (0..count).for_each(|_| self.handles.push());
        Ok(start..end)
    }

    fn fit_arrays(&mut self) {
        R::resize(&mut self.arrays, self.handles.all().len()).expect("shrinking allocates nothing");
    }

    /// Appends a row.
    #[inline]
    pub fn push(&mut self, row: R) -> Result<Handle, Error> {
        let index = self.extend_zeroed(1)?.start;
        row.write(&mut self.arrays, index);
        Ok(self.handles()[index])
    }

    /// Removes a row, and moves the last one into its place. `None` if it was removed before.
    pub fn remove(&mut self, handle: Handle) -> Option<R> {
        let index = self.handles.swap_remove(handle)?;
        let row = R::read(&self.arrays, index);
        R::read(&self.arrays, self.len()).write(&mut self.arrays, index);
        self.fit_arrays();
        Some(row)
    }

    /// Removes every row.
    pub fn clear(&mut self) {
        while let Some(&last) = self.handles().last() {
            self.handles.swap_remove(last);
        }
        self.fit_arrays();
    }

    /// Where a row lies in the slices, until the next removal. `None` if it has been removed.
    #[inline]
    pub fn index_of(&self, handle: Handle) -> Option<usize> {
        self.handles.index(handle)
    }

    /// A copy of a row. `None` if it has been removed.
    #[inline]
    pub fn get(&self, handle: Handle) -> Option<R> {
        Some(R::read(&self.arrays, self.index_of(handle)?))
    }

    /// Replaces a row, and gives the old one. `None`, and no change, if it has been removed.
    #[inline]
    pub fn replace(&mut self, handle: Handle, row: R) -> Option<R> {
        let index = self.index_of(handle)?;
        let old = R::read(&self.arrays, index);
        row.write(&mut self.arrays, index);
        Some(old)
    }

    /// The handle of each row, in the order of the slices.
    #[inline]
    pub fn handles(&self) -> &[Handle] {
        self.handles.all()
    }

    /// A tuple of every column.
    #[inline]
    pub fn slices(&self) -> R::Slices<'_> {
        R::slices(&self.arrays)
    }

    /// A tuple of every column, to change.
    #[inline]
    pub fn slices_mut(&mut self) -> R::SlicesMut<'_> {
        R::slices_mut(&mut self.arrays)
    }

    /// Writes the rows `stride` bytes apart, from `offset` on. `fields` has each column's offset in
    /// a row, or `None` to leave it out. Bytes between the fields stay as they are.
    pub fn write_interleaved(
        &self,
        buffer: &mut (impl Writable + ?Sized),
        offset: usize,
        stride: usize,
        fields: R::Offsets,
    ) -> Result<(), Error> {
        check_fields::<R>(stride, fields)?;
        let range =
            bounds::check(AccessKind::Write, offset, self.len(), stride, buffer.byte_len())?;
        let fields = fields.as_ref();
        let covered: usize =
            fields.iter().zip(R::SIZES).filter_map(|(offset, size)| offset.and(Some(size))).sum();
        // Only whole rows can be streamed.
        if buffer.__is_write_only() && covered == stride && (1..=sink::CHUNK).contains(&stride) {
            return sink::write(buffer, offset, range.len(), &|sink| {
                sink.items((self.len(), stride), usize::MAX, |rows, bytes| {
                    // SAFETY: the bytes hold these rows, and the fields were checked.
                    unsafe { R::interleave(&self.arrays, rows, bytes.as_mut_ptr(), stride, fields) }
                });
            });
        }
        let mut memory = buffer.as_write_only();
        // SAFETY: the range and the fields were checked, and the memory is borrowed apart from the table.
        unsafe {
            R::interleave(
                &self.arrays,
                0..self.len(),
                memory.as_mut_ptr().add(offset),
                stride,
                fields,
            )
        };
        Ok(())
    }

    /// Appends `count` rows that lie as [`write_interleaved`](Self::write_interleaved) would write
    /// them, and gives their indexes. A column that is left out gets zeros.
    pub fn extend_interleaved(
        &mut self,
        buffer: &(impl Readable + ?Sized),
        offset: usize,
        stride: usize,
        count: usize,
        fields: R::Offsets,
    ) -> Result<Range<usize>, Error> {
        let buffer = crate::ReadOnlyBuffer::pin(buffer.as_bytes());
        check_fields::<R>(stride, fields)?;
        bounds::check(AccessKind::Read, offset, count, stride, buffer.len())?;
        let added = self.extend_zeroed(count)?;
        for rows in blocks(added.clone(), stride) {
            R::gather(
                &mut self.arrays,
                rows.clone(),
                &buffer,
                offset + (rows.start - added.start) * stride,
                stride,
                fields,
            )?;
        }
        Ok(added)
    }
}

fn blocks(rows: Range<usize>, stride: usize) -> impl Iterator<Item = Range<usize>> {
    let step = (BLOCK / stride.max(1)).max(1);
    rows.clone().step_by(step).map(move |start| start..rows.end.min(start + step))
}

fn check_fields<R: Row>(stride: usize, fields: R::Offsets) -> Result<(), Error> {
    let placed = || {
        fields.as_ref().iter().zip(R::SIZES).filter_map(|(offset, size)| Some(((*offset)?, *size)))
    };
    for (index, (offset, size)) in placed().enumerate() {
        let end = offset.saturating_add(size);
        if end > stride
            || placed().take(index).any(|(other, len)| other.max(offset) < end.min(other + len))
        {
            return Err(Error::new(Cause::FieldOverlap { offset, size, stride }));
        }
    }
    Ok(())
}

impl<R: Row> Default for Columns<R> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R: Row> fmt::Debug for Columns<R> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Columns").field("len", &self.len()).finish_non_exhaustive()
    }
}
