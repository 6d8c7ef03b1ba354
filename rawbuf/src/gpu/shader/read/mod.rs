//! What WGSL and SPIR-V declare.

pub(crate) mod contents;
mod files;
mod inputs;
pub(crate) mod interface;
pub(crate) mod load;
pub(crate) mod resources;
#[cfg(feature = "spirv")]
mod spirv;
mod uses;
#[cfg(feature = "wgsl")]
mod wgsl;
mod wrappers;
