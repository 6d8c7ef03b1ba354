//! Checks a donor's function. What it should compute is unknown, so only its form is checked.

use std::collections::{BTreeMap, HashSet};

use super::guard;
use super::program::Fault;
use super::sequence::Verdict;
use crate::decode::abi::abi;
use crate::decode::decoder::Decoder;
use crate::decode::instruction::{BranchTarget, Cleanup, Flow, Instruction};
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::Shape;
use crate::model::report::Proof;

/// The limit on states to visit, which is many times the instructions of the largest room.
const MOST_PATHS: usize = 1 << 20;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct DonorPath {
    offset: usize,
    is_unfenced: bool,
    has_dirty_upper_halves: bool,
    /// The return addresses of the two innermost helper calls, innermost first. Older ones are
    /// forgotten.
    returns: [Option<usize>; 2],
}

/// Returns whether a cleanup is pending after an instruction, given whether it was `before`.
fn is_pending(before: bool, cleanup: Cleanup) -> bool {
    if cleanup == Cleanup::Unchanged { before } else { cleanup == Cleanup::Required }
}

/// Checks that every path stays in the room and returns with streaming stores fenced and upper
/// halves clean, that preserved registers are saved if written, and that guarded code needs no more
/// than its guard shows. `fallback` is the offset of the stub's own code, if it has any.
pub(super) fn check(
    arch: Arch,
    shape: Shape,
    room: &[u8],
    fallback: Option<usize>,
) -> Result<Verdict, Fault> {
    let guarded = guard::check(shape, room)?;
    let mut decoder = Decoder::new(arch, room, 0);
    let (mut seen, mut instructions) = (HashSet::new(), BTreeMap::<usize, Instruction>::new());
    // Only a branch on the guard may go to the fallback, since nothing has changed by then.
    let mut dispatch_end = 0;
    while guarded.tests.contains_key(&dispatch_end) {
        dispatch_end += decoder.outline(dispatch_end as u64).len;
        let branch = decoder.outline(dispatch_end as u64);
        dispatch_end += if branch.flow == Flow::Branch { branch.len } else { 0 };
    }
    let is_dispatch = |offset: usize| offset < dispatch_end;
    let mut pending = vec![DonorPath {
        offset: 0,
        is_unfenced: false,
        has_dirty_upper_halves: false,
        returns: [None; 2],
    }];
    while let Some(mut path) = pending.pop() {
        if !seen.insert(path) || guarded.detections.contains(&path.offset) {
            continue;
        }
        let offset = path.offset;
        let fault = |problem: &str| Err(Fault { offset, problem: problem.into() });
        if seen.len() > MOST_PATHS {
            return fault("takes too long to check");
        }
        let instruction = decoder.detailed(offset as u64);
        instructions.insert(offset, instruction);
        path.is_unfenced = is_pending(path.is_unfenced, instruction.fence);
        path.has_dirty_upper_halves =
            is_pending(path.has_dirty_upper_halves, instruction.upper_halves);
        if instruction.memory.is_some_and(|memory| {
            memory.base.is_none() && !memory.is_indexed() && memory.offset > room.len() as u64
        }) && !instruction.is_thread_local
        {
            return fault("uses a fixed address outside the room");
        }
        match (instruction.flow, instruction.destination) {
            (Flow::Padding | Flow::Undecodable, _) => return fault("is no code to run"),
            (Flow::Return, _) if path.returns[0].is_some() => {
                pending.extend(path.returns[0].map(|offset| DonorPath {
                    offset,
                    returns: [path.returns[1], None],
                    ..path
                }));
            }
            (Flow::Return, _) if path.is_unfenced => {
                return fault("ends without a fence after streaming stores");
            }
            (Flow::Return, _) if path.has_dirty_upper_halves => {
                return fault("ends with dirty upper halves");
            }
            (Flow::Call, Some(BranchTarget::Direct(target))) if target < room.len() as u64 => {
                let returns = [Some(offset + instruction.len), path.returns[0]];
                pending.push(DonorPath { offset: target as usize, returns, ..path });
                // The helper's `ret` will continue after this call. If the call has pushed a return
                // address out of `returns`, the next instruction is followed directly too.
                if path.returns[1].is_none() {
                    continue;
                }
            }
            (_, Some(BranchTarget::Direct(target))) if target < room.len() as u64 => {
                pending.push(DonorPath { offset: target as usize, ..path })
            }
            (Flow::Jump | Flow::Branch, Some(BranchTarget::Direct(target)))
                if Some(target as usize) == fallback && is_dispatch(offset) => {}
            (_, Some(BranchTarget::Direct(_))) => return fault("leaves the room"),
            (Flow::Jump, _) => return fault("jumps where it cannot be followed"),
            (Flow::Call, _) => return fault("calls through a pointer, with no unwind data"),
            _ => {}
        }
        if matches!(instruction.flow, Flow::Next | Flow::Branch | Flow::Call) {
            pending.push(DonorPath { offset: offset + instruction.len, ..path });
        }
    }

    let saved = instructions.values().fold(0, |saved, instruction| saved | instruction.saved);
    let unsaved = abi(arch, shape.convention).preserved & !saved;
    if let Some((&offset, _)) = instructions.iter().find(|entry| entry.1.written & unsaved != 0) {
        return Err(Fault {
            offset,
            problem: "changes a register that must be kept, and never saves it".into(),
        });
    }
    // The unguarded code decides which level every CPU must have. Guarded code may need no more
    // than that level, or the one that its guard shows.
    let unprotected = |(offset, instruction): &(&usize, &Instruction)| {
        instruction.level.is_none_or(|needed| !arch.runs(guarded.level_at(arch, **offset), needed))
    };
    let needs = |level: Option<Cpu>, instruction: &Instruction| {
        Some(arch.higher(level?, instruction.level?))
    };
    let (guarded_code, open_code): (Vec<_>, Vec<_>) = instructions
        .iter()
        .filter(unprotected)
        .partition(|entry| guarded.level_at(arch, *entry.0) != arch.levels()[0]);
    let level =
        open_code.iter().try_fold(arch.levels()[0], |level, entry| needs(Some(level), entry.1));
    if let Some((offset, _)) = guarded_code.iter().find(|entry| needs(level, entry.1) != level) {
        let shown = guarded.level_at(arch, **offset);
        return Err(Fault {
            offset: **offset,
            problem: format!("is above {shown}, which is all that its guard shows"),
        });
    }
    let needs = level.map_or("more than any level has".into(), |level| level.to_string());
    let code =
        if guarded.tests.is_empty() { "a donor's function" } else { "a guarded choice of donors" };
    let description = format!("{code} of {} instructions, which needs {needs}", instructions.len());
    Ok(Verdict { proof: Proof::Form, declines: false, description, level })
}
