//! Errors that say what was asked and what was there.

use core::fmt;

/// Why an operation was refused. A refused operation has changed no byte, unless it wrote from an
/// iterator of unknown length, which shows only at its end that it does not fit.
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
    /// The bytes are not a valid value of the type, such as 2 for a `bool`, or an integer does not fit its format.
    InvalidValue,
    /// An alignment is not a power of two.
    InvalidAlignment,
    /// The memory could not be allocated.
    AllocationFailed,
    /// An address is not aligned for a view, an atomic access or a native array.
    Misaligned,
    /// Ranges, items or rows that are written overlap each other.
    Overlap,
    /// The bytes are not a whole number of elements, or two lengths differ.
    SizeMismatch,
    /// The buffer does not own its memory, or maps a file.
    NotResizable,
    /// A pointer is null where there should be data.
    NullPointer,
    /// A string has no terminator within its bound, contains one, or is not valid in its encoding.
    InvalidString,
    /// The operating system refused to map, lock, protect or flush memory.
    Io,
    /// An upload ring has no room now, and will have once its earlier frames are released.
    Full,
    /// The other end of a ring or of frames has been dropped.
    Closed,
    /// A slot's item has been removed from its array.
    Removed,
    /// Any other argument that cannot be used, such as a fence that is less than an earlier one.
    InvalidArgument,
}

/// What a refused operation tried to do. It supplies the verb of the error message.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "mmap"), allow(dead_code))]
pub(crate) enum AccessKind {
    Read,
    Write,
    Fill,
    View,
    Swap,
    Skip,
    Map,
}

#[derive(Clone, Debug, PartialEq, Eq)]
#[allow(dead_code, reason = "some causes arise only with a feature")]
pub(crate) enum Cause {
    OutOfBounds {
        access: AccessKind,
        offset: usize,
        count: usize,
        size: usize,
        capacity: usize,
    },
    ReversedRange {
        access: AccessKind,
        start: usize,
        end: usize,
    },
    InvalidValue {
        offset: usize,
        type_name: &'static str,
    },
    InvalidAlignment {
        align: usize,
    },
    AllocationFailed {
        len: usize,
        align: usize,
    },
    StridedOutOfBounds {
        access: AccessKind,
        offset: usize,
        count: usize,
        size: usize,
        stride: usize,
        capacity: usize,
    },
    IndexOutOfBounds {
        access: AccessKind,
        index: usize,
        count: usize,
        len: usize,
    },
    TooLarge {
        count: usize,
        size: usize,
    },
    AlignmentOverflow {
        value: usize,
        align: usize,
    },
    Misaligned {
        offset: usize,
        address: usize,
        align: usize,
    },
    StrideTooSmall {
        stride: usize,
        size: usize,
    },
    SwapOverlap {
        first: usize,
        second: usize,
        len: usize,
    },
    PartialElement {
        len: usize,
        size: usize,
    },
    NotResizable {
        len: usize,
        reason: &'static str,
    },
    NullArray {
        count: usize,
    },
    NullElement {
        index: usize,
    },
    NullString,
    NullValue {
        type_name: &'static str,
    },
    NativeCount {
        name: &'static str,
        count: i64,
    },
    Closed {
        panicked: bool,
    },
    RecordTooLarge {
        payload: usize,
        most: usize,
        capacity: usize,
    },
    CountOutOfRange {
        what: &'static str,
        count: usize,
        least: usize,
        most: usize,
    },
    FieldOverlap {
        offset: usize,
        size: usize,
        stride: usize,
    },
    RingFull {
        needed: usize,
        available: usize,
        capacity: usize,
    },
    FrameTooLarge {
        needed: usize,
        frame: usize,
        capacity: usize,
    },
    DeviceLimit {
        needed: u64,
        limit: u64,
        name: &'static str,
    },
    Removed {
        index: u32,
    },
    OutsidePart {
        index: u32,
        start: u32,
        end: u32,
    },
    Unequal {
        count: usize,
        what: &'static str,
        other: usize,
        other_what: &'static str,
    },
    // A reason is a thin pointer, so that every `Result` stays as small as it is.
    CannotFill {
        name: &'static str,
        format: &'static str,
        len: u8,
        reason: &'static &'static str,
    },
    CannotConvert {
        from: &'static str,
        to: &'static str,
        reason: &'static &'static str,
    },
    Unsupported(&'static str),
    OutOfRange {
        name: &'static str,
        index: usize,
        value: i64,
        least: i64,
        most: u32,
    },
    PartialValue {
        count: usize,
        len: usize,
        format: &'static str,
    },
    UnequalArrays {
        name: &'static str,
        count: usize,
        earlier: usize,
    },
    ShortPage {
        asked: usize,
        usable: usize,
    },
    UnalignedOffset {
        offset: usize,
        align: usize,
    },
    SlotTooSmall {
        size: usize,
        slot: usize,
    },
    FenceOrder {
        fence: u64,
        last: u64,
    },
    ForeignParameter {
        offset: usize,
    },
    Unterminated {
        bound: usize,
    },
    InteriorNul {
        at: usize,
    },
    InvalidText {
        encoding: &'static str,
        at: usize,
    },
    #[cfg(feature = "mmap")]
    Os {
        action: &'static str,
        len: usize,
        kind: std::io::ErrorKind,
        code: Option<i32>,
    },
}

/// The bytes from the start of the first of `count` items to the end of the last.
#[inline(always)]
pub(crate) fn span(count: usize, size: usize, stride: usize) -> Option<usize> {
    match count.checked_sub(1) {
        Some(steps) => steps.checked_mul(stride)?.checked_add(size),
        None => Some(0),
    }
}

impl Error {
    #[cold]
    #[inline]
    pub(crate) fn new(cause: Cause) -> Self {
        Self { cause }
    }

    #[cfg(feature = "mmap")]
    pub(crate) fn os(action: &'static str, len: usize, error: std::io::Error) -> Self {
        Self::new(Cause::Os { action, len, kind: error.kind(), code: error.raw_os_error() })
    }

    #[cfg(feature = "mmap")]
    pub(crate) fn is_denied(&self) -> bool {
        matches!(self.cause, Cause::Os { kind: std::io::ErrorKind::PermissionDenied, .. })
    }

    /// The category of this error.
    pub fn kind(&self) -> ErrorKind {
        match self.cause {
            Cause::OutOfBounds { .. }
            | Cause::StridedOutOfBounds { .. }
            | Cause::IndexOutOfBounds { .. }
            | Cause::TooLarge { .. }
            | Cause::AlignmentOverflow { .. } => ErrorKind::OutOfBounds,
            Cause::ReversedRange { .. } => ErrorKind::ReversedRange,
            Cause::InvalidValue { .. } => ErrorKind::InvalidValue,
            Cause::InvalidAlignment { .. } => ErrorKind::InvalidAlignment,
            Cause::AllocationFailed { .. } => ErrorKind::AllocationFailed,
            Cause::Misaligned { .. } | Cause::UnalignedOffset { .. } => ErrorKind::Misaligned,
            Cause::StrideTooSmall { .. } | Cause::SwapOverlap { .. } => ErrorKind::Overlap,
            Cause::PartialElement { .. }
            | Cause::Unequal { .. }
            | Cause::PartialValue { .. }
            | Cause::UnequalArrays { .. } => ErrorKind::SizeMismatch,
            Cause::CannotFill { .. } | Cause::CannotConvert { .. } | Cause::Unsupported(_) => {
                ErrorKind::InvalidArgument
            }
            Cause::OutOfRange { .. } | Cause::NativeCount { .. } => ErrorKind::InvalidValue,
            Cause::NotResizable { .. } => ErrorKind::NotResizable,
            Cause::FrameTooLarge { .. } | Cause::DeviceLimit { .. } | Cause::OutsidePart { .. } => {
                ErrorKind::OutOfBounds
            }
            Cause::Removed { .. } => ErrorKind::Removed,
            Cause::RingFull { .. } => ErrorKind::Full,
            Cause::Closed { .. } => ErrorKind::Closed,
            Cause::RecordTooLarge { .. } | Cause::ShortPage { .. } | Cause::SlotTooSmall { .. } => {
                ErrorKind::OutOfBounds
            }
            Cause::CountOutOfRange { .. } => ErrorKind::InvalidArgument,
            Cause::FieldOverlap { .. } => ErrorKind::Overlap,
            Cause::FenceOrder { .. } | Cause::ForeignParameter { .. } => ErrorKind::InvalidArgument,
            Cause::NullArray { .. }
            | Cause::NullElement { .. }
            | Cause::NullString
            | Cause::NullValue { .. } => ErrorKind::NullPointer,
            Cause::Unterminated { .. } | Cause::InteriorNul { .. } | Cause::InvalidText { .. } => {
                ErrorKind::InvalidString
            }
            #[cfg(feature = "mmap")]
            Cause::Os { kind: std::io::ErrorKind::OutOfMemory, .. } => ErrorKind::AllocationFailed,
            #[cfg(feature = "mmap")]
            Cause::Os { .. } => ErrorKind::Io,
        }
    }

    /// Where the refused access starts: a byte offset, or an index for an access by element.
    pub fn offset(&self) -> Option<usize> {
        match self.cause {
            Cause::OutOfBounds { offset, .. }
            | Cause::StridedOutOfBounds { offset, .. }
            | Cause::IndexOutOfBounds { index: offset, .. }
            | Cause::ReversedRange { start: offset, .. }
            | Cause::Misaligned { offset, .. }
            | Cause::UnalignedOffset { offset, .. }
            | Cause::InvalidValue { offset, .. } => Some(offset),
            _ => None,
        }
    }

    /// How much was asked for, in the unit of [`offset`](Self::offset), if that fits a `usize`.
    pub fn requested(&self) -> Option<usize> {
        match self.cause {
            Cause::OutOfBounds { count, size, .. } => count.checked_mul(size),
            Cause::StridedOutOfBounds { count, size, stride, .. } => span(count, size, stride),
            Cause::AllocationFailed { len, .. } | Cause::IndexOutOfBounds { count: len, .. } => {
                Some(len)
            }
            _ => None,
        }
    }

    /// How much the buffer holds, in the same unit, if the access was out of bounds.
    pub fn capacity(&self) -> Option<usize> {
        match self.cause {
            Cause::OutOfBounds { capacity, .. }
            | Cause::StridedOutOfBounds { capacity, .. }
            | Cause::IndexOutOfBounds { len: capacity, .. } => Some(capacity),
            _ => None,
        }
    }
}

impl fmt::Display for AccessKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Fill => "fill",
            Self::View => "view",
            Self::Swap => "swap",
            Self::Skip => "skip",
            Self::Map => "map",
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
                let holder = if access == AccessKind::Map { "file" } else { "buffer" };
                write!(f, " at offset {offset}: the {holder} holds {capacity}")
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
            Cause::StridedOutOfBounds { access, offset, count, size, stride, capacity } => write!(
                f,
                "cannot {access} {count} items of {size} bytes, {stride} apart, at offset {offset}: \
                 the buffer holds {capacity}"
            ),
            Cause::IndexOutOfBounds { access, index, count, len } => {
                let plural = if count == 1 { "" } else { "s" };
                write!(
                    f,
                    "cannot {access} {count} element{plural} at index {index}: there are {len}"
                )
            }
            Cause::TooLarge { count, size } => {
                write!(f, "{count} items of {size} bytes are more than memory can hold")
            }
            Cause::AlignmentOverflow { value, align } => {
                write!(f, "cannot round {value} up to a multiple of {align}: it overflows")
            }
            Cause::Misaligned { offset, address, align } => write!(
                f,
                "offset {offset} is at address {address:#x}, which is not aligned to {align}"
            ),
            Cause::StrideTooSmall { stride, size } => write!(
                f,
                "cannot write items of {size} bytes only {stride} apart: they would overlap"
            ),
            Cause::SwapOverlap { first, second, len } => {
                write!(f, "cannot swap {len} bytes at offsets {first} and {second}: they overlap")
            }
            Cause::PartialElement { len, size } => {
                write!(f, "{len} bytes are not a whole number of {size}-byte elements")
            }
            Cause::NotResizable { len, reason } => {
                write!(f, "cannot resize the buffer to {len} bytes: {reason}")
            }
            Cause::NullArray { count } => {
                write!(f, "the pointer is null, and the count is {count}, not 0")
            }
            Cause::NullElement { index } => write!(f, "the pointer at index {index} is null"),
            Cause::FrameTooLarge { needed, capacity, .. } if needed > capacity => {
                write!(f, "cannot push {needed} bytes: the whole ring holds {capacity}")
            }
            Cause::FrameTooLarge { needed, frame, capacity } => write!(
                f,
                "cannot push {needed} bytes in one piece beside the {frame} of this frame: the ring holds {capacity}, \
                 and waiting cannot help; give it room for the largest frame and the largest push again"
            ),
            Cause::DeviceLimit { needed, limit, name } => {
                write!(
                    f,
                    "cannot have a buffer of {needed} bytes: the device's `{name}` is {limit}"
                )
            }
            Cause::Removed { index } => write!(f, "the item at index {index} has been removed"),
            Cause::OutsidePart { index, start, end } => {
                write!(f, "cannot set the item at index {index}: this part has {start}..{end}")
            }
            Cause::Unequal { count, what, other, other_what } => {
                write!(f, "there are {count} {what} for {other} {other_what}")
            }
            Cause::CannotFill { name, format, len, reason } => {
                let plural = if len == 1 { "" } else { "s" };
                write!(
                    f,
                    "cannot convert between `{name}`, which is {format}, and values of {len} component{plural}: {reason}"
                )
            }
            Cause::CannotConvert { from, to, reason } => {
                write!(f, "cannot convert {from} to {to}: {reason}")
            }
            Cause::Unsupported(reason) => f.write_str(reason),
            Cause::OutOfRange { name, index, value, least, most } => {
                write!(f, "`{name}` has {value} at index {index}, where only {least} to {most} fit")
            }
            Cause::PartialValue { count, len, format } => {
                write!(f, "{count} floats are not a whole number of {format}, which has {len}")
            }
            Cause::UnequalArrays { name, count, earlier } => {
                write!(
                    f,
                    "the array for `{name}` has {count} values, and an earlier one has {earlier}"
                )
            }
            Cause::RingFull { needed, available, capacity } => write!(
                f,
                "the ring has no {needed} bytes in one piece: {available} of {capacity} are free until a frame is released"
            ),
            Cause::ShortPage { asked, usable } => {
                write!(f, "a page of {asked} bytes was asked for, and the new one has {usable}")
            }
            Cause::UnalignedOffset { offset, align } => {
                write!(f, "cannot bind or copy at offset {offset}: it is not a multiple of {align}")
            }
            Cause::SlotTooSmall { size, slot } => {
                write!(f, "cannot write items of {size} bytes: each reserved slot holds {slot}")
            }
            Cause::FenceOrder { fence, last } => {
                write!(f, "the fence {fence} is less than the last frame's, {last}")
            }
            Cause::ForeignParameter { offset } => {
                write!(f, "the parameter at offset {offset} was found in another layout")
            }
            Cause::Closed { panicked: false } => f.write_str("the other end has been dropped"),
            Cause::Closed { panicked: true } => f.write_str("the other end's thread has panicked"),
            Cause::RecordTooLarge { payload, most, capacity } => write!(
                f,
                "a record of this command and {payload} bytes can never fit: the ring holds {capacity}, with a payload of up to {most}"
            ),
            Cause::CountOutOfRange { what, count, least, most } => {
                write!(f, "cannot have {count} {what}: there may be {least} to {most}")
            }
            Cause::FieldOverlap { offset, size, stride } => write!(
                f,
                "the field of {size} bytes at offset {offset} overlaps another, or passes the stride of {stride}"
            ),
            Cause::NullString => f.write_str("the pointer to the string is null"),
            Cause::NullValue { type_name } => write!(f, "the pointer to a `{type_name}` is null"),
            Cause::NativeCount { name, count } => write!(f, "the count `{name}` cannot be {count}"),
            Cause::Unterminated { bound } => {
                write!(f, "the string has no terminator in its first {bound} units")
            }
            Cause::InteriorNul { at } => {
                write!(f, "the text has a NUL at byte {at}, which would end it early")
            }
            Cause::InvalidText { encoding, at } => {
                write!(f, "the string is not valid {encoding} at unit {at}")
            }
            #[cfg(feature = "mmap")]
            Cause::Os { action, len, kind, code } => {
                let reason = code.map_or(kind.into(), std::io::Error::from_raw_os_error);
                write!(f, "cannot {action} {len} bytes: {reason}")
            }
        }
    }
}

impl core::error::Error for Error {}

#[cfg(feature = "std")]
impl From<Error> for std::io::Error {
    fn from(error: Error) -> Self {
        use std::io::ErrorKind as Io;
        let kind = match (&error.cause, error.kind()) {
            #[cfg(feature = "mmap")]
            (Cause::Os { kind, .. }, _) => *kind,
            (Cause::OutOfBounds { access: AccessKind::Read, .. }, _) => Io::UnexpectedEof,
            (Cause::OutOfBounds { access: AccessKind::Write, .. }, _) => Io::WriteZero,
            (_, ErrorKind::InvalidValue | ErrorKind::InvalidString) => Io::InvalidData,
            (_, ErrorKind::Closed) => Io::BrokenPipe,
            (_, ErrorKind::AllocationFailed) => Io::OutOfMemory,
            _ => Io::InvalidInput,
        };
        Self::new(kind, error)
    }
}
