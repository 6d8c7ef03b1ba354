//! The bytes that one value is encoded to.
//!
//! Every access is checked, so a wrong `GpuData` can only panic or write wrong bytes into its own
//! place. For a right one, offsets and sizes are constants and the checks compile to nothing.

use core::marker::PhantomData;

use bytemuck::NoUninit;

use super::stream;
use crate::cpu::prefetch;
use crate::error::{AccessKind, Error};
use crate::{Writable, WriteOnlyBuffer, bounds, mem};

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
type Row = core::arch::x86_64::__m128;

#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
type Row = [f32; 4];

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
    fn cached(bytes: &'a mut [u8]) -> Self {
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

    #[inline(always)]
    pub(crate) fn part(&mut self, offset: usize, len: usize) -> Encoder<'_> {
        if bounds::check(AccessKind::Write, offset, len, 1, self.len).is_err() {
            wrong_implementation();
        }
        // SAFETY: the offset was checked above.
        Encoder { start: unsafe { self.start.add(offset) }, len, ..*self }
    }

    #[inline(always)]
    pub(super) fn put<T: NoUninit>(&mut self, offset: usize, value: T) {
        // SAFETY: the part is writable, and as long as the value.
        unsafe { mem::write(self.part(offset, size_of::<T>()).start, value) }
    }

    /// Copies a block from memory. Over 128 bytes this is a stub.
    #[inline(always)]
    pub(crate) fn put_from<T: NoUninit>(&mut self, block: &T) {
        // SAFETY: the part is writable, as long as the block, and borrowed apart from it.
        unsafe { mem::write_from(self.part(0, size_of::<T>()).start, block) }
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

    /// Zeroes the bytes `from..to` with the compiler's own stores, since the length is nearly
    /// always a small constant.
    #[inline(always)]
    pub(super) fn zero(&mut self, from: usize, to: usize) {
        let part = self.part(from, to.wrapping_sub(from));
        // SAFETY: the part is writable.
        unsafe { part.start.write_bytes(0, part.len) }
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
        if size == 12 && offset + size_of::<Row>() <= end {
            let mut row = [0.0_f32; 4];
            encode(Encoder::cached(&mut bytemuck::bytes_of_mut(&mut row)[..size]));
            self.put(offset, bytemuck::cast::<_, Row>(row));
            self.zero(offset + size_of::<Row>(), end);
        } else {
            encode(self.part(offset, size));
            self.zero(offset + size, end);
        }
    }

    /// Panics unless `count` items of `size` bytes fit, `stride` apart.
    #[inline(always)]
    pub(super) fn check_run(&self, (count, size, stride): (usize, usize, usize)) {
        if size > stride
            || bounds::check_strided(AccessKind::Write, 0, count, size, stride, self.len).is_err()
        {
            wrong_implementation();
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
        let mut done = 0;
        for (index, item) in (0..count).zip(items) {
            let len = if has_last_gap || index + 1 < count { stride } else { size };
            // SAFETY: `count` items lie in the bytes, as checked; so does every gap that precedes an
            // item, and the last if `has_last_gap`. `check_run` has also shown `size <= stride`.
            let start = unsafe { self.start.add(index * stride) };
            let mut element = Encoder { start, len, ..*self };
            element.padded(0, size, len, |out| encode(item, out));
            done = index + 1;
        }
        done
    }

    /// Whether items that fill these bytes, `stride` apart, are to go through [`Self::stream`].
    #[inline(always)]
    pub(super) fn is_worth_streaming(&self, stride: usize) -> bool {
        self.streams && stream::pays(self.len, stride)
    }

    /// Streams the items, `stride` apart, and returns their number. `encode` gets a whole stride.
    /// It may leave a tail unwritten, the same for every item, and that tail is zeroed.
    #[inline(always)]
    pub(super) fn stream<T>(
        mut self,
        mut items: impl Iterator<Item = T>,
        stride: usize,
        encode: impl Fn(T, Encoder<'_>),
    ) -> usize {
        stream::items(self.as_buffer(), stride, &mut |mut scratch, most| {
            for done in 0..most {
                let Some(item) = items.next() else { return done };
                let slot = scratch.split_off_mut(..stride).expect("the scratch buffer holds them");
                encode(item, Encoder::cached(slot));
            }
            most
        })
    }

    /// Lets `encode` write the first `size` bytes of up to `count` slots, `stride` apart, and zeroes
    /// the rest of each as far as the bytes reach. Gives the number of items that there were.
    #[inline(always)]
    pub(crate) fn batch<T>(
        mut self,
        items: impl Iterator<Item = T>,
        (count, size, stride): (usize, usize, usize),
        prefetch_after: impl Fn(&T),
        encode: impl Fn(T, Encoder<'_>),
    ) -> usize {
        if self.is_worth_streaming(stride) {
            return self.stream(items.take(count).inspect(prefetch_after), stride, encode);
        }
        let mut done = 0;
        for (index, item) in (0..count).zip(items) {
            let offset = index * stride;
            let left = self.len.wrapping_sub(offset);
            let mut slot = self.part(offset, stride.min(left));
            if left > prefetch::AHEAD {
                prefetch_after(&item);
                prefetch::ahead_of(slot.start, size);
            }
            encode(item, slot.part(0, size));
            let gap = slot.part(size, slot.len.wrapping_sub(size));
            // SAFETY: the gap is writable.
            unsafe { mem::fill(gap.start, 0, gap.len) };
            done = index + 1;
        }
        done
    }
}
