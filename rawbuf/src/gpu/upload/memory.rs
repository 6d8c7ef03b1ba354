//! The memory that pushes go to.

use core::ops::Range;

use super::batch::Batch;
use super::reservation::Reservation;
use crate::Writable;
use crate::error::{Cause, Error};
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::values::Written;
use crate::gpu::layout::alignment::{Alignment, round_up};

/// Where an [`Uploader`](crate::gpu::Uploader) finds its space: in a ring, or in pages. Sealed.
pub trait UploadMemory {
    /// Why a push can fail.
    type Error: From<Error>;

    #[doc(hidden)]
    type Buffer: Writable;

    #[doc(hidden)]
    fn alignment(&self) -> Alignment;

    /// Returns a ring that has room for a binding of `size` bytes, and the offset of that room.
    #[doc(hidden)]
    fn place(&mut self, size: usize)
    -> Result<(&mut RingMemory<Self::Buffer>, usize), Self::Error>;
}

/// How many frames in flight are tracked separately. Further frames share the last entry, and are
/// released together.
const TRACKED_FRAMES: usize = 16;

#[derive(Clone, Copy, Debug, Default)]
struct Frame {
    fence: u64,
    bytes: usize,
}

/// Which bytes of one buffer are taken, and by which frames.
#[derive(Debug)]
pub struct RingMemory<B> {
    pub(super) buffer: B,
    alignment: Alignment,
    /// The ring's page number if it is one of the [`UploadPages`](crate::gpu::UploadPages), and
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

impl<B: Writable> RingMemory<B> {
    pub(super) fn new(buffer: B, alignment: Alignment) -> Result<Self, Error> {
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

    pub(super) fn available(&self) -> usize {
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

    pub(super) fn finish_frame(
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

    pub(super) fn release(&mut self, completed: u64) {
        let done = self.frames[..self.in_flight].partition_point(|frame| frame.fence <= completed);
        self.used -= self.frames[..done].iter().map(|frame| frame.bytes).sum::<usize>();
        self.frames.rotate_left(done);
        self.in_flight -= done;
        if self.used == 0 {
            self.head = 0;
        }
    }
}

impl<B: Writable> UploadMemory for RingMemory<B> {
    type Error = Error;
    type Buffer = B;

    #[inline(always)]
    fn alignment(&self) -> Alignment {
        self.alignment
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
}
