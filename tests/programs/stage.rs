//! Uses every kind of stub, and prints its level.

use std::hint::black_box;
use std::sync::atomic::{AtomicU8, Ordering};

use rawbuf::{SafeRawBuffer, mem};

fn stage() -> Result<(), rawbuf::Error> {
    let object: [u8; 256] = black_box(std::array::from_fn(|index| index as u8));
    let mut buffer = SafeRawBuffer::zeroed(2048)?;
    buffer.write_from(1, &object)?;
    buffer.copy_within(1..257, black_box(9))?;
    buffer.fill(black_box(300..340), 7)?;
    buffer.fill_sized::<[u8; 200]>(340, 7)?;
    buffer.write_slice(540, &object[..black_box(9)])?;
    assert_eq!(buffer.as_bytes()[9..265], object);
    assert_eq!(buffer.as_bytes()[300..549], [&[7; 240], &object[..9]].concat());
    Ok(())
}

/// A reader that sees the flag must see the streamed bytes.
fn stream_to_another_thread() {
    let mut buffer = SafeRawBuffer::zeroed(512).unwrap();
    let address = buffer.as_mut_ptr() as usize;
    let turn = AtomicU8::new(0);
    let wait_for = |value| {
        while turn.load(Ordering::Acquire) != value {
            std::thread::yield_now();
        }
    };
    std::thread::scope(|scope| {
        scope.spawn(|| {
            for round in (1..250).step_by(2) {
                // SAFETY: the buffer holds 512 bytes, and `turn` gives them to one thread at a time.
                unsafe {
                    mem::stream_fill(address as *mut u8, round, 256);
                    mem::stream_copy([round; 256].as_ptr(), (address + 256) as *mut u8, 256);
                }
                turn.store(round, Ordering::Release);
                wait_for(round + 1);
            }
        });
        for round in (1..250).step_by(2) {
            wait_for(round);
            // SAFETY: as above.
            if unsafe { mem::read::<[u8; 512]>(address as *const u8) } != [round; 512] {
                std::process::exit(1);
            }
            turn.store(round + 1, Ordering::Release);
        }
    });
}

fn main() {
    let level = rawbuf::patched_level();
    if level.is_some_and(|level| !level.is_supported()) {
        return println!("unsupported");
    }
    stage().unwrap();
    stream_to_another_thread();
    println!("{}", level.map_or("unpatched".into(), |level| level.to_string()));
}

#[test]
fn is_patched() {
    assert!(rawbuf::patched_level().is_some());
}
