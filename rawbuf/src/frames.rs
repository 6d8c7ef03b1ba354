//! Render lists in two, three or more buffers, so that one thread gathers a frame while another
//! draws the last.
//!
//! ```
//! let (mut producer, mut consumer) = rawbuf::frames::queue(2, 4096)?;
//! let game = std::thread::spawn(move || {
//!     for tick in 0..10_u32 {
//!         let mut draft = producer.begin()?;
//!         draft.push(&[tick; 4])?;
//!         draft.publish();
//!     }
//!     Ok(())
//! });
//!
//! // The loop ends when the producer is gone and its frames are drawn.
//! while let Ok(frame) = consumer.receive() {
//!     assert_eq!(frame.list().read::<u32>(0)?, frame.number() as u32);
//! }
//! assert_eq!(consumer.stats().frames, 10);
//! # let finished: Result<(), rawbuf::Error> = game.join().unwrap();
//! # finished?;
//! # Ok::<(), rawbuf::Error>(())
//! ```

use alloc::boxed::Box;
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use core::time::Duration;
use std::time::Instant;

use bytemuck::NoUninit;

use crate::error::{Cause, Error};
use crate::sync::{AccessTracker, Arc, AtomicUsize, CachePadded, Link, Side};
use crate::{ReadOnlyBuffer, SafeRawBuffer, align};

const MOST_BUFFERS: usize = 1024;
/// For [`latest`], this bit of `Shared::published` is set while the spare slot holds a frame that
/// the consumer has not seen.
const FRESH: usize = 4;

/// Reads the clock. WebAssembly without an operating system has none, and `Instant::now` panics there.
#[inline]
fn now() -> Option<Instant> {
    (!cfg!(all(target_family = "wasm", target_os = "unknown"))).then(Instant::now)
}

struct Slot {
    list: SafeRawBuffer<'static>,
    len: usize,
    number: u64,
    begun: Option<Instant>,
    producer_wait: Duration,
}

/// The state that both ends share.
///
/// For a [`queue`], `released` and `published` count frames. The consumer owns the slots of the
/// frames between the two, and the producer owns the others.
///
/// For [`latest`], each side owns the slot at its `End::index`, and `published` holds the index of
/// the third, spare slot. A side hands its slot over by swapping the two indexes.
struct Shared {
    published: CachePadded<AtomicUsize>,
    released: CachePadded<AtomicUsize>,
    slots: Box<[CachePadded<UnsafeCell<Slot>>]>,
    link: Link,
    accesses: AccessTracker,
}

// SAFETY: a slot is `Send`, and is reached only by the side that owns it, as said above.
unsafe impl Sync for Shared {}

/// The private state of the producer or the consumer.
#[repr(align(128))]
struct End {
    shared: Arc<Shared>,
    is_queue: bool,
    index: usize,
    /// How many frames this side has published or released.
    count: u64,
    waited: Duration,
}

impl End {
    #[inline]
    fn pass_on_in_queue(&mut self, counter: fn(&Shared) -> &AtomicUsize) {
        self.index = if self.index + 1 == self.shared.slots.len() { 0 } else { self.index + 1 };
        counter(&self.shared).store(self.count as usize, Release);
    }

    fn wait(&mut self, side: Side, is_ready: fn(&Self) -> bool) {
        let start = now();
        self.shared.link.wait(side, || is_ready(self));
        self.waited += start.map_or(Duration::ZERO, |start| start.elapsed());
    }

    #[inline]
    fn has_room(&self) -> bool {
        !self.is_queue
            || (self.count as usize).wrapping_sub(self.shared.released.0.load(Acquire))
                < self.shared.slots.len()
    }

    #[inline]
    fn has_frame(&self) -> bool {
        let published = self.shared.published.0.load(Acquire);
        if self.is_queue { published != self.count as usize } else { published & FRESH != 0 }
    }

    /// Returns a pointer to the slot at `index`. It may be dereferenced only while this side owns
    /// the slot.
    #[inline]
    fn slot(&self) -> *mut Slot {
        self.shared.slots[self.index].0.get()
    }
}

impl Drop for End {
    fn drop(&mut self) {
        self.shared.link.close();
    }
}

/// `count` buffers, 1 to 1,024, in which no frame is lost: the producer waits for a free one.
///
/// Each starts with `capacity` bytes and grows to the longest list, after which nothing allocates.
pub fn queue(count: usize, capacity: usize) -> Result<(Producer, Consumer), Error> {
    if !(1..=MOST_BUFFERS).contains(&count) {
        return Err(Error::new(Cause::CountOutOfRange {
            what: "frame buffers",
            count,
            least: 1,
            most: MOST_BUFFERS,
        }));
    }
    create(count, capacity, true)
}

/// Three buffers, in which the consumer gets the newest frame and the producer never waits.
///
/// Each starts with `capacity` bytes and grows to the longest list, after which nothing allocates.
pub fn latest(capacity: usize) -> Result<(Producer, Consumer), Error> {
    create(3, capacity, false)
}

fn create(count: usize, capacity: usize, is_queue: bool) -> Result<(Producer, Consumer), Error> {
    let slot = |list| {
        CachePadded(UnsafeCell::new(Slot {
            list,
            len: 0,
            number: 0,
            begun: None,
            producer_wait: Duration::ZERO,
        }))
    };
    let [spare, consumers] = if is_queue { [0, 0] } else { [1, 2] };
    let shared = Arc::new(Shared {
        published: CachePadded(AtomicUsize::new(spare)),
        released: CachePadded::default(),
        slots: (0..count)
            .map(|_| SafeRawBuffer::zeroed(capacity).map(slot))
            .collect::<Result<_, _>>()?,
        link: Link::new(),
        accesses: AccessTracker::new(count),
    });
    let end = |shared, index| End { shared, is_queue, index, count: 0, waited: Duration::ZERO };
    let producer = Producer { end: end(Arc::clone(&shared), 0), measures_latency: true };
    Ok((
        producer,
        Consumer {
            end: end(shared, consumers),
            stats: Stats::default(),
            total_latency: Duration::ZERO,
            timed: 0,
        },
    ))
}

/// The end that gathers frames. Once the consumer is gone, it fails with [`Closed`](crate::ErrorKind::Closed).
pub struct Producer {
    end: End,
    measures_latency: bool,
}

impl Producer {
    /// Starts an empty frame, and waits for a free buffer if it must.
    #[inline]
    pub fn begin(&mut self) -> Result<Draft<'_>, Error> {
        loop {
            self.end.shared.link.check_open()?;
            if self.end.has_room() {
                return Ok(self.draft());
            }
            self.end.wait(Side::Producer, End::has_room);
        }
    }

    /// Starts an empty frame, if a buffer is free now.
    #[inline]
    pub fn try_begin(&mut self) -> Result<Option<Draft<'_>>, Error> {
        self.end.shared.link.check_open()?;
        Ok(self.end.has_room().then(|| self.draft()))
    }

    /// Sets whether frames are timed, which they are by default. Timing costs each side one reading
    /// of the clock per frame.
    pub fn measure_latency(&mut self, measure: bool) {
        self.measures_latency = measure;
    }

    /// How long [`begin`](Self::begin) has waited, in all.
    pub fn waited(&self) -> Duration {
        self.end.waited
    }

    #[inline]
    fn draft(&mut self) -> Draft<'_> {
        let mut draft = Draft { end: &mut self.end };
        let (number, producer_wait) = (draft.end.count, draft.end.waited);
        let slot = draft.slot_mut();
        (slot.len, slot.number, slot.producer_wait) = (0, number, producer_wait);
        slot.begun = self.measures_latency.then(now).flatten();
        draft
    }
}

/// A frame that is being gathered. If it is dropped and not published, nobody sees it.
#[must_use = "nobody sees the frame until `publish`"]
pub struct Draft<'a> {
    end: &'a mut End,
}

impl Draft<'_> {
    #[inline]
    fn slot_mut(&mut self) -> &mut Slot {
        self.end.shared.accesses.write(self.end.index..self.end.index + 1);
        // SAFETY: a draft exists only after `has_room`, whose load or the last swap acquired the
        // consumer's release of this slot. It stays the producer's until `publish` takes `self`.
        unsafe { &mut *self.end.slot() }
    }

    /// Appends a value, at the next multiple of its alignment, and gives its offset.
    #[inline]
    pub fn push<T: NoUninit>(&mut self, value: &T) -> Result<usize, Error> {
        let offset = self.grow(size_of::<T>(), align_of::<T>())?;
        self.slot_mut().list.write_from(offset, value).map(|()| offset)
    }

    /// Appends items, at the next multiple of their alignment, and gives the offset of the first.
    #[inline]
    pub fn push_slice<T: NoUninit>(&mut self, items: &[T]) -> Result<usize, Error> {
        let offset = self.grow(size_of_val(items), align_of::<T>())?;
        self.slot_mut().list.write_slice(offset, items).map(|()| offset)
    }

    /// Appends `len` bytes, at an offset that is a multiple of `align`, to be written in place. They
    /// hold what an earlier frame left there.
    #[inline]
    pub fn reserve(&mut self, len: usize, align: usize) -> Result<SafeRawBuffer<'_>, Error> {
        let offset = self.grow(len, align)?;
        self.slot_mut().list.slice_mut(offset..offset + len)
    }

    /// All that has been gathered, to sort or correct. Its start is aligned to 64.
    #[inline]
    pub fn list_mut(&mut self) -> SafeRawBuffer<'_> {
        let Slot { list, len, .. } = self.slot_mut();
        SafeRawBuffer::pin(&mut list.as_bytes_mut()[..*len])
    }

    #[inline]
    fn grow(&mut self, added: usize, align: usize) -> Result<usize, Error> {
        let Slot { list, len, .. } = self.slot_mut();
        let offset = align::up(*len, align)?;
        let end = offset.saturating_add(added);
        if end > list.len() {
            list.resize(end)?;
        }
        if offset > *len {
            list.fill(*len..offset, 0)?;
        }
        *len = end;
        Ok(offset)
    }

    /// Hands the frame to the consumer.
    #[inline]
    pub fn publish(self) {
        let end = self.end;
        end.count += 1;
        if end.is_queue {
            end.pass_on_in_queue(|shared| &shared.published.0);
        } else {
            end.index = end.shared.published.0.swap(end.index | FRESH, AcqRel) & !FRESH;
        }
        end.shared.link.wake(Side::Consumer);
    }
}

/// The end that draws frames. Once the producer is gone and no new frame is left, it fails with
/// [`Closed`](crate::ErrorKind::Closed).
pub struct Consumer {
    end: End,
    stats: Stats,
    total_latency: Duration,
    timed: u64,
}

/// What the frames so far have cost. If both sides wait, another buffer helps; if only one does,
/// the other is the slower, and more buffers add only latency.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Stats {
    /// The frames that were received and dropped.
    pub frames: u64,
    /// The frames that a newer one replaced before they were received.
    pub skipped: u64,
    /// How long the producer has waited for buffers, up to the last frame.
    pub producer_wait: Duration,
    /// How long the consumer has waited for frames.
    pub consumer_wait: Duration,
    /// The mean time from when a frame was begun to when the consumer dropped it.
    pub mean_latency: Duration,
    /// The longest such time.
    pub worst_latency: Duration,
}

impl Consumer {
    /// A frame that has not been seen, after waiting for it if it must.
    #[inline]
    pub fn receive(&mut self) -> Result<Frame<'_>, Error> {
        while !self.take()? {
            self.end.wait(Side::Consumer, End::has_frame);
        }
        Ok(Frame { consumer: self, is_new: true })
    }

    /// A frame that has not been seen, if there is one now.
    #[inline]
    pub fn try_receive(&mut self) -> Result<Option<Frame<'_>>, Error> {
        Ok(self.take()?.then(|| Frame { consumer: self, is_new: true }))
    }

    /// The frame that was last received, to draw it again. A [`queue`] has given that buffer back,
    /// so there this is `None`.
    #[inline]
    pub fn last(&mut self) -> Option<Frame<'_>> {
        (!self.end.is_queue && self.end.count > 0).then(|| Frame { consumer: self, is_new: false })
    }

    /// Waits and latency so far.
    pub fn stats(&self) -> Stats {
        let mean_latency = self.total_latency.div_f64(self.timed.max(1) as f64);
        Stats { frames: self.end.count, consumer_wait: self.end.waited, mean_latency, ..self.stats }
    }

    /// Acquires a new frame if there is one, and returns whether it did. The frame is then in the
    /// slot at `End::index`.
    #[inline]
    fn take(&mut self) -> Result<bool, Error> {
        let end = &mut self.end;
        if !end.has_frame() {
            // A frame published just before closing may become visible only through `check_open`,
            // so `has_frame` is asked again.
            match end.shared.link.check_open() {
                Err(_) if end.has_frame() => {}
                open => return open.map(|()| false),
            }
        }
        if !end.is_queue {
            end.index = end.shared.published.0.swap(end.index, AcqRel) & !FRESH;
        }
        Ok(true)
    }
}

/// A received frame. In a [`queue`], dropping it gives its buffer back to the producer.
pub struct Frame<'a> {
    consumer: &'a mut Consumer,
    is_new: bool,
}

impl Frame<'_> {
    #[inline]
    fn slot(&self) -> &Slot {
        let end = &self.consumer.end;
        end.shared.accesses.read(end.index..end.index + 1);
        // SAFETY: a frame exists only for a slot that `take` acquired. That stays the consumer's until
        // the frame is dropped or, outside a queue, until the next `take`, which needs it dropped.
        unsafe { &*end.slot() }
    }

    /// What was gathered. Its start is aligned to 64.
    #[inline]
    pub fn list(&self) -> ReadOnlyBuffer<'_> {
        let Slot { list, len, .. } = self.slot();
        ReadOnlyBuffer::pin(&list.as_bytes()[..*len])
    }

    /// How many frames were published before it.
    #[inline]
    pub fn number(&self) -> u64 {
        self.slot().number
    }
}

impl Drop for Frame<'_> {
    #[inline]
    fn drop(&mut self) {
        if !self.is_new {
            return;
        }
        let &Slot { number, begun, producer_wait, .. } = self.slot();
        let Consumer { end, stats, total_latency, timed } = &mut *self.consumer;
        (stats.skipped, stats.producer_wait) = (number - end.count, producer_wait);
        if let Some(latency) = begun.map(|begun| begun.elapsed()) {
            (*total_latency, *timed) = (*total_latency + latency, *timed + 1);
            stats.worst_latency = stats.worst_latency.max(latency);
        }
        end.count += 1;
        if end.is_queue {
            end.pass_on_in_queue(|shared| &shared.released.0);
            end.shared.link.wake(Side::Producer);
        }
    }
}

crate::debug::opaque_debug!(Producer, Consumer, Draft<'_>, Frame<'_>);
