//! The ways to put data into a frame.

use bytemuck::NoUninit;

use super::batch::{Batch, item_size};
use super::memory::UploadMemory;
use super::reservation::Reservation;
use crate::gpu::encode::arrays::encode_many;
use crate::gpu::encode::stream::STREAM_FROM;
use crate::gpu::encode::traits::GpuData;
use crate::gpu::encode::values::{
    WORD, Written, count_of, encode_storage, size_with, storage_size_with, stride_of,
};
use crate::gpu::layout::alignment::round_up;
use crate::gpu::layout::rules::Rule;

/// The pushes of an [`UploadRing`](crate::gpu::UploadRing) and of
/// [`UploadPages`](crate::gpu::UploadPages), which are its two forms. A function that takes a
/// `&mut Uploader<impl UploadMemory>` serves both.
#[derive(Debug)]
pub struct Uploader<M>(pub(super) M);

impl<M: UploadMemory> Uploader<M> {
    /// Writes a value in the layout `R`, at an aligned offset.
    #[inline(always)]
    pub fn push<R: Rule, T: GpuData + ?Sized>(&mut self, value: &T) -> Result<Written, M::Error> {
        let count = count_of::<R, T>(value);
        let size = size_with::<R, T>(count);
        let (ring, offset) = self.0.place(size)?;
        ring.encoder(offset, size)?.block::<R, T>(value);
        ring.commit(offset, size, count).map_err(Into::into)
    }

    /// As [`push`](Self::push), with the zeros that make its range a valid storage binding. See
    /// [`storage_size_of_val`](crate::gpu::storage_size_of_val).
    #[inline]
    pub fn push_storage<R: Rule, T: GpuData + ?Sized>(
        &mut self,
        value: &T,
    ) -> Result<Written, M::Error> {
        let count = count_of::<R, T>(value);
        let size = storage_size_with::<R, T>(count);
        let (ring, offset) = self.0.place(size)?;
        encode_storage::<R, T>(value, count, ring.encoder(offset, size)?);
        ring.commit(offset, size, count).map_err(Into::into)
    }

    /// Writes the items as one array in the layout `R`, without collecting them first. If there
    /// is no room for as many as the iterator announces, it takes none.
    #[inline]
    pub fn push_iter<R: Rule, T: GpuData>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Result<Written, M::Error> {
        let items = items.into_iter();
        let (announced, stride) = (items.len(), stride_of::<R, T>());
        let size = announced.saturating_mul(stride);
        let (ring, offset) = self.0.place(size)?;
        let count = encode_many::<R, T>(items, announced, ring.encoder(offset, size)?);
        ring.commit(offset, count * stride, count).map_err(Into::into)
    }

    /// Copies a block that is already in its layout. Over 128 bytes this is a stub.
    #[inline(always)]
    pub fn push_encoded<T: NoUninit>(&mut self, block: &T) -> Result<Written, M::Error> {
        let (ring, offset) = self.0.place(size_of::<T>())?;
        if const { size_of::<T>() >= STREAM_FROM } {
            ring.encoder(offset, size_of::<T>())?.put_bytes(bytemuck::bytes_of(block));
        } else {
            ring.encoder(offset, size_of::<T>())?.put_from(block);
        }
        ring.commit(offset, size_of::<T>(), 0).map_err(Into::into)
    }

    /// Copies bytes, vertices, indices or the [`as_bytes`](crate::gpu::ConstantBuffer::as_bytes) of
    /// a constant buffer. Zeros make its range a multiple of 4, with room for at least one item.
    #[inline]
    pub fn push_slice<T: NoUninit>(&mut self, items: &[T]) -> Result<Written, M::Error> {
        let size = size_of_val(items).max(size_of::<T>()).max(1).next_multiple_of(WORD);
        let (ring, offset) = self.0.place(size)?;
        ring.encoder(offset, size)?.put_bytes(bytemuck::cast_slice(items));
        ring.commit(offset, size, items.len()).map_err(Into::into)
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
    ) -> Result<Batch, M::Error> {
        let items = items.into_iter();
        let plan = Batch::plan(items.len(), item_size::<R, T>(), self.0.alignment());
        let (ring, offset) = self.0.place(plan.len)?;
        ring.write_batch(plan, offset, |batch, out| batch.encode::<R, T>(items, out))
            .map_err(Into::into)
    }

    /// As [`push_each`](Self::push_each), for blocks that are already in their layout.
    #[inline(always)]
    pub fn push_each_encoded<'b, T: NoUninit>(
        &mut self,
        blocks: impl IntoIterator<Item = &'b T, IntoIter: ExactSizeIterator>,
    ) -> Result<Batch, M::Error> {
        let blocks = blocks.into_iter();
        let plan = Batch::plan(blocks.len(), size_of::<T>(), self.0.alignment());
        let (ring, offset) = self.0.place(plan.len)?;
        ring.write_batch(plan, offset, |batch, out| batch.copy(blocks, out)).map_err(Into::into)
    }

    /// Reserves `count` slots of `size` bytes, each at an aligned offset of its own.
    pub fn reserve(&mut self, count: usize, size: usize) -> Result<Reservation<'_>, M::Error> {
        let plan = Batch::plan(count, size, self.0.alignment());
        let (ring, offset) = self.0.place(plan.len)?;
        let batch = plan.placed(ring.page, offset, ring.capacity());
        ring.lend(batch).map_err(Into::into)
    }

    /// Reserves the elements of one array in the layout `R`. The range of its batch is a valid
    /// storage binding, even for a `count` of 0.
    pub fn reserve_array<R: Rule, T: GpuData>(
        &mut self,
        count: usize,
    ) -> Result<Reservation<'_>, M::Error> {
        let stride = stride_of::<R, T>();
        let len = round_up(count.max(1).saturating_mul(stride), WORD);
        let (ring, start) = self.0.place(len)?;
        let batch = Batch { page: ring.page, start, len, count, stride, binding_size: stride };
        ring.lend(batch).map_err(Into::into)
    }
}
