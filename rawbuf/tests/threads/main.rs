//! Frames, the command ring, columns and jobs. CI also runs these under ThreadSanitizer.

#![cfg(all(feature = "std", not(rawbuf_loom)))]

mod columns;
mod commands;
mod frames;
#[cfg(feature = "jobs")]
mod graphs;
#[cfg(feature = "jobs")]
mod jobs;

use proptest::test_runner::{Config, RngSeed};

fn seeded(cases: u32) -> Config {
    Config { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}
