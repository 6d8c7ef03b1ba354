//! Compiles real programs, patches, links and runs them.
//!
//! Tests that need more than Rust, a C compiler and its binutils are ignored, and say what they need.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod archives;
mod assembly;
mod assimp;
mod define;
mod donor_levels;
mod donors;
mod files;
mod floors;
mod gates;
mod header;
mod hook;
mod kernels;
mod languages;
mod libc;
mod published;
mod real_software;
mod records;
mod rust;
mod scans;
mod segments;
mod sequences;
mod unwinding;
mod verifier;
mod whole_file;

const TARGET: &str = "x86_64-unknown-linux-gnu";
const RAWBUF_WITH_STUBS: &str = "[dependencies]
rawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['std', 'stubs'] }
bytemuck = { version = '1', features = ['min_const_generics'] }
";
