//! Jobs that declare what they read and write, run on rayon's pool.
//!
//! Two jobs that could touch the same bytes at once, where one writes, are an error when the second
//! is scheduled. So results never depend on timing or on the number of threads.
//!
//! ```
//! use rawbuf::jobs::Schedule;
//!
//! let (mut positions, mut speeds) = (vec![0.0_f32; 1000], vec![1.0_f32; 1000]);
//! let mut schedule = Schedule::new();
//! let position = schedule.share("positions", &mut positions);
//! let speed = schedule.share("speeds", &mut speeds);
//!
//! let gravity = schedule.job("gravity").run(speed.write(..), |speeds| speeds.fill(2.0))?;
//!
//! let error = schedule.job("peek").run(speed.read(..10), |_| {}).unwrap_err();
//! assert_eq!(
//!     error.to_string(),
//!     r#""peek" reads bytes 0..40 of "speeds", which "gravity" writes; schedule "peek" after "gravity""#
//! );
//!
//! let both = (position.write(..), speed.read(..));
//! schedule.job("move").after(gravity).run_chunks(1000, 256, both, |_, (positions, speeds)| {
//!     positions.iter_mut().zip(speeds).for_each(|(position, speed)| *position += speed);
//! })?;
//!
//! schedule.finish()?;
//! assert_eq!(positions[999], 2.0);
//! # Ok::<(), rawbuf::jobs::Error>(())
//! ```
//!
//! Jobs run only inside [`Schedule::complete`] and [`Schedule::finish`], so nothing outlives a
//! borrow, whatever is forgotten. A job must not wait for another by its own means, since both may
//! be on one thread.
//!
//! A schedule cannot move between threads. To use a pool of your own, make the whole schedule inside
//! the pool's `install`:
//!
//! ```
//! # use rayon_core as rayon;
//! let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build()?;
//! let mut threads = [0_usize];
//! pool.install(|| {
//!     let mut schedule = rawbuf::jobs::Schedule::new();
//!     let count = schedule.share("threads", &mut threads);
//!     schedule.job("count").run(count.write(..), |count| count[0] = rayon::current_num_threads())?;
//!     schedule.finish()
//! })?;
//! assert_eq!(threads, [3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod conflicts;
mod dot;
mod error;
mod execute;
mod graph;
mod job;
mod lineage;

use alloc::borrow::Cow;
use alloc::string::String;
use alloc::vec::Vec;
use core::marker::PhantomData;
use core::sync::atomic::{AtomicUsize, Ordering};

use bytemuck::Pod;

pub use access::{Access, Read, Resource, Write};
pub use error::{Error, ErrorKind};
pub use job::Job;

use access::SharedSlice;
use conflicts::Ledger;
use error::Cause;
use execute::Works;
use graph::{Graph, NodeId, Role};

const DEEPEST_GROUP: usize = 64;

/// Stands for a job, a combination or a group: something to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle {
    schedule: usize,
    entry: NodeId,
    exit: NodeId,
}

/// A named set of jobs and of other groups. It converts into the [`Handle`] of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group(Handle);

impl From<Group> for Handle {
    fn from(group: Group) -> Self {
        group.0
    }
}

/// Jobs, and the buffers that they may reach. Dropping it drops the jobs that have not run.
pub struct Schedule<'a> {
    id: usize,
    buffers: Vec<(SharedSlice, Ledger)>,
    graph: Graph,
    works: Works<'a>,
    /// The error of the first job that panicked.
    failure: Option<Error>,
    /// Scratch space for the claims of a new job, kept to reuse its allocation.
    claims: Vec<access::Claim>,
    borrows: PhantomData<&'a mut [u8]>,
}

impl<'a> Schedule<'a> {
    /// A schedule with no buffers and no jobs.
    pub fn new() -> Self {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        // The id must never wrap: a repeated id would accept the handles and resources of an old
        // schedule.
        let id = NEXT_ID.fetch_update(Ordering::Relaxed, Ordering::Relaxed, |id| id.checked_add(1));
        let (buffers, graph, works, failure, claims, borrows) = Default::default();
        Self {
            id: id.expect("a process has not made `usize::MAX` schedules"),
            buffers,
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
        self.buffers.push((shared, Ledger::default()));
        Resource::new(self.id, self.buffers.len() - 1)
    }

    /// Starts to describe a job.
    pub fn job(&mut self, name: impl Into<Cow<'static, str>>) -> Job<'_, 'a> {
        Job::new(self, name.into())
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
        Group(Handle { schedule: self.id, entry, exit })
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

    fn handle(&self, node: NodeId) -> Handle {
        Handle { schedule: self.id, entry: node, exit: node }
    }

    /// Returns the handle, or an error if it belongs to another schedule.
    fn own(&self, handle: impl Into<Handle>) -> Result<Handle, Error> {
        let handle = handle.into();
        if handle.schedule != self.id {
            return Err(Cause::Foreign { what: "handle" }.into());
        }
        Ok(handle)
    }

    /// Returns an error unless `node` is pending, since a node that has run cannot wait for
    /// anything.
    fn require_pending(&self, node: NodeId) -> Result<(), Error> {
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

crate::debug::opaque_debug!(Schedule<'_>, Job<'_, '_>);
