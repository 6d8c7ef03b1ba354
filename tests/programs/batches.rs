//! Batches, for batch_steps.c to step through.

use rawbuf::gpu::{Std140, UploadRing};
use rawbuf::{Writable, WriteOnlyBuffer};

fn push(memory: impl Writable, count: u32, panics_at: u32) {
    let items = (0..count).inspect(|index| {
        if *index == panics_at {
            std::panic::resume_unwind(Box::new(()));
        }
    });
    UploadRing::new(memory, 256).unwrap().push_each::<Std140, _>(items).unwrap();
}

/// The memory starts 8 bytes into a cache line, as wgpu's may.
#[unsafe(no_mangle)]
pub extern "C" fn batch(is_write_only: bool, count: u32, panics_at: u32) {
    let mut lines = rawbuf::SafeRawBuffer::zeroed_aligned(8 + 128 * 256, 64).unwrap();
    let mut memory = std::panic::AssertUnwindSafe(&mut lines.as_bytes_mut()[8..]);
    let result = std::panic::catch_unwind(move || match is_write_only {
        true => push(WriteOnlyBuffer::pin(*memory), count, panics_at),
        false => push(&mut **memory, count, panics_at),
    });
    assert_eq!(result.is_err(), panics_at < count);
}
