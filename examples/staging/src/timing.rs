//! A small stopwatch. The careful figures come from the `rawbuf-bench` package.

use std::time::Instant;

const ROUNDS: usize = if cfg!(debug_assertions) { 1 } else { 15 };

/// Runs the jobs in turn, each after `prepare`, and gives each one's median time for one of its `items`.
pub fn nanoseconds_each<S>(
    state: &mut S,
    items: usize,
    prepare: fn(&mut S),
    jobs: [&dyn Fn(&mut S); 2],
) -> [f64; 2] {
    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..ROUNDS {
        for (job, samples) in jobs.iter().zip(&mut samples) {
            // This run brings the job's own source into the cache, as the frame's update would.
            job(state);
            prepare(state);
            let start = Instant::now();
            job(state);
            samples.push(start.elapsed());
        }
    }
    samples.map(|mut samples| {
        samples.sort();
        samples[ROUNDS / 2].as_secs_f64() * 1e9 / items as f64
    })
}

/// Flushes the bytes from every cache. A frame's buffer was last touched some frames ago.
#[cfg(target_arch = "x86_64")]
pub fn evict(bytes: &[u8]) {
    for line in bytes.chunks(64) {
        // SAFETY: every x86-64 CPU has the instruction, and the line is readable.
        unsafe { std::arch::x86_64::_mm_clflush(line.as_ptr()) };
    }
    std::sync::atomic::fence(std::sync::atomic::Ordering::SeqCst);
}

/// Pushes the bytes out of the caches, by writing more than those hold.
#[cfg(not(target_arch = "x86_64"))]
pub fn evict(_bytes: &[u8]) {
    std::hint::black_box(vec![1_u8; 128 << 20]);
}
