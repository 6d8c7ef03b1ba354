//! Phase three: a plan as changes to the file's bytes, with checksums and signatures made good.

mod libc;

use std::cell::LazyCell;
use std::rc::Rc;

use crate::arch;
use crate::cpu::Cpu;
use crate::error::Refusal;
use crate::find::{END_PREFIX, Found};
use crate::format::{Name, NewBody, NewEntry, SymbolEdits, archive, universal};
use crate::hash::fnv;
use crate::plan::{PartPlan, Plan};
use crate::record::Operation;
use crate::splice::{Output, Splices};

pub(crate) fn apply<'a>(found: &Found<'a>, plan: &Plan<'_, 'a>) -> Result<Output<'a>, Refusal> {
    if found.slices.is_empty() {
        return apply_to_slice(found.bytes, &plan.parts)?.over(found.bytes);
    }
    let (mut splices, mut gains) = (Splices::default(), Vec::new());
    for (index, slice) in found.slices.iter().enumerate() {
        let first =
            |index: usize| plan.parts.partition_point(|planned| planned.part.slice < Some(index));
        let changes = apply_to_slice(slice.bytes, &plan.parts[first(index)..first(index + 1)])?;
        gains.push(changes.growth());
        splices.include(slice.start, changes);
    }
    universal::account_for_growth(&found.slices, &gains, &mut splices)?;
    splices.over(found.bytes)
}

/// `bytes` are those of a slice, or of a whole file that has none.
fn apply_to_slice(bytes: &[u8], parts: &[PartPlan<'_, '_>]) -> Result<Splices, Refusal> {
    let (mut splices, mut grown) = (Splices::default(), Vec::new());
    for planned in parts {
        let part = planned.part;
        let changes = apply_to_part(planned).map_err(|refusal| part.blame(refusal))?;
        if let Some(member) = &part.member
            && changes.growth() > 0
        {
            grown.push((member, changes.growth()));
        }
        splices.include(part.member.as_ref().map_or(0, |member| member.start), changes);
    }
    if !grown.is_empty() {
        archive::account_for_growth(bytes, &grown, &mut splices)?;
    }
    Ok(splices)
}

fn apply_to_part(planned: &PartPlan<'_, '_>) -> Result<Splices, Refusal> {
    let part = planned.part;
    let mut splices = Splices::default();
    // First, so that its record of what it overwrites is the same at every level.
    if let Some(elf) = part.binary.as_elf().filter(|_| !planned.kernels.is_empty()) {
        libc::redirect(elf, planned, &mut splices)?;
    }
    for (offset, bytes) in &planned.rooms {
        splices.overwrite(*offset, Rc::clone(bytes));
    }
    let mut edits = SymbolEdits::default();
    for call in &planned.calls {
        splices.overwrite(call.offset, call.code.as_slice());
        edits.dropped.push(call.relocation);
    }
    // A body is named for its floor, so that a linker never gives a baseline object an AVX2 copy.
    let leveled = |stub: &str| {
        let at = |level: &Cpu| format!("{stub}.{level}");
        Name {
            now: at(&planned.levels.floor),
            alternatives: part.unit.arch.levels().iter().map(at).collect(),
        }
    };
    let object = LazyCell::new(|| fnv(part.bytes.iter().copied()));
    for (undefined, body) in part.undefined.iter().zip(&planned.bodies) {
        let name = undefined.routine.map_or(undefined.name, |routine| routine.kernel_name());
        let entries = body.thunks.iter().map(|thunk| NewEntry {
            name: leveled(&format!("{name}_{}", thunk.size)),
            range: thunk.range.clone(),
            callers: &thunk.callers,
        });
        edits.bodies.push(NewBody {
            symbol: undefined.symbol,
            name,
            code: &body.code,
            len: body.len,
            guard_fields: &body.guard_fields,
            entries: entries.collect(),
            end: leveled(&format!("{END_PREFIX}{:x}_{}", *object, undefined.symbol)),
        });
        let own_name = || Name { now: name.into(), alternatives: vec![name.into()] };
        let is_donated = undefined.shape.operation == Operation::User;
        edits.renames.push((undefined.symbol, if is_donated { own_name() } else { leveled(name) }));
    }
    edits.renames.extend(part.defined.iter().map(|(symbol, stub)| (*symbol, leveled(stub))));
    part.binary.edit_symbols(&edits, arch::of(part.unit.arch).leaf_frame(), &mut splices)?;
    splices.settle(part.bytes)?;
    part.binary.seal(&mut splices)?;
    Ok(splices)
}
