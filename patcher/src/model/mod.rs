//! The values that every phase speaks of: CPU levels, the site record, relocations and reports.

pub(crate) mod capabilities;
pub(crate) mod cpu;
pub(crate) mod linkage;
pub(crate) mod record;
pub(crate) mod report;
