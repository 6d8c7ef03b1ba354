//! A frame's pushes, straight into wgpu's mapped memory.

use super::staging::{Staging, roomy};
use super::wgpu::{self, BufferUsages, BufferViewMut};
use crate::Error;
use crate::gpu::encode::values::Written;
use crate::gpu::layout::alignment::Alignment;
use crate::gpu::upload::memory::{RingMemory, UploadMemory};
use crate::gpu::upload::uploader::Uploader;

/// The pushes of an [`Uploader`], written once, into mapped staging memory. They all end up in one
/// [`buffer`](Belt::buffer), at the offsets that they return, which are aligned as the device asks.
///
/// Each frame: push, call [`finish_frame`](Belt::finish_frame), record the passes that read the
/// buffer, and submit. There are no fences to track, and the memory follows the size of the frames.
/// A frame may be as large as the device's `max_buffer_size`.
pub type Belt = Uploader<BeltMemory>;

#[derive(Debug)]
pub struct BeltMemory {
    staging: Staging,
    buffer: wgpu::Buffer,
    /// Whether no call of `finish_frame` has reported the buffer yet.
    is_new: bool,
}

const LABEL: &str = "rawbuf belt";

impl Belt {
    /// `usage` says how the pushes are read, such as `UNIFORM | STORAGE`.
    pub fn new(device: &wgpu::Device, usage: BufferUsages) -> Self {
        let staging = Staging::new(device);
        let size = roomy(0, 4, staging.limits.max_buffer_size);
        let buffer = staging.create(LABEL, size, usage | BufferUsages::COPY_DST);
        Self::over(BeltMemory { staging, buffer, is_new: true })
    }

    /// The buffer that holds a finished frame's pushes, for passes that are recorded before the next
    /// frame is finished.
    pub fn buffer(&self) -> &wgpu::Buffer {
        &self.0.buffer
    }

    /// A push of the finished frame, for a bind group. A group that should outlive the frame takes a dynamic
    /// offset instead.
    pub fn binding(&self, written: Written) -> wgpu::BufferBinding<'_> {
        let size = wgpu::BufferSize::new(written.range().len() as u64);
        wgpu::BufferBinding { buffer: self.buffer(), offset: written.offset() as u64, size }
    }

    /// A push of the finished frame, as vertices or indices.
    ///
    /// # Panics
    /// If the buffer does not have that range, which it may not before [`finish_frame`](Self::finish_frame).
    pub fn slice(&self, written: Written) -> wgpu::BufferSlice<'_> {
        self.buffer().slice(written.range().start as u64..written.range().end as u64)
    }

    /// Records the copy of this frame's pushes. The staging memory comes back by itself once `encoder`
    /// has been submitted and has run.
    ///
    /// Returns whether [`buffer`](Self::buffer) is a new one, whose bind groups must be made. That is so
    /// the first time, and when the frames have grown or have long been much smaller.
    #[must_use = "bind groups must be made again if the buffer is a new one"]
    pub fn finish_frame(&mut self, encoder: &mut wgpu::CommandEncoder) -> bool {
        let BeltMemory { staging, buffer, is_new } = &mut self.0;
        let used = staging.used();
        if !staging.recent.is_served_by(buffer, used) {
            let size = roomy(used, 4, staging.limits.max_buffer_size);
            (*buffer, *is_new) = (staging.create(LABEL, size, buffer.usage()), true);
        }
        staging.expect_as_much();
        staging.finish(encoder, |encoder, source, range| {
            let (at, len) = (range.start, range.end - range.start);
            encoder.copy_buffer_to_buffer(source, at, buffer, at, len);
        });
        core::mem::take(is_new)
    }
}

impl UploadMemory for BeltMemory {
    type Error = Error;
    type Buffer = BufferViewMut;

    #[inline(always)]
    fn alignment(&self) -> Alignment {
        self.staging.alignment()
    }

    #[inline(always)]
    fn place(&mut self, size: usize) -> Result<(&mut RingMemory<BufferViewMut>, usize), Error> {
        self.staging.place(size)
    }

    fn most_bytes(&self) -> usize {
        self.staging.most_bytes()
    }

    fn ring_for_uncounted(&mut self, most: usize) -> Option<&mut RingMemory<BufferViewMut>> {
        self.staging.ring_for_uncounted(most)
    }
}
