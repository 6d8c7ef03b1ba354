//! The native forms of strings, boxes and options.

use alloc::boxed::Box;
use alloc::string::String;
use core::ptr;

use super::arena::Arena;
use super::convert::{FromNative, ToNative};
use super::slices::slice;
use super::strings::{Char, fixed_str, utf8, write_c_str};
use crate::error::{Cause, Error};

macro_rules! for_pointers {
    ($($mutability:tt)*) => {$(
        /// A terminated UTF-8 string.
        impl<C: Char> FromNative<*$mutability C> for String {
            type Error = Error;

            unsafe fn from_native(native: &*$mutability C) -> Result<Self, Error> {
                // SAFETY: a valid string has a terminator, so it needs no bound.
                unsafe { utf8(native.cast(), usize::MAX) }.map(Self::from)
            }
        }

        impl<C: Char> ToNative<*$mutability C> for String {
            type Error = Error;

            fn to_native(&self, arena: &mut Arena) -> Result<*$mutability C, Error> {
                Ok(arena.c_str(self)?.cast::<C>())
            }
        }

        impl<C: Char> ToNative<*$mutability C> for &str {
            type Error = Error;

            fn to_native(&self, arena: &mut Arena) -> Result<*$mutability C, Error> {
                Ok(arena.c_str(self)?.cast::<C>())
            }
        }

        /// A pointer to one value. Null is an error.
        impl<T: FromNative<N>, N> FromNative<*$mutability N> for Box<T> {
            type Error = T::Error;

            unsafe fn from_native(native: &*$mutability N) -> Result<Self, T::Error> {
                if native.is_null() {
                    return Err(Error::new(Cause::NullValue { type_name: core::any::type_name::<N>() }).into());
                }
                // SAFETY: a valid pointer that is not null points at one valid value.
                unsafe { T::from_native(&slice(*native, 1)?[0]) }.map(Self::new)
            }
        }

        impl<T: ToNative<N>, N: Copy> ToNative<*$mutability N> for Box<T> {
            type Error = T::Error;

            fn to_native(&self, arena: &mut Arena) -> Result<*$mutability N, T::Error> {
                let native = arena.value::<T, N>(self)?;
                Ok(native)
            }
        }

        /// A pointer that may be null.
        impl<T: FromNative<*$mutability N>, N> FromNative<*$mutability N> for Option<T> {
            type Error = T::Error;

            unsafe fn from_native(native: &*$mutability N) -> Result<Self, T::Error> {
                // SAFETY: the same contract.
                (!native.is_null()).then(|| unsafe { T::from_native(native) }).transpose()
            }
        }

        impl<T: ToNative<*$mutability N>, N> ToNative<*$mutability N> for Option<T> {
            type Error = T::Error;

            fn to_native(&self, arena: &mut Arena) -> Result<*$mutability N, T::Error> {
                self.as_ref().map_or(Ok(ptr::null_mut::<N>()), |value| value.to_native(arena))
            }
        }
    )*};
}

for_pointers!(const mut);

/// A `char[N]`, which may be full.
impl<C: Char, const LEN: usize> FromNative<[C; LEN]> for String {
    type Error = Error;

    unsafe fn from_native(native: &[C; LEN]) -> Result<Self, Error> {
        fixed_str(native).map(Self::from)
    }
}

/// A `char[N]`, with a terminator.
impl<C: Char, const LEN: usize> ToNative<[C; LEN]> for String {
    type Error = Error;

    fn to_native(&self, _: &mut Arena) -> Result<[C; LEN], Error> {
        let mut field = [C::zeroed(); LEN];
        write_c_str(&mut field, self).map(|()| field)
    }
}
