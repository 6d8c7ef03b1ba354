//! Per-frame uploads into memory that the GPU is still reading elsewhere.

use core::ops::Range;

use bytemuck::NoUninit;

use super::alignment::round_up;
use super::{Alignment, Batch, Encoder, GpuData, Reservation, Rule, Written};
use crate::Writable;
use crate::error::{Cause, Error};

/// How many frames in flight are tracked separately. Further frames share the last entry, and are
/// released together.
const TRACKED_FRAMES: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Frame {
    fence: u64,
    bytes: usize,
}

/// Hands out aligned space in a buffer, and takes it back when the GPU has finished a frame.
///
/// Offsets, not addresses, are aligned. Padding and gaps are zeroed. The ring never reads its
/// memory and never allocates, and when it is full it refuses and overwrites nothing.
///
/// ```
/// use rawbuf::SafeRawBuffer;
/// use rawbuf::gpu::{Std140, UploadRing};
///
/// let mut ring = UploadRing::new(SafeRawBuffer::zeroed(512)?, 256)?;
/// assert_eq!(ring.push::<Std140, _>(&1.0_f32)?.offset(), 0);
/// ring.finish_frame(1)?;
/// assert_eq!(ring.push::<Std140, _>(&2.0_f32)?.offset(), 256);
/// assert!(ring.push::<Std140, _>(&3.0_f32).is_err());
///
/// ring.release(1); // the GPU has signalled fence 1
/// assert_eq!(ring.push::<Std140, _>(&3.0_f32)?.offset(), 0);
/// # Ok::<(), rawbuf::Error>(())
/// ```
#[derive(Debug)]
pub struct UploadRing<B> {
    buffer: B,
    alignment: Alignment,
    /// The ring's page number if it is one of the [`UploadPages`](super::UploadPages), and
    /// otherwise 0.
    pub(super) page: usize,
    /// Where the next push goes. The `used` bytes before it, wrapping, are taken.
    head: usize,
    used: usize,
    /// How many of the `used` bytes belong to the frame that is not finished.
    open: usize,
    frames: [Frame; TRACKED_FRAMES],
    in_flight: usize,
    last_fence: u64,
}

impl<B: Writable> UploadRing<B> {
    /// A ring over all of `buffer`. `align` is the API's least offset alignment, often 256.
    pub fn new(buffer: B, align: usize) -> Result<Self, Error> {
        Self::with_alignment(buffer, align.into())
    }

    /// A ring for an API that also aligns the sizes that it binds, or the ranges that it flushes.
    pub fn with_alignment(buffer: B, alignment: Alignment) -> Result<Self, Error> {
        Ok(Self {
            buffer,
            alignment: alignment.validated()?,
            page: 0,
            head: 0,
            used: 0,
            open: 0,
            frames: Default::default(),
            in_flight: 0,
            last_fence: 0,
        })
    }

    /// The memory.
    pub fn get_ref(&self) -> &B {
        &self.buffer
    }

    /// Gives the memory back.
    pub fn into_inner(self) -> B {
        self.buffer
    }

    /// The bytes that are neither in flight nor in the open frame. They may be in two pieces.
    pub fn available(&self) -> usize {
        self.capacity() - self.used
    }

    /// Returns the buffer's length in bytes, rounded down to a multiple of the atom.
    #[inline(always)]
    pub(super) fn capacity(&self) -> usize {
        self.buffer.byte_len() & !(self.alignment.atom - 1)
    }

    /// Returns the offset at which a binding of `size` bytes would go, or `None` if there is no
    /// room.
    #[inline(always)]
    pub(super) fn find(&self, size: usize) -> Option<usize> {
        let needed = round_up(size, self.alignment.binding);
        let (available, to_end) = (self.available(), self.capacity() - self.head);
        if needed <= available.min(to_end) {
            Some(self.head)
        } else if needed <= available.saturating_sub(to_end) {
            Some(0)
        } else {
            None
        }
    }

    #[inline(always)]
    fn place(&mut self, size: usize) -> Result<(&mut Self, usize), Error> {
        match self.find(size) {
            Some(offset) => Ok((self, offset)),
            None => Err(Error::new(Cause::RingFull {
                needed: round_up(size, self.alignment.binding),
                available: self.available(),
                capacity: self.capacity(),
            })),
        }
    }

    #[inline(always)]
    pub(super) fn encoder(&mut self, offset: usize, size: usize) -> Result<Encoder<'_>, Error> {
        Encoder::over(&mut self.buffer, offset, size)
    }

    /// Takes the `size` bytes that `find` placed at `offset`, and zeroes the gaps that they leave.
    #[inline(always)]
    pub(super) fn commit(
        &mut self,
        offset: usize,
        size: usize,
        count: usize,
    ) -> Result<Written, Error> {
        self.take(offset, size, self.alignment.offset)?;
        let binding_size = round_up(size, self.alignment.binding);
        Ok(Written { page: self.page, offset, size, count, binding_size })
    }

    /// Moves the head past `size` bytes at `offset` and on to a multiple of `align`, with zeros.
    #[inline(always)]
    fn take(&mut self, offset: usize, size: usize, align: usize) -> Result<(), Error> {
        let capacity = self.capacity();
        let mut memory = self.buffer.as_write_only();
        let mut taken = 0;
        if offset != self.head {
            memory.fill(self.head..capacity, 0)?;
            taken = capacity - self.head;
        }
        // The free space ends at the capacity, or where a frame starts, which is a multiple of both
        // the offsets' alignment and the atom. So this stays within it.
        let end = round_up(offset + size, align).min(capacity);
        if end != offset + size {
            memory.fill(offset + size..end, 0)?;
        }
        taken += end - offset;
        (self.used, self.open) = (self.used + taken, self.open + taken);
        self.head = if end == capacity { 0 } else { end };
        Ok(())
    }

    /// Lets `write` fill the batch that `find` placed at `offset`, and takes what it has written.
    #[inline(always)]
    pub(super) fn write_batch(
        &mut self,
        plan: Batch,
        offset: usize,
        write: impl FnOnce(Batch, Encoder<'_>) -> Batch,
    ) -> Result<Batch, Error> {
        let batch = plan.placed(self.page, offset, self.capacity());
        let written = write(batch, self.encoder(offset, batch.len)?);
        // A batch has written its last gap itself.
        self.take(offset, written.len, 1)?;
        Ok(written)
    }

    /// Takes the bytes of a batch, and lends them out to be written.
    pub(super) fn lend(&mut self, batch: Batch) -> Result<Reservation<'_>, Error> {
        self.commit(batch.start, batch.len, batch.count)?;
        let streams = self.buffer.__is_write_only();
        Ok(Reservation::new(self.buffer.as_write_only(), batch, streams))
    }

    super::pushes::pushes!(Error);

    /// Ends the frame, whose space stays taken until [`release`](Self::release) reaches `fence`.
    /// Gives the one or two ranges that it wrote, for a flush or an upload.
    ///
    /// # Errors
    /// If `fence` is less than the last frame's.
    pub fn finish_frame(
        &mut self,
        fence: u64,
    ) -> Result<impl Iterator<Item = Range<usize>> + use<B>, Error> {
        if fence < self.last_fence {
            return Err(Error::new(Cause::FenceOrder { fence, last: self.last_fence }));
        }
        self.take(self.head, 0, self.alignment.atom)?;
        let bytes = core::mem::take(&mut self.open);
        if self.in_flight < TRACKED_FRAMES {
            self.frames[self.in_flight].bytes = 0;
            self.in_flight += 1;
        }
        let newest = &mut self.frames[self.in_flight - 1];
        (newest.fence, newest.bytes, self.last_fence) = (fence, newest.bytes + bytes, fence);

        let (capacity, wrapped) = (self.capacity(), bytes.saturating_sub(self.head));
        let ranges = [capacity - wrapped..capacity, self.head - (bytes - wrapped)..self.head];
        Ok(ranges.into_iter().filter(|range| !range.is_empty()))
    }

    /// Takes back the space of every frame whose fence is at most `completed`.
    pub fn release(&mut self, completed: u64) {
        let done = self.frames[..self.in_flight].partition_point(|frame| frame.fence <= completed);
        self.used -= self.frames[..done].iter().map(|frame| frame.bytes).sum::<usize>();
        self.frames.rotate_left(done);
        self.in_flight -= done;
        if self.used == 0 {
            self.head = 0;
        }
    }
}
