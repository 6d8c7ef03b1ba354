//! Plumbing that knows no machine code: errors, reading and replacing files, and lists of changes.

pub(crate) mod error;
pub(crate) mod file;
pub(crate) mod hash;
pub(crate) mod splice;
pub(crate) mod temporary;
