//! Where bytes lie: the rules, the shapes of types, and layouts at run time. Nothing here knows a value.

pub(super) mod alignment;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(super) mod build;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(super) mod check;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(super) mod error;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod explicit;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(super) mod path;
pub(super) mod rules;
pub(super) mod shape;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub(super) mod tree;
