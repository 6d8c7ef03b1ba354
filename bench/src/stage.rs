//! Races two loops that copy objects of one size into slots, in the first-level cache.

use std::hint::black_box;

use rawbuf::SafeRawBuffer;

use crate::Result;
use crate::measure::compare;

/// Takes slots, objects and their number. Slots lie at multiples of 256 bytes.
pub type Stage = unsafe extern "C" fn(*mut u8, *const u8, usize);

/// A row with the size, the first loop's time, and the second's speed.
///
/// # Safety
/// Both functions are such loops, for objects of `size` bytes.
pub unsafe fn race(size: usize, stages: [Stage; 2]) -> Result<Vec<String>> {
    let stride = size.next_multiple_of(256);
    let count = (12 << 10) / stride;
    let objects: Vec<u8> = (0..size * count).map(|index| (index % 251) as u8).collect();
    let mut slots = SafeRawBuffer::zeroed(stride * count)?;
    // SAFETY: both buffers hold `count` items.
    let run = |stage: Stage, slots: &mut SafeRawBuffer| unsafe {
        black_box(stage)(slots.as_mut_ptr(), objects.as_ptr(), count)
    };
    for stage in stages {
        slots.fill(.., 0)?;
        run(stage, &mut slots);
        assert!(
            slots.as_bytes().chunks(stride).map(|slot| &slot[..size]).eq(objects.chunks(size)),
            "the copies differ"
        );
    }
    let timings = compare(2, count, |index| run(stages[index], &mut slots));
    Ok(vec![
        format!("{size} B"),
        format!("{:.1}", timings[0].nanoseconds),
        format!("{:.2}x", timings[1].speed),
    ])
}
