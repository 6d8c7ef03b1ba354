//! A [`RawBuffer`]'s operations on many bytes at once.

use core::cmp::Ordering;
use core::ops::RangeBounds;
use core::ptr;

use bytemuck::{NoUninit, Pod};

use super::buffer::RawBuffer;
use crate::error::AccessKind;
use crate::{Pitched, Readable, bounds, mem};

impl RawBuffer<'_> {
    /// The address of `count` items at `offset`, `stride` apart, which must lie within the buffer.
    #[inline(always)]
    unsafe fn strided_at(
        &self,
        access: AccessKind,
        offset: usize,
        count: usize,
        size: usize,
        stride: usize,
    ) -> *mut u8 {
        // SAFETY: the caller promises the range, which therefore has a length.
        unsafe { self.at(access, offset, bounds::span(count, size, stride).unwrap_or(usize::MAX)) }
    }

    /// Copies `range` of another buffer to `offset`.
    ///
    /// # Safety
    /// `range` is not reversed and lies within `source`, and as many bytes at `offset` lie within
    /// this buffer.
    #[inline]
    pub unsafe fn copy_from(
        &mut self,
        offset: usize,
        source: &(impl Readable + ?Sized),
        range: impl RangeBounds<usize>,
    ) {
        let source = source.as_bytes();
        // SAFETY: the caller promises both ranges.
        unsafe {
            self.write_slice(offset, source.get_unchecked(bounds::resolve(range, source.len())))
        }
    }

    /// Copies rows from another buffer, and leaves the bytes between them as they are.
    ///
    /// # Safety
    /// The source's rows lie within `source`; the destination's lie within this buffer, and apart.
    #[inline]
    pub unsafe fn copy_pitched(&mut self, source: &(impl Readable + ?Sized), shape: Pitched) {
        // SAFETY: the caller promises the rows; `self` is exclusive, so `source` lies outside it.
        unsafe {
            let dst = self.strided_at(
                AccessKind::Write,
                shape.dst_offset,
                shape.rows,
                shape.row_len,
                shape.dst_pitch,
            );
            mem::copy_pitched(source.as_bytes().as_ptr(), dst, Pitched { dst_offset: 0, ..shape });
        }
    }

    /// Compares the bytes at `offset` with all of `other`, as `memcmp` does.
    ///
    /// # Safety
    /// As many bytes as `other` has lie within the buffer at `offset`.
    #[inline]
    pub unsafe fn compare(&self, offset: usize, other: &(impl Readable + ?Sized)) -> Ordering {
        let other = other.as_bytes();
        // SAFETY: the caller promises the range, and bytes need no alignment.
        unsafe { self.view::<u8>(offset, other.len()) }.cmp(other)
    }

    /// Exchanges the bytes of `range` with as many at the offset `other`.
    ///
    /// # Safety
    /// `range` is not reversed, and the two ranges lie within the buffer and apart.
    #[inline]
    pub unsafe fn swap_within(&mut self, range: impl RangeBounds<usize>, other: usize) {
        let range = bounds::resolve(range, self.len());
        let len = range.end - range.start;
        // SAFETY: the caller promises two separate ranges.
        unsafe {
            ptr::swap_nonoverlapping(
                self.at(AccessKind::Swap, range.start, len),
                self.at(AccessKind::Swap, other, len),
                len,
            )
        }
    }

    /// Exchanges the bytes at `offset` with those of `items`.
    ///
    /// # Safety
    /// `size_of_val(items)` bytes at `offset` lie within the buffer.
    #[inline]
    pub unsafe fn swap_slice<T: Pod>(&mut self, offset: usize, items: &mut [T]) {
        let len = size_of_val(items);
        // SAFETY: the caller promises the range; both sides are exclusive, and any bytes are a `T`.
        unsafe {
            ptr::swap_nonoverlapping(
                self.at(AccessKind::Swap, offset, len),
                items.as_mut_ptr().cast(),
                len,
            )
        }
    }

    /// Writes `count` copies of `value`, starting at `offset`.
    ///
    /// # Safety
    /// `count * size_of::<T>()` bytes at `offset` lie within the buffer.
    #[inline]
    pub unsafe fn fill_value<T: NoUninit>(&mut self, offset: usize, count: usize, value: T) {
        // SAFETY: the caller promises the range.
        unsafe {
            mem::fill_value(self.at(AccessKind::Fill, offset, count * size_of::<T>()), value, count)
        }
    }

    /// Reads every element of `items` from places that start at `offset`, `stride` bytes apart.
    ///
    /// # Safety
    /// `offset` and every place lie within the buffer.
    #[inline]
    pub unsafe fn gather<T: Pod>(&self, offset: usize, stride: usize, items: &mut [T]) {
        // SAFETY: the caller promises the places, so the bytes between them are the buffer's too.
        unsafe {
            mem::gather(
                self.strided_at(AccessKind::Read, offset, items.len(), size_of::<T>(), stride),
                stride,
                items,
            )
        }
    }

    /// Writes every element of `items` to places that start at `offset`, `stride` bytes apart.
    ///
    /// # Safety
    /// `offset` and every place lie within the buffer.
    #[inline]
    pub unsafe fn scatter<T: NoUninit>(&mut self, offset: usize, stride: usize, items: &[T]) {
        // SAFETY: the caller promises the places; `self` is exclusive, so `items` lies outside it.
        unsafe {
            mem::scatter(
                self.strided_at(AccessKind::Write, offset, items.len(), size_of::<T>(), stride),
                stride,
                items,
            )
        }
    }

    /// Copies `items` to `offset` with the stores of [`mem::stream_copy`].
    ///
    /// # Safety
    /// `size_of_val(items)` bytes at `offset` lie within the buffer.
    #[inline]
    pub unsafe fn stream_slice<T: NoUninit>(&mut self, offset: usize, items: &[T]) {
        let len = size_of_val(items);
        // SAFETY: the caller promises the range; `items` is initialized and lies outside `self`.
        unsafe {
            mem::stream_copy(items.as_ptr().cast(), self.at(AccessKind::Write, offset, len), len)
        }
    }

    /// Sets every byte of `range` to `byte` with the stores of [`mem::stream_copy`].
    ///
    /// # Safety
    /// `range` is not reversed and lies within the buffer.
    #[inline]
    pub unsafe fn stream_fill(&mut self, range: impl RangeBounds<usize>, byte: u8) {
        let range = bounds::resolve(range, self.len());
        let len = range.end - range.start;
        // SAFETY: the caller promises the range.
        unsafe { mem::stream_fill(self.at(AccessKind::Fill, range.start, len), byte, len) }
    }
}
