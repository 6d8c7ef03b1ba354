//! Errors that say what was asked and what was there.

use core::fmt;

/// Why an operation was refused. A refused operation has changed no byte.
///
/// The message carries the numbers: `cannot write 16 bytes at offset 250: the buffer holds 256`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    cause: Cause,
}

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The access does not lie within the buffer.
    OutOfBounds,
    /// A range ends before it starts.
    ReversedRange,
    /// The bytes are not a valid value of the type, such as 2 for a `bool`.
    InvalidValue,
    /// An alignment is not a power of two.
    InvalidAlignment,
    /// The memory could not be allocated.
    AllocationFailed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Access {
    Read,
    Write,
    Fill,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "std"), allow(dead_code))]
pub(crate) enum Cause {
    OutOfBounds { access: Access, offset: usize, count: usize, size: usize, capacity: usize },
    ReversedRange { access: Access, start: usize, end: usize },
    InvalidValue { offset: usize, type_name: &'static str },
    InvalidAlignment { align: usize },
    AllocationFailed { len: usize, align: usize },
}

impl Error {
    #[cold]
    #[inline]
    pub(crate) fn new(cause: Cause) -> Self {
        Self { cause }
    }

    /// The category of this error.
    pub fn kind(&self) -> ErrorKind {
        match self.cause {
            Cause::OutOfBounds { .. } => ErrorKind::OutOfBounds,
            Cause::ReversedRange { .. } => ErrorKind::ReversedRange,
            Cause::InvalidValue { .. } => ErrorKind::InvalidValue,
            Cause::InvalidAlignment { .. } => ErrorKind::InvalidAlignment,
            Cause::AllocationFailed { .. } => ErrorKind::AllocationFailed,
        }
    }

    /// The byte offset of the refused access, if the error is about one.
    pub fn offset(&self) -> Option<usize> {
        match self.cause {
            Cause::OutOfBounds { offset, .. }
            | Cause::ReversedRange { start: offset, .. }
            | Cause::InvalidValue { offset, .. } => Some(offset),
            _ => None,
        }
    }

    /// The number of bytes asked for, if the error has one that fits a `usize`.
    pub fn requested(&self) -> Option<usize> {
        match self.cause {
            Cause::OutOfBounds { count, size, .. } => count.checked_mul(size),
            Cause::AllocationFailed { len, .. } => Some(len),
            _ => None,
        }
    }

    /// The number of bytes that the buffer holds, if the access was out of bounds.
    pub fn capacity(&self) -> Option<usize> {
        match self.cause {
            Cause::OutOfBounds { capacity, .. } => Some(capacity),
            _ => None,
        }
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Fill => "fill",
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.cause {
            Cause::OutOfBounds { access, offset, count, size, capacity } => {
                match count.checked_mul(size) {
                    Some(1) => write!(f, "cannot {access} 1 byte")?,
                    Some(len) => write!(f, "cannot {access} {len} bytes")?,
                    None => write!(f, "cannot {access} {count} items of {size} bytes")?,
                }
                write!(f, " at offset {offset}: the buffer holds {capacity}")
            }
            Cause::ReversedRange { access, start, end } => {
                write!(f, "cannot {access} the range {start}..{end}: it ends before it starts")
            }
            Cause::InvalidValue { offset, type_name } => {
                write!(f, "the bytes at offset {offset} are not a valid `{type_name}`")
            }
            Cause::InvalidAlignment { align } => {
                write!(f, "cannot align to {align}: an alignment is a power of two")
            }
            Cause::AllocationFailed { len, align } => {
                write!(f, "cannot allocate {len} bytes aligned to {align}")
            }
        }
    }
}

impl core::error::Error for Error {}
