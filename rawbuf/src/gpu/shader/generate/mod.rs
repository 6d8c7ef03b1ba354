//! Source text from shaders: Rust, C, C++ and C# for a program, and declarations for shaders.
//!
//! `fit` finds a rule that gives each block its shader's offsets, and lays it out again by that rule. `unit` gathers
//! all that is written for one shader, in no language. The printers take those, so all languages write the same bytes.

pub(crate) mod declare;
mod spell;

#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod c;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod catalog;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod csharp;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod fit;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub(crate) mod generator;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod lower;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod names;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub(crate) mod options;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod pipeline;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod rust;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod rust_types;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod scopes;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod unit;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod vertices;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod wgpu;
