//! Conversions that never pass through a float.

use super::encoding::Encoding;
use super::levels::{map, routine};

routine! {
    /// Extends integers to 32 bits, with their sign if they have one.
    pub(super) fn widen(_, encoding: Encoding, from: &[u8], to: &mut [u8]) {
        match encoding {
            Encoding::U8 => map(0, from, to, |value: u8| u32::from(value)),
            Encoding::I8 => map(0, from, to, |value: i8| i32::from(value)),
            Encoding::U16 => map(0, from, to, |value: u16| u32::from(value)),
            Encoding::I16 => map(0, from, to, |value: i16| i32::from(value)),
            _ => to.copy_from_slice(from),
        }
    }
}

routine! {
    /// Keeps the low bytes of 32-bit integers.
    pub(super) fn narrow(_, encoding: Encoding, from: &[u8], to: &mut [u8]) {
        match encoding.size() {
            1 => map(0, from, to, |value: u32| value as u8),
            2 => map(0, from, to, |value: u32| value as u16),
            _ => to.copy_from_slice(from),
        }
    }
}

/// The index that restarts a strip.
const RESTART: u32 = u32::MAX;
/// The largest 16-bit index of a vertex. Metal and WebGL2 take the next for a restart in any topology.
pub(crate) const LARGEST_INDEX: u32 = u16::MAX as u32 - 1;

#[inline(always)]
pub(crate) fn is_short_index(index: u32, base: u32) -> bool {
    (index == RESTART) | (index >= base) & (index.wrapping_sub(base) <= LARGEST_INDEX)
}

routine! {
    pub(crate) fn are_short_indices(_, indices: &[u32], base: u32) -> bool {
        indices.iter().fold(0, |misfits, index| misfits | u32::from(!is_short_index(*index, base))) == 0
    }
}

routine! {
    pub(crate) fn shorten_indices(_, indices: &[u32], base: u32, to: &mut [u8]) {
        let shorten = |index: u32| if index == RESTART { u16::MAX } else { index.wrapping_sub(base) as u16 };
        map(0, bytemuck::cast_slice(indices), to, shorten);
    }
}

routine! {
    /// Converts numbers of `size` bytes between big-endian and the machine's order, in either direction.
    pub(crate) fn swap_big_endian(_, size: usize, from: &[u8], to: &mut [u8]) {
        match size {
            2 => map(0, from, to, u16::from_be),
            4 => map(0, from, to, u32::from_be),
            8 => map(0, from, to, u64::from_be),
            _ => to.copy_from_slice(from),
        }
    }
}

routine! {
    /// Multiplies the first three of each four bytes by the fourth, as fractions of 255, to the nearest.
    pub(crate) fn premultiply(_, pixels: &mut [u8]) {
        for pixel in pixels.as_chunks_mut().0 {
            let bits = u32::from_le_bytes(*pixel);
            // Each half of a word holds one product, and 257 / 65536 is close enough to 1 / 255.
            let scaled = |pair: u32| {
                let products = (pair & 0x00ff_00ff) * (bits >> 24) + 0x0080_0080;
                (products + (products >> 8 & 0x00ff_00ff)) >> 8 & 0x00ff_00ff
            };
            *pixel = (scaled(bits) | scaled(bits >> 8 & 0xff) << 8 | bits & 0xff00_0000).to_le_bytes();
        }
    }
}
