//! Stubs that are found by their names.

use super::{Part, Wanted};
use crate::error::Refusal;
use crate::format::{Kind, Symbol};
use crate::libc::Routine;
use crate::linkage::Relocation;
use crate::record::{Class, Operation, Shape};
use crate::report::Note;

/// Starts the name of the symbol at the end of an added section.
pub(crate) const END_PREFIX: &str = "rawbuf_end_";

/// A stub symbol without a body.
pub(crate) struct Undefined<'a> {
    pub symbol: usize,
    pub name: &'a str,
    pub shape: Shape,
    pub routine: Option<Routine>,
    pub relocations: Vec<Relocation>,
}

impl<'a> Part<'a> {
    /// Gives notes on the names that look like stubs and are left alone. `is_own` tells whether
    /// another member of the archive defines a name.
    pub(super) fn add_symbols(
        &mut self,
        wanted: Wanted<'_>,
        is_own: &dyn Fn(&'a str) -> bool,
    ) -> Result<Vec<Note>, Refusal> {
        let mut notes = Vec::new();
        for symbol in std::mem::take(&mut self.located.unit.symbols) {
            let reason = if symbol.is_defined {
                self.add_defined(&symbol)
            } else if is_own(symbol.name) {
                None
            } else {
                self.add_undefined(&symbol, wanted)
            };
            notes.extend(
                reason.map(|reason| Note::new(self.place(Some(symbol.name.as_bytes())), reason)),
            );
        }
        self.add_relocations()?;
        Ok(notes)
    }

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

    fn add_undefined(&mut self, symbol: &Symbol<'a>, wanted: Wanted<'_>) -> Option<&'static str> {
        let (name, convention) = (symbol.name, self.unit.convention);
        let is_donated = wanted.donors.has(name.as_bytes());
        let routine = Routine::named(name.as_bytes()).filter(|_| !is_donated);
        let shape = match routine {
            _ if is_donated => Some(Shape {
                class: Class::Defined,
                convention,
                operation: Operation::User,
                size: None,
                has_guard: false,
            }),
            // In a linked file, routes lead to it.
            Some(_) if self.unit.kind != Kind::Object => return None,
            Some(routine) => Some(routine.shape()),
            None => Shape::of_symbol(name, convention),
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
}
