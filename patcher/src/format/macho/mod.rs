//! 64-bit little-endian Mach-O.

mod define;
mod file;
mod read;
mod seal;
#[cfg(feature = "gates")]
mod tables;

pub(crate) use file::MachO;
