//! Windows: COFF objects, bigobj ones too, and 64-bit PE images.

mod define;
mod file;
mod read;
mod seal;
#[cfg(feature = "gates")]
mod tables;

pub(crate) use file::Coff;
