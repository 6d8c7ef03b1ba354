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

#![deny(unsafe_code)]

#[cfg(feature = "decode")]
mod analysis;
mod apply;
mod arch;
mod build;
mod capabilities;
mod contents;
mod cpu;
#[cfg(feature = "decode")]
mod decode;
mod donor;
mod error;
mod file;
mod find;
mod format;
mod hash;
#[cfg(feature = "decode")]
mod inspect;
mod libc;
mod linkage;
mod patch;
mod plan;
mod record;
mod report;
mod splice;
mod temporary;
#[cfg(feature = "decode")]
mod verify;

pub use build::Build;
pub use cpu::{Cpu, ParseCpuError};
pub use error::{Error, ErrorKind};
pub use patch::Patcher;
pub use record::Operation;
pub use report::{
    Assembly, Edit, LibcCall, Line, Note, Proof, References, Report, State, Stub, Via,
};
#[cfg(feature = "decode")]
pub use {analysis::demangle, inspect::Inspector, verify::Verifier};

/// The text of `rawbuf.h`, which gives C and C++ the sites and bodies.
pub const HEADER: &str = include_str!("../include/rawbuf.h");
