//! 64-bit little-endian ELF.

mod define;
mod file;
mod growth;
mod guard;
mod headers;
mod index;
mod linked;
#[cfg(feature = "gates")]
mod loaded;
mod machine;
mod movable;
mod read;
mod segment;
#[cfg(feature = "gates")]
mod tables;
mod undo;
mod unwind;

pub(crate) use file::{CODE_SECTION, Elf};
pub(crate) use guard::GuardPlace;
pub(crate) use segment::SegmentContents;
