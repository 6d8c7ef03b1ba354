//! `GpuArray`, against a list of items and one of bytes for each copy on the GPU.

use std::collections::VecDeque;

use arbitrary::Arbitrary;
use bytemuck::Pod;
use rawbuf::gpu::{ArrayUpdate, GpuArray, GpuRead, Scalar, Slot, UploadRing};
use rawbuf::{ErrorKind, WriteOnlyBuffer};

use crate::input::{Number, items, script};

const STALE: u8 = 0xee;
const MOST_ITEMS: usize = 3000;

#[derive(Arbitrary)]
struct Setup {
    item: u8,
    has_compute: bool,
    ring_len: u8,
    first_len: u16,
}

#[derive(Arbitrary, Clone, Copy)]
enum Step {
    Insert(u8),
    Remove(u8),
    Set(u8),
    SetAt(Number),
    SetRange(Number, Number),
    SetMany { first: u8, step: u8, count: u8 },
    Parts { len: u8, step: u8 },
    Resize(u16),
    Stage,
    Record,
    TakeBack,
    Release,
    InPlace { copy: u8, shift: u8 },
    Resend,
}

struct Model<T> {
    array: GpuArray<Scalar, T>,
    /// A place that was freed has no item.
    places: Vec<Option<T>>,
    /// Every slot that was given, and whether its item is still there.
    slots: Vec<(Slot, bool)>,
    ring: UploadRing<Vec<u8>>,
    /// Updates that are neither recorded nor taken back.
    staged: VecDeque<ArrayUpdate>,
    buffer: Vec<u8>,
    copies: [Vec<u8>; 3],
}

impl<T: GpuRead + Pod + PartialEq> Model<T> {
    fn expected(&self) -> Vec<u8> {
        let items: Vec<T> = self.places.iter().map(|item| item.unwrap_or(T::zeroed())).collect();
        let mut bytes = bytemuck::cast_slice(&items).to_vec();
        assert!(self.array.as_bytes() == bytes && self.array.len() == items.len());
        let len = self.array.buffer_len();
        assert!(len.is_multiple_of(4) && len >= bytes.len().max(size_of::<T>()));
        assert!(len <= bytes.len() + 4 * size_of::<T>());
        bytes.resize(len, 0);
        bytes
    }

    /// Sets the indices if they are all taken, and checks that the array has done the same.
    fn set(&mut self, indices: impl Iterator<Item = usize> + Clone, values: &[T], was_set: bool) {
        let is_taken = |index| self.places.get(index).is_some_and(Option::is_some);
        assert_eq!(indices.clone().all(is_taken), was_set);
        if was_set {
            indices.zip(values).for_each(|(index, value)| self.places[index] = Some(*value));
        }
    }

    fn resize(&mut self, len: usize) {
        self.array.resize(len).expect("a small array");
        self.places.resize(len, Some(T::zeroed()));
        self.slots.iter_mut().for_each(|(slot, is_live)| *is_live &= (slot.index() as usize) < len);
    }

    fn record(&mut self) {
        for update in self.staged.drain(..) {
            if update.is_whole() {
                self.buffer.fill(STALE);
            }
            self.buffer.resize(self.buffer.len().max(update.buffer_len()), STALE);
            update.apply(self.ring.get_ref(), &mut self.buffer).expect("it fits");
        }
    }

    fn release(&mut self) {
        self.record();
        self.ring.finish_frame(0).expect("in order").for_each(drop);
        self.ring.release(0);
    }

    /// Stages, and checks the buffer if the update is recorded at once.
    fn stage(&mut self, records: bool) {
        match self.array.stage(&mut self.ring) {
            Ok(update) => self.staged.push_back(update),
            Err(error) => return assert_eq!(error.kind(), ErrorKind::OutOfBounds),
        }
        if records {
            self.record();
            let expected = self.expected();
            assert!(self.buffer[..expected.len()] == expected);
            assert!(self.array.stage(&mut self.ring).expect("nothing").staged().is_empty());
        }
    }

    fn write_in_place(&mut self, number: usize, shift: usize) {
        let (expected, copy) = (self.expected(), &mut self.copies[number]);
        if copy.len() < expected.len() + 64 {
            *copy = vec![STALE; expected.len() * 3 / 2 + 64];
        }
        // Memory that starts elsewhere is another copy, which holds nothing.
        let memory = &mut copy[shift..];
        let mut flushed = memory.to_vec();
        let ranges: Vec<_> = self
            .array
            .write_in_place(number, &mut WriteOnlyBuffer::pin(memory))
            .expect("it fits")
            .collect();
        ranges.into_iter().for_each(|range| flushed[range.clone()].copy_from_slice(&memory[range]));
        assert!(memory[..expected.len()] == expected && flushed == memory);
    }

    fn step(&mut self, step: Step, seed: u8) {
        let (len, value) = (self.places.len(), items::<T>(seed, 1)[0]);
        let slot =
            |number: u8| self.slots.iter().copied().enumerate().nth_back(usize::from(number) % 40);
        match step {
            Step::Insert(count) => {
                for value in items::<T>(seed, usize::from(count % 32)) {
                    let slot = self.array.insert(&value).expect("a small array");
                    let index = slot.index() as usize;
                    if !self.places.contains(&None) {
                        self.places.push(None);
                    }
                    assert!(self.places[index].replace(value).is_none());
                    self.slots.push((slot, true));
                }
            }
            Step::Remove(number) => {
                let Some((at, (slot, is_live))) = slot(number) else { return };
                assert_eq!(self.array.remove(slot).is_ok(), is_live);
                if is_live {
                    (self.slots[at].1, self.places[slot.index() as usize]) = (false, None);
                }
            }
            Step::Set(number) => {
                let Some((_, (slot, is_live))) = slot(number) else { return };
                assert_eq!(
                    (self.array.contains(slot), self.array.set(slot, &value).is_ok()),
                    (is_live, is_live)
                );
                assert!(self.array.get(slot).ok() == is_live.then_some(value));
                if is_live {
                    self.places[slot.index() as usize] = Some(value);
                }
            }
            Step::SetAt(index) => {
                let index = index.given(len) as u32;
                let was_set = self.array.set_at(index, &value).is_ok();
                self.set([index as usize].into_iter(), &[value], was_set);
                let seen = self.places.get(index as usize).map(|item| item.unwrap_or(T::zeroed()));
                assert!(self.array.get_at(index).ok() == seen);
            }
            Step::SetRange(first, count) => {
                let (first, count) = (first.given(len) as u32, count.given(len) % MOST_ITEMS + 1);
                let values = items::<T>(seed, count);
                let was_set = self.array.set_range(first, &values).is_ok();
                self.set(first as usize..first as usize + count, &values, was_set);
            }
            Step::SetMany { first, step, count } => {
                let index = |at| (u32::from(first) + at * u32::from(step)) % (len as u32 + 1);
                let indices: Vec<u32> = (0..count.into()).map(index).collect();
                let values = items::<T>(seed, indices.len());
                let was_set = self.array.set_many(&indices, &values).is_ok();
                self.set(indices.iter().map(|index| *index as usize), &values, was_set);
            }
            Step::Parts { len, step } => {
                for mut part in self.array.parts(usize::from(len) + 1) {
                    assert!(part.set_at(part.range().end, &value).is_err());
                    for index in part.range().filter(|index| index % (u32::from(step) + 1) == 0) {
                        let place = self.places[index as usize].as_mut();
                        assert_eq!(
                            part.set_at(index, &value).is_ok(),
                            place.map(|item| *item = value).is_some()
                        );
                    }
                }
            }
            Step::Resize(new_len) if new_len % 2 == 0 => {
                self.resize(usize::from(new_len / 2) % MOST_ITEMS)
            }
            Step::Resize(fewer) => self.resize(len.saturating_sub(usize::from(fewer / 2 % 8))),
            Step::Stage => self.stage(false),
            Step::Record => self.stage(true),
            Step::TakeBack => {
                if let Some(update) = self.staged.pop_front() {
                    self.array.take_back(update);
                }
            }
            Step::Release => self.release(),
            Step::InPlace { copy, shift } => self.write_in_place(
                usize::from(copy % 3),
                if shift < 240 { 5 } else { usize::from(shift % 64) },
            ),
            Step::Resend => {
                self.staged.clear();
                self.array.resend();
                self.copies
                    .iter_mut()
                    .chain([&mut self.buffer])
                    .for_each(|bytes| bytes.fill(STALE));
            }
        }
    }
}

fn run<T: GpuRead + Pod + PartialEq>(setup: &Setup, steps: Vec<Step>) {
    let ring_len = (usize::from(setup.ring_len) + 1) * 64 * size_of::<T>();
    let mut model = Model::<T> {
        array: if setup.has_compute { GpuArray::new() } else { GpuArray::new().without_scatter() },
        places: Vec::new(),
        slots: Vec::new(),
        ring: UploadRing::new(vec![STALE; ring_len], 16).expect("valid"),
        staged: VecDeque::new(),
        buffer: Vec::new(),
        copies: Default::default(),
    };
    model.resize(usize::from(setup.first_len) % MOST_ITEMS);
    (1..).zip(steps).for_each(|(seed, step)| model.step(step, seed));
    model.release();
    model.ring = UploadRing::new(vec![STALE; model.array.buffer_len() + 16], 16).expect("valid");
    model.stage(true);
    assert!(model.buffer.starts_with(&model.expected()));
    (0..3).for_each(|copy| model.write_in_place(copy, 5));
}

/// Whatever happens between two updates, the second brings the GPU's bytes level with the array's.
pub fn check(input: &[u8]) {
    let Some((setup, steps)) = script::<Setup, Step>(input) else { return };
    match setup.item % 4 {
        0 => run::<[u8; 21]>(&setup, steps),
        1 => run::<[u16; 31]>(&setup, steps),
        2 => run::<u32>(&setup, steps),
        _ => run::<[u32; 65]>(&setup, steps),
    }
}
