//! Gathers the manual's Rust snippets into one block.

#[path = "src/pages.rs"]
mod pages;

use std::path::Path;
use std::{env, fs};

fn main() {
    println!("cargo::rerun-if-changed=../../docs\ncargo::rerun-if-changed=../../README.md");
    let mut block = String::new();
    for code in pages::snippets("rust") {
        block += &if code.contains("rawbuf_patcher") {
            // It can only run as a build script.
            format!("if false {{\n{code}}}\n")
        } else if code.contains("wgpu::") {
            format!("#[cfg(feature = \"wgpu\")] {{\n{code}}}\n")
        } else if code.contains("fn main()") {
            format!("{{\n{code}main()?; }}\nran += 1;\n")
        } else {
            format!("{{\n{code}}}\nran += 1;\n")
        };
    }
    let folder = env::var_os("OUT_DIR").expect("cargo sets it");
    fs::write(
        Path::new(&folder).join("snippets.rs"),
        format!("{{ let mut ran = 0;\n{block}ran }}"),
    )
    .expect("a new file");
}
