//! What a file's ordinary functions do. `image` gives objects and linked files one form, `flow`
//! follows a function through it, and `gates` and `copies` ask their questions.
//!
//! For the gates, `vectors` follows lanes. `pointers` follows addresses, `reach` says which data each
//! can lead to, and `globals` joins those over all callees.

pub(crate) mod copies;
mod flow;
pub(crate) mod gates;
mod globals;
pub(crate) mod guards;
mod image;
pub(crate) mod lines;
mod loops;
mod multiples;
mod names;
mod placement;
mod pointers;
mod reach;
mod spread;
mod values;
mod vectors;

pub use names::demangle;
