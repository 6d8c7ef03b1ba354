//! What cargo tells a build script, and what the script says back.

use std::ffi::OsStr;
use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::{env, fs, process};

use super::hook::executable_name;
use crate::model::cpu::{Arch, Cpu};
use crate::model::error::printable;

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

/// Whether the script's package is compiled at a level at which rustc vectorizes loops.
pub(super) fn vectorizes() -> bool {
    matches!(&*variable("OPT_LEVEL"), "2" | "3")
}

/// Makes cargo run the script again if `subject` changes: a file if `kind` is `changed`, or a variable if it
/// is `env-changed`.
///
/// Any such line ends cargo's default, which is to run it again when a file of the package changes. The
/// script may rely on that, so the package's files are named too.
pub(super) fn also_rerun_if(kind: &str, subject: &OsStr) {
    let say = |kind: &str, subject: &OsStr| {
        println!("cargo:rerun-if-{kind}={}", printable(subject.as_encoded_bytes()));
    };
    say(kind, subject);
    let out = PathBuf::from(variable("OUT_DIR"));
    for entry in fs::read_dir(variable("CARGO_MANIFEST_DIR")).into_iter().flatten().flatten() {
        // As cargo does, this leaves out hidden files, other packages and folders of outputs. A broken
        // link would count as changed in every build.
        let path = entry.path();
        let is_left_out = entry.file_name().as_encoded_bytes().starts_with(b".")
            || ["Cargo.toml", "CACHEDIR.TAG"].iter().any(|name| path.join(name).exists())
            || out.starts_with(&path);
        if !is_left_out && path.exists() {
            say("changed", path.as_os_str());
        }
    }
}

/// The architecture, if a target with these `CARGO_CFG_TARGET_` values has stubs.
pub(super) fn arch_with_stubs(arch: &str, system: &str, pointer_width: &str) -> Option<Arch> {
    match [arch, system, pointer_width] {
        ["x86_64", "linux" | "macos" | "windows", "64"] => Some(Arch::X86_64),
        ["aarch64", "linux" | "macos" | "windows", "64"] => Some(Arch::AArch64),
        _ => None,
    }
}

/// Returns the target's architecture, or warns and returns `None` if the target has no stubs.
pub(super) fn arch_of_target() -> Option<Arch> {
    let [arch, system, width] =
        ["ARCH", "OS", "POINTER_WIDTH"].map(|name| variable(&format!("CARGO_CFG_TARGET_{name}")));
    let arch = arch_with_stubs(&arch, &system, &width);
    if arch.is_none() {
        warn(format_args!(
            "{} has no stubs, so nothing is patched and plain code runs",
            variable("TARGET")
        ));
    }
    arch
}

/// Returns the level to patch for. Warns and returns the baseline if `asked` does not apply to the
/// target.
pub(super) fn level_for_target(arch: Arch, asked: Option<Cpu>) -> Cpu {
    let target = variable("TARGET");
    let baseline = arch.levels()[0];
    let problem = if asked == Some(Cpu::Native) && variable("HOST") != target {
        "in a cross build, `Native` names no CPU".into()
    } else {
        match arch.level_for(asked) {
            Ok(level) => return level,
            Err(_) => format!("{} is not a level of {target}", asked.unwrap_or(baseline)),
        }
    };
    warn(format_args!("{problem}; patching for {baseline}"));
    baseline
}

/// Guesses from the package's files whether it links a binary or shared library, since cargo does
/// not say. The answer only decides a warning.
pub(super) fn package_has_linked_output() -> bool {
    let root = PathBuf::from(variable("CARGO_MANIFEST_DIR"));
    let manifest = fs::read_to_string(root.join("Cargo.toml")).unwrap_or_default();
    ["src/main.rs", "src/bin"].iter().any(|path| root.join(path).exists())
        || ["[[bin]]", "dylib"].iter().any(|text| manifest.contains(text))
}

/// The `-C name=value` options among encoded rustflags.
fn codegen_options(flags: &str) -> Vec<(String, String)> {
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

macro_rules! watched {
    ($($name:literal,)*) => { &[$(($name, option_env!($name))),*] };
}

/// Variables that change a target's linker. Cargo does not run a script again for that, and a script that
/// asked for it would no longer run again for its files. But cargo compiles this crate again when a
/// variable that it reads has changed, and then every script that uses it.
const WATCHED: &[(&str, Option<&str>)] = watched![
    "RAWBUF_WRAPS_THE_LINKER",
    "CARGO_TARGET_AARCH64_APPLE_DARWIN_LINKER",
    "CARGO_TARGET_AARCH64_PC_WINDOWS_GNULLVM_LINKER",
    "CARGO_TARGET_AARCH64_PC_WINDOWS_MSVC_LINKER",
    "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER",
    "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_MUSL_LINKER",
    "CARGO_TARGET_X86_64_APPLE_DARWIN_LINKER",
    "CARGO_TARGET_X86_64_PC_WINDOWS_GNU_LINKER",
    "CARGO_TARGET_X86_64_PC_WINDOWS_GNULLVM_LINKER",
    "CARGO_TARGET_X86_64_PC_WINDOWS_MSVC_LINKER",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER",
    "CARGO_TARGET_X86_64_UNKNOWN_LINUX_MUSL_LINKER",
];

/// The program that rustc will link with.
pub(super) struct Linker {
    pub program: String,
    pub is_from_flags: bool,
    /// The linker arguments that the user's rustflags add.
    pub arguments: Vec<String>,
}

impl Linker {
    pub(super) fn of_script() -> Self {
        let [configured, flags] = ["RUSTC_LINKER", "CARGO_ENCODED_RUSTFLAGS"]
            .map(|name| env::var(name).unwrap_or_default());
        Self::resolve(&variable("TARGET"), &configured, &flags)
    }

    /// Whether the script runs again when this linker gives way to another.
    pub(super) fn is_watched(&self, target: &str) -> bool {
        let variable = format!("CARGO_TARGET_{}_LINKER", target.to_uppercase().replace('-', "_"));
        self.is_from_flags
            || WATCHED.iter().any(|(name, value)| *name == variable && value.is_some())
    }

    /// Returns this linker's path in the toolchain, if rustc will use the MinGW that comes with it. That
    /// is on Windows itself, as long as `PATH` has no other program of that name.
    pub(super) fn bundled_with(&self, rustc: &str, host: &str, target: &str) -> Option<PathBuf> {
        let name = executable_name(&self.program);
        let is_installed = || {
            env::split_paths(&env::var_os("PATH").unwrap_or_default())
                .any(|folder| folder.join(&name).is_file())
        };
        if host != target || !target.contains("-pc-windows-gnu") || is_installed() {
            return None;
        }
        let sysroot = process::Command::new(rustc).arg("--print=sysroot").output().ok()?.stdout;
        let programs = Path::new(str::from_utf8(&sysroot).ok()?.trim_end())
            .join("lib/rustlib")
            .join(target)
            .join("bin/self-contained");
        Some(programs.join(name)).filter(|path| path.is_file())
    }

    /// Returns the linker that the rustflags name, or else `configured`, or else the target's
    /// default. `configured` is empty if cargo's configuration names no linker.
    pub(super) fn resolve(target: &str, configured: &str, flags: &str) -> Self {
        let program = if configured.is_empty() {
            match target.split('-').collect::<Vec<_>>()[..] {
                [.., "msvc"] => "link.exe".into(),
                [arch, .., "windows", "gnu"] => format!("{arch}-w64-mingw32-gcc"),
                [arch, .., "windows", "gnullvm"] => format!("{arch}-w64-mingw32-clang"),
                _ => "cc".into(),
            }
        } else {
            configured.into()
        };
        let mut linker = Self { program, is_from_flags: false, arguments: Vec::new() };
        for (name, value) in codegen_options(flags) {
            match name.as_str() {
                "linker" => (linker.program, linker.is_from_flags) = (value, true),
                "link-arg" => linker.arguments.push(value),
                "link-args" => linker.arguments.extend(value.split_whitespace().map(String::from)),
                _ => {}
            }
        }
        linker
    }
}
