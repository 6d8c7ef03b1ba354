//! The manual's Rust snippets compile and run.

use rawbuf_tests::{Scratch, repository, succeed};

use crate::target_folder;

#[test]
fn every_plain_rust_snippet_runs() {
    let pages =
        std::fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let mut main = String::new();
    for page in pages
        .chain([repository().join("README.md")])
        .filter(|path| path.extension() == Some("md".as_ref()))
    {
        for snippet in std::fs::read_to_string(page).unwrap().split("```rust\n").skip(1) {
            main += &format!("{{\n{}}}\n", snippet.split("```").next().unwrap());
        }
    }
    assert!(main.contains("UploadRing"));
    let scratch = Scratch::default();
    scratch.package(
        "snippets",
        "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', features = ['wgsl'] }",
    );
    scratch.write(
        "src/main.rs",
        format!("fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{main}Ok(()) }}"),
    );
    succeed(scratch.cargo(&target_folder()).arg("run"));
}
