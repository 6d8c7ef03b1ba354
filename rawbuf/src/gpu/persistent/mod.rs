//! Data that outlives a frame, of which only the changes are sent.

pub(super) mod array;
mod changed_ranges;
pub(super) mod constant_buffer;
pub(super) mod reload;
mod untyped;
