//! Shaders as compilers write them.

use rawbuf::gpu::*;
use rawbuf_tests::blocks::{blocks, build_named};
use rawbuf_tests::{Scratch, assert_mentions, tool};

fn glslang(name: &str, source: &str) -> Shader {
    let scratch = Scratch::default();
    scratch.write(name, source);
    scratch.run(&format!("glslangValidator -V --target-env vulkan1.2 -e main {name} -o a.spv"));
    Shader::load(scratch.path("a.spv")).unwrap()
}

fn slang(release: &str, target: &str, flags: &str, source: &str) -> Shader {
    let (scratch, slangc) = (Scratch::default(), tool(release).join("slangc"));
    scratch.write("a.slang", source);
    scratch.run(&format!(
        "'{}' a.slang -target {target} -entry main -stage compute {flags} > compiled",
        slangc.display()
    ));
    Shader::load(scratch.path("compiled")).unwrap()
}

#[derive(GpuData)]
struct Lamp {
    color: Vector<f32, 3>,
    reach: f32,
}

#[derive(GpuData)]
struct Scene {
    view: Matrix<f32, 4, 4>,
    bones: [Matrix<f32, 4, 4>; 2],
    lamps: [Lamp; 3],
    lit: bool,
}

const SCENE: &str = "struct Lamp { float3 color; float reach; };
    struct Scene { float4x4 view; float4x4 bones[2]; Lamp lamps[3]; bool lit; };
    ConstantBuffer<Scene> scene; RWStructuredBuffer<float4> results;
    [numthreads(1, 1, 1)] void main() { results[0] = scene.view[0] + scene.bones[1][2] + scene.lamps[2].color.xyzz + (scene.lit ? 1 : 0); }";

#[test]
#[ignore = "needs Slang and glslangValidator"]
fn a_member_has_one_path_from_every_compiler() {
    let flag = "-matrix-layout-column-major";
    let mut shaders = vec![glslang("a.comp.hlsl", SCENE)];
    for release in ["slang", "old-slang"] {
        shaders.extend(["spirv", "wgsl"].map(|target| slang(release, target, flag, SCENE)));
    }
    for (index, shader) in shaders.iter().enumerate() {
        let scene = &shader.block("scene").unwrap().layout;
        assert_eq!(scene.check::<Std140, Scene>(), Ok(()), "{index}");
        assert_eq!(scene.find("lamps[2].color").unwrap().0, 224, "{index}");
        assert_eq!(
            shader.block("results").unwrap().layout.check::<Std430, [Vector<f32, 4>]>(),
            Ok(()),
            "{index}"
        );
    }
}

#[test]
#[ignore = "needs Slang"]
fn slang_agrees_with_the_rule_for_structured_buffers() {
    let mut names = 0..;
    let layouts: Vec<Layout> = blocks()
        .iter()
        .flat_map(|block| {
            build_named(RuleKind::Structured, &block.ty, &mut |_| names.next().unwrap())
        })
        .collect();
    // Slang's C layout has a `bool` of one byte, and Direct3D's of four.
    let layouts: Vec<Layout> = layouts
        .into_iter()
        .filter(|layout| !layout.declaration(0).unwrap().contains("bool"))
        .collect();
    assert!(layouts.len() > 150);
    let mut source: String =
        (0..).zip(&layouts).map(|(binding, layout)| layout.declaration(binding).unwrap()).collect();
    let uses: String = layouts
        .iter()
        .map(|layout| {
            format!("{layout}.GetDimensions(count, stride); results[count] = 1;")
                .replace("Block", "block")
        })
        .collect();
    source += &format!(
        "RWStructuredBuffer<uint> results; [numthreads(1, 1, 1)] void main() {{ uint count, stride; {uses} }}"
    );
    let shader = slang("slang", "spirv", "-fvk-use-c-layout -matrix-layout-column-major", &source);
    for layout in layouts {
        let block = shader.block(&layout.to_string().to_lowercase()).unwrap();
        assert_eq!(block.layout.check_layout(&layout.runtime_array().unwrap()), Ok(()));
    }
}

#[test]
#[ignore = "needs glslangValidator"]
fn computed_lengths_addresses_and_records_are_read() {
    let shader = glslang(
        "a.rchit",
        "#version 460
        #extension GL_EXT_ray_tracing : require
        #extension GL_EXT_buffer_reference : require
        layout(constant_id = 0) const int LEVELS = 3;
        layout(buffer_reference, std430) buffer Mesh { vec3 center; float radius; };
        layout(shaderRecordEXT, std430) buffer Record { Mesh mesh; float weights[(LEVELS << 1) - 1]; } record;
        layout(location = 0) rayPayloadInEXT float result;
        void main() { result = record.weights[0] * record.mesh.radius; }",
    );
    #[derive(GpuData)]
    struct Record(u64, [f32; 5]);
    let [record, mesh] = ["record", "Mesh"].map(|name| shader.block(name).unwrap());
    assert_eq!((record.space, mesh.space), (Space::ShaderRecord, Space::Address));
    record.layout.check::<Std430, Record>().unwrap();
    mesh.layout.check::<Std430, Lamp>().unwrap();
}

#[test]
fn one_unreadable_block_hides_no_other() {
    let shader = Shader::from_wgsl(
        "struct Unused { color: vec3f, reach: f32 }
        @group(0) @binding(0) var<storage> huge: array<vec4f, 100000000>;
        @group(0) @binding(1) var<uniform> tint: vec4f;",
    )
    .unwrap();
    assert_eq!((shader.blocks().len(), shader.unreadable().count()), (1, 1));
    assert_eq!(shader.block("huge").unwrap_err().kind(), LayoutErrorKind::Limit);
    shader.struct_layout("Unused").unwrap().check::<Wgsl, Lamp>().unwrap();
}

#[test]
fn an_extension_that_naga_lacks_is_a_warning() {
    let warnings = |source: &str| Shader::from_wgsl(source).unwrap().warnings().collect::<String>();
    assert_mentions(
        &warnings("enable something_new; @group(0) @binding(0) var<storage> a: u32;"),
        &["something_new"],
    );
}

#[test]
fn a_shader_with_imports_says_so() {
    for (source, feature) in
        [("#import a::b\nfn f() {}", "`naga-oil`"), ("import a::b;\nfn f() {}", "`wesl`")]
    {
        assert_mentions(
            &Shader::from_wgsl(source).unwrap_err().to_string(),
            &["it has imports", feature],
        );
    }
}

#[test]
fn small_shaders_that_expand_without_bound_are_refused() {
    let doubling = |keyword: &str| {
        (1..40)
            .map(|level| format!("{keyword} a{level} = array(a{0}, a{0});", level - 1))
            .collect::<String>()
    };
    for source in [
        format!("const a0 = 1.0; {} fn f() {{ var x = a39; }}", doubling("const")),
        format!("fn f() {{ const a0 = 1.0; {} var x = a39; }}", doubling("const")),
        format!("fn f() {{ let a0 = 1.0; {} var x = a39; }}", doubling("let")),
    ] {
        assert!(Shader::from_wgsl(&source).is_err(), "{source}");
    }
}

#[test]
#[ignore = "needs glslangValidator"]
fn declarations_hide_no_name_of_the_language() {
    #[derive(GpuData)]
    struct Texture {
        superp: f32,
        row_major: f32,
    }
    let declaration = Layout::of::<Std430, Texture>()
        .unwrap()
        .declaration_in(2, 5, ShaderAccess::ReadWrite)
        .unwrap();
    let main = "layout(binding = 0) uniform sampler2D image; void main() { texture_.superp_ = texture(image, vec2(0)).x; }";
    let shader = glslang("a.frag", &format!("#version 450\n{declaration}{main}"));
    assert_eq!(shader.blocks()[0].binding, Some((2, 5)));
}
