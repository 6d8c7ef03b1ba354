//! The define edit: an object's undefined symbol gets a function, in an added section.

mod find;
mod plan;

use std::cell::LazyCell;

use crate::arch;
use crate::format::splice::Splices;
use crate::format::{Name, NewBody, NewEntry, SymbolEdits};
use crate::model::cpu::Cpu;
use crate::model::error::Refusal;
use crate::model::hash::fnv;
use crate::model::record::Operation;
use crate::patch::planner::PartPlan;

/// The prefix of the symbol that marks the end of an added section.
const END_PREFIX: &str = "rawbuf_end_";

pub(in crate::patch) fn apply(
    planned: &PartPlan<'_, '_>,
    splices: &mut Splices,
) -> Result<(), Refusal> {
    let part = planned.part;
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
        let name = undefined.routine.map_or(undefined.name, |routine| routine.kernel_name);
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
    part.binary.edit_symbols(&edits, arch::of(part.unit.arch).leaf_frame(), splices)
}
