//! An array that lives on the GPU.
//!
//! Changes are tracked and sent in *units*. A unit is one item, or the two or four that together take
//! whole words, since APIs copy and shaders store no less.

pub(in crate::gpu) mod costs;
pub(in crate::gpu) mod generations;
pub(in crate::gpu) mod items;
mod marks;
pub(in crate::gpu) mod mirror;
pub(in crate::gpu) mod parts;
mod store;
pub(in crate::gpu) mod update;
