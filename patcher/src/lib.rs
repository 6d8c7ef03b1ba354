//! Rewrites rawbuf's stubs in compiled files with machine code that is tuned for the CPU that runs it.
//!
//! In a build script, use [`Build`]:
//!
//! ```no_run
//! rawbuf_patcher::Build::new().after_link();
//! ```
//!
//! [`Patcher`] is the same machinery with errors as values. The checks are off by default, because
//! decoders take long to compile:
//!
//! | Feature | Adds |
//! |---|---|
//! | `gates` | the check of kernels' promises, and the gates on `Build` |
//! | `verify` | those, and `Verifier` |
//! | `inspect` | those on `Build`, and `Inspector` |
//! | `decode` | all of them |
//!
//! # Code before `main`
//!
//! Linking this crate adds a constructor to the program, which is how a build script stands in for
//! the linker. It looks up the program's own path. If that lies in a hook folder that
//! [`Build::after_link`] has made, it links, patches and exits without reaching `main`. Anywhere else
//! it returns at once. A program that only depends on `rawbuf` has no such code.

#![deny(unsafe_code)]
// The checks share their readers with the patcher and with each other, so only a full build uses them all.
#![cfg_attr(not(feature = "decode"), allow(dead_code))]

mod arch;
mod build;
#[cfg(feature = "gates")]
mod decode;
mod file;
mod format;
#[cfg(feature = "gates")]
mod gates;
#[cfg(feature = "inspect")]
mod inspect;
mod model;
mod patch;
#[cfg(feature = "verify")]
mod verify;

pub use build::Build;
#[doc(hidden)]
pub use file::destination::write_text;
pub use model::cpu::{Cpu, ParseCpuError};
pub use model::error::{Error, ErrorKind};
pub use model::record::Operation;
pub use model::report::{
    Assembly, Edit, Kernel, LibcCall, Line, Note, Proof, References, Report, State, Stub, Variant,
    Via,
};
pub use patch::Patcher;
#[cfg(feature = "verify")]
pub use verify::verifier::Verifier;
#[cfg(feature = "inspect")]
pub use {decode::names::demangle, inspect::inspector::Inspector};

/// The text of `rawbuf.h`, which gives C and C++ the sites and bodies.
pub const HEADER: &str = include_str!("../include/rawbuf.h");
