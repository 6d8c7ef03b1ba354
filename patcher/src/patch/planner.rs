//! What the edits share while they plan: the plan of one part, and the sequences made so far.

use std::collections::hash_map::Entry;
use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use super::edits::donor::{Donors, Transplant};
use super::edits::libc::routine::Routine;
use super::part::Part;
use crate::arch;
use crate::arch::{Choice, InstructionSet, Sequence};
use crate::format::Kind;
use crate::format::elf::GuardPlace;
use crate::model::cpu::{Arch, Levels};
use crate::model::error::Refusal;
use crate::model::linkage::Relocation;
use crate::model::record::{Content, Record, Shape};
use crate::model::report::Report;

pub(crate) struct PartPlan<'f, 'a> {
    pub part: &'f Part<'a>,
    pub levels: Levels,
    /// The new bytes of each room and its record, with the room's offset.
    pub rooms: Vec<(usize, Rc<[u8]>)>,
    /// A body for each of the part's undefined symbols, in the same order.
    pub bodies: Vec<Body<'f>>,
    pub calls: Vec<ReplacedCall<'f>>,
    /// A kernel for each libc routine that the part has a route to.
    pub kernels: Vec<(&'static Routine, Body<'f>)>,
    /// Where the kernels find their guard.
    pub guard: Option<GuardPlace>,
}

/// A function of `len` bytes, and after it the thunks that fall back to it.
pub(crate) struct Body<'f> {
    pub code: Vec<u8>,
    pub len: usize,
    /// The offsets of the fields that are to hold the distance to a guard.
    pub guard_fields: Vec<usize>,
    pub thunks: Vec<Thunk<'f>>,
}

pub(crate) struct Thunk<'f> {
    pub size: u16,
    pub range: Range<usize>,
    pub callers: Vec<&'f Relocation>,
}

pub(crate) struct ReplacedCall<'f> {
    pub relocation: &'f Relocation,
    pub offset: usize,
    pub code: Vec<u8>,
}

/// Assembles each distinct sequence once.
#[derive(Default)]
pub(crate) struct Sequences {
    known: HashMap<(Shape, u16, Levels), Sequence>,
    rooms: HashMap<(Arch, Shape), u16>,
}

impl Sequences {
    pub(crate) fn get(
        &mut self,
        arch: Arch,
        shape: Shape,
        room: u16,
        levels: Levels,
    ) -> Result<&Sequence, Refusal> {
        Ok(match self.known.entry((shape, room, levels)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(arch::sequence(arch, shape, room, levels)?),
        })
    }
}

/// A function that the patcher adds to a file: its prologue, room and record.
pub(super) struct AddedFunction {
    pub code: Vec<u8>,
    pub guard_field: Option<usize>,
    pub room: u16,
    pub choice: Choice,
}

impl AddedFunction {
    /// Puts the prologue before `rest`, which is the room and all that follows it.
    pub(super) fn new(
        set: &dyn InstructionSet,
        shape: Shape,
        rest: &[u8],
        room: u16,
        choice: Choice,
    ) -> Self {
        let prologue = set.prologue(shape.has_guard);
        let guard_field = shape.has_guard.then(|| prologue.len() - 4);
        Self { code: [&prologue, rest].concat(), guard_field, room, choice }
    }

    pub(super) fn into_body<'f>(self) -> Body<'f> {
        let guard_fields = self.guard_field.into_iter().collect();
        Body { len: self.code.len(), code: self.code, guard_fields, thunks: Vec::new() }
    }
}

pub(super) struct Planner<'d> {
    pub donors: &'d Donors,
    /// The names of the donors' functions that a stub or an undefined symbol has too.
    pub used: HashSet<String>,
    pub sequences: Sequences,
    pub report: Report,
}

impl PartPlan<'_, '_> {
    pub(super) fn set(&self) -> &'static dyn InstructionSet {
        arch::of(self.part.unit.arch)
    }

    /// Returns the donors' functions as a room of `room` bytes, followed by a record that marks it as theirs.
    pub(super) fn donated(&self, transplant: &Transplant, shape: Shape, room: u16) -> Vec<u8> {
        let mut code = transplant.code.clone();
        code.resize(code.len().next_multiple_of(self.part.unit.arch.instruction_alignment()), 0);
        code.extend(self.set().traps(usize::from(room) - code.len()));
        if let Some(dispatch) = &transplant.dispatch {
            let (ceiling, otherwise) = (dispatch.ceiling, dispatch.otherwise);
            let entries = &dispatch.entries;
            self.set().write_dispatcher(&mut code, shape.convention, ceiling, entries, otherwise);
        }
        code.extend(self.set().record(Record { shape, room, content: Content::Donated }.words()));
        code
    }

    /// Returns `shape` as an added function has it. The function gets a guard whenever the
    /// architecture has guards and the file has a place for one, even if the settings do not use
    /// it, so that it can later be retargeted in place.
    pub(super) fn added(&self, shape: Shape) -> Shape {
        let has_place = self.part.unit.kind == Kind::Object || self.guard.is_some();
        Shape { has_guard: self.part.unit.arch.has_guards() && has_place, ..shape }
    }
}

impl Planner<'_> {
    /// Returns a function to add to the file, which holds rawbuf's sequence for `shape`.
    pub(super) fn function(
        &mut self,
        planned: &PartPlan<'_, '_>,
        shape: Shape,
    ) -> Result<AddedFunction, Refusal> {
        let (arch, shape) = (planned.part.unit.arch, planned.added(shape));
        let room = *self
            .sequences
            .rooms
            .entry((arch, shape))
            .or_insert_with(|| arch::room_to_define(arch, shape));
        let sequence = self.sequences.get(arch, shape, room, planned.levels)?;
        Ok(AddedFunction::new(planned.set(), shape, &sequence.bytes, room, sequence.choice.clone()))
    }
}
