//! The fuzz targets' models under proptest, seeded.

use std::cell::Cell;

use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRunner};
use rawbuf_fuzz::{buffers, cursor, strided};

fn run(check: impl Fn(&[u8])) {
    let cases = if cfg!(debug_assertions) { 400 } else { 20_000 };
    let config = Config {
        cases,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..Config::default()
    };
    let scripts = proptest::collection::vec(any::<u8>(), 0..1500);
    let passed = TestRunner::new(config).run(&scripts, |input| {
        check(&input);
        Ok(())
    });
    passed.unwrap();
}

#[test]
fn buffers_match_the_model() {
    let total = Cell::new((0, 0));
    run(|input| {
        let (accepted, refused) = buffers::tally(input);
        total.update(|total| (total.0 + accepted, total.1 + refused));
    });
    let (accepted, refused) = total.get();
    assert!(
        accepted > 2000 && refused > 2000,
        "a model that refuses everything proves little: {accepted}, {refused}"
    );
}

#[test]
fn guarded_buffers_match_the_model() {
    run(buffers::check_guarded);
}

#[test]
fn the_cursor_matches_the_model() {
    run(cursor::check);
}

#[test]
fn strided_operations_match_the_model() {
    run(strided::check);
}

#[test]
fn the_ring_matches_the_model() {
    run(rawbuf_fuzz::ring::check);
}

#[test]
fn uploads_match_the_model() {
    // Its steps are long, so a script is cut short.
    run(|input| rawbuf_fuzz::uploads::check(&input[..input.len().min(100)]));
}

#[test]
fn gpu_arrays_match_the_model() {
    run(rawbuf_fuzz::arrays::check);
}
