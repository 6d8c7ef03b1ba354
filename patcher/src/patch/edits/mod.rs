//! The edits. Each module holds what one edit does in the find, plan and apply phases.

pub(super) mod define;
pub(crate) mod donor;
pub(crate) mod libc;
pub(super) mod room;
