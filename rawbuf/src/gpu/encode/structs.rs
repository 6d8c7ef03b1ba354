//! What a derived implementation calls for each field.

use core::marker::PhantomData;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::traits::{GpuData, GpuRead, Measured};
use crate::error::Error;
use crate::gpu::layout::rules::Rule;

#[doc(hidden)]
pub struct StructEncoder<'a, R, S: ?Sized>(Encoder<'a>, &'a S, PhantomData<R>);

impl<'a, R: Rule, S: GpuData + ?Sized> StructEncoder<'a, R, S> {
    #[inline(always)]
    pub fn new(encoder: Encoder<'a>, value: &'a S) -> Self {
        Self(encoder, value, PhantomData)
    }

    #[inline(always)]
    pub fn field<const INDEX: usize>(&mut self, value: &(impl GpuData + ?Sized)) {
        let slot = const { Measured::<R, S>::slot(INDEX) };
        if INDEX == 0 {
            self.0.zero(0, slot.offset);
        }
        let (size, end) = match slot.extent.is_sized() {
            true => (slot.extent.size, const { Measured::<R, S>::start_of(INDEX + 1) }),
            false => (self.0.len().wrapping_sub(slot.offset), self.0.len()),
        };
        if const { S::SHAPE.is_length(INDEX) } {
            let len = u32::try_from(self.1.runtime_len()).expect("an `ArrayLength` has 32 bits");
            self.0.padded(slot.offset, size, end, |mut out| out.put(0, len));
        } else {
            self.0.padded(slot.offset, size, end, |out| value.encode::<R>(out));
        }
    }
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
        let slot = const { Measured::<R, S>::slot(INDEX) };
        let mut input = self.0.at(slot.offset);
        if const { !Measured::<R, S>::slot(INDEX).extent.is_sized() }
            && let Some(index) = const { S::SHAPE.length_field() }
        {
            let count: u32 = self.0.at(Measured::<R, S>::slot(index).offset).get()?;
            input = input.ending_after(count as usize, slot.extent.tail_stride)?;
        }
        T::decode::<R>(input)
    }
}
