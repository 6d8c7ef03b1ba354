//! Plumbing that knows no machine code: errors, reading and replacing files, and lists of changes.

mod attributes;
pub(crate) mod destination;
pub(crate) mod error;
pub(crate) mod hash;
pub(crate) mod input;
pub(crate) mod splice;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod system;
pub(crate) mod temporary;
