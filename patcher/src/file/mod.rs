//! Reading a file, and writing a new one over it with its attributes.

mod attributes;
pub(crate) mod destination;
pub(crate) mod input;
#[cfg(any(target_os = "linux", target_os = "macos"))]
mod system;
pub(crate) mod temporary;
