//! The ways to put data into a frame, which the ring and the pages share.

/// Expands inside an `impl` that has a field `alignment`, and a method `place`, which gives the ring
/// and the offset for a number of bytes.
macro_rules! pushes {
    ($error:ty) => {
        /// Writes a value in the layout `R`, at an aligned offset.
        #[inline(always)]
        pub fn push<R: Rule, T: GpuData + ?Sized>(&mut self, value: &T) -> Result<Written, $error> {
            let count = super::count_of::<R, T>(value);
            let size = super::size_with::<R, T>(count);
            let (ring, offset) = self.place(size)?;
            ring.encoder(offset, size)?.block::<R, T>(value);
            ring.commit(offset, size, count).map_err(<$error>::from)
        }

        /// As [`push`](Self::push), with the zeros that make its range a valid storage binding. See
        /// [`storage_size_of_val`](super::storage_size_of_val).
        #[inline]
        pub fn push_storage<R: Rule, T: GpuData + ?Sized>(
            &mut self,
            value: &T,
        ) -> Result<Written, $error> {
            let count = super::count_of::<R, T>(value);
            let size = super::storage_size_with::<R, T>(count);
            let (ring, offset) = self.place(size)?;
            super::encode_storage::<R, T>(value, count, ring.encoder(offset, size)?);
            ring.commit(offset, size, count).map_err(<$error>::from)
        }

        /// Writes the items as one array in the layout `R`, without collecting them first. If there
        /// is no room for as many as the iterator announces, it takes none.
        #[inline]
        pub fn push_iter<R: Rule, T: GpuData>(
            &mut self,
            items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        ) -> Result<Written, $error> {
            let items = items.into_iter();
            let (announced, stride) = (items.len(), super::stride_of::<R, T>());
            let size = announced.saturating_mul(stride);
            let (ring, offset) = self.place(size)?;
            let count =
                super::data::encode_many::<R, T>(items, announced, ring.encoder(offset, size)?);
            ring.commit(offset, count * stride, count).map_err(<$error>::from)
        }

        /// Copies a block that is already in its layout. Over 128 bytes this is a stub.
        #[inline(always)]
        pub fn push_encoded<T: NoUninit>(&mut self, block: &T) -> Result<Written, $error> {
            let (ring, offset) = self.place(size_of::<T>())?;
            if const { size_of::<T>() >= super::stream::STREAM_FROM } {
                ring.encoder(offset, size_of::<T>())?.put_bytes(bytemuck::bytes_of(block));
            } else {
                ring.encoder(offset, size_of::<T>())?.put_from(block);
            }
            ring.commit(offset, size_of::<T>(), 0).map_err(<$error>::from)
        }

        /// Copies bytes, vertices, indices or the [`as_bytes`](super::ConstantBuffer::as_bytes) of
        /// a constant buffer. Zeros make its range a multiple of 4, with room for at least one item.
        #[inline]
        pub fn push_slice<T: NoUninit>(&mut self, items: &[T]) -> Result<Written, $error> {
            let size = size_of_val(items).max(size_of::<T>()).max(1).next_multiple_of(super::WORD);
            let (ring, offset) = self.place(size)?;
            ring.encoder(offset, size)?.put_bytes(bytemuck::cast_slice(items));
            ring.commit(offset, size, items.len()).map_err(<$error>::from)
        }

        /// Writes each item in the layout `R` at an aligned offset of its own, in one piece of
        /// memory. If there is no room for as many as the iterator announces, it takes none.
        ///
        /// From 32 KiB on, a batch into write-only memory is streamed: it goes out as whole cache
        /// lines in rising order, with one fence before this returns or unwinds. So does an array.
        /// Strides over 16 KiB keep ordinary stores, and so do Skylake's server cores, which
        /// stream slowly.
        #[inline(always)]
        pub fn push_each<R: Rule, T: GpuData>(
            &mut self,
            items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
        ) -> Result<Batch, $error> {
            let items = items.into_iter();
            let plan = Batch::plan(items.len(), super::batch::item_size::<R, T>(), self.alignment);
            let (ring, offset) = self.place(plan.len)?;
            ring.write_batch(plan, offset, |batch, out| batch.encode::<R, T>(items, out))
                .map_err(<$error>::from)
        }

        /// As [`push_each`](Self::push_each), for blocks that are already in their layout.
        #[inline(always)]
        pub fn push_each_encoded<'b, T: NoUninit>(
            &mut self,
            blocks: impl IntoIterator<Item = &'b T, IntoIter: ExactSizeIterator>,
        ) -> Result<Batch, $error> {
            let blocks = blocks.into_iter();
            let plan = Batch::plan(blocks.len(), size_of::<T>(), self.alignment);
            let (ring, offset) = self.place(plan.len)?;
            ring.write_batch(plan, offset, |batch, out| batch.copy(blocks, out))
                .map_err(<$error>::from)
        }

        /// Reserves `count` slots of `size` bytes, each at an aligned offset of its own.
        pub fn reserve(&mut self, count: usize, size: usize) -> Result<Reservation<'_>, $error> {
            let plan = Batch::plan(count, size, self.alignment);
            let (ring, offset) = self.place(plan.len)?;
            let batch = plan.placed(ring.page, offset, ring.capacity());
            ring.lend(batch).map_err(<$error>::from)
        }

        /// Reserves the elements of one array in the layout `R`. The range of its batch is a valid
        /// storage binding, even for a `count` of 0.
        pub fn reserve_array<R: Rule, T: GpuData>(
            &mut self,
            count: usize,
        ) -> Result<Reservation<'_>, $error> {
            let stride = super::stride_of::<R, T>();
            let len = super::alignment::round_up(count.max(1).saturating_mul(stride), super::WORD);
            let (ring, start) = self.place(len)?;
            let batch = Batch { page: ring.page, start, len, count, stride, binding_size: stride };
            ring.lend(batch).map_err(<$error>::from)
        }
    };
}

pub(super) use pushes;
