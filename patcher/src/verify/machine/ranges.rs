//! The bytes that a run has written.

use std::ops::Range;

/// Sorted ranges that do not touch.
#[derive(Clone, Default, PartialEq)]
pub(super) struct Ranges(pub Vec<Range<u64>>);

impl Ranges {
    #[inline]
    pub(super) fn add(&mut self, new: Range<u64>) {
        let first = self.0.iter().take_while(|old| old.end < new.start).count();
        let touched = self.0[first..].iter().take_while(|old| old.start <= new.end).count();
        if touched == 0 {
            return self.0.insert(first, new);
        }
        let last = first + touched - 1;
        self.0[first] = new.start.min(self.0[first].start)..new.end.max(self.0[last].end);
        if last > first {
            self.0.drain(first + 1..=last);
        }
    }
}
