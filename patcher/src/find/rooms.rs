//! Sites and bodies, found by their records.

use crate::arch::{self, RECORD_LEN};
use crate::contents::Located;
use crate::cpu::Arch;
use crate::error::Refusal;
use crate::format::{BODY_ALIGN, Code, Kind, Unit};
use crate::record::{Content, Convention, LONGEST_NAME, Operation, Record, stored_len};

pub(crate) struct Room<'a> {
    pub record: Record,
    /// The name of a user's stub.
    pub name: Option<&'a str>,
    pub offset: usize,
    pub address: u64,
    pub section: Option<&'a [u8]>,
    pub function: Option<&'a [u8]>,
    pub is_comdat: bool,
    /// Linking keeps the remainder of `address` modulo this.
    pub align: u64,
}

impl Room<'_> {
    /// The offset, from the room's start, of the code after its record and name.
    pub(crate) fn fallback_offset(&self) -> usize {
        usize::from(self.record.room) + RECORD_LEN + self.name.map_or(0, stored_len)
    }

    /// The name under which a donor's function replaces it.
    pub(crate) fn stub_name(&self) -> Option<String> {
        self.name.map(String::from).or_else(|| self.record.shape.symbol())
    }
}

/// In file order.
pub(super) fn of<'a>(located: &Located<'a>) -> Result<Vec<Room<'a>>, Refusal> {
    let mut rooms = Vec::new();
    for code in &located.unit.code {
        scan(&located.unit, code, &mut rooms)?;
    }
    if rooms.is_empty() {
        return Ok(rooms);
    }
    // One pass over the symbols, so that no table of them is built.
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
