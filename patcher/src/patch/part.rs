//! What the find phase knows of one object or linked image, and how that appears in a report.

use super::edits::libc::routine::Routine;
use crate::arch::survey::needs_of_room;
use crate::arch::{Choice, RECORD_LEN};
use crate::format::contents::Located;
use crate::model::cpu::Cpu;
use crate::model::error::printable;
use crate::model::linkage::Relocation;
use crate::model::record::{Class, Content, Operation, Record, Shape, stored_len};
use crate::model::report::{Edit, State, Stub};

/// An object or linked image that has stubs.
pub(crate) struct Part<'a> {
    pub located: Located<'a>,
    pub rooms: Vec<Room<'a>>,
    pub undefined: Vec<Undefined<'a>>,
    /// The index of each symbol that an earlier patch defined, and its name without the level.
    pub defined: Vec<(usize, &'a str)>,
    /// How a linked file reaches libc's routines.
    pub routes: Vec<Route>,
    pub is_sanitized: bool,
}

/// Whether a symbol is one that only code with a sanitizer for memory accesses has.
pub(super) fn starts_a_sanitizer(name: &[u8]) -> bool {
    [&b"__asan_init"[..], b"__hwasan_init", b"__msan_init", b"__tsan_init"].contains(&name)
}

impl<'a> std::ops::Deref for Part<'a> {
    type Target = Located<'a>;

    fn deref(&self) -> &Located<'a> {
        &self.located
    }
}

/// A site or a body.
pub(crate) struct Room<'a> {
    pub record: Record,
    /// The name of a user's stub.
    pub name: Option<&'a str>,
    pub offset: usize,
    pub address: u64,
    pub section: Option<&'a [u8]>,
    pub function: Option<&'a [u8]>,
    pub is_comdat: bool,
    /// The alignment that survives linking: `address` modulo `align` does not change.
    pub align: u64,
}

impl Room<'_> {
    /// The offset, from the room's start, of the code after its record and name.
    pub(crate) fn fallback_offset(&self) -> usize {
        usize::from(self.record.room) + RECORD_LEN + self.name.map_or(0, stored_len)
    }

    /// Returns the name that a donor's function must have to replace this stub.
    pub(crate) fn stub_name(&self) -> Option<String> {
        self.name.map(String::from).or_else(|| self.record.shape.symbol())
    }
}

/// A stub symbol without a body.
pub(crate) struct Undefined<'a> {
    pub symbol: usize,
    pub name: &'a str,
    pub shape: Shape,
    pub routine: Option<&'static Routine>,
    pub relocations: Vec<Relocation>,
}

/// One way in which a linked file reaches a routine of libc.
pub(crate) struct Route {
    pub routine: &'static Routine,
    pub via: RouteKind,
    /// The offset of the code, or of the relocation's own entry.
    pub offset: usize,
    /// The address of the code, or of the slot that the relocation fills.
    pub address: u64,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RouteKind {
    /// A PLT stub's jump.
    Plt,
    /// The start of musl's own routine, which is `len` bytes long.
    Entry { len: usize },
    /// A dynamic relocation that stores the routine's address.
    Pointer,
    /// A dynamic relocation that stores what a resolver returns: glibc's IFUNC.
    Resolver,
}

impl Part<'_> {
    /// Returns a report entry with only the fields that every kind of stub has.
    pub(super) fn stub(&self, shape: Shape, state: State, function: Option<&[u8]>) -> Stub {
        Stub {
            edit: if shape.operation == Operation::User {
                Edit::With
            } else {
                match shape.class {
                    Class::Site => Edit::Site,
                    Class::Body => Edit::Body,
                    Class::Defined => Edit::Define,
                }
            },
            operation: shape.operation,
            size: shape.size.map(usize::from),
            name: None,
            state,
            level: None,
            extensions: Vec::new(),
            sequence: None,
            room: 0,
            member: self.name.clone(),
            symbol: function.map(printable),
            section: None,
            address: None,
            offset: None,
            references: None,
            source: None,
            proof: None,
            listing: None,
        }
    }

    /// Describes a room as if it held none of rawbuf's own sequences.
    pub(crate) fn describe_room(&self, room: &Room<'_>) -> Stub {
        let stub = Stub {
            name: room.name.map(|name| printable(name.as_bytes())),
            room: room.record.room.into(),
            section: room.section.map(printable),
            address: Some(room.address),
            offset: Some((self.start + room.offset) as u64),
            ..self.stub(room.record.shape, State::Unpatched, room.function)
        };
        match room.record.content {
            Content::Donated => self.describe_donated(
                stub,
                room.record.shape,
                self.code_of(room),
                "a donor's function",
            ),
            _ => stub,
        }
    }

    /// Returns the bytes of a room, without its record.
    pub(super) fn code_of(&self, room: &Room<'_>) -> &[u8] {
        &self.bytes[room.offset..][..room.record.room.into()]
    }

    /// Returns `stub`, updated to say that it holds donors' functions as `room`, and what those need.
    pub(super) fn describe_donated(
        &self,
        stub: Stub,
        shape: Shape,
        room: &[u8],
        words: &str,
    ) -> Stub {
        let (level, extensions) = needs_of_room(self.unit.arch, room, shape.has_guard).ok().unzip();
        Stub {
            edit: Edit::With,
            state: State::Patched,
            sequence: Some(words.into()),
            level,
            extensions: extensions.into_iter().flatten().collect(),
            ..stub
        }
    }
}

impl Stub {
    /// Returns this entry, updated to say that the stub holds one of rawbuf's sequences.
    pub(crate) fn holding(self, choice: &Choice, level: Cpu) -> Self {
        Self {
            state: if choice.declines { State::Declines } else { State::Patched },
            level: Some(level),
            extensions: Vec::new(),
            sequence: Some(choice.description.clone()),
            ..self
        }
    }
}
