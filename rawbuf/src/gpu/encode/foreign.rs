//! What `#[gpu(as = ...)]` does: it lays another library's type out as one of this crate's, through
//! the conversions to and from arrays that every math library has.

use core::marker::PhantomData;

use super::arrays::try_array;
use super::decoder::Decoder;
use super::encoder::Encoder;
use super::math::{Component, Float, Matrix, RowMatrix, Vector};
use super::traits::{GpuData, GpuRead, Measured};
use crate::Error;
use crate::gpu::layout::rules::Rule;
use crate::gpu::layout::shape::Shape;

/// A type whose layout a `T` can take.
#[diagnostic::on_unimplemented(
    message = "`{T}` cannot be converted to `{Self}`",
    note = "#[gpu(as = ...)] needs `Clone`, and `Into` an array of components or of columns; else name a function, as in #[gpu(as = ..., with = to_array)]"
)]
#[doc(hidden)]
pub trait EncodeFrom<T>: GpuData {
    fn encode_from<R: Rule>(value: &T, out: Encoder<'_>);

    #[inline(always)]
    fn len_of(_: &T) -> usize {
        0
    }
}

/// The way back.
#[doc(hidden)]
pub trait DecodeTo<T> {
    fn decode_to<R: Rule>(input: Decoder<'_>) -> Result<T, Error>;
}

/// A `T` with the layout of `Own`.
#[doc(hidden)]
pub struct As<'a, Own, T>(&'a T, PhantomData<Own>);

#[doc(hidden)]
impl<'a, Own, T> As<'a, Own, T> {
    #[inline(always)]
    pub fn new(value: &'a T) -> Self {
        Self(value, PhantomData)
    }
}

impl<Own: EncodeFrom<T>, T> GpuData for As<'_, Own, T> {
    const SHAPE: Shape = Own::SHAPE;

    #[inline(always)]
    fn encode<R: Rule>(&self, out: Encoder<'_>) {
        Own::encode_from::<R>(self.0, out);
    }

    #[inline(always)]
    fn runtime_len(&self) -> usize {
        Own::len_of(self.0)
    }
}

/// A `T` that was read in the layout of `Own`.
#[doc(hidden)]
pub struct Decoded<Own, T>(pub T, PhantomData<Own>);

impl<Own: EncodeFrom<T>, T> GpuData for Decoded<Own, T> {
    const SHAPE: Shape = Own::SHAPE;

    fn encode<R: Rule>(&self, out: Encoder<'_>) {
        Own::encode_from::<R>(&self.0, out);
    }
}

impl<Own: EncodeFrom<T> + DecodeTo<T>, T> GpuRead for Decoded<Own, T> {
    #[inline]
    fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error> {
        Own::decode_to::<R>(input).map(|value| Self(value, PhantomData))
    }
}

/// Converts between `T` and `$own` through `$plain`, and then `$between`.
macro_rules! through {
    ($([$($generics:tt)*] $own:ty: $plain:ty, $between:ty;)*) => {$(
        impl<T: Clone + Into<$plain>, $($generics)*> EncodeFrom<T> for $own {
            #[inline(always)]
            fn encode_from<R: Rule>(value: &T, out: Encoder<'_>) {
                let plain: $plain = value.clone().into();
                Self::from(<$between>::from(plain)).encode::<R>(out);
            }
        }

        impl<T: From<$plain>, $($generics)*> DecodeTo<T> for $own {
            #[inline]
            fn decode_to<R: Rule>(input: Decoder<'_>) -> Result<T, Error> {
                Self::decode::<R>(input).map(|own| T::from(<$plain>::from(<$between>::from(own))))
            }
        }
    )*};
}

through! {
    [S: Component] S: S, S;
    [S: Component, const N: usize] Vector<S, N>: [S; N], Self;
    [S: Float, const C: usize, const N: usize] Matrix<S, C, N>: [[S; N]; C], Self;
    [S: Float, const C: usize, const N: usize] RowMatrix<S, C, N>: [[S; N]; C], Matrix<S, C, N>;
}

impl<T, Own: EncodeFrom<T>, const N: usize> EncodeFrom<[T; N]> for [Own; N] {
    #[inline(always)]
    fn encode_from<R: Rule>(items: &[T; N], mut out: Encoder<'_>) {
        let run = (N, Measured::<R, Own>::PART.0.size, Measured::<R, Self>::PART.1);
        out.each(items, run, Own::encode_from::<R>);
    }
}

impl<T, Own: GpuData + DecodeTo<T>, const N: usize> DecodeTo<[T; N]> for [Own; N] {
    #[inline]
    fn decode_to<R: Rule>(input: Decoder<'_>) -> Result<[T; N], Error> {
        try_array(|index| Own::decode_to::<R>(input.at(index * Measured::<R, Self>::PART.1)))
    }
}

#[cfg(feature = "alloc")]
impl<T, Own: EncodeFrom<T>> EncodeFrom<alloc::vec::Vec<T>> for alloc::vec::Vec<Own> {
    #[inline(always)]
    fn encode_from<R: Rule>(items: &alloc::vec::Vec<T>, out: Encoder<'_>) {
        super::arrays::encode_many::<R, _>(items.iter().map(As::<Own, T>::new), items.len(), out);
    }

    #[inline(always)]
    fn len_of(items: &alloc::vec::Vec<T>) -> usize {
        items.len()
    }
}

#[cfg(feature = "alloc")]
impl<T, Own: EncodeFrom<T> + DecodeTo<T>> DecodeTo<alloc::vec::Vec<T>> for alloc::vec::Vec<Own> {
    fn decode_to<R: Rule>(input: Decoder<'_>) -> Result<alloc::vec::Vec<T>, Error> {
        let items = alloc::vec::Vec::<Decoded<Own, T>>::decode::<R>(input)?;
        Ok(items.into_iter().map(|item| item.0).collect())
    }
}
