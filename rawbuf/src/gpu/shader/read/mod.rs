//! What WGSL and SPIR-V declare.

pub(crate) mod contents;
mod files;
mod inputs;
pub(crate) mod interface;
pub(crate) mod load;
#[cfg(feature = "spirv")]
mod spirv;
#[cfg(feature = "wgsl")]
mod wgsl;
mod wrappers;
