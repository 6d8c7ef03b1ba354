//! Kernels that keep their promises. It prints a checksum of their results at each level that the CPU has.

#![forbid(unsafe_code)]
#![deny(warnings)]

use std::hint::black_box;

use rawbuf::kernel;

#[kernel(vectorized, no_alloc, no_panic, no_globals)]
fn cull([x, y, z]: [&[f32]; 3], planes: &[[f32; 4]; 6], seen: &mut [u8]) {
    for (((seen, x), y), z) in seen.iter_mut().zip(x).zip(y).zip(z) {
        let inside = planes.iter().fold(true, |inside, p| inside & (p[0] * x + p[1] * y + p[2] * z + p[3] >= 0.0));
        *seen = inside.into();
    }
}

#[kernel(vectorized, no_alloc, no_panic, no_globals)]
fn wrap(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value -= value.floor());
}

#[kernel(vectorized)]
fn swap_bytes(values: &mut [u32]) {
    values.iter_mut().for_each(|value| *value = value.swap_bytes());
}

#[kernel(vectorized, up_to = "x86-64-v3")]
fn sum_in_lanes(values: &[f32]) -> f32 {
    let (chunks, rest) = values.as_chunks::<16>();
    let mut lanes = [0.0; 16];
    for chunk in chunks {
        lanes = std::array::from_fn(|lane| lanes[lane] + chunk[lane]);
    }
    lanes.iter().chain(rest).sum()
}

#[kernel(vectorized)]
fn map<T: Copy>(values: &mut [T], change: impl Fn(T) -> T) {
    values.iter_mut().for_each(|value| *value = change(*value));
}

#[kernel]
fn ease(value: f32) -> f32 {
    value * value * (3.0 - 2.0 * value)
}

#[kernel(no_globals)]
#[inline(never)]
pub fn halve(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value *= 0.5);
}

#[kernel(vectorized, no_alloc, no_panic, no_globals)]
fn delegates(values: &mut [f32]) {
    halve(values);
}

trait Step {
    fn step(&mut self, time: f32);
}

struct Particles {
    places: Vec<f32>,
    speeds: Vec<f32>,
}

impl Step for Particles {
    #[kernel(vectorized, no_alloc, no_panic)]
    fn step(&mut self, time: f32) {
        for (place, speed) in self.places.iter_mut().zip(&self.speeds) {
            *place += ease(*speed) * time;
        }
    }
}

fn checksum() -> u32 {
    let numbers = |step: u32| Vec::from_iter((0..black_box(1001)).map(|index| (index * step % 97) as f32 / 7.0 - 6.0));
    let (mut values, mut seen) = (numbers(3), vec![0; 1001]);
    cull([&values, &numbers(5), &numbers(11)], black_box(&[[0.5, 0.1, 0.2, 1.0]; 6]), &mut seen);
    wrap(&mut values);
    map(&mut values, |value| value * 3.0);
    delegates(&mut values);
    let mut particles = Particles { places: values, speeds: numbers(13) };
    particles.step(black_box(0.1));
    let mut bits = Vec::from_iter(particles.places.iter().map(|place| place.to_bits()));
    swap_bytes(&mut bits);
    map(&mut bits, |value| value ^ value >> 7);
    let all = bits.into_iter().chain(seen.into_iter().map(u32::from)).chain([sum_in_lanes(&particles.places).to_bits()]);
    all.fold(0, |sum, value| sum.wrapping_mul(31) ^ value)
}

#[kernel]
fn level() -> rawbuf::Cpu {
    kernel::level!()
}

fn main() {
    println!("{} {}", level(), checksum());
    for wanted in kernel::levels() {
        kernel::at_level(wanted, || println!("{} {}", level(), checksum()));
    }
}
