//! The payload of a site record, as docs/site-record.md specifies it, and the stub symbols' names.

use std::fmt;

use super::cpu::Cpu;
use super::error::{ErrorKind, Refusal};

pub(crate) const MAGIC: [u8; 3] = [b'r', b'b', 0xf5];

/// A room without a guard is version 1, and one with a guard version 2.
const NEWEST_VERSION: u8 = 2;

/// The initial value of a guard. On first use it is replaced by the code of the CPU's level.
pub(crate) const GUARD_UNSET: u8 = 0;

/// The guard of an `x86-64-v4` CPU that keeps its clock under 64-byte moves.
pub(crate) const GUARD_FULL_WIDTH: u8 = 5;

/// The offset, from the guard, of a byte that is not 0 if `rep stosb` makes long fills faster.
pub(crate) const STRING_HINT_OFFSET: u8 = 1;

/// The bytes of a guarded room that are kept for choosing among donors: the tests of the guard at its
/// start, and the detection of the CPU at its end.
pub(crate) const DISPATCH_ROOM: usize = 320;

/// The offset of the first donor in a room that chooses among them.
pub(crate) const FIRST_DONOR: usize = 64;

/// The longest name of a user's stub.
pub(crate) const LONGEST_NAME: usize = 255;

/// The largest `N` of `rawbuf_copy_N`.
const LARGEST_SIZED_SYMBOL: u16 = 4096;

/// What a stub does.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Operation {
    /// As `memcpy`.
    Copy,
    /// As `memmove`.
    Move,
    /// As `memset`.
    Fill,
    /// A copy with non-temporal stores, fenced.
    StreamCopy,
    /// A fill with non-temporal stores, fenced.
    StreamFill,
    /// A copy of whole, aligned cache lines in rising order, for a batch. Its caller fences.
    StreamLines,
    /// As `memcmp`.
    Compare,
    /// As `strlen`.
    Length,
    /// As `memchr`.
    Find,
    /// Tells the program which level it was patched for, or which is in use.
    Level,
    /// Whatever the user's own function does.
    User,
}

/// How a room is entered and left, and which registers it may change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Class {
    /// Inline in its caller.
    Site,
    /// A function, with a working fallback after the record.
    Body,
    /// A function that the patcher added, which has no fallback.
    Defined,
}

/// The bytes that the name of a user's stub takes after the record: a terminator, and whole words.
pub(crate) fn stored_len(name: &str) -> usize {
    (name.len() + 1).next_multiple_of(4)
}

/// The registers that arguments come in, and those that must be kept.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Convention {
    /// System V on x86-64, and what all systems share of AAPCS64.
    Standard,
    Win64,
}

/// What a room holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Content {
    Unpatched,
    Level(Cpu),
    /// A function from a donor object.
    Donated,
}

/// Everything that decides a stub's sequence, except the level.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Shape {
    pub class: Class,
    pub convention: Convention,
    pub operation: Operation,
    /// `None` for a run-time length.
    pub size: Option<u16>,
    /// Whether the room is entered with the address of a guard in a register.
    pub has_guard: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Record {
    pub shape: Shape,
    pub room: u16,
    pub content: Content,
}

const OPERATIONS: [(u32, Operation); 11] = [
    (1, Operation::Copy),
    (2, Operation::Move),
    (3, Operation::Fill),
    (4, Operation::StreamCopy),
    (5, Operation::StreamFill),
    (6, Operation::Level),
    (7, Operation::User),
    (8, Operation::StreamLines),
    (9, Operation::Compare),
    (10, Operation::Length),
    (11, Operation::Find),
];

const CLASSES: [(u32, (Class, Convention)); 6] = [
    (1, (Class::Site, Convention::Standard)),
    (2, (Class::Body, Convention::Standard)),
    (3, (Class::Defined, Convention::Standard)),
    (9, (Class::Site, Convention::Win64)),
    (10, (Class::Body, Convention::Win64)),
    (11, (Class::Defined, Convention::Win64)),
];

const LEVELS: [(u32, Content); 7] = [
    (0, Content::Unpatched),
    (1, Content::Level(Cpu::X86_64)),
    (2, Content::Level(Cpu::X86_64V2)),
    (3, Content::Level(Cpu::X86_64V3)),
    (4, Content::Level(Cpu::X86_64V4)),
    (8, Content::Level(Cpu::Armv8A)),
    (15, Content::Donated),
];

fn code_of<T: PartialEq>(table: &[(u32, T)], value: T) -> u32 {
    table.iter().find(|entry| entry.1 == value).expect("every recorded value has a code").0
}

fn value_of<T: Copy>(table: &[(u32, T)], code: u32, field: &str) -> Result<T, Refusal> {
    let entry = table.iter().find(|entry| entry.0 == code);
    entry.map(|entry| entry.1).ok_or_else(|| newer(format!("has the unknown {field} {code}")))
}

fn newer(problem: String) -> Refusal {
    Refusal::new(ErrorKind::NewerRecord, format!("the stub's record {problem}; update rawbuf"))
}

pub(crate) fn level_code(level: Cpu) -> u32 {
    code_of(&LEVELS, Content::Level(level))
}

/// Returns the words with their checksum in the upper half of the last one.
fn with_checksum([identity, extent, role]: [u32; 3]) -> [u32; 3] {
    let role = role & 0xffff;
    let mixed = identity
        .wrapping_mul(0x2c1b_3c6d)
        .wrapping_add(extent.wrapping_mul(0x297a_2d39))
        .wrapping_add(role.wrapping_mul(0x1b87_3593));
    [identity, extent, role | mixed & 0xffff_0000]
}

impl Record {
    pub(crate) fn words(self) -> [u32; 3] {
        with_checksum([
            u32::from_le_bytes([MAGIC[0], MAGIC[1], MAGIC[2], 1 + u8::from(self.shape.has_guard)]),
            u32::from(self.shape.size.unwrap_or(0)) | u32::from(self.room) << 16,
            code_of(&OPERATIONS, self.shape.operation)
                | code_of(&CLASSES, (self.shape.class, self.shape.convention)) << 8
                | code_of(&LEVELS, self.content) << 12,
        ])
    }

    /// Decodes a record. Returns `None` if the magic or the checksum is wrong, and an error if the
    /// record comes from a newer release.
    pub(crate) fn parse(words: [u32; 3]) -> Option<Result<Self, Refusal>> {
        (words[0].to_le_bytes().starts_with(&MAGIC) && with_checksum(words) == words)
            .then(|| Self::parse_fields(words))
    }

    fn parse_fields([identity, extent, role]: [u32; 3]) -> Result<Self, Refusal> {
        let version = identity >> 24;
        if !(1..=NEWEST_VERSION.into()).contains(&version) {
            return Err(newer(format!(
                "has format version {version}, and this patcher reads 1 to {NEWEST_VERSION}"
            )));
        }
        let (class, convention) = value_of(&CLASSES, role >> 8 & 0xf, "class")?;
        let shape = Shape {
            class,
            convention,
            operation: value_of(&OPERATIONS, role & 0xff, "operation")?,
            size: Some(extent as u16).filter(|size| *size != 0),
            has_guard: version == 2,
        };
        let content = value_of(&LEVELS, role >> 12 & 0xf, "level")?;
        let can_hold = match content {
            Content::Unpatched => true,
            Content::Level(_) => shape.operation != Operation::User,
            Content::Donated => class != Class::Site,
        };
        if !shape.is_known() || !can_hold {
            return Err(newer(format!("asks for a {shape} in a form that is unknown here")));
        }
        Ok(Self { shape, room: (extent >> 16) as u16, content })
    }
}

impl Shape {
    /// Whether the instruction before the room takes the guard's address.
    pub(crate) fn has_prologue(self) -> bool {
        self.has_guard && self.class != Class::Site
    }

    /// Whether the record format allows this combination of class, operation and size.
    fn is_known(self) -> bool {
        if self.operation.scans() {
            return (self.class, self.convention, self.size)
                == (Class::Defined, Convention::Standard, None);
        }
        match (self.class, self.operation) {
            (Class::Site, Operation::Copy | Operation::Fill)
            | (Class::Defined, Operation::Copy) => true,
            (Class::Site, Operation::Level) => self.size.is_none(),
            (Class::Body, Operation::Level) => self.size.is_none() && self.has_guard,
            (Class::Body, Operation::StreamLines) => self.size.is_none(),
            (Class::Site, _) | (_, Operation::Level | Operation::StreamLines) => false,
            (Class::Body, Operation::Move | Operation::Fill)
                if self.convention == Convention::Standard =>
            {
                true
            }
            (Class::Body | Class::Defined, _) => self.size.is_none(),
        }
    }

    /// The stub symbol that this body stands for: the reverse of [`Self::of_symbol`].
    pub(crate) fn symbol(self) -> Option<String> {
        if matches!(self.operation, Operation::Level | Operation::StreamLines)
            || self.operation.scans()
        {
            return None;
        }
        let operation = self.operation.name().replace('-', "_");
        match (self.class, self.size) {
            (Class::Site, _) | (Class::Body, Some(_)) => None,
            (_, None) => Some(format!("rawbuf_{operation}")),
            (_, Some(size)) => Some(format!("rawbuf_{operation}_{size}")),
        }
    }

    /// The body that a symbol such as `rawbuf_copy_192` stands for.
    pub(crate) fn of_symbol(name: &str, convention: Convention) -> Option<Self> {
        let (operation, size) = match name.strip_prefix("rawbuf_")? {
            "copy" => (Operation::Copy, None),
            "move" => (Operation::Move, None),
            "fill" => (Operation::Fill, None),
            "stream_copy" => (Operation::StreamCopy, None),
            "stream_fill" => (Operation::StreamFill, None),
            other => {
                let digits = other.strip_prefix("copy_")?;
                let size: u16 = digits.parse().ok()?;
                let in_range = (1..=LARGEST_SIZED_SYMBOL).contains(&size);
                (in_range && size.to_string() == digits).then_some((Operation::Copy, Some(size)))?
            }
        };
        Some(Self { class: Class::Defined, convention, operation, size, has_guard: false })
    }
}

impl Operation {
    /// The name that reports use, such as `stream-copy`.
    pub fn name(self) -> &'static str {
        match self {
            Self::Copy => "copy",
            Self::Move => "move",
            Self::Fill => "fill",
            Self::StreamCopy => "stream-copy",
            Self::StreamFill => "stream-fill",
            Self::Level => "level",
            Self::User => "user",
            Self::StreamLines => "stream-lines",
            Self::Compare => "compare",
            Self::Length => "length",
            Self::Find => "find",
        }
    }

    /// Whether the operation bypasses the cache and fences before it returns. `StreamLines` does
    /// not count, since its caller fences.
    pub(crate) fn streams(self) -> bool {
        matches!(self, Self::StreamCopy | Self::StreamFill)
    }

    /// Returns the number that the destination's address and the length are multiples of.
    pub(crate) fn granule(self) -> u64 {
        if self == Self::StreamLines { 64 } else { 1 }
    }

    /// Whether the operation only reads, up to the first byte that ends it.
    pub(crate) fn scans(self) -> bool {
        matches!(self, Self::Compare | Self::Length | Self::Find)
    }

    pub(crate) fn fills(self) -> bool {
        matches!(self, Self::Fill | Self::StreamFill)
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.operation == Operation::User {
            "user's stub"
        } else {
            self.operation.name()
        })?;
        self.size.map_or(Ok(()), |size| write!(f, " of {size} bytes"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const EXAMPLE: Record = Record {
        shape: Shape {
            class: Class::Site,
            convention: Convention::Win64,
            operation: Operation::Copy,
            size: Some(192),
            has_guard: true,
        },
        room: 80,
        content: Content::Unpatched,
    };

    #[test]
    fn every_level_round_trips() {
        for (_, content) in LEVELS {
            let shape = Shape { class: Class::Defined, ..EXAMPLE.shape };
            let record = Record { content, shape, ..EXAMPLE };
            assert_eq!(Record::parse(record.words()).unwrap().unwrap(), record);
        }
    }

    #[test]
    fn a_flipped_bit_is_no_record() {
        for bit in 0..96 {
            let mut words = EXAMPLE.words();
            words[bit / 32] ^= 1 << (bit % 32);
            assert!(Record::parse(words).is_none(), "bit {bit}");
        }
    }

    #[test]
    fn only_exact_names_are_stub_symbols() {
        let shape = |name: &str| Shape::of_symbol(name, Convention::Standard);
        for name in ["rawbuf_copy_4096", "rawbuf_stream_fill"] {
            assert_eq!(shape(name).unwrap().symbol().unwrap(), name);
        }
        for name in ["copy_0", "copy_4097", "copy_016", "copy_+16", "copy_", "copy_file", "move_8"]
        {
            assert_eq!(shape(&format!("rawbuf_{name}")), None, "{name}");
        }
    }
}
