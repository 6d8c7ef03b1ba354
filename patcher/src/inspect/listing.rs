//! Disassembles a stub.

use std::collections::BTreeMap;

use crate::arch;
use crate::decode::decoder::Decoder;
use crate::decode::instruction::{BranchTarget, Flow, Simd};
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::{Class, Operation};
use crate::model::report::{Assembly, Line, Listing, Stub};
use crate::patch::part::{Part, Room};

/// The most instructions of a fallback that are shown, with the jump to it.
const MOST_LINES: usize = 10;

const LONGEST_INSTRUCTION: usize = 15;

impl Stub {
    /// Disassembles its code, if an inspector was asked for that. The text takes many times the space of
    /// the code, so it is made anew for each call.
    pub fn assembly(&self) -> Option<Assembly> {
        let Listing { arch, address, fallback: before, after, level } = self.listing.as_ref()?;
        let before = before.as_ref().map(|(start, code)| fallback(*arch, *address, *start, code));
        let after = reachable(*arch, after, *address);
        Some(Assembly { before: before.unwrap_or_default(), after, level: *level })
    }
}

impl Listing {
    /// `after` is the code that the room holds, or would hold, at `level`.
    pub(super) fn new(part: &Part<'_>, room: &Room<'_>, after: &[u8], level: Option<Cpu>) -> Self {
        let shape = room.record.shape;
        let following = part.bytes.get(room.offset + room.fallback_offset()..).unwrap_or_default();
        let len = if shape.operation == Operation::Level {
            0
        } else {
            following.len().min(MOST_LINES * LONGEST_INSTRUCTION)
        };
        let start = room.address.wrapping_add(room.fallback_offset() as u64);
        Self {
            arch: part.unit.arch,
            address: room.address,
            fallback: (shape.class != Class::Defined).then(|| (start, following[..len].into())),
            after: after.into(),
            level,
        }
    }
}

pub(super) fn line(decoder: &mut Decoder<'_>, address: u64) -> Line {
    Line {
        address,
        text: decoder.text(address),
        is_vector: decoder.detailed(address).simd != Simd::None,
        is_in_vector_loop: false,
        source_line: None,
    }
}

/// The instructions that control can reach in a room, in order.
fn reachable(arch: Arch, code: &[u8], address: u64) -> Vec<Line> {
    let (mut decoder, mut lines, mut pending) =
        (Decoder::new(arch, code, address), BTreeMap::new(), vec![address]);
    while let Some(at) = pending.pop() {
        if at.wrapping_sub(address) >= code.len() as u64 || lines.contains_key(&at) {
            continue;
        }
        let instruction = decoder.outline(at);
        lines.insert(at, line(&mut decoder, at));
        if let Some(BranchTarget::Direct(target)) = instruction.destination {
            pending.push(target);
        }
        if matches!(instruction.flow, Flow::Next | Flow::Branch | Flow::Call) {
            pending.push(at.wrapping_add(instruction.len as u64));
        }
    }
    lines.into_values().collect()
}

/// What runs unpatched: the jump from the room to `code`, which lies at `start`, and that up to its first call.
fn fallback(arch: Arch, room: u64, start: u64, code: &[u8]) -> Vec<Line> {
    let jump = arch::of(arch).jump(room, start, false).unwrap_or_default();
    let mut lines = vec![line(&mut Decoder::new(arch, &jump, room), room)];
    let (mut decoder, mut at) = (Decoder::new(arch, code, start), start);
    while lines.len() < MOST_LINES && !code.is_empty() {
        let instruction = decoder.outline(at);
        lines.push(line(&mut decoder, at));
        if !matches!(instruction.flow, Flow::Next | Flow::Branch) {
            break;
        }
        at = at.wrapping_add(instruction.len as u64);
    }
    lines
}
