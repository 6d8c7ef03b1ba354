//! Names for the nodes of a schedule.

pub(super) type NodeId = usize;

/// Stands for a job, a combination or a group: something to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Handle {
    pub(super) schedule: usize,
    pub(super) entry: NodeId,
    pub(super) exit: NodeId,
}

/// A named set of jobs and of other groups. It converts into the [`Handle`] of them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Group(pub(super) Handle);

impl From<Group> for Handle {
    fn from(group: Group) -> Self {
        group.0
    }
}
