//! Where a type's numbers lie in memory. Vertices and conversions use that, and not the type's encoding.

use core::marker::PhantomData;

use crate::gpu::layout::rules::{RuleKind, ScalarType};

/// One or more vectors of the same kind.
#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Numbers {
    pub(crate) scalar: ScalarType,
    /// The components of each vector, which lie side by side. It is `None` for a bare scalar.
    len: Option<usize>,
    pub(crate) columns: usize,
    pub(crate) column_stride: usize,
    pub(crate) offset: usize,
    /// Whether this crate vouches that those bytes are initialized, and may be set to anything.
    pub(crate) is_proved: bool,
}

impl Numbers {
    pub(crate) const fn len(self) -> usize {
        match self.len {
            Some(len) => len,
            None => 1,
        }
    }
}

/// The numbers of a `T`, if they are known. The parameter keeps a proof from being claimed for another type.
#[doc(hidden)]
pub struct Memory<T: ?Sized>(Option<Numbers>, PhantomData<fn(&T) -> &T>);

impl<T: ?Sized> Memory<T> {
    pub const UNKNOWN: Self = Self(None, PhantomData);

    pub const fn numbers(&self) -> Option<Numbers> {
        self.0
    }

    /// For a type that holds a `Field` at `offset`. Anyone can claim that, so it proves nothing.
    pub const fn holding<Field: ?Sized>(field: Memory<Field>, offset: usize) -> Self {
        match field.0 {
            Some(inner) => Self(
                Some(Numbers { offset: inner.offset + offset, is_proved: false, ..inner }),
                PhantomData,
            ),
            None => Self::UNKNOWN,
        }
    }
}

impl<T> Memory<T> {
    /// # Safety
    /// `T` is that scalar.
    pub(crate) const unsafe fn scalar(scalar: ScalarType) -> Self {
        if matches!(scalar, ScalarType::Bool) {
            return Self::UNKNOWN;
        }
        let numbers = Numbers {
            scalar,
            len: None,
            columns: 1,
            column_stride: size_of::<T>(),
            offset: 0,
            is_proved: true,
        };
        Self(Some(numbers), PhantomData)
    }

    /// # Safety
    /// `T` starts with the vectors of a `Like`, in their order, and any numbers are valid there. They lie
    /// `column_stride` apart if that is given, and else as in `Like`.
    pub(crate) const unsafe fn like<Like>(
        like: Memory<Like>,
        column_stride: Option<usize>,
    ) -> Self {
        let Some(mut numbers) = like.0 else { return Self::UNKNOWN };
        if let Some(stride) = column_stride {
            numbers.column_stride = stride;
        }
        let end = (numbers.columns - 1) * numbers.column_stride
            + numbers.len() * numbers.scalar.size(RuleKind::Scalar);
        assert!(end <= size_of::<T>());
        Self(Some(numbers), PhantomData)
    }
}

impl<T, const N: usize> Memory<[T; N]> {
    /// Up to four scalars are a vector. Any number of vectors, or of matrices with no gap, are columns.
    pub(crate) const fn array(element: Memory<T>) -> Self {
        let Some(element) = element.0 else { return Self::UNKNOWN };
        let size = size_of::<T>();
        let numbers = match element.len {
            _ if N == 0 => return Self::UNKNOWN,
            None if N <= 4 && size == element.scalar.size(RuleKind::Scalar) => {
                Numbers { len: Some(N), column_stride: N * size, ..element }
            }
            Some(_) if element.columns == 1 => {
                Numbers { columns: N, column_stride: size, ..element }
            }
            Some(_) if element.columns * element.column_stride == size => {
                Numbers { columns: N * element.columns, ..element }
            }
            _ => return Self::UNKNOWN,
        };
        Self(Some(numbers), PhantomData)
    }
}
