//! Phase three: turns a plan into changes to the file's bytes, and updates checksums and signatures.

use std::rc::Rc;

use super::edits::{define, libc};
use super::find::Found;
use super::plan::Plan;
use super::planner::PartPlan;
use crate::format::splice::{Output, Splices};
use crate::format::{archive, universal};
use crate::model::error::Refusal;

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

/// Returns the splices for one slice of a universal file, or for a whole file that has no slices.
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
    // The libc edit comes first. Its undo record lists the earlier splices, and must not depend on the level.
    match part.binary.as_elf() {
        Some(elf) if !planned.kernels.is_empty() => libc::redirect(elf, planned, &mut splices)?,
        Some(elf) if elf.has_added_segment() => elf.drop_partial_index(&mut splices)?,
        _ => {}
    }
    for (offset, bytes) in &planned.rooms {
        splices.overwrite(*offset, Rc::clone(bytes));
    }
    define::apply(planned, &mut splices)?;
    splices.settle(part.bytes)?;
    part.binary.seal(&mut splices)?;
    Ok(splices)
}
