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
//!
//! #[derive(Debug, PartialEq, FromNative, ToNative)]
//! #[native(of = NativeFace)]
//! struct Face(#[native(name = indices, count = count)] Vec<u32>);
//!
//! let faces = [Face(vec![0, 1, 2]), Face(vec![2, 3, 0])];
//! let mut arena = Arena::new();
//! let native: *mut NativeFace = arena.array(&faces)?; // valid until the arena is dropped
//! // SAFETY: the arena holds two valid faces there.
//! assert_eq!(unsafe { marshal::to_vec::<Face, _>(native, 2) }?, faces);
//! # Ok::<(), Error>(())
//! ```

#[cfg(all(feature = "alloc", feature = "derive"))]
#[doc(hidden)]
#[path = "counted.rs"]
pub mod __counted;
#[cfg(feature = "alloc")]
mod arena;
mod bool32;
#[cfg(feature = "alloc")]
mod convert;
#[cfg(feature = "alloc")]
mod handed;
#[cfg(feature = "alloc")]
mod pointers;
mod slices;
mod strings;

#[cfg(feature = "alloc")]
pub use arena::Arena;
pub use bool32::Bool32;
#[cfg(feature = "alloc")]
pub use convert::{FromNative, ToNative, pointers_to_vec, to_vec};
#[cfg(feature = "alloc")]
pub use handed::Handed;
#[cfg(all(feature = "alloc", feature = "derive"))]
pub use rawbuf_derive::{FromNative, ToNative};
pub use slices::{slice, slice_mut};
#[cfg(feature = "alloc")]
pub use strings::utf16;
pub use strings::{Char, c_str, fixed_str, utf8, write_c_str, write_fixed_str, write_utf16};
