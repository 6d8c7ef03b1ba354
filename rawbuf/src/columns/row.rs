//! Tuples as rows.

use core::ops::Range;

use bytemuck::Pod;

use crate::{DataBuffer, Error, ReadOnlyBuffer};

/// A tuple of one to twelve plain types. This trait is sealed.
pub trait Row: Stored {
    /// A tuple of `&[T]`.
    type Slices<'a>;
    /// A tuple of `&mut [T]`.
    type SlicesMut<'a>;
    /// `[Option<usize>; N]`, for `N` fields.
    type Offsets: AsRef<[Option<usize>]> + Copy;

    #[doc(hidden)]
    fn slices(arrays: &Self::Arrays) -> Self::Slices<'_>;
    #[doc(hidden)]
    fn slices_mut(arrays: &mut Self::Arrays) -> Self::SlicesMut<'_>;
}

pub trait Stored: Copy + 'static {
    type Arrays;
    const SIZES: &'static [usize];

    fn new_arrays() -> Self::Arrays;
    fn resize(arrays: &mut Self::Arrays, len: usize) -> Result<(), Error>;
    fn read(arrays: &Self::Arrays, index: usize) -> Self;
    fn write(self, arrays: &mut Self::Arrays, index: usize);
    /// # Safety
    /// Each of the `rows` has a writable place, `stride` after the last, and each field lies within a stride.
    unsafe fn interleave(
        arrays: &Self::Arrays,
        rows: Range<usize>,
        to: *mut u8,
        stride: usize,
        fields: &[Option<usize>],
    );
    fn gather(
        arrays: &mut Self::Arrays,
        rows: Range<usize>,
        from: &ReadOnlyBuffer<'_>,
        offset: usize,
        stride: usize,
        fields: impl AsRef<[Option<usize>]>,
    ) -> Result<(), Error>;
}

macro_rules! rows {
    ([$($done:tt)*]) => {};
    ([$($done:tt)*] $index:tt $field:ident $($rest:tt)*) => {
        rows!(@ $index, $($done)* $index $field);
        rows!([$($done)* $index $field] $($rest)*);
    };
    (@ $last:tt, $($index:tt $field:ident)*) => {
        impl<$($field: Pod),*> Row for ($($field,)*) {
            type Slices<'a> = ($(&'a [$field],)*);
            type SlicesMut<'a> = ($(&'a mut [$field],)*);
            type Offsets = [Option<usize>; $last + 1];

            #[inline]
            fn slices(arrays: &Self::Arrays) -> Self::Slices<'_> {
                ($(&*arrays.$index,)*)
            }

            #[inline]
            fn slices_mut(arrays: &mut Self::Arrays) -> Self::SlicesMut<'_> {
                ($(&mut *arrays.$index,)*)
            }
        }

        impl<$($field: Pod),*> Stored for ($($field,)*) {
            type Arrays = ($(DataBuffer<$field>,)*);
            const SIZES: &'static [usize] = &[$(size_of::<$field>()),*];

            fn new_arrays() -> Self::Arrays {
                ($(DataBuffer::<$field>::new(),)*)
            }

            #[inline]
            fn resize(arrays: &mut Self::Arrays, len: usize) -> Result<(), Error> {
                $(arrays.$index.resize(len)?;)*
                Ok(())
            }

            #[inline]
            fn read(arrays: &Self::Arrays, index: usize) -> Self {
                ($(arrays.$index[index],)*)
            }

            #[inline]
            fn write(self, arrays: &mut Self::Arrays, index: usize) {
                $(arrays.$index[index] = self.$index;)*
            }

            #[inline]
            unsafe fn interleave(arrays: &Self::Arrays, rows: Range<usize>, to: *mut u8, stride: usize, fields: &[Option<usize>]) {
                let columns = ($((fields[$index], &arrays.$index[rows.clone()]),)*);
                // Row by row, since the sizes are known here: each line of the destination is then visited once.
                for row in 0..rows.len() {
                    $(if let (Some(field), values) = columns.$index {
                        // SAFETY: the caller vouches for the place.
                        unsafe { to.add(row * stride + field).cast::<$field>().write_unaligned(values[row]) };
                    })*
                }
            }

            #[inline]
            fn gather(arrays: &mut Self::Arrays, rows: Range<usize>, from: &ReadOnlyBuffer<'_>, offset: usize, stride: usize, fields: impl AsRef<[Option<usize>]>) -> Result<(), Error> {
                $(if let Some(field) = fields.as_ref()[$index] {
                    from.gather(offset + field, stride, &mut arrays.$index[rows.clone()])?;
                })*
                Ok(())
            }
        }
    };
}

rows!([] 0 A 1 B 2 C 3 D 4 E 5 F 6 G 7 H 8 I 9 J 10 K 11 L);
