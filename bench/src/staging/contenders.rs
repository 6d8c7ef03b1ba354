//! The ways to stage one frame. All of them write the same memory, so none gains by its place.

use std::hint::black_box;

use crevice::std140::AsStd140;
use rawbuf::gpu::{self, Std140, UploadPages, UploadRing};
use rawbuf::{Error, SafeRawBuffer, Writable, WriteOnlyBuffer};

use crate::measure::{Timing, compare, compare_cold};
use crate::uniform::{CreviceUniform, PaddedUniform, STRIDE, Uniform, copy_each};

const PAGE: usize = 256 << 10;

#[derive(Clone, Copy, Debug)]
pub enum Way {
    HandPadded,
    Batch,
    EncodedBatch,
    PagedBatch,
    TwoThreads,
    OrdinaryBatch,
    Pushes,
    PagedPushes,
    OrdinaryPushes,
    Crevice,
    Encase,
}

pub const COLD: [Way; 10] = [
    Way::HandPadded,
    Way::Batch,
    Way::EncodedBatch,
    Way::PagedBatch,
    Way::TwoThreads,
    Way::OrdinaryBatch,
    Way::Pushes,
    Way::PagedPushes,
    Way::Crevice,
    Way::Encase,
];

impl Way {
    pub fn description(self) -> &'static str {
        match self {
            Self::HandPadded => "copying structs padded by hand",
            Self::Batch => "`push_each`",
            Self::EncodedBatch => "`push_each_encoded`",
            Self::PagedBatch => "`push_each`, into pages",
            Self::TwoThreads => "`reserve`, on two threads",
            Self::OrdinaryBatch => "`push_each`, ordinary buffer",
            Self::Pushes => "single pushes",
            Self::PagedPushes => "single pushes, into pages",
            Self::OrdinaryPushes => "single pushes, ordinary buffer",
            Self::Crevice => "crevice",
            Self::Encase => "encase",
        }
    }
}

pub struct Frame {
    items: Vec<Uniform>,
    padded: Vec<PaddedUniform>,
    minted: Vec<CreviceUniform>,
    /// Owns what `start` leads to.
    _memory: SafeRawBuffer<'static>,
    start: *mut u8,
    len: usize,
}

type Stage<'a> = Box<dyn FnMut() -> Result<(), Error> + 'a>;

/// One frame of a ring or of pages, which the GPU has finished at once.
macro_rules! stage {
    ($space:expr, |$name:ident| $work:expr) => {{
        let mut $name = $space;
        Box::new(move || {
            $work;
            black_box($name.finish_frame(0)?.count());
            $name.release(0);
            Ok(())
        })
    }};
}

impl Frame {
    pub fn new(count: usize) -> crate::Result<Self> {
        let mut random = fastrand::Rng::with_seed(4);
        let items: Vec<_> = (0..count).map(|_| Uniform::new(&mut || random.f32())).collect();
        // A large page has up to a quarter to spare.
        let len = (count * STRIDE).next_multiple_of(PAGE) * 5 / 4;
        let mut memory = SafeRawBuffer::zeroed_aligned(len, 4096)?;
        Ok(Self {
            padded: items.iter().map(Uniform::padded).collect(),
            minted: items.iter().map(Uniform::for_crevice).collect(),
            items,
            start: memory.as_mut_ptr(),
            _memory: memory,
            len,
        })
    }

    fn with_bytes<T>(&self, work: impl FnOnce(&mut [u8]) -> T) -> T {
        // SAFETY: the memory is this frame's and initialized, and contenders run one at a time.
        work(unsafe { std::slice::from_raw_parts_mut(self.start, self.items.len() * STRIDE) })
    }

    fn mapped(&self, offset: usize, len: usize) -> Result<WriteOnlyBuffer<'_>, Error> {
        assert!(offset + len <= self.len);
        // SAFETY: the range lies in this frame's memory, and contenders run one at a time.
        unsafe { WriteOnlyBuffer::from_raw_parts(self.start.add(offset), len) }
    }

    fn ring(&self) -> Result<UploadRing<WriteOnlyBuffer<'_>>, Error> {
        UploadRing::new(self.mapped(0, self.len)?, STRIDE)
    }

    fn ordinary_ring(&self) -> Result<UploadRing<impl Writable>, Error> {
        // SAFETY: as in `with_bytes`. The buffer holds no reference between its calls.
        UploadRing::new(unsafe { SafeRawBuffer::from_raw_parts(self.start, self.len) }?, STRIDE)
    }

    fn contender(&self, way: Way) -> Result<Stage<'_>, Error> {
        let (items, mut taken) = (&self.items[..], 0);
        let next_page = move |len| {
            taken += len;
            self.mapped(taken - len, len).map(|page| (page, ()))
        };
        let bytes = |work: fn(&Self, &mut [u8])| -> Stage<'_> {
            Box::new(move || {
                self.with_bytes(|bytes| work(self, bytes));
                Ok(())
            })
        };
        Ok(match way {
            Way::HandPadded => {
                bytes(|frame, bytes| copy_each(bytes, STRIDE, &frame.padded, |item| *item))
            }
            Way::Crevice => {
                bytes(|frame, bytes| copy_each(bytes, STRIDE, &frame.minted, AsStd140::as_std140))
            }
            Way::Encase => bytes(|frame, bytes| {
                let mut dynamic =
                    encase::DynamicUniformBuffer::new_with_alignment(bytes, STRIDE as u64);
                frame
                    .items
                    .iter()
                    .for_each(|item| _ = black_box(dynamic.write(item).expect("in range")));
            }),
            Way::Batch => {
                stage!(self.ring()?, |ring| black_box(
                    ring.push_each::<Std140, _>(items)?.offset(0)
                ))
            }
            Way::OrdinaryBatch => {
                stage!(self.ordinary_ring()?, |ring| black_box(
                    ring.push_each::<Std140, _>(items)?.offset(0)
                ))
            }
            Way::EncodedBatch => {
                stage!(self.ring()?, |ring| black_box(
                    ring.push_each_encoded(&self.padded)?.offset(0)
                ))
            }
            Way::PagedBatch => {
                stage!(UploadPages::new(PAGE, STRIDE, next_page)?, |pages| black_box(
                    pages.push_each::<Std140, _>(items)?
                ))
            }
            Way::Pushes => stage!(self.ring()?, |ring| for item in items {
                black_box(ring.push::<Std140, _>(item)?.offset());
            }),
            Way::OrdinaryPushes => stage!(self.ordinary_ring()?, |ring| for item in items {
                black_box(ring.push::<Std140, _>(item)?.offset());
            }),
            Way::PagedPushes => {
                stage!(UploadPages::new(PAGE, STRIDE, next_page)?, |pages| for item in items {
                    black_box(pages.push::<Std140, _>(item)?.offset());
                })
            }
            Way::TwoThreads => stage!(self.ring()?, |ring| {
                let mut second = ring.reserve(items.len(), gpu::size_of::<Std140, Uniform>())?;
                let (first, halves) =
                    (second.take_front(items.len() / 2), items.split_at(items.len() / 2));
                let (one, other) = rayon::join(
                    || first.write_each::<Std140, _>(halves.0),
                    || second.write_each::<Std140, _>(halves.1),
                );
                one.and(other)?
            }),
        })
    }

    /// Checks that the ways write the same bytes, and times them against the first.
    pub fn race(&self, ways: &[Way], is_cold: bool) -> crate::Result<Vec<Timing>> {
        let mut expected = vec![0; self.items.len() * STRIDE];
        copy_each(&mut expected, STRIDE, &self.padded, |item| *item);
        let mut stages = Vec::new();
        for way in ways {
            let mut stage = self.contender(*way)?;
            self.with_bytes(|bytes| bytes.fill(0));
            stage()?;
            assert!(self.with_bytes(|bytes| *bytes == expected), "{way:?} writes other bytes");
            stages.push(stage);
        }
        let run = |index: usize| stages[index]().expect("it fitted before");
        Ok(if is_cold {
            compare_cold(
                ways.len(),
                self.items.len(),
                || self.with_bytes(|bytes| evict(bytes)),
                run,
            )
        } else {
            compare(ways.len(), self.items.len(), run)
        })
    }
}

/// Flushes the bytes from every cache.
#[cfg(target_arch = "x86_64")]
fn evict(bytes: &[u8]) {
    use std::arch::x86_64::{__cpuid_count, _mm_mfence};
    const CLFLUSHOPT: u32 = 1 << 23;
    assert!(__cpuid_count(7, 0).ebx & CLFLUSHOPT != 0, "this suite needs clflushopt");
    for line in bytes.chunks(64) {
        // SAFETY: the CPU has the instruction, and the line is readable.
        unsafe { std::arch::asm!("clflushopt [{}]", in(reg) line.as_ptr(), options(nostack)) };
    }
    // SAFETY: every x86-64 CPU has it.
    unsafe { _mm_mfence() };
}

/// Pushes the bytes out of the caches, by writing more than they hold.
#[cfg(not(target_arch = "x86_64"))]
fn evict(_bytes: &[u8]) {
    black_box(vec![1_u8; 256 << 20]);
}
