//! Timing with the contenders interleaved, so that drift in the machine hits them all.

use std::sync::atomic::{Ordering, fence};
use std::time::{Duration, Instant};

const SAMPLE: Duration = Duration::from_micros(500);
const BUDGET: Duration = Duration::from_millis(50);
const FEWEST_ROUNDS: usize = 15;
/// A run this long needs no warming up.
const LONG: Duration = Duration::from_millis(50);

/// One contender's result.
#[derive(Clone, Copy)]
pub struct Timing {
    /// The median time for an item.
    pub nanoseconds: f64,
    /// The median, over the rounds, of the first contender's time divided by this one's.
    pub speed: f64,
}

/// Times `count` contenders. `run(index)` makes one of them handle `items` items.
pub fn compare(count: usize, items: usize, mut run: impl FnMut(usize)) -> Vec<Timing> {
    let mut mean = |index: usize, repeats: u32| {
        // So that each contender meets the caches as it leaves them itself.
        let warm_up = Instant::now();
        run(index);
        if warm_up.elapsed() > LONG {
            return warm_up.elapsed().as_secs_f64();
        }
        let start = Instant::now();
        (0..repeats).for_each(|_| run(index));
        start.elapsed().as_secs_f64() / f64::from(repeats)
    };
    let repeats: Vec<u32> = (0..count)
        .map(|index| {
            let rough = (SAMPLE.as_secs_f64() / 10.0 / mean(index, 1)).ceil() as u32;
            (SAMPLE.as_secs_f64() / mean(index, rough)).ceil() as u32
        })
        .collect();
    take_turns(count, items, |index| mean(index, repeats[index]))
}

/// As [`compare`], but each run is timed alone, after `evict` has flushed its destination.
pub fn compare_cold(
    count: usize,
    items: usize,
    evict: impl Fn(),
    mut run: impl FnMut(usize),
) -> Vec<Timing> {
    take_turns(count, items, |index| {
        // So that each contender finds its own source as far in the cache as it fits.
        run(index);
        evict();
        let start = Instant::now();
        run(index);
        // Stores that are still on their way count too.
        fence(Ordering::SeqCst);
        start.elapsed().as_secs_f64()
    })
}

/// As [`compare`], for contenders that time themselves, and so can leave out what only prepares a run.
pub fn compare_parts(
    count: usize,
    items: usize,
    mut run: impl FnMut(usize) -> Duration,
) -> Vec<Timing> {
    // The first runs allocate and touch memory.
    (0..4 * count).for_each(|turn| _ = run(turn % count));
    take_turns(count, items, |index| run(index).as_secs_f64())
}

pub fn time(work: impl FnOnce()) -> Duration {
    let start = Instant::now();
    work();
    start.elapsed()
}

fn take_turns(count: usize, items: usize, mut seconds: impl FnMut(usize) -> f64) -> Vec<Timing> {
    let mut rounds: Vec<Vec<f64>> = Vec::new();
    let start = Instant::now();
    while rounds.len() < FEWEST_ROUNDS || start.elapsed() < BUDGET * count as u32 / 2 {
        let mut round = vec![0.0; count];
        for index in (0..count).map(|turn| (turn + rounds.len()) % count) {
            round[index] = seconds(index);
        }
        rounds.push(round);
    }
    let timing = |index: usize| Timing {
        nanoseconds: median(rounds.iter().map(|round| round[index])) * 1e9 / items as f64,
        speed: median(rounds.iter().map(|round| round[0] / round[index])),
    };
    (0..count).map(timing).collect()
}

fn median(values: impl Iterator<Item = f64>) -> f64 {
    let mut values: Vec<f64> = values.collect();
    values.sort_by(f64::total_cmp);
    values[values.len() / 2]
}

pub fn geometric_mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) =
        values.fold((0.0, 0.0), |(sum, count), value| (sum + value.ln(), count + 1.0));
    (sum / count).exp()
}
