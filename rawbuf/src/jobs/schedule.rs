//! The schedule: its buffers, its groups, and running it.

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

use super::access::{Claim, Resource, Shared, SharedSlice};
use super::error::{Cause, Error};
use super::execute::Works;
use super::graph::{Graph, Role};
use super::handle::{Group, Handle, NodeId};
use super::ledger::Ledger;
use super::{dot, execute};

const DEEPEST_GROUP: usize = 64;

/// Jobs, and the buffers that they may reach. Dropping it drops the jobs that have not run.
pub struct Schedule<'a> {
    pub(super) shared: Shared,
    /// The claims on each shared slice.
    pub(super) ledgers: Vec<Ledger>,
    pub(super) graph: Graph,
    pub(super) works: Works<'a>,
    /// The error of the first job that panicked.
    failure: Option<Error>,
    /// Scratch space for the claims of a new job, kept to reuse its allocation.
    pub(super) claims: Vec<Claim>,
    borrows: PhantomData<&'a mut [u8]>,
}

impl<'a> Schedule<'a> {
    /// A schedule with no buffers and no jobs.
    pub fn new() -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        // The id must never wrap: a repeated id would accept the handles and resources of an old
        // schedule.
        let id = NEXT_ID.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |id| id.checked_add(1));
        let schedule = id.expect("a process has not made `usize::MAX` schedules");
        let (slices, ledgers, graph, works, failure, claims, borrows) = Default::default();
        Self {
            shared: Shared { schedule, slices },
            ledgers,
            graph,
            works,
            failure,
            claims,
            borrows,
        }
    }

    /// Lends the jobs a buffer: a column, a buffer's `as_bytes_mut()`, or any other slice.
    pub fn share<T: Pod + Send + Sync>(
        &mut self,
        name: impl Into<Cow<'static, str>>,
        items: &'a mut [T],
    ) -> Resource<T> {
        let shared =
            SharedSlice { name: name.into(), start: items.as_mut_ptr().cast(), len: items.len() };
        self.shared.slices.push(shared);
        self.ledgers.push(Ledger::default());
        Resource::new(self.shared.schedule, self.ledgers.len() - 1)
    }

    /// A new group that lies in no other.
    pub fn group(&mut self, name: impl Into<Cow<'static, str>>) -> Group {
        self.add_group(name.into(), None)
    }

    /// A new group inside `parent`. Groups nest up to 64 deep.
    pub fn group_in(
        &mut self,
        parent: Group,
        name: impl Into<Cow<'static, str>>,
    ) -> Result<Group, Error> {
        let parent = self.own(parent)?;
        self.require_pending(parent.exit)?;
        if core::iter::successors(Some(parent.entry), |group| self.graph.nodes[*group].group)
            .count()
            >= DEEPEST_GROUP
        {
            return Err(Cause::TooDeep { most: DEEPEST_GROUP }.into());
        }
        let Group(group) = self.add_group(name.into(), Some(parent.entry));
        self.graph.link(parent.entry, group.entry);
        self.graph.link(group.exit, parent.exit);
        Ok(Group(group))
    }

    fn add_group(&mut self, name: Cow<'static, str>, parent: Option<NodeId>) -> Group {
        let entry = self.graph.add(name.clone(), Role::GroupStart, parent);
        let exit = self.graph.add(name, Role::GroupEnd, Some(entry));
        self.graph.link(entry, exit);
        Group(Handle { schedule: self.shared.schedule, entry, exit })
    }

    /// Makes all of `first` end before any of `then` starts, jobs that join them later included.
    /// Order groups before scheduling the jobs that rely on it.
    pub fn order(
        &mut self,
        first: impl Into<Handle>,
        then: impl Into<Handle>,
    ) -> Result<(), Error> {
        let (first, then) = (self.own(first)?, self.own(then)?);
        self.require_pending(then.entry)?;
        if self.graph.precedes(then.entry, first.exit) {
            return Err(self.graph.cycle(then.entry, first.exit));
        }
        self.graph.link(first.exit, then.entry);
        Ok(())
    }

    /// One handle that waits for all of these.
    pub fn combine<H: Into<Handle>>(
        &mut self,
        handles: impl IntoIterator<Item = H>,
    ) -> Result<Handle, Error> {
        let parts: Vec<_> =
            handles.into_iter().map(|handle| self.own(handle)).collect::<Result<_, _>>()?;
        let node = self.graph.add("a combination".into(), Role::Combination, None);
        parts.iter().for_each(|part| self.graph.link(part.exit, node));
        Ok(self.handle(node))
    }

    /// Runs what `handle` stands for, and all that it waits for. Jobs that are scheduled afterwards
    /// need no dependency on those.
    ///
    /// A job that panics is an error, and what depends on it never runs. All other jobs do.
    /// The error is the one that [`finish`](Self::finish) will give.
    pub fn complete(&mut self, handle: impl Into<Handle>) -> Result<(), Error> {
        let last = self.own(handle)?.exit;
        let nodes = self.graph.pending_up_to(last);
        self.execute(&nodes);
        if !self.graph.nodes[last].has_failed() {
            return Ok(());
        }
        self.failure.clone().map_or(Ok(()), Err)
    }

    /// Runs every job that has not run, and gives the buffers back. The error names the first job
    /// that panicked; of several in one call, the one that was scheduled first.
    pub fn finish(mut self) -> Result<(), Error> {
        let nodes: Vec<_> = (0..self.graph.nodes.len())
            .filter(|node| self.graph.nodes[*node].is_pending())
            .collect();
        self.execute(&nodes);
        self.failure.map_or(Ok(()), Err)
    }

    fn execute(&mut self, nodes: &[NodeId]) {
        let panic = execute::run(&mut self.graph, &mut self.works, nodes);
        let error = panic
            .map(|(node, message)| Cause::Panicked { job: self.graph.name(node), message }.into());
        self.failure = self.failure.take().or(error);
    }

    /// The graph in GraphViz's DOT language, with groups as clusters.
    pub fn to_dot(&self) -> String {
        dot::render(&self.graph)
    }

    pub(super) fn handle(&self, node: NodeId) -> Handle {
        Handle { schedule: self.shared.schedule, entry: node, exit: node }
    }

    /// Returns the handle, or an error if it belongs to another schedule.
    pub(super) fn own(&self, handle: impl Into<Handle>) -> Result<Handle, Error> {
        let handle = handle.into();
        if handle.schedule != self.shared.schedule {
            return Err(Cause::Foreign { what: "handle" }.into());
        }
        Ok(handle)
    }

    /// Returns an error unless `node` is pending, since a node that has run cannot wait for
    /// anything.
    pub(super) fn require_pending(&self, node: NodeId) -> Result<(), Error> {
        if self.graph.nodes[node].is_pending() {
            Ok(())
        } else {
            Err(Cause::AlreadyRun { name: self.graph.name(node) }.into())
        }
    }
}

impl Default for Schedule<'_> {
    fn default() -> Self {
        Self::new()
    }
}

crate::debug::opaque_debug!(Schedule<'_>);
