//! Phase three: a plan as changes to the file's bytes.

use std::rc::Rc;

use crate::cpu::Cpu;
use crate::error::Refusal;
use crate::find::Found;
use crate::format::{NewBody, Rename, SymbolEdits, archive};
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
    for (room, bytes) in part.rooms.iter().zip(&planned.rooms) {
        splices.overwrite(room.offset, Rc::clone(bytes));
    }
    let mut edits = SymbolEdits::default();
    for call in &planned.calls {
        splices.overwrite(call.offset, call.code.as_slice());
        edits.dropped.push(call.relocation);
    }
    for (undefined, code) in part.undefined.iter().zip(&planned.bodies) {
        edits.bodies.push(NewBody { symbol: undefined.symbol, name: undefined.name, code });
    }
    // A body is named for its level, so that a linker never gives a baseline object an AVX2 copy.
    let new = part.undefined.iter().map(|undefined| (undefined.symbol, undefined.name));
    for (symbol, stub) in new.chain(part.defined.iter().copied()) {
        let named = |level: &Cpu| format!("{stub}.{level}");
        let alternatives = part.arch.levels().iter().map(named).collect();
        edits.renames.push(Rename { symbol, name: named(&planned.level), alternatives });
    }
    part.elf.edit_symbols(&edits, &mut splices)?;
    Ok(splices)
}
