//! The checked operations that only write.

/// Expands inside `impl $buffer`, whose field `raw` is a writable `RawBuffer` and whose `of` wraps one.
macro_rules! checked_writes {
    ($buffer:ident) => {
        /// The address of the first byte. See [`RawBuffer::as_mut_ptr`] for how long it is valid.
        #[inline(always)]
        pub fn as_mut_ptr(&mut self) -> *mut u8 {
            self.raw.as_mut_ptr()
        }

        /// Writes a value at any byte offset, with the compiler's own moves. Best for a value that
        /// was just computed; for one that is in memory, see [`write_from`](Self::write_from).
        #[inline(always)]
        pub fn write<T: bytemuck::NoUninit>(
            &mut self,
            offset: usize,
            value: T,
        ) -> Result<(), Error> {
            self.check::<T>(AccessKind::Write, offset, 1)?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.write(offset, value) };
            Ok(())
        }

        /// Copies `value` to `offset`, memory to memory. Over 128 bytes this is a stub.
        #[inline(always)]
        pub fn write_from<T: bytemuck::NoUninit>(
            &mut self,
            offset: usize,
            value: &T,
        ) -> Result<(), Error> {
            self.check::<T>(AccessKind::Write, offset, 1)?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.write_from(offset, value) };
            Ok(())
        }

        /// Copies every element of `items` to `offset`.
        #[inline(always)]
        pub fn write_slice<T: bytemuck::NoUninit>(
            &mut self,
            offset: usize,
            items: &[T],
        ) -> Result<(), Error> {
            self.check::<u8>(AccessKind::Write, offset, size_of_val(items))?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.write_slice(offset, items) };
            Ok(())
        }

        /// Copies `range` of another buffer to `offset`.
        #[inline]
        pub fn copy_from(
            &mut self,
            offset: usize,
            source: &(impl $crate::Readable + ?Sized),
            range: impl RangeBounds<usize>,
        ) -> Result<(), Error> {
            let source = source.as_bytes();
            self.write_slice(
                offset,
                &source[bounds::check_range(AccessKind::Read, range, source.len())?],
            )
        }

        /// Copies rows from another buffer, and leaves the bytes between them as they are. Rows that
        /// would overlap in this buffer are an error.
        #[inline]
        pub fn copy_pitched(
            &mut self,
            source: &(impl $crate::Readable + ?Sized),
            shape: $crate::Pitched,
        ) -> Result<(), Error> {
            let source = source.as_bytes();
            let $crate::Pitched { rows, row_len, src_offset, src_pitch, dst_offset, dst_pitch } =
                shape;
            bounds::check_strided(
                AccessKind::Read,
                src_offset,
                rows,
                row_len,
                src_pitch,
                source.len(),
            )?;
            bounds::check_strided(
                AccessKind::Write,
                dst_offset,
                rows,
                row_len,
                dst_pitch,
                self.len(),
            )?;
            // SAFETY: the rows on both sides were checked above.
            unsafe { self.raw.copy_pitched(source, shape) };
            Ok(())
        }

        /// Writes every element of `items` to places that start at `offset`, `stride` bytes apart.
        /// Places that would overlap are an error.
        #[inline]
        pub fn scatter<T: bytemuck::NoUninit>(
            &mut self,
            offset: usize,
            stride: usize,
            items: &[T],
        ) -> Result<(), Error> {
            let (count, size) = (items.len(), size_of::<T>());
            bounds::check_strided(AccessKind::Write, offset, count, size, stride, self.len())?;
            // SAFETY: the places were checked above.
            unsafe { self.raw.scatter(offset, stride, items) };
            Ok(())
        }

        /// Sets every byte of `range` to `byte`.
        #[inline(always)]
        pub fn fill(&mut self, range: impl RangeBounds<usize>, byte: u8) -> Result<(), Error> {
            let range = bounds::check_range(AccessKind::Fill, range, self.len())?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.fill(range, byte) };
            Ok(())
        }

        /// Sets `size_of::<T>()` bytes at `offset` to `byte`. Over 128 bytes this is a stub.
        #[inline(always)]
        pub fn fill_sized<T>(&mut self, offset: usize, byte: u8) -> Result<(), Error> {
            self.check::<T>(AccessKind::Fill, offset, 1)?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.fill_sized::<T>(offset, byte) };
            Ok(())
        }

        /// Writes `count` copies of `value`, starting at `offset`.
        #[inline]
        pub fn fill_value<T: bytemuck::NoUninit>(
            &mut self,
            offset: usize,
            count: usize,
            value: T,
        ) -> Result<(), Error> {
            self.check::<T>(AccessKind::Fill, offset, count)?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.fill_value(offset, count, value) };
            Ok(())
        }

        /// Copies `items` to `offset` with the stores of [`mem::stream_copy`](crate::mem::stream_copy),
        /// which bypass the cache and are fenced before this returns.
        #[inline]
        pub fn stream_slice<T: bytemuck::NoUninit>(
            &mut self,
            offset: usize,
            items: &[T],
        ) -> Result<(), Error> {
            self.check::<u8>(AccessKind::Write, offset, size_of_val(items))?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.stream_slice(offset, items) };
            Ok(())
        }

        /// Sets every byte of `range` to `byte`, as [`stream_slice`](Self::stream_slice) stores.
        #[inline]
        pub fn stream_fill(
            &mut self,
            range: impl RangeBounds<usize>,
            byte: u8,
        ) -> Result<(), Error> {
            let range = bounds::check_range(AccessKind::Fill, range, self.len())?;
            // SAFETY: the range was checked above.
            unsafe { self.raw.stream_fill(range, byte) };
            Ok(())
        }

        /// Borrows `range` as a buffer whose offsets start at 0.
        #[inline]
        pub fn slice_mut(&mut self, range: impl RangeBounds<usize>) -> Result<$buffer<'_>, Error> {
            let range = bounds::check_range(AccessKind::View, range, self.len())?;
            // SAFETY: the range was checked above.
            Ok($buffer::of(unsafe { self.raw.slice_mut(range) }))
        }

        /// Borrows the bytes before `offset` and those from it on, as two buffers.
        #[inline]
        pub fn split_at_mut(&mut self, offset: usize) -> Result<($buffer<'_>, $buffer<'_>), Error> {
            self.check::<u8>(AccessKind::View, offset, 0)?;
            // SAFETY: the offset was checked above.
            let (before, rest) = unsafe { self.raw.split_at_mut(offset) };
            Ok(($buffer::of(before), $buffer::of(rest)))
        }
    };
}

pub(super) use checked_writes;
