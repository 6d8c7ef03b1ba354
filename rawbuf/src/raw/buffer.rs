//! The buffer whose ranges are left to its caller, and its access by value.

use core::ops::RangeBounds;
use core::{fmt, slice};

use bytemuck::{AnyBitPattern, NoUninit, Pod};

use crate::error::AccessKind;
use crate::storage::{Storage, constructors};
use crate::{bounds, mem};

/// Initialized bytes with typed access and no range checks.
///
/// The type bounds stay, so a caller promises only that the bytes accessed lie within
/// [`len`](Self::len). Debug builds assert that. [`SafeRawBuffer`](crate::SafeRawBuffer) has the
/// same methods with the check.
///
/// ```
/// let mut buffer = rawbuf::RawBuffer::zeroed(16)?;
/// // SAFETY: bytes 8..16 lie within the 16 allocated.
/// let value = unsafe {
///     buffer.write(8, 1.5_f64);
///     buffer.read::<f64>(8)
/// };
/// assert_eq!(value, 1.5);
/// # Ok::<(), rawbuf::Error>(())
/// ```
// The read-only and write-only buffers wrap this type, and call only its readers or its writers. So
// a reader never writes, and a writer never reads or forms a reference.
pub struct RawBuffer<'a> {
    storage: Storage<'a>,
}

impl<'a> RawBuffer<'a> {
    #[inline(always)]
    pub(crate) fn over(storage: Storage<'a>) -> Self {
        Self { storage }
    }

    #[inline(always)]
    pub(crate) fn storage(&self) -> &Storage<'a> {
        &self.storage
    }

    #[cfg(feature = "alloc")]
    pub(crate) fn storage_mut(&mut self) -> &mut Storage<'a> {
        &mut self.storage
    }

    constructors!();

    /// The length in bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.storage.len()
    }

    /// Whether the length is 0.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// All the bytes.
    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        // SAFETY: the storage holds `len` initialized bytes, and writes need `&mut self`.
        unsafe { slice::from_raw_parts(self.storage.start().as_ptr(), self.len()) }
    }

    /// All the bytes, to change.
    #[inline(always)]
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        // SAFETY: the storage holds `len` initialized bytes, which only `self` reaches.
        unsafe { slice::from_raw_parts_mut(self.storage.start().as_ptr(), self.len()) }
    }

    /// The address of the first byte, for reading.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const u8 {
        self.storage.start().as_ptr()
    }

    /// The address of the first byte. This creates no reference: like a `Vec`'s, the pointer stays
    /// valid across moves of the buffer and accesses to it, until a resize or drop. Write only
    /// initialized bytes through it.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.storage.start().as_ptr()
    }

    /// The address of `len` bytes at `offset`, which must lie within the buffer.
    #[inline(always)]
    #[track_caller]
    pub(super) unsafe fn at(&self, access: AccessKind, offset: usize, len: usize) -> *mut u8 {
        if cfg!(debug_assertions)
            && let Err(error) = bounds::check(access, offset, len, 1, self.len())
        {
            panic!("{error}");
        }
        // SAFETY: the caller promises `offset <= self.len()`.
        unsafe { self.storage.start().as_ptr().add(offset) }
    }

    /// Reads a value at any byte offset.
    ///
    /// # Safety
    /// `size_of::<T>()` bytes at `offset` lie within the buffer.
    #[inline(always)]
    pub unsafe fn read<T: AnyBitPattern>(&self, offset: usize) -> T {
        // SAFETY: the caller promises the range, and every byte of a buffer is initialized.
        unsafe { mem::read(self.at(AccessKind::Read, offset, size_of::<T>())) }
    }

    /// Writes a value at any byte offset.
    ///
    /// # Safety
    /// `size_of::<T>()` bytes at `offset` lie within the buffer.
    #[inline(always)]
    pub unsafe fn write<T: NoUninit>(&mut self, offset: usize, value: T) {
        // SAFETY: the caller promises the range; `NoUninit` keeps every byte initialized.
        unsafe { mem::write(self.at(AccessKind::Write, offset, size_of::<T>()), value) }
    }

    /// Copies the bytes at `offset` into `value`, memory to memory.
    ///
    /// # Safety
    /// `size_of::<T>()` bytes at `offset` lie within the buffer.
    #[inline(always)]
    pub unsafe fn read_into<T: Pod>(&self, offset: usize, value: &mut T) {
        // SAFETY: the caller promises the range; `value` is exclusive, so it lies outside `self`.
        unsafe { mem::read_into(self.at(AccessKind::Read, offset, size_of::<T>()), value) }
    }

    /// Copies `value` to `offset`, memory to memory.
    ///
    /// # Safety
    /// `size_of::<T>()` bytes at `offset` lie within the buffer.
    #[inline(always)]
    pub unsafe fn write_from<T: NoUninit>(&mut self, offset: usize, value: &T) {
        // SAFETY: the caller promises the range; `self` is exclusive, so `value` lies outside it.
        unsafe { mem::write_from(self.at(AccessKind::Write, offset, size_of::<T>()), value) }
    }

    /// Copies the bytes at `offset` into every element of `items`.
    ///
    /// # Safety
    /// `size_of_val(items)` bytes at `offset` lie within the buffer.
    #[inline(always)]
    pub unsafe fn read_slice<T: Pod>(&self, offset: usize, items: &mut [T]) {
        // SAFETY: the caller promises the range; `items` is exclusive, so it lies outside `self`.
        unsafe { mem::read_slice(self.at(AccessKind::Read, offset, size_of_val(items)), items) }
    }

    /// Copies every element of `items` to `offset`.
    ///
    /// # Safety
    /// `size_of_val(items)` bytes at `offset` lie within the buffer.
    #[inline(always)]
    pub unsafe fn write_slice<T: NoUninit>(&mut self, offset: usize, items: &[T]) {
        // SAFETY: the caller promises the range; `self` is exclusive, so `items` lies outside it.
        unsafe { mem::write_slice(self.at(AccessKind::Write, offset, size_of_val(items)), items) }
    }

    /// Sets every byte of `range` to `byte`.
    ///
    /// # Safety
    /// `range` is not reversed and lies within the buffer.
    #[inline(always)]
    pub unsafe fn fill(&mut self, range: impl RangeBounds<usize>, byte: u8) {
        let range = bounds::resolve(range, self.len());
        let len = range.end - range.start;
        // SAFETY: the caller promises the range.
        unsafe { mem::fill(self.at(AccessKind::Fill, range.start, len), byte, len) }
    }

    /// Sets `size_of::<T>()` bytes at `offset` to `byte`.
    ///
    /// # Safety
    /// Those bytes lie within the buffer.
    #[inline(always)]
    pub unsafe fn fill_sized<T>(&mut self, offset: usize, byte: u8) {
        // SAFETY: the caller promises the range.
        unsafe { mem::fill_sized::<T>(self.at(AccessKind::Fill, offset, size_of::<T>()), byte) }
    }

    /// Copies the bytes of `range` to the offset `dest`. The two may overlap.
    ///
    /// # Safety
    /// `range` is not reversed, and both it and as many bytes at `dest` lie within the buffer.
    #[inline(always)]
    pub unsafe fn copy_within(&mut self, range: impl RangeBounds<usize>, dest: usize) {
        let range = bounds::resolve(range, self.len());
        let len = range.end - range.start;
        // SAFETY: the caller promises both ranges, and `mem::copy` allows overlap.
        unsafe {
            mem::copy(
                self.at(AccessKind::Read, range.start, len),
                self.at(AccessKind::Write, dest, len),
                len,
            )
        }
    }
}

impl fmt::Debug for RawBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        crate::debug::hex(f, "RawBuffer", self.as_bytes())
    }
}
