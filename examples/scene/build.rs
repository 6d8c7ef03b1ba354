//! Generates the shader's types, and has the kernel's promises checked after the link.

use rawbuf::gpu::{Generator, LayoutError, Math, Shader, VertexFormat};

fn main() -> Result<(), LayoutError> {
    rawbuf_patcher::Build::new().after_link();
    Generator::new()
        .shader(Shader::load("src/scene.wgsl")?)
        .math(Math::Glam)
        .wgpu(cfg!(feature = "wgpu"))
        .vertex_format("normal", VertexFormat::Snorm16x4)
        .vertex_format("uv", VertexFormat::Float16x2)
        .vertex_format("color", VertexFormat::Unorm8x4)
        .build("shaders.rs")
        .map(drop)
}
