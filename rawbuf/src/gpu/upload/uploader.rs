//! The ways to put data into a frame.

use bytemuck::NoUninit;

use super::batch::Batch;
use super::memory::UploadMemory;
use super::reservation::Reservation;
use super::runs::{Array, Blocks, Objects, Run, announced, write_all};
use crate::gpu::encode::traits::GpuData;
use crate::gpu::encode::values::{
    WORD, Written, count_of, encode_storage, size_with, storage_size_with,
};
use crate::gpu::layout::rules::Rule;
use crate::stream::STREAM_FROM;

/// The pushes of an [`UploadRing`](crate::gpu::UploadRing), of
/// [`UploadPages`](crate::gpu::UploadPages) and of wgpu's `Belt`, which are its forms. A function
/// that takes a `&mut Uploader<impl UploadMemory>` serves them all.
///
/// An iterator need not know its length. Its items are written directly where the place is clear from the
/// most that it may have. Otherwise they are listed first.
#[derive(Debug)]
pub struct Uploader<M>(
    pub(in crate::gpu) M,
    /// The memory for such a list.
    #[cfg(feature = "alloc")]
    alloc::vec::Vec<usize>,
);

impl<M> Uploader<M> {
    pub(in crate::gpu) fn over(memory: M) -> Self {
        Self(
            memory,
            #[cfg(feature = "alloc")]
            alloc::vec::Vec::new(),
        )
    }
}

impl<M: UploadMemory> Uploader<M> {
    /// Writes a value in the layout `R`, at an aligned offset. An array with no elements gets one of
    /// zeros, since no API can bind an empty range.
    #[inline(always)]
    pub fn push<R: Rule, T: GpuData + ?Sized>(&mut self, value: &T) -> Result<Written, M::Error> {
        let count = count_of::<R, T>(value);
        let size = size_with::<R, T>(count);
        if size == 0 {
            return self.push_storage::<R, T>(value);
        }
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

    /// Writes the items as one array in the layout `R`. Its range is a valid storage binding, as
    /// that of [`push_storage`](Self::push_storage) is. If there is no room for as many items as the
    /// iterator announces, it takes none.
    #[inline]
    pub fn push_iter<R: Rule, T: GpuData>(
        &mut self,
        items: impl IntoIterator<Item = T>,
    ) -> Result<Written, M::Error> {
        let array = self.push_run(Array::<R>::NEW, items.into_iter())?;
        Ok(array.as_array(self.0.alignment()))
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
        items: impl IntoIterator<Item = T>,
    ) -> Result<Batch, M::Error> {
        self.push_run(Objects::<R>::NEW, items.into_iter())
    }

    /// As [`push_each`](Self::push_each), for blocks that are already in their layout.
    #[inline(always)]
    pub fn push_each_encoded<'b, T: NoUninit>(
        &mut self,
        blocks: impl IntoIterator<Item = &'b T>,
    ) -> Result<Batch, M::Error> {
        self.push_run(Blocks, blocks.into_iter())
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
        let plan = Run::<T>::plan(Array::<R>::NEW, count, self.0.alignment());
        let (ring, start) = self.0.place(plan.len)?;
        ring.lend(Batch { page: ring.page, start, ..plan }).map_err(Into::into)
    }

    #[inline(always)]
    fn push_run<T>(
        &mut self,
        run: impl Run<T>,
        items: impl Iterator<Item = T>,
    ) -> Result<Batch, M::Error> {
        match announced(&items) {
            Some(count) => self.push_counted(run, items, count),
            None => self.push_uncounted(run, items),
        }
    }

    #[inline(always)]
    fn push_counted<T>(
        &mut self,
        run: impl Run<T>,
        items: impl Iterator<Item = T>,
        count: usize,
    ) -> Result<Batch, M::Error> {
        let plan = run.plan(count, self.0.alignment());
        let (ring, offset) = self.0.place(plan.len)?;
        ring.write_run(run, plan, offset, |batch, out| Ok(run.write(batch, items, out)))
            .map_err(Into::into)
    }

    #[inline(never)]
    fn push_uncounted<T>(
        &mut self,
        run: impl Run<T>,
        items: impl Iterator<Item = T>,
    ) -> Result<Batch, M::Error> {
        let alignment = self.0.alignment();
        let needed = |count| run.plan(count, alignment).len;
        let most = needed(items.size_hint().1.unwrap_or(usize::MAX));
        let Some(ring) = self.0.ring_for_uncounted(most) else {
            return self.push_listed(run, items);
        };
        let plan = run.plan_within(ring.largest(), &items, alignment);
        // Counting more items than the ring could hold tells nothing, and may never end.
        let enough = too_many(ring.capacity(), plan.stride);
        let Some(offset) = ring.find(plan.len) else {
            return Err(ring.refusal(needed(items.take(enough).count())).into());
        };
        ring.write_run(run, plan, offset, |batch, out| {
            write_all(run, batch, items, out, enough).map_err(needed)
        })
        .map_err(Into::into)
    }

    #[cfg(feature = "alloc")]
    fn push_listed<T>(
        &mut self,
        run: impl Run<T>,
        items: impl Iterator<Item = T>,
    ) -> Result<Batch, M::Error> {
        let stride = run.plan(1, self.0.alignment()).stride;
        let mut list = recycled(core::mem::take(&mut self.1));
        list.extend(items.take(too_many(self.0.most_bytes(), stride)));
        let count = list.len();
        let pushed = self.push_counted(run, list.drain(..), count);
        self.1 = recycled(list);
        pushed
    }

    #[cfg(not(feature = "alloc"))]
    fn push_listed<T>(
        &mut self,
        _: impl Run<T>,
        _: impl Iterator<Item = T>,
    ) -> Result<Batch, M::Error> {
        unreachable!("there is only the ring, which takes the items directly")
    }
}

/// Returns a number of items that cannot fit `len` bytes. The last item needs no gap after it, so one
/// more than the whole strides may still fit.
fn too_many(len: usize, stride: usize) -> usize {
    (len / stride).saturating_add(2)
}

/// Returns an empty list of another type. `collect` keeps the allocation if the types are aligned alike,
/// so that listing references allocates nothing in a steady frame.
#[cfg(feature = "alloc")]
fn recycled<From, To>(list: alloc::vec::Vec<From>) -> alloc::vec::Vec<To> {
    list.into_iter().filter_map(|_| None).collect()
}
