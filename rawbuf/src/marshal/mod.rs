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
mod bool32;
#[cfg(feature = "alloc")]
mod convert;
mod slices;
mod strings;

#[cfg(feature = "alloc")]
pub use arena::Arena;
pub use bool32::Bool32;
#[cfg(feature = "alloc")]
pub use convert::{FromNative, ToNative, pointers_to_vec, to_vec};
pub use slices::{slice, slice_mut};
#[cfg(feature = "alloc")]
pub use strings::utf16;
pub use strings::{c_str, utf8, write_c_str, write_utf16};
