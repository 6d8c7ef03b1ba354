//! wgpu's mapped memory as a source and a destination, its indirect arguments, and its vertex
//! attributes.

use super::wgpu::util::{DispatchIndirectArgs, DrawIndexedIndirectArgs, DrawIndirectArgs};
use super::wgpu::{self, BufferView, BufferViewMut, QueueWriteBufferView, WriteOnly};
use crate::gpu::encode::decoder::Decoder;
use crate::gpu::encode::encoder::Encoder;
use crate::gpu::encode::structs::{StructDecoder, StructEncoder};
use crate::gpu::encode::traits::{GpuData, GpuRead};
use crate::gpu::encode::vertex::VertexAttribute;
use crate::gpu::encode::vertex_format::{VertexFormat, with_vertex_formats};
use crate::gpu::layout::rules::{Placement, Rule};
use crate::gpu::layout::shape::{Field, Shape, structure};
use crate::safe::implement;
use crate::{Error, WriteOnlyBuffer};

impl<'a> From<WriteOnly<'a, [u8]>> for WriteOnlyBuffer<'a> {
    #[inline]
    fn from(mut memory: WriteOnly<'a, [u8]>) -> Self {
        let bytes = memory.as_raw_ptr();
        // SAFETY: `WriteOnly` holds these bytes exclusively for `'a`, and is consumed. It asks that
        // they are not read and get only initialized values, which is this type's own promise.
        unsafe { Self::from_raw_parts(bytes.as_ptr().cast(), bytes.len()) }
            .expect("a slice is never null or too long")
    }
}

implement!([] WriteOnly<'_, [u8]>, |view| len: view.len(); write: view.slice(..).into(), only: true);

implement!([] BufferViewMut, |view| len: view.len(); write: view.slice(..).into(), only: true);

implement!([] QueueWriteBufferView, |view| len: view.len(); write: view.slice(..).into(), only: true);

implement!([] BufferView, |view| len: view.len(), read: view);

/// Does for another crate's structs what the derive does.
macro_rules! structs {
    ($($name:ident { $($index:literal $field:ident: $type:ty),* })*) => {$(
        impl GpuData for $name {
            const SHAPE: Shape =
                structure(stringify!($name), &[$(Field(stringify!($field), &<$type>::SHAPE, Placement::NATURAL)),*]);

            #[inline(always)]
            fn encode<R: Rule>(&self, out: Encoder<'_>) {
                let mut out = StructEncoder::<R, Self, { [$($index),*].len() }>::new(out, self);
                $(out.field::<$index>(&self.$field);)*
            }
        }

        impl GpuRead for $name {
            #[inline]
            fn decode<R: Rule>(input: Decoder<'_>) -> Result<Self, Error> {
                let input = StructDecoder::<R, Self, { [$($index),*].len() }>::new(input);
                Ok(Self { $($field: input.field::<$index, _>()?),* })
            }
        }
    )*};
}

structs! {
    DrawIndirectArgs { 0 vertex_count: u32, 1 instance_count: u32, 2 first_vertex: u32, 3 first_instance: u32 }
    DrawIndexedIndirectArgs {
        0 index_count: u32, 1 instance_count: u32, 2 first_index: u32, 3 base_vertex: i32, 4 first_instance: u32
    }
    DispatchIndirectArgs { 0 x: u32, 1 y: u32, 2 z: u32 }
}

macro_rules! same_names {
    ($($name:ident: $stored:ident $len:literal,)*) => {
        const fn format_of(format: VertexFormat) -> wgpu::VertexFormat {
            match format {
                $(VertexFormat::$name => wgpu::VertexFormat::$name,)*
                VertexFormat::Snorm10_10_10_2 => super::SNORM_10_10_10_2.expect("that format needs wgpu 31"),
            }
        }
    };
}

with_vertex_formats!(same_names);

/// # Panics
/// For `Snorm10_10_10_2` with wgpu 30, which lacks it.
impl From<VertexFormat> for wgpu::VertexFormat {
    fn from(format: VertexFormat) -> Self {
        format_of(format)
    }
}

const fn attribute_of(attribute: VertexAttribute) -> wgpu::VertexAttribute {
    wgpu::VertexAttribute {
        format: format_of(attribute.format),
        offset: attribute.offset as u64,
        shader_location: attribute.location,
    }
}

impl From<VertexAttribute> for wgpu::VertexAttribute {
    fn from(attribute: VertexAttribute) -> Self {
        attribute_of(attribute)
    }
}

/// The layout of a vertex buffer that holds a `V` for each vertex, or for each instance.
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub const fn vertex_buffer<V: crate::gpu::encode::vertex::Vertex>(
    step_mode: wgpu::VertexStepMode,
) -> wgpu::VertexBufferLayout<'static> {
    let attributes: &'static [wgpu::VertexAttribute; 64] = &const {
        let (mut all, mut index) =
            ([attribute_of(VertexAttribute::new("", 0, VertexFormat::Uint8, 0)); 64], 0);
        while index < V::ATTRIBUTES.len() {
            (all[index], index) = (attribute_of(V::ATTRIBUTES[index]), index + 1);
        }
        all
    };
    wgpu::VertexBufferLayout {
        array_stride: V::STRIDE as u64,
        step_mode,
        attributes: attributes.split_at(V::ATTRIBUTES.len()).0,
    }
}
