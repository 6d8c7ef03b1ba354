//! A shader's resources, entry points and constants, against naga's own analysis and SPIRV-Cross.

#![cfg(unix)]

use std::collections::BTreeSet;

use rawbuf_tests::{Scratch, assert_mentions};
use serde_json::{Value, json};

use crate::imports::run;

fn layout(scratch: &Scratch, file: &str) -> Value {
    serde_json::from_str::<Value>(
        &scratch.run(&format!("'{}' layout {file} --json", crate::RAWBUF)),
    )
    .unwrap()["files"][0]
        .take()
}

pub const WGSL: &str = "const TAU = 2 * 3.25; const UP = vec3f(0, 0.1, 0); const ON: bool = true;
    @id(7) override gain: f32 = 1.5; override side = 8u; override half_side = side / 2;
    @group(0) @binding(0) var<uniform> tint: vec4f;
    @group(0) @binding(1) var<storage, read_write> counts: array<u32>;
    @group(2) @binding(0) var shadows: texture_depth_2d_array;
    @group(2) @binding(1) var compare: sampler_comparison;
    @group(2) @binding(2) var heights: texture_2d<f32>;
    @group(2) @binding(3) var target_: texture_storage_3d<rgba8unorm, write>;
    var<immediate> pushed: vec2f;
    fn shade() -> f32 { return textureSampleCompareLevel(shadows, compare, pushed, 0, 0.5) * tint.x; }
    @fragment fn paint() -> @location(0) vec4f { if gain > 1 { return vec4f(shade()); } return vec4f(); }
    @compute @workgroup_size(side, 2) fn count() { counts[0] = u32(tint.y); textureStore(target_, vec3u(), textureLoad(heights, vec2u(), 0)); }";

#[test]
fn wgsl_shows_its_whole_interface() {
    let scratch = Scratch::default();
    scratch.write("a.wgsl", WGSL);
    assert_mentions(
        &run(&scratch, "layout a.wgsl"),
        &[
            "tint: uniform-buffer, read, used by fragment and compute",
            "counts: storage-buffer, read-write, used by compute",
            "shadows: sampled-image, 2d-array, depth, read, used by fragment",
            "compare: sampler, comparing",
            "target_: storage-image, 3d, Rgba8Unorm, write",
            "pushed: bytes 0..8, used by fragment",
            "count: compute, in workgroups of 8 x 2 x 1",
            "override gain: f32 = 1.5, id 7\n  override side: u32 = 8\n  override half_side: u32\n  ON: bool = true\n  TAU: f32 = 6.5\n  UP: f32 = 0.0, 0.1, 0.0",
        ],
    );
    let file = layout(&scratch, "a.wgsl");
    assert_eq!(
        file["entry_points"][1],
        json!({ "name": "count", "stage": "compute", "workgroup_size": [8, 2, 1] })
    );
    assert_eq!(
        [&file["resources"][5]["count"], &file["constants"][0]["values"]],
        [&json!(1), &json!([1.5])]
    );
    assert_mentions(
        &run(&scratch, "generate a.wgsl --lang rust --wgpu --binding a.tint=dynamic"),
        &[
            "has_dynamic_offset: true",
            "filterable: false",
            "Some(&Group0::layout(device)), None, Some(&Group2",
            "immediate_size: 8",
            "KEY: &str = \"7\"",
        ],
    );
    for (flag, cause) in [
        ("--binding tnit=dynamic", "nearest is `tint`"),
        ("--binding heights=dynamic", "does not apply"),
        ("--derive 'A)]'", "not the path"),
    ] {
        assert_mentions(
            &run(&scratch, &format!("generate a.wgsl --lang rust {flag}")),
            &[cause, "status 1"],
        );
    }
}

#[test]
fn a_binding_that_is_declared_twice_goes_to_the_resource_that_is_used() {
    let scratch = Scratch::default();
    let both = "@group(0) @binding(0) var<uniform> view: vec4f; @group(0) @binding(0) var<storage> counts: u32;
        @compute @workgroup_size(1) fn count() { let first = counts; }";
    scratch.write("a.wgsl", both);
    let code = run(&scratch, "generate a.wgsl --lang rust --wgpu");
    assert!(code.contains("pub counts: ") && !code.contains("pub view: "), "{code}");
    scratch.write(
        "a.wgsl",
        format!("{both} @fragment fn paint() -> @location(0) vec4f {{ return view; }}"),
    );
    assert_mentions(
        &run(&scratch, "generate a.wgsl --lang rust --wgpu"),
        &["It has no bind groups", "status 0"],
    );
    assert_mentions(
        &run(&scratch, "generate a.wgsl --lang rust --pipeline all=a"),
        &["both have group 0", "status 1"],
    );
}

/// A declaration, a use of it, and the list in which SPIRV-Cross has it.
const GLSL: [(&str, &str, &str); 11] = [
    ("uniform B# { float x; } r#@;", "r#$.x", "ubos"),
    ("readonly buffer B# { float x; } r#@;", "r#$.x", "ssbos"),
    ("buffer B# { uint x; } r#@;", "float(atomicAdd(r#$.x, 1))", "ssbos"),
    ("uniform sampler2DArray r#@;", "texture(r#$, vec3(0)).x", "textures"),
    ("uniform isamplerCube r#@;", "float(texture(r#$, vec3(0)).x)", "textures"),
    ("uniform texture3D r#@;", "texelFetch(r#$, ivec3(0), 0).x", "separate_images"),
    ("uniform sampler r#@;", "texture(sampler2D(shared_, r#$), vec2(0)).x", "separate_samplers"),
    ("layout(rg16f) readonly uniform image2D r#@;", "imageLoad(r#$, ivec2(0)).x", "images"),
    ("uniform samplerBuffer r#@;", "texelFetch(r#$, 0).x", "textures"),
    ("layout(r32ui) uniform uimageBuffer r#@;", "float(imageAtomicAdd(r#$, 0, 1))", "images"),
    (
        "layout(input_attachment_index = #) uniform subpassInput r#@;",
        "subpassLoad(r#$).x",
        "subpass_inputs",
    ),
];

#[test]
#[ignore = "needs glslangValidator and spirv-cross"]
fn spirv_resources_are_those_of_spirv_cross() {
    let scratch = Scratch::default();
    for seed in 0..30 {
        let (mut random, mut declarations, mut uses, mut used) =
            (fastrand::Rng::with_seed(seed), String::new(), String::new(), BTreeSet::new());
        for index in 0..12 {
            let ((declaration, reading, _), (size, element)) = (
                random.choice(GLSL).unwrap(),
                random.choice([("", ""), ("", ""), ("[3]", "[1]"), ("[2][2]", "[1][0]")]).unwrap(),
            );
            let spelled = |text: &str| {
                text.replace('#', &(4 * index).to_string()).replace('@', size).replace('$', element)
            };
            declarations += &format!(
                "layout(set = {}, binding = {index}) {}\n",
                random.u8(..4),
                spelled(declaration)
            );
            if random.bool() {
                uses += &format!(" + {}", spelled(reading));
                used.insert(index);
            }
        }
        let head = "#version 460\n#extension GL_EXT_samplerless_texture_functions : require\nlayout(set = 5, binding = 99) uniform texture2D shared_;";
        scratch.write("a.frag", format!("{head}\n{declarations}layout(location = 0) out float o; float f() {{ return 0{uses}; }} void main() {{ o = f(); }}"));
        let theirs: Value = serde_json::from_str(&scratch.run(
            "glslangValidator --quiet -V a.frag -o a.spv > /dev/null; spirv-cross a.spv --reflect",
        ))
        .unwrap();
        let mut expected = BTreeSet::new();
        for (list, entry) in BTreeSet::from(GLSL.map(|row| row.2)).into_iter().flat_map(|list| {
            theirs[list].as_array().into_iter().flatten().map(move |entry| (list, entry))
        }) {
            let kind = match (list, entry["type"].as_str().unwrap().ends_with("Buffer")) {
                ("ubos", _) => "uniform-buffer",
                ("ssbos", _) => "storage-buffer",
                ("textures" | "separate_images", true) => "uniform-texel-buffer",
                ("textures", _) => "combined-image-sampler",
                ("separate_images", _) => "sampled-image",
                ("separate_samplers", _) => "sampler",
                ("images", true) => "storage-texel-buffer",
                ("images", _) => "storage-image",
                _ => "input-attachment",
            };
            let count: u64 =
                entry["array"].as_array().into_iter().flatten().filter_map(Value::as_u64).product();
            expected.insert(json!([entry["set"], entry["binding"], count, kind]).to_string());
        }
        let ours = layout(&scratch, "a.spv")["resources"].as_array().unwrap().clone();
        assert_eq!(
            BTreeSet::from_iter(ours.iter().map(|it| {
                json!([it["group"], it["binding"], it["count"], it["kind"]]).to_string()
            })),
            expected,
            "{seed}"
        );
        let staged =
            ours.iter().filter(|it| it["stages"] == json!(["fragment"]) && it["binding"] != 99);
        assert_eq!(
            BTreeSet::from_iter(staged.map(|it| it["binding"].as_u64().unwrap())),
            used,
            "{seed}"
        );
    }
}

#[test]
#[ignore = "needs glslangValidator"]
fn spirv_has_its_workgroups_constants_and_push_range() {
    let scratch = Scratch::default();
    scratch.write(
        "a.comp",
        "#version 460\n#extension GL_EXT_nonuniform_qualifier : require
        layout(local_size_x = 4, local_size_y = 16, local_size_y_id = 3) in; layout(constant_id = 1) const int SHIFT = -2; layout(constant_id = 2) const float GAIN = 0.1;
        layout(push_constant) uniform P { layout(offset = 16) uint index; } p; layout(binding = 0, r32f) writeonly uniform image2D all[];
        void main() { imageStore(all[p.index], ivec2(SHIFT), vec4(GAIN)); }",
    );
    for target in ["vulkan1.0", "vulkan1.3"] {
        scratch.run(&format!("glslangValidator -V --target-env {target} a.comp -o a.spv"));
        let parts = [
            "4 x 16 x 1",
            "SHIFT: i32 = -2, id 1",
            "GAIN: f32 = 0.1, id 2",
            "p: bytes 16..20, used by compute",
            "any number of storage-image, 2d, R32Float, write",
        ];
        assert_mentions(&run(&scratch, "layout a.spv"), &parts);
    }
    assert_mentions(
        &run(&scratch, "generate a.spv --lang rust --wgpu"),
        &["give its count", "status 1"],
    );
    assert_mentions(
        &run(&scratch, "generate a.spv --lang c --binding all=64"),
        &["{0, 0, 3, 64, 32}", "{32, 16, 4}"],
    );
}
