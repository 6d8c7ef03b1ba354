//! A small stopwatch. The careful figures come from the `rawbuf-bench` package.

use std::time::Instant;

const ROUNDS: usize = if cfg!(debug_assertions) { 3 } else { 41 };
const ITEMS_IN_A_ROUND: usize = 50_000;

/// Runs the jobs in turn, and gives each one's median time for one of its `items`.
pub fn nanoseconds_each<S>(state: &mut S, items: usize, jobs: [&dyn Fn(&mut S); 2]) -> [f64; 2] {
    let repeats = ITEMS_IN_A_ROUND.div_ceil(items);
    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..ROUNDS {
        for (job, samples) in jobs.iter().zip(&mut samples) {
            let start = Instant::now();
            (0..repeats).for_each(|_| job(state));
            samples.push(start.elapsed());
        }
    }
    samples.map(|mut samples| {
        samples.sort();
        samples[ROUNDS / 2].as_secs_f64() * 1e9 / (repeats * items) as f64
    })
}
