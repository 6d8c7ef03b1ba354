//! The buffer that lends no reference.

use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;
use core::sync::atomic::{self, Ordering};

use super::integers::AtomicInteger;
use crate::bounds;
use crate::error::{AccessKind, Cause, Error};
use crate::storage::Storage;

/// Bytes that others may change at any time. Every access is atomic, and no reference is lent.
///
/// An integer is never torn, and its address must be a multiple of its size. Orderings mean, and
/// panic, as they do for [`core::sync::atomic`]. A record or a slice is copied as if by a relaxed access to
/// each of its bytes, at any address. It may be torn, unless an integer says that its writer is done.
///
/// Racing atomic accesses of different sizes are undefined behaviour, so this type is `Send` and
/// not `Sync`. Each thread makes its own, and the constructors ask that all agree on sizes.
///
/// ```
/// use core::sync::atomic::{AtomicU32, Ordering};
///
/// let counter = AtomicU32::new(41);
/// // SAFETY: `counter` outlives the buffer, and both access it atomically as a `u32`.
/// let shared = unsafe { rawbuf::SharedBuffer::from_raw_parts(counter.as_ptr().cast(), 4) }?;
/// shared.fetch_add(0, 1_u32, Ordering::Relaxed)?;
/// assert_eq!(counter.load(Ordering::Relaxed), 42);
/// # Ok::<(), rawbuf::Error>(())
/// ```
pub struct SharedBuffer<'a> {
    storage: Storage<'a>,
    is_writable: bool,
    not_sync: PhantomData<Cell<u8>>,
}

impl<'a> SharedBuffer<'a> {
    fn over(storage: Storage<'a>) -> Self {
        Self { storage, is_writable: true, not_sync: PhantomData }
    }

    /// Borrows shared memory. The pointer may be null if `len` is 0.
    ///
    /// # Safety
    /// For `'a`, the `len` bytes at `start` are initialized, readable and writable from any thread.
    /// An access from elsewhere that races with one of this buffer's is atomic, and has the same
    /// address and size. A record or a slice counts as accesses of one byte each, so a counter that guards it
    /// lies outside it. No reference to the bytes, other than to atomics, is live across a write.
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Result<Self, Error> {
        // SAFETY: the caller vouches for atomic access, which is all that this type does.
        unsafe { Storage::from_raw_parts(start, len) }.map(Self::over)
    }

    /// Maps `range` of a file; `..` is all of it, and a device needs the range's end. Other processes that map the
    /// file see the same bytes. If it is open only for reading, every write is an error.
    ///
    /// # Safety
    /// While the buffer lives, the file or device has those bytes, and its other users keep the rule of
    /// [`from_raw_parts`](Self::from_raw_parts). A device's registers take only the calls for integers, since
    /// records and slices are moved in pieces of any width and alignment.
    #[cfg(feature = "mmap")]
    pub unsafe fn map_file(
        file: &std::fs::File,
        range: impl core::ops::RangeBounds<usize>,
    ) -> Result<Self, Error> {
        let range = (range.start_bound().cloned(), range.end_bound().cloned());
        let map = |is_writable| {
            // SAFETY: the caller vouches for the file and for atomic access, and `place` refuses to write a read-only map.
            unsafe { Storage::file(file, range, is_writable) }
                .map(|storage| Self { is_writable, ..Self::over(storage) })
        };
        map(true).or_else(|error| if error.is_denied() { map(false) } else { Err(error) })
    }

    /// Waits until a mapped file has the bytes on its device.
    #[cfg(feature = "mmap")]
    pub fn flush(&self) -> Result<(), Error> {
        self.storage.flush()
    }

    /// The length in bytes.
    pub fn len(&self) -> usize {
        self.storage.len()
    }

    /// Whether the length is 0.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The address of `count` integers at `offset`: in range, and aligned for atomic access.
    #[inline]
    pub(super) fn place<T>(
        &self,
        access: AccessKind,
        offset: usize,
        count: usize,
    ) -> Result<*mut T, Error> {
        let start = self.storage.start().as_ptr();
        if access != AccessKind::Read && !self.is_writable {
            return Err(Error::new(Cause::Unsupported(
                "cannot write: the file is open only for reading",
            )));
        }
        bounds::check(access, offset, count, size_of::<T>(), self.len())?;
        bounds::check_aligned(start, offset, size_of::<T>())?;
        Ok(start.wrapping_add(offset).cast())
    }

    /// Reads the integer at `offset`.
    #[inline]
    pub fn load<T: AtomicInteger>(&self, offset: usize, order: Ordering) -> Result<T, Error> {
        let place = self.place(AccessKind::Read, offset, 1)?;
        // SAFETY: `place` checks range and alignment, and the constructors rule out other races.
        let load = |order| unsafe { T::load(place, order) };
        if self.is_writable {
            return Ok(load(order));
        }
        // On read-only memory Rust allows only a relaxed load of at most a word. Fences make up the ordering.
        if size_of::<T>() > size_of::<usize>() {
            return Err(Error::new(Cause::Unsupported(
                "cannot load more than a word at once from a file that is open only for reading",
            )));
        }
        assert!(!matches!(order, Ordering::Release | Ordering::AcqRel), "a load cannot release");
        if order == Ordering::SeqCst {
            atomic::fence(order);
        }
        let value = load(Ordering::Relaxed);
        if order != Ordering::Relaxed {
            atomic::fence(order);
        }
        Ok(value)
    }

    /// Writes the integer at `offset`.
    #[inline]
    pub fn store<T: AtomicInteger>(
        &self,
        offset: usize,
        value: T,
        order: Ordering,
    ) -> Result<(), Error> {
        // SAFETY: as in `load`.
        unsafe { T::store(self.place(AccessKind::Write, offset, 1)?, value, order) };
        Ok(())
    }

    /// Writes the integer at `offset`, and returns the previous value.
    #[inline]
    pub fn swap<T: AtomicInteger>(
        &self,
        offset: usize,
        value: T,
        order: Ordering,
    ) -> Result<T, Error> {
        // SAFETY: as in `load`.
        Ok(unsafe { T::swap(self.place(AccessKind::Swap, offset, 1)?, value, order) })
    }

    /// Adds to the integer at `offset`, wrapping, and returns the previous value.
    #[inline]
    pub fn fetch_add<T: AtomicInteger>(
        &self,
        offset: usize,
        value: T,
        order: Ordering,
    ) -> Result<T, Error> {
        // SAFETY: as in `load`.
        Ok(unsafe { T::fetch_add(self.place(AccessKind::Write, offset, 1)?, value, order) })
    }

    /// Writes `new` if the integer at `offset` is `current`. The inner result holds the integer
    /// that was there, and is `Ok` if it was replaced.
    #[inline]
    pub fn compare_exchange<T: AtomicInteger>(
        &self,
        offset: usize,
        current: T,
        new: T,
        success: Ordering,
        failure: Ordering,
    ) -> Result<Result<T, T>, Error> {
        // SAFETY: as in `load`.
        Ok(unsafe {
            T::compare_exchange(
                self.place(AccessKind::Write, offset, 1)?,
                [current, new],
                [success, failure],
            )
        })
    }
}

impl fmt::Debug for SharedBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedBuffer({} bytes)", self.len())
    }
}
