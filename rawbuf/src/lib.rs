//! Treat any plain type as bytes, in any memory.
//!
//! ```
//! use rawbuf::SafeRawBuffer;
//!
//! let mut buffer = SafeRawBuffer::zeroed(256)?;
//! buffer.write(1, 0x1122_3344_u32)?; // any offset: access by value is unaligned
//! assert_eq!(buffer.read::<u32>(1)?, 0x1122_3344);
//!
//! let error = buffer.write(250, [0.0_f32; 4]).unwrap_err();
//! assert_eq!(error.to_string(), "cannot write 16 bytes at offset 250: the buffer holds 256");
//! # Ok::<(), rawbuf::Error>(())
//! ```
//!
//! | Type | For |
//! |---|---|
//! | [`SafeRawBuffer`] | allocated, mapped, foreign or pinned memory, with every range checked |
//! | [`RawBuffer`] | the same, with the range left to the caller |
//! | [`ReadOnlyBuffer`] | a `&[T]` or a read-only map |
//! | [`WriteOnlyBuffer`] | mapped GPU memory, device memory, uninitialized memory |
//! | [`SharedBuffer`] | memory that another process may change |
//! | [`DataBuffer`] | a resizable array of one element type |
//! | [`Cursor`] | reading or writing in order, over any of these but the shared one |
//!
//! [`gpu`] lays structs out for shaders, [`mem`] works on bare pointers, and [`marshal`] on the arrays and strings of C libraries. Type
//! bounds come from [`bytemuck`]. Values are stored in the machine's own byte order.
//!
//! [`frames`], [`commands`], [`columns`] and, with its feature, `jobs` move data between threads.
//!
//! With the feature `kernels`, `#[rawbuf::kernel]` runs a function at each CPU's full width.
//!
//! With the feature `stubs`, copies and fills contain room that `rawbuf-patcher` fills with tuned
//! machine code after linking. Patching changes speed, never results. See [`level_in_use`], and
//! [`stub!`] for functions of your own.

#![no_std]

pub mod align;
mod bounds;
#[cfg(feature = "alloc")]
pub mod columns;
#[cfg(feature = "std")]
pub mod commands;
mod convert;
mod cpu;
mod cursor;
#[cfg(feature = "alloc")]
mod data;
mod debug;
mod error;
#[cfg(all(feature = "export", target_has_atomic = "ptr"))]
pub mod export;
#[cfg(feature = "std")]
pub mod frames;
pub mod gpu;
#[cfg(feature = "jobs")]
pub mod jobs;
#[cfg(feature = "kernels")]
pub mod kernel;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod languages;
pub mod marshal;
pub mod mem;
mod raw;
mod readable;
mod safe;
mod shared;
mod sink;
mod storage;
mod stream;
mod strided;
mod stubs;
#[cfg(feature = "std")]
mod sync;

pub use cpu::Cpu;
pub use cursor::Cursor;
#[cfg(feature = "alloc")]
pub use data::DataBuffer;
pub use error::{Error, ErrorKind};
pub use mem::patterns::Pitched;
pub use raw::RawBuffer;
#[cfg(feature = "kernels")]
pub use rawbuf_derive::kernel;
pub use readable::{Buffer, Readable};
pub use safe::{Borrowed, Owned, ReadOnlyBuffer, SafeRawBuffer, Writable, WriteOnlyBuffer};
pub use shared::{AtomicInteger, SharedBuffer};
#[cfg(feature = "mmap")]
pub use storage::Pages;
pub use strided::{Strided, StridedMut};
#[doc(hidden)]
pub use stubs::record as __record;
pub use stubs::{level_in_use, patched_level};

#[cfg(feature = "alloc")]
extern crate alloc;

#[cfg(feature = "std")]
extern crate std;

pub use bytemuck;
