//! Rewrites rawbuf's stubs in compiled files with machine code that is tuned for the CPU that runs it.
//!
//! In a build script, use [`Build`]:
//!
//! ```no_run
//! rawbuf_patcher::Build::new().after_link();
//! ```
//!
//! [`Patcher`] is the same machinery with errors as values. The feature `decode` adds `Verifier`,
//! `Inspector` and the gates on `Build`; it is off by default because decoders take long to compile.
//!
//! # Code before `main`
//!
//! Linking this crate adds a constructor to the program, which is how a build script stands in for
//! the linker. It looks up the program's own path. If that lies in a hook folder that
//! [`Build::after_link`] has made, it links, patches and exits without reaching `main`. Anywhere else
//! it returns at once. A program that only depends on `rawbuf` has no such code.

#![deny(unsafe_code)]

mod arch;
mod build;
#[cfg(feature = "decode")]
mod check;
mod format;
mod model;
mod patch;
mod support;

pub use build::Build;
#[cfg(feature = "decode")]
pub use check::{analysis::demangle, inspect::Inspector, verify::Verifier};
pub use model::cpu::{Cpu, ParseCpuError};
pub use model::record::Operation;
pub use model::report::{
    Assembly, Edit, LibcCall, Line, Note, Proof, References, Report, State, Stub, Via,
};
pub use patch::Patcher;
#[doc(hidden)]
pub use support::destination::write_text;
pub use support::error::{Error, ErrorKind};

/// The text of `rawbuf.h`, which gives C and C++ the sites and bodies.
pub const HEADER: &str = include_str!("../include/rawbuf.h");
