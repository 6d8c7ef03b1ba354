//! Random shaders' resources: naga must agree on their stages, and wgpu must accept their generated layouts.

use rawbuf::gpu::{Generator, Shader, Stage};
use rawbuf_tests::{Scratch, assert_mentions, output, packages_folder, succeed, text};

/// The declarations of one or two resources, and a float that reads them. `@` stands for a place, and `#` for a number.
const RESOURCES: [(&str, &str); 13] = [
    ("@ var<uniform> r#: mat3x3f;", "r#[2].z"),
    ("@ var<storage> r#: array<vec3f>;", "r#[0].x"),
    ("@ var<storage> r#: Tail;", "f32(arrayLength(&r#.rest))"),
    ("@ var r#: texture_2d<f32>;", "textureLoad(r#, vec2u(), 0).x"),
    ("@ var r#: texture_1d<u32>;", "f32(textureDimensions(r#))"),
    ("@ var r#: texture_multisampled_2d<f32>;", "textureLoad(r#, vec2u(), 0).x"),
    ("@ var r#: texture_storage_2d_array<r32float, read>;", "textureLoad(r#, vec2u(), 0).x"),
    ("@ var r#: texture_3d<f32>; @ var s#: sampler;", "textureSampleLevel(r#, s#, vec3f(), 0.0).x"),
    ("@ var r#: texture_2d<f32>; @ var s#: sampler;", "sampled(r#, s#)"),
    ("@ var r#: texture_2d<i32>; @ var s#: sampler;", "f32(textureGather(0, r#, s#, vec2f()).x)"),
    ("@ var r#: texture_depth_2d; @ var s#: sampler;", "textureSampleLevel(r#, s#, vec2f(), 0)"),
    (
        "@ var r#: texture_depth_cube; @ var s#: sampler_comparison;",
        "textureSampleCompareLevel(r#, s#, vec3f(), 0.5)",
    ),
    (
        "@ var r#: texture_cube_array<f32>; @ var s#: sampler;",
        "textureSampleLevel(r#, s#, vec3f(), 0, 0.0).x",
    ),
];

const PROGRAM: &str = r#"include!("shaders.rs");
fn main() {
    let instance = wgpu::Instance::new(wgpu::InstanceDescriptor::new_without_display_handle());
    let adapter = pollster::block_on(instance.request_adapter(&Default::default())).unwrap();
    let (device, _) = &pollster::block_on(adapter.request_device(&Default::default())).unwrap();
    for (source, layout) in [SHADERS] {
        let module = &device.create_shader_module(wgpu::ShaderModuleDescriptor { label: None, source: wgpu::ShaderSource::Wgsl(source.into()) });
        let (label, layout, entry_point, cache) = (None, Some(&layout), None, None);
        _ = device.create_compute_pipeline(&wgpu::ComputePipelineDescriptor { label, layout, module, entry_point, compilation_options: Default::default(), cache });
        let targets = &[Some(wgpu::TextureFormat::Rgba8Unorm.into())];
        _ = device.create_render_pipeline(&wgpu::RenderPipelineDescriptor {
            vertex: wgpu::VertexState { module, entry_point, compilation_options: Default::default(), buffers: &[] },
            fragment: Some(wgpu::FragmentState { module, entry_point, compilation_options: Default::default(), targets }),
            primitive: Default::default(), depth_stencil: None, multisample: Default::default(), multiview_mask: None, label, layout, cache,
        });
        print!("made ");
    }
}"#;

/// Each function reads some resources, and calls some of the functions before it.
fn random_shader(seed: u64) -> String {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut source = String::from(
        "struct Tail { first: f32, rest: array<vec2f> } var<private> kept: f32;
        fn sampled(image: texture_2d<f32>, how: sampler) -> f32 { return textureSampleLevel(image, how, vec2f(), 0.0).x; }\n",
    );
    let (mut terms, mut binding) = (Vec::new(), 0);
    for index in 0..4 {
        let (declaration, reading) = random.choice(RESOURCES).unwrap();
        for part in declaration.replace('#', &index.to_string()).split('@').skip(1) {
            binding += random.u32(1..4);
            source += &format!("@group({}) @binding({binding}){part}\n", random.u32(..4));
        }
        terms.push(reading.replace('#', &index.to_string()));
    }
    let mut sum = |terms: &[String]| {
        String::from_iter(
            terms.iter().filter(|_| random.u8(..3) == 0).map(|term| format!(" + {term}")),
        )
    };
    for index in 0..3 {
        source += &format!(
            "fn f{index}() -> f32 {{ for (;;) {{ if kept < 1 {{ return kept{}; }} break; }} return 0; }}\n",
            sum(&terms)
        );
        terms.push(format!("f{index}()"));
    }
    let [vertex, fragment, compute] = [(); 3].map(|()| sum(&terms));
    source
        + &format!(
            "@vertex fn v() -> @builtin(position) vec4f {{ return vec4f(kept{vertex}); }}
        @fragment fn f() -> @location(0) vec4f {{ return vec4f(kept{fragment}); }}
        @compute @workgroup_size(1) fn c() {{ kept = kept{compute}; }}"
        )
}

#[test]
#[ignore = "runs with the other tests of this program"]
fn naga_finds_each_resource_in_the_same_stages() {
    for source in (0..300).map(random_shader) {
        let module = naga::front::wgsl::parse_str(&source).unwrap();
        let analysis =
            naga::valid::Validator::new(Default::default(), naga::valid::Capabilities::all())
                .validate(&module)
                .unwrap();
        let mut expected =
            Vec::from_iter(module.global_variables.iter().filter_map(|(handle, variable)| {
                let place = variable.binding.as_ref()?;
                let stages =
                    [Stage::Vertex, Stage::Fragment, Stage::Compute].into_iter().enumerate();
                let using = stages
                    .filter(|(index, _)| !analysis.get_entry_point(*index)[handle].is_empty());
                Some((place.group, place.binding, Vec::from_iter(using.map(|(_, stage)| stage))))
            }));
        let shader = Shader::from_wgsl(&source).unwrap();
        let mut found = Vec::from_iter(
            shader.resources().iter().map(|it| (it.group, it.binding, it.stages.clone())),
        );
        expected.sort();
        found.sort();
        assert_eq!(found, expected, "{source}");
    }
}

#[test]
#[ignore = "needs lavapipe, and builds wgpu"]
fn pipelines_are_made_from_generated_layouts_and_misuse_does_not_compile() {
    let (scratch, mut generator, mut list) = (Scratch::default(), Generator::new(), String::new());
    for (seed, source) in (0..40).map(random_shader).enumerate() {
        generator.shader_as(format!("s{seed}"), Shader::from_wgsl(&source).unwrap());
        list += &format!("({source:?}, s{seed}::groups::pipeline_layout(device)),");
    }
    let tinted = "@group(0) @binding(0) var<uniform> tint: vec4f; @group(0) @binding(1) var nearest: sampler;";
    generator.wgpu(true).shader_as("tinted", Shader::from_wgsl(tinted).unwrap());
    scratch.package(
        "layouts",
        "[dependencies]\nrawbuf.path = '$REPOSITORY/rawbuf'\npollster = '0.4'
        wgpu = { version = '31', default-features = false, features = ['std', 'vulkan', 'wgsl'] }\n[profile.dev]\ndebug = false",
    );
    scratch.write("src/shaders.rs", generator.rust().unwrap());
    scratch
        .write("src/main.rs", format!("#![deny(warnings)]\n{}", PROGRAM.replace("SHADERS", &list)));
    let run = || {
        let mut cargo = scratch.cargo(&packages_folder());
        cargo.args(["run", "--quiet"]);
        cargo
    };
    assert_eq!(succeed(&mut run()), "made ".repeat(40));

    scratch.write(
        "src/main.rs",
        "include!(\"shaders.rs\"); fn main() {}
        fn group(tint: wgpu::BufferBinding) -> tinted::groups::Group0 { tinted::groups::Group0 { tint } }
        fn other_type() -> Vec<u8> { tinted::tint::BUFFER.to_bytes(&[0.0_f32; 3]) }
        fn other_rule() -> rawbuf::gpu::Binding<rawbuf::gpu::Std430, tinted::tint::Data> { tinted::tint::BUFFER }",
    );
    assert_mentions(
        &text(&output(&mut run()).stderr),
        &["missing field `nearest`", "found `&[f32; 3]`", "Binding<Std430"],
    );
}
