//! The bytes that one value is encoded to.
//!
//! Every access is checked, so a wrong `GpuData` can only panic or write wrong bytes into its own
//! place. For a right one, offsets and sizes are constants and the checks compile to nothing.
//!
//! This code is inlined into the user's crate, and so is compiled with the user's profile. What runs
//! for each field therefore uses bare operators and assignments. In a development build `add`,
//! `write_unaligned` and their kin each call a check of their own, which costs more than the store.

use core::marker::PhantomData;

use bytemuck::NoUninit;

use crate::cpu::prefetch;
use crate::error::{AccessKind, Error};
use crate::stream;
use crate::{Writable, WriteOnlyBuffer, bounds, mem};

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
type Row = core::arch::x86_64::__m128;

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
type Row = [f32; 4];

const ROW: usize = size_of::<Row>();

#[repr(C, packed)]
struct Unaligned<T>(T);

/// The write-only bytes of one value. Pass it on to the [`encode`](crate::gpu::GpuData::encode) of another type.
#[derive(Debug)]
pub struct Encoder<'a> {
    start: *mut u8,
    len: usize,
    /// Whether the memory is write-only, so that long runs of items bypass the cache.
    streams: bool,
    borrow: PhantomData<&'a mut [u8]>,
}

#[cold]
#[inline(never)]
fn wrong_implementation() -> ! {
    panic!("a `GpuData` implementation encodes more than its `SHAPE` and `runtime_len` say")
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub(crate) fn over(
        buffer: &'a mut (impl Writable + ?Sized),
        offset: usize,
        len: usize,
    ) -> Result<Self, Error> {
        let streams = buffer.__is_write_only();
        let mut memory = buffer.as_write_only();
        bounds::check(AccessKind::Write, offset, len, 1, memory.len())?;
        // SAFETY: the offset was checked above.
        let start = unsafe { memory.as_mut_ptr().add(offset) };
        Ok(Self { start, len, streams, borrow: PhantomData })
    }

    #[inline(always)]
    pub(crate) fn cached(bytes: &'a mut [u8]) -> Self {
        Self { start: bytes.as_mut_ptr(), len: bytes.len(), streams: false, borrow: PhantomData }
    }

    #[inline(always)]
    pub(crate) fn streaming(self, streams: bool) -> Self {
        Self { streams, ..self }
    }

    #[inline(always)]
    pub(super) fn len(&self) -> usize {
        self.len
    }

    #[inline(always)]
    fn as_buffer(&mut self) -> WriteOnlyBuffer<'_> {
        // SAFETY: the bytes are writable and this encoder's alone, and it stays borrowed.
        unsafe { WriteOnlyBuffer::from_raw_parts(self.start, self.len) }
            .expect("a part of a buffer is a buffer")
    }

    /// Returns the address of `len` bytes at `offset`, which then lie within this encoder's.
    #[inline(always)]
    fn address(&self, offset: usize, len: usize) -> *mut u8 {
        if len > self.len || offset > self.len - len {
            wrong_implementation();
        }
        self.start.wrapping_add(offset)
    }

    #[inline(always)]
    pub(crate) fn part(&mut self, offset: usize, len: usize) -> Encoder<'_> {
        Encoder { start: self.address(offset, len), len, ..*self }
    }

    #[inline(always)]
    pub(super) fn put<T: NoUninit>(&mut self, offset: usize, value: T) {
        let place = self.address(offset, const { size_of::<T>() }) as *mut Unaligned<T>;
        // SAFETY: the bytes are writable and as long as the value, and the wrapper needs no alignment.
        // `T` is `Copy`, so the assignment drops nothing, and so reads nothing.
        unsafe { *place = Unaligned(value) }
    }

    /// Copies a block from memory. Over 128 bytes this is a stub.
    #[inline(always)]
    pub(crate) fn put_from<T: NoUninit>(&mut self, block: &T) {
        // SAFETY: the part is writable, as long as the block, and borrowed apart from it.
        unsafe { mem::write_from(self.part(0, size_of::<T>()).start, block) }
    }

    /// Copies `bytes` to the start with the compiler's own moves, for a length that is a constant.
    #[inline(always)]
    pub(crate) fn put_short(&mut self, bytes: &[u8]) {
        // SAFETY: the place is writable, as long as the bytes, and borrowed apart from them.
        unsafe {
            self.address(0, bytes.len()).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len())
        }
    }

    /// Copies `bytes` to the start, and zeroes what follows them.
    #[inline]
    pub(crate) fn put_bytes(mut self, bytes: &[u8]) {
        let mut part = self.part(0, bytes.len());
        if part.is_worth_streaming(1) {
            stream::bytes(part.as_buffer(), bytes);
        } else {
            // SAFETY: the part is writable, as long as the bytes, and borrowed apart from them.
            unsafe { mem::write_slice(part.start, bytes) };
        }
        self.zero(bytes.len(), self.len);
    }

    /// Copies each of the rising `ranges` of `bytes` to the same place. They add up to `total`. Where they
    /// are streamed, so is the rest of each cache line that they touch.
    #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
    pub(crate) fn put_ranges(
        mut self,
        bytes: &[u8],
        ranges: impl Iterator<Item = core::ops::Range<usize>>,
        total: usize,
    ) {
        if self.streams && stream::pays(total, 1) {
            stream::ranges(self.part(0, bytes.len()).as_buffer(), bytes, ranges);
        } else {
            ranges.for_each(|range| self.part(range.start, range.len()).put_bytes(&bytes[range]));
        }
    }

    /// Zeroes the bytes `from..to` with the compiler's own stores, since the length is nearly
    /// always a small constant.
    #[inline(always)]
    pub(crate) fn zero(&mut self, from: usize, to: usize) {
        if from != to {
            let len = to.wrapping_sub(from);
            // SAFETY: the bytes are writable.
            unsafe { self.address(from, len).write_bytes(0, len) }
        }
    }

    /// Lets `encode` write `size` bytes at `offset`, and zeroes from there to `end`.
    #[inline(always)]
    pub(super) fn padded(
        &mut self,
        offset: usize,
        size: usize,
        end: usize,
        encode: impl FnOnce(Encoder<'_>),
    ) {
        // A `vec3` and the gap after it are one store, where the compiler would make three.
        if size == 12 && offset + ROW <= end {
            let mut row = [0.0_f32; 4];
            let start = &raw mut row as *mut u8;
            encode(Encoder { start, len: size, streams: false, borrow: PhantomData });
            // SAFETY: both types are four floats.
            self.put(offset, unsafe { core::mem::transmute::<[f32; 4], Row>(row) });
            self.zero(offset + ROW, end);
        } else {
            encode(self.part(offset, size));
            self.zero(offset + size, end);
        }
    }

    /// Panics unless `count` items of `size` bytes fit, `stride` apart.
    #[inline(always)]
    pub(super) fn check_run(&self, (count, size, stride): (usize, usize, usize)) {
        if size > stride {
            wrong_implementation();
        }
        if count != 0 {
            self.address((count - 1).saturating_mul(stride), size);
        }
    }

    /// Encodes up to `count` items of `size` bytes, `stride` apart, and zeroes the gap after each.
    /// Gives the number of items that there were.
    #[inline(always)]
    pub(super) fn each<T>(
        &mut self,
        items: impl IntoIterator<Item = T>,
        (count, size, stride): (usize, usize, usize),
        encode: impl Fn(T, Encoder<'_>),
    ) -> usize {
        self.check_run((count, size, stride));
        // Some rules leave out the last gap.
        let has_last_gap = count.checked_mul(stride).is_some_and(|len| len <= self.len);
        let (mut items, mut done) = (items.into_iter(), 0);
        while done < count
            && let Some(item) = items.next()
        {
            let len = if has_last_gap || done + 1 < count { stride } else { size };
            // `count` items lie in the bytes, as checked; so does every gap that precedes an item,
            // and the last if `has_last_gap`. `check_run` has also shown `size <= stride`.
            let mut element =
                Encoder { start: self.start.wrapping_add(done * stride), len, ..*self };
            if len == size {
                encode(item, element);
            } else {
                element.padded(0, size, len, |out| encode(item, out));
            }
            done += 1;
        }
        done
    }

    /// Whether items that fill these bytes, `stride` apart, are to go through [`Self::stream`].
    #[inline(always)]
    pub(super) fn is_worth_streaming(&self, stride: usize) -> bool {
        self.streams && stream::pays(self.len, stride)
    }

    /// Streams up to `count` items, `stride` apart, and returns their number. `encode` gets a whole stride.
    /// It may leave a tail unwritten, the same for every item, and that tail is zeroed.
    #[inline(always)]
    pub(super) fn stream<T>(
        mut self,
        mut items: impl Iterator<Item = T>,
        (mut count, stride): (usize, usize),
        encode: impl Fn(T, Encoder<'_>),
    ) -> usize {
        stream::items(self.as_buffer(), stride, &mut |scratch, most| {
            let (mut scratch, most, mut done) = (Encoder::cached(scratch), most.min(count), 0);
            while done < most
                && let Some(item) = items.next()
            {
                encode(item, scratch.part(done * stride, stride));
                done += 1;
            }
            count -= done;
            done
        })
    }

    /// Lets `encode` write the first `size` bytes of up to `count` slots, `stride` apart, and zeroes
    /// the rest of each as far as the bytes reach. Gives the number of items that there were.
    #[inline(always)]
    pub(crate) fn batch<T>(
        mut self,
        mut items: impl Iterator<Item = T>,
        (count, size, stride): (usize, usize, usize),
        prefetch_after: impl Fn(&T),
        encode: impl Fn(T, Encoder<'_>),
    ) -> usize {
        if self.is_worth_streaming(stride) {
            return self.stream(items, (count, stride), |item, slot| {
                prefetch_after(&item);
                encode(item, slot);
            });
        }
        let mut done = 0;
        while done < count
            && let Some(item) = items.next()
        {
            let offset = done * stride;
            let left = self.len.wrapping_sub(offset);
            let mut slot = self.part(offset, if stride < left { stride } else { left });
            if left > prefetch::AHEAD {
                prefetch_after(&item);
                prefetch::ahead_of(slot.start, size);
            }
            encode(item, slot.part(0, size));
            let gap = slot.part(size, slot.len.wrapping_sub(size));
            // SAFETY: the gap is writable.
            unsafe { mem::fill(gap.start, 0, gap.len) };
            done += 1;
        }
        done
    }
}
