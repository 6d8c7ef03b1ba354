//! The calls that a scan is tested with, and what a plain loop does on each.

use std::ops::Range;

use crate::model::cpu::Arch;
use crate::model::record::Operation;

const PAGE: u64 = 4096;

/// The bytes that share a tag, under AArch64's memory tagging.
const TAG_GRANULE: u64 = 16;

/// Pages far apart, whose addresses need more than 32 bits.
const BASES: [u64; 2] = [0x7f12_3456_0000, 0x55ab_cdef_f000];

/// One call, with the memory around its operands.
#[derive(Clone, Copy)]
pub(super) struct Case {
    operation: Operation,
    /// The addresses of the operands. Only a comparison has a second.
    starts: [u64; 2],
    /// The index of the first byte that differs or matches. It may lie past `limit`.
    position: u64,
    limit: u64,
    /// Varies the bytes from case to case.
    seed: u64,
    /// The size of the aligned blocks that can be read either whole or not at all.
    granule: u64,
}

impl Case {
    fn needle(&self) -> u8 {
        if self.operation == Operation::Length {
            0
        } else {
            [0, 1, 0x7f, 0x80, 0xff, b'a', 0x55][self.seed as usize % 7]
        }
    }

    /// The arguments. A register that is none is left unknown.
    pub(super) fn arguments(&self) -> [Option<u64>; 3] {
        let [first, second] = self.starts.map(Some);
        match self.operation {
            Operation::Compare => [first, second, Some(self.limit)],
            // Only the low byte of the needle counts.
            Operation::Find => [
                first,
                Some(self.seed.wrapping_mul(0x9e37_79b9_7f4a_7c15) << 8 | u64::from(self.needle())),
                Some(self.limit),
            ],
            _ => [first, None, None],
        }
    }

    /// Returns the byte at `index` of an operand. Every byte before the start would end the scan, as
    /// would those after the position in two cases of three.
    fn byte(&self, operand: usize, index: i64) -> u8 {
        let mixed = ((index as u64).wrapping_add(self.seed).wrapping_mul(0x9e37_79b9_7f4a_7c15)
            >> 56) as u8;
        let position = self.position as i64;
        let ends =
            index < 0 || index == position || index > position && !self.seed.is_multiple_of(3);
        let change = if mixed.is_multiple_of(4) { mixed | 1 } else { 1 << (mixed / 4 % 8) };
        match (self.operation, ends) {
            (Operation::Compare, true) if operand == 1 => mixed ^ change,
            (Operation::Compare, _) => mixed,
            (_, true) => self.needle(),
            (_, false) => self.needle() ^ change,
        }
    }

    /// Fills `bytes` from `address`. Returns `None` if they lie in a granule that the plain loop
    /// would not touch.
    pub(super) fn read(&self, address: u64, bytes: &mut [u8]) -> Option<()> {
        let touched = self.limit.min(self.position + 1);
        let readable = |start: u64| -> Range<u64> {
            start / self.granule * self.granule..(start + touched).next_multiple_of(self.granule)
        };
        let count = if self.operation == Operation::Compare { 2 } else { 1 };
        let last = address.checked_add(bytes.len() as u64 - 1)?;
        let operand = (0..count).find(|operand| {
            let readable = readable(self.starts[*operand]);
            touched > 0 && readable.contains(&address) && readable.contains(&last)
        })?;
        for (byte, index) in
            bytes.iter_mut().zip(address.wrapping_sub(self.starts[operand]) as i64..)
        {
            *byte = self.byte(operand, index);
        }
        Some(())
    }

    /// The right answer, and how many of its bytes count.
    pub(super) fn answer(&self) -> (u64, u8) {
        let (is_found, at) = (self.position < self.limit, self.position as i64);
        match self.operation {
            Operation::Compare if is_found => {
                (u32::from(self.byte(0, at)).wrapping_sub(self.byte(1, at).into()).into(), 4)
            }
            Operation::Compare => (0, 4),
            Operation::Find => (if is_found { self.starts[0] + self.position } else { 0 }, 8),
            _ => (self.position, 8),
        }
    }

    pub(super) fn describe(&self) -> String {
        let length = if self.operation == Operation::Length {
            String::new()
        } else {
            format!("at length {}, ", self.limit)
        };
        format!(
            "{length}with the scan ending at byte {} and the start at {} in its page",
            self.position,
            self.starts[0] % PAGE
        )
    }
}

/// Returns the cases: every position up to several passes of the longest loop and some beyond a page,
/// with lengths around each and far past it, and with a page ending at each place that matters.
pub(super) fn all(arch: Arch, operation: Operation) -> Vec<Case> {
    let granule = if arch == Arch::AArch64 { TAG_GRANULE } else { PAGE };
    let mut cases = Vec::new();
    for position in (0..=420).chain([1000, 4095, 4096, 4200, 8300]) {
        let far =
            [position + 40 + position % 97, (1 << 32) + position / 2, u64::MAX - position % 2];
        let near = [position / 2, position, position + 1, position + 2];
        let limits = if operation == Operation::Length {
            vec![u64::MAX; 5]
        } else {
            [&near[..], &far].concat()
        };
        for limit in limits {
            let touched = limit.min(position + 1);
            let turn = cases.len() as u64 / 5;
            // Anywhere; the last byte ends a page, or starts one; the start is near a page's end, or at its start.
            let offsets = [
                turn * 37 % 2048,
                touched.wrapping_neg(),
                1_u64.wrapping_sub(touched),
                PAGE - 1 - turn % 67,
                turn % 3,
            ];
            for (index, offset) in offsets.into_iter().enumerate() {
                let seed = cases.len() as u64;
                let mut offsets = [offset, offsets[(index + turn as usize % 3) % 5]];
                if operation == Operation::Compare && turn % 2 == 1 {
                    offsets.reverse();
                }
                let starts =
                    [0, 1].map(|side| BASES[side] + seed % 2 * PAGE + offsets[side] % PAGE);
                cases.push(Case { operation, starts, position, limit, seed, granule });
            }
        }
    }
    cases
}
