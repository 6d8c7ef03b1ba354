//! Memory that must not be written.

use core::fmt;
use core::ops::RangeBounds;
use core::ptr::NonNull;

use bytemuck::NoUninit;

use crate::error::{AccessKind, Error};
use crate::storage::Storage;
use crate::{RawBuffer, SafeRawBuffer, bounds};

/// The reading half of [`SafeRawBuffer`], for a `&[T]` or a read-only map. It has no way to write,
/// and gives no `*mut` pointer.
///
/// ```
/// let header = rawbuf::ReadOnlyBuffer::pin(b"RIFF\x24\0\0\0");
/// assert_eq!(u32::from_le(header.read(4)?), 36);
/// # Ok::<(), rawbuf::Error>(())
/// ```
pub struct ReadOnlyBuffer<'a> {
    /// Never lent, and never used through `&mut`.
    raw: RawBuffer<'a>,
}

impl<'a> ReadOnlyBuffer<'a> {
    #[inline(always)]
    fn of(raw: RawBuffer<'a>) -> Self {
        Self { raw }
    }

    /// Borrows the bytes of `items`.
    #[inline(always)]
    pub fn pin<T: NoUninit>(items: &'a [T]) -> Self {
        // SAFETY: for `'a` the bytes are readable. `NoUninit` makes them initialized and excludes
        // interior mutability, and this type never writes.
        Self::of(RawBuffer::over(unsafe {
            Storage::borrowed(NonNull::from(items).cast(), size_of_val(items))
        }))
    }

    /// Borrows foreign memory. The pointer may be null if `len` is 0.
    ///
    /// # Safety
    /// For `'a`, the `len` bytes at `start` are initialized, readable from any thread, and constant.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const u8, len: usize) -> Result<Self, Error> {
        // SAFETY: the caller vouches for reads, and this type never writes.
        unsafe { Storage::from_raw_parts(start.cast_mut(), len) }.map(RawBuffer::over).map(Self::of)
    }

    /// Maps `range` of a file that is open for reading; `..` is all of it.
    ///
    /// # Safety
    /// While the buffer lives, nothing changes those bytes of the file, or shortens it.
    #[cfg(feature = "mmap")]
    pub unsafe fn map_file(
        file: &std::fs::File,
        range: impl RangeBounds<usize>,
    ) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the file, and this type never writes.
        unsafe { Storage::file(file, range, false) }.map(RawBuffer::over).map(Self::of)
    }

    super::length::length!();
    super::reads::checked_reads!();
}

impl RawBuffer<'_> {
    /// Borrows `range` as a buffer for reading, whose offsets start at 0.
    ///
    /// # Safety
    /// `range` is not reversed and lies within the buffer.
    #[inline(always)]
    pub unsafe fn slice(&self, range: impl RangeBounds<usize>) -> ReadOnlyBuffer<'_> {
        // SAFETY: the caller promises the range; neither buffer writes while `self` is shared.
        ReadOnlyBuffer::of(unsafe { self.part(bounds::resolve(range, self.len())) })
    }
}

/// Freezes a buffer, which keeps its storage.
impl<'a> From<SafeRawBuffer<'a>> for ReadOnlyBuffer<'a> {
    fn from(buffer: SafeRawBuffer<'a>) -> Self {
        Self::of(buffer.raw)
    }
}

impl fmt::Debug for ReadOnlyBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::debug::hex(f, "ReadOnlyBuffer", self.as_bytes())
    }
}
