//! The checked operations that only read.

/// The reads that copy. It expands inside the `impl` of a type whose `as_raw` gives a readable `RawBuffer`.
macro_rules! checked_reads {
    () => {
        /// The address of the first byte, for reading.
        #[inline(always)]
        pub fn as_ptr(&self) -> *const u8 {
            self.as_raw().as_ptr()
        }

        /// Reads a value at any byte offset. Bytes that are no valid `T`, such as 2 for a `bool`,
        /// are an error.
        #[inline(always)]
        pub fn read<T: bytemuck::CheckedBitPattern>(&self, offset: usize) -> Result<T, Error> {
            const { assert!(size_of::<T>() == size_of::<T::Bits>()) };
            self.check::<T>(AccessKind::Read, offset, 1)?;
            // SAFETY: the range was checked above, and `T::Bits` has the size of `T`.
            let bits: T::Bits = unsafe { self.as_raw().read(offset) };
            if !T::is_valid_bit_pattern(&bits) {
                let type_name = core::any::type_name::<T>();
                return Err(Error::new($crate::error::Cause::InvalidValue { offset, type_name }));
            }
            // SAFETY: `CheckedBitPattern` promises that bits which it accepts are a `T`.
            Ok(unsafe { core::mem::transmute_copy(&bits) })
        }

        /// Copies the bytes at `offset` into `value`, memory to memory.
        #[inline(always)]
        pub fn read_into<T: bytemuck::Pod>(
            &self,
            offset: usize,
            value: &mut T,
        ) -> Result<(), Error> {
            self.check::<T>(AccessKind::Read, offset, 1)?;
            // SAFETY: the range was checked above.
            unsafe { self.as_raw().read_into(offset, value) };
            Ok(())
        }

        /// Copies the bytes at `offset` into every element of `items`.
        #[inline(always)]
        pub fn read_slice<T: bytemuck::Pod>(
            &self,
            offset: usize,
            items: &mut [T],
        ) -> Result<(), Error> {
            self.check::<u8>(AccessKind::Read, offset, size_of_val(items))?;
            // SAFETY: the range was checked above.
            unsafe { self.as_raw().read_slice(offset, items) };
            Ok(())
        }

        /// Reads every element of `items` from places that start at `offset`, `stride` bytes apart.
        #[inline]
        pub fn gather<T: bytemuck::Pod>(
            &self,
            offset: usize,
            stride: usize,
            items: &mut [T],
        ) -> Result<(), Error> {
            let (count, size) = (items.len(), size_of::<T>());
            bounds::check_strided(AccessKind::Read, offset, count, size, stride, self.len())?;
            // SAFETY: the places were checked above.
            unsafe { self.as_raw().gather(offset, stride, items) };
            Ok(())
        }

        /// Compares the bytes at `offset` with all of `other`, as `memcmp` does.
        #[inline]
        pub fn compare(
            &self,
            offset: usize,
            other: &(impl $crate::Readable + ?Sized),
        ) -> Result<core::cmp::Ordering, Error> {
            let other = other.as_bytes();
            self.check::<u8>(AccessKind::Read, offset, other.len())?;
            // SAFETY: the range was checked above.
            Ok(unsafe { self.as_raw().compare(offset, other) })
        }

        #[inline(always)]
        fn check_view<T>(&self, offset: usize, count: usize) -> Result<(), Error> {
            self.check::<T>(AccessKind::View, offset, count)?;
            bounds::check_aligned(
                self.as_ptr(),
                offset,
                if count == 0 { 1 } else { align_of::<T>() },
            )
        }
    };
}

/// The reads that borrow, for `$life`. It expands beside [`checked_reads`], where `as_bytes` has that lifetime.
macro_rules! checked_views {
    ($life:lifetime) => {
        /// Borrows `count` elements at `offset`, in place. Unless there are none, their address
        /// must be aligned for `T`.
        #[inline]
        pub fn view<T: bytemuck::AnyBitPattern>(&self, offset: usize, count: usize) -> Result<&$life [T], Error> {
            self.check_view::<T>(offset, count)?;
            if count == 0 {
                return Ok(&[]);
            }
            // SAFETY: range and alignment were checked above, the bytes are borrowed for as long, and any are a `T`.
            Ok(unsafe { core::slice::from_raw_parts(self.as_bytes().as_ptr().add(offset).cast(), count) })
        }

        /// Borrows `count` values that start at `offset`, `stride` bytes apart.
        #[inline]
        pub fn strided<T: bytemuck::Pod>(&self, offset: usize, stride: usize, count: usize) -> Result<$crate::Strided<$life, T>, Error> {
            $crate::Strided::new(ReadOnlyBuffer::pin(self.as_bytes()), offset, stride, count)
        }

        /// Borrows `range` as a buffer for reading, whose offsets start at 0.
        #[inline]
        pub fn slice(&self, range: impl RangeBounds<usize>) -> Result<ReadOnlyBuffer<$life>, Error> {
            let range = bounds::check_range(AccessKind::View, range, self.len())?;
            // SAFETY: the range was checked above.
            Ok(ReadOnlyBuffer::pin(unsafe { self.as_bytes().get_unchecked(range) }))
        }

        /// Borrows the bytes before `offset` and those from it on, as two buffers for reading.
        #[inline]
        pub fn split_at(&self, offset: usize) -> Result<(ReadOnlyBuffer<$life>, ReadOnlyBuffer<$life>), Error> {
            let rest = self.slice(offset..)?;
            Ok((self.slice(..offset)?, rest))
        }
    };
}

pub(super) use {checked_reads, checked_views};
