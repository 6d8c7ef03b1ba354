//! Memory that another process or thread may change.

use core::cell::Cell;
use core::fmt;
use core::marker::PhantomData;
use core::sync::atomic::{self, Ordering};

use bytemuck::{NoUninit, Pod};

use crate::bounds;
use crate::error::{AccessKind, Error};
use crate::storage::Storage;

/// Bytes that others may change at any time. Every access is atomic, and no reference is lent.
///
/// An integer is never torn, and its address must be a multiple of its size. Orderings mean, and
/// panic, as they do for [`core::sync::atomic`].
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
    not_sync: PhantomData<Cell<u8>>,
}

mod private {
    use super::Ordering;

    /// Each function needs an aligned place that is valid for atomic reads and writes.
    pub trait Sealed: Copy {
        unsafe fn load(place: *mut Self, order: Ordering) -> Self;
        unsafe fn store(place: *mut Self, value: Self, order: Ordering);
        unsafe fn swap(place: *mut Self, value: Self, order: Ordering) -> Self;
        unsafe fn fetch_add(place: *mut Self, value: Self, order: Ordering) -> Self;
        unsafe fn compare_exchange(
            place: *mut Self,
            values: [Self; 2],
            orders: [Ordering; 2],
        ) -> Result<Self, Self>;
    }
}

/// An integer that this target can access atomically. Sealed.
pub trait AtomicInteger: private::Sealed {}

macro_rules! atomic_integers {
    ($($width:literal: $($integer:ty = $atomic:ident),*;)*) => {$($(
        #[cfg(target_has_atomic = $width)]
        impl AtomicInteger for $integer {}

        #[cfg(target_has_atomic = $width)]
        impl private::Sealed for $integer {
            #[inline]
            unsafe fn load(place: *mut Self, order: Ordering) -> Self {
                // SAFETY: the trait's contract is that of `from_ptr`.
                unsafe { atomic::$atomic::from_ptr(place) }.load(order)
            }
            #[inline]
            unsafe fn store(place: *mut Self, value: Self, order: Ordering) {
                // SAFETY: as in `load`.
                unsafe { atomic::$atomic::from_ptr(place) }.store(value, order)
            }
            #[inline]
            unsafe fn swap(place: *mut Self, value: Self, order: Ordering) -> Self {
                // SAFETY: as in `load`.
                unsafe { atomic::$atomic::from_ptr(place) }.swap(value, order)
            }
            #[inline]
            unsafe fn fetch_add(place: *mut Self, value: Self, order: Ordering) -> Self {
                // SAFETY: as in `load`.
                unsafe { atomic::$atomic::from_ptr(place) }.fetch_add(value, order)
            }
            #[inline]
            unsafe fn compare_exchange(
                place: *mut Self,
                [current, new]: [Self; 2],
                [success, failure]: [Ordering; 2],
            ) -> Result<Self, Self> {
                // SAFETY: as in `load`.
                unsafe { atomic::$atomic::from_ptr(place) }.compare_exchange(current, new, success, failure)
            }
        }
    )*)*};
}

atomic_integers! {
    "8": u8 = AtomicU8, i8 = AtomicI8;
    "16": u16 = AtomicU16, i16 = AtomicI16;
    "32": u32 = AtomicU32, i32 = AtomicI32;
    "64": u64 = AtomicU64, i64 = AtomicI64;
    "ptr": usize = AtomicUsize, isize = AtomicIsize;
}

impl<'a> SharedBuffer<'a> {
    fn over(storage: Storage<'a>) -> Self {
        Self { storage, not_sync: PhantomData }
    }

    /// Borrows shared memory. The pointer may be null if `len` is 0.
    ///
    /// # Safety
    /// For `'a`, the `len` bytes at `start` are initialized, readable and writable from any thread.
    /// An access from elsewhere that races with one of this buffer's is atomic, and has the same
    /// address and size. No reference to the bytes, other than to atomics, is live across a write.
    pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Result<Self, Error> {
        // SAFETY: the caller vouches for atomic access, which is all that this type does.
        unsafe { Storage::from_raw_parts(start, len) }.map(Self::over)
    }

    /// Maps `range` of a file that is open for reading and writing; `..` is all of it. Other
    /// processes that map the file see the same bytes.
    ///
    /// # Safety
    /// While the buffer lives, the file is not shortened, and its other users keep the rule of
    /// [`from_raw_parts`](Self::from_raw_parts).
    #[cfg(feature = "mmap")]
    pub unsafe fn map_file(
        file: &std::fs::File,
        range: impl core::ops::RangeBounds<usize>,
    ) -> Result<Self, Error> {
        // SAFETY: the caller vouches for the file and for atomic access.
        unsafe { Storage::file(file, range, true) }.map(Self::over)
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
    fn place<T>(&self, access: AccessKind, offset: usize, count: usize) -> Result<*mut T, Error> {
        let start = self.storage.start().as_ptr();
        bounds::check(access, offset, count, size_of::<T>(), self.len())?;
        bounds::check_aligned(start, offset, size_of::<T>())?;
        Ok(start.wrapping_add(offset).cast())
    }

    /// Reads the integer at `offset`.
    #[inline]
    pub fn load<T: AtomicInteger>(&self, offset: usize, order: Ordering) -> Result<T, Error> {
        // SAFETY: `place` checks range and alignment, and the constructors rule out other races.
        Ok(unsafe { T::load(self.place(AccessKind::Read, offset, 1)?, order) })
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

    /// Copies the bytes at `offset` into `items`, with a relaxed load for each byte. Values may be
    /// torn unless a flag, loaded with `Acquire`, says that their writer is done.
    #[cfg(target_has_atomic = "8")]
    pub fn read_slice<T: Pod>(&self, offset: usize, items: &mut [T]) -> Result<(), Error> {
        let start = self.place::<u8>(AccessKind::Read, offset, size_of_val(items))?;
        if size_of::<T>() != 0 {
            for (index, byte) in bytemuck::cast_slice_mut::<T, u8>(items).iter_mut().enumerate() {
                // SAFETY: as in `load`, for each byte of the checked range.
                *byte = unsafe { private::Sealed::load(start.add(index), Ordering::Relaxed) };
            }
        }
        Ok(())
    }

    /// Copies `items` to `offset`, with a relaxed store for each byte.
    #[cfg(target_has_atomic = "8")]
    pub fn write_slice<T: NoUninit>(&self, offset: usize, items: &[T]) -> Result<(), Error> {
        let start = self.place::<u8>(AccessKind::Write, offset, size_of_val(items))?;
        for (index, byte) in crate::ReadOnlyBuffer::pin(items).as_bytes().iter().enumerate() {
            // SAFETY: as in `load`, for each byte of the checked range.
            unsafe { private::Sealed::store(start.add(index), *byte, Ordering::Relaxed) };
        }
        Ok(())
    }
}

impl fmt::Debug for SharedBuffer<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "SharedBuffer({} bytes)", self.len())
    }
}
