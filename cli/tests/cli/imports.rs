//! Shaders with imports, and shaders that are read right or refused.

#![cfg(unix)]

use rawbuf_tests::{Scratch, assert_mentions};

/// Returns what the program prints, and then its exit status.
pub fn run(scratch: &Scratch, arguments: &str) -> String {
    scratch.run(&format!("'{}' {arguments} 2>&1 && echo status 0 || echo status $?", crate::RAWBUF))
}

const BOUND: &str = "@group(0) @binding(0) var<uniform> fog:";

#[test]
fn a_module_is_found_in_each_way_that_bevy_names_it() {
    let scratch = Scratch::default();
    scratch
        .write("game/src/fog.wgsl", "#define_import_path game::fog\nstruct Fog { density: f32 }");
    scratch.write("target/CACHEDIR.TAG", "");
    scratch.write("target/fog.wgsl", "#define_import_path game::fog\nstruct Fog { stale: u32 }");
    scratch.write("engine/lib.wesl", "struct Fog { @if(TAPS) density: f32, other: f32 }");
    for (source, flags) in [
        (format!("#ifdef A\n#endif\n{BOUND} game::fog::Fog;"), ""),
        (format!("{BOUND} game::fog::Fog;"), ""),
        (
            format!("#import \"embedded://game/fog.wgsl\"::Fog\n{BOUND} Fog;"),
            "--package game=game/src",
        ),
        (format!("#import \"embedded://game/fog.wgsl\"::Fog\n{BOUND} Fog;"), "--package game=game"),
        (format!("import engine::Fog;\n{BOUND} Fog;"), "--package engine=engine -D TAPS=0"),
    ] {
        scratch.write("main.wgsl", source);
        assert_mentions(
            &run(&scratch, &format!("layout main.wgsl {flags}")),
            &["density", "status 0"],
        );
    }
    scratch.write("main.wgsl", format!("#import game::fog::Fog\n{BOUND} Fog;"));
    scratch.run("rm target/CACHEDIR.TAG");
    assert_mentions(
        &run(&scratch, "layout main.wgsl"),
        &["game/src/fog.wgsl and ./target/fog.wgsl", "`game::fog`", "status 1"],
    );
    scratch.write("target/fog.wgsl", "#define_import_path game::fog\nstruct Fog { density: f32 }");
    assert_mentions(&run(&scratch, "layout main.wgsl"), &["status 0"]);
}

#[test]
fn a_loader_finds_a_module_that_is_new_since_its_last_shader() {
    let (scratch, loader) = (Scratch::default(), rawbuf::gpu::ShaderLoader::new());
    for name in ["first", "second"] {
        scratch.write(
            &format!("{name}.wgsl"),
            format!("#define_import_path {name}\nstruct Fog {{ {name}: f32 }}"),
        );
        scratch.write("main.wgsl", format!("#import {name}::Fog\n{BOUND} Fog;"));
        assert!(
            loader.load(scratch.path("main.wgsl")).unwrap().blocks()[0].layout.find(name).is_ok()
        );
    }
}

#[test]
fn a_length_comes_from_the_module_that_declares_it() {
    let scratch = Scratch::default();
    scratch.write("sizes.wgsl", "#define_import_path sizes\nconst ROWS: u32 = 2u + 1u;");
    scratch.write("lamps.wgsl", "#define_import_path lamps\n#import sizes::ROWS\nconst COUNT: u32 = 9u;\nstruct Lamps { all: array<array<vec4f, COUNT>, ROWS> }");
    scratch
        .write("a.wgsl", format!("#import lamps::Lamps\nconst COUNT: u32 = 500u;\n{BOUND} Lamps;"));
    assert_mentions(
        &run(&scratch, "generate a.wgsl --lang rust"),
        &["COUNT: usize = 9;", "ROWS: usize = 3;", "COUNT: u32 = 500_u32;"],
    );
}

#[test]
fn what_cannot_be_composed_or_written_is_refused_at_once() {
    let scratch = Scratch::default();
    scratch.write("part.wgsl", "#define_import_path part\n// #pragma\n  #include \"fog.wgsl\"\nstruct Fog { density: f32 }");
    scratch.write("main.wgsl", format!("#import part::Fog\n{BOUND} Fog;"));
    assert_mentions(&run(&scratch, "layout main.wgsl"), &["part.wgsl:3:1: `#include`"]);

    scratch.write("m0.wgsl", "#define_import_path m0\nconst c0x = array(1u, 1u);");
    for step in 1..30 {
        let before = step - 1;
        scratch.write(&format!("m{step}.wgsl"), format!("#define_import_path m{step}\n#import m{before}::c{before}x as part\nconst c{step}x = array(part, part);"));
    }
    assert_mentions(&run(&scratch, "layout m29.wgsl"), &["with its constants written out"]);

    let long = "N".repeat(2000);
    scratch.write("long.wgsl", format!("struct {long} {{ a: f32 }} {BOUND} {long};"));
    assert_mentions(
        &run(&scratch, "generate long.wgsl --lang rust"),
        &["1024 bytes in a name", "status 1"],
    );
}

#[test]
fn disputed_offsets_are_refused_until_a_side_is_chosen() {
    let scratch = Scratch::default();
    let write = |outer: &str| {
        scratch.write("a.wgsl", format!("struct Inner {{ @align(16) x: u32 }} struct Middle {{ inner: Inner, y: u32 }} struct Outer {{ {outer} }} @group(0) @binding(0) var<storage> outer: Outer;"))
    };
    for (outer, [by_naga, specified], remedy, mended) in [
        (
            "head: u32, inner: Inner",
            [4, 16],
            "give it an @align(16)",
            "head: u32, @align(16) inner: Inner",
        ),
        (
            "middle: Middle, tail: u32",
            [20, 32],
            "give `middle` a @size(32)",
            "@size(32) middle: Middle, tail: u32",
        ),
    ] {
        write(outer);
        assert_mentions(
            &run(&scratch, "generate a.wgsl --lang c"),
            &[
                &format!("{by_naga} in naga"),
                &format!("{specified} by the WGSL"),
                remedy,
                "status 1",
            ],
        );
        assert_mentions(
            &run(&scratch, "generate a.wgsl --lang c --offsets naga"),
            &[&format!(") == {by_naga});"), "status 0"],
        );
        assert_mentions(
            &run(&scratch, "generate a.wgsl --lang c --offsets spec"),
            &[&format!(") == {specified});"), "status 0"],
        );
        write(mended);
        assert_mentions(&run(&scratch, "generate a.wgsl --lang c"), &["status 0"]);
    }
    scratch.write("a.wgsl", "struct Inner { @align(16) x: u32 } struct Unused { head: u32, inner: Inner } @group(0) @binding(0) var<storage> inner: Inner;");
    let said = run(&scratch, "layout a.wgsl");
    assert!(
        said.contains("16 bytes") && !said.contains("Unused") && !said.contains("warning"),
        "{said}"
    );
}

#[test]
fn a_member_keeps_its_place_and_its_name_whatever_it_looks_like() {
    let scratch = Scratch::default();
    scratch.write(
        "a.wgsl",
        format!("struct Light_std140_1 {{ pos_1: vec4f, pos_2: vec4f, _paddle: f32, _pad0: f32, _pad1: f32 }} {BOUND} Light_std140_1; fn f() -> f32 {{ let copy = fog; return copy._pad0; }}"),
    );
    let code = run(&scratch, "generate a.wgsl --lang rust");
    assert_mentions(
        &code,
        &["struct Light_std140_1", "pub pos_1:", "pub pos_2:", "pub _paddle:", "pub _pad0:"],
    );
    assert!(!code.contains("_pad1"), "{code}");
}

#[test]
#[ignore = "needs glslangValidator"]
fn spirv_keeps_read_padding_and_asks_for_a_language_that_it_does_not_show() {
    let scratch = Scratch::default();
    scratch.write(
        "a.vert",
        "#version 450\nstruct L { float a; float _pad0; float _pad1; float _pad2; }; layout(binding = 0) uniform U { L l; };
        void main() { L copy = l; gl_Position = vec4(copy._pad0, l._pad2, 0, 0); }",
    );
    scratch.write("m.hlsl", "cbuffer Model { float3x4 bone; }; float4 main() : SV_Position { return float4(mul(bone, float4(0, 0, 0, 1)), 1); }");
    scratch.run("glslangValidator -V a.vert -o a.spv; for flag in g g0; do glslangValidator -D -V -$flag -S vert -e main m.hlsl -o $flag.spv; done");
    let code = run(&scratch, "generate a.spv --lang rust");
    assert_eq!(
        ["pub _pad0", "pub _pad1", "pub _pad2"].map(|field| code.contains(field)),
        [true, false, true]
    );
    assert_mentions(&run(&scratch, "layout g0.spv"), &["--source hlsl", "status 1"]);
    let mut by_dxc = scratch.read("g0.spv");
    by_dxc[10] = 14;
    scratch.write("dxc.spv", by_dxc);
    for arguments in ["g.spv --source glsl", "g0.spv --source hlsl", "dxc.spv"] {
        assert_mentions(&run(&scratch, &format!("layout {arguments}")), &["  mat4x3<f32>"]);
    }
    assert_mentions(&run(&scratch, "layout g0.spv --source glsl"), &["row-major mat3x4<f32>"]);
}

#[test]
fn a_module_with_two_files_matters_only_where_it_is_used() {
    let scratch = Scratch::default();
    scratch.write("real.wgsl", "#define_import_path light\nstruct Light { real: vec4f }");
    scratch.write("dummy.wgsl", "#define_import_path light\nstruct Light { dummy: vec4f }");
    scratch.write("a.wgsl", "#ifdef LIT\n#import light::Light\n@group(0) @binding(0) var<uniform> light: Light;\n#endif\n@group(0) @binding(1) var<uniform> tint: vec4f;");
    assert_mentions(&run(&scratch, "layout a.wgsl"), &["tint", "status 0"]);
    assert_mentions(
        &run(&scratch, "layout a.wgsl -D LIT"),
        &["dummy.wgsl and ", "real.wgsl are the module `light`", "status 1"],
    );
    assert_mentions(&run(&scratch, "layout a.wgsl -D LIT -I real.wgsl"), &["a  real", "status 0"]);
}
