//! Per-frame uploads into memory that the GPU is still reading elsewhere.

use core::ops::Range;

use super::memory::RingMemory;
use super::uploader::Uploader;
use crate::gpu::layout::alignment::Alignment;
use crate::{Error, Writable};

/// Hands out aligned space in a buffer, and takes it back when the GPU has finished a frame.
///
/// Offsets, not addresses, are aligned. Padding and gaps are zeroed. The ring never reads its
/// memory, and when it is full it refuses and overwrites nothing. It allocates only to list more than 16
/// frames in flight, or the items of an iterator of unknown length when its end is near.
///
/// A push needs one piece, so the ring's end may be skipped. With room for the largest frame and the
/// largest push again, every push fits after a wait. With as much for each frame in flight, none waits.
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
pub type UploadRing<B> = Uploader<RingMemory<B>>;

impl<B: Writable> UploadRing<B> {
    /// A ring over all of `buffer`. `align` is the API's least offset alignment, often 256.
    pub fn new(buffer: B, align: usize) -> Result<Self, Error> {
        Self::with_alignment(buffer, align.into())
    }

    /// A ring for an API that also aligns the sizes that it binds, or the ranges that it flushes.
    pub fn with_alignment(buffer: B, alignment: Alignment) -> Result<Self, Error> {
        RingMemory::new(buffer, alignment).map(Self::over)
    }

    /// The memory.
    pub fn get_ref(&self) -> &B {
        &self.0.buffer
    }

    /// Gives the memory back.
    pub fn into_inner(self) -> B {
        self.0.buffer
    }

    /// The bytes that are neither in flight nor in the open frame. They may be in two pieces.
    pub fn available(&self) -> usize {
        self.0.available()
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
        self.0.finish_frame(fence)
    }

    /// Takes back the space of every frame whose fence is at most `completed`.
    pub fn release(&mut self, completed: u64) {
        self.0.release(completed);
    }
}
