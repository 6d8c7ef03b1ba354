//! Checks the libc edit of a linked file as a whole: that the added segment is loaded, that the file still
//! unwinds, and that every route which was redirected reaches the start of a kernel for its routine.

use std::collections::HashMap;

use super::prologue::{LANDING_PAD_LEN, entry_of, is_landing_pad};
use super::unwinding;
use crate::decode::abi::abi;
use crate::decode::decoder::Decoder;
use crate::decode::instruction::{Assignment, BranchTarget, Flow};
use crate::format::Code;
use crate::format::elf::{CODE_SECTION, Elf};
use crate::model::error::Refusal;
use crate::model::linkage::any_within;
use crate::model::record::Convention;
use crate::model::report::{Note, Report};
use crate::patch::edits::libc::table::{Redirect, Row};
use crate::patch::edits::libc::{routes, table};
use crate::patch::part::Part;

pub(super) fn check(part: &Part<'_>, report: &mut Report) -> Result<(), Refusal> {
    let Some(elf) = part.binary.as_elf().filter(|elf| elf.has_added_segment()) else {
        return Ok(());
    };
    let mut faults: Vec<_> =
        elf.loading_faults()?.into_iter().map(|fault| Note::new(None, fault)).collect();
    faults.extend(unwinding::fault(elf, &part.unit.code)?.map(|fault| Note::new(None, fault)));
    let rows = match elf.routes_table()?.map(table::read) {
        Some(Ok(rows)) => rows,
        Some(Err(problem)) => {
            faults.push(Note::new(None, format!("the table of routes {problem}")));
            Vec::new()
        }
        None => rows_of_version_1(elf).unwrap_or_else(|cause| {
            let reason = format!("the routes to its kernels cannot be checked, since it has no table of them, and {cause}");
            faults.push(Note::new(None, reason));
            Vec::new()
        }),
    };
    let pointers: HashMap<_, _> = elf
        .local_pointers()?
        .map(|(slot, target, is_resolver)| (slot, (target, is_resolver)))
        .collect();
    let added = part.rooms.iter().filter(|room| room.section == Some(CODE_SECTION.as_bytes()));
    let kernels: HashMap<_, _> =
        added.map(|room| (entry_of(room), room.record.shape.operation)).collect();
    // Each kernel's guard is checked with its room, but any zeroed byte would pass there.
    let guard_of = |entry: &u64| {
        let at = entry.wrapping_add(LANDING_PAD_LEN);
        decoder_at(part, at)?.detailed(at).memory.map(|memory| memory.offset)
    };
    if let Some(guard) = elf.added_guard()
        && kernels.keys().any(|entry| guard_of(entry) != Some(guard))
    {
        faults.push(Note::new(None, "a kernel takes its guard from the program's own data"));
    }
    for Row { routine, redirect, address } in &rows {
        let (what, target) = match (redirect, pointers.get(address)) {
            (Redirect::Jump, _) => ("jump", jump_target(part, *address)),
            (Redirect::Pointer, Some(&(target, false))) => ("slot", Some(target)),
            (Redirect::Resolver, Some(&(resolver, true))) => ("slot", resolved(part, resolver)),
            _ => ("slot", None),
        };
        if target.and_then(|target| kernels.get(&target)) != Some(&routine.operation) {
            let reason = format!(
                "the {what} at {address:#x} does not reach the start of a {} kernel",
                routine.operation.name()
            );
            faults.push(Note::new(Some(routine.name.into()), reason));
        }
    }
    if faults.is_empty() && !rows.is_empty() {
        let reason = format!(
            "its segment is loaded, and every route reaches its kernel ({} in all)",
            rows.len()
        );
        report.passed.push(Note::new(Some("--libc".into()), reason));
    }
    report.failures.extend(faults);
    Ok(())
}

/// Version 1 has no table. Its routes are those of the original file whose bytes the edit overwrote.
fn rows_of_version_1(elf: &Elf<'_>) -> Result<Vec<Row>, Refusal> {
    /// A relocation's entry is the longest thing that a route's offset stands for.
    const ENTRY_LEN: usize = 24;
    let original = elf.original()?;
    let old = Elf::parse(&original.bytes)?;
    let mut starts: Vec<_> = original.edited.iter().map(|range| range.start).collect();
    starts.sort_unstable();
    let routes = routes::find(&old, &old, &old.unit(&|_| false)?)?.routes;
    let rows = routes.iter().filter(|route| route.routine.is_for_any_libc()).filter_map(|route| {
        let row = Row::of(route);
        let len = if row.redirect == Redirect::Jump { 1 } else { ENTRY_LEN };
        any_within(&starts, &(route.offset..route.offset + len)).then_some(row)
    });
    Ok(rows.collect())
}

fn decoder_at<'a>(part: &Part<'a>, address: u64) -> Option<Decoder<'a>> {
    let holds = |code: &&Code<'_>| {
        address.checked_sub(code.address).is_some_and(|at| at < code.bytes.len() as u64)
    };
    let code = part.unit.code.iter().find(holds)?;
    Some(Decoder::new(part.unit.arch, code.bytes, code.address))
}

/// Follows a direct jump, or AArch64's three instructions that jump farther.
fn jump_target(part: &Part<'_>, address: u64) -> Option<u64> {
    const VENEER_REGISTER: u8 = 16;
    let mut decoder = decoder_at(part, address)?;
    let first = decoder.detailed(address);
    match (first.flow, first.destination, first.sets) {
        (Flow::Jump, Some(BranchTarget::Direct(target)), _) => Some(target),
        (_, _, Some((VENEER_REGISTER, Assignment::Page(page)))) => {
            let [add, jump] = [4, 8].map(|step| decoder.detailed(address.wrapping_add(step)));
            let offset = add.memory.filter(|memory| memory.base == Some(VENEER_REGISTER))?.offset;
            let is_whole = matches!(add.sets, Some((VENEER_REGISTER, Assignment::Address)))
                && matches!(
                    (jump.flow, jump.destination),
                    (Flow::Jump, Some(BranchTarget::Register(VENEER_REGISTER)))
                );
            is_whole.then_some(page.wrapping_add(offset))
        }
        _ => None,
    }
}

/// Returns what a resolver of the patcher's form returns: after a landing pad, it takes an address.
fn resolved(part: &Part<'_>, resolver: u64) -> Option<u64> {
    let mut decoder = decoder_at(part, resolver)?;
    let at = resolver.wrapping_add(LANDING_PAD_LEN);
    let take = decoder.detailed(at);
    let result = abi(part.unit.arch, Convention::Standard).result;
    let is_whole = is_landing_pad(&mut decoder, resolver)
        && matches!(take.sets, Some((register, Assignment::Address)) if register == result)
        && decoder.detailed(at.wrapping_add(take.len as u64)).flow == Flow::Return;
    take.memory
        .filter(|memory| is_whole && memory.base.is_none() && !memory.is_indexed())
        .map(|memory| memory.offset)
}
