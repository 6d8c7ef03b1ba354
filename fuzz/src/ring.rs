//! The command ring against a queue, with both ends on one thread.

use std::collections::VecDeque;

use arbitrary::{Arbitrary, Unstructured};
use bytemuck::{Pod, Zeroable};
use rawbuf::ErrorKind;
use rawbuf::commands::{Command, Producer, Record, ring};

macro_rules! commands {
    ($($name:ident: $kind:literal, $size:literal bytes, $align:literal;)*) => {
        $(
            #[derive(Clone, Copy, Pod, Zeroable)]
            #[repr(C, align($align))]
            struct $name([u8; $size]);

            impl Command for $name {
                const KIND: u16 = $kind;
            }
        )*

        fn send(producer: &mut Producer, sent: Sent, commits: bool) -> Result<bool, rawbuf::Error> {
            match sent.kind {
                $($kind => send_as(producer, $name([sent.byte; $size]), sent, commits),)*
                _ => unreachable!(),
            }
        }

        fn command_of<'a>(record: &'a Record<'_>) -> &'a [u8] {
            None$(.or(record.get::<$name>().map(|command| &command.0[..])))*.expect("a command of its kind")
        }

        const SIZES: &[usize] = &[$($size),*];
    };
}

commands! {
    Empty: 0, 0 bytes, 1;
    Odd: 1, 3 bytes, 1;
    Vector: 2, 32 bytes, 16;
    Line: 3, 64 bytes, 64;
}

#[derive(Arbitrary)]
enum Step {
    Send { kind: u8, len: u8, shift: u8, commits: u8 },
    Receive { forgets: bool },
}

#[derive(Clone, Copy)]
struct Sent {
    kind: u16,
    byte: u8,
    len: usize,
}

fn send_as(
    producer: &mut Producer,
    command: impl Command,
    sent: Sent,
    commits: bool,
) -> Result<bool, rawbuf::Error> {
    let Some(mut record) = producer.try_begin(&command, sent.len)? else { return Ok(false) };
    record.payload_mut().fill(.., !sent.byte)?;
    if commits {
        record.publish();
    }
    Ok(commits)
}

fn expect(record: &Record<'_>, sent: Sent) {
    assert_eq!(
        (record.kind(), command_of(record)),
        (sent.kind, &vec![sent.byte; SIZES[usize::from(sent.kind)]][..])
    );
    assert_eq!(record.payload(), vec![!sent.byte; sent.len]);
    assert!(sent.len == 0 || record.payload().as_ptr().addr().is_multiple_of(16));
}

/// Records arrive whole and in order, and an empty ring takes any that it does not refuse for good.
pub fn check(input: &[u8]) {
    let mut input = Unstructured::new(input);
    let capacity = 64 + usize::from(input.arbitrary::<u16>().unwrap_or(0)) % 1000;
    let ((mut producer, mut consumer), mut model) =
        (ring(capacity).expect("a ring"), VecDeque::new());
    for byte in (0..=255).cycle() {
        let Some(step) = input.arbitrary().ok().filter(|_| !input.is_empty()) else { break };
        match step {
            Step::Send { kind, len, shift, commits } => {
                let len = if shift < 250 {
                    usize::from(len) >> (shift % 5)
                } else {
                    usize::MAX >> (len % 60)
                };
                let (sent, commits) =
                    (Sent { kind: u16::from(kind % 4), byte, len }, commits % 8 != 0);
                match send(&mut producer, sent, commits) {
                    Ok(true) => model.push_back(sent),
                    Ok(false) => assert!(!commits || !model.is_empty()),
                    Err(error) => assert!(
                        error.kind() == ErrorKind::OutOfBounds
                            && len.saturating_add(128) > capacity
                    ),
                }
            }
            Step::Receive { forgets } => {
                match (consumer.try_receive().expect("an open ring"), model.front()) {
                    (Some(record), Some(sent)) => {
                        expect(&record, *sent);
                        if forgets { std::mem::forget(record) } else { _ = model.pop_front() }
                    }
                    (record, sent) => assert!(record.is_none() && sent.is_none()),
                }
            }
        }
    }
    drop(producer);
    model.into_iter().for_each(|sent| expect(&consumer.receive().expect("a record"), sent));
    assert!(consumer.receive().is_err());
}
