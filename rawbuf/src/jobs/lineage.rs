//! Shortcuts across long chains of a graph.
//!
//! Each node takes its deepest predecessor as its *parent*, which makes a forest of some of the
//! graph's edges. An ancestor in that forest precedes the node, and is found in logarithmic time.
//!
//! Only the newest node ever takes a parent. So a parent is older than its child, a node's lineage
//! is final before it has a child, and `Graph::remove_last` removes no parent.

use super::graph::{Graph, NodeId};

/// A node's place in the forest. A root is its own parent.
#[derive(Clone, Copy)]
pub(super) struct Lineage {
    depth: usize,
    parent: NodeId,
    /// A farther ancestor. The distances form a skew-binary list, as in Myers's random-access stack.
    jump: NodeId,
    /// The nearest ancestor that is a root or has several predecessors.
    pub junction: NodeId,
}

impl Lineage {
    pub(super) fn root(node: NodeId) -> Self {
        Self { depth: 0, parent: node, jump: node, junction: node }
    }
}

impl Graph {
    /// Takes account of a new edge.
    pub(super) fn extend_lineage(&mut self, earlier: NodeId, later: NodeId) {
        let of = |node: NodeId| self.nodes[node].lineage;
        let parent = of(earlier);
        if later + 1 != self.nodes.len() || parent.depth < of(later).depth {
            return;
        }
        let far = of(parent.jump);
        let are_even = parent.depth - far.depth == far.depth - of(far.jump).depth;
        let is_junction = self.nodes[earlier].earlier.len() != 1;
        self.nodes[later].lineage = Lineage {
            depth: parent.depth + 1,
            parent: earlier,
            jump: if are_even { far.jump } else { earlier },
            junction: if is_junction { earlier } else { parent.junction },
        };
    }

    /// Returns whether `ancestor` is `node`, or lies on its way to the root.
    pub(super) fn is_ancestor(&self, ancestor: NodeId, mut node: NodeId) -> bool {
        let depth = |node: NodeId| self.nodes[node].lineage.depth;
        while depth(node) > depth(ancestor) {
            let Lineage { parent, jump, .. } = self.nodes[node].lineage;
            node = if depth(jump) >= depth(ancestor) { jump } else { parent };
        }
        node == ancestor
    }
}
