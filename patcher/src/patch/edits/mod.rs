//! The edits. Each has its part of the three phases here: what it finds, plans and applies.

pub(super) mod define;
pub(crate) mod donor;
pub(crate) mod libc;
pub(super) mod room;
