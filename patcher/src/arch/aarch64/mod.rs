//! AArch64. `encode` and `assemble` know instructions, `moves` and `loops` build blocks from them,
//! `policy` says which block serves which length, and `scans` has the kernels that only read. `read`
//! takes a donor's instructions apart.

mod assemble;
mod calls;
mod encode;
mod loops;
mod moves;
mod policy;
mod read;
mod scans;
mod source;

use std::ops::Range;

use super::survey::Step;
use super::{Choice, InstructionSet, RECORD_LEN, Reference};
use crate::model::cpu::{Cpu, Levels};
use crate::model::linkage::{Field, LeafFrame, Relocation};
use crate::model::record::{Convention, MAGIC, Shape};
use encode::{BRK, BTI_C, NOP, RET, X0, ZERO, bytes_of, movz};
use moves::Emitter;

pub(super) struct AArch64;

impl InstructionSet for AArch64 {
    fn record(&self, words: [u32; 3]) -> Vec<u8> {
        let halves = words.into_iter().flat_map(|word| [word as u16, (word >> 16) as u16]);
        bytes_of(halves.map(|half| movz(ZERO, half)))
    }

    fn candidates(&self, code: &[u8]) -> Vec<(usize, [u32; 3])> {
        let needle = movz(ZERO, u16::from_le_bytes([MAGIC[0], MAGIC[1]])).to_le_bytes();
        let read = |at: usize| {
            let bytes = code.get(at..at + RECORD_LEN)?;
            let half = |index: usize| u32::from_le_bytes(bytes.as_chunks().0[index]) >> 5 & 0xffff;
            let words = [0, 2, 4].map(|index| half(index) | half(index + 1) << 16);
            (at.is_multiple_of(4) && self.record(words) == bytes).then_some((at, words))
        };
        memchr::memmem::find_iter(code, &needle).filter_map(read).collect()
    }

    fn fill_room(
        &self,
        shape: Shape,
        room: usize,
        levels: Levels,
    ) -> Result<(Vec<u8>, Choice), usize> {
        let mut emitter = Emitter::new(shape);
        let choice = policy::emit(&mut emitter, levels.floor);
        Ok((emitter.asm.fill_room(room)?, choice))
    }

    fn body_room(&self, _: Shape) -> u16 {
        768
    }

    fn prologue(&self, _has_guard: bool) -> Vec<u8> {
        bytes_of([BTI_C])
    }

    fn write_dispatcher(&self, _: &mut [u8], _: Convention, _: Cpu, _: &[(Cpu, usize)], _: usize) {
        unreachable!("AArch64 has one level, so none of its rooms has a guard")
    }

    fn dispatched(&self, _: &[u8]) -> Vec<(Cpu, usize)> {
        Vec::new()
    }

    fn aim(
        &self,
        code: &mut [u8],
        at: usize,
        field: Field,
        base: usize,
        offset: i64,
    ) -> Option<()> {
        calls::aim(code, at, field, base, offset)
    }

    fn nops(&self, len: usize) -> Vec<u8> {
        NOP.to_le_bytes().into_iter().cycle().take(len).collect()
    }

    fn traps(&self, len: usize) -> Vec<u8> {
        BRK.to_le_bytes().into_iter().cycle().take(len).collect()
    }

    fn jump(&self, from: u64, to: u64, _replaces_indirect: bool) -> Option<Vec<u8>> {
        calls::jump(from, to)
    }

    fn jumps_through(&self, code: &[u8], address: u64, slot: u64) -> Vec<usize> {
        calls::jumps_through(code, address, slot)
    }

    fn landing_pad(&self, function: &[u8]) -> Vec<u8> {
        let mut pads = encode::OTHER_LANDING_PADS.into_iter().chain([BTI_C]);
        let has_pad = pads.any(|pad| function.starts_with(&pad.to_le_bytes()));
        bytes_of(has_pad.then_some(BTI_C))
    }

    fn refers_to(&self, code: &[u8], address: u64, targets: &Range<u64>) -> bool {
        calls::refers_to(code, address, targets)
    }

    fn resolver(&self, address: u64, target: u64) -> Vec<u8> {
        bytes_of([BTI_C, encode::adr(X0, target.wrapping_sub(address + 4) as i32), RET])
    }

    fn classify(&self, unit: &[u8], relocation: &Relocation) -> Reference {
        calls::classify(unit, relocation)
    }

    /// A call is a single instruction, and no copy fits in one.
    fn replace_call(&self, _: &[u8], _: &Relocation, _: Shape) -> Option<(usize, Vec<u8>)> {
        None
    }

    fn guess_length(&self, unit: &[u8], relocation: &Relocation) -> Option<u32> {
        calls::guess_length(unit, relocation)
    }

    fn step(&self, code: &[u8], at: usize) -> Option<Step> {
        read::step(code, at)
    }

    fn leaf_frame(&self) -> LeafFrame {
        LeafFrame {
            // Code in steps of 4, data in steps of -8, and the return address in x30.
            factors_and_return_column: &[4, 0x78, 30],
            // DW_CFA_def_cfa sp, 0.
            rules: &[0x0c, 31, 0],
            rules_for: |_| Vec::new(),
        }
    }
}
