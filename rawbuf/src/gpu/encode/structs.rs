//! What a derived implementation calls for each field. `S` is the struct, and `N` counts its fields.

use core::marker::PhantomData;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::traits::{GpuData, GpuRead, Measured};
use crate::error::Error;
use crate::gpu::layout::rules::Rule;
use crate::gpu::layout::shape::{Field, Slot};

struct Fields<R, S: ?Sized, const N: usize>(PhantomData<R>, PhantomData<S>);

impl<R: Rule, S: GpuData + ?Sized, const N: usize> Fields<R, S, N> {
    /// The fields are placed once, and borrowed from here. Otherwise the compiler's work would grow with
    /// the square of their number. If the rule forbids the struct, the outermost type reports that.
    const SLOTS: &'static [Slot; N] = &{
        let mut slots = [Slot::NOWHERE; N];
        _ = S::SHAPE.place_fields(R::KIND, N, &mut slots);
        slots
    };

    /// A constant for one field must not borrow the shape, since the compiler would check all of it each time.
    const FIELDS: &'static [Field] = S::SHAPE.fields().1;

    /// Returns a field's offset and size, and where the padding after it ends.
    const fn place(index: usize) -> (usize, usize, usize) {
        let Slot { offset, extent } = Self::SLOTS[index];
        let end = if index + 1 < N {
            Self::SLOTS[index + 1].offset
        } else {
            Measured::<R, S>::PART.0.size
        };
        (offset, extent.size, end)
    }
}

#[doc(hidden)]
pub struct StructEncoder<'a, R, S: ?Sized, const N: usize>(Encoder<'a>, &'a S, PhantomData<R>);

impl<'a, R: Rule, S: GpuData + ?Sized, const N: usize> StructEncoder<'a, R, S, N> {
    #[inline(always)]
    pub fn new(mut encoder: Encoder<'a>, value: &'a S) -> Self {
        encoder.zero(0, const { Fields::<R, S, N>::SLOTS[0].offset });
        Self(encoder, value, PhantomData)
    }

    /// Its conditions are constants, so that even a development build compiles only one branch.
    #[inline(always)]
    pub fn field<const INDEX: usize>(&mut self, value: &(impl GpuData + ?Sized)) {
        let (offset, size, end) = const { Fields::<R, S, N>::place(INDEX) };
        if const { Fields::<R, S, N>::FIELDS[INDEX].is_length() } {
            let len = u32::try_from(self.1.runtime_len()).expect("an `ArrayLength` has 32 bits");
            encode_padded::<R, _>(&mut self.0, (offset, size, end), &len);
        } else if const { !Fields::<R, S, N>::SLOTS[INDEX].extent.is_sized() } {
            value.encode::<R>(self.0.part(offset, self.0.len().wrapping_sub(offset)));
        } else if const { is_tight(Fields::<R, S, N>::place(INDEX)) } {
            value.encode::<R>(self.0.part(offset, size));
        } else {
            encode_padded::<R, _>(&mut self.0, (offset, size, end), value);
        }
    }
}

const fn is_tight((offset, size, end): (usize, usize, usize)) -> bool {
    offset + size == end
}

/// This is compiled once for each type, where a closure in `field` would be for each field.
#[inline(always)]
fn encode_padded<R: Rule, T: GpuData + ?Sized>(
    out: &mut Encoder<'_>,
    (offset, size, end): (usize, usize, usize),
    value: &T,
) {
    out.padded(offset, size, end, |out| value.encode::<R>(out));
}

#[doc(hidden)]
pub struct StructDecoder<'a, R, S, const N: usize>(Decoder<'a>, PhantomData<(R, S)>);

impl<'a, R: Rule, S: GpuData, const N: usize> StructDecoder<'a, R, S, N> {
    const LENGTH_FIELD: Option<usize> = S::SHAPE.length_field();

    #[inline(always)]
    pub fn new(decoder: Decoder<'a>) -> Self {
        Self(decoder, PhantomData)
    }

    #[inline(always)]
    pub fn field<const INDEX: usize, T: GpuRead>(&self) -> Result<T, Error> {
        let slot = const { Fields::<R, S, N>::SLOTS[INDEX] };
        let mut input = self.0.at(slot.offset);
        if const { !Fields::<R, S, N>::SLOTS[INDEX].extent.is_sized() }
            && let Some(index) = Self::LENGTH_FIELD
        {
            let count: u32 = self.0.at(Fields::<R, S, N>::SLOTS[index].offset).get()?;
            input = input.ending_after(count as usize, slot.extent.tail_stride)?;
        }
        T::decode::<R>(input)
    }
}
