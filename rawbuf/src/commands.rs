//! A ring of typed commands, from one thread to another.
//!
//! Records have any length, lie in one piece, are written in place, and arrive in order.
//!
//! ```
//! use rawbuf::commands::{self, Command};
//!
//! #[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
//! #[repr(C)]
//! struct Upload { mesh: u32 }
//!
//! impl Command for Upload {
//!     const KIND: u16 = 1;
//! }
//!
//! let (mut producer, mut consumer) = commands::ring(1 << 16)?;
//! let game = std::thread::spawn(move || producer.send_with(&Upload { mesh: 7 }, &[0.5_f32; 9]));
//!
//! // The loop ends when the producer is gone and the ring is empty.
//! while let Ok(record) = consumer.receive() {
//!     if let Some(upload) = record.get::<Upload>() {
//!         assert_eq!((upload.mesh, record.payload().len()), (7, 36));
//!     }
//! }
//! game.join().unwrap()?;
//! # Ok::<(), rawbuf::Error>(())
//! ```

use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::{fmt, slice};

use bytemuck::{NoUninit, Pod};

use crate::cpu::prefetch;
use crate::cpu::prefetch::LINE;
use crate::error::{Cause, Error};
use crate::sync::{AccessTracker, Arc, AtomicUsize, CachePadded, Link, Side};
use crate::{RawBuffer, ReadOnlyBuffer, SafeRawBuffer, mem};

/// Every record starts at a multiple of this, with a [`Header`] of this size.
const STEP: usize = 8;

const PAYLOAD_ALIGN: usize = 16;

const LARGEST_ALIGN: usize = 64;

const LARGEST_COMMAND: usize = 4095;

const SMALLEST_RING: usize = 64;

const LARGEST_RING: usize = 1 << 30;

/// `head` and `tail` hold an offset together with this bit, which flips each time that the offset
/// wraps to 0.
const LAP: usize = 1 << 31;

/// How many bytes ahead each side prefetches. Without prefetching, lines arrive from the other core
/// one at a time, since the start of a record depends on the record before it.
const AHEAD: usize = 8 * LINE;

/// A type that travels in the ring. It has at most 4,095 bytes, and an alignment of at most 64.
pub trait Command: Pod {
    /// The number that distinguishes this type from the other commands of the same ring.
    const KIND: u16;
}

/// The first word of a record. From the lowest bit up, it holds the kind (16 bits), the command's
/// size (12), the distance from the header to the command in [`STEP`]s (4), and the payload's
/// length (32).
#[derive(Clone, Copy)]
struct Header(u64);

/// The offsets of a record's parts.
#[derive(Clone, Copy)]
struct Extent {
    start: usize,
    command: usize,
    payload: usize,
    end: usize,
}

impl Extent {
    /// Nothing overflows, since each argument is at most [`LARGEST_RING`].
    #[inline(always)]
    fn new(start: usize, command: usize, size: usize, payload_len: usize) -> Self {
        let round_up = |offset: usize, align: usize| (offset + align - 1) & !(align - 1);
        let payload = round_up(command + size, if payload_len == 0 { STEP } else { PAYLOAD_ALIGN });
        Self { start, command, payload, end: round_up(payload + payload_len, STEP) }
    }

    #[inline(always)]
    fn of<C>(start: usize, payload_len: usize) -> Self {
        let command = if align_of::<C>() <= STEP {
            start + STEP
        } else {
            (start + STEP).next_multiple_of(align_of::<C>())
        };
        Self::new(start, command, size_of::<C>(), payload_len)
    }

    #[inline(always)]
    fn steps(self) -> core::ops::Range<usize> {
        self.start / STEP..self.end / STEP
    }
}

impl Header {
    #[inline(always)]
    fn new<C: Command>(extent: Extent, payload_len: usize) -> Self {
        const {
            assert!(
                size_of::<C>() <= LARGEST_COMMAND,
                "a command has at most 4,095 bytes; send more as its payload"
            );
            assert!(align_of::<C>() <= LARGEST_ALIGN, "a command's alignment is at most 64");
        }
        let steps = ((extent.command - extent.start) / STEP) as u64;
        Self(
            u64::from(C::KIND)
                | (size_of::<C>() as u64) << 16
                | steps << 28
                | (payload_len as u64) << 32,
        )
    }

    #[inline(always)]
    fn size(self) -> usize {
        (self.0 >> 16) as usize & LARGEST_COMMAND
    }

    #[inline(always)]
    fn payload_len(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline(always)]
    fn extent(self, start: usize) -> Extent {
        Extent::new(
            start,
            start + STEP * (self.0 as u32 >> 28) as usize,
            self.size(),
            self.payload_len(),
        )
    }
}

/// The state that both ends share.
///
/// The consumer owns the bytes from `head` to `tail`, and the producer owns the rest. When `head`
/// and `tail` are in different laps, the consumer owns the bytes from `head` to `lap_end` and from
/// 0 to `tail`.
struct Shared {
    tail: CachePadded<AtomicUsize>,
    head: CachePadded<AtomicUsize>,
    lap_end: AtomicUsize,
    link: Link,
    accesses: AccessTracker,
    /// Owns the ring's bytes, which are accessed only through [`End::start`].
    memory: RawBuffer<'static>,
}

/// The private state of the producer or the consumer.
#[repr(align(128))]
struct End {
    shared: Arc<Shared>,
    start: *mut u8,
    offset: usize,
    lap: usize,
    /// The bytes from `offset` to here are known to be this side's.
    limit: usize,
}

// SAFETY: `start` points into `shared.memory`, which the `Arc` keeps alive and which is `Send`. The
// two ends reach separate parts of it, as `Shared` says.
unsafe impl Send for End {}

// SAFETY: through `&End`, only a `Record` reaches the memory, and it only reads.
unsafe impl Sync for End {}

impl Drop for End {
    fn drop(&mut self) {
        self.shared.link.close();
    }
}

/// A ring of `capacity` bytes, 64 to 1 GiB, rounded up to a multiple of 8. A record takes 8 bytes
/// besides its command and payload, and any record that fits the ring can be sent.
pub fn ring(capacity: usize) -> Result<(Producer, Consumer), Error> {
    if !(SMALLEST_RING..=LARGEST_RING).contains(&capacity) {
        return Err(Error::new(Cause::CountOutOfRange {
            what: "bytes in a ring",
            count: capacity,
            least: SMALLEST_RING,
            most: LARGEST_RING,
        }));
    }
    let mut memory = RawBuffer::zeroed_aligned(capacity.next_multiple_of(STEP), LARGEST_ALIGN)?;
    let (start, accesses) = (memory.as_mut_ptr(), AccessTracker::new(memory.len() / STEP));
    let (tail, head, lap_end) = Default::default();
    let shared = Arc::new(Shared { tail, head, lap_end, link: Link::new(), accesses, memory });
    let end = |shared| End { shared, start, offset: 0, lap: 0, limit: 0 };
    Ok((
        Producer { end: end(Arc::clone(&shared)), head: 0, hint: prefetch::ForWriting::detect() },
        Consumer { end: end(shared) },
    ))
}

/// The end that sends. Once the consumer is gone, everything fails with [`Closed`](crate::ErrorKind::Closed).
pub struct Producer {
    end: End,
    /// The value of `Shared::head` when the producer last acquired it.
    head: usize,
    hint: Option<prefetch::ForWriting>,
}

impl Producer {
    /// Sends a command, and waits for room if it must.
    #[inline]
    pub fn send<C: Command>(&mut self, command: &C) -> Result<(), Error> {
        self.begin(command, 0).map(Draft::publish)
    }

    /// Sends a command if there is room now, and tells whether it did.
    #[inline]
    pub fn try_send<C: Command>(&mut self, command: &C) -> Result<bool, Error> {
        Ok(self.try_begin(command, 0)?.map(Draft::publish).is_some())
    }

    /// Sends a command with a copy of `payload`, and waits for room if it must.
    #[inline]
    pub fn send_with<C: Command, T: NoUninit>(
        &mut self,
        command: &C,
        payload: &[T],
    ) -> Result<(), Error> {
        self.begin(command, size_of_val(payload))?.publish_with(payload)
    }

    /// As [`send_with`](Self::send_with) if there is room now, and tells whether there was.
    #[inline]
    pub fn try_send_with<C: Command, T: NoUninit>(
        &mut self,
        command: &C,
        payload: &[T],
    ) -> Result<bool, Error> {
        let draft = self.try_begin(command, size_of_val(payload))?;
        draft.map_or(Ok(false), |draft| draft.publish_with(payload).map(|()| true))
    }

    /// Starts a record whose payload of `len` bytes is written in place, and waits for room if it
    /// must. One that can never fit is an error.
    #[inline]
    pub fn begin<C: Command>(&mut self, command: &C, len: usize) -> Result<Draft<'_>, Error> {
        loop {
            if let Some(extent) = self.find_room::<C>(len)? {
                return Ok(self.draft(command, extent, len));
            }
            let Shared { head, link, .. } = &*self.end.shared;
            link.wait(Side::Producer, || head.0.load(Relaxed) != self.head);
        }
    }

    /// As [`begin`](Self::begin), and `None` if there is no room now.
    #[inline]
    pub fn try_begin<C: Command>(
        &mut self,
        command: &C,
        len: usize,
    ) -> Result<Option<Draft<'_>>, Error> {
        Ok(self.find_room::<C>(len)?.map(|extent| self.draft(command, extent, len)))
    }

    /// The ring's size in bytes.
    pub fn capacity(&self) -> usize {
        self.end.shared.memory.len()
    }

    /// Returns free space for a record with `len` bytes of payload, at the producer's offset or at
    /// 0 in the next lap. Returns `None` if there is no room now.
    #[inline(always)]
    fn find_room<C>(&mut self, len: usize) -> Result<Option<Extent>, Error> {
        self.end.shared.link.check_open()?;
        // Clamping the length prevents overflow. A record that long fits no ring, so it is still
        // refused.
        let [here, from_zero] =
            [self.end.offset, 0].map(|start| Extent::of::<C>(start, len.min(LARGEST_RING)));
        if here.end <= self.end.limit {
            return Ok(Some(here));
        }
        Ok(self
            .refresh_limit(here.end, from_zero.end, Extent::of::<C>(0, 1).payload, len)?
            .map(|wraps| if wraps { from_zero } else { here }))
    }

    /// Reloads `head` and updates the producer's limit. Returns `Some(false)` if the record fits at
    /// the current offset, `Some(true)` if it must wrap to 0, `None` if there is no room now, and
    /// an error if it can never fit.
    #[cold]
    fn refresh_limit(
        &mut self,
        end_here: usize,
        end_from_zero: usize,
        overhead: usize,
        payload: usize,
    ) -> Result<Option<bool>, Error> {
        let (capacity, End { shared, offset, lap, limit, .. }) = (self.capacity(), &mut self.end);
        if end_from_zero > capacity {
            return Err(Error::new(Cause::RecordTooLarge {
                payload,
                most: capacity.saturating_sub(overhead),
                capacity,
            }));
        }
        self.head = shared.head.0.load(Acquire);
        let (free_here, free_from_zero) = match self.head & !LAP {
            head if self.head & LAP == *lap => {
                (capacity, if head == *offset { capacity } else { head })
            }
            // The consumer has read all of the previous lap, but has not wrapped to 0 yet.
            head if head == shared.lap_end.load(Relaxed) => (capacity, 0),
            head => (head, 0),
        };
        *limit = free_here;
        Ok(if end_here <= free_here {
            Some(false)
        } else {
            (end_from_zero <= free_from_zero).then_some(true)
        })
    }

    #[inline(always)]
    fn draft<C: Command>(&mut self, command: &C, extent: Extent, len: usize) -> Draft<'_> {
        self.end.shared.accesses.write(extent.steps());
        if let Some(hint) = self.hint
            && extent.start + AHEAD < self.end.limit
        {
            hint.fetch(self.end.start.wrapping_add(extent.start + AHEAD));
            hint.fetch(self.end.start.wrapping_add(extent.start + AHEAD - LINE));
        }
        // SAFETY: `find_room` gave the extent, so it lies in the ring and is the producer's: the
        // consumer's reads of it came before the `head` that was acquired. `command` cannot lie in
        // it, since only a draft lends these bytes, and `self` is exclusive.
        unsafe {
            mem::write(self.end.start.add(extent.start), Header::new::<C>(extent, len).0);
            mem::write_from(self.end.start.add(extent.command), command);
        }
        Draft { end: &mut self.end, extent, len }
    }
}

/// A record that is being written. If it is dropped and not published, nothing is sent.
#[must_use = "nothing is sent until `publish`"]
pub struct Draft<'a> {
    end: &'a mut End,
    extent: Extent,
    len: usize,
}

impl Draft<'_> {
    /// The payload, aligned to 16 unless it is empty. It holds what earlier records left there.
    #[inline]
    pub fn payload_mut(&mut self) -> SafeRawBuffer<'_> {
        // SAFETY: the extent is the producer's until `publish`, which ends this borrow. The ring's
        // bytes are all initialized, and the payload lies after the header and the command.
        SafeRawBuffer::pin(unsafe {
            slice::from_raw_parts_mut(self.end.start.add(self.extent.payload), self.len)
        })
    }

    #[inline]
    fn publish_with<T: NoUninit>(mut self, payload: &[T]) -> Result<(), Error> {
        self.payload_mut().write_slice(0, payload)?;
        self.publish();
        Ok(())
    }

    /// Sends the record.
    #[inline]
    pub fn publish(self) {
        let Self { end, extent, .. } = self;
        end.shared.accesses.write(extent.steps());
        if extent.start != end.offset {
            end.shared.lap_end.store(end.offset, Relaxed);
            (end.lap, end.limit) = (end.lap ^ LAP, 0);
        }
        end.offset = extent.end;
        end.shared.tail.0.store(end.offset | end.lap, Release);
        end.shared.link.wake(Side::Consumer);
    }
}

/// The end that receives. Once the producer is gone and its records are read, everything fails with
/// [`Closed`](crate::ErrorKind::Closed).
pub struct Consumer {
    end: End,
}

impl Consumer {
    /// The next record, after waiting for it if it must.
    #[inline]
    pub fn receive(&mut self) -> Result<Record<'_>, Error> {
        while !self.has_record()? {
            let End { shared, offset, lap, .. } = &self.end;
            shared.link.wait(Side::Consumer, || shared.tail.0.load(Relaxed) != offset | lap);
        }
        Ok(self.record())
    }

    /// The next record, if there is one now.
    #[inline]
    pub fn try_receive(&mut self) -> Result<Option<Record<'_>>, Error> {
        Ok(self.has_record()?.then(|| self.record()))
    }

    #[inline(always)]
    fn has_record(&mut self) -> Result<bool, Error> {
        if self.end.offset < self.end.limit { Ok(true) } else { self.refresh_limit() }
    }

    /// Reloads `tail`, and wraps to 0 at the end of a lap. Returns whether a record is ready, or an
    /// error if none is and the producer is gone.
    #[cold]
    fn refresh_limit(&mut self) -> Result<bool, Error> {
        let End { shared, start, offset, lap, limit } = &mut self.end;
        // The link is checked before `tail` is loaded, so that no record sent before closing is
        // missed.
        let open = shared.link.check_open();
        let tail = shared.tail.0.load(Acquire);
        *limit = if tail & LAP == *lap { tail & !LAP } else { shared.lap_end.load(Relaxed) };
        if tail & LAP != *lap && offset == limit {
            (*offset, *lap, *limit) = (0, tail & LAP, tail & !LAP);
        }
        (*offset..(*offset + AHEAD).min(*limit))
            .step_by(LINE)
            .for_each(|at| prefetch::for_reading(start.wrapping_add(at)));
        if offset < limit { Ok(true) } else { open.map(|()| false) }
    }

    #[inline(always)]
    fn record(&mut self) -> Record<'_> {
        // SAFETY: `has_record` found `offset` below a `tail` or `lap_end` that was acquired, so a
        // published record starts there.
        let header = Header(unsafe { mem::read(self.end.start.add(self.end.offset)) });
        let extent = header.extent(self.end.offset);
        if extent.start + AHEAD < self.end.limit {
            prefetch::for_reading(self.end.start.wrapping_add(extent.start + AHEAD));
            prefetch::for_reading(self.end.start.wrapping_add(extent.start + AHEAD - LINE));
        }
        self.end.shared.accesses.read(extent.steps());
        Record { end: &mut self.end, header, extent }
    }
}

/// A received record. Dropping it gives its bytes back to the producer.
pub struct Record<'a> {
    end: &'a mut End,
    header: Header,
    extent: Extent,
}

impl Record<'_> {
    /// The [`KIND`](Command::KIND) of its command.
    #[inline]
    pub fn kind(&self) -> u16 {
        self.header.0 as u16
    }

    /// Its command, if that is of the kind and size of `C`.
    #[inline]
    pub fn get<C: Command>(&self) -> Option<&C> {
        let bytes = (self.kind() == C::KIND)
            .then(|| self.bytes(self.extent.command, self.header.size()))?;
        bytemuck::try_from_bytes(bytes).ok()
    }

    /// Its payload, aligned to 16 unless it is empty.
    #[inline]
    pub fn payload(&self) -> ReadOnlyBuffer<'_> {
        ReadOnlyBuffer::pin(self.bytes(self.extent.payload, self.header.payload_len()))
    }

    #[inline(always)]
    fn bytes(&self, offset: usize, len: usize) -> &[u8] {
        // SAFETY: both callers pass a part of the extent, which the producer leaves alone until this
        // record is dropped. The ring's bytes are all initialized.
        unsafe { slice::from_raw_parts(self.end.start.add(offset), len) }
    }
}

impl Drop for Record<'_> {
    #[inline]
    fn drop(&mut self) {
        let end = &mut *self.end;
        end.shared.accesses.read(self.extent.steps());
        end.offset = self.extent.end;
        end.shared.head.0.store(end.offset | end.lap, Release);
        end.shared.link.wake(Side::Producer);
    }
}

crate::debug::opaque_debug!(Producer, Consumer, Draft<'_>);

impl fmt::Debug for Record<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record")
            .field("kind", &self.kind())
            .field("payload_len", &self.payload().len())
            .finish()
    }
}
