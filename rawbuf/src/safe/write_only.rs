//! Memory that must not be read.

use core::fmt;
use core::mem::{ManuallyDrop, MaybeUninit};
use core::ops::RangeBounds;
use core::ptr::NonNull;

use bytemuck::{NoUninit, Pod};

use crate::error::{AccessKind, Error};
use crate::storage::Storage;
use crate::{RawBuffer, bounds, mem};

/// The writing half of [`SafeRawBuffer`](crate::SafeRawBuffer), for mapped GPU memory, device memory
/// and uninitialized memory. It never reads, never forms a reference to the bytes, and writes only
/// initialized ones.
///
/// ```
/// use core::mem::MaybeUninit;
///
/// let mut memory = [MaybeUninit::<u8>::uninit(); 256];
/// let mut upload = rawbuf::WriteOnlyBuffer::uninit(&mut memory);
/// upload.stream_slice(0, &[1.0_f32; 48])?;
/// upload.fill(192.., 0)?;
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// Device registers and uncached memory need [`device_write`](Self::device_write) and
/// [`device_fill`](Self::device_fill): the other methods may store unaligned, twice, or out of order.
pub struct WriteOnlyBuffer<'a> {
    /// Always borrowed, so there is nothing to drop. Never lent, and only its writers are called.
    raw: ManuallyDrop<RawBuffer<'a>>,
}

impl<'a> WriteOnlyBuffer<'a> {
    #[inline(always)]
    fn of(raw: RawBuffer<'a>) -> Self {
        Self { raw: ManuallyDrop::new(raw) }
    }

    /// Borrows the bytes of `items`.
    #[inline(always)]
    pub fn pin<T: Pod>(items: &'a mut [T]) -> Self {
        Self::of(RawBuffer::pin(items))
    }

    /// Borrows memory that may be uninitialized, such as a `Vec`'s spare capacity.
    #[inline(always)]
    pub fn uninit<T>(items: &'a mut [MaybeUninit<T>]) -> Self {
        let len = size_of_val(items);
        // SAFETY: the bytes are exclusive for `'a`, any are valid there, and this type never reads.
        Self::of(RawBuffer::over(unsafe { Storage::borrowed(NonNull::from(items).cast(), len) }))
    }

    /// Borrows mapped or foreign memory. The pointer may be null if `len` is 0.
    ///
    /// # Safety
    /// For `'a`, the `len` bytes at `start` are writable from any thread, and nothing uses a byte,
    /// or holds a reference to it, during a call that writes it, even from a closure or an iterator that
    /// the call runs. They need not be initialized or readable.
    #[inline]
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Result<Self, Error> {
        // SAFETY: the caller vouches for writes, and this type never reads.
        unsafe { Storage::from_raw_parts(start, len) }.map(RawBuffer::over).map(Self::of)
    }

    /// All of `buffer`, for as long as it is borrowed.
    #[inline(always)]
    pub(crate) fn reborrow(buffer: &'a mut RawBuffer<'_>) -> Self {
        // SAFETY: the whole buffer lies within itself.
        Self::of(unsafe { buffer.slice_mut(..) })
    }

    #[inline(always)]
    pub(crate) fn all(&mut self) -> WriteOnlyBuffer<'_> {
        WriteOnlyBuffer::reborrow(&mut self.raw)
    }

    /// Takes the first `len` bytes off, or all of them if there are fewer.
    #[inline]
    pub(crate) fn take_front(&mut self, len: usize) -> Self {
        let (start, len, all) = (self.as_mut_ptr(), len.min(self.len()), self.len());
        // SAFETY: this buffer holds its bytes for `'a`. The two parts lie within them and apart from
        // each other, and the second replaces it.
        let parts = unsafe {
            [(start, len), (start.add(len), all - len)]
                .map(|(start, len)| Self::from_raw_parts(start, len))
        };
        let [front, rest] = parts.map(|part| part.expect("a part of a buffer is a buffer"));
        *self = rest;
        front
    }

    #[inline(always)]
    fn as_raw(&self) -> &RawBuffer<'a> {
        &self.raw
    }

    super::length::length!();
    super::writes::checked_writes!(WriteOnlyBuffer);

    /// Copies `items` to `offset` with the stores of [`mem::device_copy`]: aligned, each byte once,
    /// in rising order, and never patched.
    #[inline]
    pub fn device_write<T: NoUninit>(&mut self, offset: usize, items: &[T]) -> Result<(), Error> {
        let len = size_of_val(items);
        self.check::<u8>(AccessKind::Write, offset, len)?;
        // SAFETY: the range was checked above; `items` is initialized and lies outside `self`.
        unsafe { mem::device_copy(items.as_ptr().cast(), self.as_mut_ptr().add(offset), len) };
        Ok(())
    }

    /// Sets every byte of `range` to `byte`, as [`device_write`](Self::device_write) stores.
    #[inline]
    pub fn device_fill(&mut self, range: impl RangeBounds<usize>, byte: u8) -> Result<(), Error> {
        let range = bounds::check_range(AccessKind::Fill, range, self.len())?;
        // SAFETY: the range was checked above.
        unsafe { mem::device_fill(self.as_mut_ptr().add(range.start), byte, range.len()) };
        Ok(())
    }
}

impl fmt::Debug for WriteOnlyBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "WriteOnlyBuffer({} bytes)", self.len())
    }
}
