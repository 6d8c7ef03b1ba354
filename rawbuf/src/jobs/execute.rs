//! Runs part of a graph.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;
use core::panic::AssertUnwindSafe;
use core::sync::atomic::Ordering::{AcqRel, Relaxed};
use core::sync::atomic::{AtomicBool, AtomicUsize};
use core::time::Duration;
use std::panic::catch_unwind;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, PoisonError};

use rayon_core::{Scope, Yield};

use super::graph::{Few, Graph, Node, Role, State};
use super::handle::NodeId;

type Work<'a> = Box<dyn FnOnce() + Send + 'a>;

type HeldWork<'a> = Box<dyn FnOnce() + 'a>;

/// The state of one node that the threads share during a run.
#[derive(Default)]
struct Task<'a> {
    work: Mutex<Option<Work<'a>>>,
    /// How many edges into this node come from nodes that have yet to end. It is 0 for a node
    /// outside the current run.
    waits_for: AtomicUsize,
    has_failed: AtomicBool,
}

/// The closures of the jobs that have not run.
#[derive(Default)]
pub(super) struct Works<'a> {
    tasks: Vec<Task<'a>>,
    held: BTreeMap<NodeId, HeldWork<'a>>,
    /// Whether a run has started and not ended. It stays set if rayon panics, as when it cannot
    /// start threads, because that leaves stale counts in `tasks`.
    is_running: bool,
}

impl<'a> Works<'a> {
    #[inline]
    pub(super) fn add(&mut self, node: NodeId, work: Work<'a>) {
        self.tasks.resize_with(node, Task::default);
        self.tasks.push(Task { work: Mutex::new(Some(work)), ..Task::default() });
    }

    pub(super) fn add_held(&mut self, node: NodeId, work: HeldWork<'a>) {
        self.held.insert(node, work);
    }
}

/// Calls `work` once for each index, in halves that idle threads take over.
pub(super) fn split(indexes: Range<usize>, work: &(impl Fn(usize) + Sync)) {
    let middle = indexes.start + indexes.len() / 2;
    match indexes.len() {
        0 => {}
        1 => work(indexes.start),
        _ => {
            _ = rayon_core::join(
                || split(indexes.start..middle, work),
                || split(middle..indexes.end, work),
            )
        }
    }
}

struct Run<'r, 'a> {
    nodes: &'r [Node],
    tasks: &'r [Task<'a>],
    /// Sends each held job to the calling thread once the job is ready.
    to_caller: Sender<NodeId>,
    first_panic: Mutex<Option<(NodeId, String)>>,
}

impl<'r> Run<'r, '_> {
    fn start<'s>(&'s self, scope: &Scope<'s>, ready: Few<NodeId>) {
        if !ready.is_empty() {
            scope.spawn(move |scope| {
                split(0..ready.len(), &|index| self.run_from(scope, ready[index]))
            });
        }
    }

    /// Runs `node`, continues with one of the nodes that become ready, and spawns the others. A
    /// held job is sent to the calling thread instead.
    fn run_from<'s>(&'s self, scope: &Scope<'s>, mut node: NodeId) {
        while self.nodes[node].role != Role::HeldJob {
            let work = self.tasks[node].work.lock().unwrap_or_else(PoisonError::into_inner).take();
            let mut ready = self.perform(node, work);
            let Some(next) = ready.pop() else { return };
            self.start(scope, ready);
            node = next;
        }
        self.to_caller.send(node).expect("the caller waits for every held job");
    }

    /// Runs the closure of `node`, or drops it if a predecessor has failed. Returns the successors
    /// that have become ready.
    fn perform(&self, node: NodeId, work: Option<impl FnOnce()>) -> Few<NodeId> {
        let has_failed = &self.tasks[node].has_failed;
        // The closure of a skipped job is dropped inside `catch_unwind`, since dropping may panic
        // too.
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            if let Some(work) = work
                && !has_failed.load(Relaxed)
            {
                work();
            }
        }));
        if let Err(payload) = outcome {
            has_failed.store(true, Relaxed);
            let text = payload
                .downcast_ref::<&str>()
                .copied()
                .or(payload.downcast_ref::<String>().map(String::as_str));
            let mut first = self.first_panic.lock().unwrap_or_else(PoisonError::into_inner);
            if first.as_ref().is_none_or(|first| node < first.0) {
                *first = Some((node, text.unwrap_or("no message").into()));
            }
            // Dropping the panic's payload may panic again.
            catch_unwind(AssertUnwindSafe(|| drop(payload))).unwrap_or_else(core::mem::forget);
        }
        let makes_ready = |later: &NodeId| {
            let task = &self.tasks[*later];
            if has_failed.load(Relaxed) {
                task.has_failed.store(true, Relaxed);
            }
            // The thread that counts down to zero acquires the writes of all the predecessors, and
            // passes them on with the node.
            task.waits_for.load(Relaxed) > 0 && task.waits_for.fetch_sub(1, AcqRel) == 1
        };
        self.nodes[node].later.iter().copied().filter(makes_ready).collect()
    }
}

/// Waits until a held job is ready, and returns it. A caller that belongs to the pool may be its
/// only thread, so it runs the pool's other work while it waits.
fn next_held(ready: &Receiver<NodeId>) -> NodeId {
    const POLL_INTERVAL: Duration = Duration::from_micros(100);
    loop {
        let received = ready.try_recv().ok().or_else(|| match rayon_core::yield_now() {
            None => ready.recv().ok(),
            Some(Yield::Idle) => ready.recv_timeout(POLL_INTERVAL).ok(),
            Some(Yield::Executed) => None,
        });
        if let Some(node) = received {
            return node;
        }
    }
}

/// Runs the nodes of `part`, which must all be pending and include their pending predecessors. If
/// jobs panic, returns the node and the message of the one that was scheduled first.
pub(super) fn run(
    graph: &mut Graph,
    works: &mut Works<'_>,
    part: &[NodeId],
) -> Option<(NodeId, String)> {
    let (Works { tasks, held, is_running }, nodes) = (works, &mut graph.nodes);
    assert!(!core::mem::replace(is_running, true), "an earlier run of this schedule broke off");
    tasks.resize_with(nodes.len(), Task::default);
    let (mut ready, mut held_count) = (Few::new(), 0);
    for &node in part {
        let earlier = nodes[node].earlier.iter().map(|earlier| &nodes[*earlier]);
        let waits_for = earlier.clone().filter(|earlier| earlier.is_pending()).count();
        *tasks[node].waits_for.get_mut() = waits_for;
        *tasks[node].has_failed.get_mut() = earlier.clone().any(Node::has_failed);
        ready.extend((waits_for == 0).then_some(node));
        held_count += usize::from(nodes[node].role == Role::HeldJob);
    }
    let (to_caller, held_ready) = mpsc::channel();
    let run = Run { nodes, tasks, to_caller, first_panic: Mutex::new(None) };
    rayon_core::in_place_scope(|scope| {
        run.start(scope, ready);
        for _ in 0..held_count {
            let node = next_held(&held_ready);
            run.start(scope, run.perform(node, held.remove(&node)));
        }
    });
    let first_panic = run.first_panic.into_inner().unwrap_or_else(PoisonError::into_inner);
    for &node in part {
        nodes[node].state =
            if *tasks[node].has_failed.get_mut() { State::Failed } else { State::Done };
    }
    *is_running = false;
    first_panic
}
