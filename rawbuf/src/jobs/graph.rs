//! The dependency graph of a schedule.
//!
//! An edge from `a` to `b` makes `b` wait for `a`, and `a` *precedes* `b` if a path leads from `a`
//! to `b`. A job or a combination is one node. A group is a start node and an end node, with its
//! members between them. A node is *pending* until a call of `execute::run` that includes it ends.
//!
//! # Invariants
//!
//! Jobs get `&mut` slices without a lock. `conflicts.rs` admits a job only if each job that it
//! conflicts with precedes it, follows it, or is no longer pending. The invariants below make that
//! enough: two such jobs never run at once, and the second sees what the first wrote.
//!
//! 1. **There is no cycle.** A node on a cycle would never become ready, and `execute::run` would
//!    mark it done without running it. `Schedule::order` and `Job::place` ask [`Graph::precedes`]
//!    before they add an edge that could close a cycle. Other edges cannot: they lead into a new
//!    node that has no successor, or put new nodes between a group's start and end, which are
//!    ordered already.
//! 2. **A path between admitted nodes is never removed**, so an order that was checked once still
//!    holds when the jobs run. Only [`Graph::remove_last`] removes edges, and `Job::place` calls it
//!    only for the job that it has just added and refused.
//! 3. **No pending node precedes a node that is not pending.** So a search for work or for
//!    conflicts may stop at a node that is not pending. An edge leads only into a new node or one
//!    that `Schedule::require_pending` has accepted, and a run includes every pending predecessor
//!    of its nodes: `complete` takes them from [`Graph::pending_up_to`], and `finish` takes all.
//! 4. **[`Graph::precedes`] is exact.** A false yes would admit a data race, and a false no a
//!    cycle. Each search has a new mark, so older marks never count. The backward search is reused
//!    only while no edge changes: `link` and `remove_last` clear `searched_from`. The shortcuts of
//!    `lineage.rs` follow real edges and only add to the search, so they cause neither.
//! 5. **A job starts at most once, after all its predecessors have ended.** `execute::run` counts
//!    the edges from pending nodes into each node. `Run::perform` counts down with `AcqRel` after a
//!    job has returned or unwound, and only the thread that reaches zero passes the node on. The
//!    closure is taken out of its slot before it is called.
//! 6. **Jobs run only inside `execute::run`, and a node that is not pending never runs.** That
//!    function borrows the graph exclusively, and rayon's scope waits for every job before it
//!    returns or unwinds. So the graph never changes during a run, two runs never overlap, and no
//!    job outlives the borrows of the schedule. If a run unwinds, its counts and states are stale,
//!    and `Works::is_running` makes every later run panic before it starts a job.

use alloc::borrow::Cow;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;

use super::error::{Cause, Error};
use super::handle::NodeId;
use super::lineage::{Lineage, is_ancestor};

const FORWARD: usize = 0;

const BACKWARD: usize = 1;

/// A list that holds two items inline. Most lists here are that short, and an allocation for each
/// would cost as much as the rest of scheduling.
pub(super) type Few<T> = smallvec::SmallVec<[T; 2]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Job,
    /// A job from `run_here`, which is held back for the thread that calls `complete` or `finish`.
    HeldJob,
    Combination,
    GroupStart,
    GroupEnd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Pending,
    Done,
    /// The job panicked, or the node was skipped because a job that precedes it panicked.
    Failed,
}

/// A job, a combination, or one end of a group.
pub(super) struct Node {
    pub name: Cow<'static, str>,
    pub role: Role,
    pub state: State,
    /// The start node of the innermost group that contains this node. For the end of a group, that
    /// is the start of the same group.
    pub group: Option<NodeId>,
    /// The direct predecessors, once for each edge.
    pub earlier: Few<NodeId>,
    /// The direct successors, once for each edge.
    pub later: Few<NodeId>,
    /// The marks of the last forward search and the last backward search that reached this node.
    marks: [u64; 2],
    pub lineage: Lineage,
}

impl Node {
    pub(super) fn is_pending(&self) -> bool {
        self.state == State::Pending
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state == State::Failed
    }
}

/// The state of a search in one direction: its mark, and the marked nodes whose edges it has yet to
/// follow.
#[derive(Default)]
struct Search {
    mark: u64,
    frontier: VecDeque<NodeId>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    searches: [Search; 2],
    /// The node at which the backward search started, or `None` if an edge has changed since.
    searched_from: Option<NodeId>,
}

impl Graph {
    #[inline]
    pub(super) fn add(
        &mut self,
        name: Cow<'static, str>,
        role: Role,
        group: Option<NodeId>,
    ) -> NodeId {
        self.nodes.push(Node {
            name,
            role,
            state: State::Pending,
            group,
            earlier: Few::new(),
            later: Few::new(),
            marks: [0; 2],
            lineage: Lineage::root(self.nodes.len()),
        });
        self.nodes.len() - 1
    }

    pub(super) fn link(&mut self, earlier: NodeId, later: NodeId) {
        self.nodes[earlier].later.push(later);
        self.nodes[later].earlier.push(earlier);
        if later + 1 == self.nodes.len() {
            let of = |node: NodeId| self.nodes[node].lineage;
            let is_junction = self.nodes[earlier].earlier.len() != 1;
            self.nodes[later].lineage = of(later).below(earlier, is_junction, of);
        }
        self.searched_from = None;
    }

    /// Removes the newest node and its edges, which must be the newest edges of the graph.
    pub(super) fn remove_last(&mut self) {
        let node = self.nodes.pop().expect("a node was added");
        node.earlier.iter().for_each(|earlier| _ = self.nodes[*earlier].later.pop());
        node.later.iter().for_each(|later| _ = self.nodes[*later].earlier.pop());
        self.searched_from = None;
    }

    pub(super) fn name(&self, node: NodeId) -> String {
        self.nodes[node].name.clone().into()
    }

    fn start_search(&mut self, direction: usize, node: NodeId) {
        let search = &mut self.searches[direction];
        search.mark += 1;
        search.frontier.clear();
        search.frontier.push_back(node);
        self.nodes[node].marks[direction] = search.mark;
    }

    /// Adds `node` to the search in this direction, and returns whether the other has reached it.
    fn reach(&mut self, direction: usize, node: NodeId) -> bool {
        let (marks, search) = (&mut self.nodes[node].marks, &mut self.searches[direction]);
        if core::mem::replace(&mut marks[direction], search.mark) != search.mark {
            search.frontier.push_back(node);
        }
        marks[1 - direction] == self.searches[1 - direction].mark
    }

    /// Returns whether a path leads from `first` to `then`. A node precedes itself.
    ///
    /// The search runs from both ends and always extends the side that will have followed fewer
    /// edges, so a path through a large group takes a few steps. It crosses long chains by their
    /// lineage. The backward search is kept for the next call with the same `then`.
    pub(super) fn precedes(&mut self, first: NodeId, then: NodeId) -> bool {
        if self.searched_from.replace(then) != Some(then) {
            self.start_search(BACKWARD, then);
        }
        if self.nodes[first].marks[BACKWARD] == self.searches[BACKWARD].mark {
            return true;
        }
        self.start_search(FORWARD, first);
        let (mut spent, mut has_met) = ([0; 2], false);
        while let [Some(&ahead), Some(&behind)] =
            self.searches.each_ref().map(|search| search.frontier.front())
            && !has_met
        {
            let edges = [self.nodes[ahead].later.len(), self.nodes[behind].earlier.len()];
            let of = |node: NodeId| self.nodes[node].lineage;
            if is_ancestor(ahead, then, of) || is_ancestor(first, behind, of) {
                has_met = true;
            } else if spent[FORWARD] + edges[FORWARD] < spent[BACKWARD] + edges[BACKWARD] {
                self.searches[FORWARD].frontier.pop_front();
                for index in 0..edges[FORWARD] {
                    has_met |= self.reach(FORWARD, self.nodes[ahead].later[index]);
                }
                spent[FORWARD] += edges[FORWARD];
            } else {
                self.searches[BACKWARD].frontier.pop_front();
                has_met |= self.reach(BACKWARD, self.nodes[behind].lineage.junction);
                for index in 0..edges[BACKWARD] {
                    has_met |= self.reach(BACKWARD, self.nodes[behind].earlier[index]);
                }
                spent[BACKWARD] += edges[BACKWARD];
            }
        }
        if has_met {
            self.reach(BACKWARD, first);
        }
        has_met
    }

    /// Returns the error that names the cycle which an edge from `last` to `first` would close.
    /// `first` must precede `last`.
    pub(super) fn cycle(&self, first: NodeId, last: NodeId) -> Error {
        let (mut next_on_path, mut pending) =
            (BTreeMap::from([(last, None)]), VecDeque::from([last]));
        while let Some(node) = pending.pop_front() {
            for &earlier in &self.nodes[node].earlier {
                next_on_path
                    .entry(earlier)
                    .or_insert_with(|| (pending.push_back(earlier), Some(node)).1);
            }
        }
        let path = core::iter::successors(Some(first), |node| next_on_path[node]);
        let named = path.filter(|node| self.nodes[*node].role != Role::Combination);
        let mut members: Vec<_> = named
            .map(|node| {
                let Node { role, group, .. } = self.nodes[node];
                if role == Role::GroupEnd { group.unwrap_or(node) } else { node }
            })
            .collect();
        members.dedup();
        if members.len() > 1 && members.first() == members.last() {
            members.pop();
        }
        Cause::Cycle { members: members.into_iter().map(|node| self.name(node)).collect() }.into()
    }

    /// Returns the pending nodes among `last` and all the nodes that precede it.
    pub(super) fn pending_up_to(&mut self, last: NodeId) -> Vec<NodeId> {
        self.start_search(FORWARD, last);
        let (mut found, Search { mark, frontier }) = (Vec::new(), &mut self.searches[FORWARD]);
        while let Some(node) = frontier.pop_back() {
            if self.nodes[node].is_pending() {
                found.push(node);
                for index in 0..self.nodes[node].earlier.len() {
                    let earlier = self.nodes[node].earlier[index];
                    frontier.extend(
                        (core::mem::replace(&mut self.nodes[earlier].marks[FORWARD], *mark)
                            != *mark)
                            .then_some(earlier),
                    );
                }
            }
        }
        found
    }
}

#[cfg(test)]
mod tests {
    use alloc::vec;

    use super::*;

    const LEN: usize = 600;

    fn add(graph: &mut Graph, after: &[NodeId]) -> NodeId {
        let node = graph.add("".into(), Role::Job, None);
        after.iter().for_each(|earlier| graph.link(*earlier, node));
        node
    }

    /// Adds writers in one of five shapes, and returns them with a node that follows them all.
    fn writers(graph: &mut Graph, shape: usize) -> (Vec<NodeId>, NodeId) {
        let (start, mut writers) = (add(graph, &[]), Vec::new());
        let end = add(graph, &[start]);
        for index in 0..LEN {
            let back = |steps| index.checked_sub(steps).map_or(start, |index| writers[index]);
            let writer = match shape {
                0 => add(graph, &[start]),
                1 => add(graph, &[back(1)]),
                2 => add(graph, &[back(3)]),
                3 => add(graph, &[back(1), start]),
                _ => {
                    let sides = [(); 2].map(|()| add(graph, &[back(1)]));
                    add(graph, &sides)
                }
            };
            writers.push(writer);
        }
        if shape == 0 || shape == 3 {
            // They are the members of a group.
            writers.iter().for_each(|writer| graph.link(*writer, end));
            return (writers, end);
        }
        let last = add(graph, &writers[LEN - 3..]);
        (writers, last)
    }

    #[test]
    fn a_search_across_a_long_graph_visits_few_nodes() {
        for (shape, readers) in (0..5).flat_map(|shape| (0..4).map(move |readers| (shape, readers)))
        {
            let mut graph = Graph::default();
            let (writers, barrier) = writers(&mut graph, shape);
            let mut last = [barrier; 2];
            for (index, writer) in writers.into_iter().enumerate() {
                let after = [vec![barrier], vec![last[1]], vec![last[0]], vec![last[1], barrier]];
                let reader = add(&mut graph, &after[readers]);
                last = [last[1], reader];
                assert!(graph.precedes(writer, reader));
                let marks = graph.searches.each_ref().map(|search| search.mark);
                let is_visited = |node: &&Node| (0..2).any(|side| node.marks[side] == marks[side]);
                let visited = graph.nodes.iter().filter(is_visited).count();
                assert!(
                    visited < 40,
                    "{visited} nodes for reader {index} of shapes {shape} and {readers}"
                );
                assert!(!graph.precedes(reader, writer));
            }
        }
    }
}
