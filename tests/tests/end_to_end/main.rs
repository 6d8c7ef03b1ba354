//! Compiles real programs, patches, links and runs them.
//!
//! Tests that need more than Rust, a C compiler and its binutils are ignored, and say what they need.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod archives;
mod assembly;
mod assimp;
mod compile_fail;
mod define;
mod derive;
mod documentation;
mod donors;
mod files;
mod gates;
mod header;
mod hook;
mod libc;
mod real_software;
mod records;
mod rust;
mod sequences;
mod verifier;

use std::path::{Path, PathBuf};

use rawbuf::Level;
use rawbuf_patcher::Cpu;

const TARGET: &str = "x86_64-unknown-linux-gnu";
const RAWBUF_WITH_STUBS: &str = "[dependencies]
rawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['std', 'stubs'] }
bytemuck = { version = '1', features = ['min_const_generics'] }
";

/// One target folder for all the packages that tests make, so that dependencies build once.
fn target_folder() -> PathBuf {
    Path::new(env!("CARGO_TARGET_TMPDIR")).join("packages, shared")
}

/// What goes before a program of this level on a command line: an emulator, if this CPU needs one.
fn runner(cpu: Cpu) -> &'static str {
    let level = match cpu {
        Cpu::X86_64V3 => Level::X86_64V3,
        Cpu::X86_64V2 => Level::X86_64V2,
        _ => Level::X86_64,
    };
    if level.is_supported() { "" } else { "qemu-x86_64 -cpu Haswell" }
}
