//! The three ways in which many items of one size are laid out and written.

use core::marker::PhantomData;

use bytemuck::NoUninit;

use super::batch::Batch;
use crate::cpu::prefetch;
use crate::gpu::encode::arrays::encode_many;
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::traits::{GpuData, Measured};
use crate::gpu::encode::values::{self, WORD, stride_of};
use crate::gpu::layout::alignment::{Alignment, round_up};
use crate::gpu::layout::rules::Rule;

pub(super) trait Run<T>: Copy {
    /// The bytes that one item takes.
    const SIZE: usize;

    /// Writes up to the batch's count of items into `out`, which is its range, and returns the batch
    /// of those that there were.
    fn write(self, batch: Batch, items: impl Iterator<Item = T>, out: Encoder<'_>) -> Batch;

    /// Plans `count` items. The length is the room that they need.
    #[inline(always)]
    fn plan(self, count: usize, alignment: Alignment) -> Batch {
        Batch::plan(count, Self::SIZE, alignment)
    }

    /// Returns the plan moved to `start` in `page`, which holds `capacity` bytes.
    #[inline(always)]
    fn placed(self, plan: Batch, page: usize, start: usize, capacity: usize) -> Batch {
        plan.placed(page, start, capacity)
    }

    /// Plans as many items as fit `room` bytes, and as the iterator may have.
    fn plan_within(self, room: usize, items: &impl Iterator, alignment: Alignment) -> Batch {
        let one = self.plan(1, alignment);
        let fitting = (room / one.stride + 1).min(items.size_hint().1.unwrap_or(usize::MAX));
        let mut plans = (0..=fitting).rev().map(|count| self.plan(count, alignment));
        // The last item needs no gap after it, and an array is rounded up, so this takes a few steps.
        plans.find(|plan| plan.len <= room).unwrap_or(self.plan(0, alignment))
    }
}

/// Returns the number of items, if the iterator knows it.
#[inline(always)]
pub(super) fn announced(items: &impl Iterator) -> Option<usize> {
    let (least, most) = items.size_hint();
    most.filter(|most| *most == least)
}

/// Writes items whose number is unknown. If the batch has too few places, the error counts the items, up
/// to `enough` more.
#[inline(always)]
pub(super) fn write_all<T>(
    run: impl Run<T>,
    batch: Batch,
    mut items: impl Iterator<Item = T>,
    out: Encoder<'_>,
    enough: usize,
) -> Result<Batch, usize> {
    let written = run.write(batch, &mut items, out);
    let left = if written.count < batch.count { 0 } else { items.take(enough).count() };
    if left == 0 { Ok(written) } else { Err(written.count + left) }
}

/// Values in the layout `R`, each at an offset that can be bound.
pub(super) struct Objects<R>(PhantomData<R>);

/// Blocks that are already in their layout, each at an offset that can be bound.
#[derive(Clone, Copy)]
pub(super) struct Blocks;

/// The elements of one array in the layout `R`, with the zeros that make it a valid storage binding.
pub(super) struct Array<R>(PhantomData<R>);

macro_rules! for_any_rule {
    ($($name:ident),*) => {$(
        impl<R> $name<R> {
            pub(super) const NEW: Self = Self(PhantomData);
        }

        impl<R> Clone for $name<R> {
            fn clone(&self) -> Self {
                *self
            }
        }

        impl<R> Copy for $name<R> {}
    )*};
}

for_any_rule!(Objects, Array);

impl<R: Rule, T: GpuData> Run<T> for Objects<R> {
    const SIZE: usize = {
        assert!(
            Measured::<R, T>::EXTENT.is_sized(),
            "the items of a batch have one size, so they cannot have a run-time-length array; push each by itself"
        );
        values::size_of::<R, T>()
    };

    #[inline(always)]
    fn write(self, batch: Batch, items: impl Iterator<Item = T>, out: Encoder<'_>) -> Batch {
        let size = <Self as Run<T>>::SIZE;
        batch.truncated(out.batch(
            items,
            (batch.count, size, batch.stride),
            T::__prefetch,
            |item, mut slot| {
                slot.part(0, <Self as Run<T>>::SIZE).block::<R, T>(&item);
            },
        ))
    }
}

impl<'b, T: NoUninit> Run<&'b T> for Blocks {
    const SIZE: usize = size_of::<T>();

    #[inline(always)]
    fn write(self, batch: Batch, blocks: impl Iterator<Item = &'b T>, out: Encoder<'_>) -> Batch {
        let run = (batch.count, size_of::<T>(), batch.stride);
        let prefetch =
            |block: &&T| prefetch::ahead_of(core::ptr::from_ref(*block).cast(), size_of::<T>());
        batch.truncated(out.batch(blocks, run, prefetch, |block, mut slot| slot.put_from(block)))
    }
}

impl<R: Rule, T: GpuData> Run<T> for Array<R> {
    const SIZE: usize = stride_of::<R, T>();

    #[inline(always)]
    fn write(self, batch: Batch, items: impl Iterator<Item = T>, mut out: Encoder<'_>) -> Batch {
        let count =
            encode_many::<R, T>(items, batch.count, out.part(0, batch.count * batch.stride));
        let len = array_len(count, batch.stride);
        out.zero(count * batch.stride, len);
        Batch { count, len, ..batch }
    }

    #[inline(always)]
    fn plan(self, count: usize, _: Alignment) -> Batch {
        let stride = <Self as Run<T>>::SIZE;
        Batch {
            page: 0,
            start: 0,
            len: array_len(count, stride),
            count,
            stride,
            binding_size: stride,
        }
    }

    #[inline(always)]
    fn placed(self, plan: Batch, page: usize, start: usize, _: usize) -> Batch {
        Batch { page, start, ..plan }
    }
}

/// WebGPU binds whole words, with room for at least one element.
#[inline(always)]
fn array_len(count: usize, stride: usize) -> usize {
    round_up(count.max(1).saturating_mul(stride), WORD)
}
