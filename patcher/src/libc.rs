//! The libc edit: `memcpy`, `memmove` and `memset` as stubs, in code that never heard of rawbuf.
//!
//! In an object they are undefined symbols, and the define edit does the work. In a linked file,
//! `find::routes` learns how they are reached, and `apply::libc` leads every route into an added segment.

use crate::record::{Class, Convention, Operation, Shape};

/// Past this size a thunk saves nothing.
pub(crate) const LARGEST_THUNK: u16 = 512;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Routine {
    Memcpy,
    Memmove,
    Memset,
}

impl Routine {
    pub(crate) const ALL: [Self; 3] = [Self::Memcpy, Self::Memmove, Self::Memset];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Memcpy => "memcpy",
            Self::Memmove => "memmove",
            Self::Memset => "memset",
        }
    }

    pub(crate) fn named(name: &[u8]) -> Option<Self> {
        Self::ALL.into_iter().find(|routine| routine.name().as_bytes() == name)
    }

    /// What its kernel is called, before the level is added.
    pub(crate) fn kernel_name(self) -> &'static str {
        match self {
            Self::Memcpy => "rawbuf_memcpy",
            Self::Memmove => "rawbuf_memmove",
            Self::Memset => "rawbuf_memset",
        }
    }

    /// Whether an added symbol, without its level, is a routine's kernel or one of its thunks.
    pub(crate) fn is_added(name: &str) -> bool {
        let kernel = name
            .trim_end_matches(|character: char| character.is_ascii_digit())
            .trim_end_matches('_');
        Self::ALL.iter().any(|routine| routine.kernel_name() == kernel)
    }

    /// `memcpy` gets a move's promise: glibc's keeps it, and programs have come to rely on that.
    pub(crate) fn shape(self) -> Shape {
        let operation = if self == Self::Memset { Operation::Fill } else { Operation::Move };
        Shape {
            class: Class::Defined,
            convention: Convention::Standard,
            operation,
            size: None,
            has_guard: false,
        }
    }

    /// A body that does one length itself, and passes any other on to the kernel.
    pub(crate) fn thunk(self, size: u16) -> Shape {
        Shape { class: Class::Body, size: Some(size), ..self.shape() }
    }
}
