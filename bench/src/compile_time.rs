//! What rawbuf adds to its users' builds.

use std::fs;
use std::process::Command;

use crate::measure::compare;
use crate::shell::{self, repository, workshop};
use crate::{Result, table};

/// Each crate's name, derive, and types for a matrix and a vector.
const CRATES: [[&str; 4]; 3] = [
    [
        "rawbuf",
        "rawbuf::gpu::GpuData",
        "rawbuf::gpu::Matrix<f32, 4, 4>",
        "rawbuf::gpu::Vector<f32, 3>",
    ],
    ["crevice", "crevice::std140::AsStd140", "mint::ColumnMatrix4<f32>", "mint::Vector3<f32>"],
    ["encase", "encase::ShaderType", "glam::Mat4", "glam::Vec3"],
];

pub fn report() -> Result {
    derives()?;
    build_scripts()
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
    let timings = compare(CRATES.len(), 1, |index| {
        let [name, derive, matrix, vector] = CRATES[index];
        let fields = format!("a: {matrix}, b: {vector}, c: f32, d: u32, e: {vector}, f: {matrix}");
        let structs: String = (0..100)
            .map(|number| format!("#[derive({derive})] pub struct S{number} {{ {fields} }}\n"))
            .collect();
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
