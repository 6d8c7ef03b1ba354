//! Reading and writing a buffer in order.

#[cfg(feature = "std")]
mod io;
mod typed;

pub use typed::Cursor;
