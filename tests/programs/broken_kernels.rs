//! Kernels that each break their promise in another way.

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

use rawbuf::kernel;

#[inline(never)]
fn scale_all(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value *= 3.0);
}

#[kernel(vectorized)]
fn helper(values: &mut [f32]) {
    scale_all(values);
}

#[kernel(vectorized)]
fn sine(values: &mut [f32]) {
    values.iter_mut().for_each(|value| *value = (*value * 2.0).sin());
}

#[kernel(vectorized)]
fn cast(values: &[f32], out: &mut [u8]) {
    out.iter_mut().zip(values).for_each(|(out, value)| *out = (value * 255.0 + 0.5) as u8);
}

#[kernel(vectorized)]
fn dot(left: &[f32], right: &[f32]) -> f32 {
    left.iter().zip(right).map(|(left, right)| left * right).sum()
}

#[kernel(vectorized)]
fn second_loop(values: &mut [f32]) -> f32 {
    values.iter_mut().for_each(|value| *value += 1.5);
    values.iter().sum()
}

#[kernel(vectorized)]
fn find(values: &[f32]) -> Option<usize> {
    values.iter().position(|value| *value > 7.0)
}

#[kernel(vectorized)]
fn look_up(indices: &[u8], table: &[f32; 256], out: &mut [f32]) {
    out.iter_mut().zip(indices).for_each(|(out, index)| *out += table[usize::from(*index)] * 2.0);
}

#[kernel(no_alloc)]
fn collects(values: &[f32]) -> Vec<f32> {
    values.iter().map(|value| value + 1.0).collect()
}

#[kernel(no_alloc, no_panic)]
fn indexes(values: &[f32], at: usize) -> f32 {
    values[at]
}

#[kernel(no_globals)]
fn counts() -> u32 {
    static CALLS: AtomicU32 = AtomicU32::new(0);
    CALLS.fetch_add(1, Ordering::Relaxed)
}

fn main() {
    let (mut values, mut bytes) = black_box((vec![1.0; 99], vec![1; 99]));
    let (values, bytes) = (&mut values[..], &mut bytes[..]);
    helper(values);
    sine(values);
    cast(values, bytes);
    look_up(bytes, black_box(&[1.0; 256]), values);
    black_box((dot(values, black_box(values)), second_loop(values), find(values)));
    black_box((collects(values), indexes(values, black_box(1)), counts()));
}
