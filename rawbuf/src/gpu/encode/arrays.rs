//! Arrays and references as shader data.

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::memory::Memory;
use super::traits::{GpuData, GpuRead, Measured};
use crate::Error;
use crate::cpu::prefetch;
use crate::gpu::layout::rules::Rule;
use crate::gpu::layout::shape::{Form, Shape};
use crate::stream;

/// Encodes up to `count` items as an array that may be long enough to stream. Gives their number.
#[inline(always)]
pub(crate) fn encode_many<R: Rule, T: GpuData>(
    items: impl Iterator<Item = T>,
    count: usize,
    mut out: Encoder<'_>,
) -> usize {
    let stride = Measured::<R, [T; 1]>::PART.1;
    let run = (count, Measured::<R, T>::PART.0.size, stride);
    if out.is_worth_streaming(stride) {
        out.check_run(run);
        return out.stream(items, (count, stride), |item, mut slot| {
            item.__prefetch();
            item.encode::<R>(slot.part(0, Measured::<R, T>::PART.0.size));
        });
    }
    out.each(items, run, |item, out| item.encode::<R>(out))
}

/// Whether an array of `T` takes as many bytes under `R` as in memory.
const fn is_as_long<R: Rule, T: GpuData>() -> bool {
    size_of::<T>() == Measured::<R, T>::PART.0.size
        && size_of::<T>() == Measured::<R, [T; 1]>::PART.1
}

/// `array::from_fn` that stops at an error.
#[inline]
pub(super) fn try_array<T, const N: usize>(
    make: impl Fn(usize) -> Result<T, Error>,
) -> Result<[T; N], Error> {
    let mut items = [const { None }; N];
    for (index, item) in items.iter_mut().enumerate() {
        *item = Some(make(index)?);
    }
    Ok(items.map(|item| item.expect("every item was made")))
}

/// Always an array, never a vector: `[f32; 3]` has a stride, and `Vector<f32, 3>` has none.
impl<T: GpuData, const N: usize> GpuData for [T; N] {
    const SHAPE: Shape = Shape(Form::Array(&T::SHAPE, Some(N)));
    const __MEMORY: Memory<Self> = Memory::array(T::__MEMORY);

    #[inline(always)]
    fn encode<R: Rule>(&self, mut out: Encoder<'_>) {
        // The condition is a constant, so that a short array compiles no streaming code.
        if const { Measured::<R, Self>::PART.0.size >= stream::STREAM_FROM } {
            self.as_slice().encode::<R>(out);
        } else if const { is_as_long::<R, T>() }
            && let Some(bytes) = T::__components(self)
        {
            out.put_short(bytes);
        } else {
            out.each(
                self,
                (N, Measured::<R, T>::PART.0.size, Measured::<R, Self>::PART.1),
                T::encode::<R>,
            );
        }
    }

    #[inline(always)]
    fn __components(items: &[Self]) -> Option<&[u8]> {
        T::__components(items.as_flattened())
    }
}

impl<T: GpuRead, const N: usize> GpuRead for [T; N] {
    #[inline]
    fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error> {
        try_array(|index| T::decode::<R>(input.at(index * Measured::<R, Self>::PART.1)))
    }
}

/// An array of run-time length.
impl<T: GpuData> GpuData for [T] {
    const SHAPE: Shape = Shape(Form::Array(&T::SHAPE, None));

    #[inline(always)]
    fn encode<R: Rule>(&self, mut out: Encoder<'_>) {
        if const { is_as_long::<R, T>() }
            && let Some(bytes) = T::__components(self)
        {
            out.part(0, bytes.len()).put_bytes(bytes);
        } else {
            encode_many::<R, &T>(self.iter(), self.len(), out);
        }
    }

    #[inline(always)]
    fn runtime_len(&self) -> usize {
        self.len()
    }
}

macro_rules! like_target {
    ($([$($bound:tt)*] $pointer:ty => $target:ty;)*) => {$(
        impl<T: GpuData $($bound)*> GpuData for $pointer {
            const SHAPE: Shape = <$target>::SHAPE;

            #[inline(always)]
            fn encode<R: Rule>(&self, out: Encoder<'_>) {
                <$target>::encode::<R>(self, out);
            }

            #[inline(always)]
            fn runtime_len(&self) -> usize {
                <$target>::runtime_len(self)
            }

            #[inline(always)]
            fn __prefetch(&self) {
                let target: &$target = self;
                prefetch::ahead_of(core::ptr::from_ref(target).cast(), size_of_val(target));
            }
        }
    )*};
}

like_target! {
    [+ ?Sized] &T => T;
}

#[cfg(feature = "alloc")]
like_target! {
    [+ ?Sized] alloc::boxed::Box<T> => T;
    [] alloc::vec::Vec<T> => [T];
}

#[cfg(feature = "alloc")]
impl<T: GpuRead> GpuRead for alloc::boxed::Box<T> {
    fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error> {
        T::decode::<R>(input).map(Self::new)
    }
}

#[cfg(feature = "alloc")]
impl<T: GpuRead> GpuRead for alloc::vec::Vec<T> {
    fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error> {
        let stride = Measured::<R, Self>::PART.1;
        let count = input.remaining() / stride;
        let mut items = crate::storage::vec_with_capacity(count)?;
        for index in 0..count {
            items.push(T::decode::<R>(input.at(index * stride))?);
        }
        Ok(items)
    }
}

/// A field that the shader sees as a `u32`: the length of the run-time-length array at the end of the
/// same struct. [`read`](crate::gpu::read) then takes that many elements.
///
/// ```
/// use rawbuf::gpu::{self, ArrayLength, GpuData, Wgsl};
///
/// #[derive(GpuData)]
/// struct Weights { count: ArrayLength, values: Vec<f32> }
///
/// let bytes = gpu::to_bytes::<Wgsl, _>(&Weights { count: ArrayLength, values: vec![0.5; 3] });
/// assert_eq!(bytes[..4], 3_u32.to_ne_bytes());
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct ArrayLength;

impl GpuData for ArrayLength {
    const SHAPE: Shape = Shape(Form::Length);

    /// The struct around it writes the length. Alone, it has no array to count.
    fn encode<R: Rule>(&self, out: Encoder<'_>) {
        0_u32.encode::<R>(out);
    }
}

impl GpuRead for ArrayLength {
    fn decode<R: Rule>(_: Decoder<'_>) -> Result<Self, Error> {
        Ok(Self)
    }
}
