//! Plumbing that knows no machine code: errors, reading and replacing files, and lists of changes.

mod attributes;
pub(crate) mod error;
pub(crate) mod file;
pub(crate) mod hash;
pub(crate) mod splice;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod system;
pub(crate) mod temporary;
