//! A set of changed units, which is quick to list when they are few.

use alloc::vec::Vec;
use core::ops::Range;

use crate::Error;
use crate::storage::reserve_for;

pub(super) const BITS: usize = u64::BITS as usize;

/// Calls `visit` with the index of each set bit, where bit 0 has the index `first`.
#[inline(always)]
pub(super) fn each_bit(mut word: u64, first: usize, mut visit: impl FnMut(usize)) {
    while word != 0 {
        visit(first + word.trailing_zeros() as usize);
        word &= word - 1;
    }
}

#[derive(Default)]
pub(super) struct Marks {
    /// A bit for each unit.
    words: Vec<u64>,
    /// A bit for each word that may have a bit set.
    summary: Vec<u64>,
    /// Whether any bit may be set, so that a frame with no change looks at nothing else.
    any: bool,
}

impl Marks {
    /// Makes room for `len` units.
    pub(super) fn cover(&mut self, len: usize) -> Result<(), Error> {
        for (list, len) in
            [(&mut self.words, len.div_ceil(BITS)), (&mut self.summary, len.div_ceil(BITS * BITS))]
        {
            reserve_for(list, len)?;
            list.resize(len.max(list.len()), 0);
        }
        Ok(())
    }

    pub(super) fn is_empty(&self) -> bool {
        !self.any
    }

    #[inline(always)]
    pub(super) fn mark(&mut self, unit: usize) {
        self.mark_word(unit / BITS, 1 << (unit % BITS));
    }

    #[inline(always)]
    fn mark_word(&mut self, at: usize, bits: u64) {
        self.words[at] |= bits;
        self.summary[at / BITS] |= 1 << (at % BITS);
        self.any = true;
    }

    pub(super) fn mark_range(&mut self, units: Range<usize>) {
        for (at, bits) in masks(units) {
            self.mark_word(at, bits);
        }
    }

    pub(super) fn unmark_range(&mut self, units: Range<usize>) {
        for (at, bits) in masks(units) {
            self.words[at] &= !bits;
        }
    }

    /// Visits the words that may have a bit set, in rising order.
    #[inline(always)]
    fn each_word(&self, mut visit: impl FnMut(usize, u64)) {
        for (group, words) in self.summary.iter().enumerate() {
            each_bit(*words, group * BITS, |at| visit(at, self.words[at]));
        }
    }

    /// Adds these marks to `other`, which has room for them.
    pub(super) fn add_to(&self, other: &mut Self) {
        self.each_word(|at, bits| other.mark_word(at, bits));
    }

    /// Returns the number of marked units, and the number of runs that they form.
    pub(super) fn count(&self) -> (usize, usize) {
        let (mut units, mut runs) = (0, 0);
        self.each_word(|at, bits| {
            let carried = if at == 0 { 0 } else { self.words[at - 1] >> (BITS - 1) };
            units += bits.count_ones() as usize;
            runs += (bits & !(bits << 1 | carried)).count_ones() as usize;
        });
        (units, runs)
    }

    /// Appends the marked units to `list`, in rising order.
    pub(super) fn list(&self, list: &mut Vec<u32>) {
        self.each_word(|at, bits| each_bit(bits, at * BITS, |unit| list.push(unit as u32)));
    }

    pub(super) fn clear(&mut self) {
        if !self.any {
            return;
        }
        for (group, words) in self.summary.iter_mut().enumerate() {
            each_bit(core::mem::take(words), group * BITS, |at| self.words[at] = 0);
        }
        self.any = false;
    }
}

/// Returns each word that the units touch, with their bits in it.
fn masks(units: Range<usize>) -> impl Iterator<Item = (usize, u64)> {
    let words = if units.is_empty() { 0..0 } else { units.start / BITS..units.end.div_ceil(BITS) };
    words.map(move |at| {
        let before = units.start.saturating_sub(at * BITS);
        let after = ((at + 1) * BITS).saturating_sub(units.end);
        (at, u64::MAX << before & u64::MAX >> after)
    })
}
