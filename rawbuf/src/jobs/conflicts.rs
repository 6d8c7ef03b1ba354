//! Finds the earlier claims that a new one conflicts with.
//!
//! A write covers the claims inside its range that precede it. A job that follows the write follows
//! those too, so they are looked at only for one that goes before it. That keeps a chain of jobs
//! on one buffer linear.

use alloc::collections::BTreeSet;
use alloc::vec::Vec;
use core::ops::Range;

use super::Schedule;
use super::access::Claim;
use super::error::{Cause, Error};
use super::graph::{Few, NodeId};

struct Entry {
    job: NodeId,
    bytes: Range<usize>,
    writes: bool,
    covered: Few<usize>,
}

/// Entries by the power of two of their length, then by start. Within one power, those that overlap
/// a range start in a known interval.
#[derive(Default)]
struct Index(Vec<(u32, BTreeSet<(usize, usize)>)>);

impl Index {
    fn class(&mut self, bytes: &Range<usize>) -> &mut BTreeSet<(usize, usize)> {
        let power = bytes.len().ilog2();
        let position = self.0.iter().position(|class| class.0 == power).unwrap_or(self.0.len());
        self.0.resize_with(self.0.len().max(position + 1), || (power, BTreeSet::new()));
        &mut self.0[position].1
    }

    /// Those that may overlap.
    fn near(&self, bytes: Range<usize>) -> impl Iterator<Item = usize> {
        let between = move |power: u32| (bytes.start.saturating_sub(2 << power), 0)..(bytes.end, 0);
        self.0
            .iter()
            .flat_map(move |(power, entries)| entries.range(between(*power)).map(|key| key.1))
    }
}

/// The claims on one buffer.
#[derive(Default)]
pub(super) struct Ledger {
    entries: Vec<Entry>,
    /// The reads and the writes that no write covers.
    uncovered: [Index; 2],
    /// How many entries are indexed. The others wait until something is looked up.
    indexed: usize,
    /// The entry of a read that follows every write, if none has come since.
    last_read: Option<usize>,
    /// From where on no byte has been claimed.
    unclaimed_from: usize,
}

fn overlap(left: &Range<usize>, right: &Range<usize>) -> Range<usize> {
    left.start.max(right.start)..left.end.min(right.end)
}

impl Schedule<'_> {
    /// Records a new job's claims, unless one conflicts.
    pub(super) fn claim(&mut self, job: NodeId, claims: &[Claim]) -> Result<(), Error> {
        let claims = claims.iter().filter(|claim| !claim.bytes.is_empty());
        let (mut covered, mut follows_all) = (Few::new(), true);
        for (index, claim) in claims.clone().enumerate() {
            let clashes = |other: &&Claim| {
                other.buffer == claim.buffer
                    && (other.writes || claim.writes)
                    && !overlap(&other.bytes, &claim.bytes).is_empty()
            };
            if let Some(other) = claims.clone().take(index).find(clashes) {
                return Err(self.conflict(job, claim, job, &other.bytes, other.writes));
            }
            follows_all &= self.check(job, claim, |entry| covered.push((index, entry)))?;
        }
        for (index, Claim { buffer, bytes, writes }) in claims.cloned().enumerate() {
            let Ledger { entries, uncovered, last_read, unclaimed_from, .. } =
                &mut self.buffers[buffer].1;
            let covered: Few<_> =
                covered.iter().filter(|pair| pair.0 == index).map(|pair| pair.1).collect();
            for &entry in &covered {
                let Entry { bytes, writes, .. } = &entries[entry];
                uncovered[usize::from(*writes)].class(bytes).remove(&(bytes.start, entry));
            }
            *last_read = (!writes && follows_all).then_some(entries.len());
            *unclaimed_from = bytes.end.max(*unclaimed_from);
            entries.push(Entry { job, bytes, writes, covered });
        }
        Ok(())
    }

    /// Calls `covers` for each entry that `claim` will cover, and tells whether it follows all that
    /// it conflicts with.
    fn check(
        &mut self,
        job: NodeId,
        claim: &Claim,
        mut covers: impl FnMut(usize),
    ) -> Result<bool, Error> {
        let (ledger, graph) = (&mut self.buffers[claim.buffer].1, &mut self.graph);
        let lies_in = |inner: &Range<usize>, outer: &Range<usize>| overlap(inner, outer) == *inner;
        // Many readers behind the same dependencies need one check, not one for each earlier write.
        let is_like_last_read = |read: &Entry| {
            lies_in(&claim.bytes, &read.bytes)
                && graph.nodes[read.job].earlier == graph.nodes[job].earlier
        };
        if claim.bytes.start >= ledger.unclaimed_from
            || !claim.writes
                && ledger.last_read.is_some_and(|read| is_like_last_read(&ledger.entries[read]))
        {
            return Ok(true);
        }
        for (index, entry) in ledger.entries.iter().enumerate().skip(ledger.indexed) {
            ledger.uncovered[usize::from(entry.writes)]
                .class(&entry.bytes)
                .insert((entry.bytes.start, index));
        }
        ledger.indexed = ledger.entries.len();
        let ledger = &self.buffers[claim.buffer].1;
        let indexes = &ledger.uncovered[usize::from(!claim.writes)..];
        let mut pending: Few<_> = indexes
            .iter()
            .flat_map(|index| index.near(claim.bytes.clone()))
            .map(|entry| (entry, true))
            .collect();
        // The newest come first: a path from one of them is often the end of an older one's.
        pending.sort_unstable();
        let mut follows_all = true;
        while let Some((index, is_uncovered)) = pending.pop() {
            let other = &ledger.entries[index];
            if overlap(&other.bytes, &claim.bytes).is_empty() || !(other.writes || claim.writes) {
                continue;
            }
            if !graph.nodes[other.job].is_pending() || graph.precedes(other.job, job) {
                if claim.writes && is_uncovered && lies_in(&other.bytes, &claim.bytes) {
                    covers(index);
                }
            } else if graph.precedes(job, other.job) {
                follows_all = false;
                pending.extend(other.covered.iter().map(|entry| (*entry, false)));
            } else {
                return Err(self.conflict(job, claim, other.job, &other.bytes, other.writes));
            }
        }
        Ok(follows_all)
    }

    fn conflict(
        &self,
        job: NodeId,
        claim: &Claim,
        other: NodeId,
        bytes: &Range<usize>,
        other_writes: bool,
    ) -> Error {
        Cause::Conflict {
            jobs: [job, other].map(|node| self.graph.name(node)),
            write: [claim.writes, other_writes],
            buffer: self.buffers[claim.buffer].0.name.clone().into(),
            bytes: overlap(&claim.bytes, bytes),
            dependency: (other != job).then(|| self.handle(other)),
        }
        .into()
    }
}
