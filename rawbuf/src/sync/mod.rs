//! The synchronization that the frames and the command ring share.

mod link;
mod primitives;

pub(crate) use link::{Link, Side};
pub(crate) use primitives::*;
