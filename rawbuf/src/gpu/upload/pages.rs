//! Per-frame uploads into memory that grows with the frame.

use alloc::boxed::Box;
use alloc::collections::VecDeque;
use alloc::vec::Vec;
use core::fmt;
use core::ops::Range;

use super::memory::{RingMemory, UploadMemory};
use super::uploader::Uploader;
use crate::Writable;
use crate::error::{Cause, Error};
use crate::gpu::layout::alignment::{Alignment, round_up};

/// A ring that serves one frame at a time, and so never wraps.
struct Page<B, H> {
    ring: RingMemory<B>,
    handle: H,
    /// Whether the page was made for an oversized request, or is shorter than was asked.
    is_odd: bool,
    /// How many frames had been finished when the page was last released.
    idle_since: u64,
}

/// A page that the GPU may be reading.
struct InFlight {
    page: usize,
    fence: u64,
    written: Range<usize>,
}

/// As an [`UploadRing`](crate::gpu::UploadRing), but when it is full it takes another page from a callback.
///
/// The callback gets a length, and gives memory `B` of that length with a handle `H`, such as the
/// API's buffer. Its error is the error of every push, and a refused push changes no byte. A page
/// that is too short is an error too, and waits for [`trim`](Self::trim).
///
/// Each frame starts on a page of its own. A request that is larger than a page gets one of a
/// multiple of the page size. Both kinds are used again once their frame is released, so after a few
/// frames nothing is allocated. [`trim`](Self::trim) gives idle pages back.
///
/// ```
/// use rawbuf::SafeRawBuffer;
/// use rawbuf::gpu::{Std140, UploadPages};
///
/// let create = |len| SafeRawBuffer::zeroed(len).map(|memory| (memory, "a GPU buffer"));
/// let mut pages = UploadPages::new(512, 256, create)?;
/// pages.push_each::<Std140, _>([1.0_f32, 2.0])?;
/// let third = pages.push::<Std140, _>(&3.0_f32)?;
/// assert_eq!((third.page(), third.offset()), (1, 0));
/// for (memory, handle, range) in pages.finish_frame(1)? {
///     println!("upload {} bytes to {handle}", memory.as_bytes()[range].len());
/// }
/// pages.release(1); // the GPU has signalled fence 1
/// pages.trim(60, |_number, _memory, handle| println!("destroy {handle}"));
/// # Ok::<(), rawbuf::Error>(())
/// ```
pub type UploadPages<B, H, F = Box<dyn FnMut(usize) -> Result<(B, H), Error> + Send>> =
    Uploader<PagedMemory<B, H, F>>;

pub struct PagedMemory<B, H, F> {
    create: F,
    page_size: usize,
    alignment: Alignment,
    /// The pages, indexed by number. When `trim` gives a page back, its number goes to `vacant` for
    /// a later page.
    pages: Vec<Option<Page<B, H>>>,
    vacant: Vec<usize>,
    /// The page that pushes go to. It is out of `pages` meanwhile, so that a push need not look it up.
    current: Option<Page<B, H>>,
    // Every page is in one of these four lists.
    open: Vec<usize>,
    in_flight: VecDeque<InFlight>,
    /// The page that was released last is used first, so that the surplus stays idle.
    free: VecDeque<usize>,
    free_odd: VecDeque<usize>,
    frames: u64,
    last_fence: u64,
}

impl<B: Writable, H, E: From<Error>, F: FnMut(usize) -> Result<(B, H), E>> UploadPages<B, H, F> {
    /// Starts without a page. `page_size` is rounded up to the alignment.
    pub fn new(
        page_size: usize,
        alignment: impl Into<Alignment>,
        create: F,
    ) -> Result<Self, Error> {
        let alignment = alignment.into().validated()?;
        let step = alignment.offset.max(alignment.atom);
        Ok(Self(PagedMemory {
            create,
            page_size: crate::align::up(page_size.max(1), step)?,
            alignment,
            pages: Vec::new(),
            vacant: Vec::new(),
            current: None,
            open: Vec::new(),
            in_flight: VecDeque::new(),
            free: VecDeque::new(),
            free_odd: VecDeque::new(),
            frames: 0,
            last_fence: 0,
        }))
    }
}

impl<B: Writable, H, E: From<Error>, F: FnMut(usize) -> Result<(B, H), E>> UploadMemory
    for PagedMemory<B, H, F>
{
    type Error = E;
    type Buffer = B;

    #[inline(always)]
    fn alignment(&self) -> Alignment {
        self.alignment
    }

    #[inline(always)]
    fn place(&mut self, size: usize) -> Result<(&mut RingMemory<B>, usize), E> {
        match self.current.as_ref().and_then(|page| page.ring.find(size)) {
            Some(offset) => Ok((&mut self.current.as_mut().expect("it has room").ring, offset)),
            None => Ok((self.open_page(size)?, 0)),
        }
    }
}

impl<B: Writable, H, E: From<Error>, F: FnMut(usize) -> Result<(B, H), E>> PagedMemory<B, H, F> {
    /// Adds an empty page that holds `size` bytes to the frame.
    #[cold]
    fn open_page(&mut self, size: usize) -> Result<&mut RingMemory<B>, E> {
        let is_oversized = size > self.page_size;
        let reused = if is_oversized { self.take_best_fit(size) } else { self.free.pop_back() };
        let number = match reused {
            Some(number) => number,
            None => self.create_page(size)?,
        };
        self.open.push(number);
        // An oversized request leaves the rest of the current page in use.
        if is_oversized {
            return Ok(&mut self.page_mut(number).ring);
        }
        self.put_current_back();
        let page = self.pages[number].take().expect("a listed page exists");
        Ok(&mut self.current.insert(page).ring)
    }

    fn create_page(&mut self, size: usize) -> Result<usize, E> {
        let asked = size.max(1).checked_next_multiple_of(self.page_size);
        let Some(asked) = asked.filter(|len| *len <= isize::MAX as usize) else {
            return Err(Error::new(Cause::AllocationFailed {
                len: size,
                align: self.alignment.offset,
            })
            .into());
        };
        let (memory, handle) = (self.create)(asked)?;
        let mut ring = RingMemory::new(memory, self.alignment)?;
        let (number, usable) = (self.vacant.pop().unwrap_or(self.pages.len()), ring.capacity());
        if number == self.pages.len() {
            self.pages.push(None);
        }
        ring.page = number;
        self.pages[number] = Some(Page {
            ring,
            handle,
            is_odd: asked > self.page_size || usable < asked,
            idle_since: self.frames,
        });

        // Each list gets room for all the pages, so that moving a page between lists never
        // allocates.
        let count = self.pages.len();
        self.in_flight.reserve(count - self.in_flight.len());
        for list in [&mut self.vacant, &mut self.open] {
            list.reserve(count - list.len());
        }
        for list in [&mut self.free, &mut self.free_odd] {
            list.reserve(count - list.len());
        }
        if usable < asked {
            // The page is kept, since its handle may need to be destroyed.
            self.free_odd.push_back(number);
            return Err(Error::new(Cause::ShortPage { asked, usable }).into());
        }
        Ok(number)
    }
}

impl<B: Writable, H, F> PagedMemory<B, H, F> {
    fn put_current_back(&mut self) {
        if let Some(page) = self.current.take() {
            let number = page.ring.page;
            self.pages[number] = Some(page);
        }
    }

    fn page_ref(&self, number: usize) -> &Page<B, H> {
        self.pages[number].as_ref().expect("a listed page exists")
    }

    fn page_mut(&mut self, number: usize) -> &mut Page<B, H> {
        self.pages[number].as_mut().expect("a listed page exists")
    }

    fn take_best_fit(&mut self, size: usize) -> Option<usize> {
        let needed = round_up(size, self.alignment.binding);
        let capacities = self.free_odd.iter().map(|number| self.page_ref(*number).ring.capacity());
        // Searching from the back prefers, among pages of equal size, the one that was released
        // last.
        let (index, _) = capacities
            .enumerate()
            .rev()
            .filter(|(_, len)| *len >= needed)
            .min_by_key(|(_, len)| *len)?;
        self.free_odd.remove(index)
    }
}

impl<B: Writable, H, F> UploadPages<B, H, F> {
    /// The memory and the handle of a page, by the number that a push gave.
    pub fn page(&self, number: usize) -> Option<(&B, &H)> {
        let current = self.0.current.as_ref().filter(|page| page.ring.page == number);
        let page = current.or(self.0.pages.get(number)?.as_ref())?;
        Some((&page.ring.buffer, &page.handle))
    }

    /// Ends the frame, whose pages stay taken until [`release`](Self::release) reaches `fence`.
    /// Gives each page that it wrote with the range written, for a flush or an upload.
    ///
    /// # Errors
    /// If `fence` is less than the last frame's.
    pub fn finish_frame(
        &mut self,
        fence: u64,
    ) -> Result<impl Iterator<Item = (&B, &H, Range<usize>)>, Error> {
        if fence < self.0.last_fence {
            return Err(Error::new(Cause::FenceOrder { fence, last: self.0.last_fence }));
        }
        self.0.put_current_back();
        let first = self.0.in_flight.len();
        for index in 0..self.0.open.len() {
            let page = self.0.open[index];
            let written =
                self.0.page_mut(page).ring.finish_frame(fence)?.next().unwrap_or_default();
            self.0.in_flight.push_back(InFlight { page, fence, written });
        }
        self.0.open.clear();
        (self.0.last_fence, self.0.frames) = (fence, self.0.frames + 1);
        let finished = self.0.in_flight.range(first..).filter(|flight| !flight.written.is_empty());
        Ok(finished.map(|flight| {
            let page = self.0.page_ref(flight.page);
            (&page.ring.buffer, &page.handle, flight.written.clone())
        }))
    }

    /// Takes back the pages of every frame whose fence is at most `completed`.
    pub fn release(&mut self, completed: u64) {
        let frames = self.0.frames;
        while let Some(&InFlight { page: number, fence, .. }) = self.0.in_flight.front()
            && fence <= completed
        {
            self.0.in_flight.pop_front();
            let page = self.0.page_mut(number);
            page.ring.release(fence);
            page.idle_since = frames;
            let list = if page.is_odd { &mut self.0.free_odd } else { &mut self.0.free };
            list.push_back(number);
        }
    }

    /// Hands each page that has been free for at least `frames` frames to `give_back`, with its
    /// number, which a later page may get. With 0 that is every free page, as at shutdown.
    pub fn trim(&mut self, frames: u64, mut give_back: impl FnMut(usize, B, H)) {
        for list in [&mut self.0.free, &mut self.0.free_odd] {
            let is_idle = |page: &mut Page<B, H>| self.0.frames - page.idle_since >= frames;
            // A list is in the order of release.
            while let Some(&number) = list.front()
                && let Some(page) = self.0.pages[number].take_if(is_idle)
            {
                list.pop_front();
                self.0.vacant.push(number);
                give_back(number, page.ring.buffer, page.handle);
            }
        }
    }
}

impl<B, H, F> fmt::Debug for PagedMemory<B, H, F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("PagedMemory")
            .field("page_size", &self.page_size)
            .field("open", &self.open.len())
            .field("in_flight", &self.in_flight.len())
            .field("free", &(self.free.len() + self.free_odd.len()))
            .finish_non_exhaustive()
    }
}
