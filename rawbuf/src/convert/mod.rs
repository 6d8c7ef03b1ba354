//! Conversions of runs of numbers. They take bytes at any alignment, and know no buffer.
//!
//! Each is plain Rust, which `levels.rs` compiles for every level. The few loops that a compiler cannot
//! vectorize well also have a version in each CPU's file, and the plain one finishes what that leaves.

#[cfg(all(target_arch = "aarch64", target_feature = "neon", target_endian = "little", not(miri)))]
mod aarch64;
pub(crate) mod encoding;
pub(crate) mod floats;
pub(crate) mod integers;
mod levels;
pub(crate) mod numbers;
pub(crate) mod octahedral;
pub(crate) mod shuffle;
pub(crate) mod strided;
pub(crate) mod values;
mod vectors;
#[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, target_env = "sgx"))))]
mod x86_64;
