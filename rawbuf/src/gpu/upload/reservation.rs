//! Space in a frame that is filled later, or by several threads.

use bytemuck::NoUninit;

use super::batch::Batch;
use super::runs::{Blocks, Objects, Run, announced, write_all};
use crate::WriteOnlyBuffer;
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::traits::GpuData;
use crate::gpu::layout::rules::Rule;

/// Reserved, write-only slots. It splits into parts that other threads can fill.
///
/// Slots that are not written are zeroed when it is dropped, so a shader never sees an old frame's.
///
/// ```
/// use rawbuf::SafeRawBuffer;
/// use rawbuf::gpu::{self, Std140, UploadRing};
///
/// let objects = vec![1.5_f32; 1000];
/// let mut ring = UploadRing::new(SafeRawBuffer::zeroed(1 << 20)?, 256)?;
/// let slots = ring.reserve(objects.len(), gpu::size_of::<Std140, f32>())?;
/// let batch = slots.batch();
/// std::thread::scope(|scope| {
///     for (part, objects) in slots.chunks(500).zip(objects.chunks(500)) {
///         scope.spawn(move || part.write_each::<Std140, _>(objects).expect("they were reserved"));
///     }
/// });
/// assert_eq!(gpu::read::<Std140, f32>(ring.get_ref(), batch.offset(999))?, 1.5);
/// # Ok::<(), rawbuf::Error>(())
/// ```
#[derive(Debug)]
pub struct Reservation<'a> {
    /// The bytes of the batch that are not written yet.
    memory: WriteOnlyBuffer<'a>,
    batch: Batch,
    streams: bool,
}

impl<'a> Reservation<'a> {
    /// Takes the range of `batch` out of `buffer`, which must contain it.
    pub(super) fn new(mut buffer: WriteOnlyBuffer<'a>, batch: Batch, streams: bool) -> Self {
        buffer.take_front(batch.start);
        Self { memory: buffer.take_front(batch.len), batch, streams }
    }

    /// Where its slots lie in the ring or the page.
    pub fn batch(&self) -> Batch {
        self.batch
    }

    /// Takes the first `count` slots off, or all of them if there are fewer.
    pub fn take_front(&mut self, count: usize) -> Self {
        let (all, front) = (self.batch, self.batch.truncated(count));
        self.batch = Batch {
            start: all.start + front.len,
            len: all.len - front.len,
            count: all.count - front.count,
            ..all
        };
        Self { memory: self.memory.take_front(front.len), batch: front, streams: self.streams }
    }

    /// Splits it into parts of `count` slots. The last may have fewer.
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn chunks(mut self, count: usize) -> impl ExactSizeIterator<Item = Self> + use<'a> {
        assert!(count != 0, "a part must have at least one slot");
        (0..self.batch.count.div_ceil(count)).map(move |_| self.take_front(count))
    }

    /// Writes the items in the layout `R` to the first slots.
    ///
    /// # Errors
    /// If there are more items than slots, or an item is larger than a slot.
    #[inline]
    pub fn write_each<R: Rule, T: GpuData>(
        self,
        items: impl IntoIterator<Item = T>,
    ) -> Result<(), Error> {
        self.write(Objects::<R>::NEW, items.into_iter())
    }

    /// As [`write_each`](Self::write_each), for blocks that are already in their layout.
    #[inline]
    pub fn write_each_encoded<'b, T: NoUninit>(
        self,
        blocks: impl IntoIterator<Item = &'b T>,
    ) -> Result<(), Error> {
        self.write(Blocks, blocks.into_iter())
    }

    #[inline(always)]
    fn write<T, Kind: Run<T>>(
        mut self,
        run: Kind,
        items: impl Iterator<Item = T>,
    ) -> Result<(), Error> {
        let Batch { count: slots, binding_size: slot, stride, .. } = self.batch;
        let too_many = |count| {
            let access = AccessKind::Write;
            Error::new(Cause::IndexOutOfBounds { access, index: 0, count, len: slots })
        };
        let announced = announced(&items);
        let count = announced.unwrap_or(slots);
        if count > slots {
            return Err(too_many(count));
        }
        if Kind::SIZE > slot {
            return Err(Error::new(Cause::SlotTooSmall { size: Kind::SIZE, slot }));
        }
        // An array's range may go on after its last slot.
        let len = self.batch.len.min(count.saturating_mul(stride));
        let batch = Batch { count, len, ..self.batch };
        let out = Encoder::over(&mut self.memory, 0, len)?.streaming(self.streams);
        let written = match announced {
            Some(_) => run.write(batch, items, out),
            None => write_all(run, batch, items, out, 1).map_err(too_many)?,
        };
        self.memory.take_front(written.len);
        Ok(())
    }

    /// Returns the reserved bytes, to be written in any way. Bytes that stay unwritten are then not
    /// zeroed.
    pub fn into_buffer(mut self) -> WriteOnlyBuffer<'a> {
        self.memory.take_front(usize::MAX)
    }
}

impl Drop for Reservation<'_> {
    #[inline]
    fn drop(&mut self) {
        self.memory.fill(.., 0).expect("a buffer lies within itself");
    }
}
