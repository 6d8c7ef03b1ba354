//! The values that every phase speaks of: CPU levels, the site record, relocations and reports.

pub(crate) mod capabilities;
pub(crate) mod cpu;
pub(crate) mod error;
pub(crate) mod hash;
pub(crate) mod kernel;
pub(crate) mod linkage;
mod native;
pub(crate) mod record;
pub(crate) mod report;
