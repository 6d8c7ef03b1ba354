//! Reading and writing a buffer in order.

#[cfg(feature = "std")]
mod io;
mod typed;
mod views;

pub use typed::Cursor;
