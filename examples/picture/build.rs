//! Generates the shader's types.

#[cfg(feature = "wgpu")]
fn main() -> Result<(), rawbuf::gpu::LayoutError> {
    use rawbuf::gpu::{Generator, Shader};

    Generator::new()
        .wgpu(true)
        .shader(Shader::load("src/lamps.wgsl")?)
        .build("shaders.rs")
        .map(drop)
}

#[cfg(not(feature = "wgpu"))]
fn main() {}
