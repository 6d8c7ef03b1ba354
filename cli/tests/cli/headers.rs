//! Generated C and C++, in the programs and the build systems that use them.

#![cfg(target_os = "linux")]

use rawbuf::gpu::VertexFormat;
use rawbuf_tests::{Scratch, assert_mentions, repository};

use crate::RAWBUF;

const STRICT: &str = "-pedantic -Wall -Wextra -Werror";

fn with_two_headers() -> Scratch {
    let scratch = Scratch::default();
    for (name, params) in [("sky", "speed: f32, depth: f32"), ("sea", "depth: f32, speed: f32")] {
        scratch.write(
            &format!("{name}.wgsl"),
            format!(
                "struct Eye {{ turn: mat3x3f, near: f32, far: f32, steps: array<vec3f, 2> }} struct Params {{ {params} }} struct POINT {{ x: f32 }}
                @group(0) @binding(0) var<uniform> eye: Eye; @group(1) @binding(2) var<uniform> params: Params; @group(1) @binding(3) var<uniform> p: POINT;"
            ),
        );
        scratch.run(&format!("'{RAWBUF}' generate {name}.wgsl --lang c -o {name}.h"));
    }
    scratch.write("all.wgsl", crate::interface::WGSL);
    scratch.run(&format!("'{RAWBUF}' generate s??.wgsl all.wgsl --lang c -o both.h; '{RAWBUF}' generate s??.wgsl all.wgsl --lang cpp -o both.hpp"));
    scratch.write("headers.h", "#include \"sky.h\"\n#include \"sea.h\"\n#include \"both.h\"\n");
    scratch
}

#[test]
fn separate_headers_share_their_types_and_no_name_has_two_meanings() {
    let scratch = with_two_headers();
    scratch.write(
        "use.c",
        "#include \"headers.h\"
        static const sky_Eye tight = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
        int main(void) {
            const Eye *eye = &tight; const sea_eye_Data *same = eye; const float *floats = (const float *)same;
            switch (SKY_PARAMS_BINDING) { case SEA_PARAMS_BINDING: break; default: return 1; }
            return !(floats[4] == 4 && eye->far_ == 11 && offsetof(sky_params_Data, depth) == 4 && offsetof(sea_Params, depth) == 0
                && SKY_BINDINGS[1].type == 6 && ALL_CONSTS_UP[1] == 0.1f && ALL_ENTRY_POINTS_COUNT_WORKGROUP_SIZE[0] == 8);
        }",
    );
    scratch.run(&format!("cc -std=c11 {STRICT} -Wno-missing-braces -Wno-missing-field-initializers use.c -o use; ./use"));
    scratch.write("stale.c", "#include \"headers.h\"\nParams params;");
    assert_mentions(&scratch.run("! cc -fsyntax-only stale.c 2>&1"), &["Params_has_two_meanings"]);
    assert_mentions(
        &rawbuf_tests::text(&scratch.read("sky.h")),
        &["rawbuf_3_columns_of_floatx3_in_16 turn;"],
    );

    scratch.write(
        "use.cpp",
        "#include <algorithm>\n#include \"headers.h\"\n#include \"both.hpp\"
        static_assert(std::max(SKY_EYE_GROUP, SKY_PARAMS_GROUP) == shaders::sea::params::GROUP && shaders::all::consts::TAU == 6.5f);
        static_assert(shaders::all::BINDINGS.size() == 6 && shaders::all::PUSH_RANGES[0].size == 8 && shaders::all::overrides::gain::ID == 7);
        int main() {
            shaders::sky::Eye eye{}; shaders::sea::eye::Data &same = eye;
            same.steps = {{1, 2, 3}, {4, 5, 6}}; eye.turn[2][1] = 7;
            const float *floats = reinterpret_cast<const float *>(&eye);
            return !(floats[9] == 7 && floats[20] == 4 && floats[19] == 0);
        }",
    );
    scratch.run(&format!("c++ -std=c++17 {STRICT} use.cpp -o use; ./use"));
}

#[test]
#[ignore = "needs MinGW and clang-19"]
fn headers_compile_after_windows_h_and_with_clang() {
    let scratch = with_two_headers();
    scratch.run(&format!(
        "x86_64-w64-mingw32-gcc {STRICT} -fsyntax-only -include windows.h -x c headers.h"
    ));
    scratch.run(&format!(
        "clang-19 -std=c11 {STRICT} -fsyntax-only -include headers.h -x c /dev/null"
    ));
    scratch.run(&format!("clang++-19 -std=c++17 {STRICT} -fsyntax-only -include headers.h -include both.hpp -x c++ /dev/null"));
}

#[test]
#[ignore = "needs Vulkan's headers"]
fn every_vertex_format_has_vulkans_number() {
    let scratch = Scratch::default();
    let mut program = String::from("#include <vulkan/vulkan.h>\n");
    for (index, format) in VertexFormat::ALL.iter().enumerate() {
        let (name, len) = (format!("{format:?}"), format.components());
        let (kind, bits) = name.split_at(name.find(char::is_numeric).unwrap());
        let bits = bits.split('x').next().unwrap();
        let scalar = [("Uint", "u32"), ("Sint", "i32"), ("Float64", "f64")]
            .iter()
            .find(|known| name.starts_with(known.0))
            .map_or("f32", |known| known.1);
        let ty = if len == 1 { scalar.into() } else { format!("vec{len}<{scalar}>") };
        let enable = if scalar == "f64" { "enable wgpu_f64;" } else { "" };
        scratch.write("a.wgsl", format!("{enable} @vertex fn v(@location(0) x: {ty}) -> @builtin(position) vec4f {{ return vec4f(); }}"));
        scratch.run(&format!("'{RAWBUF}' generate --as s{index} a.wgsl --lang cpp --vertex-format x={name} -o s{index}.hpp"));
        let (channels, kind) = (
            String::from_iter("RGBA".chars().take(len).map(|letter| format!("{letter}{bits}"))),
            kind.replace("Float", "Sfloat").to_uppercase(),
        );
        let vulkan = match bits {
            "10_10_10_2" => format!("A2B10G10R10_{kind}_PACK32"),
            _ if name.ends_with("Bgra") => "B8G8R8A8_UNORM".into(),
            _ => format!("{channels}_{kind}"),
        };
        program += &format!(
            "#include \"s{index}.hpp\"\nstatic_assert(shaders::s{index}::VINPUT_ATTRIBUTES[0].format == VK_FORMAT_{vulkan});\n"
        );
    }
    scratch.write("formats.cpp", program);
    assert_eq!(scratch.run("c++ -std=c++17 -fsyntax-only formats.cpp"), "");
}

#[test]
#[ignore = "needs cmake, ninja, glm, Vulkan's headers and layers, and lavapipe"]
fn a_cmake_project_draws_with_a_texture_from_the_tables_alone() {
    let scratch = Scratch::default();
    scratch.run(&format!("cp -r '{}' 'a project'", repository().join("examples/vulkan").display()));
    scratch.run(&format!(
        "cmake -G Ninja -S 'a project' -B build -DRAWBUF='{RAWBUF}'; cmake --build build"
    ));
    assert_eq!(
        scratch.run("XDG_RUNTIME_DIR=. VK_INSTANCE_LAYERS=VK_LAYER_KHRONOS_validation build/draw"),
        "left 128 0 0, right 0 0 64\n"
    );
    let rebuilt = scratch.run("touch 'a project/quad.frag'; cmake --build build");
    assert!(rebuilt.contains("shaders.hpp") && !rebuilt.contains("draw.cpp"), "{rebuilt}");
    assert_mentions(&scratch.run("cmake --build build"), &["no work to do"]);
}

#[test]
#[ignore = "needs ninja"]
fn a_depfile_makes_an_import_a_dependency() {
    let scratch = Scratch::default();
    scratch.write("my $ #1/light.wgsl", "#define_import_path light\nstruct Light { color: vec4f }");
    scratch.write(
        "main.wgsl",
        "#import light::Light\n@group(0) @binding(0) var<uniform> light: Light;",
    );
    let output = scratch.path("main.h").display().to_string().replace(' ', "$ ");
    let rule = format!(
        "rule generate\n  command = '{RAWBUF}' generate $in --lang c -o $out --depfile main.d\n  depfile = main.d\n  restat = 1\n"
    );
    scratch.write("build.ninja", format!("{rule}build {output}: generate main.wgsl\n"));
    assert_mentions(&scratch.run("ninja; ninja"), &["no work to do"]);
    assert_mentions(
        &scratch.run("sleep 0.1; sed -i s/color/glow/ my*/light.wgsl; ninja; cat main.h"),
        &["glow"],
    );
}
