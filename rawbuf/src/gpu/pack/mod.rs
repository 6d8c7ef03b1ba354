//! Copies that convert: numbers, vertices, bones and texels into the GPU's formats, and back.

pub(super) mod bones;
pub(super) mod packing;
pub(super) mod slices;
pub(super) mod texel_format;
mod texels;
pub(super) mod texture_layout;
pub(super) mod textures;
pub(super) mod vertex_array;
pub(super) mod vertices;

#[cfg(feature = "wgpu")]
#[path = "wgpu"]
mod wgpu_31 {
    use ::wgpu;
    mod textures;
}

#[cfg(feature = "wgpu-30")]
#[path = "wgpu"]
#[allow(clippy::duplicate_mod)]
mod wgpu_30 {
    use ::wgpu_30 as wgpu;
    mod textures;
}
