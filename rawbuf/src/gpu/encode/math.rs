//! Scalars, vectors and matrices. They carry data to shaders, and do no arithmetic.

use core::array;
use core::ops::{Deref, DerefMut};

use bytemuck::{Pod, Zeroable};

use super::arrays::try_array;
use super::decoder::Decoder;
use super::encoder::Encoder;
use super::memory::Memory;
use super::traits::{GpuData, GpuRead, Measured};
use crate::Error;
use crate::gpu::layout::rules::{Rule, RuleKind, ScalarType};
use crate::gpu::layout::shape::{Form, Shape};

/// Runs `$step` for each of the up to four `$items`. The compiler would unroll a loop too late to
/// keep the items in registers, or to merge their stores with neighbouring ones.
macro_rules! unrolled {
    ($items:expr, $len:ident, |$index:ident, $item:ident| $step:expr) => {
        unrolled!($items, $len, $index, $item, $step, 0 1 2 3)
    };
    ($items:expr, $len:ident, $index:ident, $item:ident, $step:expr, $($number:literal)*) => {$(
        if const { $number < $len } {
            let ($index, $item): (usize, _) = ($number, &$items[const { if $number < $len { $number } else { 0 } }]);
            $step;
        }
    )*};
}

pub(super) mod private {
    use super::{Encoder, Rule, ScalarType};

    pub trait Sealed: Copy {
        const TYPE: ScalarType;

        fn put<R: Rule>(self, offset: usize, out: &mut Encoder<'_>);

        /// Writes the components side by side.
        #[inline(always)]
        fn put_all<R: Rule, const N: usize>(components: &[Self; N], mut out: Encoder<'_>) {
            let size = const { Self::TYPE.size(R::KIND) };
            unrolled!(components, N, |index, component| component.put::<R>(index * size, &mut out));
        }
    }
}

/// What a [`Vector`] holds: a float, `bool`, or an integer of up to 64 bits. Sealed.
pub trait Component: private::Sealed + GpuRead {}

/// What a [`Matrix`] holds: `f32`, `f64` or `half::f16`. Sealed.
pub trait Float: Component {}

/// Makes a scalar a component. `put` and `get` may name the rule `R`.
macro_rules! component {
    ($scalar:ty, $type:ident) => {
        component!(
            $scalar, $type, put: |value, at, out| out.put(at, value), get: |input| input.get(),
            /// They are stored as they are in memory, so a development build need not take them apart.
            #[inline(always)]
            fn put_all<R: Rule, const N: usize>(components: &[Self; N], mut out: Encoder<'_>) {
                out.put(0, *components);
            },
            #[inline(always)]
            fn __components(items: &[Self]) -> Option<&[u8]> {
                Some(bytemuck::cast_slice(items))
            }
        );
    };
    ($scalar:ty, $type:ident, put: |$value:ident, $at:ident, $out:ident| $put:expr, get: |$input:ident| $get:expr $(, $put_all:item, $components:item)?) => {
        impl private::Sealed for $scalar {
            const TYPE: ScalarType = ScalarType::$type;

            #[inline(always)]
            fn put<R: Rule>(self, $at: usize, $out: &mut Encoder<'_>) {
                let $value = self;
                $put
            }

            $($put_all)?
        }

        impl Component for $scalar {}

        impl GpuData for $scalar {
            const SHAPE: Shape = Shape(Form::Scalar(ScalarType::$type));
            // SAFETY: each use of this macro names the scalar that its type is.
            const __MEMORY: Memory<Self> = unsafe { Memory::scalar(ScalarType::$type) };

            #[inline(always)]
            fn encode<R: Rule>(&self, mut out: Encoder<'_>) {
                private::Sealed::put::<R>(*self, 0, &mut out);
            }

            $($components)?
        }

        impl GpuRead for $scalar {
            #[inline(always)]
            fn decode<R: Rule>($input: Decoder<'_>) -> Result<Self, Error> {
                $get
            }
        }
    };
}

component!(f32, F32);

component!(f64, F64);

component!(i32, I32);

component!(u32, U32);

component!(i8, I8);

component!(u8, U8);

component!(i16, I16);

component!(u16, U16);

component!(i64, I64);

component!(u64, U64);

#[cfg(feature = "half")]
component!(
    half::f16,
    F16,
    put: |value, at, out| out.put(at, value.to_bits()),
    get: |input| input.get().map(Self::from_bits)
);

component!(
    bool,
    Bool,
    put: |value, at, out| match R::KIND {
        RuleKind::Metal => out.put(at, u8::from(value)),
        _ => out.put(at, u32::from(value)),
    },
    get: |input| match R::KIND {
        RuleKind::Metal => input.get().map(|byte: u8| byte != 0),
        _ => input.get().map(|word: u32| word != 0),
    }
);

/// Writes `COUNT` vectors as the matrix `M`, which has that shape.
#[inline(always)]
fn put_vectors<R: Rule, M: GpuData, T: Float, const COUNT: usize, const LEN: usize>(
    vectors: &[[T; LEN]; COUNT],
    mut out: Encoder<'_>,
) {
    let (len, stride) = const { (Measured::<R, M>::PART.0.size, Measured::<R, M>::PART.1) };
    let size = const { LEN * T::TYPE.size(R::KIND) };
    unrolled!(vectors, COUNT, |index, vector| {
        if const { LEN * T::TYPE.size(R::KIND) == Measured::<R, M>::PART.1 } {
            T::put_all::<R, LEN>(vector, out.part(index * stride, size));
        } else {
            let end = if index + 1 < COUNT { (index + 1) * stride } else { len };
            out.padded(index * stride, size, end, |out| T::put_all::<R, LEN>(vector, out));
        }
    });
}

impl Float for f32 {}

impl Float for f64 {}

#[cfg(feature = "half")]
impl Float for half::f16 {}

/// A vector of 2 to 4 components, such as `vec3` or `float3`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[repr(transparent)]
pub struct Vector<T, const N: usize>([T; N]);

/// A column-major matrix, made from its columns. `Matrix<f32, 4, 3>` is GLSL's `mat4x3` and HLSL's
/// `float3x4`.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct Matrix<T, const COLUMNS: usize, const ROWS: usize>([[T; ROWS]; COLUMNS]);

/// A matrix that is stored row by row, and made from its rows or from a [`Matrix`]. WGSL and Metal
/// have no such storage, so there the shader declares, and sees, the transpose.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(transparent)]
pub struct RowMatrix<T, const COLUMNS: usize, const ROWS: usize>([[T; COLUMNS]; ROWS]);

macro_rules! array_wrapper {
    ($name:ident<$($len:ident),*>($array:ty), default: $default:expr) => {
        impl<T, $(const $len: usize),*> $name<T, $($len),*> {
            #[inline(always)]
            fn arrays(items: &[Self]) -> &[$array] {
                // SAFETY: the type is a transparent wrapper of that array.
                unsafe { &*(items as *const [Self] as *const [$array]) }
            }
        }

        impl<T, $(const $len: usize),*> From<$array> for $name<T, $($len),*> {
            #[inline(always)]
            fn from(array: $array) -> Self {
                Self(array)
            }
        }

        impl<T, $(const $len: usize),*> From<$name<T, $($len),*>> for $array {
            #[inline(always)]
            fn from(value: $name<T, $($len),*>) -> Self {
                value.0
            }
        }

        impl<T, $(const $len: usize),*> Deref for $name<T, $($len),*> {
            type Target = $array;

            #[inline(always)]
            fn deref(&self) -> &$array {
                &self.0
            }
        }

        impl<T, $(const $len: usize),*> DerefMut for $name<T, $($len),*> {
            #[inline(always)]
            fn deref_mut(&mut self) -> &mut $array {
                &mut self.0
            }
        }

        // SAFETY: the type is a transparent wrapper of an array of `T`, with no invariant of its own.
        unsafe impl<T: Zeroable, $(const $len: usize),*> Zeroable for $name<T, $($len),*> {}

        // SAFETY: as above, and an array of `Pod` values has no padding.
        unsafe impl<T: Pod, $(const $len: usize),*> Pod for $name<T, $($len),*> {}

        /// All zeros.
        impl<T: Copy + Default, $(const $len: usize),*> Default for $name<T, $($len),*> {
            fn default() -> Self {
                Self($default)
            }
        }
    };
}

array_wrapper!(Vector<N>([T; N]), default: [T::default(); N]);

array_wrapper!(Matrix<COLUMNS, ROWS>([[T; ROWS]; COLUMNS]), default: [[T::default(); ROWS]; COLUMNS]);

array_wrapper!(RowMatrix<COLUMNS, ROWS>([[T; COLUMNS]; ROWS]), default: [[T::default(); COLUMNS]; ROWS]);

#[inline(always)]
fn transpose<T: Copy, const A: usize, const B: usize>(vectors: [[T; A]; B]) -> [[T; B]; A] {
    array::from_fn(|inner| array::from_fn(|outer| vectors[outer][inner]))
}

impl<T: Copy, const COLUMNS: usize, const ROWS: usize> From<Matrix<T, COLUMNS, ROWS>>
    for RowMatrix<T, COLUMNS, ROWS>
{
    #[inline]
    fn from(matrix: Matrix<T, COLUMNS, ROWS>) -> Self {
        Self(transpose(matrix.0))
    }
}

impl<T: Copy, const COLUMNS: usize, const ROWS: usize> From<RowMatrix<T, COLUMNS, ROWS>>
    for Matrix<T, COLUMNS, ROWS>
{
    #[inline]
    fn from(matrix: RowMatrix<T, COLUMNS, ROWS>) -> Self {
        Self(transpose(matrix.0))
    }
}

impl<T: Component, const N: usize> GpuData for Vector<T, N> {
    const SHAPE: Shape = Shape(Form::Vector(T::TYPE, N));
    // SAFETY: the type is a transparent wrapper of that array.
    const __MEMORY: Memory<Self> = unsafe { Memory::like(<[T; N]>::__MEMORY, None) };

    #[inline(always)]
    fn encode<R: Rule>(&self, mut out: Encoder<'_>) {
        let (size, end) = const { (N * T::TYPE.size(R::KIND), Measured::<R, Self>::PART.0.size) };
        // Only Metal pads a vector.
        if const { matches!(R::KIND, RuleKind::Metal) } {
            out.padded(0, size, end, |out| T::put_all::<R, N>(&self.0, out));
        } else {
            T::put_all::<R, N>(&self.0, out);
        }
    }

    #[inline(always)]
    fn __components(items: &[Self]) -> Option<&[u8]> {
        <[T; N]>::__components(Self::arrays(items))
    }
}

impl<T: Component, const N: usize> GpuRead for Vector<T, N> {
    #[inline]
    fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error> {
        try_array(|index| T::decode::<R>(input.at(index * T::TYPE.size(R::KIND)))).map(Self)
    }
}

macro_rules! matrix {
    ($name:ident, row_major: $row_major:literal, $count:ident vectors of $len:ident) => {
        impl<T: Float, const COLUMNS: usize, const ROWS: usize> GpuData
            for $name<T, COLUMNS, ROWS>
        {
            const SHAPE: Shape = Shape(Form::Matrix {
                scalar: T::TYPE,
                columns: COLUMNS,
                rows: ROWS,
                row_major: $row_major,
            });
            const __MEMORY: Memory<Self> = {
                // SAFETY: the type is a transparent wrapper of that array.
                unsafe { Memory::like(<[[T; $len]; $count]>::__MEMORY, None) }
            };

            #[inline(always)]
            fn encode<R: Rule>(&self, out: Encoder<'_>) {
                put_vectors::<R, Self, T, $count, $len>(&self.0, out);
            }

            #[inline(always)]
            fn __components(items: &[Self]) -> Option<&[u8]> {
                <[[T; $len]; $count]>::__components(Self::arrays(items))
            }
        }

        impl<T: Float, const COLUMNS: usize, const ROWS: usize> GpuRead
            for $name<T, COLUMNS, ROWS>
        {
            #[inline]
            fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error> {
                let (_, stride) = Measured::<R, Self>::PART;
                try_array(|index| {
                    Vector::decode::<R>(input.at(index * stride)).map(|vector| vector.0)
                })
                .map(Self)
            }
        }
    };
}

matrix!(Matrix, row_major: false, COLUMNS vectors of ROWS);

matrix!(RowMatrix, row_major: true, ROWS vectors of COLUMNS);
