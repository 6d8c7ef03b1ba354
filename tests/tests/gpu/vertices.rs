//! Vertex attributes, and their check against a shader's inputs.

use rawbuf::gpu::{Generator, Shader, Vertex, VertexAttribute, VertexFormat};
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

const BUFFERS: [&[VertexAttribute]; 2] = [Point::ATTRIBUTES, Instance::ATTRIBUTES];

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

fn compiled(inputs: &str) -> Shader {
    let scratch = Scratch::default();
    scratch.write(
        "a.vert",
        format!(
            "#version 460\n#extension GL_ARB_gpu_shader_int64 : require\n{inputs}\nvoid main() {{}}"
        ),
    );
    scratch.run("glslangValidator -V a.vert -o a.spv");
    Shader::load(scratch.path("a.spv")).unwrap()
}

fn generated(shader: Shader, formats: &[(&str, VertexFormat)]) -> Result<String, String> {
    let mut generator = Generator::new();
    formats.iter().for_each(|(input, format)| _ = generator.vertex_format(*input, *format));
    let both = generator.shader(shader).rust().and_then(|rust| Ok(rust + &generator.c()?));
    Ok(both.map_err(|error| error.to_string())?.split_whitespace().collect::<Vec<_>>().join(" "))
}

#[test]
#[ignore = "needs glslangValidator"]
fn wide_and_shared_inputs_are_right_or_refused() {
    use VertexFormat::*;
    let doubles =
        compiled("layout(location = 0) in float weight; layout(location = 1) in dmat2x3 ends;");
    let check = |columns: [(u32, VertexFormat); 2]| {
        let columns =
            columns.map(|(location, format)| VertexAttribute::new("ends", location, format, 0));
        doubles
            .check_vertex_inputs(
                "main",
                &[&[VertexAttribute::new("weight", 0, Float32, 0)], &columns],
            )
            .is_ok()
    };
    let cases = [
        [(1, Float64x3), (3, Float64x3)],
        [(1, Float64x3), (2, Float64x3)],
        [(1, Float32x3), (3, Float32x3)],
        [(1, Float64x2), (3, Float64x3)],
    ];
    assert_eq!(cases.map(check), [true, false, false, false]);
    assert_mentions(
        &generated(doubles, &[]).unwrap(),
        &["pub _pad4: [u8; 4], #[vertex(location = 1)] pub ends: [[f64; 3]; 2]", ") == 56);"],
    );

    let handle = compiled("layout(location = 0) in uint64_t handle;");
    assert!(
        handle
            .check_vertex_inputs("main", &[&[VertexAttribute::new("handle", 0, Uint32x2, 0)]])
            .is_err()
    );
    assert_mentions(&generated(handle, &[]).unwrap_err(), &["`AInput.handle`", "64-bit integers"]);

    let shared = "layout(location = 0) in vec3 at; layout(location = 0, component = 3) in float size; layout(location = 1, component = 1) in vec2 uv;";
    assert_mentions(
        &generated(compiled(shared), &[]).unwrap(),
        &["pub at_size: [f32; 4]", "pub uv: [f32; 3]"],
    );
}

#[test]
#[ignore = "needs spirv-as"]
fn the_members_of_a_struct_are_inputs() {
    let scratch = Scratch::default();
    let source = r#"OpEntryPoint Vertex %main "main" %in; OpMemberName %Pair 0 "turn"; OpMemberName %Pair 1 "tint"; OpDecorate %in Location 2;
        %f = OpTypeFloat 32; %v = OpTypeVector %f 2; %m = OpTypeMatrix %v 2; %Pair = OpTypeStruct %m %f; %p = OpTypePointer Input %Pair; %in = OpVariable %p Input"#;
    scratch.write("a.spvasm", source.replace(';', "\n"));
    scratch.run("spirv-as a.spvasm -o a.spv");
    let shader = Shader::load(scratch.path("a.spv")).unwrap();
    assert!(shader.check_vertex_inputs("main", &[]).is_err());
    assert_mentions(
        &generated(shader, &[]).unwrap(),
        &["location = 2)] pub turn: [[f32; 2]; 2], #[vertex(location = 4)] pub tint: f32"],
    );
}

#[test]
fn generated_vertices_take_their_formats_or_the_layout_of_their_storage() {
    use VertexFormat::*;
    let draw = "struct Spark { @location(0) at: vec3f, @location(1) speed: vec3f, @location(2) age: f32, @location(3) uv: vec2f }
        @vertex fn draw(spark: Spark) -> @builtin(position) vec4f { return vec4f(); }";
    let shader = |more: &str| Shader::from_wgsl(&format!("{draw}{more}")).unwrap();
    let formats = [
        ("speed", Snorm8x4),
        ("Spark.speed", Snorm16x4),
        ("age", Unorm8),
        ("uv", "float16x2".parse().unwrap()),
    ];
    assert_mentions(
        &generated(shader(""), &formats).unwrap(),
        &[
            "format = Snorm16x4)] pub speed: [i16; 4]",
            "pub age: u8, #[vertex(skip)] pub _pad21: [u8; 3]",
            "uint16_t uv[2];",
            ") == 28);",
        ],
    );
    assert_mentions(
        &generated(shader(""), &[("sped", Snorm8x4)]).unwrap_err(),
        &["`sped`", "speed"],
    );
    assert_mentions(
        &generated(shader(""), &[("age", Uint8)]).unwrap_err(),
        &["`Spark.age` cannot be Uint8"],
    );

    let stored = || shader("@group(0) @binding(0) var<storage, read_write> sparks: array<Spark>;");
    assert_mentions(
        &generated(stored(), &[]).unwrap(),
        &[
            "pub struct SparkVertex",
            "pub _pad12: [u8; 4]",
            "pub uv: [f32; 2], #[vertex(skip)] pub _pad40: [u8; 8]",
        ],
    );
    assert_mentions(&generated(stored(), &formats).unwrap_err(), &["also stored"]);
}
