//! One object's constants, 208 bytes under std140, as each crate has its users write them.

use bytemuck::{Pod, Zeroable};
use crevice::std140::AsStd140;
use glam::{Mat3, Mat4, Vec3, Vec4};
use rawbuf::gpu::GpuData;

pub const STRIDE: usize = 256;

#[derive(Clone, GpuData, encase::ShaderType)]
pub struct Uniform {
    world: Mat4,
    previous: Mat4,
    normal: Mat3,
    tint: Vec3,
    roughness: f32,
    emission: Vec4,
}

#[derive(AsStd140)]
pub struct CreviceUniform {
    world: mint::ColumnMatrix4<f32>,
    previous: mint::ColumnMatrix4<f32>,
    normal: mint::ColumnMatrix3<f32>,
    tint: mint::Vector3<f32>,
    roughness: f32,
    emission: mint::Vector4<f32>,
}

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(C)]
pub struct PaddedUniform {
    world: [f32; 16],
    previous: [f32; 16],
    normal: [[f32; 4]; 3],
    tint: [f32; 3],
    roughness: f32,
    emission: [f32; 4],
}

impl Uniform {
    pub fn new(number: &mut impl FnMut() -> f32) -> Self {
        Self {
            world: Mat4::from_cols_array(&[(); 16].map(|()| number())),
            previous: Mat4::from_cols_array(&[(); 16].map(|()| number())),
            normal: Mat3::from_cols_array(&[(); 9].map(|()| number())),
            tint: [(); 3].map(|()| number()).into(),
            roughness: number(),
            emission: [(); 4].map(|()| number()).into(),
        }
    }

    #[inline(always)]
    pub fn padded(&self) -> PaddedUniform {
        PaddedUniform {
            world: self.world.to_cols_array(),
            previous: self.previous.to_cols_array(),
            normal: self.normal.to_cols_array_2d().map(|[x, y, z]| [x, y, z, 0.0]),
            tint: self.tint.into(),
            roughness: self.roughness,
            emission: self.emission.into(),
        }
    }

    pub fn for_crevice(&self) -> CreviceUniform {
        CreviceUniform {
            world: self.world.into(),
            previous: self.previous.into(),
            normal: self.normal.into(),
            tint: self.tint.into(),
            roughness: self.roughness,
            emission: self.emission.into(),
        }
    }
}

/// Puts each item's bytes at the start of its slot.
#[inline(always)]
pub fn copy_each<T, P: Pod>(
    bytes: &mut [u8],
    stride: usize,
    items: &[T],
    convert: impl Fn(&T) -> P,
) {
    for (slot, item) in bytes.chunks_exact_mut(stride).zip(items) {
        slot[..size_of::<P>()].copy_from_slice(bytemuck::bytes_of(&convert(item)));
    }
}
