//! Why a job was refused, or failed.

use alloc::boxed::Box;
use alloc::string::String;
use alloc::vec::Vec;
use core::ops::Range;
use core::{fmt, slice};

use super::handle::Handle;

/// A job could not be scheduled, or has panicked.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error(Box<Cause>);

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// Two accesses overlap, one writes, and nothing orders them.
    Conflict,
    /// Something would have to wait for itself.
    Cycle,
    /// A job has panicked.
    Panicked,
    /// A range is reversed, or passes the end of its buffer.
    OutOfBounds,
    /// Anything else that cannot be scheduled, such as a handle of another schedule.
    InvalidArgument,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Cause {
    /// In `jobs` and `write`, the new job comes first. `dependency` is `None` if two claims of that
    /// one job conflict.
    Conflict {
        jobs: [String; 2],
        write: [bool; 2],
        buffer: String,
        bytes: Range<usize>,
        dependency: Option<Handle>,
    },
    Cycle {
        members: Vec<String>,
    },
    Panicked {
        job: String,
        message: String,
    },
    OutOfBounds {
        buffer: String,
        items: Range<usize>,
        len: usize,
    },
    Indivisible {
        buffer: String,
        len: usize,
        parts: usize,
    },
    EmptyChunk,
    Foreign {
        what: &'static str,
    },
    AlreadyRun {
        name: String,
    },
    TooDeep {
        most: usize,
    },
}

impl From<Cause> for Error {
    #[cold]
    fn from(cause: Cause) -> Self {
        Self(Box::new(cause))
    }
}

impl Error {
    /// The category of this error.
    pub fn kind(&self) -> ErrorKind {
        match *self.0 {
            Cause::Conflict { .. } => ErrorKind::Conflict,
            Cause::Cycle { .. } => ErrorKind::Cycle,
            Cause::Panicked { .. } => ErrorKind::Panicked,
            Cause::OutOfBounds { .. } => ErrorKind::OutOfBounds,
            _ => ErrorKind::InvalidArgument,
        }
    }

    /// The two jobs of a conflict, the new one first; a cycle's members, in order; or the job that panicked.
    pub fn names(&self) -> &[String] {
        match &*self.0 {
            Cause::Conflict { jobs, .. } => jobs,
            Cause::Cycle { members } => members,
            Cause::Panicked { job, .. } => slice::from_ref(job),
            _ => &[],
        }
    }

    /// For a conflict with another job: the job to schedule the new one after.
    pub fn dependency(&self) -> Option<Handle> {
        if let Cause::Conflict { dependency, .. } = *self.0 { dependency } else { None }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &*self.0 {
            Cause::Conflict { jobs: [job, other], write, buffer, bytes, dependency } => {
                let [does, other_does] =
                    write.map(|writes| if writes { "writes" } else { "reads" });
                write!(f, "{job:?} {does} bytes {bytes:?} of {buffer:?}, which ")?;
                match dependency {
                    Some(_) => {
                        write!(f, "{other:?} {other_does}; schedule {job:?} after {other:?}")
                    }
                    None => write!(f, "it also {other_does}; declare them once"),
                }
            }
            Cause::Cycle { members } => {
                f.write_str("there would be a cycle: ")?;
                members.iter().try_for_each(|member| write!(f, "{member:?}, then "))?;
                write!(f, "{:?} again", members.first().map_or("a combination", String::as_str))
            }
            Cause::Panicked { job, message } => {
                write!(f, "{job:?} panicked, so what depends on it was left out: {message}")
            }
            Cause::OutOfBounds { buffer, items, len } => {
                write!(f, "cannot access the items {items:?} of {buffer:?}: it holds {len}")
            }
            Cause::Indivisible { buffer, len, parts } => {
                write!(
                    f,
                    "cannot divide {len} items of {buffer:?} evenly among {parts} objects; a read may be `undivided`"
                )
            }
            Cause::EmptyChunk => f.write_str("a chunk has at least one object"),
            Cause::Foreign { what } => write!(f, "the {what} belongs to another schedule"),
            Cause::AlreadyRun { name } => {
                write!(f, "{name:?} has already been run, so nothing can go before it or into it")
            }
            Cause::TooDeep { most } => write!(f, "groups nest at most {most} deep"),
        }
    }
}

impl core::error::Error for Error {}
