//! The types that are exported without a derive.

use core::cell::{Cell, UnsafeCell};
use core::marker::{PhantomData, PhantomPinned};
use core::mem::{ManuallyDrop, MaybeUninit};
use core::num::{NonZero, Wrapping};
use core::ptr::NonNull;
use core::sync::atomic;

use super::description::{Description, Export, Shape};
use crate::gpu::{Matrix, RowMatrix, Vector};
use crate::languages::model::Kind;

macro_rules! shaped {
    ($($(#[$attribute:meta])* [$($generics:tt)*] $type:ty => $shape:expr;)*) => {$(
        $(#[$attribute])*
        impl<$($generics)*> Export for $type {
            const __DESCRIPTION: Description = Description::of::<Self>("", $shape);
        }
    )*};
}

/// Each of these has the bytes of the other type, and at least its alignment.
macro_rules! stored_as {
    ($($(#[$attribute:meta])* [$($generics:tt)*] $type:ty => $other:ty;)*) => {$(
        $(#[$attribute])*
        impl<$($generics)*> Export for $type {
            const __DESCRIPTION: Description = {
                assert!(size_of::<Self>() == size_of::<$other>());
                <$other>::__DESCRIPTION
            };
        }
    )*};
}

macro_rules! integers {
    ($kind:ident: $($type:ty $(, $atomic:ident $width:literal)?;)*) => {$(
        shaped!([] $type => Shape::Number(Kind::$kind););
        stored_as! {
            [] NonZero<$type> => $type;
            [] Option<NonZero<$type>> => $type;
            $(#[cfg(target_has_atomic = $width)] [] atomic::$atomic => $type;)?
        }
    )*};
}

integers!(Unsigned: u8, AtomicU8 "8"; u16, AtomicU16 "16"; u32, AtomicU32 "32"; u64, AtomicU64 "64"; usize, AtomicUsize "ptr"; u128;);
integers!(Signed: i8, AtomicI8 "8"; i16, AtomicI16 "16"; i32, AtomicI32 "32"; i64, AtomicI64 "64"; isize, AtomicIsize "ptr"; i128;);

/// The derive puts this in place of `c_char`.
#[derive(Debug)]
pub struct Character<C>(C);

shaped! {
    [] f32 => Shape::Number(Kind::Float);
    [] f64 => Shape::Number(Kind::Float);
    #[cfg(feature = "half")] [] half::f16 => Shape::Number(Kind::Float);
    [] bool => Shape::Number(Kind::Bool);
    [C: crate::marshal::Char] Character<C> => Shape::Number(Kind::Character);
    [] () => Shape::Nothing;
    [] core::ffi::c_void => Shape::Nothing;
    [] PhantomPinned => Shape::Nothing;
    [T: ?Sized] PhantomData<T> => Shape::Nothing;
    [T: Export, const N: usize] [T; N] => Shape::Array(&T::__DESCRIPTION, N);
    [T: Export] *const T => Shape::Pointer { target: || T::__DESCRIPTION, is_mutable: false };
    [T: Export] *mut T => Shape::Pointer { target: || T::__DESCRIPTION, is_mutable: true };
}

stored_as! {
    [] char => u32;
    [] atomic::AtomicBool => bool;
    [] crate::marshal::Bool32 => u32;
    [T: Export] NonNull<T> => *mut T;
    [T: Export] Option<NonNull<T>> => *mut T;
    [T: Export] atomic::AtomicPtr<T> => *mut T;
    [T: Export] Cell<T> => T;
    [T: Export] UnsafeCell<T> => T;
    [T: Export] ManuallyDrop<T> => T;
    [T: Export] MaybeUninit<T> => T;
    [T: Export] Wrapping<T> => T;
    [T: Export, const N: usize] Vector<T, N> => [T; N];
    [T: Export, const COLUMNS: usize, const ROWS: usize] Matrix<T, COLUMNS, ROWS> => [[T; ROWS]; COLUMNS];
    [T: Export, const COLUMNS: usize, const ROWS: usize] RowMatrix<T, COLUMNS, ROWS> => [[T; COLUMNS]; ROWS];
}

#[cfg(any(feature = "glam", feature = "glam-0-33"))]
macro_rules! of_glam {
    ($glam:ident) => {
        stored_as! {
            [] $glam::Vec2 => [f32; 2];
            [] $glam::Vec3 => [f32; 3];
            [] $glam::Vec4 => [f32; 4];
            [] $glam::Quat => [f32; 4];
            [] $glam::Mat3 => [[f32; 3]; 3];
            [] $glam::Mat4 => [[f32; 4]; 4];
            [] $glam::IVec2 => [i32; 2];
            [] $glam::IVec3 => [i32; 3];
            [] $glam::IVec4 => [i32; 4];
            [] $glam::UVec2 => [u32; 2];
            [] $glam::UVec3 => [u32; 3];
            [] $glam::UVec4 => [u32; 4];
        }
    };
}

#[cfg(feature = "glam")]
of_glam!(glam);
#[cfg(feature = "glam-0-33")]
of_glam!(glam_0_33);
