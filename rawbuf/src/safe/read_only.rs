//! Memory that must not be written.

use core::fmt;
use core::marker::PhantomData;
use core::mem::ManuallyDrop;
use core::ops::RangeBounds;
use core::ptr::NonNull;

use bytemuck::NoUninit;

use super::reads::{checked_reads, checked_views};
use crate::error::{AccessKind, Error};
use crate::storage::Storage;
use crate::{RawBuffer, SafeRawBuffer, bounds};

/// The reading half of [`SafeRawBuffer`]. It has no way to write, and gives no `*mut` pointer.
///
/// Over borrowed bytes it is `Copy`, as a slice is, and its parts and views live as long as the bytes:
///
/// ```
/// use rawbuf::{Error, ReadOnlyBuffer};
///
/// fn body(file: &[u8]) -> Result<ReadOnlyBuffer<'_>, Error> {
///     let file = ReadOnlyBuffer::pin(file);
///     file.slice(4..)?.slice(..u32::from_le(file.read(0)?) as usize)
/// }
/// assert_eq!(body(b"\x02\0\0\0abc")?, b"ab");
/// # Ok::<(), Error>(())
/// ```
///
/// A map or a frozen buffer is a `ReadOnlyBuffer<'_, Owned>`, whose parts and views borrow it.
#[derive(Clone, Copy)]
pub struct ReadOnlyBuffer<'a, O = Borrowed> {
    /// They are initialized and constant, for `'a` if they are borrowed, and else while their owner lives.
    bytes: NonNull<[u8]>,
    _owner: O,
    borrow: PhantomData<&'a [u8]>,
}

/// Marks a [`ReadOnlyBuffer`] that borrows its bytes.
#[derive(Clone, Copy, Debug)]
pub struct Borrowed(());

/// Marks a [`ReadOnlyBuffer`] that keeps its own bytes alive.
pub struct Owned(#[allow(dead_code, reason = "it only frees the bytes")] RawBuffer<'static>);

// SAFETY: the bytes are only read, as through a `&[u8]`.
unsafe impl<O: Send> Send for ReadOnlyBuffer<'_, O> {}

// SAFETY: as above.
unsafe impl<O: Sync> Sync for ReadOnlyBuffer<'_, O> {}

impl<O> ReadOnlyBuffer<'_, O> {
    /// Only its readers may be called. A borrow has nothing to drop, which `ManuallyDrop` tells the optimizer.
    #[inline(always)]
    pub(crate) fn as_raw(&self) -> ManuallyDrop<RawBuffer<'_>> {
        // SAFETY: the bytes are readable while `self` is borrowed.
        ManuallyDrop::new(RawBuffer::over(unsafe {
            Storage::borrowed(self.bytes.cast(), self.bytes.len())
        }))
    }

    #[inline(always)]
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: the bytes are readable and constant while `self` is borrowed.
        unsafe { self.bytes.as_ref() }
    }

    super::length::length!();
    checked_reads!();
}

impl<'a> ReadOnlyBuffer<'a> {
    #[inline(always)]
    fn over(start: NonNull<u8>, len: usize) -> Self {
        Self {
            bytes: NonNull::slice_from_raw_parts(start, len),
            _owner: Borrowed(()),
            borrow: PhantomData,
        }
    }

    /// Borrows the bytes of `items`.
    #[inline(always)]
    pub fn pin<T: NoUninit>(items: &'a [T]) -> Self {
        // `NoUninit` makes the bytes initialized, and excludes interior mutability.
        Self::over(NonNull::from(items).cast(), size_of_val(items))
    }

    /// Borrows foreign memory. The pointer may be null if `len` is 0.
    ///
    /// # Safety
    /// For `'a`, the `len` bytes at `start` are initialized, readable from any thread, and constant.
    #[inline]
    pub unsafe fn from_raw_parts(start: *const u8, len: usize) -> Result<Self, Error> {
        // SAFETY: the caller vouches for reads, and this type never writes.
        unsafe { Storage::from_raw_parts(start.cast_mut(), len) }
            .map(|storage| Self::over(storage.start(), len))
    }

    /// All the bytes.
    #[inline(always)]
    pub fn as_bytes(&self) -> &'a [u8] {
        // SAFETY: borrowed bytes are readable and constant for `'a`.
        unsafe { self.bytes.as_ref() }
    }

    checked_views!('a);
}

impl<'a> ReadOnlyBuffer<'a, Owned> {
    fn keeping(raw: RawBuffer<'a>) -> Self {
        let bytes = NonNull::slice_from_raw_parts(raw.storage().start(), raw.len());
        // SAFETY: only the lifetime changes, which `borrow` goes on holding. The owner is never used again but to be
        // dropped, and that touches nothing that it borrows.
        let owner = unsafe { core::mem::transmute::<RawBuffer<'a>, RawBuffer<'static>>(raw) };
        Self { bytes, _owner: Owned(owner), borrow: PhantomData }
    }

    /// Maps `range` of a file that is open for reading; `..` is all of it. A device needs the range's end.
    ///
    /// # Safety
    /// While the buffer lives, the file or device has those bytes, and nothing changes them.
    #[cfg(feature = "mmap")]
    pub unsafe fn map_file(
        file: &std::fs::File,
        range: impl RangeBounds<usize>,
    ) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the file, and this type never writes.
        unsafe { Storage::file(file, range, false) }.map(RawBuffer::over).map(Self::keeping)
    }

    /// All the bytes.
    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        self.bytes()
    }

    checked_views!('_);
}

impl RawBuffer<'_> {
    /// Borrows `range` as a buffer for reading, whose offsets start at 0.
    ///
    /// # Safety
    /// `range` is not reversed and lies within the buffer.
    #[inline(always)]
    pub unsafe fn slice(&self, range: impl RangeBounds<usize>) -> ReadOnlyBuffer<'_> {
        // SAFETY: the caller promises the range; neither buffer writes while `self` is shared.
        let part = ManuallyDrop::new(unsafe { self.part(bounds::resolve(range, self.len())) });
        ReadOnlyBuffer::over(part.storage().start(), part.len())
    }
}

/// Freezes a buffer, which keeps its storage.
impl<'a> From<SafeRawBuffer<'a>> for ReadOnlyBuffer<'a, Owned> {
    fn from(buffer: SafeRawBuffer<'a>) -> Self {
        Self::keeping(buffer.raw)
    }
}

impl<O> fmt::Debug for ReadOnlyBuffer<'_, O> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::debug::hex(f, "ReadOnlyBuffer", self.bytes())
    }
}

impl fmt::Debug for Owned {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Owned")
    }
}
