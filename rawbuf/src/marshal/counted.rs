//! Fields whose length is in another field. Only the derives use these names.

use alloc::string::String;
use alloc::vec::Vec;

use super::arena::Arena;
use super::convert::{FromNative, ToNative, pointers_to_vec, to_vec};
use super::slices::slice;
use super::strings::{Char, checked_utf8};
use crate::bounds;
use crate::error::{AccessKind, Cause, Error};

/// Converts the native field `F`, which is an array of pointers to the items if `POINTERS` is true.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be made from `{F}` and a count",
    note = "`count` is for a `Vec`, a `String` or an `Option` of one; add `pointers` where the items lie behind pointers"
)]
pub trait FromCounted<F, const POINTERS: bool>: Sized {
    type Error;

    /// # Safety
    /// The field holds, or points at, `count` valid items.
    unsafe fn from_counted(field: &F, count: usize) -> Result<Self, Self::Error>;
}

/// Makes such a field, with its count if that matters.
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot make `{F}` and a count",
    note = "`count` is for a `Vec`, a `String` or an `Option` of one; add `pointers` where the items lie behind pointers"
)]
pub trait ToCounted<F, const POINTERS: bool> {
    type Error;

    fn to_counted(&self, arena: &mut Arena) -> Result<(F, Option<usize>), Self::Error>;
}

macro_rules! for_pointers {
    ($($mutability:tt)*) => {$(
        impl<T: FromNative<N>, N> FromCounted<*$mutability N, false> for Vec<T> {
            type Error = T::Error;

            unsafe fn from_counted(field: &*$mutability N, count: usize) -> Result<Self, T::Error> {
                // SAFETY: the same contract.
                unsafe { to_vec(*field, count) }
            }
        }

        impl<T: ToNative<N>, N: Copy> ToCounted<*$mutability N, false> for Vec<T> {
            type Error = T::Error;

            fn to_counted(&self, arena: &mut Arena) -> Result<(*$mutability N, Option<usize>), T::Error> {
                Ok((arena.array::<T, N>(self)?, Some(self.len())))
            }
        }

        impl<C: Char> FromCounted<*$mutability C, false> for String {
            type Error = Error;

            unsafe fn from_counted(field: &*$mutability C, count: usize) -> Result<Self, Error> {
                // SAFETY: the same contract.
                checked_utf8(unsafe { slice(field.cast::<u8>(), count) }?).map(Self::from)
            }
        }

        impl<C: Char> ToCounted<*$mutability C, false> for String {
            type Error = Error;

            fn to_counted(&self, arena: &mut Arena) -> Result<(*$mutability C, Option<usize>), Error> {
                // It may hold a NUL, and still gets a terminator, since some libraries read one.
                Ok((arena.array::<u8, u8>(&[self.as_bytes(), &[0]].concat())?.cast::<C>(), Some(self.len())))
            }
        }

        impl<T: FromCounted<*$mutability N, POINTERS>, N, const POINTERS: bool> FromCounted<*$mutability N, POINTERS> for Option<T> {
            type Error = T::Error;

            unsafe fn from_counted(field: &*$mutability N, count: usize) -> Result<Self, T::Error> {
                // SAFETY: the same contract.
                (!field.is_null()).then(|| unsafe { T::from_counted(field, count) }).transpose()
            }
        }

        impl<T: ToCounted<*$mutability N, POINTERS>, N, const POINTERS: bool> ToCounted<*$mutability N, POINTERS> for Option<T> {
            type Error = T::Error;

            fn to_counted(&self, arena: &mut Arena) -> Result<(*$mutability N, Option<usize>), T::Error> {
                self.as_ref().map_or(Ok((core::ptr::null_mut::<N>(), None)), |items| items.to_counted(arena))
            }
        }
    )*};
}

macro_rules! for_nested_pointers {
    ($($outer:tt $inner:tt),*) => {$(
        impl<T: FromNative<N>, N> FromCounted<*$outer *$inner N, true> for Vec<T> {
            type Error = T::Error;

            unsafe fn from_counted(field: &*$outer *$inner N, count: usize) -> Result<Self, T::Error> {
                // SAFETY: the same contract; both kinds of pointer have one layout.
                unsafe { pointers_to_vec(field.cast::<*mut N>(), count) }
            }
        }

        impl<T: ToNative<N>, N: Copy> ToCounted<*$outer *$inner N, true> for Vec<T> {
            type Error = T::Error;

            fn to_counted(&self, arena: &mut Arena) -> Result<(*$outer *$inner N, Option<usize>), T::Error> {
                Ok((arena.pointers::<T, N>(self)?.cast::<*$inner N>(), Some(self.len())))
            }
        }
    )*};
}

for_pointers!(const mut);
for_nested_pointers!(const const, const mut, mut const, mut mut);

impl<C: Char, const LEN: usize> FromCounted<[C; LEN], false> for String {
    type Error = Error;

    unsafe fn from_counted(field: &[C; LEN], count: usize) -> Result<Self, Error> {
        bounds::check_index(AccessKind::Read, 0, count, LEN)?;
        checked_utf8(bytemuck::cast_slice(&field[..count])).map(Self::from)
    }
}

impl<C: Char, const LEN: usize> ToCounted<[C; LEN], false> for String {
    type Error = Error;

    fn to_counted(&self, arena: &mut Arena) -> Result<([C; LEN], Option<usize>), Error> {
        Ok((ToNative::<[C; LEN]>::to_native(self, arena)?, Some(self.len())))
    }
}

/// Converts the value of the count `name`, to a `usize` or from one.
pub fn count<To: TryFrom<i128>>(
    name: &'static str,
    count: impl TryInto<i128>,
) -> Result<To, Error> {
    let count = count.try_into().unwrap_or(i128::MAX);
    To::try_from(count).map_err(|_| {
        Error::new(Cause::NativeCount { name, count: count.try_into().unwrap_or(i64::MAX) })
    })
}

/// Returns the one length of the fields that share a count. A shorter array would let the library read past its end.
pub fn common_len(fields: &[(&'static str, Option<usize>)]) -> Result<usize, Error> {
    let mut present = fields.iter().filter_map(|(name, len)| Some((*name, (*len)?)));
    let earlier = present.next().map_or(0, |(_, len)| len);
    match present.find(|(_, len)| *len != earlier) {
        Some((name, count)) => Err(Error::new(Cause::UnequalArrays { name, count, earlier })),
        None => Ok(earlier),
    }
}
