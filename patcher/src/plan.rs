//! Phase two: a sequence for every stub.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;
use std::rc::Rc;

use crate::arch::{self, Choice, InstructionSet, Sequence};
use crate::cpu::{Arch, Cpu};
use crate::donor::Donors;
use crate::error::{ErrorKind, Refusal, printable};
use crate::find::{Found, Part, Room, Undefined};
use crate::format::{BODY_ALIGN, Kind};
use crate::libc::{LARGEST_THUNK, Routine};
use crate::linkage::Relocation;
use crate::record::{Content, Operation, Record, Shape, stored_len};
use crate::report::{Note, Report, Stub};

/// The room of a symbol that a donor defines is a multiple of this, so that a later version may fit.
const DONATED_ROOM_STEP: usize = 1024;

pub(crate) struct Plan<'f, 'a> {
    pub parts: Vec<PartPlan<'f, 'a>>,
    pub report: Report,
}

pub(crate) struct PartPlan<'f, 'a> {
    pub part: &'f Part<'a>,
    pub level: Cpu,
    /// What goes over rooms and their records, by offset.
    pub rooms: Vec<(usize, Rc<[u8]>)>,
    /// One for each of the part's undefined symbols.
    pub bodies: Vec<Body<'f>>,
    pub calls: Vec<ReplacedCall<'f>>,
    /// A whole function for each routine that the part's routes lead to.
    pub kernels: Vec<(Routine, Vec<u8>)>,
}

/// A function of `len` bytes, and after it the thunks that fall back to it.
pub(crate) struct Body<'f> {
    pub code: Vec<u8>,
    pub len: usize,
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
    known: HashMap<(Shape, u16, Cpu), Sequence>,
    rooms: HashMap<(Arch, Shape), u16>,
}

impl Sequences {
    pub(crate) fn get(
        &mut self,
        arch: Arch,
        shape: Shape,
        room: u16,
        level: Cpu,
    ) -> Result<&Sequence, Refusal> {
        Ok(match self.known.entry((shape, room, level)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(arch::sequence(arch, shape, room, level)?),
        })
    }
}

/// An added function.
struct Function {
    code: Vec<u8>,
    room: u16,
    choice: Choice,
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
        let level = part.unit.arch.level_among(&found.archs, cpu)?;
        let (rooms, bodies, calls, kernels) = Default::default();
        let mut planned = PartPlan { part, level, rooms, bodies, calls, kernels };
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
    Ok(Plan { parts, report: planner.report })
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
}

impl Planner<'_> {
    fn fill_room(
        &mut self,
        planned: &mut PartPlan<'_, '_>,
        room: &Room<'_>,
    ) -> Result<(), Refusal> {
        let (part, Record { shape, room: len, content }) = (planned.part, room.record);
        let mut stub = part.describe_room(room);
        if let Some(name) = room.stub_name().filter(|name| self.donors.has(name.as_bytes())) {
            let transplant = self.donors.transplant(
                &name,
                (part.unit.arch, shape.convention),
                room.address,
                len.into(),
            );
            let transplant = transplant.map_err(|refusal| part.blame(refusal))?;
            planned.rooms.push((room.offset, planned.donated(transplant.code, shape, len).into()));
            stub = stub.donated(transplant.description);
            self.used.insert(name);
        } else if content != Content::Donated && shape.operation != Operation::User {
            let sequence = self.sequences.get(part.unit.arch, shape, len, planned.level);
            let sequence = sequence.map_err(|refusal| refusal.at(stub.place()))?;
            planned.rooms.push((room.offset, Rc::clone(&sequence.bytes)));
            stub = stub.holding(&sequence.choice, planned.level);
        } else if content == Content::Unpatched {
            let reason = "no donor has a function of this name, so the stub keeps its fallback";
            self.report.left.push(Note::new(part.place(room.name.map(str::as_bytes)), reason));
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
            stub = stub.donated(function.choice.description);
        } else {
            function = self.function(planned, shape)?;
            stub = stub.holding(&function.choice, planned.level);
        }
        stub.room = function.room.into();
        let mut body = Body { len: function.code.len(), code: function.code, thunks: Vec::new() };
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
        let arch = planned.part.unit.arch;
        let room = *self
            .sequences
            .rooms
            .entry((arch, shape))
            .or_insert_with(|| arch::room_to_define(arch, shape));
        let sequence = self.sequences.get(arch, shape, room, planned.level)?;
        let code = [&planned.set().landing_pad()[..], &sequence.bytes].concat();
        Ok(Function { code, room, choice: sequence.choice.clone() })
    }

    fn donated_function(
        &mut self,
        planned: &PartPlan<'_, '_>,
        undefined: &Undefined<'_>,
    ) -> Result<Function, Refusal> {
        let (unit, name) = (&planned.part.unit, undefined.name);
        let mut code = planned.set().landing_pad();
        let most = usize::from(u16::MAX) / DONATED_ROOM_STEP * DONATED_ROOM_STEP;
        let transplant =
            self.donors.transplant(name, (unit.arch, unit.convention), code.len() as u64, most);
        let transplant = transplant.map_err(|refusal| planned.part.blame(refusal))?;
        let room = transplant.code.len().next_multiple_of(DONATED_ROOM_STEP) as u16;
        code.extend(planned.donated(transplant.code, undefined.shape, room));
        code.extend(name.bytes().chain(std::iter::repeat(0)).take(stored_len(name)));
        self.used.insert(name.into());
        Ok(Function {
            code,
            room,
            choice: Choice { description: transplant.description, declines: false },
        })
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
            body.code.extend(self.function(planned, routine.thunk(size))?.code);
            body.code.extend(
                planned.set().jump(body.code.len() as u64, 0, false).expect("a section is small"),
            );
            body.thunks.push(Thunk { size, range: start..body.code.len(), callers });
        }
        Ok(())
    }

    fn add_kernels(&mut self, planned: &mut PartPlan<'_, '_>) -> Result<(), Refusal> {
        let part = planned.part;
        for routine in Routine::ALL
            .into_iter()
            .filter(|routine| part.routes.iter().any(|route| route.routine == *routine))
        {
            let (stub, way) = part.describe_routine(routine);
            let Function { code, room, mut choice } = self.function(planned, routine.shape())?;
            choice.description = format!("{}, {way}", choice.description);
            planned.kernels.push((routine, code));
            self.report
                .stubs
                .push(Stub { room: room.into(), ..stub.holding(&choice, planned.level) });
        }
        Ok(())
    }
}
