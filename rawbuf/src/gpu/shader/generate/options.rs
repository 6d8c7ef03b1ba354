//! What a user tells the generator.

use std::collections::BTreeMap;
use std::string::String;
use std::vec::Vec;

use crate::gpu::encode::vertex_format::VertexFormat;

/// Whose vectors and matrices generated code uses. A type that the library lacks is rawbuf's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Math {
    /// [`Vector`](crate::gpu::Vector) and [`Matrix`](crate::gpu::Matrix), or in C++ `std::array`.
    #[default]
    Rawbuf,
    /// For Rust. Needs the feature `glam` or `glam-0-33`.
    Glam,
    /// For Rust. Needs the feature `mint`.
    Mint,
    /// For Rust. Needs the feature `nalgebra`.
    Nalgebra,
    /// For C++.
    Glm,
}

/// What a shader cannot tell about one of its resources.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BindingOption {
    /// A buffer is bound with a dynamic offset. By default it is not.
    DynamicOffset,
    /// Whether a sampler filters, or a texture of floats can be filtered. By default a texture can if the shader
    /// samples it, and a sampler does unless it reads depths or integers.
    Filtering(bool),
    /// The length of an array of descriptors that the shader leaves open.
    Count(u32),
}

#[derive(Clone, Debug, Default)]
pub(super) struct Options {
    pub math: Math,
    pub has_wgpu: bool,
    pub derives: Vec<String>,
    pub vertex_formats: BTreeMap<String, VertexFormat>,
    pub bindings: BTreeMap<String, Vec<BindingOption>>,
    pub pipelines: BTreeMap<String, Vec<String>>,
}
