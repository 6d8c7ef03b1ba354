//! Plans the function that an undefined symbol gets, its thunks, and the calls that become code.

use std::collections::BTreeMap;

use crate::arch::Choice;
use crate::format::{BODY_ALIGN, Kind};
use crate::model::error::Refusal;
use crate::model::linkage::Relocation;
use crate::model::record::{DISPATCH_ROOM, Operation, stored_len};
use crate::patch::edits::donor::Host;
use crate::patch::part::Undefined;
use crate::patch::planner::{AddedFunction, Body, PartPlan, Planner, ReplacedCall, Thunk};

/// Past this size a thunk saves nothing.
const LARGEST_THUNK: u16 = 512;

/// A donor-defined symbol's room is rounded up to a multiple of this, so that a larger version of
/// the donor may fit later.
const DONATED_ROOM_STEP: usize = 1024;

impl Planner<'_> {
    pub(in crate::patch) fn define<'f>(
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
        if part.is_sanitized && shape.operation != Operation::User {
            let cause = "the object is built with a sanitizer, which could not see an overflow in a body; include rawbuf.h, which is plain C there";
            return Err(Refusal::unsupported(cause).at(stub.place()));
        }
        let function;
        if shape.operation == Operation::User {
            function = self.donated_function(planned, undefined)?;
            let shape = planned.added(shape);
            let room = &function.code[planned.set().prologue(shape.has_guard).len()..];
            let room = &room[..function.room.into()];
            stub = part.describe_donated(stub, shape, room, &function.choice.description);
        } else {
            function = self.function(planned, shape)?;
            stub = stub.holding(&function.choice, planned.levels.floor);
        }
        stub.room = function.room.into();
        let mut body = function.into_body();
        self.add_thunks(planned, undefined, &mut body)?;

        let (set, before) = (planned.set(), planned.calls.len());
        // Replacing a call means disabling its relocation, and only ELF has a no-op relocation.
        if part.binary.as_elf().is_some() {
            planned.calls.extend(undefined.relocations.iter().filter_map(|relocation| {
                let (offset, code) = set.replace_call(part.bytes, relocation, shape)?;
                Some(ReplacedCall { relocation, offset, code })
            }));
        }
        if let Some(references) = &mut stub.references {
            references.replaced = planned.calls.len() - before;
            references.sized = body.thunks.iter().map(|thunk| thunk.callers.len()).sum();
        }
        planned.bodies.push(body);
        self.report.stubs.push(stub);
        Ok(())
    }

    fn donated_function(
        &mut self,
        planned: &PartPlan<'_, '_>,
        undefined: &Undefined<'_>,
    ) -> Result<AddedFunction, Refusal> {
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
        let mut code = planned.donated(&transplant, shape, room);
        code.extend(name.bytes().chain(std::iter::repeat(0)).take(stored_len(name)));
        self.used.insert(name.into());
        let choice = Choice { description: transplant.description, declines: false };
        Ok(AddedFunction::new(planned.set(), shape, &code, room, choice))
    }

    /// Adds a thunk for each constant length that a libc routine appears to be called with. A wrong
    /// guess is harmless, because a thunk passes any other length on to the kernel.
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
}
