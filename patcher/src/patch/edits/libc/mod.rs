//! The libc edit: libc's memory routines as stubs, in code that never heard of rawbuf.
//!
//! In an object they are undefined symbols, and the define edit does the work. In a linked file,
//! `routes` finds how they are reached, and each route is redirected to a kernel in an added segment.
//! Only the kernels' rooms depend on the level, so a later patch is a body edit. `restore` undoes it.

mod fingerprints;
pub(crate) mod musl;
pub(in crate::patch) mod restore;
pub(crate) mod routes;
pub(crate) mod routine;
pub(crate) mod table;

use std::ops::Range;

use crate::arch;
use crate::arch::RECORD_LEN;
use crate::format::elf::{Elf, SegmentContents};
use crate::format::splice::Splices;
use crate::format::{BODY_ALIGN, Function, Kind, Unit};
use crate::model::error::Refusal;
use crate::model::report::{Edit, Note, State, Stub};
use crate::patch::part::{Part, Route, RouteKind};
use crate::patch::planner::{PartPlan, Planner};
use routes::Routes;
use routine::Routine;
use table::Row;

/// Returns the routes that are still to be redirected, and adds to `left` what will not be. An
/// object has no routes, and neither has a file that this edit has already changed. `unstripped` is
/// the same link with its symbols, if the link hook has made one.
pub(in crate::patch) fn find(
    part: &Part<'_>,
    unstripped: Option<&[u8]>,
    left: &mut Vec<Note>,
) -> Result<Vec<Route>, Refusal> {
    let Some(elf) = part.binary.as_elf() else {
        return Err(Refusal::unsupported(format!(
            "it is {}, and --libc is for ELF only",
            part.unit.format
        )));
    };
    let twin = unstripped.and_then(|bytes| Elf::parse(bytes).ok());
    let symbols = twin.as_ref().filter(|twin| has_same_code(twin, &part.unit)).unwrap_or(elf);
    routes::require_ordinary_libc(symbols)?;
    if part.unit.kind == Kind::Object || elf.has_added_segment() {
        return Ok(Vec::new());
    }
    if part.member.is_some() {
        left.push(Note::new(
            part.place(None),
            "it is a linked file inside an archive, where it cannot get a segment",
        ));
        return Ok(Vec::new());
    }
    let Routes { routes, missing } = routes::find(elf, symbols, &part.unit)?;
    for routine in missing {
        let reason = if routine.name == "bcmp"
            && routes.iter().any(|route| route.routine.name == "memcmp")
        {
            "it was not found; musl's goes on to memcmp, which was"
        } else if symbols.function_address(routine.name).is_some() {
            "it is not replaced, since it may be the program's own function, whose callers may rely on the registers that it really uses"
        } else {
            "it was not found: the program has none, or an unknown build of it without a symbol"
        };
        left.push(Note::new(Some(routine.name.into()), reason));
    }
    let own = Routine::all().filter(|routine| {
        routine.is_for_any_libc()
            && elf.function_address(routine.name).is_some_and(|address| address != 0)
    });
    if routes.is_empty() {
        left.extend(own.map(|routine| {
            Note::new(
                Some(routine.name.into()),
                "the file defines it itself, and a library's own functions are not replaced",
            )
        }));
    }
    Ok(routes)
}

fn has_same_code(twin: &Elf<'_>, unit: &Unit<'_>) -> bool {
    let same = |twin: Unit<'_>| {
        twin.code
            .iter()
            .map(|code| (code.address, code.bytes))
            .eq(unit.code.iter().map(|code| (code.address, code.bytes)))
    };
    twin.unit(&|_| false).is_ok_and(same)
}

impl Part<'_> {
    /// Returns the report's entry for a routine of a linked file, and a phrase that says how the
    /// routine is reached. Calls are not counted.
    fn describe_routine(&self, routine: &'static Routine) -> (Stub, &'static str) {
        let way = match self
            .routes
            .iter()
            .find(|route| route.routine == routine)
            .map(|route| route.via)
        {
            Some(RouteKind::Entry { .. }) => "in place of musl's",
            Some(RouteKind::Resolver) => "through glibc's IFUNC slots",
            _ => "through the PLT and GOT",
        };
        let stub = self.stub(routine.shape(), State::Undefined, Some(routine.name.as_bytes()));
        (Stub { edit: Edit::Libc, ..stub }, way)
    }
}

impl Planner<'_> {
    /// Plans a kernel for each routine that has a route.
    pub(in crate::patch) fn add_kernels(
        &mut self,
        planned: &mut PartPlan<'_, '_>,
    ) -> Result<(), Refusal> {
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
        for routine in Routine::all()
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

/// Adds the segment with the kernels, and points every route at its kernel.
pub(in crate::patch) fn redirect(
    elf: &Elf<'_>,
    planned: &PartPlan<'_, '_>,
    splices: &mut Splices,
) -> Result<(), Refusal> {
    let PartPlan { part, ref kernels, guard, .. } = *planned;
    let set = arch::of(part.unit.arch);
    let is_referenced = |targets: &Range<u64>| {
        part.unit.code.iter().any(|code| set.refers_to(code.bytes, code.address, targets))
    };
    let place = elf.place_segment(guard, &is_referenced)?;
    let base = place.address;
    let too_far = || Refusal::unsupported("it spans gigabytes, more than a jump can cross");
    let (mut code, mut functions, mut rows) = (Vec::new(), Vec::new(), Vec::new());
    for (routine, function) in kernels {
        code.resize(code.len().next_multiple_of(BODY_ALIGN), 0);
        let kernel = base + code.len() as u64;
        functions.push(Function {
            name: routine.kernel_name.as_bytes(),
            range: code.len()..code.len() + function.len,
            is_global: true,
            is_comdat: false,
        });
        let start = code.len();
        code.extend(&function.code);
        if let Some(guard) = guard {
            for field in function.guard_fields.iter().map(|field| start + field) {
                let distance = guard.address.wrapping_sub(base + field as u64 + 4) as i64;
                let distance = i32::try_from(distance).map_err(|_| too_far())?;
                code[field..field + 4].copy_from_slice(&distance.to_le_bytes());
            }
        }
        // glibc's resolver stays as it is. Its relocations are redirected to this new resolver.
        let resolver = base + code.len() as u64;
        code.extend(set.resolver(resolver, kernel));

        for route in part.routes.iter().filter(|route| route.routine == *routine) {
            let mut row = Row::of(route);
            match route.via {
                RouteKind::Plt => {
                    splices.overwrite(
                        route.offset,
                        set.jump(route.address, kernel, true).ok_or_else(too_far)?,
                    );
                }
                RouteKind::Entry { len } => {
                    let mut entry = set.landing_pad(&part.bytes[route.offset..][..len]);
                    row.address += entry.len() as u64;
                    entry.extend(set.jump(row.address, kernel, false).ok_or_else(too_far)?);
                    // So short a routine is itself a jump to another, such as `bcmp` to `memcmp`.
                    if entry.len() > len {
                        continue;
                    }
                    splices.overwrite(route.offset, entry);
                }
                RouteKind::Pointer => elf.point_relocation_at(route.offset, kernel, splices),
                RouteKind::Resolver => elf.set_resolver(route.offset, resolver, splices),
            }
            rows.push(row);
        }
    }
    let rooms = part
        .rooms
        .iter()
        .map(|room| room.offset..room.offset + usize::from(room.record.room) + RECORD_LEN);
    let contents = SegmentContents {
        code,
        functions: &functions,
        frame: set.leaf_frame(),
        routes: table::write(&rows),
        rooms: rooms.collect(),
    };
    elf.add_segment(&place, contents, splices)
}
