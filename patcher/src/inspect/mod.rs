//! Shows what a file holds: its stubs, their code and source lines, and its calls to libc.

mod copies;
pub(crate) mod inspector;
mod kernels;
mod lines;
mod listing;
