//! What the checked and the unchecked buffer share: making, resizing and flushing their storage.

/// Expands inside `impl<'a> Buffer<'a>`, which has `over`, `storage` and `storage_mut`.
macro_rules! constructors {
    () => {
        /// Allocates `len` zero bytes, aligned to 64.
        ///
        /// # Errors
        /// If the memory cannot be allocated.
        #[cfg(feature = "alloc")]
        pub fn zeroed(len: usize) -> Result<Self, $crate::Error> {
            Self::zeroed_aligned(len, $crate::storage::DEFAULT_ALIGN)
        }

        /// Allocates `len` zero bytes at a multiple of `align`.
        ///
        /// # Errors
        /// If `align` is not a power of two, or the memory cannot be allocated.
        #[cfg(feature = "alloc")]
        pub fn zeroed_aligned(len: usize, align: usize) -> Result<Self, $crate::Error> {
            Storage::zeroed(len, align).map(Self::over)
        }

        /// Borrows the bytes of `items`, which cannot move or be freed while the buffer is in use.
        #[inline]
        pub fn pin<T: bytemuck::Pod>(items: &'a mut [T]) -> Self {
            let len = size_of_val(items);
            // SAFETY: the bytes are exclusive for `'a`. `Pod` makes them initialized, and any new ones valid.
            Self::over(unsafe { Storage::borrowed(core::ptr::NonNull::from(items).cast(), len) })
        }

        /// Takes the memory of a `Vec`, without a copy. It is aligned for `T`.
        #[cfg(feature = "alloc")]
        pub fn from_vec<T: bytemuck::NoUninit>(items: alloc::vec::Vec<T>) -> Self {
            Self::over(Storage::from_vec(items))
        }

        /// Takes the memory of a boxed slice, without a copy. It is aligned for `T`.
        #[cfg(feature = "alloc")]
        pub fn from_box<T: bytemuck::NoUninit>(items: alloc::boxed::Box<[T]>) -> Self {
            Self::from_vec(items.into_vec())
        }

        /// Borrows foreign memory. The pointer may be null if `len` is 0.
        ///
        /// # Safety
        /// For `'a`, the `len` bytes at `start` are initialized, readable and writable from any
        /// thread, and reached only through this buffer.
        #[inline]
        pub unsafe fn from_raw_parts(start: *mut u8, len: usize) -> Result<Self, $crate::Error> {
            // SAFETY: the same contract.
            unsafe { Storage::from_raw_parts(start, len) }.map(Self::over)
        }

        /// Takes foreign memory, and calls `release(start, len)` once, when the buffer is dropped.
        /// After an error `release` is not called, and the memory is still the caller's.
        ///
        /// # Safety
        /// As for [`from_raw_parts`](Self::from_raw_parts), until `release` is called.
        #[cfg(feature = "alloc")]
        pub unsafe fn from_foreign(
            start: *mut u8,
            len: usize,
            release: impl FnOnce(*mut u8, usize) + Send + 'static,
        ) -> Result<Self, $crate::Error> {
            // SAFETY: the same contract.
            unsafe { Storage::foreign(start, len, alloc::boxed::Box::new(release)) }.map(Self::over)
        }

        /// Maps `len` zero bytes: plain, huge, locked in RAM, or beside a guard page.
        #[cfg(feature = "mmap")]
        pub fn map_anonymous(len: usize, pages: $crate::Pages) -> Result<Self, $crate::Error> {
            Storage::anonymous(len, pages).map(Self::over)
        }

        /// Maps `range` of a file that is open for reading and writing; `..` is all of it. Writes
        /// reach the file, at the latest by [`flush`](Self::flush). A device needs the range's end.
        ///
        /// # Safety
        /// While the buffer lives, the file or device has those bytes, and nothing else uses them.
        #[cfg(feature = "mmap")]
        pub unsafe fn map_file(
            file: &std::fs::File,
            range: impl core::ops::RangeBounds<usize>,
        ) -> Result<Self, $crate::Error> {
            // SAFETY: the same contract.
            unsafe { Storage::file(file, range, true) }.map(Self::over)
        }

        /// Waits until a mapped file has this buffer's bytes on its device. The buffer may be a part
        /// of the map. Does nothing for other storage.
        #[cfg(feature = "mmap")]
        pub fn flush(&self) -> Result<(), $crate::Error> {
            self.storage().flush()
        }

        /// Changes the length, keeping the contents and the alignment asked for. New bytes are zero.
        /// The bytes may move.
        ///
        /// # Errors
        /// If the memory is borrowed, foreign or a file's, or cannot be allocated.
        #[cfg(feature = "alloc")]
        pub fn resize(&mut self, len: usize) -> Result<(), $crate::Error> {
            self.storage_mut().resize(len)
        }
    };
}

pub(crate) use constructors;
