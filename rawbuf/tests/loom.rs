//! The real ring and frames, in their interleavings up to a bound on preemptions:
//! `RUSTFLAGS="--cfg rawbuf_loom" cargo test --test loom`.
//!
//! loom also checks that no access to a record or a list races with another.

#![cfg(rawbuf_loom)]

use loom::thread;
use rawbuf::commands::{Command, ring};
use rawbuf::frames::{self, Consumer, Producer};

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Number(u8);

impl Command for Number {
    const KIND: u16 = 1;
}

fn model(check: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = builder.preemption_bound.or(Some(2));
    builder.max_branches = 10_000;
    builder.check(check);
}

#[test]
fn records_wrap_past_a_busy_and_an_empty_ring() {
    for lens in [[8, 8, 8], [16, 48, 0], [0, 24, 40]] {
        model(move || {
            let (mut producer, mut consumer) = ring(64).unwrap();
            let sender = thread::spawn(move || {
                for (number, len) in (0..).zip(lens) {
                    producer.send_with(&Number(number), &[number; 48][..len]).unwrap();
                }
            });
            for (number, len) in (0..).zip(lens) {
                let record = consumer.receive().unwrap();
                assert_eq!(
                    (record.get::<Number>().unwrap().0, record.payload().as_bytes()),
                    (number, &[number; 48][..len])
                );
            }
            assert!(consumer.receive().is_err());
            sender.join().unwrap();
        });
    }
}

#[test]
fn a_waiting_producer_sees_the_consumer_go() {
    model(|| {
        let (mut producer, mut consumer) = ring(64).unwrap();
        let sender = thread::spawn(move || {
            (0..3).try_for_each(|number| producer.send_with(&Number(number), &[0_u8; 48]))
        });
        consumer.receive().unwrap();
        drop(consumer);
        sender.join().unwrap().unwrap_err();
    });
}

fn exchange((mut producer, mut consumer): (Producer, Consumer)) -> Vec<u64> {
    let game = thread::spawn(move || {
        for number in 0..3_u64 {
            let mut draft = producer.begin().unwrap();
            draft.push(&number).unwrap();
            draft.publish();
        }
    });
    let mut seen = Vec::new();
    while let Ok(frame) = consumer.receive() {
        seen.push(frame.list().read(0).unwrap());
    }
    game.join().unwrap();
    seen
}

#[test]
fn a_queue_delivers_every_frame() {
    for count in [1, 2] {
        model(move || assert_eq!(exchange(frames::queue(count, 8).unwrap()), [0, 1, 2]));
    }
}

#[test]
fn the_latest_frames_rise_to_the_last() {
    model(|| {
        let seen = exchange(frames::latest(8).unwrap());
        assert!(seen.is_sorted_by(|earlier, later| earlier < later) && seen.last() == Some(&2));
    });
}
