//! Tests the kernels that compare or search.
//!
//! Their branches depend on the bytes, so the symbolic machine cannot follow them. Lifting proves
//! their form as for any sequence. An interpreter then checks their answers, and the memory that they
//! read, on cases that must take every branch both ways. That is a test, and no proof.

mod cases;
mod interpreter;
mod lift;
pub(super) mod run;

pub(super) use lift::{lift_aarch64, lift_x86_64};
