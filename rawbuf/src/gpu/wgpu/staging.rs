//! Mapped staging buffers, each used again once the GPU has copied from it.
//!
//! wgpu's `StagingBelt` lends a slice of a known size. A frame's pushes need all of a buffer, and a
//! growing frame needs the outgrown ones dropped.

use alloc::collections::VecDeque;
use alloc::sync::Arc;
use core::sync::atomic::{AtomicU8, Ordering};

use super::wgpu::{self, BufferUsages, BufferViewMut};
use crate::error::{Cause, Error};
use crate::gpu::layout::alignment::{Alignment, round_up};
use crate::gpu::upload::memory::{RingMemory, Room, UploadMemory};

/// The least size of a buffer.
const SMALLEST: u64 = 16 << 10;
/// Buffers that have come back and wait beyond this many are dropped, as after a stall of the GPU.
const MOST_IDLE: usize = 4;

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

/// Follows the size that is needed: up at once, and down by half in about 45 frames.
#[derive(Debug, Default)]
pub(super) struct RecentSize(u64);

impl RecentSize {
    pub(super) fn note(&mut self, size: u64) {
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
    open: alloc::vec::Vec<(wgpu::Buffer, u64)>,
    sent: VecDeque<(wgpu::Buffer, Arc<AtomicU8>)>,
    /// How many bytes to expect in the next frame.
    expected: u64,
    pub(super) recent: RecentSize,
    was_abandoned: bool,
    spare: alloc::vec::Vec<usize>,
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
            open: Default::default(),
            sent: VecDeque::new(),
            expected: 0,
            recent: RecentSize::default(),
            was_abandoned: false,
            spare: Default::default(),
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
        self.sent.retain(|(_, state)| state.load(Ordering::Acquire) != ABANDONED);
        self.was_abandoned |= self.sent.len() < count;
    }

    /// Returns a buffer that is mapped again and serves for `needed` bytes. Those before it are dropped.
    fn recall(&mut self, needed: u64) -> Option<wgpu::Buffer> {
        self.drop_abandoned();
        let is_mapped = |(_, state): &(_, Arc<AtomicU8>)| state.load(Ordering::Acquire) == MAPPED;
        let idle = self.sent.iter().take_while(|sent| is_mapped(sent)).count();
        self.sent.drain(..idle.saturating_sub(MOST_IDLE));
        let mut idle = core::iter::from_fn(|| self.sent.pop_front_if(|sent| is_mapped(sent)));
        idle.find(|(buffer, _)| self.recent.is_served_by(buffer, needed)).map(|(buffer, _)| buffer)
    }

    /// Goes on in a buffer that has room for `size` more bytes.
    #[cold]
    fn open(&mut self, size: usize) -> Result<(&mut RingMemory<BufferViewMut>, usize), Error> {
        let (start, step) = (self.used(), self.alignment.offset);
        let needed = start.saturating_add(round_up(size.max(1), step) as u64);
        let limit = self.limits.max_buffer_size.min(isize::MAX as u64);
        check_limit(needed, limit, "max_buffer_size")?;
        let needed = needed.max(self.expected);
        let buffer = self.recall(needed).unwrap_or_else(|| {
            let usage = BufferUsages::MAP_WRITE | BufferUsages::COPY_SRC;
            self.create("rawbuf staging", roomy(needed, step as u64, limit), usage)
        });
        // A lost device gives no memory, and neither does one that has run out.
        let view = buffer.get_mapped_range_mut(..).map_err(|_| {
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
        self.recent.note(used);
        self.ring = None;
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
            self.sent.push_back((buffer, state));
        }
    }

    /// Makes the next frame's first buffer hold `size` bytes.
    pub(super) fn expect(&mut self, size: u64) {
        self.expected = size;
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

    fn room(&mut self) -> Room<'_, BufferViewMut> {
        Room::Growing(&mut self.spare)
    }
}
