//! Other crates' types, each behind its feature. One file serves every version of a crate.
#![allow(clippy::duplicate_mod)]

#[cfg(any(feature = "glam", feature = "glam-0-33", feature = "mint", feature = "nalgebra"))]
mod laid_out_as;
#[cfg(feature = "mint")]
mod mint;
#[cfg(feature = "nalgebra")]
mod nalgebra;

#[cfg(feature = "glam")]
#[path = "."]
mod glam_0_34 {
    use ::glam;
    #[path = "glam.rs"]
    mod types;
}

#[cfg(feature = "glam-0-33")]
#[path = "."]
mod glam_0_33 {
    use ::glam_0_33 as glam;
    #[path = "glam.rs"]
    mod types;
}

#[cfg(feature = "wgpu")]
#[path = "."]
pub(in crate::gpu) mod wgpu_31 {
    use ::wgpu;
    const SNORM_10_10_10_2: Option<wgpu::VertexFormat> = Some(wgpu::VertexFormat::Snorm10_10_10_2);
    #[path = "wgpu.rs"]
    pub(in crate::gpu) mod types;
}

#[cfg(feature = "wgpu-30")]
#[path = "."]
pub(in crate::gpu) mod wgpu_30 {
    use ::wgpu_30 as wgpu;
    const SNORM_10_10_10_2: Option<wgpu::VertexFormat> = None;
    #[path = "wgpu.rs"]
    pub(in crate::gpu) mod types;
}
