//! Handing over the latest frame.

use std::hint::black_box;
use std::thread;

use rawbuf::frames;

use crate::measure::compare;

const FRAMES: u64 = 100_000;

/// The consumer takes the newest frame until it has the last. Gives the number that it ends on.
fn hand_over(
    threads: usize,
    mut publish: impl FnMut(u64) + Send,
    mut newest: impl FnMut() -> Option<u64>,
) -> Option<u64> {
    if threads == 1 {
        return (1..=FRAMES)
            .map(|number| (publish(number), black_box(newest())).1)
            .fold(None, |_, last| last);
    }
    thread::scope(|scope| {
        scope.spawn(move || (1..=FRAMES).for_each(&mut publish));
        std::iter::repeat_with(newest).find(|number| *number == Some(FRAMES))?
    })
}

fn with_rawbuf(threads: usize, words: usize, is_timed: bool) -> Option<u64> {
    let (mut producer, mut consumer) = frames::latest(8 * words).expect("frames");
    producer.measure_latency(is_timed);
    let list = vec![7_u64; words - 1];
    let publish = move |number: u64| {
        let mut draft = producer.begin().expect("a consumer");
        draft.push(&number).and(draft.push_slice(&list)).expect("room");
        draft.publish();
    };
    hand_over(threads, publish, || consumer.try_receive().ok()??.list().read(0).ok())
}

fn with_triple_buffer(threads: usize, words: usize) -> Option<u64> {
    let (mut input, mut output) = triple_buffer::triple_buffer(&vec![0_u64; words]);
    let list = vec![7_u64; words - 1];
    let publish = move |number: u64| {
        let draft = input.input_buffer_mut();
        draft.clear();
        draft.push(number);
        draft.extend_from_slice(&list);
        input.publish();
    };
    hand_over(threads, publish, || output.update().then(|| output.output_buffer()[0]))
}

pub fn report() {
    let row = |(threads, words): (usize, usize)| {
        let run = |contender| match contender {
            1 => with_triple_buffer(threads, words),
            _ => with_rawbuf(threads, words, contender == 2),
        };
        let label = format!("{} B, {}", 8 * words, ["one thread", "two threads"][threads - 1]);
        (label, compare(3, FRAMES as usize, |contender| assert_eq!(run(contender), Some(FRAMES))))
    };
    let header = ["Latest frame", "rawbuf", "triple_buffer", "rawbuf, measuring latency"];
    super::print(
        "Gathering, publishing and taking a frame",
        &header,
        &[(1, 8), (1, 512), (2, 8), (2, 512)].map(row),
    );
}
