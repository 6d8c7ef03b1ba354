//! Vertex attributes, and their check against a shader's inputs.

use rawbuf::gpu::{Shader, Vertex, VertexFormat};
use rawbuf_tests::{Scratch, assert_mentions};

#[derive(Vertex)]
#[repr(C)]
struct Point {
    position: glam::Vec3,
    #[vertex(format = Unorm10_10_10_2)]
    normal: u32,
    #[vertex(skip)]
    _owner: u32,
    bones: [u16; 4],
}

#[derive(Vertex)]
#[repr(C)]
struct Instance {
    #[vertex(location = 3)]
    world: glam::Mat2,
    #[vertex(format = Unorm8x4)]
    color: [u8; 4],
}

const BUFFERS: [&[rawbuf::gpu::VertexAttribute]; 2] = [Point::ATTRIBUTES, Instance::ATTRIBUTES];

#[test]
fn attributes_follow_the_memory_layout() {
    use VertexFormat::*;
    let all: Vec<_> =
        BUFFERS.concat().iter().map(|it| (it.location, it.format, it.offset)).collect();
    assert_eq!(
        all,
        [
            (0, Float32x3, 0),
            (1, Unorm10_10_10_2, 12),
            (2, Uint16x4, 20),
            (3, Float32x2, 0),
            (4, Float32x2, 8),
            (5, Unorm8x4, 16)
        ]
    );
    assert_eq!(Point::STRIDE, 28);
}

#[test]
fn inputs_need_an_attribute_of_their_kind_at_their_location() {
    let check = |inputs: &str| {
        let source = format!(
            "struct In {{ {inputs} }} @vertex fn draw(v: In, @builtin(vertex_index) i: u32) -> @builtin(position) vec4f {{ return vec4f(); }}"
        );
        Shader::from_wgsl(&source)
            .unwrap()
            .check_vertex_inputs("draw", &BUFFERS)
            .map_err(|error| error.to_string())
    };
    check("@location(0) position: vec4f, @location(2) bones: vec4u, @location(5) tint: vec3f")
        .unwrap();
    assert_mentions(&check("@location(2) bones: vec4f").unwrap_err(), &["bones", "Uint16x4"]);
    assert_mentions(&check("@location(7) uv: vec2f").unwrap_err(), &["uv", "7"]);
    assert_mentions(&check("@location(0) normal: vec3f").unwrap_err(), &["normal", "0", "1"]);
}

#[test]
#[ignore = "needs glslangValidator"]
fn a_matrix_input_takes_a_location_for_each_column() {
    let scratch = Scratch::default();
    scratch.write("a.vert", "#version 450\nlayout(location = 3) in mat2 world; void main() { gl_Position = world[gl_VertexIndex].xyxy; }");
    scratch.run("glslangValidator -V a.vert -o a.spv");
    let shader = Shader::load(scratch.path("a.spv")).unwrap();
    shader.check_vertex_inputs("main", &BUFFERS).unwrap();
    assert!(shader.check_vertex_inputs("main", &[&Instance::ATTRIBUTES[..1]]).is_err());
    assert_mentions(
        &shader.check_vertex_inputs("mane", &BUFFERS).unwrap_err().to_string(),
        &["`main`"],
    );
}
