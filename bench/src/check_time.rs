//! How long the compiler takes to check 100 derived structs.

use std::fs;
use std::process::Command;

use crate::measure::compare;
use crate::shell::{repository, workshop};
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
