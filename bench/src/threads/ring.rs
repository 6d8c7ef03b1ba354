//! Records from one thread to another. Every ring has the same size, and is polled in the same way.

use std::sync::mpsc;
use std::thread;

use bbqueue::nicknames::GogiGui;
use bbqueue::traits::storage::BoxedSlice;
use bytemuck::{Pod, Zeroable};
use rawbuf::commands::{self, Command};

use crate::measure::compare;

const CAPACITY: usize = 1 << 16;
const RECORDS: u64 = 500_000;

#[derive(Clone, Copy, Pod, Zeroable)]
#[repr(transparent)]
struct Words<const N: usize>([u64; N]);

impl<const N: usize> Command for Words<N> {
    const KIND: u16 = N as u16;
}

fn words<const N: usize>(number: u64) -> Words<N> {
    Words(std::array::from_fn(|index| number + index as u64))
}

fn sum(words: &[u64]) -> u64 {
    words.iter().fold(0, |sum, word| sum.wrapping_add(*word))
}

/// Tries again, after a pause that lets the other side get ahead.
#[inline(always)]
fn until<T>(mut attempt: impl FnMut() -> Option<T>) -> T {
    loop {
        if let Some(result) = attempt() {
            return result;
        }
        (0..16).for_each(|_| std::hint::spin_loop());
    }
}

fn across(mut send: impl FnMut(u64) + Send, mut receive: impl FnMut() -> u64) -> u64 {
    thread::scope(|scope| {
        scope.spawn(move || (0..RECORDS).for_each(&mut send));
        (0..RECORDS).fold(0_u64, |total, _| total.wrapping_add(receive()))
    })
}

fn fixed(contender: usize) -> u64 {
    if contender == 0 {
        let (mut producer, mut consumer) = commands::ring(CAPACITY).expect("a ring");
        across(
            move |number| {
                until(|| producer.try_send(&words::<8>(number)).expect("a consumer").then_some(()))
            },
            || {
                until(|| {
                    consumer
                        .try_receive()
                        .expect("a producer")
                        .map(|record| sum(&record.get::<Words<8>>().expect("eight words").0))
                })
            },
        )
    } else {
        let (mut producer, mut consumer) = rtrb::RingBuffer::new(CAPACITY / 64);
        across(
            move |number| until(|| producer.push(words::<8>(number)).ok()),
            || sum(&until(|| consumer.pop().ok()).0),
        )
    }
}

static UPLOAD: [u64; 64] = [3; 64];

/// Mostly draws of 32 bytes; also creations of 16, destructions of 8, and uploads of 8 and up to 512.
fn kind_of(number: u64) -> (u8, &'static [u64]) {
    let random = number.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40;
    match random % 16 {
        0 => (2, &[]),
        1 => (1, &[]),
        2 | 3 => (1, &UPLOAD[..1 + (random >> 8) as usize % 64]),
        _ => (4, &[]),
    }
}

fn mixed_in_ring() -> u64 {
    #[inline(always)]
    fn send<const N: usize>(producer: &mut commands::Producer, number: u64, payload: &[u64]) {
        until(|| {
            let mut record = producer
                .try_begin(&words::<N>(number), size_of_val(payload))
                .expect("a consumer")?;
            if !payload.is_empty() {
                record.payload_mut().write_slice(0, payload).expect("room");
            }
            record.publish();
            Some(())
        })
    }
    let (mut producer, mut consumer) = commands::ring(CAPACITY).expect("a ring");
    let total = |record: commands::Record<'_>| match record.kind() {
        1 => {
            sum(&record.get::<Words<1>>().expect("its kind").0)
                + sum(bytemuck::cast_slice(record.payload().as_bytes()))
        }
        2 => sum(&record.get::<Words<2>>().expect("its kind").0),
        _ => sum(&record.get::<Words<4>>().expect("its kind").0),
    };
    across(
        move |number| match kind_of(number) {
            (1, payload) => send::<1>(&mut producer, number, payload),
            (2, _) => send::<2>(&mut producer, number, &[]),
            _ => send::<4>(&mut producer, number, &[]),
        },
        || until(|| consumer.try_receive().expect("a producer").map(total)),
    )
}

fn mixed_in_bbqueue() -> u64 {
    let queue = GogiGui::new_with_storage(BoxedSlice::new(CAPACITY));
    let (producer, consumer) = (queue.framed_producer(), queue.framed_consumer());
    macro_rules! send {
        ($command:expr, $payload:expr) => {{
            let (command, payload): (_, &[u64]) = ($command, $payload);
            let (start, len) =
                (1 + size_of_val(&command), 1 + size_of_val(&command) + size_of_val(payload));
            let mut grant = until(|| producer.grant(len as u16).ok());
            grant[0] = command.0.len() as u8;
            grant[1..start].copy_from_slice(bytemuck::bytes_of(&command));
            if !payload.is_empty() {
                grant[start..].copy_from_slice(bytemuck::cast_slice(payload));
            }
            grant.commit(len as u16);
        }};
    }
    let sum_of = |bytes: &[u8]| {
        bytes
            .as_chunks()
            .0
            .iter()
            .fold(0_u64, |sum, word| sum.wrapping_add(u64::from_ne_bytes(*word)))
    };
    across(
        move |number| match kind_of(number) {
            (1, payload) => send!(words::<1>(number), payload),
            (2, _) => send!(words::<2>(number), &[]),
            _ => send!(words::<4>(number), &[]),
        },
        || {
            let grant = until(|| consumer.read().ok());
            let total = match grant[0] {
                1 => sum_of(&grant[1..]),
                2 => sum_of(&grant[1..17]),
                _ => sum_of(&grant[1..33]),
            };
            grant.release();
            total
        },
    )
}

fn mixed_in_closures() -> u64 {
    type Closure = Box<dyn FnOnce() -> u64 + Send>;
    fn boxed<const N: usize>(command: Words<N>) -> Closure {
        Box::new(move || sum(&{ command }.0))
    }
    let (sender, receiver) = mpsc::sync_channel::<Closure>(CAPACITY / 64);
    let closure = |number| match kind_of(number) {
        (1, []) => boxed(words::<1>(number)),
        (1, payload) => {
            let payload = payload.to_vec();
            Box::new(move || number + sum(&payload))
        }
        (2, _) => boxed(words::<2>(number)),
        _ => boxed(words::<4>(number)),
    };
    across(
        move |number| sender.send(closure(number)).expect("a receiver"),
        || until(|| receiver.try_recv().ok())(),
    )
}

pub fn report() {
    let race = |count: usize, run: &dyn Fn(usize) -> u64| {
        let expected = run(0);
        compare(count, RECORDS as usize, |contender| assert_eq!(run(contender), expected))
    };
    super::print(
        "The ring, on records of one size",
        &["Fixed records", "rawbuf", "rtrb"],
        &[("64 B".into(), race(2, &fixed))],
    );
    let mixed =
        race(3, &|contender| [mixed_in_ring, mixed_in_bbqueue, mixed_in_closures][contender]());
    super::print(
        "The ring, on mixed records",
        &["Mixed records", "rawbuf", "bbqueue", "boxed closures"],
        &[("8 to 520 B".into(), mixed)],
    );
}
