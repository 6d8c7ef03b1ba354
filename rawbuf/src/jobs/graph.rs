//! What waits for what. A group is two nodes, with its members between them. There is never a cycle.

use alloc::borrow::Cow;
use alloc::collections::{BTreeMap, VecDeque};
use alloc::string::String;
use alloc::vec::Vec;

use super::error::{Cause, Error};

pub(super) type NodeId = usize;
/// Most lists here are this short, and an allocation for each would cost as much as all the rest.
pub(super) type Few<T> = smallvec::SmallVec<[T; 2]>;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Job,
    /// It runs on the calling thread.
    HeldJob,
    Combination,
    GroupStart,
    GroupEnd,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum State {
    Pending,
    Done,
    /// It panicked, or was left out because something before it did.
    Failed,
}

/// Whatever precedes a node that is not pending is not pending either.
pub(super) struct Node {
    pub name: Cow<'static, str>,
    pub role: Role,
    pub state: State,
    /// The start of the group around it.
    pub group: Option<NodeId>,
    pub earlier: Few<NodeId>,
    pub later: Few<NodeId>,
    /// The last search that reached it going forwards, and the last going backwards.
    marks: [u64; 2],
}

impl Node {
    pub(super) fn is_pending(&self) -> bool {
        self.state == State::Pending
    }

    pub(super) fn has_failed(&self) -> bool {
        self.state == State::Failed
    }
}

/// One direction of a search.
#[derive(Default)]
struct Search {
    mark: u64,
    frontier: Vec<NodeId>,
}

#[derive(Default)]
pub(super) struct Graph {
    pub nodes: Vec<Node>,
    searches: [Search; 2],
    /// The node whose ancestors the backward search has marked, while no edge has changed.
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
        });
        self.nodes.len() - 1
    }

    pub(super) fn link(&mut self, earlier: NodeId, later: NodeId) {
        self.nodes[earlier].later.push(later);
        self.nodes[later].earlier.push(earlier);
        self.searched_from = None;
    }

    /// Undoes the last `add`, and the links to it, which must be the last that were made.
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
        search.frontier.push(node);
        self.nodes[node].marks[direction] = search.mark;
    }

    /// Whether there is a path, perhaps empty, from `first` to `then`.
    ///
    /// It searches from both ends, always where that costs less, so a path through a large group
    /// takes a few steps. What is learnt about `then` is kept for the next question about it.
    pub(super) fn precedes(&mut self, first: NodeId, then: NodeId) -> bool {
        const FORWARD: usize = 0;
        const BACKWARD: usize = 1;
        if self.searched_from.replace(then) != Some(then) {
            self.start_search(BACKWARD, then);
        }
        if self.nodes[first].marks[BACKWARD] == self.searches[BACKWARD].mark {
            return true;
        }
        self.start_search(FORWARD, first);
        let (Self { nodes, searches, .. }, mut spent, mut has_met) = (self, [0; 2], false);
        while let [Some(&ahead), Some(&behind)] =
            searches.each_ref().map(|search| search.frontier.last())
            && !has_met
        {
            let costs = [
                spent[FORWARD] + nodes[ahead].later.len(),
                spent[BACKWARD] + nodes[behind].earlier.len(),
            ];
            let (direction, node) = if costs[FORWARD] < costs[BACKWARD] {
                (FORWARD, ahead)
            } else {
                (BACKWARD, behind)
            };
            searches[direction].frontier.pop();
            for index in 0..costs[direction] - spent[direction] {
                let next = if direction == FORWARD {
                    nodes[node].later[index]
                } else {
                    nodes[node].earlier[index]
                };
                let marks = &mut nodes[next].marks;
                has_met |= marks[1 - direction] == searches[1 - direction].mark;
                if core::mem::replace(&mut marks[direction], searches[direction].mark)
                    != searches[direction].mark
                {
                    searches[direction].frontier.push(next);
                }
            }
            spent[direction] = costs[direction];
        }
        if has_met
            && core::mem::replace(&mut nodes[first].marks[BACKWARD], searches[BACKWARD].mark)
                != searches[BACKWARD].mark
        {
            searches[BACKWARD].frontier.push(first);
        }
        has_met
    }

    /// The error for an edge from `last` back to `first`, which precedes it.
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
                self.nodes[node]
                    .group
                    .filter(|_| self.nodes[node].role == Role::GroupEnd)
                    .unwrap_or(node)
            })
            .collect();
        members.dedup();
        if members.len() > 1 && members.first() == members.last() {
            members.pop();
        }
        Cause::Cycle { members: members.into_iter().map(|node| self.name(node)).collect() }.into()
    }

    /// `last` and what precedes it, as far as they are pending.
    pub(super) fn pending_up_to(&mut self, last: NodeId) -> Vec<NodeId> {
        self.start_search(0, last);
        let (mut found, Search { mark, frontier }) = (Vec::new(), &mut self.searches[0]);
        while let Some(node) = frontier.pop() {
            if self.nodes[node].is_pending() {
                found.push(node);
                for index in 0..self.nodes[node].earlier.len() {
                    let earlier = self.nodes[node].earlier[index];
                    frontier.extend(
                        (core::mem::replace(&mut self.nodes[earlier].marks[0], *mark) != *mark)
                            .then_some(earlier),
                    );
                }
            }
        }
        found
    }
}
