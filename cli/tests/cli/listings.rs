//! The commands, flags and JSON fields are those that api/ promises.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::collections::BTreeSet;
use std::process::Command;

use rawbuf_tests::listing::assert_listed;
use rawbuf_tests::{Scratch, output, repository, succeed};
use serde_json::Value;

use crate::RAWBUF;

/// Fields whose values programs match on.
const ENUMERATED: [&str; 9] =
    ["version", "command", "edit", "operation", "state", "level", "kind", "via", "routine"];

/// Lists what `-h` shows, and goes on into each subcommand.
fn list_help(name: &str, words: &[&str], lines: &mut Vec<String>) {
    let help = succeed(Command::new(words[0]).args(&words[1..]).arg("-h"));
    for section in help.split("\n\n") {
        let (title, entries) = section.split_once(":\n").unwrap_or_default();
        for entry in
            entries.lines().filter(|_| ["Commands", "Arguments", "Options"].contains(&title))
        {
            let form = entry.trim().split("  ").next().unwrap();
            lines.push(format!("{name} {form}"));
            let values = entry
                .split_once("[possible values: ")
                .map(|(_, rest)| rest.split(']').next().unwrap());
            lines.extend(
                values
                    .into_iter()
                    .flat_map(|values| values.split(", "))
                    .map(|value| format!("{name} {form} = {value}")),
            );
            if title == "Commands" && form != "help" {
                list_help(&format!("{name} {form}"), &[words, &[form]].concat(), lines);
            }
        }
    }
}

#[test]
fn the_flags_are_those_listed() {
    let mut lines = Vec::new();
    list_help("rawbuf", &[RAWBUF], &mut lines);
    list_help("cargo rawbuf", &[env!("CARGO_BIN_EXE_cargo-rawbuf")], &mut lines);
    assert_listed("cli", lines);
}

fn list_fields(path: &str, value: &Value, lines: &mut BTreeSet<String>) {
    let kind = match value {
        Value::Object(fields) => {
            fields
                .iter()
                .for_each(|(name, value)| list_fields(&format!("{path}.{name}"), value, lines));
            "object".into()
        }
        Value::Array(items) => {
            items.iter().for_each(|item| list_fields(&format!("{path}[]"), item, lines));
            "array".into()
        }
        Value::Null => return,
        _ if ENUMERATED.contains(&path.rsplit('.').next().unwrap()) => value.to_string(),
        Value::Bool(_) => "boolean".into(),
        Value::Number(_) => "number".into(),
        Value::String(_) => "string".into(),
    };
    lines.insert(format!("{path}: {kind}"));
}

#[test]
#[ignore = "is slow"]
fn the_json_fields_are_those_listed_and_documented() {
    let scratch = Scratch::default();
    scratch
        .run(&format!("cp -r '{}'/*patched .", repository().join("tests/fixtures/v1").display()));
    scratch.write("calls.s", ".globl f\n.type f, @function\nf: call *memset@GOTPCREL(%rip); mov memmove@GOTPCREL(%rip), %rax; call *%rax; ret\n.size f, . - f");
    scratch.run("cc -O2 -g -c stage.c; cc -c calls.s; cp unpatched/elf-x86_64.o member.o; ar rc all.a member.o calls.o");
    scratch.run(&format!(
        "cp '{}' .",
        repository().join("tests/fixtures/kernels-v1/kernels.so").display()
    ));
    let files = "unpatched/elf-* patched/elf-* stage.o all.a kernels.so missing";
    let mut lines = BTreeSet::new();
    let mut runs: Vec<String> = ["x86-64", "x86-64-v2", "x86-64-v3"]
        .map(|cpu| format!("patch --dry-run --cpu {cpu} --libc {files}"))
        .into();
    runs.extend([format!("patch --dry-run {files}"), format!("verify {files}")]);
    runs.push("patch stage.o -o linked.o; ln linked.o second.o; \"$0\" patch --json --cpu x86-64-v2 linked.o".into());
    scratch.write("a.wgsl", "enable something_new; struct A { m: mat2x2f, v: array<vec2u, 2>, x: f32 }
        @group(0) @binding(0) var<storage> a: A; @group(0) @binding(1) var<storage> b: array<vec4f, 100000000>;");
    scratch.write("all.wgsl", crate::interface::WGSL);
    runs.extend(
        ["layout a.wgsl", "layout all.wgsl", "layout missing", "restore missing"].map(String::from),
    );
    scratch.run("cc -O1 -fno-builtin faults.c -o faults");
    scratch.patch_libc("faults", rawbuf_patcher::Cpu::X86_64);
    runs.push("restore faults -o restored".into());
    runs.push("verify --no-calls level linked.o unpatched/elf-x86_64.o".into());
    runs.extend(
        scratch
            .run(&format!("echo {files}"))
            .split_whitespace()
            .map(|file| format!("inspect --asm --copies {file}")),
    );
    for run in runs {
        let (command, rest) = run.split_once(' ').unwrap();
        let printed = output(scratch.command("sh").args([
            "-c",
            &format!("\"$0\" {command} --json {rest}"),
            RAWBUF,
        ]))
        .stdout;
        for document in serde_json::Deserializer::from_slice(&printed).into_iter() {
            list_fields(command, &document.unwrap(), &mut lines);
        }
    }
    let manual = std::fs::read_to_string(repository().join("docs/cli.md")).unwrap();
    let manual = manual.split_once("## JSON").unwrap().1;
    for line in &lines {
        let field =
            line.split(':').next().unwrap().rsplit('.').next().unwrap().trim_end_matches("[]");
        assert!(
            manual
                .split(|letter: char| !letter.is_alphanumeric() && letter != '_')
                .any(|word| word == field),
            "{line}"
        );
    }
    assert_listed("json", lines);
}
