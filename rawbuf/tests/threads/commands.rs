use std::thread;
use std::time::Duration;

use bytemuck::{Pod, Zeroable};
use rawbuf::ErrorKind;
use rawbuf::commands::{Command, ring};

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Numbered {
    number: u64,
    checksum: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C, align(64))]
struct Wide([u8; 64]);

#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
#[repr(C)]
struct Impostor(u8);

impl Command for Numbered {
    const KIND: u16 = 1;
}

impl Command for Wide {
    const KIND: u16 = u16::MAX;
}

impl Command for Impostor {
    const KIND: u16 = 1;
}

fn checksum(number: u64, words: &[u64]) -> u64 {
    words.iter().fold(number, |sum, word| (sum ^ word).wrapping_mul(0x9e37_79b9_7f4a_7c15))
}

fn none_is_lost(count: u64, capacity: usize) {
    let (mut producer, mut consumer) = ring(capacity).unwrap();
    let sender = thread::spawn(move || {
        for number in 0..count {
            let words: [u64; 9] = std::array::from_fn(|index| number << index);
            let payload = &words[..(number * 7 % 23 % 10) as usize];
            producer
                .send_with(&Numbered { number, checksum: checksum(number, payload) }, payload)
                .unwrap();
        }
    });
    for number in 0..count {
        let record = consumer.receive().unwrap();
        let checksum = checksum(number, bytemuck::cast_slice(record.payload().as_bytes()));
        assert_eq!(record.get(), Some(&Numbered { number, checksum }));
    }
    assert_eq!(consumer.receive().unwrap_err().kind(), ErrorKind::Closed);
    sender.join().unwrap();
}

#[test]
fn records_cross_threads_in_order() {
    for capacity in [104, 1000, 1 << 16] {
        none_is_lost(10_000, capacity);
    }
}

#[test]
#[cfg_attr(debug_assertions, ignore = "slow without optimization")]
fn a_hundred_million_records() {
    none_is_lost(if cfg!(debug_assertions) { 1_000_000 } else { 100_000_000 }, 1 << 18);
}

#[test]
fn a_record_is_typed_and_aligned() {
    let (mut producer, mut consumer) = ring(1024).unwrap();
    assert_eq!(producer.try_send_with(&Impostor(1), b"odd"), Ok(true));
    assert_eq!(producer.try_send_with(&Impostor(2), &[0_u8; 1000]), Ok(false));
    producer.send(&Wide([9; 64])).unwrap();
    let record = consumer.receive().unwrap();
    assert_eq!(
        (record.get::<Numbered>(), record.get::<Wide>(), record.get()),
        (None, None, Some(&Impostor(1)))
    );
    assert_eq!(
        (record.payload().as_bytes(), record.payload().as_ptr().addr() % 16),
        (&b"odd"[..], 0)
    );
    drop(record);
    assert_eq!(consumer.receive().unwrap().get(), Some(&Wide([9; 64])));
}

#[test]
fn the_largest_record_fits_wherever_the_ring_stands() {
    let (mut producer, mut consumer) = ring(256).unwrap();
    let error = producer.begin(&Impostor(0), 241).unwrap_err();
    assert_eq!(
        error.to_string(),
        "a record of this command and 241 bytes can never fit: the ring holds 256, with a payload of up to 240"
    );
    assert_eq!(
        producer.begin(&Impostor(0), usize::MAX).unwrap_err().kind(),
        ErrorKind::OutOfBounds
    );
    for len in (0..240).flat_map(|len| [len, 240]) {
        producer.try_begin(&Impostor(0), len).unwrap().expect("the ring is empty").publish();
        assert!(len < 240 || !producer.try_send(&Impostor(0)).unwrap());
        assert_eq!(consumer.try_receive().unwrap().unwrap().payload().len(), len);
    }
    assert!(consumer.try_receive().unwrap().is_none());
    assert!(ring(63).is_err() && ring(usize::MAX).is_err());
}

#[test]
fn what_is_dropped_or_forgotten_does_no_harm() {
    let (mut producer, mut consumer) = ring(64).unwrap();
    drop(producer.begin(&Impostor(1), 40).unwrap());
    producer.send(&Impostor(2)).unwrap();
    std::mem::forget(consumer.receive().unwrap());
    assert_eq!(consumer.receive().unwrap().get(), Some(&Impostor(2)));
    assert!(consumer.try_receive().unwrap().is_none());
}

#[test]
fn a_dropped_or_panicked_peer_wakes_the_other() {
    let (producer, mut consumer) = ring(64).unwrap();
    let dying = thread::spawn(move || {
        let _held = producer;
        thread::sleep(Duration::from_millis(30));
        panic!("on purpose");
    });
    assert_eq!(consumer.receive().unwrap_err().to_string(), "the other end's thread has panicked");
    dying.join().unwrap_err();

    let (mut producer, consumer) = ring(64).unwrap();
    let leaving = thread::spawn(move || (thread::sleep(Duration::from_millis(30)), drop(consumer)));
    let error =
        std::iter::repeat_with(|| producer.send(&Impostor(0))).find_map(Result::err).unwrap();
    assert_eq!(error.to_string(), "the other end has been dropped");
    leaving.join().unwrap();
}
