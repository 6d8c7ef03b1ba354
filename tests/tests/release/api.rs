//! The libraries' public items, their features, and the names in rawbuf.h.

use std::collections::HashSet;

use rawbuf_tests::listing::assert_listed;
use rawbuf_tests::{Scratch, repository, succeed, tool};
use serde_json::Value;

use super::PUBLISHED;

/// Auto traits that stable code cannot name, or that follow from the others, and those that a type lacks.
const NOISE: [&str; 4] =
    ["::Freeze for", "::UnsafeUnpin for", "::StructuralPartialEq for", " !core::"];

#[test]
#[ignore = "needs the pinned toolchain of .ci/install, since rustdoc's JSON is not stable"]
fn the_public_items_are_those_listed() {
    let scratch = Scratch::default();
    // Set for cargo as a whole, the variable would have every dependency built again.
    let rustdoc = tool("rust/bin/rustdoc");
    scratch.write(
        "rustdoc",
        format!("#!/bin/sh\nRUSTC_BOOTSTRAP=1 exec '{}' \"$@\"", rustdoc.display()),
    );
    scratch.run("chmod +x rustdoc");
    let folder = rawbuf_tests::target_folder().join("oldest");
    succeed(
        scratch
            .cross_cargo()
            .current_dir(repository())
            .env("CARGO_TARGET_DIR", &folder)
            .env("RUSTDOC", scratch.path("rustdoc"))
            .env("RUSTDOCFLAGS", "-Zunstable-options --output-format=json")
            .args(["doc", "--no-deps", "--all-features", "--lib", "-prawbuf", "-prawbuf-patcher"]),
    );
    for name in ["rawbuf", "rawbuf-patcher"] {
        let json = folder.join(format!("doc/{}.json", name.replace('-', "_")));
        let api =
            public_api::Builder::from_rustdoc_json(json).omit_blanket_impls(true).build().unwrap();
        let is_trait_impl = |line: &str| line.starts_with("impl") && line.contains(" for ");
        let trait_impls: HashSet<_> = api
            .items()
            .filter(|item| is_trait_impl(&item.to_string()))
            .map(|item| item.id())
            .collect();
        let lines = api.items().filter_map(|item| {
            let line = item.to_string();
            let follows_from_impl =
                item.parent_id().is_some_and(|parent| trait_impls.contains(&parent))
                    && !line.starts_with("pub type");
            (!follows_from_impl && !NOISE.iter().any(|noise| line.contains(noise))).then_some(line)
        });
        assert_listed(name, lines);
    }
}

#[test]
fn the_features_are_those_listed() {
    let mut cargo = Scratch::default().cargo("target".as_ref());
    cargo.current_dir(repository()).args(["metadata", "--no-deps", "--format-version=1"]);
    let metadata: Value = serde_json::from_str(&succeed(&mut cargo)).unwrap();
    let mut lines = Vec::new();
    for package in metadata["packages"].as_array().unwrap() {
        let name = package["name"].as_str().unwrap();
        assert_eq!(package["publish"].is_null(), PUBLISHED.contains(&name), "{name}");
        let features = package["features"].as_object().unwrap();
        for (feature, enabled) in features.iter().filter(|_| PUBLISHED.contains(&name)) {
            lines.push(format!("{name}/{feature}"));
            let enabled = enabled.as_array().unwrap().iter().filter_map(Value::as_str);
            let own = enabled.filter(|other| features.contains_key(*other));
            lines.extend(own.map(|other| format!("{name}/{feature} enables {other}")));
        }
        // Their types are in the API, so another major version would break users.
        for dependency in package["dependencies"].as_array().unwrap() {
            let (other, versions) =
                (dependency["name"].as_str().unwrap(), dependency["req"].as_str().unwrap());
            if name == "rawbuf"
                && ["bytemuck", "glam", "half", "mint", "naga", "nalgebra", "wgpu"].contains(&other)
            {
                let parts = if versions.starts_with("^0.") { 2 } else { 1 };
                let major = versions.split('.').take(parts).collect::<Vec<_>>().join(".");
                lines.push(format!("{name} uses {other} {major}"));
            }
        }
    }
    assert_listed("features", lines);
}

#[test]
fn the_headers_names_are_those_listed() {
    let words =
        rawbuf_patcher::HEADER.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    let public =
        words.filter(|word| word.to_lowercase().starts_with("rawbuf_") && !word.ends_with('_'));
    assert_listed("header", public.map(String::from));
}
