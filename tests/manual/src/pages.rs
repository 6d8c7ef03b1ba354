//! The manual's pages, and their fenced blocks.

use std::fs;
use std::path::{Path, PathBuf};

pub fn repository() -> &'static Path {
    Path::new(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."))
}

pub fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).expect("the docs");
    let docs = docs.map(|entry| entry.expect("a page").path());
    let mut pages: Vec<_> = docs.filter(|path| path.extension() == Some("md".as_ref())).collect();
    pages.push(repository().join("README.md"));
    pages.sort();
    pages
}

/// The code of every block in `language`. The tutorial's blocks are one project, which a test of the command line builds.
pub fn snippets(language: &str) -> Vec<String> {
    let mut snippets = Vec::new();
    for page in pages().into_iter().filter(|page| !page.ends_with("tutorial.md")) {
        let text = fs::read_to_string(&page).expect("a page");
        for block in text.split("```").skip(1).step_by(2) {
            let (named, code) = block.split_once('\n').expect("a fenced block");
            assert!(
                ["rust", "c", "cmake", "meson", "sh", "text", "toml"].contains(&named),
                "no test reads {named}"
            );
            if named == language {
                snippets.push(code.into());
            }
        }
    }
    snippets
}
