//! Shaders: reading their layouts, and printing source text.

pub(super) mod generate;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub(super) mod read;
