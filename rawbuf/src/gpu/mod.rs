//! One struct, in every shader layout.
//!
//! ```
//! use rawbuf::gpu::{self, GpuData, Matrix, Vector};
//!
//! #[derive(GpuData, Debug, PartialEq)]
//! struct Object {
//!     model: Matrix<f32, 4, 4>,
//!     tint: Vector<f32, 3>,
//!     weights: [f32; 4],
//!     lit: bool,
//! }
//!
//! let object = Object { model: Matrix::default(), tint: [1.0, 0.5, 0.0].into(), weights: [0.25; 4], lit: true };
//! assert_eq!(gpu::to_bytes::<gpu::Std430, _>(&object).len(), 96);
//! const LIT: usize = gpu::offset_of::<gpu::Hlsl, Object>("lit");
//! assert_eq!(LIT, 132);
//!
//! let mut buffer = rawbuf::SafeRawBuffer::zeroed(512)?;
//! let written = gpu::write::<gpu::Std140, _>(&mut buffer, 256, &object)?;
//! assert_eq!(written.range(), 256..416);
//! assert_eq!(gpu::read::<gpu::Std140, Object>(&buffer, 256)?, object);
//! # Ok::<(), rawbuf::Error>(())
//! ```
//!
//! What a [`Rule`] forbids is a compile error that names the field. It comes from `cargo build`, not
//! `cargo check`, because it arises when the generic code is instantiated.

mod encode;
mod layout;
mod pack;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod persistent;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod shader;
mod upload;

/// Declares the module for one version of wgpu. The same files serve every version.
macro_rules! for_wgpu {
    ($(#[$attribute:meta])* $module:ident, $wgpu:ident) => {
        $(#[$attribute])*
        #[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
        #[path = "wgpu"]
        #[allow(clippy::duplicate_mod)]
        pub mod $module {
            use ::$wgpu as wgpu;

            mod array_buffer;
            mod belt;
            mod staging;

            pub use array_buffer::ArrayBuffer;
            pub use belt::Belt;

            pub use super::encode::interop::$module::types::vertex_buffer;
        }
    };
}

for_wgpu! {
    /// Uploads in one copy, on wgpu 31.
    #[cfg(feature = "wgpu")]
    wgpu_31, wgpu
}

for_wgpu! {
    /// Uploads in one copy, on wgpu 30.
    #[cfg(feature = "wgpu-30")]
    wgpu_30, wgpu_30
}

pub use encode::arrays::ArrayLength;
pub use encode::math::{Component, Float, Matrix, RowMatrix, Vector};
pub use encode::traits::{GpuData, GpuRead};
#[cfg(feature = "alloc")]
pub use encode::values::to_bytes;
pub use encode::values::{
    Written, align_of, assert_layout, binding_size_of, offset_of, read, size_of, size_of_val,
    storage_size_of_val, write, write_storage,
};
pub use encode::vertex::{Vertex, VertexAttribute, VertexLayout};
pub use encode::vertex_format::VertexFormat;
pub use encode::{decoder::Decoder, encoder::Encoder};
pub use layout::rules::{
    Hlsl, Metal, Placement, Rule, RuleKind, Scalar, ScalarType, Std140, Std430, Structured, Wgsl,
    WgslUniform,
};
pub use layout::{alignment::Alignment, shape::Shape};
pub use pack::bones::{bone, pack_bones};
pub use pack::slices::{pack, pack_big_endian, pack_indices, unpack, unpack_big_endian};
pub use pack::texel_format::TexelFormat;
pub use pack::texture_layout::{TextureLayout, TextureRegion};
pub use pack::textures::{Pixels, pack_texture, unpack_texture};
pub use pack::vertex_array::{VertexArray, VertexArrayMut};
pub use pack::vertices::{pack_normals, pack_vertices, unpack_normals, unpack_vertices};
#[cfg(feature = "derive")]
pub use rawbuf_derive::{GpuData, Vertex};
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub use shader::{
    generate::{
        generator::Generator,
        options::{BindingOption, Math},
    },
    read::{
        contents::{Block, Space},
        interface::Shader,
        load::ShaderLoader,
        resources::{
            Constant, ConstantValue, EntryPoint, Image, ImageDimension, PushConstants, Resource,
            ResourceAccess, ResourceKind, SampleType, Stage,
        },
    },
};
#[cfg(feature = "alloc")]
pub use upload::pages::UploadPages;
pub use upload::writes::{write_each, write_each_encoded, write_iter};
pub use upload::{batch::Batch, binding::Binding};
pub use upload::{
    memory::UploadMemory, reservation::Reservation, ring::UploadRing, uploader::Uploader,
};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use {
    layout::build::StructBuilder,
    layout::error::{LayoutError, LayoutErrorKind},
    layout::tree::{Layout, LayoutKind, Member},
    persistent::array::update::{ArrayUpdate, BufferCopy},
    persistent::array::{generations::Slot, items::GpuArray, parts::ArrayPart},
    persistent::constant_buffer::{ArrayParameter, ConstantBuffer, Parameter},
    persistent::reload::Dropped,
    shader::generate::declare::ShaderAccess,
};

/// What the derive's output uses. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use super::encode::decoder::invalid_variant;
    pub use super::encode::foreign::{As, DecodeTo, Decoded, EncodeFrom};
    pub use super::encode::memory::{Memory, Numbers};
    pub use super::encode::structs::{StructDecoder, StructEncoder};
    pub use super::encode::values::zeroed;
    pub use super::encode::vertex::{FormatSource, VertexField, attributes, count_attributes};
    pub use super::layout::shape::{Field, structure};
}
