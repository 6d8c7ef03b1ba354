//! x86-64. `encode` and `assemble` know instructions, `moves` and `loops` build blocks from them,
//! `policy` says which block serves which length, `scans` has the kernels that only read, and `paths` which levels get code behind the `guard`.
//! `read` and `needs` take a donor's instructions apart.

mod assemble;
mod calls;
mod encode;
mod guard;
mod loops;
mod moves;
mod needs;
mod paths;
mod policy;
mod read;
mod scans;
mod source;

use std::ops::Range;

use super::survey::Step;
use super::{Choice, InstructionSet, Reference};
use crate::model::cpu::{Arch, Cpu, Levels};
use crate::model::linkage::{Field, LeafFrame, Relocation};
use crate::model::record::{Class, Convention, MAGIC, Record, Shape};
use assemble::Assembler;
use encode::{Encoder, INT3, PAYLOAD_NOP, RAX};
use moves::Emitter;

const WORD_LEN: usize = PAYLOAD_NOP.len() + 4;

pub(super) struct X86_64;

fn encoded(encode: impl FnOnce(&mut Vec<u8>)) -> Vec<u8> {
    let mut code = Vec::new();
    encode(&mut code);
    code
}

impl InstructionSet for X86_64 {
    fn record(&self, words: [u32; 3]) -> Vec<u8> {
        encoded(|code| words.into_iter().for_each(|word| code.payload_nop(word)))
    }

    fn candidates(&self, code: &[u8]) -> Vec<(usize, [u32; 3])> {
        let needle = [&PAYLOAD_NOP[..], &MAGIC].concat();
        let word = |at: usize| {
            let payload = code.get(at..at + WORD_LEN)?.strip_prefix(&PAYLOAD_NOP)?;
            Some(u32::from_le_bytes(payload.try_into().ok()?))
        };
        memchr::memmem::find_iter(code, &needle)
            .filter_map(|at| {
                Some((at, [word(at)?, word(at + WORD_LEN)?, word(at + 2 * WORD_LEN)?]))
            })
            .collect()
    }

    fn fill_room(
        &self,
        shape: Shape,
        room: usize,
        levels: Levels,
    ) -> Result<(Vec<u8>, Choice), usize> {
        let asm = match shape.class {
            Class::Site => Assembler::default(),
            Class::Body | Class::Defined => {
                Assembler::starting_at(self.prologue(shape.has_guard).len())
            }
        };
        let mut emitter = Emitter::new(asm, shape, source::of(shape.operation), levels.floor);
        let (choice, must_detect) = paths::emit(&mut emitter, levels);
        let mut code = emitter.asm.fill_room(room, shape.class == Class::Site)?;
        if must_detect {
            guard::write_detection(&mut code, shape.convention, levels.top());
        }
        Ok((code, choice))
    }

    fn body_room(&self, shape: Shape) -> u16 {
        match (shape.has_guard, shape.operation.streams()) {
            (true, _) if shape.operation.scans() => 1536,
            (false, _) | (true, true) => 1280,
            (true, false) => 3072,
        }
    }

    fn prologue(&self, has_guard: bool) -> Vec<u8> {
        encoded(|code| {
            code.endbr64();
            if has_guard {
                code.lea_relative(guard::GUARD, 0);
            }
        })
    }

    fn write_dispatcher(
        &self,
        room: &mut [u8],
        convention: Convention,
        ceiling: Cpu,
        entries: &[(Cpu, usize)],
        otherwise: usize,
    ) {
        guard::write_dispatcher(room, convention, ceiling, entries, otherwise)
    }

    fn dispatched(&self, room: &[u8]) -> Vec<(Cpu, usize)> {
        let (mut entries, mut at) = (Vec::new(), 0);
        for &level in Arch::X86_64.levels().iter().rev() {
            let test = guard::dispatch_test(level);
            if room[at..].starts_with(&test)
                && let Some(Step { len, target: Some(target), .. }) =
                    self.step(room, at + test.len())
            {
                entries.push((level, target));
                at += test.len() + len;
            }
        }
        entries
    }

    fn aim(
        &self,
        code: &mut [u8],
        at: usize,
        field: Field,
        base: usize,
        offset: i64,
    ) -> Option<()> {
        if field != Field::Distance {
            return None;
        }
        let distance = i32::try_from(offset.checked_add(base as i64 - at as i64)?).ok()?;
        *code.get_mut(at..)?.first_chunk_mut()? = distance.to_le_bytes();
        Some(())
    }

    fn nops(&self, len: usize) -> Vec<u8> {
        encoded(|code| code.nops(len))
    }

    fn traps(&self, len: usize) -> Vec<u8> {
        vec![INT3; len]
    }

    fn jump(&self, from: u64, to: u64, replaces_indirect: bool) -> Option<Vec<u8>> {
        calls::jump(from, to, replaces_indirect)
    }

    fn jumps_through(&self, code: &[u8], address: u64, slot: u64) -> Vec<usize> {
        calls::jumps_through(code, address, slot)
    }

    fn landing_pad(&self, function: &[u8]) -> Vec<u8> {
        let pad = self.prologue(false);
        if function.starts_with(&pad) { pad } else { Vec::new() }
    }

    fn refers_to(&self, code: &[u8], address: u64, targets: &Range<u64>) -> bool {
        calls::refers_to(code, address, targets)
    }

    fn resolver(&self, address: u64, target: u64) -> Vec<u8> {
        encoded(|code| {
            code.endbr64();
            let end = address + (code.len() + encoded(|lea| lea.lea_relative(RAX, 0)).len()) as u64;
            code.lea_relative(RAX, target.wrapping_sub(end) as i32);
            code.ret();
        })
    }

    fn classify(&self, unit: &[u8], relocation: &Relocation) -> Reference {
        calls::classify(unit, relocation)
    }

    fn replace_call(
        &self,
        unit: &[u8],
        relocation: &Relocation,
        shape: Shape,
    ) -> Option<(usize, Vec<u8>)> {
        calls::replace_call(unit, relocation, shape)
    }

    fn guess_length(&self, unit: &[u8], relocation: &Relocation) -> Option<u32> {
        calls::guess_length(unit, relocation)
    }

    fn step(&self, code: &[u8], at: usize) -> Option<Step> {
        read::step(code, at)
    }

    fn leaf_frame(&self) -> LeafFrame {
        LeafFrame {
            // Code in bytes, data in steps of -8, and the return address in column 16.
            factors_and_return_column: &[1, 0x78, 16],
            // DW_CFA_def_cfa rsp, 8; DW_CFA_offset rip, 1.
            rules: &[0x0c, 7, 8, 0x90, 1],
            rules_for: rules_for_detections,
        }
    }
}

/// Returns the call frame instructions which say that `rbx` is in `r10` at the end of each room in `code`
/// that may detect the CPU.
fn rules_for_detections(code: &[u8]) -> Vec<u8> {
    const ADVANCE_LOC4: u8 = 0x04;
    const REGISTER: u8 = 0x09;
    const RESTORE: u8 = 0xc0;
    // These are DWARF's numbers.
    let [rbx, r10] = [3, 10];
    let (mut rules, mut done) = (Vec::new(), 0);
    for (end, words) in X86_64.candidates(code) {
        if matches!(Record::parse(words), Some(Ok(record)) if guard::may_detect(record.shape))
            && let Some(gap) = end.checked_sub(done + guard::RBX_SAVED_LEN)
        {
            for (distance, rule) in
                [(gap, &[REGISTER, rbx, r10][..]), (guard::RBX_SAVED_LEN, &[RESTORE | rbx])]
            {
                rules.push(ADVANCE_LOC4);
                rules.extend((distance as u32).to_le_bytes());
                rules.extend(rule);
            }
            done = end;
        }
    }
    rules
}
