//! `crc32c` below is written with a table. build.rs replaces it with the hardware instruction,
//! on the CPUs that have it.

use std::hint::black_box;
use std::time::{Duration, Instant};

const POLYNOMIAL: u32 = 0x82f6_3b78;
const TABLE: [u32; 256] = {
    let mut table = [0; 256];
    let mut step = 0;
    while step < 256 * 8 {
        let crc = if step % 8 == 0 { step as u32 / 8 } else { table[step / 8] };
        table[step / 8] = crc >> 1 ^ if crc & 1 == 1 { POLYNOMIAL } else { 0 };
        step += 1;
    }
    table
};

fn with_table(bytes: &[u8]) -> u32 {
    !bytes.iter().fold(!0, |crc, byte| crc >> 8 ^ TABLE[usize::from(crc as u8 ^ byte)])
}

rawbuf::stub! {
    room = 256;
    /// # Safety
    ///
    /// `bytes` points to `len` initialized bytes.
    unsafe extern "C" fn crc32c(bytes: *const u8, len: usize) -> u32 {
        // SAFETY: the caller says so.
        with_table(unsafe { std::slice::from_raw_parts(bytes, len) })
    }
}

fn through_stub(bytes: &[u8]) -> u32 {
    // SAFETY: they are a slice's pointer and length.
    unsafe { crc32c(bytes.as_ptr(), bytes.len()) }
}

fn main() {
    let bytes: Vec<u8> =
        (0..1_u32 << 18).map(|index| (index.wrapping_mul(0x9e37_79b9) >> 24) as u8).collect();
    let mut best = [Duration::MAX; 2];
    let mut sums = [0; 2];
    for _ in 0..50 {
        for (index, checksum) in [with_table, through_stub].into_iter().enumerate() {
            let start = Instant::now();
            sums[index] = checksum(black_box(&bytes));
            best[index] = best[index].min(start.elapsed());
        }
        assert_eq!(sums[0], sums[1]);
    }
    for (index, name) in ["table", "stub"].into_iter().enumerate() {
        let rate = bytes.len() as f64 / best[index].as_secs_f64() / 1e9;
        println!("{name:5}  {:08x}  {rate:5.2} GB/s", sums[index]);
    }
    println!("the stub is {:.1}x as fast", best[0].div_duration_f64(best[1]));
}

#[test]
fn the_stub_agrees_with_the_table() {
    assert_eq!(through_stub(b"123456789"), 0xe306_9283);
    let bytes: Vec<u8> = (0..=255).collect();
    for len in 0..100 {
        assert_eq!(through_stub(&bytes[len..2 * len]), with_table(&bytes[len..2 * len]));
    }
}
