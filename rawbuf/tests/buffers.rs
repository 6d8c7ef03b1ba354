//! The contract's operations, at their edges.

#![cfg(feature = "alloc")]

use std::ops::{Bound, RangeBounds};

use rawbuf::{Error, ErrorKind, RawBuffer, SafeRawBuffer};

fn counting(len: u8) -> SafeRawBuffer<'static> {
    let mut buffer = SafeRawBuffer::zeroed(len.into()).unwrap();
    buffer.write_slice(0, &(0..len).collect::<Vec<_>>()).unwrap();
    buffer
}

#[test]
fn a_refused_operation_names_the_numbers_and_changes_nothing() {
    type Operation = fn(&mut SafeRawBuffer) -> Result<(), Error>;
    const MAX: usize = usize::MAX;
    #[allow(clippy::reversed_empty_ranges)]
    let cases: [(Operation, &str); 12] = [
        (|b| b.write(9, 0_u64), "cannot write 8 bytes at offset 9: the buffer holds 16"),
        (|b| b.write(MAX - 1, 0_u32), "cannot write 4 bytes at offset 18446744073709551614"),
        (|b| b.write_from(0, &[0_u64; 32]), "cannot write 256 bytes at offset 0"),
        (|b| b.read::<u8>(16).map(drop), "cannot read 1 byte at offset 16"),
        (|b| b.read_into(15, &mut 0_u16), "cannot read 2 bytes at offset 15"),
        (|b| b.write_slice(4, &[0_u32; 4]), "cannot write 16 bytes at offset 4"),
        (|b| b.read_slice::<u8>(17, &mut []), "cannot read 0 bytes at offset 17"),
        (|b| b.fill(9..3, 0), "cannot fill the range 9..3"),
        (|b| b.fill(17.., 0), "cannot fill 0 bytes at offset 17"),
        (|b| b.fill(..=MAX, 0), "the buffer holds 16"),
        (|b| b.copy_within(..8, 9), "cannot write 8 bytes at offset 9"),
        (|b| b.copy_within((Bound::Excluded(MAX), Bound::Unbounded), 0), "cannot read 0 bytes"),
    ];
    for (operation, message) in cases {
        let mut buffer = counting(16);
        let error = operation(&mut buffer).unwrap_err().to_string();
        assert!(error.contains(message), "{error}");
        assert_eq!(buffer.as_bytes(), counting(16).as_bytes(), "{message}");
    }
    let error = counting(16).write(9, 0_u64).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::OutOfBounds);
    assert_eq!((error.offset(), error.requested(), error.capacity()), (Some(9), Some(8), Some(16)));
}

#[test]
fn exact_fits_and_empty_accesses_are_valid() {
    let mut buffer = counting(16);
    buffer.write(8, u64::MAX).unwrap();
    buffer.write(16, ()).unwrap();
    buffer.write_slice(16, &[(); usize::MAX]).unwrap();
    buffer.fill(16.., 1).unwrap();
    buffer.copy_within(16..16, 16).unwrap();
    assert_eq!(buffer.read::<[u8; 2]>(7), Ok([7, 255]));
    assert!(buffer.read::<()>(17).is_err());

    let mut empty = SafeRawBuffer::zeroed(0).unwrap();
    assert!(empty.is_empty() && empty.fill(.., 1).is_ok() && empty.write(0, 1_u8).is_err());
    assert_eq!(SafeRawBuffer::pin(&mut [(); 9]).len(), 0);
}

#[test]
fn values_are_unaligned_and_validated() {
    let mut buffer = counting(16);
    assert_eq!(buffer.read::<u64>(1), Ok(u64::from_ne_bytes([1, 2, 3, 4, 5, 6, 7, 8])));
    assert_eq!(buffer.read::<bool>(1), Ok(true));
    assert_eq!(
        buffer.read::<bool>(2).unwrap_err().to_string(),
        "the bytes at offset 2 are not a valid `bool`"
    );
    buffer.write(3, 0xd800_u32).unwrap();
    assert_eq!(buffer.read::<char>(3).unwrap_err().kind(), ErrorKind::InvalidValue);
}

#[test]
fn a_range_that_changes_its_answer_is_asked_once() {
    struct Fickle(std::cell::Cell<bool>);
    impl RangeBounds<usize> for Fickle {
        fn start_bound(&self) -> Bound<&usize> {
            Bound::Unbounded
        }
        fn end_bound(&self) -> Bound<&usize> {
            Bound::Excluded(if self.0.replace(true) { &1000 } else { &2 })
        }
    }
    let mut buffer = counting(4);
    buffer.fill(Fickle(false.into()), 9).unwrap();
    buffer.copy_within(Fickle(false.into()), 1).unwrap();
    assert_eq!(buffer.as_bytes(), [9, 9, 9, 3]);
}

#[test]
fn allocation_is_aligned_zeroed_and_fallible() {
    for len in [0, 1, 4096, 1 << 20] {
        for align in [1, 16, 64, 4096] {
            let buffer = SafeRawBuffer::zeroed_aligned(len, align).unwrap();
            assert_eq!((buffer.len(), buffer.as_ptr().addr() % align), (len, 0));
            assert!(buffer.as_bytes().iter().all(|byte| *byte == 0));
        }
    }
    for len in [usize::MAX, isize::MAX as usize, isize::MAX as usize - 4096] {
        assert_eq!(
            SafeRawBuffer::zeroed(len).map(std::hint::black_box).unwrap_err().kind(),
            ErrorKind::AllocationFailed
        );
    }
    for align in [0, 3] {
        assert_eq!(
            RawBuffer::zeroed_aligned(8, align).unwrap_err().kind(),
            ErrorKind::InvalidAlignment
        );
    }
}

#[test]
fn the_pointer_survives_moves_and_accesses() {
    let mut buffer = counting(8);
    let pointer = buffer.as_mut_ptr();
    let mut moved = std::thread::spawn(move || Box::new(buffer)).join().unwrap();
    moved.write(0, 7_u8).unwrap();
    // SAFETY: the buffer is alive, holds 8 bytes, and lends no reference.
    unsafe { pointer.add(1).write(pointer.read() + 1) };
    assert_eq!(moved.as_bytes()[..3], [7, 8, 2]);
}

#[test]
#[cfg(debug_assertions)]
#[should_panic = "cannot write 4 bytes at offset 1: the buffer holds 4"]
fn a_debug_build_checks_the_raw_buffer_too() {
    // SAFETY: the range is wrong, and with debug assertions the call panics before it touches memory.
    unsafe { RawBuffer::zeroed(4).unwrap().write(1, 0_u32) };
}
