//! The memory that pushes go to.

use core::ops::Range;

use super::batch::Batch;
use super::in_flight::InFlight;
use super::reservation::Reservation;
use super::runs::Run;
use crate::Writable;
use crate::error::{Cause, Error};
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::values::Written;
use crate::gpu::layout::alignment::{Alignment, round_up};

/// Where an [`Uploader`](crate::gpu::Uploader) finds its space: in a ring, in pages, or in wgpu's staging
/// memory. Sealed.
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

    /// Returns a size beyond which every push is refused.
    #[doc(hidden)]
    fn most_bytes(&self) -> usize;

    /// Returns the ring into which to write an unknown number of items, of at most `most` bytes, as far as
    /// its larger free piece reaches. With `None`, their number decides where they should go.
    #[doc(hidden)]
    fn ring_for_uncounted(&mut self, most: usize) -> Option<&mut RingMemory<Self::Buffer>>;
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
    in_flight: InFlight,
    last_fence: u64,
}

impl<B: Writable> RingMemory<B> {
    pub(in crate::gpu) fn new(buffer: B, alignment: Alignment) -> Result<Self, Error> {
        Ok(Self {
            buffer,
            alignment: alignment.validated()?,
            page: 0,
            head: 0,
            used: 0,
            open: 0,
            in_flight: InFlight::default(),
            last_fence: 0,
        })
    }

    /// Returns this ring, which is new, with the bytes before `start` taken.
    #[cfg(all(feature = "alloc", any(feature = "wgpu", feature = "wgpu-30")))]
    pub(in crate::gpu) fn starting_at(self, start: usize) -> Self {
        Self { head: start, used: start, open: start, ..self }
    }

    pub(in crate::gpu) fn available(&self) -> usize {
        self.capacity() - self.used
    }

    /// Returns the buffer's length in bytes, rounded down to a multiple of the atom.
    #[inline(always)]
    pub(in crate::gpu) fn capacity(&self) -> usize {
        self.buffer.byte_len() & !(self.alignment.atom - 1)
    }

    /// Returns the offset at which a binding of `size` bytes would go, or `None` if there is no
    /// room.
    #[inline(always)]
    pub(in crate::gpu) fn find(&self, size: usize) -> Option<usize> {
        let needed = round_up(size, self.alignment.binding);
        let (at_head, at_start) = self.pieces(self.available());
        if needed <= at_head {
            Some(self.head)
        } else if needed <= at_start {
            Some(0)
        } else {
            None
        }
    }

    /// Returns how many of `free` bytes lie from the head to the end, and how many from the start on.
    #[inline(always)]
    fn pieces(&self, free: usize) -> (usize, usize) {
        let to_end = self.capacity() - self.head;
        (free.min(to_end), free.saturating_sub(to_end))
    }

    /// Returns the size of the largest binding that fits now.
    pub(super) fn largest(&self) -> usize {
        let (at_head, at_start) = self.pieces(self.available());
        at_head.max(at_start) & !(self.alignment.binding - 1)
    }

    /// Returns why `size` bytes do not fit. The ring is only full if they will after a release.
    #[cold]
    pub(super) fn refusal(&self, size: usize) -> Error {
        let (needed, capacity) = (round_up(size, self.alignment.binding), self.capacity());
        // An empty ring starts again from its beginning.
        let (at_head, at_start) =
            if self.open == 0 { (capacity, 0) } else { self.pieces(capacity - self.open) };
        Error::new(if needed <= at_head.max(at_start) {
            Cause::RingFull { needed, available: self.available(), capacity }
        } else {
            Cause::FrameTooLarge { needed, frame: self.open, capacity }
        })
    }

    #[inline(always)]
    pub(in crate::gpu) fn encoder(
        &mut self,
        offset: usize,
        size: usize,
    ) -> Result<Encoder<'_>, Error> {
        Encoder::over(&mut self.buffer, offset, size)
    }

    /// Takes the `size` bytes that `find` placed at `offset`, and zeroes the gaps that they leave.
    #[inline(always)]
    pub(in crate::gpu) fn commit(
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
    /// If the items did not fit, `write` returns the bytes that they need.
    #[inline(always)]
    pub(super) fn write_run<T, Kind: Run<T>>(
        &mut self,
        run: Kind,
        plan: Batch,
        offset: usize,
        write: impl FnOnce(Batch, Encoder<'_>) -> Result<Batch, usize>,
    ) -> Result<Batch, Error> {
        let batch = run.placed(plan, self.page, offset, self.capacity());
        let written = write(batch, self.encoder(offset, batch.len)?);
        let written = written.map_err(|needed| self.refusal(needed))?;
        self.take(offset, written.len, self.alignment.offset)?;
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
        self.in_flight.push(fence, bytes);
        self.last_fence = fence;

        let (capacity, wrapped) = (self.capacity(), bytes.saturating_sub(self.head));
        let ranges = [capacity - wrapped..capacity, self.head - (bytes - wrapped)..self.head];
        Ok(ranges.into_iter().filter(|range| !range.is_empty()))
    }

    pub(super) fn release(&mut self, completed: u64) {
        self.used -= self.in_flight.release(completed);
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
            None => Err(self.refusal(size)),
        }
    }

    fn most_bytes(&self) -> usize {
        self.capacity()
    }

    fn ring_for_uncounted(&mut self, most: usize) -> Option<&mut Self> {
        // To skip the ring's end for what may be a few items could leave the frame too little room.
        let (at_head, at_start) = self.pieces(self.available());
        let might_skip = at_start > at_head && self.find(most) != Some(self.head);
        (!might_skip || !cfg!(feature = "alloc")).then_some(self)
    }
}
