//! Reorders, repeats, adds and drops the channels of pixels.

use super::levels::{map, routine};
use super::vectors::{NO_BYTE, Table};

/// The same change to every pixel.
#[derive(Clone, Copy)]
pub(crate) struct Shuffle(Table);

/// Where a channel comes from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Channel {
    Copied(usize),
    /// The bytes of a number, and zeros after them.
    Constant([u8; 8]),
}

impl Shuffle {
    /// For pixels of `from` channels, each of `size` bytes. No pixel has more than 16 bytes.
    pub(crate) fn new(size: usize, from: usize, channels: &[Channel]) -> Self {
        let (from, to) = (from * size, channels.len() * size);
        let mut table =
            Table { from, to, items: 16 / from.max(to), picks: [NO_BYTE; 16], constants: [0; 16] };
        let mut at = 0;
        for item in 0..table.items {
            for channel in channels {
                for byte in 0..size {
                    match channel {
                        Channel::Copied(index) => {
                            table.picks[at] = (item * from + index * size + byte) as u8
                        }
                        Channel::Constant(bytes) => table.constants[at] = bytes[byte],
                    }
                    at += 1;
                }
            }
        }
        Self(table)
    }

    /// Fills `to`. Bytes of `from` after those pixels are ignored, and let the last ones take the fast way too.
    #[inline]
    pub(crate) fn apply(&self, from: &[u8], to: &mut [u8]) {
        shuffle(&self.0, from, to);
    }
}

routine! {
    fn shuffle(vectors, table: &Table, from: &[u8], to: &mut [u8]) {
        let done = vectors.shuffle(table, from, to);
        if done * table.to != to.len() {
            plainly(table, &from[done * table.from..], &mut to[done * table.to..]);
        }
    }
}

#[inline(never)]
fn plainly(table: &Table, from: &[u8], to: &mut [u8]) {
    // SSE2 has no table lookup, so the usual changes are spelled out.
    match (table.from, &table.picks[..table.to], table.constants[3]) {
        (1, [0, 0, 0, NO_BYTE], alpha) => map(0, from, to, |grey: u8| [grey, grey, grey, alpha]),
        (3, [0, 1, 2, NO_BYTE], alpha) => map(0, from, to, |[a, b, c]: [u8; 3]| [a, b, c, alpha]),
        (3, [2, 1, 0, NO_BYTE], alpha) => map(0, from, to, |[a, b, c]: [u8; 3]| [c, b, a, alpha]),
        (4, [2, 1, 0, 3], _) => map(0, from, to, |bits: u32| {
            let bits = u32::from_le(bits);
            (bits & 0xff00_ff00 | (bits & 0x00ff_00ff).rotate_left(16)).to_le()
        }),
        _ => {
            for (to, from) in to.chunks_exact_mut(table.to).zip(from.chunks_exact(table.from)) {
                for ((byte, pick), constant) in to.iter_mut().zip(table.picks).zip(table.constants)
                {
                    *byte = from.get(usize::from(pick)).copied().unwrap_or(constant);
                }
            }
        }
    }
}
