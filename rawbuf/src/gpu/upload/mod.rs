//! A frame's data, in memory that is used again once the GPU has read it.

pub(super) mod batch;
pub(super) mod binding;
mod converted;
mod in_flight;
pub(super) mod memory;
#[cfg(feature = "alloc")]
pub(super) mod pages;
pub(super) mod reservation;
pub(super) mod ring;
mod runs;
pub(super) mod uploader;
pub(super) mod writes;
