//! The routines of libc that can be replaced. To support another, add it to [`ROUTINES`], and its
//! known builds to `fingerprints.rs`.

use crate::model::record::{Class, Convention, Operation, Shape};

#[derive(PartialEq, Eq)]
pub(crate) struct Routine {
    /// The routine's symbol, by which it is recognised in a file that has symbols.
    pub name: &'static str,
    /// The name of the kernel that replaces the routine, before the level is appended.
    pub kernel_name: &'static str,
    /// The operation decides the routine's signature, and the sequence that replaces it.
    pub operation: Operation,
}

const fn routine(name: &'static str, kernel_name: &'static str, operation: Operation) -> Routine {
    Routine { name, kernel_name, operation }
}

/// A routine's place in this list is stored in patched files, so new ones go last.
static ROUTINES: [Routine; 7] = [
    // glibc's `memcpy` copies overlapping ranges correctly, and programs have come to rely on that.
    routine("memcpy", "rawbuf_memcpy", Operation::Move),
    routine("memmove", "rawbuf_memmove", Operation::Move),
    routine("memset", "rawbuf_memset", Operation::Fill),
    routine("memcmp", "rawbuf_memcmp", Operation::Compare),
    // musl's `bcmp` answers as `memcmp` does, and a program can tell.
    routine("bcmp", "rawbuf_bcmp", Operation::Compare),
    routine("strlen", "rawbuf_strlen", Operation::Length),
    routine("memchr", "rawbuf_memchr", Operation::Find),
];

impl Routine {
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        ROUTINES.iter()
    }

    pub(crate) fn named(name: &[u8]) -> Option<&'static Self> {
        Self::all().find(|routine| routine.name.as_bytes() == name)
    }

    /// The number that stands for the routine in a table of routes.
    pub(crate) fn code(&self) -> u32 {
        Self::all().position(|routine| routine == self).expect("every routine is listed") as u32
    }

    /// Whether the kernel is meant for every libc. glibc's scans are as fast as the kernels, so those
    /// are replaced only where the libc is known to be musl.
    pub(crate) fn is_for_any_libc(&self) -> bool {
        !self.operation.scans()
    }

    /// Returns `memcpy`, `memmove` or `memset`.
    pub(crate) fn for_any_libc(name: &[u8]) -> Option<&'static Self> {
        Self::named(name).filter(|routine| routine.is_for_any_libc())
    }

    /// Whether an added symbol, without its level, is a routine's kernel or one of its thunks.
    pub(crate) fn is_added(name: &str) -> bool {
        let kernel = name
            .trim_end_matches(|character: char| character.is_ascii_digit())
            .trim_end_matches('_');
        Self::all().any(|routine| routine.kernel_name == kernel)
    }

    /// Returns the shape of the routine's kernel.
    pub(crate) fn shape(&self) -> Shape {
        Shape {
            class: Class::Defined,
            convention: Convention::Standard,
            operation: self.operation,
            size: None,
            has_guard: false,
        }
    }

    /// The shape of a thunk: a body that does one length itself, and passes any other on to the kernel.
    pub(crate) fn thunk(&self, size: u16) -> Shape {
        Shape { class: Class::Body, size: Some(size), ..self.shape() }
    }
}
