//! What a room's tests of its guard show about the CPU, at each instruction.
//!
//! Another thread may set the guard at any time, so every test is followed for every value. Control
//! is followed along both sides of all other branches, so the result holds for all arguments.

use std::collections::{BTreeSet, HashMap, HashSet};

use iced_x86::{Code, ConditionCode, Instruction};

use super::detection::{self, is_guard, level_of};
use super::program::Fault;
use crate::check::decode::x86_64::{Decoder, R11};
use crate::check::decode::{Destination, Flow};
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::{GUARD_FULL_WIDTH, GUARD_UNSET, Shape};

#[derive(Default)]
pub(super) struct Guarded {
    /// For each offset, the least value that the guard has been seen to hold on any path there.
    least: HashMap<usize, u8>,
    /// The offsets of the comparisons of the guard, and the value that each compares it with.
    pub tests: HashMap<usize, u8>,
    /// Where proved code begins that sets the guard and then starts the room again.
    pub detections: BTreeSet<usize>,
}

impl Guarded {
    /// The level that every CPU which reaches `offset` has.
    pub(super) fn level_at(&self, arch: Arch, offset: usize) -> Cpu {
        self.least.get(&offset).map_or(arch.levels()[0], |least| level_of(*least))
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Path {
    offset: usize,
    /// Whether `r11` still holds the guard's address.
    has_address: bool,
    /// The highest value that has been read.
    highest: u8,
    last_read: Option<u8>,
    /// While the flags are those of a test of the guard, the value that it was compared with.
    compared_with: Option<u8>,
}

/// `code` starts with the room. Whatever leaves it is left to the other checks.
pub(super) fn check(shape: Shape, code: &[u8]) -> Result<Guarded, Fault> {
    let mut guarded = Guarded::default();
    if !shape.has_guard {
        return Ok(guarded);
    }
    let (mut decoder, mut seen, mut elsewhere) =
        (Decoder::new(code, 0), HashSet::new(), HashSet::new());
    let mut pending = vec![Path {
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
        let next = Path { offset: offset + instruction.len, ..path };

        if path.has_address && raw.code() == Code::Cmp_rm8_imm8 && is_guard(&raw) {
            guarded.tests.insert(offset, raw.immediate8());
            pending.extend((GUARD_UNSET..=GUARD_FULL_WIDTH).map(|value| Path {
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
        let next = Path {
            has_address: path.has_address
                && instruction.written >> R11 & 1 == 0
                && instruction.flow != Flow::Call,
            compared_with: path.compared_with.filter(|_| is_jump),
            ..next
        };
        let is_taken = path
            .last_read
            .zip(next.compared_with)
            .and_then(|(left, right)| outcome(&raw, left, right));
        if let Some(Destination::Direct(target)) = instruction.destination
            && is_taken != Some(false)
        {
            pending.push(Path { offset: target as usize, ..next });
        }
        if matches!(instruction.flow, Flow::Next | Flow::Branch | Flow::Call)
            && is_taken != Some(true)
        {
            pending.push(next);
        }
    }
    // The other checks take these offsets for the guard's own, on every path.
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

/// Whether a jump is taken after `cmp left, right`. `None` unless it has an unsigned condition.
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
