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
//! [`SafeRawBuffer`] checks every range, [`RawBuffer`] leaves the range to its caller, and [`mem`]
//! works on bare pointers. Type bounds come from [`bytemuck`].
//!
//! With the feature `stubs`, copies and fills contain room that `rawbuf-patcher` fills with tuned
//! machine code after linking. Patching changes speed, never results. See [`patched_level`].

#![no_std]

#[cfg(feature = "alloc")]
extern crate alloc;
#[cfg(feature = "std")]
extern crate std;

mod bounds;
mod error;
mod level;
pub mod mem;
mod raw;
mod safe;
mod storage;
mod stubs;

pub use bytemuck;
pub use error::{Error, ErrorKind};
pub use level::{Level, patched_level};
pub use raw::RawBuffer;
pub use safe::SafeRawBuffer;
