//! Shortcuts across long chains of a graph.
//!
//! Each node takes its deepest predecessor as its *parent*, which makes a forest of some of the
//! graph's edges. An ancestor in that forest precedes the node, and is found in logarithmic time.
//!
//! Only the newest node ever takes a parent. So a parent is older than its child, a node's lineage
//! is final before it has a child, and `Graph::remove_last` removes no parent.

use super::handle::NodeId;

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

    /// Returns the lineage of a child of `parent`, unless this one is deeper already. `of` gives any
    /// node's lineage.
    #[inline]
    pub(super) fn below(
        self,
        parent: NodeId,
        is_junction: bool,
        of: impl Fn(NodeId) -> Self,
    ) -> Self {
        let near = of(parent);
        if near.depth < self.depth {
            return self;
        }
        let far = of(near.jump);
        let are_even = near.depth - far.depth == far.depth - of(far.jump).depth;
        Self {
            depth: near.depth + 1,
            parent,
            jump: if are_even { far.jump } else { parent },
            junction: if is_junction { parent } else { near.junction },
        }
    }
}

/// Returns whether `ancestor` is `node`, or lies on its way to the root.
pub(super) fn is_ancestor(
    ancestor: NodeId,
    mut node: NodeId,
    of: impl Fn(NodeId) -> Lineage,
) -> bool {
    while of(node).depth > of(ancestor).depth {
        let Lineage { parent, jump, .. } = of(node);
        node = if of(jump).depth >= of(ancestor).depth { jump } else { parent };
    }
    node == ancestor
}
