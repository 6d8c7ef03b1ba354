//! The buffers' operations on bare byte pointers.
//!
//! No pointer needs alignment, lengths are in bytes, and arguments come in the order of
//! [`core::ptr`]: of two pointers, the source is first. *Readable* and *writable* below mean
//! [valid](core::ptr#safety) for reads and for writes; for 0 bytes any pointer is, null included.
//!
//! ```
//! let mut bytes = [0_u8; 5];
//! // SAFETY: bytes 1..5 lie in the array.
//! unsafe { rawbuf::mem::write(bytes.as_mut_ptr().add(1), u32::MAX) };
//! assert_eq!(bytes, [0, 255, 255, 255, 255]);
//! ```

mod device;
pub(crate) mod patterns;
mod plain;

pub use device::{device_copy, device_fill};
pub use patterns::{copy_pitched, fill_value, gather, scatter};
pub use plain::{
    copy, copy_nonoverlapping, fill, fill_sized, read, read_into, read_slice, stream_copy,
    stream_fill, write, write_from, write_slice,
};
