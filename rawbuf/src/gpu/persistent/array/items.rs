//! `GpuArray`, and its items as values.

use core::borrow::Borrow;
use core::fmt;
use core::marker::PhantomData;
use core::ops::Range;

use super::costs::Costs;
use super::generations::{Generations, Slot};
use super::mirror::{FETCH_AHEAD, Mirror, fetch, items_in_unit};
use super::store::{store, unless_panic};
use super::update::{ArrayUpdate, runs};
use crate::error::{AccessKind, Cause, Error};
use crate::gpu::encode::traits::{GpuData, GpuRead};
use crate::gpu::encode::values::{read, stride_of};
use crate::gpu::layout::rules::Rule;
use crate::gpu::upload::memory::UploadMemory;
use crate::gpu::upload::uploader::Uploader;
use crate::{Writable, bounds};

/// An array in the layout `R` that lives on the GPU, and sends only the items that have changed.
///
/// It keeps the items in their encoded form, and knows no graphics API. [`stage`](Self::stage) puts the
/// changes into an uploader and says what to record. [`write_in_place`](Self::write_in_place) serves
/// memory that stays mapped. On wgpu, an `ArrayBuffer` does all of it in one call.
///
/// ```
/// use rawbuf::SafeRawBuffer;
/// use rawbuf::gpu::{GpuArray, UploadRing, Vector, Wgsl};
///
/// let mut colors = GpuArray::<Wgsl, Vector<f32, 4>>::new();
/// colors.resize(1000)?;
/// let lamp = colors.insert(&[1.0; 4].into())?;
/// let mut ring = UploadRing::new(SafeRawBuffer::zeroed(1 << 16)?, 256)?;
/// assert!(colors.stage(&mut ring)?.is_whole());
///
/// colors.set(lamp, &[0.5; 4].into())?;
/// let update = colors.stage(&mut ring)?;
/// assert!(update.copies().map(|copy| (copy.destination, copy.len)).eq([(16_000, 16)]));
/// # Ok::<(), rawbuf::Error>(())
/// ```
///
/// Items are reached through the [`Slot`]s that [`insert`](Self::insert) gives, or by an engine's own
/// indices after [`resize`](Self::resize). An item whose encoding panics keeps its old value. There
/// may be up to `u32::MAX` items.
pub struct GpuArray<R, T> {
    pub(in crate::gpu) mirror: Mirror,
    pub(super) generations: Generations,
    costs: Costs,
    types: PhantomData<fn(R, T) -> T>,
}

impl<R: Rule, T: GpuData> GpuArray<R, T> {
    pub(super) const STRIDE: usize = stride_of::<R, T>();
    const PER_UNIT: usize = items_in_unit(Self::STRIDE);
    const UNIT: usize = Self::STRIDE * Self::PER_UNIT;

    /// An empty array. It allocates nothing yet.
    pub fn new() -> Self {
        let (mirror, generations) = (Mirror::new(Self::STRIDE), Generations::default());
        Self { mirror, generations, costs: Costs::NATIVE, types: PhantomData }
    }

    /// Makes [`stage`](Self::stage) do without the scatter shader, as WebGL2 must.
    pub fn without_scatter(self) -> Self {
        Self { costs: Costs::WITHOUT_COMPUTE, ..self }
    }

    /// The number of places, free ones included. That is the length that a shader sees.
    pub fn len(&self) -> usize {
        self.mirror.len
    }

    /// Whether it has no places.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The bytes that a buffer needs to hold the array: whole words, with room for at least one item.
    pub fn buffer_len(&self) -> usize {
        self.mirror.buffer_len()
    }

    /// The items in their layout.
    pub fn as_bytes(&self) -> &[u8] {
        &self.mirror.bytes[..self.len() * Self::STRIDE]
    }

    /// Makes room for `additional` more places, so that inserting them moves nothing.
    pub fn reserve(&mut self, additional: usize) -> Result<(), Error> {
        self.mirror.reserve(self.len().saturating_add(additional))
    }

    /// Adds places that hold zeros, or drops the last ones, whose slots become stale.
    pub fn resize(&mut self, len: usize) -> Result<(), Error> {
        let old_len = self.len();
        self.mirror.resize(len)?;
        if len < old_len {
            self.generations.truncate(len, old_len);
        }
        Ok(())
    }

    /// Puts an item in a place that was freed, or else at the end.
    pub fn insert(&mut self, value: &T) -> Result<Slot, Error> {
        if let Some(index) = self.generations.next_free() {
            self.put(index, value);
            return Ok(self.generations.take(index));
        }
        let index = self.generations.first_usable(self.len());
        self.mirror.reserve(index.saturating_add(1))?;
        self.generations.reserve(self.mirror.capacity())?;
        let len = self.len();
        self.mirror.resize(index + 1)?;
        unless_panic(self, |array| array.put(index, value), |array| _ = array.mirror.resize(len));
        Ok(self.generations.take(index))
    }

    /// Frees an item's place, which reads as zeros until another item takes it.
    pub fn remove(&mut self, slot: Slot) -> Result<(), Error> {
        let index = self.generations.check(slot)?;
        self.generations.release(index);
        self.place(index).fill(0);
        Ok(())
    }

    /// Whether the slot's item has not been removed.
    pub fn contains(&self, slot: Slot) -> bool {
        self.generations.check(slot).is_ok()
    }

    /// Replaces an item.
    #[inline]
    pub fn set(&mut self, slot: Slot, value: &T) -> Result<(), Error> {
        let index = self.generations.check(slot)?;
        self.put(index, value);
        Ok(())
    }

    /// Replaces the item at an index. A place that was freed is refused.
    #[inline]
    pub fn set_at(&mut self, index: u32, value: &T) -> Result<(), Error> {
        self.check(index as usize)?;
        self.put(index as usize, value);
        Ok(())
    }

    /// Replaces the items from the index `first` on. If one cannot be set, none is.
    pub fn set_range(
        &mut self,
        first: u32,
        values: impl IntoIterator<Item: Borrow<T>, IntoIter: ExactSizeIterator>,
    ) -> Result<(), Error> {
        let (first, values) = (first as usize, values.into_iter());
        let count = values.len();
        bounds::check_index(AccessKind::Write, first, count, self.len())?;
        (first..first + count).try_for_each(|index| self.generations.check_taken(index))?;
        (first..first + count)
            .zip(values)
            .for_each(|(index, value)| self.put(index, value.borrow()));
        Ok(())
    }

    /// Replaces the item at each index with the value at the same position. If one cannot be set, none
    /// is. This is faster than single calls, since it fetches the places ahead.
    pub fn set_many(
        &mut self,
        indices: &[u32],
        values: impl IntoIterator<Item: Borrow<T>, IntoIter: ExactSizeIterator>,
    ) -> Result<(), Error> {
        let values = values.into_iter();
        let (count, other) = (values.len(), indices.len());
        if count != other {
            return Err(Error::new(Cause::Unequal {
                count,
                what: "values",
                other,
                other_what: "indices",
            }));
        }
        indices.iter().try_for_each(|index| self.check(*index as usize))?;
        for (at, (index, value)) in indices.iter().zip(values).enumerate() {
            if let Some(later) = indices.get(at + FETCH_AHEAD) {
                let later = self.mirror.bytes.as_ptr().wrapping_add(*later as usize * Self::STRIDE);
                fetch(later, Self::STRIDE);
            }
            self.put(*index as usize, value.borrow());
        }
        Ok(())
    }

    /// Puts the changes into a ring or pages, in the cheapest of three ways: as ranges to copy, as items
    /// with their indices for the scatter shader, or as the whole array. The first update is the whole.
    ///
    /// The changes now count as sent. After an error they still wait.
    pub fn stage<M: UploadMemory>(
        &mut self,
        uploader: &mut Uploader<M>,
    ) -> Result<ArrayUpdate, M::Error> {
        self.stage_at(&mut uploader.0, self.costs)
    }

    pub(in crate::gpu) fn stage_at<M: UploadMemory>(
        &mut self,
        memory: &mut M,
        costs: Costs,
    ) -> Result<ArrayUpdate, M::Error> {
        self.mirror.stage(memory, costs, |bytes, units, out| {
            let run = (units.len(), Self::UNIT, Self::UNIT);
            let fetch_later = |at: &usize| {
                if let Some(later) = units.get(at + FETCH_AHEAD) {
                    fetch(bytes.as_ptr().wrapping_add(*later as usize * Self::UNIT), Self::UNIT);
                }
            };
            out.batch(0..units.len(), run, fetch_later, |at, mut out| {
                out.put_short(&bytes[units[at] as usize * Self::UNIT..][..Self::UNIT]);
            });
        })
    }

    /// Takes back an update that will not be recorded. The next one sends its items too.
    pub fn take_back(&mut self, update: ArrayUpdate) {
        self.mirror.take_back(&update);
    }

    /// Sends everything again, with the next update and to every copy, as a new device needs.
    pub fn resend(&mut self) {
        self.mirror.forget_staged();
        self.mirror.forget_copies();
    }

    /// Brings one copy of the array up to date with all that it has missed, in memory that stays mapped.
    /// Keep a copy for each frame in flight, numbered from 0, and write the one that the GPU has finished
    /// with. There may be up to 64. Gives the ranges that have changed, for a flush.
    ///
    /// The memory holds at least [`buffer_len`](Self::buffer_len) bytes, and only this call writes it. A
    /// copy gets everything the first time, and whenever its memory has another address or length.
    pub fn write_in_place<B: Writable + ?Sized>(
        &mut self,
        copy: usize,
        memory: &mut B,
    ) -> Result<impl Iterator<Item = Range<usize>> + use<'_, R, T, B>, Error> {
        let (whole, units) = self.mirror.write_in_place(copy, memory)?;
        Ok(whole.into_iter().chain(runs(units, Self::UNIT)))
    }

    #[inline(always)]
    fn check(&self, index: usize) -> Result<(), Error> {
        bounds::check_index(AccessKind::Write, index, 1, self.len())?;
        self.generations.check_taken(index)
    }

    /// Marks an item as changed, and returns its bytes.
    #[inline(always)]
    fn place(&mut self, index: usize) -> &mut [u8] {
        self.mirror.changed.mark(index / Self::PER_UNIT);
        &mut self.mirror.bytes[index * Self::STRIDE..][..Self::STRIDE]
    }

    #[inline(always)]
    fn put(&mut self, index: usize, value: &T) {
        store::<R, T>(value, self.place(index));
    }
}

impl<R: Rule, T: GpuRead> GpuArray<R, T> {
    /// Decodes an item.
    pub fn get(&self, slot: Slot) -> Result<T, Error> {
        read::<R, T>(self.as_bytes(), self.generations.check(slot)? * Self::STRIDE)
    }

    /// Decodes what a shader sees at an index, which for a place that was freed is zeros.
    pub fn get_at(&self, index: u32) -> Result<T, Error> {
        bounds::check_index(AccessKind::Read, index as usize, 1, self.len())?;
        read::<R, T>(self.as_bytes(), index as usize * Self::STRIDE)
    }
}

impl<R: Rule, T: GpuData> Default for GpuArray<R, T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<R, T> fmt::Debug for GpuArray<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("GpuArray").field("len", &self.mirror.len).finish_non_exhaustive()
    }
}

impl<R: Rule, T: GpuData> crate::gpu::upload::binding::Binding<R, [T]> {
    /// An empty array for this buffer, which lives on the GPU.
    pub fn array(self) -> GpuArray<R, T> {
        GpuArray::new()
    }
}
