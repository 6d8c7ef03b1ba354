//! The site and body edits: rooms are found by their records, and overwritten in place.

use std::rc::Rc;

use super::donor::Host;
use crate::arch;
use crate::arch::RECORD_LEN;
use crate::arch::survey::needs_of_room;
use crate::format::contents::Located;
use crate::format::{BODY_ALIGN, Code, Kind, Unit};
use crate::model::cpu::Arch;
use crate::model::error::{ErrorKind, Refusal};
use crate::model::record::{Class, Content, Convention, LONGEST_NAME, Operation, Record};
use crate::model::report::{Note, State};
use crate::patch::part::Room;
use crate::patch::planner::{PartPlan, Planner};

/// Returns every room, in file order.
pub(in crate::patch) fn find<'a>(located: &Located<'a>) -> Result<Vec<Room<'a>>, Refusal> {
    let mut rooms = Vec::new();
    for code in &located.unit.code {
        scan(&located.unit, code, &mut rooms)?;
    }
    if rooms.is_empty() {
        return Ok(rooms);
    }
    // Name each room's function in one pass over the symbols, to avoid building a table of them.
    for function in located.binary.functions() {
        let first = rooms.partition_point(|room| room.offset < function.range.start);
        let inside = rooms[first..].iter_mut();
        for room in
            inside.take_while(|room| room.offset < function.range.end && room.function.is_none())
        {
            room.function = Some(function.name);
            room.is_comdat |= function.is_comdat;
        }
    }
    Ok(rooms)
}

fn scan<'a>(unit: &Unit<'_>, code: &Code<'a>, rooms: &mut Vec<Room<'a>>) -> Result<(), Refusal> {
    let (arch, mut free_from) = (unit.arch, 0);
    for (at, words) in arch::of(arch).candidates(code.bytes) {
        let Some(record) = Record::parse(words) else { continue };
        let place = || format!("offset {:#x}", code.offset + at);
        let malformed = |cause: &str| Refusal::malformed(cause).at(place());
        let record = record.map_err(|refusal| refusal.at(place()))?;
        let start = at.checked_sub(record.room.into()).filter(|start| *start >= free_from);
        let start = start.ok_or_else(|| malformed("a stub's room overlaps what precedes it"))?;
        if matches!(record.content, Content::Level(level) if !arch.levels().contains(&level))
            || record.shape.convention == Convention::Win64 && arch != Arch::X86_64
            || record.shape.has_guard && !arch.has_guards()
            || !start.is_multiple_of(arch.instruction_alignment())
        {
            return Err(malformed("a stub's record belongs to another architecture"));
        }
        free_from = at + RECORD_LEN;
        let name = match record.shape.operation {
            Operation::User => Some(
                name_at(&code.bytes[free_from..])
                    .ok_or_else(|| malformed("a user's stub has no name"))?,
            ),
            _ => None,
        };
        free_from += name.map_or(0, |name| name.len() + 1);
        rooms.push(Room {
            record,
            name,
            offset: code.offset + start,
            address: code.address.wrapping_add(start as u64),
            section: code.name,
            function: None,
            is_comdat: code.is_comdat,
            align: if unit.kind == Kind::Object { code.align } else { BODY_ALIGN as u64 },
        });
    }
    Ok(())
}

fn name_at(bytes: &[u8]) -> Option<&str> {
    let len = bytes.iter().take(LONGEST_NAME + 1).position(|byte| *byte == 0)?;
    str::from_utf8(&bytes[..len]).ok().filter(|name| !name.is_empty())
}

impl PartPlan<'_, '_> {
    /// Returns a user's room and record in their unpatched form: a jump to the fallback, which lies
    /// `fallback` bytes from the room's start.
    fn unpatched(&self, record: Record, fallback: usize) -> Vec<u8> {
        let mut code = self.set().jump(0, fallback as u64, false).expect("a room is small");
        code.extend(self.set().traps(usize::from(record.room).saturating_sub(code.len())));
        code.truncate(record.room.into());
        code.extend(self.set().record(Record { content: Content::Unpatched, ..record }.words()));
        code
    }

    /// Refuses to keep the donors that an earlier patch wrote, if a CPU of the floor could not run them.
    fn require_floor_runs(&self, room: &Room<'_>) -> Result<(), Refusal> {
        let (arch, floor) = (self.part.unit.arch, self.levels.floor);
        let cause = match needs_of_room(arch, self.part.code_of(room), room.record.shape.has_guard)
        {
            Ok((level, _)) if arch.runs(floor, level) => return Ok(()),
            Ok((level, _)) => format!(
                "it holds a donor's function that needs {level}, and would run on {floor}; give the donor again with --with-for {level}, or keep the floor with --cpu {level}"
            ),
            Err(problem) => format!("it holds a donor's function that {problem}"),
        };
        Err(Refusal::new(ErrorKind::Donor, cause))
    }
}

impl Planner<'_> {
    /// Plans the room's contents: a donor's function if one has the stub's name, and otherwise
    /// rawbuf's own sequence. An earlier patch's donated code stays if no donor has the name.
    pub(in crate::patch) fn fill_room(
        &mut self,
        planned: &mut PartPlan<'_, '_>,
        room: &Room<'_>,
    ) -> Result<(), Refusal> {
        let (part, Record { shape, room: len, content }) = (planned.part, room.record);
        let mut stub = part.describe_room(room);
        let fallback = room.fallback_offset();
        let name = room.stub_name().filter(|name| self.donors.has(name.as_bytes()));
        let mut transplant = None;
        if let Some(name) = &name {
            let host = Host {
                arch: part.unit.arch,
                shape,
                levels: planned.levels,
                room: len.into(),
                address: room.address,
                align: room.align,
                fallback: (shape.class == Class::Body).then_some(fallback),
            };
            transplant =
                self.donors.transplant(name, &host).map_err(|refusal| part.blame(refusal))?;
            self.used.insert(name.clone());
        }
        let mut leave = |reason: String| {
            self.report.left.push(Note::new(part.place(room.name.map(str::as_bytes)), reason));
        };
        if let Some(transplant) = transplant {
            let code = planned.donated(&transplant, shape, len);
            stub = part.describe_donated(stub, shape, &code[..len.into()], &transplant.description);
            planned.rooms.push((room.offset, code.into()));
        } else if content == Content::Donated && name.is_none() {
            planned.require_floor_runs(room).map_err(|refusal| refusal.at(stub.place()))?;
        } else if shape.operation != Operation::User {
            let sequence = self.sequences.get(part.unit.arch, shape, len, planned.levels);
            let sequence = sequence.map_err(|refusal| refusal.at(stub.place()))?;
            planned.rooms.push((room.offset, Rc::clone(&sequence.bytes)));
            stub = stub.holding(&sequence.choice, planned.levels.floor);
        } else if name.is_some() {
            let floor = planned.levels.floor;
            leave(format!(
                "its donors need more than {floor}, and no guard may choose them here, so the stub runs its fallback"
            ));
            if content == Content::Donated {
                planned.rooms.push((room.offset, planned.unpatched(room.record, fallback).into()));
                (stub.state, stub.sequence, stub.level) = (State::Unpatched, None, None);
                stub.extensions.clear();
            }
        } else {
            leave("no donor has a function of this name, so the stub keeps its fallback".into());
        }
        self.report.stubs.push(stub);
        Ok(())
    }
}
