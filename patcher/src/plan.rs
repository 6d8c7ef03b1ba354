//! Phase two: a sequence for every stub.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::rc::Rc;

use crate::arch::{self, Sequence};
use crate::cpu::{Arch, Cpu};
use crate::error::Refusal;
use crate::find::{Found, Part, Undefined};
use crate::format::{Kind, Relocation};
use crate::libc::{LARGEST_THUNK, Routine};
use crate::record::{Record, Shape};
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
    known: HashMap<(Arch, Record), Sequence>,
    rooms: HashMap<(Arch, Shape), u16>,
}

impl Sequences {
    /// The sequence for `record` at `level`, whatever level it records.
    pub(crate) fn get(
        &mut self,
        arch: Arch,
        record: Record,
        level: Cpu,
    ) -> Result<&Sequence, Refusal> {
        use std::collections::hash_map::Entry;
        Ok(match self.known.entry((arch, Record { level: Some(level), ..record })) {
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
        let mut planned = PartPlan {
            part,
            level,
            rooms: Vec::new(),
            bodies: Vec::new(),
            calls: Vec::new(),
            kernels: Vec::new(),
        };
        planned.fill_rooms(&mut sequences, &mut plan.report.stubs)?;
        planned.define_symbols(&mut sequences, &mut plan.report.stubs)?;
        planned.add_kernels(&mut sequences, &mut plan.report.stubs)?;
        plan.parts.push(planned);
    }
    Ok(plan)
}

impl<'f> PartPlan<'f, '_> {
    fn fill_rooms(
        &mut self,
        sequences: &mut Sequences,
        stubs: &mut Vec<Stub>,
    ) -> Result<(), Refusal> {
        stubs.reserve(self.part.rooms.len());
        self.rooms.reserve(self.part.rooms.len());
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
        let part = self.part;
        for undefined in &part.undefined {
            let mut stub = part.describe_undefined(undefined);
            if part.kind != Kind::Object {
                let cause = "it is undefined in a linked file, where no body can be added; patch the object that calls it, then link again";
                return Err(Refusal::unsupported(cause).at(stub.place()));
            }
            let shape = undefined.shape;
            let (code, described) = self.function(sequences, shape, stub)?;
            stub = described;
            let mut body = Body { len: code.len(), code, thunks: Vec::new() };
            self.add_thunks(sequences, undefined, &mut body)?;

            let before = self.calls.len();
            self.calls.extend(undefined.relocations.iter().filter_map(|relocation| {
                let (offset, code) = arch::replace_call(part.arch, part.bytes, relocation, shape)?;
                Some(ReplacedCall { relocation, offset, code })
            }));
            if let Some(references) = &mut stub.references {
                references.replaced = self.calls.len() - before;
                references.sized = body.thunks.iter().map(|thunk| thunk.callers.len()).sum();
            }
            self.bodies.push(body);
            stubs.push(stub);
        }
        Ok(())
    }

    /// A whole function to add, and `stub` as it then is.
    fn function(
        &self,
        sequences: &mut Sequences,
        shape: Shape,
        stub: Stub,
    ) -> Result<(Vec<u8>, Stub), Refusal> {
        let arch = self.part.arch;
        let room = *sequences
            .rooms
            .entry((arch, shape))
            .or_insert_with(|| arch::room_to_define(arch, shape));
        let sequence = sequences.get(arch, Record { shape, room, level: None }, self.level)?;
        Ok((
            arch::function_around(arch, &sequence.bytes),
            Stub { room: room.into(), ..stub.holding(sequence, self.level) },
        ))
    }

    fn add_thunks(
        &self,
        sequences: &mut Sequences,
        undefined: &'f Undefined<'_>,
        body: &mut Body<'f>,
    ) -> Result<(), Refusal> {
        let (Some(routine), part) = (undefined.routine, self.part) else { return Ok(()) };
        let mut by_size = BTreeMap::<u16, Vec<&Relocation>>::new();
        for relocation in &undefined.relocations {
            let guess = arch::guess_length(part.arch, part.bytes, relocation)
                .and_then(|size| u16::try_from(size).ok());
            if let Some(size @ 1..=LARGEST_THUNK) = guess {
                by_size.entry(size).or_default().push(relocation);
            }
        }
        for (size, callers) in by_size {
            let start = body.code.len().next_multiple_of(64);
            body.code.resize(start, 0);
            body.code.extend(
                self.function(sequences, routine.thunk(size), part.describe_routine(routine).0)?.0,
            );
            body.code.extend(
                arch::jump(part.arch, body.code.len() as u64, 0, false)
                    .expect("a section is small"),
            );
            body.thunks.push(Thunk { size, range: start..body.code.len(), callers });
        }
        Ok(())
    }

    fn add_kernels(
        &mut self,
        sequences: &mut Sequences,
        stubs: &mut Vec<Stub>,
    ) -> Result<(), Refusal> {
        for routine in Routine::ALL
            .into_iter()
            .filter(|routine| self.part.routes.iter().any(|route| route.routine == *routine))
        {
            let (stub, way) = self.part.describe_routine(routine);
            let (code, mut stub) = self.function(sequences, routine.shape(), stub)?;
            stub.sequence = stub.sequence.map(|sequence| format!("{sequence}, {way}"));
            self.kernels.push((routine, code));
            stubs.push(stub);
        }
        Ok(())
    }
}
