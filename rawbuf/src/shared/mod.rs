//! Memory that another process or thread may change.

mod buffer;
#[cfg(target_has_atomic = "8")]
mod copy;
mod integers;

pub use buffer::SharedBuffer;
pub use integers::AtomicInteger;
