//! What cargo tells a build script, and what the script says back.

use std::fmt::Display;
use std::path::PathBuf;
use std::{env, fs, process};

use crate::cpu::{Arch, Cpu};
use crate::error::printable;

pub(super) fn warn(message: impl Display) {
    println!("cargo:warning=rawbuf: {}", printable(message.to_string().as_bytes()));
}

pub(super) fn fail(message: impl Display) -> ! {
    eprintln!("error: rawbuf: {message}");
    process::exit(1)
}

pub(super) fn variable(name: &str) -> String {
    env::var(name).unwrap_or_else(|error| {
        fail(format_args!("`Build` is for cargo build scripts, and {name}: {error}"))
    })
}

/// The level to patch for, or `None` if the target has no stubs.
pub(super) fn level_for_target(asked: Option<Cpu>) -> Option<Cpu> {
    let target = variable("TARGET");
    let traits =
        ["ARCH", "OS", "POINTER_WIDTH"].map(|name| variable(&format!("CARGO_CFG_TARGET_{name}")));
    let arch = match traits.each_ref().map(String::as_str) {
        ["x86_64", "linux", "64"] => Arch::X86_64,
        _ => {
            warn(format_args!("{target} has no stubs, so nothing is patched and plain code runs"));
            return None;
        }
    };
    let baseline = arch.levels()[0];
    let problem = match arch.level_for(asked) {
        _ if asked == Some(Cpu::Native) && variable("HOST") != target => {
            "in a cross build, `Native` names no CPU".into()
        }
        Ok(level) => return Some(level),
        Err(_) => format!("{} is not a level of {target}", asked.unwrap_or(baseline)),
    };
    warn(format_args!("{problem}; patching for {baseline}"));
    Some(baseline)
}

/// A guess from the files, since cargo does not say. It only decides a warning.
pub(super) fn package_has_linked_output() -> bool {
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let manifest = fs::read_to_string(root.join("Cargo.toml")).unwrap_or_default();
    ["src/main.rs", "src/bin"].iter().any(|path| root.join(path).exists())
        || ["[[bin]]", "dylib"].iter().any(|text| manifest.contains(text))
}

/// The `-C name=value` options among the user's rustflags.
fn codegen_options() -> Vec<(String, String)> {
    let flags = env::var("CARGO_ENCODED_RUSTFLAGS").unwrap_or_default();
    let mut flags = flags.split('\x1f');
    let mut options = Vec::new();
    while let Some(flag) = flags.next() {
        let option = match flag {
            "-C" | "--codegen" => flags.next(),
            _ => flag.strip_prefix("-C").or(flag.strip_prefix("--codegen=")),
        };
        if let Some((name, value)) = option.and_then(|option| option.split_once('=')) {
            options.push((name.replace('_', "-"), value.to_owned()));
        }
    }
    options
}

/// The program that rustc will link with, and the arguments that the user adds.
pub(super) fn linker() -> (String, Vec<String>) {
    let mut program = env::var("RUSTC_LINKER").unwrap_or_else(|_| "cc".into());
    let mut arguments = Vec::new();
    for (name, value) in codegen_options() {
        match name.as_str() {
            "linker" => program = value,
            "link-arg" => arguments.push(value),
            "link-args" => arguments.extend(value.split_whitespace().map(String::from)),
            _ => {}
        }
    }
    (program, arguments)
}
