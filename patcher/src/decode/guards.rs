//! Finds the guards in an image, through the instructions before its bodies' rooms.

use std::collections::HashSet;

use super::image::Image;
use super::instruction::Assignment;
use super::x86_registers::R11;
use crate::arch::{self, RECORD_LEN};
use crate::format::contents::Located;
use crate::format::tables::{Role, Target};
use crate::model::error::Refusal;
use crate::model::record::{GUARD_UNSET, Operation, Record, STRING_HINT_OFFSET};

/// Every form of the instruction that takes a guard's address has this length.
pub(crate) const TAKE_GUARD_LEN: u64 = 7;

/// Whether a symbol that another file defines is a guard of the Rust library.
pub(crate) fn is_guard_name(name: &str) -> bool {
    name.contains("RAWBUF_GUARD")
}

impl<'a> Image<'a> {
    /// The guard of the body whose room is at `room`.
    fn guard_of(&self, room: u64) -> Option<Target<'a>> {
        let at = room.checked_sub(TAKE_GUARD_LEN)?;
        let instruction = self.decoder(&(at..room)).outline(at);
        match instruction.sets {
            Some((
                R11,
                value @ (Assignment::Address | Assignment::Loaded | Assignment::Number(_)),
            )) if instruction.len as u64 == TAKE_GUARD_LEN => {
                self.address_taken(at, &instruction, value)
            }
            _ => None,
        }
    }

    /// Returns each stub's record, with the address of its room.
    pub(crate) fn rooms(&self) -> impl Iterator<Item = (u64, Record)> {
        self.sections.iter().filter(|section| section.role == Role::Code).flat_map(|section| {
            arch::of(self.arch).candidates(section.bytes).into_iter().filter_map(|(at, words)| {
                let record = Record::parse(words)?.ok()?;
                Some(((section.range.start + at as u64).wrapping_sub(record.room.into()), record))
            })
        })
    }

    /// Returns the name of the user's stub whose room is at `room`, or no bytes for another stub.
    pub(crate) fn name_of_room(&self, room: u64, record: Record) -> &'a [u8] {
        let after = self.bytes_at(room.wrapping_add(u64::from(record.room) + RECORD_LEN as u64));
        let name = after.split(|byte| *byte == 0).next();
        name.filter(|_| record.shape.operation == Operation::User).unwrap_or_default()
    }

    /// The guards of all bodies. Sites share those of the bodies that they fall back to.
    pub(crate) fn guards(&self) -> HashSet<Target<'a>> {
        let bodies = self.rooms().filter(|(_, record)| record.shape.has_prologue());
        bodies.filter_map(|(room, _)| self.guard_of(room)).collect()
    }
}

/// An image that is read only as far as is needed to check its guards.
pub(crate) struct Guards<'a> {
    image: Image<'a>,
    /// The offset, length and address of each section of code, in order.
    code: Vec<(usize, usize, u64)>,
}

impl<'a> Guards<'a> {
    pub(crate) fn of(located: &Located<'a>) -> Result<Self, Refusal> {
        let image = Image::without_functions(located)?;
        let sections = image.sections.iter().filter(|section| section.role == Role::Code);
        let mut code: Vec<_> = sections
            .map(|section| (section.offset, section.bytes.len(), section.range.start))
            .collect();
        code.sort_unstable();
        Ok(Self { image, code })
    }

    /// Checks that the body whose room is at `offset` takes the address of a writable, unset guard,
    /// or of one imported from the library. Otherwise returns the problem.
    pub(crate) fn check(&self, offset: usize) -> Result<(), &'static str> {
        let home = self.code[..self.code.partition_point(|code| code.0 <= offset)].last();
        let room = home
            .filter(|code| offset - code.0 < code.1)
            .map(|code| code.2 + (offset - code.0) as u64);
        match room.and_then(|room| self.image.guard_of(room)) {
            Some(Target::Address(guard)) => {
                let hint = guard.wrapping_add(STRING_HINT_OFFSET.into());
                let is_writable = |at| {
                    self.image.section(at).is_some_and(|section| section.role == Role::Writable)
                };
                if !is_writable(guard) || !is_writable(hint) {
                    Err("does not lie in writable data")
                } else if self
                    .image
                    .bytes_at(guard)
                    .first()
                    .is_some_and(|byte| *byte != GUARD_UNSET)
                {
                    Err("is set before the CPU is known")
                } else {
                    Ok(())
                }
            }
            Some(Target::Import(name)) if is_guard_name(name) => Ok(()),
            _ => Err("is not what the instruction before the room takes the address of"),
        }
    }
}
