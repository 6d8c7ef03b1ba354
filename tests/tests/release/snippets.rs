//! The manual's snippets compile, and those in plain Rust run.

use std::fs;
use std::path::PathBuf;

use rawbuf_tests::{Scratch, packages_folder, repository, succeed};

/// The fenced blocks of a page, each with its language.
pub fn of(page: &str) -> Vec<(String, String)> {
    let text = fs::read_to_string(repository().join(page)).unwrap();
    let blocks = text.split("```").skip(1).step_by(2).map(|block| block.split_once('\n').unwrap());
    blocks.map(|(language, code)| (language.into(), code.into())).collect()
}

fn pages() -> Vec<PathBuf> {
    let docs = fs::read_dir(repository().join("docs")).unwrap().map(|entry| entry.unwrap().path());
    let pages = docs.filter(|path| path.extension() == Some("md".as_ref()));
    pages.chain([repository().join("README.md")]).collect()
}

#[test]
fn every_snippet_compiles() {
    let scratch = Scratch::default();
    let (mut main, mut script, mut c_files) = (String::new(), String::new(), 0);
    for (language, code) in pages().iter().flat_map(|page| of(page.to_str().unwrap())) {
        match language.as_str() {
            "rust" if code.contains("rawbuf_patcher") => script += &format!("{{\n{code}}}\n"),
            "rust" if code.contains("fn main()") => main += &format!("{{\n{code}main()?; }}\n"),
            "rust" => main += &format!("{{\n{code}}}\n"),
            "c" => {
                let header = if code.contains("RAWBUF_") { "\"rawbuf.h\"" } else { "<stddef.h>" };
                scratch.write("snippet.c", format!("#include {header}\n{code}"));
                scratch.run("cc -Wall -Werror -c snippet.c");
                c_files += 1;
            }
            other => assert!(["sh", "text", "toml"].contains(&other), "no test reads {other}"),
        }
    }
    assert!(main.contains("UploadRing") && script.contains("after_link") && c_files > 0);
    scratch.package(
        "snippets",
        "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', features = ['wgpu', 'wgsl'] }
        wgpu = { version = '*', default-features = false }
        [build-dependencies]\nrawbuf-patcher = { path = '$REPOSITORY/patcher', features = ['decode'] }",
    );
    scratch.write("build.rs", format!("#![allow(dead_code)]\nfn main() {{\n{script}}}"));
    scratch.write(
        "src/main.rs",
        format!("#![allow(dead_code)]\nfn main() -> Result<(), Box<dyn std::error::Error>> {{\n{main}Ok(()) }}"),
    );
    // No default build has fetched wgpu.
    succeed(scratch.cargo(&packages_folder()).env_remove("CARGO_NET_OFFLINE").arg("run"));
}

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let anchor = |line: &str| {
        let heading = line.strip_prefix('#')?.trim_start_matches('#').trim().to_lowercase();
        Some(
            heading
                .replace(' ', "-")
                .replace(|letter: char| !letter.is_alphanumeric() && letter != '-', ""),
        )
    };
    for page in pages() {
        let text = fs::read_to_string(&page).unwrap();
        let links = text.split("](").skip(1).map(|rest| rest.split(')').next().unwrap());
        for link in links.filter(|link| !link.starts_with("https:")) {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.with_file_name(file) };
            let has_heading = || {
                fs::read_to_string(&target)
                    .unwrap()
                    .lines()
                    .filter_map(anchor)
                    .any(|name| name == heading)
            };
            assert!(
                target.exists() && (heading.is_empty() || has_heading()),
                "{}: {link}",
                page.display()
            );
        }
    }
}
