//! Borrowing parts of a [`RawBuffer`]: typed views and sub-buffers.

use core::ops::{Range, RangeBounds};
use core::ptr::NonNull;
use core::slice;

use bytemuck::{AnyBitPattern, Pod};

use super::buffer::RawBuffer;
use crate::bounds;
use crate::error::AccessKind;

impl RawBuffer<'_> {
    /// Returns the address of a view of `count` elements at `offset`. An empty view may lie at a
    /// misaligned offset, so it gets a dangling, aligned address.
    #[inline(always)]
    unsafe fn start_of_view<T>(&self, offset: usize, count: usize) -> *mut T {
        // SAFETY: the caller promises the range.
        let start = unsafe { self.at(AccessKind::View, offset, count * size_of::<T>()) };
        if count == 0 { NonNull::dangling().as_ptr() } else { start.cast() }
    }

    /// Borrows `count` elements at `offset`, in place.
    ///
    /// # Safety
    /// Their bytes lie within the buffer and, unless `count` is 0, at an address aligned for `T`.
    #[inline(always)]
    pub unsafe fn view<T: AnyBitPattern>(&self, offset: usize, count: usize) -> &[T] {
        // SAFETY: the caller promises range and alignment; any initialized bytes are a `T`.
        unsafe { slice::from_raw_parts(self.start_of_view(offset, count), count) }
    }

    /// Borrows `count` elements at `offset`, to change in place.
    ///
    /// # Safety
    /// As for [`view`](Self::view).
    #[inline(always)]
    pub unsafe fn view_mut<T: Pod>(&mut self, offset: usize, count: usize) -> &mut [T] {
        // SAFETY: as in `view`; `self` is exclusive, and a `Pod` has no padding to leave behind.
        unsafe { slice::from_raw_parts_mut(self.start_of_view(offset, count), count) }
    }

    /// Returns a second buffer over `range`, which must lie within this one. The caller must ensure
    /// that neither buffer writes bytes that the other is using.
    #[inline(always)]
    pub(crate) unsafe fn part(&self, range: Range<usize>) -> RawBuffer<'_> {
        let len = range.end - range.start;
        // SAFETY: the caller promises the range, so the address is in the buffer and not null, and
        // the bytes stay valid while `self` is borrowed.
        RawBuffer::over(unsafe {
            let start = NonNull::new_unchecked(self.at(AccessKind::View, range.start, len));
            self.storage().part(start, len)
        })
    }

    /// Borrows `range` as a buffer whose offsets start at 0.
    ///
    /// # Safety
    /// `range` is not reversed and lies within the buffer.
    #[inline(always)]
    pub unsafe fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> RawBuffer<'_> {
        // SAFETY: the caller promises the range; `self` cannot be used while the part lives.
        unsafe { self.part(bounds::resolve(range, self.len())) }
    }

    /// Borrows the bytes before `offset` and those from it on, as two buffers.
    ///
    /// # Safety
    /// `offset` is at most [`len`](Self::len).
    #[inline(always)]
    pub unsafe fn split_at_mut(&mut self, offset: usize) -> (RawBuffer<'_>, RawBuffer<'_>) {
        // SAFETY: the parts lie in the buffer and apart, and `self` cannot be used while they live.
        unsafe { (self.part(0..offset), self.part(offset..self.len())) }
    }
}
