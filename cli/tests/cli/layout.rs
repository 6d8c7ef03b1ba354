//! `rawbuf layout`.

use rawbuf_tests::{Scratch, assert_mentions, output, succeed, text};

use crate::RAWBUF;

const SHADER: &str = "// Lights, with a comment.
struct Light { color: vec3f, cone: vec2f }
struct Scene { gain: f32, normal: mat3x3f, lights: array<Light, 2> }
@group(1) @binding(2) var<uniform> scene: Scene;
";

const EXPECTED: &str = "scene: Scene (uniform, group 1, binding 2)
128 bytes, 48 wasted

  offset    size     member           type
       0       4  a  gain             f32
      16      48  b  normal           mat3x3<f32>, stride 16
      64      64     lights           [Light; 2], stride 32
      64      12  c  lights[0].color  vec3<f32>
      80       8  d  lights[0].cone   vec2<f32>

       0  aaaa .... .... ....
      16  bbbb bbbb bbbb ....
      32  bbbb bbbb bbbb ....
      48  bbbb bbbb bbbb ....
      64  cccc cccc cccc ....
      80  dddd dddd .... ....
      96  cccc cccc cccc ....
     112  dddd dddd .... ....

resources
  group 1, binding 2: scene: uniform-buffer, read, used by no stage
";

fn layout(scratch: &Scratch, name: &str) -> String {
    succeed(scratch.command(RAWBUF).args(["layout", name]))
}

fn refusal(name: &str, contents: impl AsRef<[u8]>) -> String {
    let scratch = Scratch::default();
    scratch.write(name, contents);
    let result = output(scratch.command(RAWBUF).args(["layout", name]));
    assert_eq!(result.status.code(), Some(1), "{}", text(&result.stderr));
    text(&result.stderr)
}

#[test]
fn every_way_of_saving_a_shader_gives_the_same_picture() {
    let scratch = Scratch::default();
    let [little, big] = [u16::to_le_bytes, u16::to_be_bytes].map(|order| {
        format!("\u{feff}{SHADER}").encode_utf16().flat_map(order).collect::<Vec<_>>()
    });
    let latin_1 = [SHADER.as_bytes(), b"// caf\xe9"].concat();
    let texts = [
        SHADER.into(),
        format!("\u{feff}{}", SHADER.replace('\n', "\r\n")),
        SHADER.replace('\n', "\r"),
    ];
    for contents in texts.map(String::into_bytes).into_iter().chain([little, big, latin_1]) {
        scratch.write("scene.wgsl", contents);
        assert_eq!(layout(&scratch, "scene.wgsl"), EXPECTED);
    }
}

#[test]
fn long_and_run_time_arrays_stay_short() {
    let scratch = Scratch::default();
    scratch.write("big.wgsl", "@group(0) @binding(0) var<storage> a: array<vec3f>;\n@group(0) @binding(1) var<storage> b: array<f32, 1000000>;");
    assert_mentions(
        &layout(&scratch, "big.wgsl"),
        &["elements of 16 bytes, 4 wasted", "and 249936 more rows"],
    );
    scratch.write("none.wgsl", "");
    assert_mentions(&layout(&scratch, "none.wgsl"), &["no uniform"]);
}

#[test]
fn a_broken_shader_gives_its_file_and_line() {
    assert_mentions(
        &refusal("a.wgsl", SHADER.replace("mat3x3f", "mat3x3q").replace('\n', "\r\n")),
        &["a.wgsl:3:", "mat3x3q"],
    );
    assert_mentions(
        &refusal("b.wgsl", SHADER.replace("array<Light", "array<f32")),
        &["b.wgsl:4:", "stride"],
    );
    assert_mentions(&refusal("c.wgsl", b"\n\xff"), &["c.wgsl:2:1: "]);
    assert_mentions(&refusal("d.spv", b"\x03\x02\x23\x07abc"), &["d.spv: ", "cut short"]);
    assert_mentions(&refusal("e.frag", "#version 450"), &["e.frag: ", "SPIR-V"]);
}

#[test]
fn deep_nesting_is_refused() {
    for depth in [40, 50_000] {
        let nested = format!(
            "@group(0) @binding(0) var<storage> a: {}f32{};",
            "array<".repeat(depth),
            ", 1>".repeat(depth)
        );
        assert_mentions(&refusal("deep.wgsl", nested), &["deep.wgsl"]);
        let chain: String =
            (1..depth).map(|level| format!("struct S{level} {{ a: S{} }}\n", level + 1)).collect();
        assert_mentions(
            &refusal(
                "chain.wgsl",
                format!(
                    "{chain}struct S{depth} {{ a: f32 }}\n@group(0) @binding(0) var<storage> a: S1;"
                ),
            ),
            &["chain.wgsl"],
        );
    }
}

#[test]
fn long_chains_are_read_up_to_the_limit_and_refused_past_it() {
    let scratch = Scratch::default();
    let most = 500;
    for link in ["- ", "a + ", "a == ", "a; if false { } else if true { } b = "] {
        let source = |count| {
            format!("// {}\nfn f(a: f32) {{ var b = {}a; }}", "-".repeat(2000), link.repeat(count))
        };
        scratch.write("long.wgsl", source(most));
        assert!(matches!(
            output(scratch.command(RAWBUF).args(["layout", "long.wgsl"])).status.code(),
            Some(0 | 1)
        ));
        assert_mentions(
            &refusal("long.wgsl", source(20 * most)),
            &["long.wgsl:2:", ": it has over"],
        );
    }
}

#[test]
fn chains_add_up_across_brackets_and_output_is_bounded() {
    let stacked =
        format!("const x = {}1{};", "(".repeat(90), format!("{})", "+1".repeat(900)).repeat(90));
    assert_mentions(&refusal("stacked.wgsl", stacked), &["chained operators"]);

    let doubling: String = (1..14)
        .map(|level| format!("struct S{level} {{ a: S{0}, b: S{0} }}\n", level - 1))
        .collect();
    let scratch = Scratch::default();
    scratch.write(
        "wide.wgsl",
        format!("struct S0 {{ x: f32 }}\n{doubling}@group(0) @binding(0) var<storage> s: S13;"),
    );
    assert!(layout(&scratch, "wide.wgsl").lines().count() < 2200);
}
