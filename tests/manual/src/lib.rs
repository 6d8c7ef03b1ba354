//! The manual's snippets compile, those in plain Rust run, and its links lead somewhere.

#![cfg(test)]

mod pages;

use std::fs;
use std::io::Write;
use std::process::{Command, Stdio};

use pages::{pages, repository, snippets};

#[test]
#[allow(dead_code, clippy::all, reason = "snippets are written to be read")]
fn the_rust_snippets_run() -> Result<(), Box<dyn std::error::Error>> {
    let ran = include!(concat!(env!("OUT_DIR"), "/snippets.rs"));
    assert!(ran >= 8, "{ran}");
    Ok(())
}

#[test]
fn the_c_snippets_compile() {
    let snippets = snippets("c");
    assert!(!snippets.is_empty());
    for code in snippets {
        let header = if code.contains("RAWBUF_") { "\"rawbuf.h\"" } else { "<stddef.h>" };
        let mut cc = Command::new("cc")
            .args(["-Wall", "-Werror", "-Ipatcher/include", "-xc", "-c", "-", "-o/dev/null"])
            .current_dir(repository())
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        write!(cc.stdin.take().unwrap(), "#include {header}\n{code}").unwrap();
        assert!(cc.wait().unwrap().success(), "{code}");
    }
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
