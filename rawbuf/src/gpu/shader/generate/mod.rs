//! Source text from layouts: Rust and C types, and declarations for shaders.
//!
//! `fit` finds a rule that gives each block its shader's offsets, and lays it out again by that rule.
//! `rust` and `c` print those layouts, so both languages write the same bytes.

#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod c;
pub(crate) mod declare;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod fit;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub(crate) mod generator;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod names;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod rust;
mod spell;
mod unique;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub(crate) mod unit;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod vertices;
