//! Mapped staging buffers, each used again once the GPU has copied from it.
//!
//! wgpu's `StagingBelt` lends a slice of a known size. A frame's pushes need all of a buffer, and a
//! growing frame needs the outgrown ones dropped.

use alloc::sync::Arc;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU8, Ordering};

use super::wgpu::{self, BufferUsages, BufferViewMut};
use crate::error::{Cause, Error};
use crate::gpu::layout::alignment::{Alignment, round_up};
use crate::gpu::upload::memory::{RingMemory, UploadMemory};

/// The least size of a buffer.
const SMALLEST: u64 = 16 << 10;
/// A buffer that has not been needed for this many frames is dropped, as after a stall of the GPU.
const MOST_IDLE_FRAMES: u64 = 120;
/// An iterator of unknown length gets room for the most that it may have, if that is at most this.
const MOST_TO_GUESS: usize = 64 << 20;

// What has become of a buffer that was sent.
const WAITING: u8 = 0;
const MAPPED: u8 = 1;
const ABANDONED: u8 = 2;

/// Goes with a callback, and tells if that is dropped without a call, as its encoder was.
struct Receipt(Arc<AtomicU8>);

impl Drop for Receipt {
    fn drop(&mut self) {
        _ = self.0.compare_exchange(WAITING, ABANDONED, Ordering::Release, Ordering::Relaxed);
    }
}

#[derive(Debug)]
struct Sent {
    buffer: wgpu::Buffer,
    state: Arc<AtomicU8>,
    frame: u64,
}

impl Sent {
    fn is(&self, state: u8) -> bool {
        self.state.load(Ordering::Acquire) == state
    }
}

/// Follows the size that is needed: up at once, and down by half in about 45 frames.
#[derive(Debug, Default)]
pub(super) struct RecentSize(u64);

impl RecentSize {
    fn raise(&mut self, size: u64) {
        self.0 = self.0.max(size);
    }

    fn end_frame(&mut self, size: u64) {
        self.0 = size.max(self.0 - self.0 / 64);
    }

    /// Whether a buffer holds `needed` bytes, and is not far larger than any recent need.
    pub(super) fn is_served_by(&self, buffer: &wgpu::Buffer, needed: u64) -> bool {
        (needed..=3 * self.0.max(needed).max(SMALLEST)).contains(&buffer.size())
    }
}

/// Refuses a size above the device's limit of that name.
pub(super) fn check_limit(needed: u64, limit: u64, name: &'static str) -> Result<(), Error> {
    if needed > limit { Err(Error::new(Cause::DeviceLimit { needed, limit, name })) } else { Ok(()) }
}

/// Returns a size for a new buffer that leaves room to grow: whole multiples of `step`, up to `limit`.
pub(super) fn roomy(needed: u64, step: u64, limit: u64) -> u64 {
    (needed + needed / 2).max(SMALLEST).min(limit).max(needed) / step * step
}

/// The memory behind a [`Belt`](super::Belt).
#[derive(Debug)]
pub struct Staging {
    pub(super) device: wgpu::Device,
    pub(super) limits: wgpu::Limits,
    alignment: Alignment,
    /// The ring over the last of `open`. A frame's offsets go on from one buffer to the next.
    ring: Option<RingMemory<BufferViewMut>>,
    /// The frame's buffers, each with the offset at which its bytes start.
    open: Vec<(wgpu::Buffer, u64)>,
    sent: Vec<Sent>,
    frames: u64,
    /// How many bytes to expect in the next frame.
    expected: u64,
    /// How far the open frame would reach if its iterators had all the items that they may.
    asked: u64,
    pub(super) recent: RecentSize,
    was_abandoned: bool,
}

impl Staging {
    pub(super) fn new(device: &wgpu::Device) -> Self {
        let limits = device.limits();
        let align =
            limits.min_uniform_buffer_offset_alignment.max(limits.min_storage_buffer_offset_alignment);
        Self {
            device: device.clone(),
            limits,
            alignment: Alignment::from((align as usize).max(crate::gpu::layout::alignment::REGISTER)),
            ring: None,
            open: Vec::new(),
            sent: Vec::new(),
            frames: 0,
            expected: 0,
            asked: 0,
            recent: RecentSize::default(),
            was_abandoned: false,
        }
    }

    pub(super) fn create(&self, label: &str, size: u64, usage: BufferUsages) -> wgpu::Buffer {
        let mapped_at_creation = usage.contains(BufferUsages::MAP_WRITE);
        let wanted = wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation };
        self.device.create_buffer(&wanted)
    }

    /// The bytes of the open frame.
    pub(super) fn used(&self) -> u64 {
        self.ring.as_ref().map_or(0, |ring| (ring.capacity() - ring.available()) as u64)
    }

    /// Returns whether an encoder has been dropped without being submitted, since the last call.
    pub(super) fn take_abandoned(&mut self) -> bool {
        self.drop_abandoned();
        core::mem::take(&mut self.was_abandoned)
    }

    fn drop_abandoned(&mut self) {
        let count = self.sent.len();
        self.sent.retain(|sent| !sent.is(ABANDONED));
        self.was_abandoned |= self.sent.len() < count;
    }

    /// Returns the buffer that was sent last of those that are mapped again and serve for `needed` bytes, so
    /// that a surplus stays idle. If there is none, the frames have outgrown the idle ones.
    fn recall(&mut self, needed: u64) -> Option<wgpu::Buffer> {
        let serves = |sent: &Sent| sent.is(MAPPED) && self.recent.is_served_by(&sent.buffer, needed);
        let found = self.sent.iter().rposition(serves).map(|at| self.sent.remove(at).buffer);
        if found.is_none() {
            self.sent.retain(|sent| !sent.is(MAPPED));
        }
        found
    }

    /// Goes on in a buffer that has room for `size` more bytes.
    #[cold]
    fn open(&mut self, size: usize) -> Result<(&mut RingMemory<BufferViewMut>, usize), Error> {
        let (start, step) = (self.used(), self.alignment.offset);
        let needed = start.saturating_add(round_up(size.max(1), step) as u64);
        let limit = self.most_bytes() as u64;
        check_limit(needed, limit, "max_buffer_size")?;
        let needed = needed.max(self.expected);
        let buffer = self.recall(needed).unwrap_or_else(|| {
            let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
            self.create("rawbuf staging", roomy(needed, step as u64, limit), usage)
        });
        self.recent.raise(needed);
        // In a browser, all of a view is copied. A lost device gives none.
        let len = buffer.size().min(needed.saturating_mul(2));
        let view = buffer.get_mapped_range_mut(..len).map_err(|_| {
            Error::new(Cause::AllocationFailed { len: buffer.size() as usize, align: step })
        })?;
        let ring = RingMemory::new(view, self.alignment)?.starting_at(start as usize);
        self.open.push((buffer, start));
        Ok((self.ring.insert(ring), start as usize))
    }

    /// Ends the frame. `record` gets each buffer with the range that was written to it. The buffers come
    /// back once the encoder has been submitted and has run.
    pub(super) fn finish(
        &mut self,
        encoder: &mut wgpu::CommandEncoder,
        mut record: impl FnMut(&mut wgpu::CommandEncoder, &wgpu::Buffer, core::ops::Range<u64>),
    ) {
        let used = self.used();
        self.recent.end_frame(used);
        (self.ring, self.frames) = (None, self.frames + 1);
        self.drop_abandoned();
        self.sent.retain(|sent| !sent.is(MAPPED) || self.frames - sent.frame < MOST_IDLE_FRAMES);
        let mut open = self.open.drain(..).peekable();
        while let Some((buffer, start)) = open.next() {
            buffer.unmap();
            record(encoder, &buffer, start..open.peek().map_or(used, |(_, next)| *next));
            let state = Arc::new(AtomicU8::new(WAITING));
            let receipt = Receipt(Arc::clone(&state));
            encoder.map_buffer_on_submit(&buffer, wgpu::MapMode::Write, .., move |result| {
                let receipt = receipt;
                if result.is_ok() {
                    receipt.0.store(MAPPED, Ordering::Release);
                }
            });
            self.sent.push(Sent { buffer, state, frame: self.frames });
        }
    }

    /// Makes the next frame's first buffer hold as much as the open frame.
    pub(super) fn expect_as_much(&mut self) {
        self.expected = self.used().max(core::mem::take(&mut self.asked));
    }
}

impl UploadMemory for Staging {
    type Error = Error;
    type Buffer = BufferViewMut;

    #[inline(always)]
    fn alignment(&self) -> Alignment {
        self.alignment
    }

    #[inline(always)]
    fn place(&mut self, size: usize) -> Result<(&mut RingMemory<BufferViewMut>, usize), Error> {
        match self.ring.as_ref().and_then(|ring| ring.find(size)) {
            Some(offset) => Ok((self.ring.as_mut().expect("it has room"), offset)),
            None => self.open(size),
        }
    }

    fn most_bytes(&self) -> usize {
        self.limits.max_buffer_size.min(isize::MAX as u64) as usize
    }

    fn ring_for_uncounted(&mut self, most: usize) -> Option<&mut RingMemory<BufferViewMut>> {
        if most > MOST_TO_GUESS || self.place(most).is_err() {
            return None;
        }
        self.asked = self.asked.max(self.used() + round_up(most, self.alignment.offset) as u64);
        self.ring.as_mut()
    }
}
