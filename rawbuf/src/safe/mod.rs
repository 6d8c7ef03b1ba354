//! The checked buffers. Each method is one range check and a call to [`RawBuffer`]. The readers and
//! the writers are written once, as macros, and each type takes those that its memory allows.

mod buffer;
mod length;
mod read_only;
mod reads;
mod writable;
mod write_only;
mod writes;

pub use buffer::SafeRawBuffer;
pub use read_only::{Borrowed, Owned, ReadOnlyBuffer};
pub use writable::Writable;
#[cfg(any(feature = "alloc", feature = "wgpu", feature = "wgpu-30"))]
pub(crate) use writable::implement;
pub use write_only::WriteOnlyBuffer;
