//! What a room's tests of its guard show about the CPU, at each instruction.
//!
//! Another thread may set the guard at any time, so every test is followed for every value. Control
//! is followed along both sides of all other branches, so the result holds for all arguments.

use std::collections::{BTreeSet, HashMap, HashSet};

use iced_x86::{Code, ConditionCode, Instruction};

use super::detection;
use super::detection::{is_guard, level_of};
use super::program::Fault;
use crate::decode::instruction::{BranchTarget, Flow};
use crate::decode::x86_64::Decoder;
use crate::decode::x86_registers::R11;
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::{GUARD_FULL_WIDTH, GUARD_UNSET, Shape};

#[derive(Default)]
pub(super) struct Guarded {
    /// For each offset, the minimum over all paths to it of the highest guard value that the path
    /// has read. The CPU is known to have that value's level there.
    least: HashMap<usize, u8>,
    /// The offsets of the comparisons of the guard, and the value that each compares it with.
    pub tests: HashMap<usize, u8>,
    /// The offsets at which proved detection code begins. It sets the guard and restarts the room.
    pub detections: BTreeSet<usize>,
}

impl Guarded {
    /// The level that every CPU which reaches `offset` has.
    pub(super) fn level_at(&self, arch: Arch, offset: usize) -> Cpu {
        self.least.get(&offset).map_or(arch.levels()[0], |least| level_of(*least))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct GuardPath {
    offset: usize,
    /// Whether `r11` still holds the guard's address.
    has_address: bool,
    /// The highest value that this path has read from the guard.
    highest: u8,
    last_read: Option<u8>,
    /// While the flags are those of a test of the guard, the value that it was compared with.
    compared_with: Option<u8>,
}

/// Finds the guard's tests and the level that they show at each offset, and proves any detection
/// code. `code` starts with the room. Paths that leave it are left to the other checks.
pub(super) fn check(shape: Shape, code: &[u8]) -> Result<Guarded, Fault> {
    let mut guarded = Guarded::default();
    if !shape.has_guard {
        return Ok(guarded);
    }
    let (mut decoder, mut seen, mut elsewhere) =
        (Decoder::new(code, 0), HashSet::new(), HashSet::new());
    let mut pending = vec![GuardPath {
        offset: 0,
        has_address: true,
        highest: GUARD_UNSET,
        last_read: None,
        compared_with: None,
    }];
    while let Some(path) = pending.pop() {
        let offset = path.offset;
        if offset >= code.len() || !seen.insert(path) {
            continue;
        }
        let least = guarded.least.entry(offset).or_insert(path.highest);
        *least = path.highest.min(*least);
        let (raw, instruction) = (decoder.raw(offset as u64), decoder.detailed(offset as u64));
        let next = GuardPath { offset: offset + instruction.len, ..path };

        if path.has_address && raw.code() == Code::Cmp_rm8_imm8 && is_guard(&raw) {
            guarded.tests.insert(offset, raw.immediate8());
            pending.extend((GUARD_UNSET..=GUARD_FULL_WIDTH).map(|value| GuardPath {
                highest: path.highest.max(value),
                last_read: Some(value),
                compared_with: Some(raw.immediate8()),
                ..next
            }));
            continue;
        }
        if path.has_address && path.last_read == Some(GUARD_UNSET) && detection::begins(&raw) {
            if guarded.detections.insert(offset) {
                detection::check(code, offset, shape.convention)?;
            }
            continue;
        }
        elsewhere.insert(offset);

        let is_jump = raw.is_jcc_short_or_near() || raw.is_jmp_short_or_near();
        let next = GuardPath {
            has_address: path.has_address
                && instruction.written >> R11 & 1 == 0
                && instruction.flow != Flow::Call,
            compared_with: if is_jump { path.compared_with } else { None },
            ..next
        };
        let is_taken = path
            .last_read
            .zip(next.compared_with)
            .and_then(|(left, right)| outcome(&raw, left, right));
        if let Some(BranchTarget::Direct(target)) = instruction.destination
            && is_taken != Some(false)
        {
            pending.push(GuardPath { offset: target as usize, ..next });
        }
        if matches!(instruction.flow, Flow::Next | Flow::Branch | Flow::Call)
            && is_taken != Some(true)
        {
            pending.push(next);
        }
    }
    // The other checks treat these offsets as a guard test or as detection on every path, which is
    // sound only if no path reaches them as ordinary code.
    let shared =
        guarded.tests.keys().chain(&guarded.detections).filter(|offset| elsewhere.contains(offset));
    match shared.min() {
        Some(&offset) => Err(Fault {
            offset,
            problem: "is also reached without the guard's address, or with the guard set".into(),
        }),
        None => Ok(guarded),
    }
}

/// Returns whether the jump `raw` is taken after `cmp left, right`, or `None` unless its condition
/// is an unsigned comparison.
fn outcome(raw: &Instruction, left: u8, right: u8) -> Option<bool> {
    match raw.condition_code() {
        ConditionCode::b => Some(left < right),
        ConditionCode::be => Some(left <= right),
        ConditionCode::e => Some(left == right),
        ConditionCode::ne => Some(left != right),
        ConditionCode::ae => Some(left >= right),
        ConditionCode::a => Some(left > right),
        _ => None,
    }
}
