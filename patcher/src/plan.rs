//! Phase two: a sequence for every stub.

use std::collections::HashMap;
use std::rc::Rc;

use crate::arch::{self, Sequence};
use crate::cpu::{Arch, Cpu};
use crate::error::Refusal;
use crate::find::{Found, Part};
use crate::format::{Kind, Relocation};
use crate::record::Record;
use crate::report::{Report, State, Stub};

pub(crate) struct Plan<'f, 'a> {
    pub parts: Vec<PartPlan<'f, 'a>>,
    pub report: Report,
}

pub(crate) struct PartPlan<'f, 'a> {
    pub part: &'f Part<'a>,
    pub level: Cpu,
    /// What goes over each of the part's rooms, record included.
    pub rooms: Vec<Rc<[u8]>>,
    /// A whole function for each of the part's undefined symbols.
    pub bodies: Vec<Vec<u8>>,
    pub calls: Vec<ReplacedCall<'f>>,
}

pub(crate) struct ReplacedCall<'f> {
    pub relocation: &'f Relocation,
    pub offset: usize,
    pub code: Vec<u8>,
}

/// Assembles each distinct sequence once.
#[derive(Default)]
pub(crate) struct Sequences(HashMap<(Arch, Record), Sequence>);

impl Sequences {
    /// The sequence for `record` at `level`, whatever level it records.
    pub(crate) fn get(
        &mut self,
        arch: Arch,
        record: Record,
        level: Cpu,
    ) -> Result<&Sequence, Refusal> {
        use std::collections::hash_map::Entry;
        Ok(match self.0.entry((arch, Record { level: Some(level), ..record })) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => {
                new.insert(arch::sequence(arch, record.shape, record.room, level)?)
            }
        })
    }
}

impl Stub {
    pub(crate) fn holding(self, sequence: &Sequence, level: Cpu) -> Self {
        Self {
            state: if sequence.declines { State::Declines } else { State::Patched },
            level: Some(level),
            sequence: Some(sequence.description.clone()),
            ..self
        }
    }
}

pub(crate) fn plan<'f, 'a>(
    found: &'f Found<'a>,
    cpu: Option<Cpu>,
) -> Result<Plan<'f, 'a>, Refusal> {
    let mut plan = Plan { parts: Vec::new(), report: found.report() };
    let mut sequences = Sequences::default();
    for part in &found.parts {
        let level = part.arch.level_for(cpu)?;
        let mut planned =
            PartPlan { part, level, rooms: Vec::new(), bodies: Vec::new(), calls: Vec::new() };
        planned.fill_rooms(&mut sequences, &mut plan.report.stubs)?;
        planned.define_symbols(&mut sequences, &mut plan.report.stubs)?;
        plan.parts.push(planned);
    }
    Ok(plan)
}

impl PartPlan<'_, '_> {
    fn fill_rooms(
        &mut self,
        sequences: &mut Sequences,
        stubs: &mut Vec<Stub>,
    ) -> Result<(), Refusal> {
        for room in &self.part.rooms {
            let stub = self.part.describe_room(room);
            let sequence = sequences
                .get(self.part.arch, room.record, self.level)
                .map_err(|refusal| refusal.at(stub.place()))?;
            self.rooms.push(Rc::clone(&sequence.bytes));
            stubs.push(stub.holding(sequence, self.level));
        }
        Ok(())
    }

    fn define_symbols(
        &mut self,
        sequences: &mut Sequences,
        stubs: &mut Vec<Stub>,
    ) -> Result<(), Refusal> {
        let Self { part, level, .. } = *self;
        for undefined in &part.undefined {
            let mut stub = part.describe_undefined(undefined);
            if part.kind != Kind::Object {
                let cause = "it is undefined in a linked file, where no body can be added; patch the object that calls it, then link again";
                return Err(Refusal::unsupported(cause).at(stub.place()));
            }
            let shape = undefined.shape;
            let room = arch::room_to_define(part.arch, shape);
            let sequence = sequences.get(part.arch, Record { shape, room, level: None }, level)?;
            self.bodies.push(arch::function_around(part.arch, &sequence.bytes));

            let before = self.calls.len();
            self.calls.extend(undefined.relocations.iter().filter_map(|relocation| {
                let (offset, code) = arch::replace_call(part.arch, part.bytes, relocation, shape)?;
                Some(ReplacedCall { relocation, offset, code })
            }));
            if let Some(references) = &mut stub.references {
                references.replaced = self.calls.len() - before;
            }
            stubs.push(Stub { room: room.into(), ..stub.holding(sequence, level) });
        }
        Ok(())
    }
}
