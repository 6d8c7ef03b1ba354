//! Prints structs with exact offsets in other languages, for shaders' types and for Rust's.

#[cfg(any(feature = "export", feature = "spirv", feature = "wgsl"))]
#[path = "."]
#[cfg_attr(
    not(all(feature = "export", any(feature = "spirv", feature = "wgsl"))),
    allow(dead_code, reason = "each user needs a part")
)]
mod printers {
    pub(crate) mod c;
    pub(crate) mod csharp;
    pub(crate) mod model;
}

#[cfg(any(feature = "export", feature = "spirv", feature = "wgsl"))]
pub(crate) use printers::{c, csharp, model};

pub(crate) mod unique;
