//! The unchecked buffer.

mod buffer;
mod bulk;
mod parts;

pub use buffer::RawBuffer;
