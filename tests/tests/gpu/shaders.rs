//! Rust types against shaders, and printed declarations against real compilers.

use rawbuf::gpu::*;
use rawbuf_tests::blocks::{blocks, build};
use rawbuf_tests::{Scratch, assert_mentions};

#[derive(GpuData)]
struct Light {
    color: Vector<f32, 3>,
    range: f32,
}

fn wgsl(declarations: &str) -> Layout {
    let source = format!(
        "struct Light {{ color: vec3f, range: f32 }}\n{declarations}\n@group(0) @binding(0) var<storage> block: Scene;"
    );
    Shader::from_wgsl(&source).unwrap().block("Scene").unwrap().layout.clone()
}

#[test]
fn a_check_names_the_first_member_that_differs() {
    #[derive(GpuData)]
    struct Scene {
        base_gain: f32,
        bias: f32,
        lit: bool,
        lights: [Light; 2],
    }
    let check = |members: &str| {
        wgsl(&format!("struct Other {{ color: vec3f, range: i32 }} struct Scene {{ {members} }}"))
            .check::<Wgsl, Scene>()
    };
    check("baseGain: f32, offset: f32, lit: u32, _pad0: u32, lights: array<Light, 2>").unwrap();
    check("a: f32, b: f32, c: u32, d: array<Light>").unwrap();
    for (members, message) in [
        (
            "a: f32, bias: vec2f, lit: u32",
            "`Scene.bias` differs: Rust has f32 at offset 4, and the shader has vec2<f32> at offset 8",
        ),
        (
            "bias: f32, baseGain: f32, lit: u32",
            "`Scene.base_gain` differs: Rust has f32 at offset 0, and the shader has f32 at offset 4",
        ),
        (
            "a: f32, b: f32, c: u32, d: array<Other, 2>",
            "`Scene.lights[0].range` differs: Rust has f32 at offset 28, and the shader has i32",
        ),
        ("a: f32, b: f32, c: u32, d: array<Light, 3>", "[Light; 3] at offset 16 with stride 16"),
        (
            "a: f32, b: f32",
            "`Scene.lit` differs: Rust has bool at offset 8, and the shader has nothing",
        ),
        (
            "a: f32, b: f32, c: u32, d: array<Light, 2>, more: f32",
            "`Scene.more` differs: Rust has nothing",
        ),
    ] {
        assert_mentions(&check(members).unwrap_err().to_string(), &[message]);
    }
    wgsl("struct Scene { lights: array<Light> }").check::<Wgsl, [Light]>().unwrap();
    #[derive(GpuData)]
    struct Short {
        a: f32,
        c: Vector<f32, 4>,
    }
    let short = |members: &str| {
        wgsl(&format!("struct Scene {{ {members} }}"))
            .check::<Wgsl, Short>()
            .unwrap_err()
            .to_string()
    };
    assert_mentions(&short("a: f32, b: f32, c: vec4f"), &["`Short.b` differs: Rust has nothing"]);
    assert_mentions(&short("a: f32, c: vec4f, _pad: f32"), &["32 bytes", "makes it 48"]);
    wgsl("struct Scene { light: Light }").check::<Wgsl, Light>().unwrap();
    assert_mentions(
        &wgsl("struct Scene { x: array<f32, 2> }")
            .check::<Std140, [f32; 2]>()
            .unwrap_err()
            .to_string(),
        &["stride 16", "stride 4"],
    );
}

#[test]
fn declarations_read_well() {
    #[derive(GpuData)]
    struct Object {
        world: Matrix<f32, 4, 3>,
        #[gpu(align = 32)]
        filter: bool,
        lights: [Light; 2],
    }
    let print =
        |layout: Result<Layout, _>| layout.and_then(|layout| layout.declaration(3)).unwrap();
    assert_eq!(
        print(Layout::of::<Std140, Object>()),
        "struct Light {\n    vec3 color;\n    float range;\n};\n\n\
         layout(std140, binding = 3) uniform Object {\n    mat4x3 world;\n    bool filter_;\n    Light lights[2];\n} object;\n"
    );
    assert_mentions(
        &print(Layout::of::<Hlsl, Object>()),
        &["cbuffer Object : register(b3) {\n    column_major float3x4 world;"],
    );
    assert_mentions(
        &print(Layout::of::<WgslUniform, Object>()),
        &["lights: array<Light, 2>,", "@binding(3) var<uniform> object: Object;"],
    );
}

/// A struct with what the 300 blocks lack: row-major matrices, placements and run-time arrays.
fn random_struct(
    random: &mut fastrand::Rng,
    rule: RuleKind,
    depth: usize,
    row_major: bool,
) -> Result<Layout, LayoutError> {
    use ScalarType::*;
    let mut builder = Layout::builder(rule, "Random");
    let names = ["filter", "input", "sample", "type", "mat3", "value"];
    let count = random.usize(1..names.len());
    for (index, name) in names.into_iter().take(count).enumerate() {
        let row_major = if depth == 0 { random.bool() } else { row_major };
        let (float, any) = (
            random.choice([F32, F32, F64, F16]).unwrap(),
            random.choice([F32, I32, U32, Bool, F64, F16]).unwrap(),
        );
        let [first, second] = [random.usize(2..=4), random.usize(2..=4)];
        let mut member = match random.u8(..if depth < 2 { 6 } else { 5 }) {
            0 | 1 => Layout::scalar(rule, any),
            2 | 3 => Layout::vector(rule, any, first),
            4 if row_major => Layout::row_matrix(rule, float, first, second),
            4 => Layout::matrix(rule, float, first, second),
            _ => random_struct(random, rule, depth + 1, row_major),
        }?;
        while random.u8(..4) == 0 {
            member = member.array(random.usize(1..4))?;
        }
        if depth == 0 && index + 1 == count && random.u8(..4) == 0 {
            member = member.runtime_array()?;
        }
        let placement = match random.u8(..10) {
            0 => Placement::NATURAL.align(1 << random.u8(..7)),
            1 => Placement::NATURAL.size(member.size() + 4 * random.usize(..12)),
            2 if index == 0 => Placement::NATURAL.offset(32),
            _ => Placement::NATURAL,
        };
        builder = builder.member_at(name, member, placement);
    }
    builder.build()
}

fn samples(rule: RuleKind, each: usize) -> Vec<Layout> {
    let mut random = fastrand::Rng::with_seed(4);
    let random =
        std::iter::repeat_with(|| random_struct(&mut random, rule, 0, false)).flatten().take(each);
    blocks().iter().flat_map(|block| build(rule, &block.ty)).take(each).chain(random).collect()
}

#[test]
fn naga_agrees_with_printed_wgsl() {
    for layout in
        [RuleKind::Wgsl, RuleKind::WgslUniform].into_iter().flat_map(|rule| samples(rule, 300))
    {
        let source = layout.declaration(0).unwrap();
        let checked = Shader::from_wgsl(&source)
            .and_then(|shader| shader.blocks()[0].layout.check_layout(&layout));
        assert_eq!(checked, Ok(()), "{source}");
    }
}

#[test]
#[ignore = "needs glslangValidator"]
fn glslang_agrees_with_printed_glsl() {
    let scratch = Scratch::default();
    for layout in [RuleKind::Std140, RuleKind::Std430, RuleKind::Scalar]
        .into_iter()
        .flat_map(|rule| samples(rule, 25))
    {
        let source = layout.declaration(0).unwrap();
        scratch.write("a.comp", format!("#version 450\n{source}void main() {{}}"));
        scratch.run("glslangValidator -V a.comp -o a.spv || { cat a.comp; false; }");
        assert_eq!(
            Shader::load(scratch.path("a.spv")).unwrap().blocks()[0].layout.check_layout(&layout),
            Ok(()),
            "{source}"
        );
    }
}

/// glslang's HLSL offsets are not Direct3D's, so this shows only that the text compiles.
#[test]
#[ignore = "needs glslangValidator"]
fn glslang_compiles_printed_hlsl() {
    let scratch = Scratch::default();
    for layout in samples(RuleKind::Hlsl, 30) {
        scratch.write(
            "a.hlsl",
            layout.declaration(0).unwrap() + "[numthreads(1, 1, 1)] void main() {}",
        );
        scratch.run("glslangValidator -D -V -S comp -e main --hlsl-enable-16bit-types a.hlsl -o a.spv || { cat a.hlsl; false; }");
    }
}

#[test]
#[ignore = "needs glslangValidator"]
fn spirv_blocks_of_every_kind() {
    #[derive(GpuData)]
    struct Scene<World> {
        rotation: Matrix<f32, 2, 2>,
        world: World,
        lit: bool,
        lights: [Light; 2],
    }
    let scratch = Scratch::default();
    scratch.run("glslangValidator -V blocks.comp -o blocks.spv");
    let bytes = scratch.read("blocks.spv");
    let swapped: Vec<u8> = bytes.chunks(4).flat_map(|word| word.iter().rev().copied()).collect();
    for shader in [&bytes, &swapped].map(|bytes| Shader::from_spirv(bytes).unwrap()) {
        let [scene, clouds, push] =
            ["scene", "Points", "Push"].map(|name| shader.block(name).unwrap());
        assert_eq!(
            [scene, clouds, push].map(|block| (block.space, block.binding)),
            [
                (Space::Uniform, Some((1, 2))),
                (Space::Storage, Some((0, 0))),
                (Space::PushConstant, None)
            ]
        );
        scene.layout.check::<Std140, Scene<RowMatrix<f32, 4, 3>>>().unwrap();
        assert_mentions(
            &scene.layout.check::<Std140, Scene<Matrix<f32, 4, 3>>>().unwrap_err().to_string(),
            &["Scene.world", "row-major"],
        );
        clouds.layout.check::<Scalar, [Vector<f32, 3>]>().unwrap();
        assert_eq!(push.layout.find("gain").unwrap().0, 8);
        assert_mentions(&shader.block("scena").unwrap_err().to_string(), &["nearest is `scene`"]);
        let material = ConstantBuffer::<Std140>::new(scene.layout.clone()).unwrap();
        assert_eq!(material.parameter::<Light>("lights[1]").unwrap().offset(), 112);
    }
}

#[test]
#[ignore = "needs glslangValidator"]
fn matrices_from_hlsl_read_as_they_were_declared() {
    #[derive(GpuData)]
    struct Transforms<World>(World, RowMatrix<f32, 4, 3>);
    let scratch = Scratch::default();
    let declaration =
        Layout::of::<Hlsl, Transforms<Matrix<f32, 4, 3>>>().unwrap().declaration(0).unwrap();
    scratch.write("a.hlsl", declaration + "float4 main() : SV_Target { return _0[0] + _1[0]; }");
    scratch.run("glslangValidator -D -V -S frag -e main a.hlsl -o a.spv");
    let layout = Shader::load(scratch.path("a.spv")).unwrap().blocks()[0].layout.clone();
    layout.check::<Hlsl, Transforms<Matrix<f32, 4, 3>>>().unwrap();
    assert!(layout.check::<Hlsl, Transforms<RowMatrix<f32, 3, 4>>>().is_err());
}

#[test]
fn a_spirv_struct_that_holds_itself_is_refused() {
    let module: [u32; 21] = [
        0x0723_0203,
        0x10000,
        0,
        9,
        0, // header
        5 << 16 | 72,
        1,
        0,
        35,
        0, // OpMemberDecorate %1 0 Offset 0
        3 << 16 | 30,
        1,
        1, // %1 = OpTypeStruct %1
        4 << 16 | 32,
        2,
        2,
        1, // %2 = OpTypePointer Uniform %1
        4 << 16 | 59,
        2,
        3,
        2, // %3 = OpVariable %2 Uniform
    ];
    assert_eq!(
        Shader::from_spirv(&module.map(u32::to_le_bytes).concat()).unwrap_err().kind(),
        LayoutErrorKind::Limit
    );
}

#[test]
fn a_module_of_either_naga_gives_the_layouts_of_its_source() {
    let source = "struct Light { range: f32, color: vec3f }
        @group(1) @binding(2) var<storage> lights: array<Light, 3>;";
    for shader in [
        Shader::try_from(&naga::front::wgsl::parse_str(source).unwrap()),
        Shader::try_from(&naga_30::front::wgsl::parse_str(source).unwrap()),
    ] {
        let block = shader.unwrap().block("lights").unwrap().clone();
        assert_eq!((block.binding, block.layout.find("[2].color").unwrap().0), (Some((1, 2)), 80));
    }
}

#[test]
fn an_error_has_its_file_and_position_as_fields() {
    let folder = tempfile::tempdir().unwrap();
    let (broken, missing) = (folder.path().join("7.wgsl"), folder.path().join("none.wgsl"));
    std::fs::write(&broken, "\n  strukt A {}").unwrap();
    let [at, nowhere] = [&broken, &missing].map(|path| Shader::load(path).unwrap_err());
    assert_eq!((at.file(), at.position()), (Some(&*broken), Some((2, 3))));
    assert_eq!((nowhere.file(), nowhere.position()), (Some(&*missing), None));
    assert!(at.to_string().starts_with(&format!("{}:2:3: ", broken.display())));
}
