//! Finds the earlier claims that a new one conflicts with.
//!
//! A *claim* is a range of one buffer's bytes that a job reads or writes. Two claims *conflict* if
//! they overlap and at least one writes. Each buffer has a [`Ledger`], with an entry for every
//! claim that was admitted. `graph.rs` defines *precedes* and *pending*.
//!
//! # Invariants
//!
//! Jobs get `&mut` slices without a lock. That is sound because of the first three invariants,
//! given that jobs run in the order of the graph, as `graph.rs` shows.
//!
//! 1. **A job reaches only the bytes that it claims.** `Declared::bind` makes the claim and the
//!    span from one checked range, and refuses a resource of another schedule. Buffers never
//!    overlap, since `Schedule::share` borrows each exclusively. A job's closure must accept slices
//!    of any lifetime, so it cannot keep them.
//! 2. **A job's own claims do not conflict**, so none of its slices aliases a mutable one.
//!    [`Schedule::claim`] compares every pair. In `run_chunks`, each chunk runs once and gets a
//!    disjoint share of every range that is written.
//! 3. **If the claims of two pending jobs conflict, one job precedes the other.** `Job::place` adds
//!    a new job's edges and calls `claim`, and the closure is stored only if that succeeds. `claim`
//!    records nothing until all the job's claims have passed [`Schedule::check`].
//!
//! `check` does not compare a new claim with every entry. These invariants show that the entries
//! which it skips cannot break the third:
//!
//! 4. **Every entry is either uncovered, or covered by one newer write.** A write *covers* an
//!    uncovered entry that lies within its range, if the entry's job precedes the writer or is not
//!    pending. A claim that conflicts with the entry then conflicts with the write too. If the
//!    writer precedes the new job or is not pending, the entry's job also precedes it or is not
//!    pending, so the entry is skipped. If the new job precedes the writer, `check` goes on to the
//!    entries that the write covers. This keeps a chain of jobs on one buffer linear.
//! 5. **A lookup finds every uncovered entry that conflicts with the claim.** `check` first indexes
//!    the entries from `indexed` on, `claim` removes only those that become covered, and
//!    [`Index::near`] misses no overlap.
//! 6. **No entry ends after `unclaimed_from`**, so a claim that starts there or later conflicts
//!    with none. `claim` raises it with each entry.
//! 7. **If `last_read` is set, it is the newest entry, it reads, and the job of every write that
//!    overlaps it precedes its job or is not pending.** A new read within its range, by a job with
//!    the same direct predecessors, follows the same writes and needs no lookup. `claim` sets or
//!    clears `last_read` with each entry.

use core::ops::Range;

use super::access::Claim;
use super::error::{Cause, Error};
use super::graph::Few;
use super::handle::NodeId;
use super::ledger::{Entry, Ledger};
use super::schedule::Schedule;

fn overlap(left: &Range<usize>, right: &Range<usize>) -> Range<usize> {
    left.start.max(right.start)..left.end.min(right.end)
}

impl Schedule<'_> {
    /// Records the claims of a new job, whose edges must be in the graph already. Returns an error,
    /// and records nothing, if they conflict with each other or with those of a pending job that is
    /// not ordered with `job`.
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
                &mut self.ledgers[buffer];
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

    /// Checks `claim` against its ledger, and calls `covers` for each entry that it will cover.
    ///
    /// Returns `true` if the job of every conflicting entry precedes `job` or is not pending,
    /// `false` if `job` precedes one of them, and an error if one is not ordered with `job`.
    fn check(
        &mut self,
        job: NodeId,
        claim: &Claim,
        mut covers: impl FnMut(usize),
    ) -> Result<bool, Error> {
        let (ledger, graph) = (&mut self.ledgers[claim.buffer], &mut self.graph);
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
        let ledger = &self.ledgers[claim.buffer];
        let indexes = &ledger.uncovered[usize::from(!claim.writes)..];
        let mut pending: Few<_> = indexes
            .iter()
            .flat_map(|index| index.near(claim.bytes.clone()))
            .map(|entry| (entry, true))
            .collect();
        // The newest entries are popped first, since the path from an older job often leads through
        // a newer one, and `precedes` remembers that part.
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
            buffer: self.shared.slices[claim.buffer].name.clone().into(),
            bytes: overlap(&claim.bytes, bytes),
            dependency: (other != job).then(|| self.handle(other)),
        }
        .into()
    }
}
