//! Per-frame uploads into memory that the GPU is still reading elsewhere.

use core::ops::Range;

use bytemuck::NoUninit;

use super::shape::Measured;
use super::{Encoder, GpuData, Rule, Written};
use crate::error::{Cause, Error};
use crate::{Writable, align};

/// With more frames in flight, the newest share an entry and come back together.
const TRACKED_FRAMES: usize = 16;
/// So that a binding which is rounded up to 16 covers only its own, zeroed bytes.
const LEAST_ALIGN: usize = 16;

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
    align: usize,
    /// Where the next push goes. The `used` bytes before it, wrapping, are taken.
    head: usize,
    used: usize,
    /// How many of those belong to the frame that is not finished.
    open: usize,
    frames: [Frame; TRACKED_FRAMES],
    in_flight: usize,
    last_fence: u64,
}

impl<B: Writable> UploadRing<B> {
    /// A ring over all of `buffer`. `align` is the API's least offset alignment, often 256.
    pub fn new(buffer: B, align: usize) -> Result<Self, Error> {
        let align = align::validate(align)?.get().max(LEAST_ALIGN);
        Ok(Self {
            buffer,
            align,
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
        self.buffer.byte_len() - self.used
    }

    /// Where `size` bytes would go.
    #[inline(always)]
    fn find(&self, size: usize) -> Result<usize, Error> {
        let (capacity, available) = (self.buffer.byte_len(), self.available());
        let needed = size.saturating_add(LEAST_ALIGN - 1) & !(LEAST_ALIGN - 1);
        let to_end = capacity - self.head;
        if needed <= available.min(to_end) {
            Ok(self.head)
        } else if needed <= available.saturating_sub(to_end) {
            Ok(0)
        } else {
            Err(Error::new(Cause::RingFull { needed, available, capacity }))
        }
    }

    /// Takes the `size` bytes that `find` placed at `offset`, and zeroes the gaps that they leave.
    #[inline(always)]
    fn commit(&mut self, offset: usize, size: usize, count: usize) -> Result<Written, Error> {
        let mut memory = self.buffer.as_write_only();
        let capacity = memory.len();
        let mut taken = 0;
        if offset != self.head {
            memory.fill(self.head.., 0)?;
            taken = capacity - self.head;
        }
        // The free space ends at an aligned offset or at the buffer's end, so this stays within it.
        let end = align::up(offset + size, self.align)?.min(capacity);
        memory.fill(offset + size..end, 0)?;
        taken += end - offset;
        (self.used, self.open) = (self.used + taken, self.open + taken);
        self.head = if end == capacity { 0 } else { end };
        Ok(Written { offset, size, count })
    }

    /// Writes a value in the layout `R`, at an aligned offset.
    #[inline(always)]
    pub fn push<R: Rule, T: GpuData + ?Sized>(&mut self, value: &T) -> Result<Written, Error> {
        let count = super::count_of::<R, T>(value);
        let size = super::size_with::<R, T>(count);
        let offset = self.find(size)?;
        Encoder::over(&mut self.buffer.as_write_only(), offset, size)?.block::<R, T>(value);
        self.commit(offset, size, count)
    }

    /// Writes the items as one array in the layout `R`, without collecting them first. If there is
    /// no room for as many as the iterator announces, it takes none.
    #[inline]
    pub fn push_iter<R: Rule, T: GpuData>(
        &mut self,
        items: impl IntoIterator<Item = T, IntoIter: ExactSizeIterator>,
    ) -> Result<Written, Error> {
        let items = items.into_iter();
        // One element, to have its rule checked: unlike `[T]`, that is allowed in a uniform.
        let _refuses = Measured::<R, [T; 1]>::EXTENT;
        let (announced, stride) = (items.len(), Measured::<R, [T; 1]>::PART.1);
        let size = announced.saturating_mul(stride);
        let offset = self.find(size)?;
        let run = (announced, Measured::<R, T>::PART.0.size, stride);
        let count = Encoder::over(&mut self.buffer.as_write_only(), offset, size)?.each(
            items,
            run,
            |item, out| item.encode::<R>(out),
        );
        self.commit(offset, count * stride, count)
    }

    /// Copies a block that is already in its layout. Over 128 bytes this is a stub.
    #[inline(always)]
    pub fn push_encoded<T: NoUninit>(&mut self, block: &T) -> Result<Written, Error> {
        let offset = self.find(size_of::<T>())?;
        self.buffer.as_write_only().write_from(offset, block)?;
        self.commit(offset, size_of::<T>(), 0)
    }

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
        let bytes = core::mem::take(&mut self.open);
        if self.in_flight < TRACKED_FRAMES {
            self.frames[self.in_flight].bytes = 0;
            self.in_flight += 1;
        }
        let newest = &mut self.frames[self.in_flight - 1];
        (newest.fence, newest.bytes, self.last_fence) = (fence, newest.bytes + bytes, fence);

        let (capacity, wrapped) = (self.buffer.byte_len(), bytes.saturating_sub(self.head));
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
