//! What a shader declares besides the layouts of its buffers.

use core::fmt;
use std::format;
use std::string::String;
use std::vec::Vec;

use crate::gpu::layout::rules::ScalarType;

macro_rules! named {
    ($(#[$attribute:meta])* $type:ident { $($variant:ident $name:literal $(= $number:literal)?,)* }) => {
        $(#[$attribute])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        #[allow(missing_docs)]
        pub enum $type {
            $($variant $(= $number)?,)*
        }

        /// Its name in `rawbuf layout`.
        impl fmt::Display for $type {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(match self {
                    $(Self::$variant => $name,)*
                })
            }
        }
    };
}

named! {
    /// A stage of a pipeline. Under `as`, it gives Vulkan's flag.
    Stage {
        Vertex "vertex" = 0x1, TessellationControl "tessellation-control" = 0x2, TessellationEvaluation "tessellation-evaluation" = 0x4,
        Geometry "geometry" = 0x8, Fragment "fragment" = 0x10, Compute "compute" = 0x20, Task "task" = 0x40, Mesh "mesh" = 0x80,
        RayGeneration "ray-generation" = 0x100, AnyHit "any-hit" = 0x200, ClosestHit "closest-hit" = 0x400, Miss "miss" = 0x800,
        Intersection "intersection" = 0x1000, Callable "callable" = 0x2000,
    }
}

named! {
    /// The kind of a [`Resource`]. Under `as`, it gives Vulkan's descriptor type.
    ResourceKind {
        Sampler "sampler" = 0, CombinedImageSampler "combined-image-sampler" = 1, SampledImage "sampled-image" = 2,
        StorageImage "storage-image" = 3, UniformTexelBuffer "uniform-texel-buffer" = 4, StorageTexelBuffer "storage-texel-buffer" = 5,
        UniformBuffer "uniform-buffer" = 6, StorageBuffer "storage-buffer" = 7, InputAttachment "input-attachment" = 10,
        AccelerationStructure "acceleration-structure" = 1_000_150_000,
    }
}

named! {
    /// What a shader declares that it does with a [`Resource`].
    ResourceAccess { Read "read", Write "write", ReadWrite "read-write", Atomic "atomic", }
}

named! {
    /// The shape of an [`Image`]. `External` is WGSL's `texture_external`.
    ImageDimension { D1 "1d", D1Array "1d-array", D2 "2d", D2Array "2d-array", D3 "3d", Cube "cube", CubeArray "cube-array", Buffer "buffer", External "external", }
}

named! {
    /// What a shader reads from an [`Image`].
    SampleType { Float "float", Sint "sint", Uint "uint", Depth "depth", }
}

/// One binding of a shader: a buffer, a texture, a sampler or another.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Resource {
    /// Its name. A buffer has the same as its [`Block`](crate::gpu::Block).
    pub name: String,
    /// Its group, or descriptor set.
    pub group: u32,
    /// Its binding.
    pub binding: u32,
    /// What it is.
    pub kind: ResourceKind,
    /// The number of descriptors, if it is an array of them. It is 0 if the shader leaves that open.
    pub count: Option<u32>,
    /// What the shader may do with it.
    pub access: ResourceAccess,
    /// The stages whose entry points use it, in order.
    pub stages: Vec<Stage>,
    /// The type of a texture, or of a texel buffer.
    pub image: Option<Image>,
    /// Whether it is a sampler that compares depths.
    pub compares: bool,
    /// Whether it may filter, or be filtered, as far as the shader's code shows.
    pub(crate) filters: bool,
    /// Whether it is an acceleration structure that returns vertices.
    pub(crate) returns_vertices: bool,
}

/// The type of a texture.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Image {
    /// Its shape.
    pub dimension: ImageDimension,
    /// What is read from it.
    pub sample_type: SampleType,
    /// Whether each texel has several samples.
    pub is_multisampled: bool,
    /// The format that the shader declares for storage, by wgpu's name, such as `Rgba8Unorm`.
    pub format: Option<String>,
}

/// A function at which a stage starts.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct EntryPoint {
    /// Its name.
    pub name: String,
    /// Its stage.
    pub stage: Stage,
    /// The size of its workgroups, with overrides at their defaults. It is 0 where there is none, or no default.
    pub workgroup_size: [u32; 3],
}

/// The bytes of the push constants, or of WGSL's immediates, that a shader declares.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PushConstants {
    /// The name of their [`Block`](crate::gpu::Block).
    pub name: String,
    /// From the first member to the end of the last, in whole words.
    pub range: core::ops::Range<u32>,
    /// The stages whose entry points use them, in order.
    pub stages: Vec<Stage>,
}

/// A shader's constant, override or specialization constant that is a number or a vector.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Constant {
    /// Its name.
    pub name: String,
    /// The type of its components.
    pub scalar: ScalarType,
    /// Its components, or an override's default. There are none if that is missing, or depends on another override.
    pub values: Vec<ConstantValue>,
    /// Whether a pipeline can set it.
    pub is_override: bool,
    /// The number by which a pipeline sets it, if it has one.
    pub id: Option<u32>,
}

/// One component of a [`Constant`].
#[derive(Clone, Copy, Debug, PartialEq)]
#[allow(missing_docs)]
pub enum ConstantValue {
    Bool(bool),
    Integer(i128),
    Float(f64),
}

impl Resource {
    pub(crate) fn new(name: String, (group, binding): (u32, u32), kind: ResourceKind) -> Self {
        let access = ResourceAccess::Read;
        Self {
            name,
            group,
            binding,
            kind,
            count: None,
            access,
            stages: Vec::new(),
            image: None,
            compares: false,
            filters: true,
            returns_vertices: false,
        }
    }
}

/// Describes it without its name and place, as in `storage-image, 2d, Rgba8Unorm, write, used by compute`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::from([match self.count {
            None => format!("{}", self.kind),
            Some(0) => format!("any number of {}", self.kind),
            Some(count) => format!("{count} of {}", self.kind),
        }]);
        if let Some(Image { dimension, sample_type, is_multisampled, format }) = &self.image {
            parts.extend([
                format!("{dimension}"),
                format.clone().unwrap_or(format!("{sample_type}")),
            ]);
            parts.extend(is_multisampled.then(|| "multisampled".into()));
        }
        parts.extend(self.compares.then(|| "comparing".into()));
        let stages =
            Vec::from_iter(self.stages.iter().map(|stage| format!("{stage}"))).join(" and ");
        write!(
            f,
            "{}, {}, used by {}",
            parts.join(", "),
            self.access,
            if stages.is_empty() { "no stage" } else { &stages }
        )
    }
}

impl ConstantValue {
    /// Keeps the shortest digits that give this float back, which are those that the source had.
    pub(crate) fn of_f32(value: f32) -> Self {
        Self::Float(format!("{value:?}").parse().unwrap_or(value.into()))
    }
}

impl fmt::Display for ConstantValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Bool(value) => write!(f, "{value}"),
            Self::Integer(value) => write!(f, "{value}"),
            Self::Float(value) => write!(f, "{value:?}"),
        }
    }
}
