//! Batches and arrays in any buffer, with no ring.

use bytemuck::NoUninit;

use super::batch::Batch;
use super::runs::{Array, Blocks, Objects, Run, announced, write_all};
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::traits::GpuData;
use crate::gpu::encode::values::Written;
use crate::gpu::layout::alignment::Alignment;
use crate::gpu::layout::rules::Rule;
use crate::{Writable, bounds};

#[inline(always)]
fn write_run<T>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    alignment: Alignment,
    run: impl Run<T>,
    items: impl Iterator<Item = T>,
) -> Result<Batch, Error> {
    let (alignment, capacity) = (alignment.validated()?, buffer.byte_len());
    let check = |plan: Batch| {
        let Batch { count, binding_size, stride, len, .. } = plan;
        bounds::check_strided(AccessKind::Write, offset, count, binding_size, stride, capacity)?;
        bounds::check(AccessKind::Write, offset, len, 1, capacity)?;
        Ok::<_, Error>(run.placed(plan, 0, offset, capacity))
    };
    if let Some(count) = announced(&items) {
        let batch = check(run.plan(count, alignment))?;
        return Ok(run.write(batch, items, Encoder::over(buffer, offset, batch.len)?));
    }
    let batch = check(run.plan_within(capacity.saturating_sub(offset), &items, alignment))?;
    write_all(run, batch, items, Encoder::over(buffer, offset, batch.len)?, 1)
        .or_else(|count| check(run.plan(count, alignment)))
}

#[inline(always)]
fn aligned(offset: usize, alignment: Alignment) -> Result<Alignment, Error> {
    let align = alignment.validated()?.offset;
    if offset & (align - 1) != 0 {
        return Err(Error::new(Cause::UnalignedOffset { offset, align }));
    }
    Ok(alignment)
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
/// If `offset` is not aligned, or there is no room for the items. An iterator that does not know its
/// length has then filled the room that there was.
#[inline]
pub fn write_each<R: Rule, T: GpuData>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    alignment: impl Into<Alignment>,
    items: impl IntoIterator<Item = T>,
) -> Result<Batch, Error> {
    let alignment = aligned(offset, alignment.into())?;
    write_run(buffer, offset, alignment, Objects::<R>::NEW, items.into_iter())
}

/// As [`write_each`], for blocks that are already in their layout.
#[inline]
pub fn write_each_encoded<'b, T: NoUninit>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    alignment: impl Into<Alignment>,
    blocks: impl IntoIterator<Item = &'b T>,
) -> Result<Batch, Error> {
    write_run(buffer, offset, aligned(offset, alignment.into())?, Blocks, blocks.into_iter())
}

/// Writes the items as one array in the layout `R`, as [`write_storage`](crate::gpu::write_storage) does
/// with a slice of them.
///
/// ```
/// use rawbuf::gpu::{self, Wgsl};
///
/// let mut buffer = [0; 64];
/// let odd = gpu::write_iter::<Wgsl, _>(&mut buffer, 0, (0..10_u32).filter(|id| id % 2 == 1))?;
/// assert_eq!((odd.count(), odd.range()), (5, 0..20));
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// # Errors
/// If there is no room for the items. An iterator that does not know its length has then filled the
/// room that there was.
#[inline]
pub fn write_iter<R: Rule, T: GpuData>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    items: impl IntoIterator<Item = T>,
) -> Result<Written, Error> {
    let alignment = Alignment::from(1);
    let array = write_run(buffer, offset, alignment, Array::<R>::NEW, items.into_iter())?;
    Ok(array.as_array(alignment))
}
