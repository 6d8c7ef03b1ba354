//! The upload ring and the upload pages, against a list of the bytes that each frame holds.

use std::cell::RefCell;
use std::ops::Range;
use std::ptr;

use arbitrary::Arbitrary;
use rawbuf::gpu::{
    Alignment, Batch, Scalar, UploadMemory, UploadPages, UploadRing, Uploader, Written,
};
use rawbuf::{Error, ErrorKind, SafeRawBuffer, WriteOnlyBuffer};

use crate::input::{items, script};

/// Its size is a multiple of 4, and of no alignment.
type Item = [u32; 13];
const MOST_PAGES: usize = 6;
const STALE: u8 = 0xee;

#[derive(Arbitrary)]
struct Setup {
    has_pages: bool,
    len: u16,
    /// How far into a cache line the memory starts.
    shift: u8,
    align: u8,
    atom: u8,
    is_direct3d: bool,
}

#[derive(Arbitrary, Clone, Copy)]
enum Step {
    Push(Push, u8, bool),
    Finish,
    Release(u8),
    Trim(u8),
}

#[derive(Arbitrary, Clone, Copy, PartialEq)]
enum Push {
    Each,
    EachEncoded,
    Parts,
    Storage,
    Slice,
    Iter,
    EachFiltered,
    IterFiltered,
}

/// Bytes that must stay as they are until their frame is released.
struct Held {
    fence: u64,
    page: usize,
    offset: usize,
    bytes: Vec<u8>,
}

/// Memory that outlives the buffers over it, and is read only between their calls.
struct Memory {
    _owner: SafeRawBuffer<'static>,
    start: *mut u8,
    len: usize,
}

#[derive(Default)]
struct Model {
    memories: RefCell<Vec<Memory>>,
    held: RefCell<Vec<Held>>,
}

impl Model {
    fn create(&self, len: usize, shift: usize) -> Result<(WriteOnlyBuffer<'_>, usize), Error> {
        let mut memories = self.memories.borrow_mut();
        // The way to make an error for a device that is out of memory.
        let refused = memories.len() == MOST_PAGES || len > 1 << 18;
        let mut owner =
            SafeRawBuffer::zeroed_aligned(if refused { usize::MAX } else { shift + len }, 64)?;
        owner.fill(.., STALE)?;
        let start = owner.as_mut_ptr().wrapping_add(shift);
        memories.push(Memory { _owner: owner, start, len });
        // SAFETY: the bytes stay allocated as long as `self`, and are never read during a write.
        Ok((unsafe { WriteOnlyBuffer::from_raw_parts(start, len) }?, memories.len() - 1))
    }

    fn read(&self, page: usize, range: Range<usize>) -> Vec<u8> {
        let memory = &self.memories.borrow()[page];
        // SAFETY: the bytes are initialized, and nothing writes them during this call.
        let bytes = unsafe { &*ptr::slice_from_raw_parts(memory.start, memory.len) };
        bytes[range].to_vec()
    }

    fn everything(&self) -> Vec<Vec<u8>> {
        let memories = self.memories.borrow();
        (0..memories.len()).map(|page| self.read(page, 0..memories[page].len)).collect()
    }

    fn hold(&self, new: Held) {
        let mut held = self.held.borrow_mut();
        for old in held.iter().filter(|old| old.page == new.page && !old.bytes.is_empty()) {
            assert!(
                new.bytes.is_empty()
                    || old.offset + old.bytes.len() <= new.offset
                    || new.offset + new.bytes.len() <= old.offset
            );
        }
        held.push(new);
    }

    fn check_held(&self) {
        for Held { page, offset, bytes, .. } in self.held.borrow().iter() {
            assert!(self.read(*page, *offset..offset + bytes.len()) == *bytes);
        }
    }

    /// The ranges of a frame are whole atoms, hold all of it, and none of another frame.
    fn check_flush(&self, fence: u64, atom: usize, ranges: &[(usize, Range<usize>)]) {
        assert!(ranges.iter().all(|(_, range)| range.start % atom == 0 && range.end % atom == 0));
        for held in self.held.borrow().iter().filter(|held| !held.bytes.is_empty()) {
            let (start, end) = (held.offset, held.offset + held.bytes.len());
            let mut on_page =
                ranges.iter().filter(|(page, _)| *page == held.page).map(|(_, range)| range);
            if held.fence == fence {
                let covered: usize = on_page
                    .map(|range| range.end.min(end).saturating_sub(range.start.max(start)))
                    .sum();
                assert_eq!(covered, end - start);
            } else {
                assert!(on_page.all(|range| range.end <= start || end <= range.start));
            }
        }
    }
}

/// The page, the offset and the bytes that a push must have written.
type Expected = (usize, usize, Vec<u8>);

fn slots(batch: Batch, items: &[Item], setup: &Setup) -> Expected {
    let mut bytes = vec![0; batch.range().len()];
    assert_eq!(
        (batch.count(), batch.binding_size()),
        (items.len(), if setup.is_direct3d { 256 } else { 64 })
    );
    for (index, item) in items.iter().enumerate() {
        assert_eq!(batch.offset(index) % setup.align(), 0);
        let slot = &mut bytes[batch.offset(index) - batch.range().start..][..batch.binding_size()];
        slot[..size_of::<Item>()].copy_from_slice(bytemuck::bytes_of(item));
    }
    (batch.page(), batch.range().start, bytes)
}

fn array(written: Written, items: &[Item], setup: &Setup) -> Expected {
    assert_eq!((written.count(), written.offset() % setup.align()), (items.len(), 0));
    assert_eq!(written.range().len(), items.len().max(1) * size_of::<Item>());
    let mut bytes = bytemuck::cast_slice(items).to_vec();
    bytes.resize(written.binding_size(), 0);
    (written.page(), written.offset(), bytes)
}

impl Setup {
    fn align(&self) -> usize {
        if self.is_direct3d { 256 } else { 16 << (self.align % 8) }
    }

    fn atom(&self) -> usize {
        1 << (self.atom % 9)
    }
}

fn push(
    space: &mut Uploader<impl UploadMemory<Error = Error>>,
    kind: Push,
    items: &[Item],
    setup: &Setup,
) -> Result<Expected, Error> {
    // It may have far more items, for all that it says.
    let filtered = (0..items.len() + items.len() % 3 * 500).filter_map(|index| items.get(index));
    let batch = match kind {
        Push::Each => space.push_each::<Scalar, _>(items)?,
        Push::EachFiltered => space.push_each::<Scalar, _>(filtered)?,
        Push::EachEncoded => space.push_each_encoded(items)?,
        Push::Parts => {
            let reserved = space.reserve(items.len(), size_of::<Item>())?;
            let (batch, each) = (reserved.batch(), items.len() * 2 / 3 + 1);
            for (part, items) in reserved.chunks(each).zip(items.chunks(each)) {
                part.write_each::<Scalar, _>(items).expect("they were reserved");
            }
            batch
        }
        Push::Storage => return Ok(array(space.push_storage::<Scalar, _>(items)?, items, setup)),
        Push::Iter => return Ok(array(space.push_iter::<Scalar, _>(items)?, items, setup)),
        Push::IterFiltered => {
            return Ok(array(space.push_iter::<Scalar, _>(filtered)?, items, setup));
        }
        Push::Slice => return Ok(array(space.push_slice(items)?, items, setup)),
    };
    Ok(slots(batch, items, setup))
}

enum Space<Ring, Pages> {
    Ring(Ring),
    Pages(Pages),
}

/// What was pushed stays as it was until its frame is released, and a refused push changes no byte. A
/// ring is full only if the push fits after a wait.
pub fn check(input: &[u8]) {
    let Some((setup, steps)) = script::<Setup, Step>(input) else { return };
    let (model, len, shift) =
        (Model::default(), usize::from(setup.len) * 2, usize::from(setup.shift % 64));
    let alignment = if setup.is_direct3d { Alignment::DIRECT3D } else { setup.align().into() };
    let alignment = alignment.with_atom(setup.atom());
    let mut space = if setup.has_pages {
        Space::Pages(
            UploadPages::new(len / 4, alignment, |len| model.create(len, shift)).expect("valid"),
        )
    } else {
        Space::Ring(
            UploadRing::with_alignment(model.create(len, shift).expect("memory").0, alignment)
                .expect("valid"),
        )
    };
    let mut fence = 1;
    for (seed, step) in (0..=u8::MAX).cycle().zip(steps) {
        match (step, &mut space) {
            (Step::Push(kind, count, is_long), space) => {
                let items = &items::<Item>(
                    seed,
                    if is_long { usize::from(count) * 4 } else { usize::from(count % 8) },
                )[..];
                let before = model.everything();
                let result = match space {
                    Space::Ring(ring) => push(ring, kind, items, &setup),
                    Space::Pages(pages) => {
                        push(pages, kind, items, &setup).map(|(number, offset, bytes)| {
                            (*pages.page(number).expect("its page").1, offset, bytes)
                        })
                    }
                };
                match result {
                    Ok((page, offset, bytes)) => model.hold(Held { fence, page, offset, bytes }),
                    Err(error) => {
                        let reasons =
                            [ErrorKind::Full, ErrorKind::OutOfBounds, ErrorKind::AllocationFailed];
                        assert!(reasons.contains(&error.kind()), "{error}");
                        // These find out that they do not fit by filling the free bytes.
                        let is_uncounted = matches!(kind, Push::EachFiltered | Push::IterFiltered);
                        assert!(is_uncounted || model.everything() == before, "{error}");
                        if let (Space::Ring(ring), true) = (space, seed % 2 == 0) {
                            ring.release(fence - 1);
                            model.held.borrow_mut().retain(|held| held.fence == fence);
                            let again = push(ring, kind, items, &setup);
                            assert_eq!(again.is_ok(), error.kind() == ErrorKind::Full, "{error}");
                            if let Ok((page, offset, bytes)) = again {
                                model.hold(Held { fence, page, offset, bytes });
                            }
                        }
                    }
                }
            }
            (Step::Finish, space) => {
                let ranges: Vec<_> = match space {
                    Space::Ring(ring) => ring
                        .finish_frame(fence)
                        .expect("in order")
                        .map(|range| (0, range))
                        .collect(),
                    Space::Pages(pages) => pages
                        .finish_frame(fence)
                        .expect("in order")
                        .map(|(_, page, range)| (*page, range))
                        .collect(),
                };
                model.check_flush(fence, setup.atom(), &ranges);
                fence += 1;
            }
            (Step::Release(behind), space) => {
                let completed = (fence - 1).saturating_sub((behind % 3).into());
                match space {
                    Space::Ring(ring) => ring.release(completed),
                    Space::Pages(pages) => pages.release(completed),
                }
                model.held.borrow_mut().retain(|held| held.fence > completed);
            }
            (Step::Trim(frames), Space::Pages(pages)) => {
                pages.trim((frames % 3).into(), |_, _, page| {
                    assert!(model.held.borrow().iter().all(|held| held.page != page));
                })
            }
            (Step::Trim(_), Space::Ring(_)) => {}
        }
        model.check_held();
    }
}
