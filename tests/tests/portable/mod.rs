//! Tests that build packages, and need only Rust. They run on any machine.

mod compile_fail;
mod derive;
mod export;
mod kernels;
