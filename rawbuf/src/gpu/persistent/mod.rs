//! Data that outlives a frame, of which only the changes are sent.

mod changed_ranges;
pub(super) mod constant_buffer;
pub(super) mod reload;
mod untyped;
