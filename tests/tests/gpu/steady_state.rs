//! Handing staged bytes over allocates nothing.

use rawbuf::commands::{self, Command};
use rawbuf::frames;

#[derive(Clone, Copy, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(C)]
struct Draw(u32);

impl Command for Draw {
    const KIND: u16 = 0;
}

#[test]
fn frames_that_have_grown_and_the_ring() {
    let (mut sender, mut receiver) = commands::ring(256).unwrap();
    for (mut producer, mut consumer) in [frames::queue(3, 0).unwrap(), frames::latest(0).unwrap()] {
        let mut hand_over = |len: usize| {
            let mut draft = producer.begin().unwrap();
            draft.reserve(len, 16).unwrap();
            draft.publish();
            sender.send_with(&Draw(1), &[0_u8; 100]).unwrap();
            assert_eq!(
                (consumer.receive().unwrap().list().len(), receiver.receive().unwrap().kind()),
                (len, 0)
            );
        };
        (0..3).for_each(|_| hand_over(5000));
        super::allocates_nothing(|| (0..100).for_each(|step| hand_over(step * 50)));
    }
}
