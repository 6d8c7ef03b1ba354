//! An array that stages only what changed, against changing a `Vec` and staging all of it.

use std::hint::black_box;
use std::time::Duration;

use glam::Vec4;
use rawbuf::gpu::{self, GpuArray, GpuData, Slot, UploadRing, Wgsl};
use rawbuf::{SafeRawBuffer, Writable};

use crate::measure::{Timing, compare_parts, time};
use crate::uniform::Uniform;
use crate::{Result, allocator, table};

pub const OBJECTS: usize = 100_000;
const SHARES: [f64; 8] = [0.001, 0.01, 0.05, 0.1, 0.3, 0.5, 0.7, 1.0];
const HEADER: [&str; 9] = ["Changed", "0.1%", "1%", "5%", "10%", "30%", "50%", "70%", "100%"];

/// The changes of one frame after another: other objects each time, chosen at random, in rising order.
pub struct Changes {
    random: fastrand::Rng,
    all: Vec<u32>,
    count: usize,
}

impl Changes {
    pub fn new(len: usize, count: usize) -> Self {
        Self { random: fastrand::Rng::with_seed(7), all: (0..len as u32).collect(), count }
    }

    pub fn next_frame(&mut self) -> (Vec<u32>, Uniform) {
        for at in 0..self.count {
            let other = self.random.usize(at..self.all.len());
            self.all.swap(at, other);
        }
        let mut indices = self.all[..self.count].to_vec();
        indices.sort_unstable();
        (indices, Uniform::new(&mut || self.random.f32()))
    }
}

pub fn filled<T: GpuData>(len: usize, value: &T) -> Result<(GpuArray<Wgsl, T>, Vec<Slot>)> {
    let mut array = GpuArray::new();
    let slots = (0..len).map(|_| array.insert(value)).collect::<std::result::Result<_, _>>()?;
    Ok((array, slots))
}

/// Times one frame of a ring over write-only memory.
fn frame(
    memory: &mut SafeRawBuffer,
    work: impl FnOnce(&mut UploadRing<rawbuf::WriteOnlyBuffer>),
) -> Duration {
    let mut ring = UploadRing::new(memory.as_write_only(), 256).expect("a valid alignment");
    time(|| work(&mut ring))
}

#[derive(Clone, Copy, PartialEq)]
enum Way {
    Plain,
    Set,
    SetMany,
    InPlace,
}

/// Races the ways against the first, with or without the time of the changes, and checks their bytes.
fn race(len: usize, count: usize, ways: &[Way], counts_changes: bool) -> Result<Vec<Timing>> {
    let first = Uniform::new(&mut || 1.0);
    let mut plain = vec![first.clone(); len];
    let size = gpu::size_of_val::<Wgsl, _>(&plain);
    let mut memory = SafeRawBuffer::zeroed(size + 4096)?;
    let mut copies =
        [(); 3].map(|()| vec![0_u8; if ways.contains(&Way::InPlace) { size } else { 0 }]);
    let mut contenders = Vec::new();
    for way in ways {
        let (array, slots) = filled(if *way == Way::Plain { 0 } else { len }, &first)?;
        contenders.push((array, slots, Changes::new(len, count), vec![0_u8; size], 0));
    }
    let timings = compare_parts(ways.len(), 1, |index| {
        let (array, slots, changes, on_gpu, frames) = &mut contenders[index];
        let (indices, value) = changes.next_frame();
        let slots: Vec<Slot> =
            indices.iter().filter_map(|at| slots.get(*at as usize).copied()).collect();
        *frames += 1;
        let changing = time(|| match ways[index] {
            Way::Plain => indices.iter().for_each(|at| plain[*at as usize] = value.clone()),
            Way::Set => {
                slots.iter().for_each(|slot| array.set(*slot, &value).expect("a live slot"))
            }
            _ => array.set_many(&indices, indices.iter().map(|_| &value)).expect("valid indices"),
        });
        let mut update = None;
        let staging = frame(&mut memory, |ring| match ways[index] {
            Way::Plain => _ = black_box(ring.push_storage::<Wgsl, _>(&plain).expect("it fits")),
            Way::InPlace => {
                let mut copy = copies[*frames % 3].as_write_only();
                _ = black_box(array.write_in_place(*frames % 3, &mut copy).expect("it fits"));
            }
            _ => update = Some(array.stage(ring).expect("it fits")),
        });
        match update {
            Some(update) => update.apply(&memory, on_gpu).expect("it was staged there"),
            None if ways[index] == Way::Plain => on_gpu.copy_from_slice(&memory.as_bytes()[..size]),
            None => on_gpu.copy_from_slice(&copies[*frames % 3]),
        }
        if counts_changes { changing + staging } else { staging }
    });
    assert!(
        contenders.iter().all(|contender| contender.3 == contenders[0].3),
        "the GPU's bytes differ"
    );
    Ok(timings)
}

fn against_a_vec() -> Result {
    let names = [
        "`set` and `stage`",
        "`set_many` and `stage`",
        "`set_many`, three mapped copies",
        "`stage` alone",
    ];
    let mut rows = names.map(|name| vec![name.to_owned()]);
    for share in SHARES {
        let count = (share * OBJECTS as f64) as usize;
        let whole =
            race(OBJECTS, count, &[Way::Plain, Way::Set, Way::SetMany, Way::InPlace], true)?;
        let alone = race(OBJECTS, count, &[Way::Plain, Way::Set], false)?;
        for (row, timing) in rows.iter_mut().zip(whole[1..].iter().chain(&alone[1..])) {
            row.push(format!("{:.2}x", timing.speed));
        }
    }
    table::print(
        "100,000 objects of 208 B, against changing a Vec and pushing all of it",
        &HEADER,
        &rows,
    );
    Ok(())
}

/// Shows where sending everything takes over, and that the choice does not lose to it.
fn against_everything<const VECTORS: usize>() -> Result<Vec<String>> {
    let (value, size) = ([Vec4::ONE; VECTORS], 16 * VECTORS);
    let len = OBJECTS * 208 / size;
    let (mut array, _) = filled(len, &value)?;
    let mut memory = SafeRawBuffer::zeroed(len * size + 4096)?;
    let mut row = vec![format!("items of {size} B")];
    for share in SHARES {
        let (indices, _) = Changes::new(len, (share * len as f64) as usize).next_frame();
        let mut is_whole = false;
        let timings = compare_parts(2, 1, |index| {
            array.set_many(&indices, indices.iter().map(|_| &value)).expect("valid indices");
            frame(&mut memory, |ring| match index {
                0 => _ = black_box(ring.push_slice(array.as_bytes()).expect("it fits")),
                _ => is_whole = array.stage(ring).expect("it fits").is_whole(),
            })
        });
        row.push(if is_whole { "whole".into() } else { format!("{:.2}x", timings[1].speed) });
    }
    Ok(row)
}

fn scaling() -> Result {
    let value = Uniform::new(&mut || 1.0);
    let mut memory = SafeRawBuffer::zeroed(10 * OBJECTS * 208 + 4096)?;
    let mut arrays = [filled(OBJECTS, &value)?.0, filled(10 * OBJECTS, &value)?.0];
    let mut row = vec!["1,000,000 objects against 100,000".to_owned()];
    for count in [1000, 5000, 10_000] {
        let mut changes = arrays.each_ref().map(|array| Changes::new(array.len(), count));
        let timings = compare_parts(2, 1, |index| {
            let ((indices, value), array) = (changes[index].next_frame(), &mut arrays[index]);
            // The rest of a frame takes the cache, or else the smaller array alone would stay in it.
            memory.fill(..64 << 20, 0).expect("it is longer");
            frame(&mut memory, |ring| {
                indices.iter().for_each(|at| array.set_at(*at, &value).expect("a valid index"));
                _ = black_box(array.stage(ring).expect("it fits"));
            })
        });
        row.push(format!("{:.2}x", 1.0 / timings[1].speed));
    }
    table::print(
        "The time to change and stage so many",
        &["Changed", "1,000", "5,000", "10,000"],
        &[row],
    );

    let mut changes = Changes::new(OBJECTS, OBJECTS / 10);
    let (array, held) = allocator::held_by(|| {
        let (mut array, _) = filled(OBJECTS, &value).expect("there is memory");
        for _ in 0..3 {
            let (indices, value) = changes.next_frame();
            array.set_many(&indices, indices.iter().map(|_| &value)).expect("valid indices");
            frame(&mut memory, |ring| _ = array.stage(ring).expect("it fits"));
        }
        array
    });
    println!("\nMemory: {:.2}x the encoded array.", held as f64 / array.buffer_len() as f64);
    let idle = &mut arrays[1];
    let mut ring = UploadRing::new(memory.as_write_only(), 256)?;
    let timing = crate::measure::compare(1, 1, |_| _ = black_box(idle.stage(&mut ring)));
    println!("A frame with no change: {:.0} ns.", timing[0].nanoseconds);
    Ok(())
}

pub fn report() -> Result {
    against_a_vec()?;
    let rows =
        [against_everything::<1>()?, against_everything::<4>()?, against_everything::<13>()?];
    table::print(
        "`stage` against copying all 21 MB, where it does not choose that",
        &HEADER,
        &rows,
    );
    scaling()
}
