//! The arrays, strings and booleans of C libraries.
//!
//! Reading borrows ([`slice()`], [`c_str`]) or converts ([`to_vec`], [`pointers_to_vec`]), and leaves
//! the native memory to its library. Writing allocates from an [`Arena`], which frees everything at
//! once. So nothing leaks, and nothing is freed twice, when a conversion fails or panics half-way.
//!
//! ```
//! use rawbuf::Error;
//! use rawbuf::marshal::{self, Arena, FromNative, ToNative};
//!
//! #[derive(Clone, Copy)]
//! #[repr(C)]
//! struct NativeFace { count: u32, indices: *mut u32 }
//! #[derive(Debug, PartialEq)]
//! struct Face(Vec<u32>);
//!
//! impl ToNative<NativeFace> for Face {
//!     type Error = Error;
//!     fn to_native(&self, arena: &mut Arena) -> Result<NativeFace, Error> {
//!         Ok(NativeFace { count: self.0.len() as u32, indices: arena.array(&self.0)? })
//!     }
//! }
//!
//! impl FromNative<NativeFace> for Face {
//!     type Error = Error;
//!     unsafe fn from_native(face: &NativeFace) -> Result<Self, Error> {
//!         // SAFETY: a valid face points at `count` indices.
//!         unsafe { marshal::to_vec(face.indices, face.count as usize) }.map(Face)
//!     }
//! }
//!
//! let faces = [Face(vec![0, 1, 2]), Face(vec![2, 3, 0])];
//! let mut arena = Arena::new();
//! let native: *mut NativeFace = arena.array(&faces)?; // valid until the arena is dropped
//! // SAFETY: the arena holds two valid faces there.
//! assert_eq!(unsafe { marshal::to_vec::<Face, _>(native, 2) }?, faces);
//! # Ok::<(), Error>(())
//! ```

#[cfg(feature = "alloc")]
mod arena;
#[cfg(feature = "alloc")]
mod convert;
mod strings;

use core::ptr::NonNull;

#[cfg(feature = "alloc")]
pub use arena::Arena;
#[cfg(feature = "alloc")]
pub use convert::{FromNative, ToNative, pointers_to_vec, to_vec};
#[cfg(feature = "alloc")]
pub use strings::utf16;
pub use strings::{c_str, utf8, write_c_str, write_utf16};

use crate::bounds;
use crate::error::{Cause, Error};

/// Checks what can be checked of a native array.
fn check_array<T>(start: *mut T, count: usize) -> Result<NonNull<[T]>, Error> {
    bounds::check_size(count, size_of::<T>())?;
    let start = if count == 0 {
        NonNull::dangling()
    } else {
        NonNull::new(start).ok_or_else(|| Error::new(Cause::NullArray { count }))?
    };
    bounds::check_aligned(start.as_ptr().cast(), 0, align_of::<T>())?;
    Ok(NonNull::slice_from_raw_parts(start, count))
}

/// Borrows a native `T*`. With a count of 0 the pointer is ignored; otherwise a null or misaligned
/// one, or a count that no array can have, is an error.
///
/// # Safety
/// Unless refused as above, `start` points at `count` valid values, which stay unchanged for `'a`.
pub unsafe fn slice<'a, T>(start: *const T, count: usize) -> Result<&'a [T], Error> {
    // SAFETY: pointer and size are checked, and the caller vouches for the values.
    check_array(start.cast_mut(), count).map(|items| unsafe { items.as_ref() })
}

/// As [`slice()`], to change.
///
/// # Safety
/// As for [`slice()`], and the values are writable and reached only through the result for `'a`.
pub unsafe fn slice_mut<'a, T>(start: *mut T, count: usize) -> Result<&'a mut [T], Error> {
    // SAFETY: pointer and size are checked, and the caller vouches for the values.
    check_array(start, count).map(|mut items| unsafe { items.as_mut() })
}

/// A 32-bit boolean, such as Win32's `BOOL` or `VkBool32`. Any value but 0 is true.
#[derive(Clone, Copy, Default)]
#[repr(transparent)]
pub struct Bool32(u32);

// SAFETY: it is a `u32`, and every `u32` is a valid one.
unsafe impl bytemuck::Zeroable for Bool32 {}
// SAFETY: as above.
unsafe impl bytemuck::Pod for Bool32 {}

impl From<bool> for Bool32 {
    fn from(value: bool) -> Self {
        Self(value.into())
    }
}

impl From<Bool32> for bool {
    fn from(value: Bool32) -> Self {
        value.0 != 0
    }
}

impl PartialEq for Bool32 {
    fn eq(&self, other: &Self) -> bool {
        bool::from(*self) == bool::from(*other)
    }
}

impl Eq for Bool32 {}

impl core::fmt::Debug for Bool32 {
    fn fmt(&self, f: &mut core::fmt::Formatter<'_>) -> core::fmt::Result {
        bool::from(*self).fmt(f)
    }
}
