//! What was found, as a report's stubs.

use super::routes::Via;
use super::{Part, Room, Undefined};
use crate::arch::{self, Choice, Reference};
use crate::cpu::Cpu;
use crate::error::printable;
use crate::format::Kind;
use crate::libc::Routine;
use crate::record::{Class, Content, Operation, Shape};
use crate::report::{Edit, References, State, Stub};

impl Part<'_> {
    fn stub(&self, shape: Shape, state: State, function: Option<&[u8]>) -> Stub {
        Stub {
            edit: match shape.class {
                _ if shape.operation == Operation::User => Edit::With,
                Class::Site => Edit::Site,
                Class::Body => Edit::Body,
                Class::Defined => Edit::Define,
            },
            operation: shape.operation,
            size: shape.size.map(usize::from),
            name: None,
            state,
            level: None,
            sequence: None,
            room: 0,
            member: self.name.clone(),
            symbol: function.map(printable),
            section: None,
            address: None,
            offset: None,
            references: None,
            source: None,
            assembly: None,
            proof: None,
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
            Content::Donated => stub.donated("a donor's function".into()),
            _ => stub,
        }
    }

    pub(crate) fn describe_undefined(&self, undefined: &Undefined<'_>) -> Stub {
        let mut references = References::default();
        for relocation in &undefined.relocations {
            *match arch::of(self.unit.arch).classify(self.bytes, relocation) {
                Reference::Call => &mut references.calls,
                Reference::GotCall => &mut references.got_calls,
                Reference::TailJump => &mut references.tail_jumps,
                Reference::AddressLoad => &mut references.address_loads,
                Reference::DataPointer => &mut references.data_pointers,
                Reference::Continuation => continue,
            } += 1;
        }
        let stub = self.stub(undefined.shape, State::Undefined, Some(undefined.name.as_bytes()));
        Stub {
            edit: if undefined.routine.is_some() { Edit::Libc } else { stub.edit },
            name: stub.symbol.clone().filter(|_| stub.operation == Operation::User),
            references: (self.unit.kind == Kind::Object).then_some(references),
            ..stub
        }
    }

    /// Describes a routine of a linked file. Its calls are not counted, only where they lead.
    pub(crate) fn describe_routine(&self, routine: Routine) -> (Stub, &'static str) {
        let way = match self
            .routes
            .iter()
            .find(|route| route.routine == routine)
            .map(|route| route.via)
        {
            Some(Via::Entry { is_plt: false, .. }) => "in place of musl's",
            Some(Via::Resolver { .. }) => "through glibc's IFUNC slots",
            _ => "through the PLT and GOT",
        };
        let stub = self.stub(routine.shape(), State::Undefined, Some(routine.name().as_bytes()));
        (Stub { edit: Edit::Libc, ..stub }, way)
    }
}

impl Stub {
    pub(crate) fn holding(self, choice: &Choice, level: Cpu) -> Self {
        Self {
            state: if choice.declines { State::Declines } else { State::Patched },
            level: Some(level),
            sequence: Some(choice.description.clone()),
            ..self
        }
    }

    pub(crate) fn donated(self, description: String) -> Self {
        Self { edit: Edit::With, state: State::Patched, sequence: Some(description), ..self }
    }
}
