//! Many objects in one call, each at an offset that can be bound.

use core::ops::Range;

use bytemuck::NoUninit;

use crate::cpu::prefetch;
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::traits::{GpuData, Measured};
use crate::gpu::layout::alignment::{Alignment, round_up};
use crate::gpu::layout::rules::Rule;
use crate::{Writable, bounds};

/// Where the items of a batch lie.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Batch {
    pub(super) page: usize,
    pub(super) start: usize,
    pub(super) len: usize,
    pub(super) count: usize,
    pub(super) stride: usize,
    pub(super) binding_size: usize,
}

impl Batch {
    /// Plans `count` bindings of `size` bytes. Its length ends with the last binding.
    #[inline(always)]
    pub(super) fn plan(count: usize, size: usize, alignment: Alignment) -> Self {
        let binding_size = round_up(size.max(1), alignment.binding);
        let stride = round_up(binding_size, alignment.offset).max(binding_size);
        let len = bounds::span(count, binding_size, stride).unwrap_or(usize::MAX);
        Self { page: 0, start: 0, len, count, stride, binding_size }
    }

    /// Returns the batch moved to `start` in `page`. Its length now includes the gap after the last
    /// binding, but stops at `capacity`.
    #[inline(always)]
    pub(super) fn placed(self, page: usize, start: usize, capacity: usize) -> Self {
        Self {
            page,
            start,
            len: self.count.saturating_mul(self.stride).min(capacity - start),
            ..self
        }
    }

    /// Returns the batch of the first `count` items, or the whole batch if it has no more than
    /// that.
    #[inline(always)]
    pub(super) fn truncated(self, count: usize) -> Self {
        if count < self.count { Self { count, len: count * self.stride, ..self } } else { self }
    }

    /// The offset of an item, which is also its dynamic offset.
    ///
    /// # Panics
    /// If there is no such item.
    #[inline]
    #[track_caller]
    pub fn offset(self, index: usize) -> usize {
        assert!(index < self.count, "there is no item {index} in a batch of {}", self.count);
        self.start + index * self.stride
    }

    /// The number of items.
    pub fn count(self) -> usize {
        self.count
    }

    /// The distance between two items.
    pub fn stride(self) -> usize {
        self.stride
    }

    /// How many bytes to bind for one item.
    pub fn binding_size(self) -> usize {
        self.binding_size
    }

    /// All its bytes, with the zeroed gaps.
    pub fn range(self) -> Range<usize> {
        self.start..self.start + self.len
    }

    /// Its page in [`UploadPages`](crate::gpu::UploadPages), and 0 anywhere else.
    pub fn page(self) -> usize {
        self.page
    }

    /// Encodes the items into `out`, which is this batch's range.
    #[inline(always)]
    pub(super) fn encode<R: Rule, T: GpuData>(
        self,
        items: impl Iterator<Item = T>,
        out: Encoder<'_>,
    ) -> Self {
        let run = (self.count, item_size::<R, T>(), self.stride);
        self.truncated(out.batch(items, run, T::__prefetch, |item, mut slot| {
            slot.part(0, item_size::<R, T>()).block::<R, T>(&item);
        }))
    }

    /// Copies the blocks into `out`, which is this batch's range.
    #[inline(always)]
    pub(super) fn copy<'b, T: NoUninit>(
        self,
        blocks: impl Iterator<Item = &'b T>,
        out: Encoder<'_>,
    ) -> Self {
        let run = (self.count, size_of::<T>(), self.stride);
        let prefetch =
            |block: &&T| prefetch::ahead_of(core::ptr::from_ref(*block).cast(), size_of::<T>());
        self.truncated(out.batch(blocks, run, prefetch, |block, mut slot| slot.put_from(block)))
    }
}

#[inline(always)]
pub(super) const fn item_size<R: Rule, T: GpuData>() -> usize {
    const {
        assert!(
            Measured::<R, T>::EXTENT.is_sized(),
            "the items of a batch have one size, so they cannot have a run-time-length array; push each by itself"
        );
        crate::gpu::encode::values::size_of::<R, T>()
    }
}

/// The one range check of a batch that has no ring.
#[inline(always)]
fn place(
    capacity: usize,
    offset: usize,
    alignment: Alignment,
    count: usize,
    size: usize,
) -> Result<Batch, Error> {
    let alignment = alignment.validated()?;
    if offset & (alignment.offset - 1) != 0 {
        return Err(Error::new(Cause::UnalignedOffset { offset, align: alignment.offset }));
    }
    let plan = Batch::plan(count, size, alignment);
    bounds::check_strided(
        AccessKind::Write,
        offset,
        count,
        plan.binding_size,
        plan.stride,
        capacity,
    )?;
    Ok(plan.placed(0, offset, capacity))
}

/// Writes each item in the layout `R` at an aligned offset of its own, from `offset` on, and zeroes
/// the gap after each. It streams as [`push_each`](crate::gpu::UploadRing::push_each) does.
///
/// ```
/// use rawbuf::gpu::{self, Std140};
///
/// let mut buffer = [0xff; 1024];
/// let batch = gpu::write_each::<Std140, _>(&mut buffer, 256, 256, [1.0_f32, 2.0, 3.0])?;
/// assert_eq!(gpu::read::<Std140, f32>(&buffer, batch.offset(2))?, 3.0);
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// # Errors
/// If `offset` is not aligned, or there is no room for as many items as the iterator announces.
#[inline]
pub fn write_each<R: Rule, T: GpuData>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    alignment: impl Into<Alignment>,
    items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
) -> Result<Batch, Error> {
    let items = items.into_iter();
    let batch =
        place(buffer.byte_len(), offset, alignment.into(), items.len(), item_size::<R, T>())?;
    Ok(batch.encode::<R, T>(items, Encoder::over(buffer, offset, batch.len)?))
}

/// As [`write_each`], for blocks that are already in their layout.
#[inline]
pub fn write_each_encoded<'b, T: NoUninit>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    alignment: impl Into<Alignment>,
    blocks: impl IntoIterator<Item = &'b T, IntoIter: ExactSizeIterator>,
) -> Result<Batch, Error> {
    let blocks = blocks.into_iter();
    let batch = place(buffer.byte_len(), offset, alignment.into(), blocks.len(), size_of::<T>())?;
    Ok(batch.copy(blocks, Encoder::over(buffer, offset, batch.len)?))
}
