//! Types whose native form differs.

use alloc::vec::Vec;

use super::arena::Arena;
use super::bool32::Bool32;
use crate::error::{Cause, Error};
use crate::storage::vec_with_capacity;

/// A type that can be made from the native form `N`. Every `Copy` type is its own native form, and
/// an array of it converts in one copy.
pub trait FromNative<N>: Sized {
    /// Why a conversion can fail.
    type Error: From<Error>;

    /// Converts one value, copying whatever it points at.
    ///
    /// # Safety
    /// `native` is valid by its library's rules: its pointers and counts describe live memory.
    unsafe fn from_native(native: &N) -> Result<Self, Self::Error>;

    /// Converts an array. Override this where there is a faster way than one by one.
    ///
    /// # Safety
    /// As for [`from_native`](Self::from_native), for each value.
    unsafe fn from_native_slice(natives: &[N]) -> Result<Vec<Self>, Self::Error> {
        // SAFETY: the caller vouches for each value.
        try_collect(natives, |_, native| unsafe { Self::from_native(native) })
    }
}

/// A type that can make the native form `N`.
pub trait ToNative<N: Copy> {
    /// Why a conversion can fail.
    type Error: From<Error>;

    /// Converts one value. Whatever the result points at comes from `arena`.
    fn to_native(&self, arena: &mut Arena) -> Result<N, Self::Error>;

    /// The items themselves, if they are already an array of `N` that one copy converts.
    fn as_native_slice(_items: &[Self]) -> Option<&[N]>
    where
        Self: Sized,
    {
        None
    }
}

impl<T: Copy> FromNative<T> for T {
    type Error = Error;

    unsafe fn from_native(native: &T) -> Result<T, Error> {
        Ok(*native)
    }

    unsafe fn from_native_slice(natives: &[T]) -> Result<Vec<T>, Error> {
        let mut items = vec_with_capacity(natives.len())?;
        items.extend_from_slice(natives);
        Ok(items)
    }
}

impl<T: Copy> ToNative<T> for T {
    type Error = Error;

    fn to_native(&self, _: &mut Arena) -> Result<T, Error> {
        Ok(*self)
    }

    fn as_native_slice(items: &[T]) -> Option<&[T]> {
        Some(items)
    }
}

impl FromNative<Bool32> for bool {
    type Error = Error;

    unsafe fn from_native(native: &Bool32) -> Result<bool, Error> {
        Ok((*native).into())
    }
}

impl ToNative<Bool32> for bool {
    type Error = Error;

    fn to_native(&self, _: &mut Arena) -> Result<Bool32, Error> {
        Ok((*self).into())
    }
}

fn try_collect<N, T, E: From<Error>>(
    natives: &[N],
    convert: impl Fn(usize, &N) -> Result<T, E>,
) -> Result<Vec<T>, E> {
    let mut items = vec_with_capacity(natives.len())?;
    for (index, native) in natives.iter().enumerate() {
        items.push(convert(index, native)?);
    }
    Ok(items)
}

/// Converts a native `N*`, which is checked as by [`slice()`](crate::marshal::slice).
///
/// # Safety
/// Unless refused, `start` points at `count` values that are valid for [`FromNative::from_native`].
pub unsafe fn to_vec<T: FromNative<N>, N>(
    start: *const N,
    count: usize,
) -> Result<Vec<T>, T::Error> {
    // SAFETY: the caller vouches for the array and its values.
    unsafe { T::from_native_slice(super::slices::slice(start, count)?) }
}

/// Converts a native `N**`. A null entry is an error that gives its index.
///
/// # Safety
/// Unless refused, `start` points at `count` pointers, each null or valid for [`to_vec`] of one.
pub unsafe fn pointers_to_vec<T: FromNative<N>, N>(
    start: *const *mut N,
    count: usize,
) -> Result<Vec<T>, T::Error> {
    // SAFETY: the caller vouches for the array.
    try_collect(unsafe { super::slices::slice(start, count) }?, |index, pointer| {
        if pointer.is_null() {
            return Err(Error::new(Cause::NullElement { index }).into());
        }
        // SAFETY: the caller vouches for each entry that is not null.
        unsafe { T::from_native(&super::slices::slice(*pointer, 1)?[0]) }
    })
}
