//! Rust values as the bytes of a layout, and back.

pub(super) mod arrays;
pub(super) mod decoder;
pub(super) mod encoder;
pub(super) mod foreign;
pub(super) mod interop;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod layouts;
pub(super) mod math;
pub(super) mod memory;
pub(super) mod structs;
pub(super) mod traits;
pub(super) mod values;
pub(super) mod vertex;
pub(super) mod vertex_format;
