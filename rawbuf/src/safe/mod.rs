//! The checked buffer: each method is one range check and a call to [`RawBuffer`].

use core::any::type_name;
use core::fmt;
use core::ops::{Range, RangeBounds};

use bytemuck::{CheckedBitPattern, NoUninit, Pod};

use crate::RawBuffer;
use crate::bounds;
use crate::error::{Access, Cause, Error};
use crate::storage::{Storage, constructors};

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
pub struct SafeRawBuffer<'a> {
    raw: RawBuffer<'a>,
}

impl<'a> SafeRawBuffer<'a> {
    #[inline(always)]
    pub(crate) fn over(storage: Storage<'a>) -> Self {
        Self { raw: RawBuffer::over(storage) }
    }

    constructors!();

    /// The length in bytes.
    #[inline(always)]
    pub fn len(&self) -> usize {
        self.raw.len()
    }

    /// Whether the length is 0.
    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.raw.is_empty()
    }

    /// All the bytes.
    #[inline(always)]
    pub fn as_bytes(&self) -> &[u8] {
        self.raw.as_bytes()
    }

    /// All the bytes, to change.
    #[inline(always)]
    pub fn as_bytes_mut(&mut self) -> &mut [u8] {
        self.raw.as_bytes_mut()
    }

    /// The address of the first byte, for reading.
    #[inline(always)]
    pub fn as_ptr(&self) -> *const u8 {
        self.raw.as_ptr()
    }

    /// The address of the first byte. See [`RawBuffer::as_mut_ptr`] for how long it stays valid.
    #[inline(always)]
    pub fn as_mut_ptr(&mut self) -> *mut u8 {
        self.raw.as_mut_ptr()
    }

    #[inline(always)]
    fn check<T>(&self, access: Access, offset: usize, count: usize) -> Result<Range<usize>, Error> {
        bounds::check(access, offset, count, size_of::<T>(), self.len())
    }

    /// Reads a value at any byte offset. Bytes that are no valid `T`, such as 2 for a `bool`, are
    /// an error.
    #[inline(always)]
    pub fn read<T: CheckedBitPattern>(&self, offset: usize) -> Result<T, Error> {
        self.check::<T>(Access::Read, offset, 1)?;
        // SAFETY: the range was checked above, and `T::Bits` has the size of `T`.
        let bits: T::Bits = unsafe { self.raw.read(offset) };
        if !T::is_valid_bit_pattern(&bits) {
            return Err(Error::new(Cause::InvalidValue { offset, type_name: type_name::<T>() }));
        }
        // SAFETY: `CheckedBitPattern` promises that bits which it accepts are a `T`.
        Ok(unsafe { core::mem::transmute_copy(&bits) })
    }

    /// Writes a value at any byte offset, with the compiler's own moves. Best for a value that was
    /// just computed; for one that is already in memory, see [`write_from`](Self::write_from).
    #[inline(always)]
    pub fn write<T: NoUninit>(&mut self, offset: usize, value: T) -> Result<(), Error> {
        self.check::<T>(Access::Write, offset, 1)?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.write(offset, value) };
        Ok(())
    }

    /// Copies the bytes at `offset` into `value`, memory to memory.
    #[inline(always)]
    pub fn read_into<T: Pod>(&self, offset: usize, value: &mut T) -> Result<(), Error> {
        self.check::<T>(Access::Read, offset, 1)?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.read_into(offset, value) };
        Ok(())
    }

    /// Copies `value` to `offset`, memory to memory. Over 128 bytes this is a stub.
    #[inline(always)]
    pub fn write_from<T: NoUninit>(&mut self, offset: usize, value: &T) -> Result<(), Error> {
        self.check::<T>(Access::Write, offset, 1)?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.write_from(offset, value) };
        Ok(())
    }

    /// Copies the bytes at `offset` into every element of `items`.
    #[inline(always)]
    pub fn read_slice<T: Pod>(&self, offset: usize, items: &mut [T]) -> Result<(), Error> {
        self.check::<u8>(Access::Read, offset, size_of_val(items))?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.read_slice(offset, items) };
        Ok(())
    }

    /// Copies every element of `items` to `offset`.
    #[inline(always)]
    pub fn write_slice<T: NoUninit>(&mut self, offset: usize, items: &[T]) -> Result<(), Error> {
        self.check::<u8>(Access::Write, offset, size_of_val(items))?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.write_slice(offset, items) };
        Ok(())
    }

    /// Sets every byte of `range` to `byte`.
    #[inline(always)]
    pub fn fill(&mut self, range: impl RangeBounds<usize>, byte: u8) -> Result<(), Error> {
        let range = bounds::check_range(Access::Fill, range, self.len())?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.fill(range, byte) };
        Ok(())
    }

    /// Sets `size_of::<T>()` bytes at `offset` to `byte`. Over 128 bytes this is a stub.
    #[inline(always)]
    pub fn fill_sized<T>(&mut self, offset: usize, byte: u8) -> Result<(), Error> {
        self.check::<T>(Access::Fill, offset, 1)?;
        // SAFETY: the range was checked above.
        unsafe { self.raw.fill_sized::<T>(offset, byte) };
        Ok(())
    }

    /// Copies the bytes of `range` to the offset `dest`. The two may overlap.
    #[inline(always)]
    pub fn copy_within(
        &mut self,
        range: impl RangeBounds<usize>,
        dest: usize,
    ) -> Result<(), Error> {
        let range = bounds::check_range(Access::Read, range, self.len())?;
        self.check::<u8>(Access::Write, dest, range.len())?;
        // SAFETY: both ranges were checked above.
        unsafe { self.raw.copy_within(range, dest) };
        Ok(())
    }
}

impl fmt::Debug for SafeRawBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SafeRawBuffer").field("len", &self.len()).finish()
    }
}
