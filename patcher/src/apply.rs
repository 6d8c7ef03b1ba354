//! Phase three: a plan as changes to the file's bytes.

use std::cell::LazyCell;
use std::rc::Rc;

use crate::arch;
use crate::cpu::Cpu;
use crate::error::Refusal;
use crate::find::{END_PREFIX, Found};
use crate::format::{Name, NewBody, NewEntry, SymbolEdits, archive};
use crate::hash::fnv;
use crate::libc;
use crate::plan::{PartPlan, Plan};
use crate::splice::{Output, Splices};

pub(crate) fn apply<'a>(found: &Found<'a>, plan: &Plan<'_, 'a>) -> Result<Output<'a>, Refusal> {
    let mut splices = Splices::default();
    let mut grown = Vec::new();
    for planned in &plan.parts {
        let changes = apply_to_part(planned)?;
        if let Some(member) = &planned.part.member
            && changes.growth() > 0
        {
            grown.push((member, changes.growth()));
        }
        splices.include(planned.part.start(), changes);
    }
    if !grown.is_empty() {
        archive::account_for_growth(found.bytes, &grown, &mut splices)?;
    }
    splices.over(found.bytes)
}

fn apply_to_part(planned: &PartPlan<'_, '_>) -> Result<Splices, Refusal> {
    let part = planned.part;
    let mut splices = Splices::default();
    // First, so that its record of what it overwrites is the same at every level.
    if !planned.kernels.is_empty() {
        libc::image::redirect(part, &planned.kernels, &mut splices)?;
    }
    for (room, bytes) in part.rooms.iter().zip(&planned.rooms) {
        splices.overwrite(room.offset, Rc::clone(bytes));
    }
    let mut edits = SymbolEdits::default();
    for call in &planned.calls {
        splices.overwrite(call.offset, call.code.as_slice());
        edits.dropped.push(call.relocation);
    }
    // A body is named for its level, so that a linker never gives a baseline object an AVX2 copy.
    let leveled = |stub: &str| {
        let at = |level: &Cpu| format!("{stub}.{level}");
        Name { now: at(&planned.level), alternatives: part.arch.levels().iter().map(at).collect() }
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
            entries: entries.collect(),
            end: leveled(&format!("{END_PREFIX}{:x}_{}", *object, undefined.symbol)),
        });
        edits.renames.push((undefined.symbol, leveled(name)));
    }
    edits.renames.extend(part.defined.iter().map(|(symbol, stub)| (*symbol, leveled(stub))));
    part.elf.edit_symbols(&edits, arch::leaf_frame(part.arch), &mut splices)?;
    Ok(splices)
}
