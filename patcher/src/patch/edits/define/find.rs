//! Finds the undefined symbols that stand for stubs, and those that an earlier patch defined.

use super::END_PREFIX;
use crate::arch;
use crate::arch::Reference;
use crate::format::{Kind, Symbol};
use crate::model::error::Refusal;
use crate::model::record::{Class, Operation, Shape};
use crate::model::report::{Edit, Note, References, State, Stub};
use crate::patch::edits::donor::Donors;
use crate::patch::edits::libc::routine::Routine;
use crate::patch::part::{Part, Undefined};

impl<'a> Part<'a> {
    /// Records the part's stub symbols, and returns notes on names that look like stubs but are
    /// left alone. `is_own` tells whether another member of the archive defines a name.
    pub(in crate::patch) fn add_symbols(
        &mut self,
        donors: &Donors,
        is_own: &dyn Fn(&'a str) -> bool,
    ) -> Result<Vec<Note>, Refusal> {
        let mut notes = Vec::new();
        for symbol in std::mem::take(&mut self.located.unit.symbols) {
            let reason = if symbol.is_defined {
                self.add_defined(&symbol)
            } else if is_own(symbol.name) {
                None
            } else {
                self.add_undefined(&symbol, donors)
            };
            notes.extend(
                reason.map(|reason| Note::new(self.place(Some(symbol.name.as_bytes())), reason)),
            );
        }
        self.add_relocations()?;
        Ok(notes)
    }

    /// Records `symbol` if an earlier patch defined it. Returns the reason for a note if it is an
    /// ordinary function with a stub's name.
    fn add_defined(&mut self, symbol: &Symbol<'a>) -> Option<&'static str> {
        let is_stub_name = |name| Shape::of_symbol(name, self.unit.convention).is_some();
        if let Some((stub, level)) = symbol.name.split_once('.')
            && (is_stub_name(stub) || Routine::is_added(stub) || stub.starts_with(END_PREFIX))
            && self.unit.arch.levels().iter().any(|known| known.name() == level)
        {
            self.defined.push((symbol.index, stub));
            return None;
        }
        let is_ordinary = is_stub_name(symbol.name)
            && !self.rooms.iter().any(|room| room.name == Some(symbol.name));
        is_ordinary.then_some("it is an ordinary function, not a stub")
    }

    /// Records `symbol` if it needs a body. Returns the reason for a note if it is named like a
    /// fixed-size copy but has an invalid size.
    fn add_undefined(&mut self, symbol: &Symbol<'a>, donors: &Donors) -> Option<&'static str> {
        let (name, convention) = (symbol.name, self.unit.convention);
        let is_donated = donors.has(name.as_bytes());
        let routine = if is_donated { None } else { Routine::for_any_libc(name.as_bytes()) };
        let shape = if is_donated {
            Some(Shape {
                class: Class::Defined,
                convention,
                operation: Operation::User,
                size: None,
                has_guard: false,
            })
        } else if let Some(routine) = routine {
            // A linked file's libc routines are redirected through their routes instead.
            if self.unit.kind != Kind::Object {
                return None;
            }
            Some(routine.shape())
        } else {
            Shape::of_symbol(name, convention)
        };
        let Some(shape) = shape else {
            let is_sized =
                name.strip_prefix("rawbuf_copy_")?.bytes().all(|byte| byte.is_ascii_digit());
            return is_sized
                .then_some("the size in a stub's name is 1 to 4096, with no leading zero");
        };
        self.undefined.push(Undefined {
            symbol: symbol.index,
            name,
            shape,
            routine,
            relocations: Vec::new(),
        });
        None
    }

    /// Attaches to each undefined symbol of an object the relocations that refer to it.
    fn add_relocations(&mut self) -> Result<(), Refusal> {
        if self.undefined.is_empty() || self.unit.kind != Kind::Object {
            return Ok(());
        }
        let position = |undefined: &[Undefined<'_>], symbol| {
            undefined.binary_search_by_key(&symbol, |entry| entry.symbol)
        };
        for relocation in
            self.binary.relocations(|symbol| position(&self.undefined, symbol).is_ok())?
        {
            if let Ok(index) = position(&self.undefined, relocation.symbol) {
                self.undefined[index].relocations.push(relocation);
            }
        }
        Ok(())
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
            name: if stub.operation == Operation::User { stub.symbol.clone() } else { None },
            references: (self.unit.kind == Kind::Object).then_some(references),
            ..stub
        }
    }
}
