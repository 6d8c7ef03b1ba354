//! An array under random changes, beside a plain list of what it must hold.

use bytemuck::Pod;
use rawbuf::gpu::{GpuArray, GpuData, Scalar, Slot};

pub struct Scene<T> {
    pub array: GpuArray<Scalar, T>,
    items: Vec<T>,
    slots: Vec<Slot>,
    random: fastrand::Rng,
}

impl<T: GpuData + Pod> Scene<T> {
    pub fn new(array: GpuArray<Scalar, T>) -> Self {
        Self { array, items: Vec::new(), slots: Vec::new(), random: fastrand::Rng::with_seed(25) }
    }

    fn value(&mut self) -> T {
        let mut value = T::zeroed();
        self.random.fill(bytemuck::bytes_of_mut(&mut value));
        value
    }

    pub fn insert(&mut self, count: usize) {
        for _ in 0..count {
            let value = self.value();
            let slot = self.array.insert(&value).unwrap();
            self.items.resize(self.items.len().max(slot.index() as usize + 1), T::zeroed());
            self.items[slot.index() as usize] = value;
            self.slots.push(slot);
        }
    }

    pub fn change(&mut self, count: usize) {
        for _ in 0..count.min(3 * self.slots.len()) {
            let (value, slot) = (self.value(), self.slots[self.random.usize(..self.slots.len())]);
            self.array.set(slot, &value).unwrap();
            self.items[slot.index() as usize] = value;
        }
    }

    /// Makes one frame's changes: none, a few, many or all, and now and then another length. `scale`
    /// is the number of items that a spurt of growth adds.
    pub fn step(&mut self, scale: usize) {
        let len = self.items.len();
        match self.random.u8(..20) {
            0 => return,
            1 => self.insert(scale),
            2 if len > 3 * scale => {
                let kept = len - self.random.usize(1..scale);
                self.array.resize(kept).unwrap();
                self.items.truncate(kept);
                return self.slots.retain(|slot| (slot.index() as usize) < kept);
            }
            3 => self.change(usize::MAX),
            4..10 => self.change(len / 100),
            _ => self.change(1),
        }
        for _ in 0..self.random.usize(..3).min(self.slots.len()) {
            let slot = self.slots.swap_remove(self.random.usize(..self.slots.len()));
            self.array.remove(slot).unwrap();
            self.items[slot.index() as usize] = T::zeroed();
        }
        let count = self.random.usize(..3);
        self.insert(count);
    }

    /// What the first `len` bytes of the GPU's buffer must be.
    pub fn expected(&self, len: usize) -> Vec<u8> {
        let mut bytes = bytemuck::cast_slice(&self.items).to_vec();
        assert!(bytes.len() <= len);
        bytes.resize(len, 0);
        bytes
    }
}
