//! The methods that every checked buffer has.

/// What every checked buffer has, over its field `raw`.
macro_rules! length {
    () => {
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

        #[inline(always)]
        fn check<T>(&self, access: AccessKind, offset: usize, count: usize) -> Result<(), Error> {
            bounds::check(access, offset, count, size_of::<T>(), self.len()).map(drop)
        }
    };
}

pub(crate) use length;
