//! Parts of an array that threads set at the same time.

use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;

use super::generations::{Generations, Slot};
use super::items::GpuArray;
use super::marks::BITS;
use super::store::store;
use crate::error::{Cause, Error};
use crate::gpu::encode::traits::GpuData;
use crate::gpu::layout::rules::Rule;

/// Some neighbouring places of a [`GpuArray`], which one thread can set. It takes the array's own slots
/// and indices. No part shares a byte with another, so nothing is atomic.
///
/// ```
/// use rawbuf::gpu::{GpuArray, Wgsl};
///
/// let mut heights = GpuArray::<Wgsl, f32>::new();
/// heights.resize(1000)?;
/// std::thread::scope(|scope| {
///     for mut part in heights.parts(300) {
///         scope.spawn(move || part.range().try_for_each(|index| part.set_at(index, &(index as f32))));
///     }
/// });
/// assert_eq!(heights.get_at(999)?, 999.0);
/// # Ok::<(), rawbuf::Error>(())
/// ```
pub struct ArrayPart<'a, R, T> {
    first: u32,
    bytes: &'a mut [u8],
    /// A bit for each item that this part has set.
    marks: &'a mut [u64],
    generations: &'a Generations,
    types: PhantomData<fn(R, T)>,
}

impl<R: Rule, T: GpuData> GpuArray<R, T> {
    /// Splits the array into parts of `count` places, for threads. The last may have fewer.
    ///
    /// # Panics
    /// If `count` is 0.
    #[track_caller]
    pub fn parts(&mut self, count: usize) -> impl ExactSizeIterator<Item = ArrayPart<'_, R, T>> {
        assert!(count != 0, "a part must have at least one place");
        let (len, mirror, generations) = (self.len(), &mut self.mirror, &self.generations);
        let count = count.min(len.max(1));
        let words = count.div_ceil(BITS);
        mirror.take_part_marks();
        mirror.part_marks.part_len = count;
        mirror.part_marks.words.clear();
        mirror.part_marks.words.resize(len.div_ceil(count) * words, 0);
        let bytes = mirror.bytes[..len * Self::STRIDE].chunks_mut(count * Self::STRIDE);
        bytes.zip(mirror.part_marks.words.chunks_mut(words)).enumerate().map(
            move |(number, (bytes, marks))| {
                let first = (number * count) as u32;
                ArrayPart { first, bytes, marks, generations, types: PhantomData }
            },
        )
    }
}

impl<R: Rule, T: GpuData> ArrayPart<'_, R, T> {
    const STRIDE: usize = GpuArray::<R, T>::STRIDE;

    /// The indices of its places.
    #[inline]
    pub fn range(&self) -> Range<u32> {
        self.first..self.first + (self.bytes.len() / Self::STRIDE) as u32
    }

    /// Replaces an item of this part.
    #[inline]
    pub fn set(&mut self, slot: Slot, value: &T) -> Result<(), Error> {
        self.generations.check(slot)?;
        self.set_at(slot.index(), value)
    }

    /// Replaces the item at an index in this part's range. A place that was freed is refused.
    #[inline]
    pub fn set_at(&mut self, index: u32, value: &T) -> Result<(), Error> {
        let Range { start, end } = self.range();
        if index < start || index >= end {
            return Err(Error::new(Cause::OutsidePart { index, start, end }));
        }
        self.generations.check_taken(index as usize)?;
        let at = (index - start) as usize;
        self.marks[at / BITS] |= 1 << (at % BITS);
        store::<R, T>(value, &mut self.bytes[at * Self::STRIDE..][..Self::STRIDE]);
        Ok(())
    }
}

impl<R: Rule, T: GpuData> fmt::Debug for ArrayPart<'_, R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("ArrayPart").field(&self.range()).finish()
    }
}
