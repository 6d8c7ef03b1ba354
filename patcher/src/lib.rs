//! Rewrites rawbuf's stubs in compiled files with machine code that is tuned for a CPU level.
//!
//! In a build script, use [`Build`]:
//!
//! ```no_run
//! use rawbuf_patcher::{Build, Cpu};
//!
//! Build::new().cpu(Cpu::X86_64V3).after_link();
//! ```
//!
//! [`Patcher`], [`inspect`] and [`Verifier`] are the same machinery with errors as values.

#![deny(unsafe_code)]

mod apply;
mod arch;
mod build;
mod contents;
mod cpu;
mod donor;
mod error;
mod file;
mod find;
mod format;
mod hash;
mod libc;
mod patch;
mod plan;
mod record;
mod report;
mod splice;
mod verify;

pub use build::Build;
pub use cpu::{Cpu, ParseCpuError};
pub use error::{Error, ErrorKind};
pub use patch::Patcher;
pub use record::Operation;
pub use report::{Edit, Note, References, Report, State, Stub};
pub use verify::{Verifier, inspect};

/// The text of `rawbuf.h`, which gives C and C++ the sites and bodies.
pub const HEADER: &str = include_str!("../include/rawbuf.h");
