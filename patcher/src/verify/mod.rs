//! Proves what a file's rooms hold. It shares the search for records with the patcher, and no
//! encoder of sequences or size policy.
//!
//! `lift`, with `x86_64` and `aarch64`, turns instructions into a `program`. `machine` runs that over symbolic
//! bytes, and `sequence` says for which lengths. `prologue`, `guard` and `detection` show that wider
//! code runs only on a CPU that has it. `scan` tests the kernels that compare or search, and `libc` checks
//! what leads to them. `damage` looks for broken records, and `cross_check` reads the containers again.

mod aarch64;
mod cross_check;
mod damage;
mod detection;
mod donated;
mod guard;
mod libc;
mod lift;
mod machine;
mod program;
mod prologue;
mod scan;
mod sequence;
mod unwinding;
pub(crate) mod verifier;
mod x86_64;
