//! `rawbuf generate`, and the same from a build script.

#![cfg(unix)]

use rawbuf_tests::{
    Scratch, assert_mentions, output, packages_folder, scripts_folder, succeed, text,
};

use crate::RAWBUF;

const WATER: &str = "const MAX_WAVES = 3u;
    struct Camera { view: mat4x4f, normal: mat3x3f, eye: vec3f }
    struct Params { gain: f32, @align(32) waves: array<vec4f, MAX_WAVES> }
    struct Vec { fn_: f32, int: u32, Self_: f32, dyn: vec2i, NULL_: f32, größe: f32, rest: array<vec3f> }
    @group(0) @binding(0) var<uniform> camera: Camera;
    @group(1) @binding(4) var<uniform> params: Params;
    @group(1) @binding(5) var<storage> odd: Vec;
    struct Point { @location(0) position: vec3f, @location(2) id: u32 }
    @vertex fn draw(point: Point) -> @builtin(position) vec4f { return vec4f(point.position, 1.0); }";

const SKY: &str = "struct Camera { view: mat4x4f, normal: mat3x3f, eye: vec3f }
    struct Params { haze: f32 }
    @group(0) @binding(0) var<uniform> camera: Camera;
    @group(2) @binding(0) var<uniform> params: Params;";

fn with_shaders() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("water.wgsl", WATER);
    scratch.write("1 sky*\".wgsl", SKY);
    scratch
}

fn rawbuf(scratch: &Scratch, line: &str) -> String {
    succeed(scratch.command("sh").args(["-ec", &format!("\"$0\" {line}"), RAWBUF]))
}

fn refusal(scratch: &Scratch, arguments: &str) -> String {
    let result = output(scratch.command(RAWBUF).args(arguments.split(' ')));
    assert_eq!(result.status.code(), Some(1));
    text(&result.stderr)
}

#[test]
fn no_name_depends_on_the_order_of_files_and_none_has_two_meanings() {
    let scratch = with_shaders();
    for language in ["rust", "c", "cpp", "csharp"] {
        let code = rawbuf(&scratch, &format!("generate water.wgsl 1* --lang {language}"));
        rawbuf(
            &scratch,
            &format!("generate ./1* \"$PWD/water.wgsl\" water.wgsl --lang {language} -o again"),
        );
        assert_eq!(text(&scratch.read("again")), code);
    }
    let code = rawbuf(&scratch, "generate water.wgsl 1* --lang rust");
    let short_names = code.split_once("pub use self::{").unwrap().1.split('}').next().unwrap();
    assert_eq!(
        Vec::from_iter(short_names.split_whitespace()),
        ["_1_sky_::Camera,", "water::MAX_WAVES,", "water::Point,", "water::Vec,"]
    );
    assert_eq!(
        ["pub struct Camera", "pub use super::_1_sky_::Camera;", "pub struct Params"]
            .map(|item| code.matches(item).count()),
        [1, 1, 2]
    );

    scratch.run("mkdir a b; cp water.wgsl a; cp 1* b/water.wgsl");
    assert_mentions(
        &rawbuf(&scratch, "generate ?/water.wgsl --as lake water.wgsl --lang rust"),
        &["pub mod a_water {", "pub mod b_water {", "pub mod lake {"],
    );
    assert_mentions(
        &refusal(&scratch, "generate --as x water.wgsl --as x a/water.wgsl --lang c"),
        &["the same name"],
    );
}

#[test]
#[cfg(unix)]
fn the_header_is_c_with_the_shaders_offsets() {
    let scratch = with_shaders();
    rawbuf(&scratch, "generate water.wgsl 1* --lang c -o types.h");
    scratch.write(
        "use.c",
        "#include \"types.h\"\n#include \"types.h\"
        int main(void) { return !(offsetof(Camera, eye) == 112 && offsetof(water_params_Data, waves) == 32 && offsetof(Vec, rest) == 32
            && MAX_WAVES == 3 && WATER_PARAMS_GROUP == 1 && WATER_PARAMS_BINDING == 4 && sizeof(Point) == 16); }",
    );
    scratch.run("cc -std=c11 -pedantic -Wall -Wextra -Werror use.c -o use; ./use");
}

#[test]
fn a_failure_leaves_the_output_and_the_shaders_alone() {
    let scratch = with_shaders();
    scratch.write("broken.wgsl", "struct {");
    scratch.write("types.rs", "old");
    assert_mentions(
        &refusal(&scratch, "generate water.wgsl broken.wgsl --lang rust -o types.rs"),
        &["broken.wgsl:1:"],
    );
    assert_mentions(
        &refusal(&scratch, "generate water.wgsl --lang rust -o water.wgsl"),
        &["would replace a shader"],
    );
    assert_eq!(
        (scratch.read("types.rs"), scratch.read("water.wgsl")),
        (b"old".into(), WATER.into())
    );
}

#[test]
fn no_output_replaces_a_shader_or_an_import() {
    let scratch = with_shaders();
    scratch.write("light.wesl", "struct Light { color: vec4f }");
    scratch.write(
        "main.wesl",
        "import package::light::Light; @group(0) @binding(0) var<uniform> light: Light;",
    );
    scratch.run("cp water.wgsl copy.wgsl; ln water.wgsl linked; ln light.wesl import; ln -s copy.wgsl pointer");
    let before = scratch.run("cksum *.w?sl");
    for arguments in [
        "-o copy.wgsl water.wgsl",
        "-o pointer water.wgsl",
        "-o linked water.wgsl",
        "-o light.wesl main.wesl",
        "-o import main.wesl",
    ] {
        assert_mentions(
            &refusal(&scratch, &format!("generate --lang c {arguments}")),
            &["would replace"],
        );
        assert_eq!(scratch.run("cksum *.w?sl"), before, "{arguments}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn an_output_is_whole_and_keeps_its_mode() {
    let scratch = with_shaders();
    let generate = format!("'{RAWBUF}' generate water.wgsl --lang c -o");
    let code = scratch.run(&format!("{generate} /dev/stdout"));
    assert_eq!(scratch.run(&format!("umask 027; {generate} new.h; stat -c %a new.h")), "640\n");

    scratch.run("mkdir out; echo old > out/water.h; chmod 604 out/water.h");
    let full =
        format!("trap '' XFSZ; ulimit -f 1; ! {generate} out/water.h; ls -A out; cat out/water.h");
    assert_eq!(scratch.run(&full), "water.h\nold\n");
    assert_eq!(
        scratch.run(&format!("{generate} out/water.h; stat -c %a out/water.h; cat out/water.h")),
        format!("604\n{code}")
    );
}

#[test]
fn imports_and_conditions_go_through_their_composers() {
    let scratch = Scratch::default();
    scratch.write("oil/lib/light.wgsl", "#define_import_path engine::light\nstruct Light { color: vec3f,\n#ifdef SHADOWS\nbias: f32,\n#endif\n}");
    scratch.write("oil/main.wgsl", "#import engine::light::Light\n@group(0) @binding(0) var<uniform> lights: array<Light, #{COUNT}>;");
    scratch.write("engine/light.wesl", "struct Light { color: vec3f, @if(SHADOWS) bias: f32 }");
    scratch.write("main.wesl", "import engine::light::Light;\n@group(0) @binding(0) var<uniform> lights: array<Light, constants::COUNT>;");
    for shader in ["oil/main.wgsl", "main.wesl --package engine=engine"] {
        let generate = |more: &str| {
            rawbuf(&scratch, &format!("generate --lang rust -D COUNT=4 {shader} {more}"))
        };
        assert_mentions(
            &generate("-D SHADOWS"),
            &["pub struct Light {", "pub bias: f32", "Light; 4]"],
        );
        assert!(!generate("").contains("bias"));
    }
    assert_mentions(&refusal(&scratch, "layout oil/main.wgsl"), &["COUNT"]);
    assert_mentions(&refusal(&scratch, "layout main.wesl"), &["engine", "--package"]);
}

#[test]
#[ignore = "needs the registry, rustfmt and clippy"]
fn every_math_library_gives_clean_code_and_the_same_bytes() {
    let program = "mod shaders;
        use rawbuf::gpu;
        use shaders::water::camera::{Data, Rule};
        fn main() {
            let bytes: Vec<u8> = (0..32_u8).flat_map(|at| f32::from(if at > 16 && at % 4 == 3 { 0 } else { at }).to_ne_bytes()).collect();
            let camera: Data = gpu::read::<Rule, _>(&bytes, 0).unwrap();
            assert_eq!(gpu::to_bytes::<Rule, _>(&camera), bytes);
            assert_eq!(<[f32; 3]>::from(camera.eye), [28.0, 29.0, 30.0]);
            assert!(camera != Data::default() && shaders::water::camera::BUFFER.to_bytes(&Data::default()) == [0; 128]);
        }";
    let scratch = with_shaders();
    scratch.package(
        "generated",
        "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', features = ['glam-0-33', 'mint', 'nalgebra'] }
        glam = '0.33'\nmint = '0.5'\nnalgebra = { version = '0.35', default-features = false }\n[profile.dev]\ndebug = false",
    );
    scratch.write("src/lib.rs", "");
    succeed(scratch.cargo(&packages_folder()).env_remove("CARGO_NET_OFFLINE").arg("fetch"));
    for math in ["rawbuf", "glam", "mint", "nalgebra"] {
        scratch.write(&format!("src/bin/with-{math}/main.rs"), program);
        rawbuf(
            &scratch,
            &format!(
                "generate water.wgsl 1* --lang rust --math {math} -o src/bin/with-{math}/shaders.rs"
            ),
        );
        scratch.run(&format!("rustfmt --edition 2024 --check src/bin/with-{math}/shaders.rs"));
        succeed(scratch.cargo(&packages_folder()).args([
            "run",
            "--quiet",
            "--bin",
            &format!("with-{math}"),
        ]));
    }
    succeed(scratch.cargo(&packages_folder()).args(["clippy", "--quiet", "--", "-D", "warnings"]));
}

#[test]
#[ignore = "builds naga"]
fn a_build_script_runs_again_when_a_shader_changes() {
    let scratch = with_shaders();
    scratch.package(
        "regenerated",
        "[dependencies]\nrawbuf.path = '$REPOSITORY/rawbuf'
        [build-dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['wgsl'] }\n[profile.dev]\ndebug = false",
    );
    scratch.write("build.rs", "use rawbuf::gpu::*; fn main() { Generator::new().shader(Shader::load(\"water.wgsl\").unwrap()).build(\"shaders.rs\").unwrap(); }");
    scratch.write("src/main.rs", "include!(concat!(env!(\"OUT_DIR\"), \"/shaders.rs\")); fn main() { print!(\"{MAX_WAVES}\") }");
    let run = || succeed(scratch.cargo(&scripts_folder()).args(["run", "--quiet"]));
    assert_eq!(run(), "3");
    scratch.write("water.wgsl", WATER.replace("3u", "5u"));
    assert_eq!(run(), "5");
}
