//! The bytes that one value is encoded to, or decoded from.
//!
//! Every access is checked, so a wrong [`GpuData`] can only panic or write wrong bytes into its own
//! place. For a right one, offsets and sizes are constants and the checks compile to nothing.

use core::marker::PhantomData;

use bytemuck::{AnyBitPattern, NoUninit};

use super::shape::Measured;
use super::{GpuData, GpuRead, Rule};
use crate::error::{Access, Cause, Error};
use crate::{WriteOnlyBuffer, bounds, mem};

#[cfg(all(target_arch = "x86_64", target_feature = "sse2"))]
type Row = core::arch::x86_64::__m128;
#[cfg(not(all(target_arch = "x86_64", target_feature = "sse2")))]
type Row = [f32; 4];

/// The write-only bytes of one value. Pass it on to the [`GpuData::encode`] of another type.
#[derive(Debug)]
pub struct Encoder<'a> {
    start: *mut u8,
    len: usize,
    borrow: PhantomData<&'a mut [u8]>,
}

#[cold]
#[inline(never)]
fn wrong_implementation() -> ! {
    panic!("a `GpuData` implementation encodes more than its `SHAPE` and `runtime_len` say")
}

impl<'a> Encoder<'a> {
    #[inline(always)]
    pub(super) fn over(
        buffer: &'a mut WriteOnlyBuffer<'_>,
        offset: usize,
        len: usize,
    ) -> Result<Self, Error> {
        bounds::check(Access::Write, offset, len, 1, buffer.len())?;
        // SAFETY: the offset was checked above.
        Ok(Self { start: unsafe { buffer.as_mut_ptr().add(offset) }, len, borrow: PhantomData })
    }

    #[inline(always)]
    fn part(&mut self, offset: usize, len: usize) -> Encoder<'_> {
        if bounds::check(Access::Write, offset, len, 1, self.len).is_err() {
            wrong_implementation();
        }
        // SAFETY: the offset was checked above.
        Encoder { start: unsafe { self.start.add(offset) }, len, borrow: PhantomData }
    }

    #[inline(always)]
    pub(super) fn put<T: NoUninit>(&mut self, offset: usize, value: T) {
        // SAFETY: the part is writable, and as long as the value.
        unsafe { mem::write(self.part(offset, size_of::<T>()).start, value) }
    }

    /// With the compiler's own stores, since the length is nearly always a small constant.
    #[inline(always)]
    fn zero(&mut self, from: usize, to: usize) {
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
            encode(Encoder { start: row.as_mut_ptr().cast(), len: size, borrow: PhantomData });
            self.put(offset, bytemuck::cast::<_, Row>(row));
            self.zero(offset + size_of::<Row>(), end);
        } else {
            encode(self.part(offset, size));
            self.zero(offset + size, end);
        }
    }

    /// Encodes the outermost value, and zeroes what its rule adds after it.
    #[inline(always)]
    pub(super) fn block<R: Rule, T: GpuData + ?Sized>(mut self, value: &T) {
        let extent = Measured::<R, T>::EXTENT;
        let len = if extent.is_sized() { extent.size } else { self.len };
        self.padded(0, len, self.len, |out| value.encode::<R>(out));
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
        if size > stride
            || bounds::check_strided(Access::Write, 0, count, size, stride, self.len).is_err()
        {
            wrong_implementation();
        }
        // Some rules leave out the last gap.
        let has_last_gap = count.checked_mul(stride).is_some_and(|len| len <= self.len);
        let mut done = 0;
        for (index, item) in (0..count).zip(items) {
            let len = if has_last_gap || index + 1 < count { stride } else { size };
            // SAFETY: `count` items lie in the bytes, as checked; so does every gap that precedes an
            // item, and the last if `has_last_gap`.
            let start = unsafe { self.start.add(index * stride) };
            let mut element = Encoder { start, len, borrow: PhantomData };
            element.padded(0, size, len, |out| encode(item, out));
            done = index + 1;
        }
        done
    }
}

#[doc(hidden)]
pub struct StructEncoder<'a, R, S: ?Sized>(Encoder<'a>, PhantomData<R>, PhantomData<S>);

impl<'a, R: Rule, S: GpuData + ?Sized> StructEncoder<'a, R, S> {
    #[inline(always)]
    pub fn new(encoder: Encoder<'a>) -> Self {
        Self(encoder, PhantomData, PhantomData)
    }

    #[inline(always)]
    pub fn field<const INDEX: usize>(&mut self, value: &(impl GpuData + ?Sized)) {
        let slot = const { Measured::<R, S>::slot(INDEX) };
        if INDEX == 0 {
            self.0.zero(0, slot.offset);
        }
        let (size, end) = match slot.extent.is_sized() {
            true => (slot.extent.size, const { Measured::<R, S>::start_of(INDEX + 1) }),
            false => (self.0.len.wrapping_sub(slot.offset), self.0.len),
        };
        self.0.padded(slot.offset, size, end, |out| value.encode::<R>(out));
    }
}

/// The bytes from one value on. Pass it on to the [`GpuRead::decode`] of another type.
#[derive(Clone, Copy, Debug)]
pub struct Decoder<'a> {
    /// The whole buffer, so that errors give offsets in it.
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    #[inline(always)]
    pub(super) fn at(self, offset: usize) -> Self {
        Self { offset: self.offset.saturating_add(offset), ..self }
    }

    #[cfg(feature = "alloc")]
    pub(super) fn remaining(self) -> usize {
        self.bytes.len().saturating_sub(self.offset)
    }

    #[inline(always)]
    pub(super) fn get<T: AnyBitPattern>(self) -> Result<T, Error> {
        let range = bounds::check(Access::Read, self.offset, 1, size_of::<T>(), self.bytes.len())?;
        Ok(bytemuck::pod_read_unaligned(&self.bytes[range]))
    }
}

#[doc(hidden)]
pub fn invalid_variant<T>(decoder: Decoder<'_>) -> Error {
    Error::new(Cause::InvalidValue {
        offset: decoder.offset,
        type_name: core::any::type_name::<T>(),
    })
}

#[doc(hidden)]
pub struct StructDecoder<'a, R, S>(Decoder<'a>, PhantomData<(R, S)>);

impl<'a, R: Rule, S: GpuData> StructDecoder<'a, R, S> {
    #[inline(always)]
    pub fn new(decoder: Decoder<'a>) -> Self {
        Self(decoder, PhantomData)
    }

    #[inline(always)]
    pub fn field<const INDEX: usize, T: GpuRead>(&self) -> Result<T, Error> {
        T::decode::<R>(self.0.at(const { Measured::<R, S>::slot(INDEX).offset }))
    }
}
