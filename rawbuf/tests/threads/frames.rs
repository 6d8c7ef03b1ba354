use std::thread;
use std::time::Duration;

use rawbuf::ErrorKind;
use rawbuf::frames::{self, Consumer, Producer};

fn publish(producer: &mut Producer, number: u64) {
    let mut draft = producer.begin().unwrap();
    draft.push_slice(&[number; 50][..number as usize % 50]).unwrap();
    draft.publish();
}

/// Gives the numbers of the frames that arrive.
fn exchange(
    (mut producer, mut consumer): (Producer, Consumer),
    count: u64,
) -> (Vec<u64>, frames::Stats) {
    let game = thread::spawn(move || (0..count).for_each(|number| publish(&mut producer, number)));
    let mut seen = Vec::new();
    while let Ok(frame) = consumer.receive() {
        let number = frame.number();
        assert_eq!(
            frame.list().as_bytes(),
            bytemuck::cast_slice::<u64, u8>(&[number; 50][..number as usize % 50])
        );
        seen.push(number);
    }
    game.join().unwrap();
    (seen, consumer.stats())
}

#[test]
fn a_queue_loses_nothing() {
    for count in [1, 2, 3, 7] {
        let (seen, stats) = exchange(frames::queue(count, 0).unwrap(), 3000);
        assert!(seen.into_iter().eq(0..3000));
        assert_eq!((stats.frames, stats.skipped), (3000, 0));
    }
    assert_eq!(frames::queue(0, 8).unwrap_err().kind(), ErrorKind::InvalidArgument);
}

#[test]
fn the_latest_frame_is_whole_and_the_last_always_arrives() {
    let (seen, stats) = exchange(frames::latest(16).unwrap(), 50_000);
    assert!(seen.is_sorted_by(|earlier, later| earlier < later) && seen.last() == Some(&49_999));
    assert_eq!(stats.frames + stats.skipped, 50_000);

    let (mut producer, mut consumer) = frames::latest(0).unwrap();
    assert!(consumer.last().is_none() && consumer.try_receive().unwrap().is_none());
    (0..5).for_each(|number| publish(&mut producer, number));
    assert_eq!(consumer.receive().unwrap().number(), 4);
    (5..9).for_each(|number| publish(&mut producer, number));
    assert_eq!(consumer.last().unwrap().list().read::<[u64; 4]>(0), Ok([4; 4]));
}

#[test]
fn a_full_queue_makes_the_producer_wait_and_says_so() {
    const DRAWING: Duration = Duration::from_millis(20);
    let (mut producer, mut consumer) = frames::queue(2, 0).unwrap();
    (0..2).for_each(|number| publish(&mut producer, number));
    assert!(producer.try_begin().unwrap().is_none());
    let game = thread::spawn(move || {
        (2..5).for_each(|number| publish(&mut producer, number));
        producer.waited()
    });
    while let Ok(_frame) = consumer.receive() {
        thread::sleep(DRAWING);
    }
    let stats = consumer.stats();
    assert!(stats.producer_wait == game.join().unwrap() && !stats.producer_wait.is_zero());
    assert!(
        stats.worst_latency >= 2 * DRAWING
            && (DRAWING..=stats.worst_latency).contains(&stats.mean_latency)
    );
}

#[test]
fn a_list_is_contiguous_and_a_dropped_draft_is_unseen() {
    let (mut producer, mut consumer) = frames::queue(1, 4).unwrap();
    producer.begin().unwrap().push(&[0xff_u8; 99]).unwrap();
    let mut draft = producer.begin().unwrap();
    assert_eq!((draft.push(&1_u8), draft.push(&u32::MAX)), (Ok(0), Ok(4)));
    draft.reserve(2, 16).unwrap().fill(.., 7).unwrap();
    assert_eq!(draft.reserve(usize::MAX, 1).unwrap_err().kind(), ErrorKind::AllocationFailed);
    draft.list_mut().write(0, 2_u8).unwrap();
    draft.publish();
    std::mem::forget(consumer.receive().unwrap());
    assert_eq!(
        consumer.receive().unwrap().list().as_bytes(),
        [2, 0, 0, 0, 255, 255, 255, 255, 0, 0, 0, 0, 0, 0, 0, 0, 7, 7]
    );
    drop(consumer);
    assert_eq!(producer.begin().unwrap_err().kind(), ErrorKind::Closed);
}
