//! One attribute's values on the CPU's side, and how they meet a format.

use core::marker::PhantomData;

use bytemuck::Pod;

use crate::Strided;
use crate::convert::encoding::Encoding;
use crate::convert::strided::Places;
use crate::convert::values::Value;
use crate::error::{Cause, Error};
use crate::gpu::encode::memory::Numbers;
use crate::gpu::encode::traits::GpuData;
use crate::gpu::encode::vertex::VertexAttribute;
use crate::gpu::encode::vertex_format::encoding_of;

/// Every place holds the columns of `numbers`, which are initialized, and valid with any bytes.
#[derive(Clone, Copy, Debug)]
pub(super) struct Array {
    places: Places,
    /// It is `None` for one value that serves every vertex.
    pub(super) count: Option<usize>,
    numbers: Numbers,
    encoding: Encoding,
    is_normalized: Option<bool>,
    is_direction: bool,
    pub(super) fourth: f32,
}

impl Array {
    #[inline]
    fn of<T: GpuData>(start: *const T, stride: usize, count: Option<usize>) -> Self {
        let (numbers, encoding) = const {
            match T::__MEMORY.numbers() {
                Some(numbers @ Numbers { is_proved: true, .. })
                    if encoding_of(numbers.scalar).is_some() =>
                {
                    (numbers, encoding_of(numbers.scalar).unwrap())
                }
                _ => panic!(
                    "a vertex array holds floats or integers of up to 32 bits: alone, in arrays of up to four, or as a math type; cast others with bytemuck"
                ),
            }
        };
        let places = Places { start: start.cast_mut().cast(), stride };
        Self {
            places,
            count,
            numbers,
            encoding,
            is_normalized: None,
            is_direction: false,
            fourth: 1.0,
        }
    }

    /// The places of each column, of which each meets one attribute.
    pub(super) fn columns(&self) -> impl Iterator<Item = Places> + Clone {
        (0..self.numbers.columns).map(|column| {
            self.places.from(0, self.numbers.offset + column * self.numbers.column_stride)
        })
    }

    /// Returns what a column's bytes stand for beside this attribute, or why the two do not go together.
    pub(super) fn value_for(&self, attribute: &VertexAttribute) -> Result<Value, Error> {
        let (own, other) =
            (Value { encoding: self.encoding, len: self.numbers.len() }, attribute.format.value());
        let refuse = |reason| {
            Err(Error::new(Cause::CannotFill {
                name: attribute.name,
                format: attribute.format.name(),
                len: own.len as u8,
                reason,
            }))
        };
        let (is_integer, wants_integers) =
            (own.encoding.integers().is_some(), other.encoding.integers().is_some());
        if (own.encoding, own.len) == (Encoding::U32, 1)
            && other.encoding.is_grouped()
            && !self.is_direction
        {
            return Ok(other);
        }
        match (own.len, other.len) {
            (3, 2) if self.is_direction && !wants_integers => {}
            _ if self.is_direction => {
                return refuse(
                    &"an octahedral direction has three, and is stored as two that a shader sees as floats",
                );
            }
            (3, 4) => {}
            (len, other) if len == other => {}
            _ => return refuse(&"they need as many as the format, or three for four"),
        }
        let wants_floats = matches!(other.encoding, Encoding::F16 | Encoding::F32 | Encoding::F64);
        match (is_integer, self.is_normalized, own.encoding.normalized()) {
            (false, ..) if wants_integers => {
                refuse(&"they are floats, and the format has integers")
            }
            (false, ..) => Ok(own),
            (true, None | Some(false), _) if wants_integers => Ok(own),
            (true, _, _) if wants_integers => {
                refuse(&"they are normalized, and the format has integers")
            }
            (true, _, None) => {
                refuse(&"they are 32-bit integers, and a shader sees the format as floats")
            }
            (true, None, _) if wants_floats => {
                refuse(&"they are integers, so say with `normalized` whether they are fractions")
            }
            (true, Some(false), _) if wants_floats => Ok(own),
            (true, Some(false), _) => {
                refuse(&"they are whole numbers, and the format is normalized")
            }
            (true, _, Some(encoding)) => Ok(Value { encoding, ..own }),
        }
    }
}

/// One attribute's values, for [`pack_vertices`](crate::gpu::pack_vertices). It comes by `into()` from a slice,
/// an array, a `Vec` or a [`Strided`] of numbers, of arrays of up to four, or of a math type. Matrices serve one
/// attribute with each column, or with each row if they are row-major.
#[derive(Clone, Copy, Debug)]
pub struct VertexArray<'a>(pub(super) Array, PhantomData<&'a [u8]>);

/// The place for one attribute's values, for [`unpack_vertices`](crate::gpu::unpack_vertices). It comes by
/// `into()` from a mutable slice, array or `Vec`.
#[derive(Debug)]
pub struct VertexArrayMut<'a>(pub(super) Array, PhantomData<&'a mut [u8]>);

macro_rules! both_ways {
    ($($name:ident)*) => {$(
        impl $name<'_> {
            /// Says whether integers are fractions of their largest value, as glTF's `normalized` does. Only a
            /// format of floats needs to be told.
            #[must_use]
            pub fn normalized(self, is_normalized: bool) -> Self {
                Self(Array { is_normalized: Some(is_normalized), ..self.0 }, PhantomData)
            }

            /// Says that the values are directions, which the attribute stores as two numbers. See
            /// [`pack_normals`](crate::gpu::pack_normals).
            #[must_use]
            pub fn octahedral(self) -> Self {
                Self(Array { is_direction: true, ..self.0 }, PhantomData)
            }
        }
    )*};
}

both_ways!(VertexArray VertexArrayMut);

impl<'a> VertexArray<'a> {
    /// The same value for every vertex, as for a mesh that has no colours.
    pub fn constant<T: GpuData>(value: &'a T) -> Self {
        Self(Array::of(value, 0, None), PhantomData)
    }

    /// Sets what values of three components get as the format's fourth. It is 1 otherwise, as on a GPU.
    #[must_use]
    pub fn fourth(self, fourth: f32) -> Self {
        Self(Array { fourth, ..self.0 }, PhantomData)
    }
}

macro_rules! from_slices {
    ($([$($generics:tt)*] $owner:ty;)*) => {$(
        impl<'a, T: GpuData, $($generics)*> From<&'a $owner> for VertexArray<'a> {
            #[inline]
            fn from(values: &'a $owner) -> Self {
                Self(Array::of(values.as_ptr(), size_of::<T>(), Some(values.len())), PhantomData)
            }
        }

        impl<'a, T: GpuData, $($generics)*> From<&'a mut $owner> for VertexArrayMut<'a> {
            #[inline]
            fn from(values: &'a mut $owner) -> Self {
                let count = values.len();
                Self(Array::of(values.as_mut_ptr(), size_of::<T>(), Some(count)), PhantomData)
            }
        }
    )*};
}

from_slices! { [] [T]; [const N: usize] [T; N]; }
#[cfg(feature = "alloc")]
from_slices! { [] alloc::vec::Vec<T>; }

impl<'a, T: GpuData + Pod> From<Strided<'a, T>> for VertexArray<'a> {
    #[inline]
    fn from(values: Strided<'a, T>) -> Self {
        let (start, stride) = values.start_and_stride();
        Self(Array::of(start, stride, Some(values.len())), PhantomData)
    }
}
