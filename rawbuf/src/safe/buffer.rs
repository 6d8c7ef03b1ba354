//! The checked buffer that is both read and written.

use core::fmt;
use core::ops::RangeBounds;

use bytemuck::Pod;

use super::length::length;
use super::read_only::ReadOnlyBuffer;
use super::{reads, writes};
use crate::error::{AccessKind, Cause, Error};
use crate::storage::{Storage, constructors};
use crate::{RawBuffer, StridedMut, bounds};

/// Initialized bytes with typed access, and a range check that is on in release builds too.
///
/// Offsets and ranges are in bytes. An empty access is valid up to and at [`len`](Self::len). An
/// operation that fails changes nothing.
///
/// ```
/// use rawbuf::SafeRawBuffer;
///
/// let mut words = [0_u32; 4];
/// let mut buffer = SafeRawBuffer::pin(&mut words);
/// buffer.fill(..4, 0xff)?;
/// buffer.copy_within(..4, 12)?;
/// assert!(buffer.write(13, 0_u32).is_err());
/// assert_eq!(words, [u32::MAX, 0, 0, u32::MAX]);
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// `{:?}` shows the first bytes in hex, and `{:#?}` a dump; a precision sets how many.
pub struct SafeRawBuffer<'a> {
    pub(super) raw: RawBuffer<'a>,
}

impl<'a> SafeRawBuffer<'a> {
    #[inline(always)]
    fn over(storage: Storage<'a>) -> Self {
        Self::of(RawBuffer::over(storage))
    }

    #[inline(always)]
    fn of(raw: RawBuffer<'a>) -> Self {
        Self { raw }
    }

    #[cfg(feature = "mmap")]
    fn storage(&self) -> &Storage<'a> {
        self.raw.storage()
    }

    #[cfg(feature = "alloc")]
    fn storage_mut(&mut self) -> &mut Storage<'a> {
        self.raw.storage_mut()
    }

    constructors!();
    length!();
    reads::checked_reads!();
    reads::checked_views!('_);
    writes::checked_writes!(SafeRawBuffer);

    /// The same bytes without the checks, for a loop whose range is known to be good.
    #[inline(always)]
    pub fn as_raw(&self) -> &RawBuffer<'a> {
        &self.raw
    }

    /// The same bytes without the checks, to change.
    #[inline(always)]
    pub fn as_raw_mut(&mut self) -> &mut RawBuffer<'a> {
        &mut self.raw
    }

    /// All the bytes.
    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        self.raw.as_bytes()
    }

    /// Moves the contents into a `Vec`, and leaves an empty heap buffer in this one's place. Memory from a `Vec` of such
    /// elements is not copied. If the bytes are not a whole number of elements, the buffer keeps them.
    #[cfg(feature = "alloc")]
    pub fn take_vec<T: Pod>(&mut self) -> Result<alloc::vec::Vec<T>, Error> {
        self.storage_mut().take_vec()
    }

    /// All the bytes, to change.
    #[inline(always)]
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        self.raw.as_bytes_mut()
    }

    /// Borrows `count` elements at `offset`, to change in place. Their address must be aligned.
    #[inline]
    pub fn view_mut<T: Pod>(&mut self, offset: usize, count: usize) -> Result<&mut [T], Error> {
        self.check_view::<T>(offset, count)?;
        // SAFETY: range and alignment were checked above.
        Ok(unsafe { self.raw.view_mut(offset, count) })
    }

    /// Borrows `count` values that start at `offset`, `stride` bytes apart, to change.
    #[inline]
    pub fn strided_mut<T: Pod>(
        &mut self,
        offset: usize,
        stride: usize,
        count: usize,
    ) -> Result<StridedMut<'_, T>, Error> {
        StridedMut::new(&mut self.raw, offset, stride, count)
    }

    /// Copies the bytes of `range` to the offset `dest`. The two may overlap.
    #[inline(always)]
    pub fn copy_within(
        &mut self,
        range: impl RangeBounds<usize>,
        dest: usize,
    ) -> Result<(), Error> {
        let range = bounds::check_range(AccessKind::Read, range, self.len())?;
        self.check::<u8>(AccessKind::Write, dest, range.len())?;
        // SAFETY: both ranges were checked above.
        unsafe { self.raw.copy_within(range, dest) };
        Ok(())
    }

    /// Exchanges the bytes of `range` with as many at the offset `other`. Overlap is an error.
    #[inline]
    pub fn swap_within(
        &mut self,
        range: impl RangeBounds<usize>,
        other: usize,
    ) -> Result<(), Error> {
        let range = bounds::check_range(AccessKind::Swap, range, self.len())?;
        self.check::<u8>(AccessKind::Swap, other, range.len())?;
        if range.start.abs_diff(other) < range.len() {
            return Err(Error::new(Cause::SwapOverlap {
                first: range.start,
                second: other,
                len: range.len(),
            }));
        }
        // SAFETY: both ranges, and that they are apart, were checked above.
        unsafe { self.raw.swap_within(range, other) };
        Ok(())
    }

    /// Exchanges the bytes at `offset` with those of `items`.
    #[inline]
    pub fn swap_slice<T: Pod>(&mut self, offset: usize, items: &mut [T]) -> Result<(), Error> {
        self.check::<u8>(AccessKind::Swap, offset, size_of_val(items))?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.swap_slice(offset, items) };
        Ok(())
    }
}

impl<'a> From<RawBuffer<'a>> for SafeRawBuffer<'a> {
    fn from(raw: RawBuffer<'a>) -> Self {
        Self::of(raw)
    }
}

impl<'a> From<SafeRawBuffer<'a>> for RawBuffer<'a> {
    fn from(buffer: SafeRawBuffer<'a>) -> Self {
        buffer.raw
    }
}

impl fmt::Debug for SafeRawBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::debug::hex(f, "SafeRawBuffer", self.as_bytes())
    }
}
