//! The constructors that the checked and the unchecked buffer share.

/// Expands inside `impl<'a> Buffer<'a>`, where `Self::over` wraps a `Storage<'a>`.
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
            $crate::storage::Storage::zeroed(len, align).map(Self::over)
        }

        /// Borrows the bytes of `items`, which cannot move or be freed while the buffer is in use.
        #[inline]
        pub fn pin<T: bytemuck::Pod>(items: &'a mut [T]) -> Self {
            Self::over($crate::storage::Storage::pin(items))
        }
    };
}

pub(crate) use constructors;
