//! The claims on one buffer. `conflicts.rs` says how they are used.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::ops::Range;

use super::graph::Few;
use super::handle::NodeId;

/// A claim that was admitted.
pub(super) struct Entry {
    pub(super) job: NodeId,
    pub(super) bytes: Range<usize>,
    pub(super) writes: bool,
    /// The entries that this write covers directly, as indexes into [`Ledger::entries`].
    pub(super) covered: Few<usize>,
}

/// A set of entries as `(start, entry index)`, in one size class for each `ilog2` of their length.
#[derive(Default)]
pub(super) struct Index(Vec<(u32, BTreeSet<(usize, usize)>)>);

impl Index {
    /// Returns the size class for a range of this length, and adds the class if it is new.
    pub(super) fn class(&mut self, bytes: &Range<usize>) -> &mut BTreeSet<(usize, usize)> {
        let power = bytes.len().ilog2();
        let position = self.0.iter().position(|class| class.0 == power).unwrap_or(self.0.len());
        self.0.resize_with(self.0.len().max(position + 1), || (power, BTreeSet::new()));
        &mut self.0[position].1
    }

    /// Returns every entry that overlaps `bytes`, and perhaps others. The entries of a class are
    /// shorter than `2 << power`, so one that overlaps starts less than that before `bytes`.
    pub(super) fn near(&self, bytes: Range<usize>) -> impl Iterator<Item = usize> {
        let between = move |power: u32| (bytes.start.saturating_sub(2 << power), 0)..(bytes.end, 0);
        self.0
            .iter()
            .flat_map(move |(power, entries)| entries.range(between(*power)).map(|key| key.1))
    }
}

/// The claims on one buffer.
#[derive(Default)]
pub(super) struct Ledger {
    pub(super) entries: Vec<Entry>,
    /// The entries that no write covers: the reads at index 0, and the writes at index 1.
    pub(super) uncovered: [Index; 2],
    /// How many of the first entries have been indexed. The next lookup indexes the rest.
    pub(super) indexed: usize,
    /// The newest entry, if it is a read whose job follows every write that it conflicts with.
    pub(super) last_read: Option<usize>,
    /// The greatest end of any entry.
    pub(super) unclaimed_from: usize,
}
