//! What a file's ordinary functions do. `image` gives objects and linked files one form, `flow`
//! follows a function through it, and `gates` and `copies` ask their questions.

pub(crate) mod copies;
mod flow;
pub(crate) mod gates;
pub(crate) mod guards;
mod image;
pub(crate) mod lines;
mod loops;
mod names;
mod placement;

pub use names::demangle;
