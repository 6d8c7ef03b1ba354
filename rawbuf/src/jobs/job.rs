//! Describing one job, and admitting it to the schedule.

use alloc::borrow::Cow;
use alloc::boxed::Box;
use core::ops::Range;

use super::access::{Access, Claim};
use super::error::{Cause, Error};
use super::execute::split;
use super::graph::{Few, Role};
use super::handle::{Group, Handle, NodeId};
use super::schedule::Schedule;

/// A job that is being described. One of the `run` methods schedules it; after an error, the
/// schedule is as it was.
#[must_use = "a job is scheduled by one of the `run` methods"]
pub struct Job<'s, 'a> {
    schedule: &'s mut Schedule<'a>,
    name: Cow<'static, str>,
    group: Option<Group>,
    after: Few<Handle>,
    before: Few<Handle>,
}

crate::debug::opaque_debug!(Job<'_, '_>);

impl<'a> Schedule<'a> {
    /// Starts to describe a job.
    pub fn job(&mut self, name: impl Into<Cow<'static, str>>) -> Job<'_, 'a> {
        Job {
            schedule: self,
            name: name.into(),
            group: None,
            after: Few::new(),
            before: Few::new(),
        }
    }
}

impl<'s, 'a> Job<'s, 'a> {
    /// Makes this job wait for a job, a combination or a group.
    pub fn after(mut self, other: impl Into<Handle>) -> Self {
        self.after.push(other.into());
        self
    }

    /// Makes a job, a combination or a group wait for this job.
    pub fn before(mut self, other: impl Into<Handle>) -> Self {
        self.before.push(other.into());
        self
    }

    /// Puts this job in a group.
    pub fn in_group(mut self, group: Group) -> Self {
        self.group = Some(group);
        self
    }

    /// Schedules `work`, which gets the slices that `access` declares.
    #[inline]
    pub fn run<A: Access>(
        self,
        access: A,
        work: impl for<'job> FnOnce(A::View<'job>) + Send + 'a,
    ) -> Result<Handle, Error> {
        let (schedule, node, spans) = self.admit(access, 1, Role::Job)?;
        // SAFETY: `admit` has shown that the job's own claims do not conflict, and every other
        // pending job with a conflicting claim is ordered with this one (`conflicts.rs`). The
        // schedule runs jobs in that order, while it holds the borrows (`graph.rs`). `work` accepts
        // any lifetime, so it cannot keep the slices.
        schedule.works.add(node, Box::new(move || work(unsafe { A::view(&spans, 0..1) })));
        Ok(schedule.handle(node))
    }

    /// As [`run`](Self::run), on the thread that calls `complete` or `finish`. `work` need not be `Send`.
    pub fn run_here<A: Access>(
        self,
        access: A,
        work: impl for<'job> FnOnce(A::View<'job>) + 'a,
    ) -> Result<Handle, Error> {
        let (schedule, node, spans) = self.admit(access, 1, Role::HeldJob)?;
        // SAFETY: as in `run`.
        schedule.works.add_held(node, Box::new(move || work(unsafe { A::view(&spans, 0..1) })));
        Ok(schedule.handle(node))
    }

    /// A parallel loop over `count` objects, `chunk` at a time. Every range of `access` is divided
    /// evenly among the objects, and `work` gets a chunk's indexes and its share of each.
    pub fn run_chunks<A: Access>(
        self,
        count: usize,
        chunk: usize,
        access: A,
        work: impl for<'job> Fn(Range<usize>, A::View<'job>) + Send + Sync + 'a,
    ) -> Result<Handle, Error> {
        if chunk == 0 {
            return Err(Cause::EmptyChunk.into());
        }
        let (schedule, node, spans) = self.admit(access, count, Role::Job)?;
        let run_chunk = move |index: usize| {
            let objects = index * chunk..count.min((index * chunk).saturating_add(chunk));
            // SAFETY: as in `run`. `split` passes each index once, so the ranges of objects are
            // disjoint and within `count`, and so are the chunks' shares of a divided span. Only a
            // span that is read can be undivided.
            work(objects.clone(), unsafe { A::view(&spans, objects) });
        };
        schedule.works.add(node, Box::new(move || split(0..count.div_ceil(chunk), &run_chunk)));
        Ok(schedule.handle(node))
    }

    /// Checks `access`, divides it into `parts`, and adds the job to the schedule. The caller must
    /// then store the closure for the node that is returned.
    #[inline]
    fn admit<A: Access>(
        self,
        access: A,
        parts: usize,
        role: Role,
    ) -> Result<(&'s mut Schedule<'a>, NodeId, A::Spans), Error> {
        let mut claims = core::mem::take(&mut self.schedule.claims);
        claims.clear();
        let spans = access.bind(&self.schedule.shared, parts, &mut claims)?;
        let (schedule, node) = self.place(role, &claims)?;
        schedule.claims = claims;
        Ok((schedule, node, spans))
    }

    /// Adds the job's node and edges, and records its claims. After an error the node is gone
    /// again.
    fn place(self, role: Role, claims: &[Claim]) -> Result<(&'s mut Schedule<'a>, NodeId), Error> {
        let Self { schedule, name, group, after, before } = self;
        let group = group.map(|group| schedule.own(group)).transpose()?;
        after.iter().chain(&before).try_for_each(|handle| schedule.own(*handle).map(drop))?;
        let earlier = after.iter().map(|handle| handle.exit).chain(group.map(|group| group.entry));
        let later = before.iter().map(|handle| handle.entry).chain(group.map(|group| group.exit));
        later.clone().try_for_each(|node| schedule.require_pending(node))?;

        let node = schedule.graph.add(name, role, group.map(|group| group.entry));
        earlier.for_each(|earlier| schedule.graph.link(earlier, node));
        // The edge to a group's end cannot close a cycle through its start or its own jobs, since
        // those precede the end already.
        let is_sibling = |handle: &Handle| {
            let other = &schedule.graph.nodes[handle.exit];
            other.role != Role::GroupEnd && other.group == group.map(|group| group.entry)
        };
        let cycle = if before.is_empty() && after.iter().all(is_sibling) {
            None
        } else {
            later.clone().find(|later| schedule.graph.precedes(*later, node))
        };
        let checked = match cycle {
            Some(later) => Err(schedule.graph.cycle(later, node)),
            None => {
                later.for_each(|later| schedule.graph.link(node, later));
                schedule.claim(node, claims)
            }
        };
        checked.inspect_err(|_| schedule.graph.remove_last())?;
        Ok((schedule, node))
    }
}
