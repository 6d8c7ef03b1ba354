//! From any encoding to any other.

use super::encoding::Encoding;
use super::{floats, integers};

/// How many numbers pass through the stack at a time. It is a multiple of every group.
const BLOCK: usize = 256;

/// Converts all numbers of `from` into `to`, which holds as many. Between integers, only the low bits are kept.
#[inline]
pub(crate) fn convert((source, from): (Encoding, &[u8]), (target, to): (Encoding, &mut [u8])) {
    match (source, target) {
        _ if source == target => to.copy_from_slice(from),
        (Encoding::F32, _) => floats::encode(target, from, to),
        (_, Encoding::F32) => floats::decode(source, from, to),
        _ => through_32_bits((source, from), (target, to)),
    }
}

#[inline(never)]
fn through_32_bits((source, from): (Encoding, &[u8]), (target, to): (Encoding, &mut [u8])) {
    let mut between = [0; 4 * BLOCK];
    for (from, to) in from.chunks(BLOCK * source.size()).zip(to.chunks_mut(BLOCK * target.size())) {
        let between = &mut between[..4 * (from.len() / source.size())];
        if source.integers().is_some() && target.integers().is_some() {
            integers::widen(source, from, between);
            integers::narrow(target, between, to);
        } else {
            floats::decode(source, from, between);
            floats::encode(target, between, to);
        }
    }
}

/// Returns the bytes of one number in an encoding that has no groups, and zeros after them.
pub(crate) fn encoded(value: f32, encoding: Encoding) -> [u8; 8] {
    let mut bytes = [0; 8];
    floats::encode(encoding, &value.to_ne_bytes(), &mut bytes[..encoding.size()]);
    bytes
}
