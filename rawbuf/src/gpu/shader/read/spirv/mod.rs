//! SPIR-V's types, names and layout decorations.
//!
//! naga's reader refuses some valid layouts, such as a `std140` `mat2`, so this reads them itself.

pub(super) mod blocks;
mod code;
mod constants;
mod inputs;
mod module;
mod numbers;
mod resources;
