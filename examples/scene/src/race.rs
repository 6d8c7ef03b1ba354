//! Checks that both frames give the GPU the same bytes, and then times their steps.

use std::array::from_fn;
use std::hint::black_box;
use std::ops::Range;
use std::time::Instant;

use rawbuf::gpu::{ArrayUpdate, UploadRing};
use rawbuf::{SafeRawBuffer, Writable};

use crate::world::World;
use crate::{Result, by_hand, with_rawbuf};

pub const STEPS: [&str; 4] = ["objects", "camera and culling", "mesh", "texture"];
const IN_FLIGHT: usize = 3;
/// A program has only one of the two frames, so each runs for a while before the other takes its turn.
const FRAMES_IN_TURN: usize = if cfg!(debug_assertions) { 1 } else { 12 };
const TURNS: usize = if cfg!(debug_assertions) { 1 } else { 5 };

#[derive(Clone, Copy)]
pub struct Case {
    /// The share of the objects that move.
    pub moving: f32,
    /// Whether the frame by hand sends ranges of changed objects, in place of all.
    pub merges_ranges: bool,
    /// Whether other work empties the caches between frames.
    pub is_cold: bool,
}

#[derive(Clone, Copy)]
pub struct Cost {
    pub microseconds: f64,
    pub bytes: f64,
}

/// When a frame started and each of its steps ended, and the ranges that each step staged.
struct Log {
    times: Vec<Instant>,
    ranges: Vec<Vec<Range<usize>>>,
}

impl Log {
    fn start() -> Self {
        Self { ranges: Vec::new(), times: vec![Instant::now()] }
    }

    fn end_step<const N: usize>(&mut self, staged: [Range<usize>; N]) {
        self.times.push(Instant::now());
        self.ranges.push(staged.into());
    }

    fn cost(&self, steps: Range<usize>) -> Cost {
        let microseconds = (self.times[steps.end] - self.times[steps.start]).as_secs_f64() * 1e6;
        Cost {
            microseconds,
            bytes: self.ranges[steps].iter().flatten().map(|range| range.len() as f64).sum(),
        }
    }

    /// The bytes of every step but the objects'.
    fn others<'m>(&self, memory: &'m SafeRawBuffer) -> Vec<&'m [u8]> {
        Vec::from_iter(
            self.ranges[1..].iter().flatten().map(|range| &memory.as_bytes()[range.clone()]),
        )
    }
}

/// A game with one of the two frames.
struct Game<Frame> {
    world: World,
    frame: Frame,
    /// Ordinary memory stands in for the mapped memory of each frame in flight. The first is the latest frame's.
    memories: Vec<SafeRawBuffer<'static>>,
}

impl<Frame: Default> Game<Frame> {
    fn new(case: Case) -> Result<Self> {
        let memories = (0..IN_FLIGHT)
            .map(|_| SafeRawBuffer::zeroed(32 << 20))
            .collect::<std::result::Result<_, _>>()?;
        Ok(Self { world: World::new(case.moving), frame: Frame::default(), memories })
    }

    fn step(&mut self) {
        self.world.step();
        self.memories.rotate_left(1);
    }
}

impl Game<with_rawbuf::Frame> {
    fn run(&mut self) -> Result<(Log, ArrayUpdate)> {
        let (Self { world, frame, memories }, mut log) = (self, Log::start());
        let ring = &mut UploadRing::new(memories[0].as_write_only(), 256)?;
        frame.set_objects(world)?;
        let update = frame.objects.stage(ring)?;
        log.end_step([update.staged()]);
        log.end_step(frame.push_view(world, ring)?.map(|written| written.range()));
        log.end_step([with_rawbuf::push_mesh(&world.ground, ring)?.range()]);
        log.end_step([with_rawbuf::push_image(&world.image, ring)?.range()]);
        Ok((log, update))
    }
}

impl Game<by_hand::Frame> {
    fn run(&mut self, case: Case) -> Log {
        let (Self { world, frame, memories }, mut log) = (self, Log::start());
        let staging = &mut by_hand::Staging { memory: memories[0].as_bytes_mut(), used: 0 };
        frame.set_objects(world);
        log.end_step([match case.merges_ranges {
            true => frame.push_changed_objects(world, staging),
            false => frame.push_all_objects(staging),
        }]);
        log.end_step(frame.push_view(world, staging));
        log.end_step([by_hand::push_mesh(&world.ground, staging)]);
        log.end_step([by_hand::push_image(&world.image, staging)]);
        log
    }
}

/// Runs the first frames, does the GPU's copies for each, and compares the results.
fn check(
    case: Case,
    hand: &mut Game<by_hand::Frame>,
    ours: &mut Game<with_rawbuf::Frame>,
) -> Result {
    let (mut hand_objects, mut our_objects) = (Vec::new(), Vec::new());
    for number in 0..IN_FLIGHT {
        if number > 0 {
            hand.step();
            ours.step();
        }
        let (hand_log, (our_log, update)) = (hand.run(case), ours.run()?);
        our_objects.resize(update.buffer_len(), 0);
        update.apply(&ours.memories[0], &mut our_objects)?;
        hand_objects.resize(update.buffer_len(), 0);
        let mut staged = &hand.memories[0].as_bytes()[hand_log.ranges[0][0].clone()];
        for copy in &hand.frame.copies {
            hand_objects[copy.clone()]
                .copy_from_slice(staged.split_off(..copy.len()).ok_or("a copy was not staged")?);
        }
        if hand_objects != our_objects
            || hand_log.others(&hand.memories[0]) != our_log.others(&ours.memories[0])
        {
            return Err(format!("frame {number} puts other bytes on the GPU").into());
        }
    }
    Ok(())
}

/// Returns the median cost of each step and then of the whole frame, by hand and with rawbuf.
pub fn run(case: Case) -> Result<[[Cost; STEPS.len() + 1]; 2]> {
    let (mut hand, mut ours, mut logs) =
        (Game::new(case)?, Game::new(case)?, [Vec::new(), Vec::new()]);
    check(case, &mut hand, &mut ours)?;
    let other_data = vec![1_u64; if case.is_cold { 16 << 20 } else { 0 }];
    let other_work = || black_box(black_box(&other_data).iter().step_by(8).sum::<u64>());
    for _ in 0..TURNS {
        for _ in 0..FRAMES_IN_TURN {
            other_work();
            hand.step();
            logs[0].push(hand.run(case));
        }
        for _ in 0..FRAMES_IN_TURN {
            other_work();
            ours.step();
            logs[1].push(ours.run()?.0);
        }
    }
    Ok(logs.map(|logs| {
        from_fn(|step| {
            let steps = if step < STEPS.len() { step..step + 1 } else { 0..step };
            let mut costs = Vec::from_iter(logs.iter().map(|log| log.cost(steps.clone())));
            costs.sort_by(|a, b| a.microseconds.total_cmp(&b.microseconds));
            costs[costs.len() / 2]
        })
    }))
}
