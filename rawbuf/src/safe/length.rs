//! The methods that every checked buffer has.

/// What every checked buffer has, over its method `as_raw`.
macro_rules! length {
    () => {
        /// The length in bytes.
        #[inline(always)]
        pub fn len(&self) -> usize {
            self.as_raw().len()
        }

        /// Whether the length is 0.
        #[inline(always)]
        pub fn is_empty(&self) -> bool {
            self.as_raw().is_empty()
        }

        #[inline(always)]
        fn check<T>(&self, access: AccessKind, offset: usize, count: usize) -> Result<(), Error> {
            bounds::check(access, offset, count, size_of::<T>(), self.len()).map(drop)
        }
    };
}

pub(crate) use length;
