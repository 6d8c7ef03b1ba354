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
use crate::gpu::layout::alignment::Alignment;

/// A ring that serves one frame at a time, and so never wraps.
struct Page<B, H> {
    ring: RingMemory<B>,
    handle: H,
    /// Its place in [`PagedMemory::classes`].
    class: usize,
    /// How many frames had been finished when the page was last released.
    idle_since: u64,
}

/// The pages of one size.
#[derive(Default)]
struct Class {
    count: usize,
    /// In the order of release. The newest is used first, so that the surplus stays idle.
    free: VecDeque<usize>,
    /// So many of those, from the oldest on, were free when a larger page had to be created.
    outgrown: usize,
}

impl Class {
    fn take_newest(&mut self) -> Option<usize> {
        let number = self.free.pop_back();
        self.outgrown = self.outgrown.min(self.free.len());
        number
    }
}

/// The class of pages that were shorter than was asked. They are never used.
const SHORT: usize = 0;
/// The class of pages of the page size. Those of later classes are large.
const ORDINARY: usize = 1;
const CLASSES_IN_A_DOUBLING: usize = 4;

/// Returns the class of a page that holds `count` page sizes, and how many it does hold. There are
/// four classes for each doubling, so a growing frame seldom needs a new page, and wastes little of it.
fn class_of(count: usize) -> (usize, usize) {
    let shift = (count.max(1) - 1).checked_ilog2().unwrap_or(0).saturating_sub(2);
    let steps = count.max(1).div_ceil(1 << shift);
    (CLASSES_IN_A_DOUBLING * shift as usize + steps, steps.saturating_mul(1 << shift))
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
/// Each frame starts on a page of its own. A request that is larger than a page gets a large one: a
/// multiple of the page size, with up to a quarter to spare. Both kinds are used again once their frame
/// is released, so after a few frames nothing is allocated. [`trim`](Self::trim) gives back those that
/// are idle or outgrown.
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
    /// The large page that was opened last in this frame. Further large requests go to it while they fit.
    current_large: Option<usize>,
    // Every page is in one of these lists.
    open: Vec<usize>,
    in_flight: VecDeque<InFlight>,
    classes: Vec<Class>,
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
        Ok(Self::over(PagedMemory {
            create,
            page_size: crate::align::up(page_size.max(1), step)?,
            alignment,
            pages: Vec::new(),
            vacant: Vec::new(),
            current: None,
            current_large: None,
            open: Vec::new(),
            in_flight: VecDeque::new(),
            classes: Vec::new(),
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
            None if size > self.page_size => self.place_large(size),
            None => Ok((self.open_ordinary()?, 0)),
        }
    }

    fn most_bytes(&self) -> usize {
        isize::MAX as usize
    }

    fn ring_for_uncounted(&mut self, most: usize) -> Option<&mut RingMemory<B>> {
        self.current.as_mut().map(|page| &mut page.ring).filter(|ring| ring.find(most).is_some())
    }
}

impl<B: Writable, H, E: From<Error>, F: FnMut(usize) -> Result<(B, H), E>> PagedMemory<B, H, F> {
    /// Makes an empty page of the page size the current one.
    #[cold]
    fn open_ordinary(&mut self) -> Result<&mut RingMemory<B>, E> {
        let number = match self.classes.get_mut(ORDINARY).and_then(Class::take_newest) {
            Some(number) => number,
            None => self.create_page(self.page_size)?,
        };
        self.open.push(number);
        self.put_current_back();
        let page = self.pages[number].take().expect("a listed page exists");
        Ok(&mut self.current.insert(page).ring)
    }

    /// Finds room for more than the page size. The rest of the current page stays in use.
    #[cold]
    fn place_large(&mut self, size: usize) -> Result<(&mut RingMemory<B>, usize), E> {
        if let Some(number) = self.current_large
            && let Some(offset) = self.page_ref(number).ring.find(size)
        {
            return Ok((&mut self.page_mut(number).ring, offset));
        }
        let (least, _) = class_of(size.div_ceil(self.page_size));
        // A page of more than twice the size is left idle, so that it goes when the frames have shrunk.
        let mut fitting = self.classes.iter_mut().skip(least).take(CLASSES_IN_A_DOUBLING + 1);
        let number = match fitting.find_map(Class::take_newest) {
            Some(number) => number,
            None => self.create_page(size)?,
        };
        self.open.push(number);
        self.current_large = Some(number);
        Ok((&mut self.page_mut(number).ring, 0))
    }

    fn create_page(&mut self, size: usize) -> Result<usize, E> {
        let (class, count) = class_of(size.div_ceil(self.page_size));
        let asked = count.saturating_mul(self.page_size);
        if asked > isize::MAX as usize {
            let align = self.alignment.offset;
            return Err(Error::new(Cause::AllocationFailed { len: size, align }).into());
        }
        let (memory, handle) = (self.create)(asked)?;
        let mut ring = RingMemory::new(memory, self.alignment)?;
        let (number, usable) = (self.vacant.pop().unwrap_or(self.pages.len()), ring.capacity());
        if number == self.pages.len() {
            self.pages.push(None);
        }
        ring.page = number;
        let class = if usable < asked { SHORT } else { class };
        self.pages[number] = Some(Page { ring, handle, class, idle_since: self.frames });
        for smaller in self.classes.iter_mut().take(class).skip(ORDINARY + 1) {
            smaller.outgrown = smaller.free.len();
        }

        // Each list gets room for all the pages that it may hold, so that moving a page between lists
        // never allocates.
        let count = self.pages.len();
        self.in_flight.reserve(count - self.in_flight.len());
        for list in [&mut self.vacant, &mut self.open] {
            list.reserve(count - list.len());
        }
        self.classes.resize_with(self.classes.len().max(class + 1), Class::default);
        let Class { count, free, .. } = &mut self.classes[class];
        *count += 1;
        free.reserve(*count - free.len());
        if class == SHORT {
            // The page is kept, since its handle may need to be destroyed.
            free.push_back(number);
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
        self.0.current_large = None;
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
            let class = page.class;
            self.0.classes[class].free.push_back(number);
        }
    }

    /// Hands each page that has been free for at least `frames` frames to `give_back`, with its
    /// number, which a later page may get. With 0 that is every free page, as at shutdown.
    ///
    /// A large page also goes if the frame has outgrown it: it was free when a larger one had to be
    /// created, and has not been used since. Call this each frame, so that those do not add up.
    pub fn trim(&mut self, frames: u64, mut give_back: impl FnMut(usize, B, H)) {
        let PagedMemory { classes, pages, vacant, frames: now, .. } = &mut self.0;
        for class in classes {
            while let Some(&number) = class.free.front()
                && let Some(page) = pages[number]
                    .take_if(|page| class.outgrown > 0 || *now - page.idle_since >= frames)
            {
                class.free.pop_front();
                class.outgrown = class.outgrown.saturating_sub(1);
                class.count -= 1;
                vacant.push(number);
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
            .field("free", &self.classes.iter().map(|class| class.free.len()).sum::<usize>())
            .finish_non_exhaustive()
    }
}
