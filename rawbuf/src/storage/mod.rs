//! Where a buffer's bytes live, and who frees them.

mod bytes;
mod constructors;
#[cfg(feature = "alloc")]
mod heap;
#[cfg(feature = "mmap")]
mod map;
#[cfg(feature = "alloc")]
mod owned;

pub(crate) use bytes::Storage;
pub(crate) use constructors::constructors;
#[cfg(feature = "alloc")]
pub(crate) use heap::{DEFAULT_ALIGN, vec_with_capacity};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(crate) use heap::{reserve_for, zeroed_vec};
#[cfg(feature = "mmap")]
pub use map::Pages;
