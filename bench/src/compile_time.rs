//! What rawbuf adds to its users' builds.

use std::fs;
use std::process::Command;

use rawbuf::gpu::{Generator, Shader};

use crate::measure::{Timing, compare};
use crate::shell::{self, repository, workshop};
use crate::{Result, table};

/// Each crate's name, derive, and types for a matrix and a vector.
const CRATES: [[&str; 4]; 4] = [
    [
        "rawbuf",
        "rawbuf::gpu::GpuData",
        "rawbuf::gpu::Matrix<f32, 4, 4>",
        "rawbuf::gpu::Vector<f32, 3>",
    ],
    ["generated", "", "", ""],
    ["crevice", "crevice::std140::AsStd140", "mint::ColumnMatrix4<f32>", "mint::Vector3<f32>"],
    ["encase", "encase::ShaderType", "glam::Mat4", "glam::Vec3"],
];

const MEMBERS: &str = "a: mat4x4f, b: vec3f, c: f32, d: u32, e: vec3f, f: mat4x4f";

pub fn report() -> Result {
    generation()?;
    derives()?;
    build_scripts()
}

/// Each shader has a shared block, one of its own, vertex inputs and two entry points.
fn generation() -> Result {
    const COUNT: usize = 1000;
    let folder = workshop("shaders")?;
    let paths: Vec<_> =
        (0..COUNT).map(|number| folder.join(format!("shader{number}.wgsl"))).collect();
    for (number, path) in paths.iter().enumerate() {
        let own = format!(
            "struct Material{number} {{ {MEMBERS} }} @group(2) @binding(0) var<storage> materials: array<Material{number}>;"
        );
        fs::write(path, own + include_str!("../../examples/scene/src/scene.wgsl"))?;
    }
    let timings = compare(2, 1, |language| {
        let mut generator = Generator::new();
        for path in &paths {
            generator.shader(Shader::load(path).expect("a valid shader"));
        }
        let code = if language == 0 { generator.rust() } else { generator.c() };
        assert!(code.expect("code").matches("struct Material").count() >= COUNT);
    });
    let row = |(name, timing): (&str, Timing)| {
        vec![name.into(), format!("{:.2}", timing.nanoseconds / 1e9)]
    };
    let rows: Vec<_> = ["Rust", "C"].into_iter().zip(timings).map(row).collect();
    table::print("Generating the types of 1,000 shaders", &["Language", "seconds"], &rows);
    Ok(())
}

/// CPU seconds of a build from an empty target folder: the median of three.
fn cold_build(dependency: &str, script: &str, flags: &str) -> Result<f64> {
    let package = workshop("cold-build")?;
    fs::create_dir_all(package.join("src"))?;
    fs::copy(repository().join("Cargo.lock"), package.join("Cargo.lock"))?;
    fs::write(package.join("src/main.rs"), "fn main() {}")?;
    fs::write(package.join("build.rs"), format!("fn main() {{ {script} }}"))?;
    fs::write(
        package.join("Cargo.toml"),
        format!(
            "[package]\nname = 'cold'\nedition = '2024'\n[workspace]\n[build-dependencies]\n{dependency}"
        ),
    )?;
    // Cargo never builds a crate from a registry or from git incrementally; here it is on a path.
    let build = format!(
        "rm -rf target; CARGO_INCREMENTAL=0 \"$CARGO\" build --quiet --target-dir target {flags}; times"
    );
    let mut runs = Vec::new();
    for _ in 0..3 {
        // The last line has the children's user and system time, each such as `0m9.52s`.
        let times = shell::run(&package, &build)?;
        let mut seconds = 0.0;
        for time in times.lines().last().unwrap_or_default().split_whitespace() {
            let (minutes, rest) = time.trim_end_matches('s').split_once('m').ok_or("no time")?;
            seconds += minutes.parse::<f64>()? * 60.0 + rest.parse::<f64>()?;
        }
        runs.push(seconds);
    }
    runs.sort_by(f64::total_cmp);
    Ok(runs[1])
}

fn build_scripts() -> Result {
    const HOOK: &str = "rawbuf_patcher::Build::new().after_link()";
    let mut rows = Vec::new();
    for (name, dependency, script) in [
        ("empty", "", ""),
        ("after_link", "rawbuf-patcher.path = '../../patcher'", HOOK),
        ("with gates", "rawbuf-patcher = { path = '../../patcher', features = ['gates'] }", HOOK),
        ("with decode", "rawbuf-patcher = { path = '../../patcher', features = ['decode'] }", HOOK),
    ] {
        let [debug, release] = ["", "--release"].map(|flags| cold_build(dependency, script, flags));
        rows.push(vec![name.into(), format!("{:.1}", debug?), format!("{:.1}", release?)]);
    }
    table::print("CPU seconds of a cold build", &["Build script", "debug", "release"], &rows);
    Ok(())
}

fn derives() -> Result {
    let package = workshop("check-time")?;
    fs::create_dir_all(package.join("src/bin"))?;
    fs::copy(repository().join("Cargo.lock"), package.join("Cargo.lock"))?;
    fs::write(
        package.join("Cargo.toml"),
        "[package]\nname = 'check-time'\nedition = '2024'\n[workspace]\n[dependencies]\nrawbuf.path = '../../rawbuf'\n\
         crevice = '0.20'\nmint = '0.5'\nencase = '0.13'\nglam = { version = '0.34', features = ['encase-013'] }\n",
    )?;
    let shader: String = (0..100)
        .map(|number| format!("struct S{number} {{ {MEMBERS} }} @group(0) @binding({number}) var<uniform> v{number}: S{number};\n"))
        .collect();
    let generated = Generator::new().shader(Shader::from_wgsl(&shader)?).rust()?;
    let timings = compare(CRATES.len(), 1, |index| {
        let [name, derive, matrix, vector] = CRATES[index];
        let fields = format!("a: {matrix}, b: {vector}, c: f32, d: u32, e: {vector}, f: {matrix}");
        let structs: String = (0..100)
            .map(|number| format!("#[derive({derive})] pub struct S{number} {{ {fields} }}\n"))
            .collect();
        let structs = if name == "generated" { &generated } else { &structs };
        fs::write(
            package.join(format!("src/bin/with-{name}.rs")),
            format!("#![allow(dead_code)]\n{structs}fn main() {{}}"),
        )
        .expect("a source file");
        let mut cargo = Command::new(env!("CARGO"));
        cargo
            .args(["check", "--quiet", "--bin", &format!("with-{name}")])
            .current_dir(&package)
            .env("CARGO_INCREMENTAL", "0");
        assert!(cargo.status().expect("cargo").success(), "{name} does not compile");
    });
    let rows: Vec<_> = CRATES
        .iter()
        .zip(timings)
        .map(|([name, ..], timing)| {
            vec![name.to_string(), format!("{:.2}", timing.nanoseconds / 1e9)]
        })
        .collect();
    table::print("cargo check of 100 structs with six fields", &["Derive", "seconds"], &rows);
    Ok(())
}
