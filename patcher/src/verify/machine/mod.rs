//! Runs a lifted room for one length, on symbolic addresses and symbolic bytes.
//!
//! Nothing is assumed about the two pointers until the code depends on them. Then the run splits:
//! into each alignment, each way in which the ranges can overlap, or both sides of a branch. So the
//! runs of one length together cover all pointers and all contents. Whatever cannot be decided is a
//! fault, so an unknown value can fail a correct room but cannot pass a wrong one.

mod arithmetic;
mod ending;
mod loops;
mod ranges;
pub(super) mod state;
pub(super) mod task;
