//! Phase two: a sequence for every stub.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use crate::arch::{self, Choice, InstructionSet, Sequence};
use crate::cpu::{Arch, Cpu, Levels};
use crate::donor::{Donors, Host};
use crate::error::{ErrorKind, Refusal, printable};
use crate::find::{Found, Part, Room, Undefined};
use crate::format::elf::GuardPlace;
use crate::format::{BODY_ALIGN, Binary, Kind};
use crate::libc::{LARGEST_THUNK, Routine};
use crate::linkage::Relocation;
use crate::record::{Class, Content, DISPATCH_ROOM, Operation, Record, Shape, stored_len};
use crate::report::{Note, Report, State, Stub};

/// The room of a symbol that a donor defines is a multiple of this, so that a later version may fit.
const DONATED_ROOM_STEP: usize = 1024;

pub(crate) struct Plan<'f, 'a> {
    pub parts: Vec<PartPlan<'f, 'a>>,
    pub report: Report,
    /// Whether any stub or symbol has the name of a donor's function.
    pub has_found_a_donor: bool,
}

pub(crate) struct PartPlan<'f, 'a> {
    pub part: &'f Part<'a>,
    pub levels: Levels,
    /// What goes over rooms and their records, by offset.
    pub rooms: Vec<(usize, Rc<[u8]>)>,
    /// One for each of the part's undefined symbols.
    pub bodies: Vec<Body<'f>>,
    pub calls: Vec<ReplacedCall<'f>>,
    /// A whole function for each routine that the part's routes lead to.
    pub kernels: Vec<(Routine, Body<'f>)>,
    /// Where those find their guard.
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

/// An added function.
struct Function {
    code: Vec<u8>,
    guard_field: Option<usize>,
    room: u16,
    choice: Choice,
}

impl Function {
    /// `rest` is the room, and all that follows it.
    fn new(set: &dyn InstructionSet, shape: Shape, rest: &[u8], room: u16, choice: Choice) -> Self {
        let prologue = set.prologue(shape.has_guard);
        let guard_field = shape.has_guard.then(|| prologue.len() - 4);
        Self { code: [&prologue, rest].concat(), guard_field, room, choice }
    }

    fn into_body<'f>(self) -> Body<'f> {
        let guard_fields = self.guard_field.into_iter().collect();
        Body { len: self.code.len(), code: self.code, guard_fields, thunks: Vec::new() }
    }
}

/// The levels that the user's settings mean for one part of a file.
pub(crate) fn levels_for(
    found: &Found<'_>,
    part: &Part<'_>,
    cpu: Option<Cpu>,
    is_exact: bool,
) -> Result<Levels, Refusal> {
    let arch = part.unit.arch;
    let floor = arch.level_among(&found.archs, cpu)?;
    let highest = match (arch, &part.binary) {
        // macOS hides AVX-512 until a thread has used it, and some releases corrupt mask registers.
        (Arch::X86_64, Binary::MachO(_)) => Cpu::X86_64V3,
        _ => arch.levels()[arch.levels().len() - 1],
    };
    Ok(Levels { floor, ceiling: (!is_exact).then(|| arch.higher(floor, highest)) })
}

struct Planner<'d> {
    donors: &'d Donors,
    /// The donors' functions that have found a stub.
    used: HashSet<String>,
    sequences: Sequences,
    report: Report,
}

pub(crate) fn plan<'f, 'a>(
    found: &'f Found<'a>,
    cpu: Option<Cpu>,
    is_exact: bool,
    donors: &Donors,
) -> Result<Plan<'f, 'a>, Refusal> {
    let mut planner = Planner {
        donors,
        used: HashSet::new(),
        sequences: Sequences::default(),
        report: found.report(),
    };
    let mut parts = Vec::new();
    for part in &found.parts {
        let levels = levels_for(found, part, cpu, is_exact)?;
        let (rooms, bodies, calls, kernels) = Default::default();
        let mut planned = PartPlan { part, levels, rooms, bodies, calls, kernels, guard: None };
        planner.report.stubs.reserve(part.rooms.len());
        for room in &part.rooms {
            planner.fill_room(&mut planned, room)?;
        }
        for undefined in &part.undefined {
            planner.define(&mut planned, undefined)?;
        }
        planner.add_kernels(&mut planned)?;
        parts.push(planned);
    }
    for name in donors.names().filter(|name| !planner.used.contains(*name)) {
        let place = printable(name.as_bytes());
        let has_namesake = |is_exact| found.namesakes.contains(&(name.into(), is_exact));
        // A mangled name may end like this by chance, so it only explains why nothing matched.
        if has_namesake(true) || has_namesake(false) && planner.used.is_empty() {
            let cause = "it is an ordinary function, whose callers may have inlined it or rely on the registers that it \
                         really uses; declare it with rawbuf::stub! or RAWBUF_STUB, or leave it undefined";
            return Err(Refusal::new(ErrorKind::Donor, cause).at(place));
        }
        planner.report.left.push(Note::new(
            Some(place),
            "a donor has it, and no stub or undefined symbol has its name",
        ));
    }
    Ok(Plan { parts, report: planner.report, has_found_a_donor: !planner.used.is_empty() })
}

impl PartPlan<'_, '_> {
    fn set(&self) -> &'static dyn InstructionSet {
        arch::of(self.part.unit.arch)
    }

    /// `code`, padded to `room` bytes, and a record which says that it is a donor's.
    fn donated(&self, mut code: Vec<u8>, shape: Shape, room: u16) -> Vec<u8> {
        code.resize(code.len().next_multiple_of(self.part.unit.arch.instruction_alignment()), 0);
        code.extend(self.set().traps(usize::from(room) - code.len()));
        code.extend(self.set().record(Record { shape, room, content: Content::Donated }.words()));
        code
    }

    /// A user's room as it was compiled: a jump to the fallback, which lies at that offset.
    fn unpatched(&self, record: Record, fallback: usize) -> Vec<u8> {
        let mut code = self.set().jump(0, fallback as u64, false).expect("a room is small");
        code.extend(self.set().traps(usize::from(record.room).saturating_sub(code.len())));
        code.truncate(record.room.into());
        code.extend(self.set().record(Record { content: Content::Unpatched, ..record }.words()));
        code
    }

    /// An added function has a guard wherever there are levels to choose between, also where the
    /// settings do not use it, so that it can be retargeted in place.
    fn added(&self, shape: Shape) -> Shape {
        let has_place = self.part.unit.kind == Kind::Object || self.guard.is_some();
        Shape { has_guard: self.part.unit.arch.has_guards() && has_place, ..shape }
    }
}

impl Planner<'_> {
    fn fill_room(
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
            planned.rooms.push((room.offset, planned.donated(transplant.code, shape, len).into()));
            stub = stub.donated(transplant.description);
        } else if shape.operation != Operation::User {
            if content != Content::Donated || name.is_some() {
                let sequence = self.sequences.get(part.unit.arch, shape, len, planned.levels);
                let sequence = sequence.map_err(|refusal| refusal.at(stub.place()))?;
                planned.rooms.push((room.offset, Rc::clone(&sequence.bytes)));
                stub = stub.holding(&sequence.choice, planned.levels.floor);
            }
        } else if name.is_some() {
            let floor = planned.levels.floor;
            leave(format!(
                "its donors need more than {floor}, and no guard may choose them here, so the stub runs its fallback"
            ));
            if content == Content::Donated {
                planned.rooms.push((room.offset, planned.unpatched(room.record, fallback).into()));
                (stub.state, stub.sequence) = (State::Unpatched, None);
            }
        } else if content == Content::Unpatched {
            leave("no donor has a function of this name, so the stub keeps its fallback".into());
        }
        self.report.stubs.push(stub);
        Ok(())
    }

    fn define<'f>(
        &mut self,
        planned: &mut PartPlan<'f, '_>,
        undefined: &'f Undefined<'_>,
    ) -> Result<(), Refusal> {
        let (part, shape) = (planned.part, undefined.shape);
        let mut stub = part.describe_undefined(undefined);
        if part.unit.kind != Kind::Object {
            let cause = "it is undefined in a linked file, where no body can be added; patch the object that calls it, then link again";
            return Err(Refusal::unsupported(cause).at(stub.place()));
        }
        let function;
        if shape.operation == Operation::User {
            function = self.donated_function(planned, undefined)?;
            stub = stub.donated(function.choice.description.clone());
        } else {
            function = self.function(planned, shape)?;
            stub = stub.holding(&function.choice, planned.levels.floor);
        }
        stub.room = function.room.into();
        let mut body = function.into_body();
        self.add_thunks(planned, undefined, &mut body)?;

        let (set, before) = (planned.set(), planned.calls.len());
        // Only ELF has a relocation that does nothing.
        let replaceable = undefined.relocations.iter().filter(|_| part.binary.as_elf().is_some());
        planned.calls.extend(replaceable.filter_map(|relocation| {
            let (offset, code) = set.replace_call(part.bytes, relocation, shape)?;
            Some(ReplacedCall { relocation, offset, code })
        }));
        if let Some(references) = &mut stub.references {
            references.replaced = planned.calls.len() - before;
            references.sized = body.thunks.iter().map(|thunk| thunk.callers.len()).sum();
        }
        planned.bodies.push(body);
        self.report.stubs.push(stub);
        Ok(())
    }

    fn function(&mut self, planned: &PartPlan<'_, '_>, shape: Shape) -> Result<Function, Refusal> {
        let (arch, shape) = (planned.part.unit.arch, planned.added(shape));
        let room = *self
            .sequences
            .rooms
            .entry((arch, shape))
            .or_insert_with(|| arch::room_to_define(arch, shape));
        let sequence = self.sequences.get(arch, shape, room, planned.levels)?;
        Ok(Function::new(planned.set(), shape, &sequence.bytes, room, sequence.choice.clone()))
    }

    fn donated_function(
        &mut self,
        planned: &PartPlan<'_, '_>,
        undefined: &Undefined<'_>,
    ) -> Result<Function, Refusal> {
        let (name, shape) = (undefined.name, planned.added(undefined.shape));
        let host = Host {
            arch: planned.part.unit.arch,
            shape,
            levels: planned.levels,
            room: usize::from(u16::MAX) / DONATED_ROOM_STEP * DONATED_ROOM_STEP,
            address: planned.set().prologue(shape.has_guard).len() as u64,
            align: BODY_ALIGN as u64,
            fallback: None,
        };
        let transplant =
            self.donors.transplant(name, &host).map_err(|refusal| planned.part.blame(refusal))?;
        let transplant =
            transplant.expect("without a fallback, a donor is chosen or the file is refused");
        let spare = if shape.has_guard { DISPATCH_ROOM } else { 0 };
        let room = (transplant.code.len() + spare)
            .next_multiple_of(DONATED_ROOM_STEP)
            .min(host.room) as u16;
        let mut code = planned.donated(transplant.code, shape, room);
        code.extend(name.bytes().chain(std::iter::repeat(0)).take(stored_len(name)));
        self.used.insert(name.into());
        let choice = Choice { description: transplant.description, declines: false };
        Ok(Function::new(planned.set(), shape, &code, room, choice))
    }

    fn add_thunks<'f>(
        &mut self,
        planned: &PartPlan<'f, '_>,
        undefined: &'f Undefined<'_>,
        body: &mut Body<'f>,
    ) -> Result<(), Refusal> {
        let Some(routine) = undefined.routine else { return Ok(()) };
        let mut by_size = BTreeMap::<u16, Vec<&Relocation>>::new();
        for relocation in &undefined.relocations {
            let guess = planned.set().guess_length(planned.part.bytes, relocation);
            if let Some(size @ 1..=LARGEST_THUNK) = guess.and_then(|size| u16::try_from(size).ok())
            {
                by_size.entry(size).or_default().push(relocation);
            }
        }
        for (size, callers) in by_size {
            let start = body.code.len().next_multiple_of(BODY_ALIGN);
            body.code.resize(start, 0);
            let thunk = self.function(planned, routine.thunk(size))?;
            body.guard_fields.extend(thunk.guard_field.map(|field| start + field));
            body.code.extend(thunk.code);
            body.code.extend(
                planned.set().jump(body.code.len() as u64, 0, false).expect("a section is small"),
            );
            body.thunks.push(Thunk { size, range: start..body.code.len(), callers });
        }
        Ok(())
    }

    fn add_kernels(&mut self, planned: &mut PartPlan<'_, '_>) -> Result<(), Refusal> {
        let part = planned.part;
        if !part.routes.is_empty() && part.unit.arch.has_guards() {
            planned.guard = part.binary.as_elf().and_then(|elf| elf.guard_place());
            if planned.guard.is_none() && planned.levels.ceiling.is_some() {
                let reason = format!(
                    "it has no writable segment with space for a guard, so its kernels use {} on every CPU",
                    planned.levels.floor
                );
                self.report.left.push(Note::new(part.place(None), reason));
            }
        }
        for routine in Routine::ALL
            .into_iter()
            .filter(|routine| part.routes.iter().any(|route| route.routine == *routine))
        {
            let (stub, way) = part.describe_routine(routine);
            let mut function = self.function(planned, routine.shape())?;
            function.choice.description += &format!(", {way}");
            let stub = stub.holding(&function.choice, planned.levels.floor);
            self.report.stubs.push(Stub { room: function.room.into(), ..stub });
            planned.kernels.push((routine, function.into_body()));
        }
        Ok(())
    }
}
