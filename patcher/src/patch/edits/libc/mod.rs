//! The libc edit: `memcpy`, `memmove` and `memset` as stubs, in code that never heard of rawbuf.
//!
//! In an object they are undefined symbols, and the define edit does the work. In a linked file,
//! `routes` finds how they are reached, and each route is redirected to a kernel in an added segment.
//! Only the kernels' rooms depend on the level, so a later patch is a body edit.

mod routes;
pub(crate) mod routine;

use crate::arch;
use crate::format::elf::Elf;
use crate::format::{BODY_ALIGN, Function, Kind};
use crate::model::report::{Edit, Note, State, Stub};
use crate::patch::part::{Part, Route, RouteKind};
use crate::patch::planner::{PartPlan, Planner};
use crate::support::error::Refusal;
use crate::support::splice::Splices;
use routine::Routine;

/// Returns the routes that are still to be redirected. An object has none, and neither has a file
/// that this edit has already changed.
pub(in crate::patch) fn find(part: &Part<'_>) -> Result<Vec<Route>, Refusal> {
    let Some(elf) = part.binary.as_elf() else {
        return Err(Refusal::unsupported(format!(
            "it is {}, and --libc is for ELF only",
            part.unit.format
        )));
    };
    routes::refuse_sanitizers(elf)?;
    if part.unit.kind == Kind::Object || elf.has_added_segment() {
        return Ok(Vec::new());
    }
    routes::find(elf, &part.unit)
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
            Some(RouteKind::Entry { is_plt: false, .. }) => "in place of musl's",
            Some(RouteKind::Resolver { .. }) => "through glibc's IFUNC slots",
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
    let base = elf.free_address(guard)?;
    let too_far = || Refusal::unsupported("it spans gigabytes, more than a jump can cross");
    let (mut code, mut functions) = (Vec::new(), Vec::new());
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
            match route.via {
                RouteKind::Entry { offset, address, is_plt } => {
                    splices
                        .overwrite(offset, set.jump(address, kernel, is_plt).ok_or_else(too_far)?);
                }
                RouteKind::Pointer { entry } => elf.point_relocation_at(entry, kernel, splices),
                RouteKind::Resolver { entry } => elf.set_resolver(entry, resolver, splices),
            }
        }
    }
    elf.add_segment(base, guard, code, &functions, set.leaf_frame(), splices)
}
