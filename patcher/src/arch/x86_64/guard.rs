//! The guard: one byte of data that says which level the CPU has.
//!
//! It starts as 0. A room that reads 0 asks the CPU, stores the answer and starts again. Racing
//! threads and signal handlers store the same byte, so none has to wait for another.
//!
//! `cpuid` overwrites `rbx`, which an unwinder must be able to find. So the detection has a fixed place
//! at the end of the room, and a body's unwind data says that `rbx` is in `r10` there.

use super::assemble::{Assembler, Label};
use super::encode::{Alu, Condition, Encoder, Gpr, R10, R11, RAX, RBX, RCX, RDX, Vector, jump_len};
use super::policy::SHORT;
use crate::model::capabilities::{FULL_WIDTH_FEATURES, FeatureWord};
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::{
    Class, Convention, FIRST_DONOR, GUARD_FULL_WIDTH, GUARD_UNSET, STRING_HINT_OFFSET, Shape,
    level_code,
};

/// The register that holds the guard's address when a room is entered.
pub(super) const GUARD: Gpr = R11;
const EXTENDED_LEAF: u32 = 0x8000_0001;
/// What leaf 0 puts into `ebx` on Intel's CPUs.
const INTEL: i32 = i32::from_le_bytes(*b"Genu");
/// Throughout this many bytes at the end of a room, the caller's `rbx` is in `r10`.
pub(super) const RBX_SAVED_LEN: usize = 240;
/// The bytes of the detection: the move that saves `rbx`, and all that follows it.
pub(super) const DETECTION_LEN: usize = 3 + RBX_SAVED_LEN;

/// Whether a room keeps its end for the detection. A site or a thunk leaves that to its fallback, and a
/// short copy is the same at every level.
pub(super) fn may_detect(shape: Shape) -> bool {
    shape.has_guard
        && match (shape.class, shape.size) {
            (Class::Site, _) | (Class::Body, Some(_)) => false,
            (_, size) => size.is_none_or(|size| usize::from(size) > SHORT),
        }
}

/// The least value of the guard on a CPU of this level.
pub(super) fn value_for(level: Cpu) -> u8 {
    level_code(level) as u8
}

impl Assembler {
    /// Goes to `target` if the guard, compared with `value`, meets `condition`.
    pub(super) fn branch_on_guard(&mut self, condition: Condition, value: u8, target: Label) {
        self.start_branch();
        self.cmp_byte(GUARD.plus(0), value);
        self.jump_if(condition, target);
    }

    /// Goes to `target` if `rep stosb` is known to be faster than a loop on this CPU.
    pub(super) fn branch_on_string_hint(&mut self, target: Label) {
        self.start_branch();
        self.cmp_byte(GUARD.plus(STRING_HINT_OFFSET.into()), 0);
        self.jump_if(Condition::NotEqual, target);
    }

    /// Sets the guard to the CPU's level, or to `ceiling` if that is lower.
    ///
    /// It keeps every register that can hold an argument, and uses no stack.
    fn detect(&mut self, convention: Convention, ceiling: Cpu) {
        // In System V, `al` counts the vector arguments of a variadic call.
        let saved: &[(Gpr, Vector)] = match convention {
            Convention::Standard => &[(RAX, Vector(13)), (RCX, Vector(14)), (RDX, Vector(15))],
            Convention::Win64 => &[(RCX, Vector(4)), (RDX, Vector(5))],
        };
        self.mov(8, R10, RBX);
        for &(register, home) in saved {
            self.movq_to_vector(home, register);
        }

        let levels =
            Arch::X86_64.levels().iter().filter(|level| Arch::X86_64.runs(ceiling, **level));
        let mut steps: Vec<_> =
            levels.map(|level| (value_for(*level), level.capabilities().features)).collect();
        if ceiling.capabilities().vector_width == 64 {
            steps.push((GUARD_FULL_WIDTH, FULL_WIDTH_FEATURES));
        }
        let (mut answers, mut loaded) = (Vec::new(), None);
        for ((below, _), (_, features)) in steps.iter().zip(&steps[1..]) {
            let lacking = self.label();
            answers.push((lacking, *below));
            for &(word, bits) in *features {
                if loaded.replace(word) != Some(word) {
                    self.load_inverted(word, lacking);
                }
                self.test_immediate(register_of(word), bits.iter().map(|bit| 1 << bit).sum());
                self.jump_if(Condition::NotEqual, lacking);
            }
        }
        let store = self.label();
        self.mov_immediate(RAX, steps[steps.len() - 1].0.into());
        for (label, value) in answers {
            self.jump(store);
            self.bind(label);
            self.mov_immediate(RAX, value.into());
        }
        self.bind(store);
        self.store(1, GUARD.plus(0), RAX);

        for &(register, home) in saved {
            self.movq_from_vector(register, home);
        }
        self.mov(8, RBX, R10);
    }

    /// Leaves the complement of `word` in its register, so that a set bit is a missing feature.
    fn load_inverted(&mut self, word: FeatureWord, lacking: Label) {
        if word == FeatureWord::Leaf7Ebx {
            // Firmware can hide the leaf, and the CPU then answers with another.
            self.alu(Alu::Xor, 4, RAX, RAX);
            self.cpuid();
            // Only CPUs with AVX and FMA come this far. Intel's all have fast string stores, which
            // need not read the destination first. On AMD's, a loop is up to twice as fast.
            self.alu_immediate(Alu::Cmp, 4, RBX, INTEL);
            self.set_byte(Condition::Equal, GUARD.plus(STRING_HINT_OFFSET.into()));
            self.alu_immediate(Alu::Cmp, 4, RAX, 7);
            self.jump_if(Condition::Below, lacking);
        }
        if !matches!(word, FeatureWord::Leaf1Ecx | FeatureWord::ExtendedEcx) {
            self.alu(Alu::Xor, 4, RCX, RCX);
        }
        let leaf = match word {
            FeatureWord::Leaf1Ecx => Some(1),
            FeatureWord::Leaf7Ebx | FeatureWord::Leaf7Ecx => Some(7),
            FeatureWord::ExtendedEcx => Some(EXTENDED_LEAF),
            FeatureWord::Xcr0 => None,
        };
        if let Some(leaf) = leaf {
            self.mov_immediate(RAX, leaf);
            self.cpuid();
        } else {
            self.xgetbv();
        }
        self.not(register_of(word));
    }
}

fn register_of(word: FeatureWord) -> Gpr {
    match word {
        FeatureWord::Leaf1Ecx | FeatureWord::Leaf7Ecx | FeatureWord::ExtendedEcx => RCX,
        FeatureWord::Leaf7Ebx => RBX,
        FeatureWord::Xcr0 => RAX,
    }
}

/// Writes the detection into the end of `room`. It finishes with a jump to the room's start.
pub(super) fn write_detection(room: &mut [u8], convention: Convention, ceiling: Cpu) {
    let mut asm = Assembler::default();
    asm.detect(convention, ceiling);
    let (start, mut code) = (room.len() - DETECTION_LEN, asm.assemble(0));
    let end = start + code.len() + jump_len(None, true);
    code.jump_by(None, true, -(end as i32));
    room[start..end].copy_from_slice(&code);
}

/// Makes `room` jump to the first of `entries` whose level the CPU has, or else to `otherwise`.
pub(super) fn write_dispatcher(
    room: &mut [u8],
    convention: Convention,
    ceiling: Cpu,
    entries: &[(Cpu, usize)],
    otherwise: usize,
) {
    let mut asm = Assembler::default();
    for &(level, offset) in entries {
        let entry = asm.label_at(offset);
        asm.branch_on_guard(Condition::AboveOrEqual, value_for(level), entry);
    }
    let [otherwise, detection] =
        [otherwise, room.len() - DETECTION_LEN].map(|offset| asm.label_at(offset));
    asm.branch_on_guard(Condition::NotEqual, GUARD_UNSET, otherwise);
    asm.jump(detection);
    let tests = asm.fill_room(FIRST_DONOR, false).expect("there is space to test every level");
    room[..FIRST_DONOR].copy_from_slice(&tests);
    write_detection(room, convention, ceiling);
}

/// Returns the test of the guard for `level` in a dispatcher. The test for the baseline is the last.
pub(super) fn dispatch_test(level: Cpu) -> Vec<u8> {
    let mut code = Vec::new();
    code.cmp_byte(GUARD.plus(0), if level == Cpu::X86_64 { GUARD_UNSET } else { value_for(level) });
    code
}
