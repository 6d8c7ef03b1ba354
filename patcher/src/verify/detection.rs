//! Proves the code that sets a guard: that it stores a level only after it has found every feature of
//! that level, asks only what the CPU can answer, and starts the room again as it was entered.
//!
//! The proof follows every path with the CPU's answers left unknown. A path learns a fact only by
//! falling through a branch that tests it. Every jump must go forward or to the room's start, so
//! every path ends.

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register as Raw};

use super::program::Fault;
use crate::decode::instruction::{Register, mask, vectors};
use crate::decode::x86_64::Decoder;
use crate::decode::x86_features::{OSXSAVE_BIT, bits_of};
use crate::decode::x86_registers::{RAX, RBX, RCX, RDX, number};
use crate::model::capabilities::FeatureWord;
use crate::model::cpu::{Arch, Cpu};
use crate::model::record::{Convention, GUARD_FULL_WIDTH, STRING_HINT_OFFSET, level_code};

/// The limit on instructions over all paths. The patcher's own detection needs far fewer.
const MOST_STEPS: usize = 4096;

/// What a register is known to hold on one path.
#[derive(Clone, Copy, PartialEq, Eq)]
enum CpuidValue {
    Unknown,
    /// What this register held on entry.
    Entered(Register),
    Number(u32),
    /// The highest basic leaf, as `cpuid` leaf 0 returns it.
    HighestLeaf,
    /// A word of feature bits from `cpuid` or `xgetbv`, or its complement.
    Word {
        word: FeatureWord,
        is_inverted: bool,
    },
}

/// What a path learns by not taking the next branch.
#[derive(Clone, Copy)]
enum Test {
    None,
    Bits(FeatureWord, u32),
    HighestLeaf(u32),
}

#[derive(Clone)]
struct DetectionPath {
    offset: usize,
    registers: [CpuidValue; 64],
    test: Test,
    /// The bits that are known to be set.
    found: Vec<(FeatureWord, u32)>,
    /// The highest `cpuid` leaf that the CPU is known to have.
    leaves: u32,
    has_stored: bool,
}

/// Returns whether `raw` is `mov r10, rbx`, with which detection begins because `cpuid` overwrites
/// `rbx`.
pub(super) fn begins(raw: &Instruction) -> bool {
    matches!(raw.code(), Code::Mov_rm64_r64 | Code::Mov_r64_rm64)
        && (raw.op0_register(), raw.op1_register()) == (Raw::R10, Raw::RBX)
}

/// Returns the registers that detection may leave changed: they hold no argument of any function,
/// and no caller expects them to be preserved.
fn free_registers(convention: Convention) -> u64 {
    match convention {
        Convention::Standard => mask(&[10]) | vectors(8, 15),
        Convention::Win64 => mask(&[RAX, 10]) | vectors(4, 5),
    }
}

/// Proves the detection code at offset `entry` of `room`. The caller has shown that `r11` holds the
/// guard's address there.
pub(super) fn check(room: &[u8], entry: usize, convention: Convention) -> Result<(), Fault> {
    let mut decoder = Decoder::new(room, 0);
    let registers = std::array::from_fn(|register| CpuidValue::Entered(register as Register));
    let mut pending = vec![DetectionPath {
        offset: entry,
        registers,
        test: Test::None,
        found: Vec::new(),
        leaves: 1,
        has_stored: false,
    }];
    for _ in 0..MOST_STEPS {
        let Some(mut path) = pending.pop() else { return Ok(()) };
        let (offset, raw) = (path.offset, decoder.raw(path.offset as u64));
        let fault = |problem: &str| Fault {
            offset,
            problem: format!("{problem}, while it detects the CPU"),
        };
        let test = std::mem::replace(&mut path.test, Test::None);
        path.offset += raw.len();
        if raw.op0_kind() != OpKind::NearBranch64 {
            path.run(&raw, convention).map_err(fault)?;
            pending.push(path);
            continue;
        }
        let taken = DetectionPath { offset: raw.near_branch_target() as usize, ..path.clone() };
        if taken.offset == 0 {
            taken.finish(convention).map_err(fault)?;
        } else if taken.offset > offset {
            pending.push(taken);
        } else {
            return Err(fault("jumps back"));
        }
        match (raw.code(), test) {
            (Code::Jmp_rel8_64 | Code::Jmp_rel32_64, _) => continue,
            (Code::Jne_rel8_64 | Code::Jne_rel32_64, Test::Bits(word, bits)) => {
                path.found.push((word, bits))
            }
            (Code::Jb_rel8_64 | Code::Jb_rel32_64, Test::HighestLeaf(leaf)) => path.leaves = leaf,
            _ => return Err(fault("branches on what is not a feature")),
        }
        pending.push(path);
    }
    Err(Fault { offset: entry, problem: "begins a detection that takes too long to check".into() })
}

impl DetectionPath {
    fn has(&self, word: FeatureWord, bit: u32) -> bool {
        self.found.iter().any(|found| found.0 == word && found.1 >> bit & 1 == 1)
    }

    fn get(&self, register: Register) -> CpuidValue {
        self.registers[usize::from(register)]
    }

    fn set(&mut self, register: Register, value: CpuidValue) {
        self.registers[usize::from(register)] = value;
    }

    /// Runs an instruction other than a jump.
    fn run(&mut self, raw: &Instruction, convention: Convention) -> Result<(), &'static str> {
        const NOT_ALLOWED: &str = "is not an instruction that may be used";
        let word = |word| CpuidValue::Word { word, is_inverted: false };
        let register = |index| {
            if raw.op_kind(index) != OpKind::Register {
                return Err(NOT_ALLOWED);
            }
            number(raw.op_register(index)).ok_or(NOT_ALLOWED)
        };
        if raw.mnemonic() == Mnemonic::Nop {
            return Ok(());
        }
        let (to, value) = match raw.code() {
            Code::Cpuid => {
                let [eax, ebx, ecx] = match (self.get(RAX), self.get(RCX)) {
                    (CpuidValue::Number(0), _) => {
                        [CpuidValue::HighestLeaf, CpuidValue::Unknown, CpuidValue::Unknown]
                    }
                    (CpuidValue::Number(1), _) => {
                        [CpuidValue::Unknown, CpuidValue::Unknown, word(FeatureWord::Leaf1Ecx)]
                    }
                    (CpuidValue::Number(7), CpuidValue::Number(0)) if self.leaves >= 7 => [
                        CpuidValue::Unknown,
                        word(FeatureWord::Leaf7Ebx),
                        word(FeatureWord::Leaf7Ecx),
                    ],
                    (CpuidValue::Number(0x8000_0001), _) => {
                        [CpuidValue::Unknown, CpuidValue::Unknown, word(FeatureWord::ExtendedEcx)]
                    }
                    _ => [CpuidValue::Unknown; 3],
                };
                for (register, value) in [(RAX, eax), (RBX, ebx), (RCX, ecx)] {
                    self.set(register, value);
                }
                (RDX, CpuidValue::Unknown)
            }
            Code::Xgetbv => {
                if !self.has(FeatureWord::Leaf1Ecx, OSXSAVE_BIT)
                    || self.get(RCX) != CpuidValue::Number(0)
                {
                    return Err("may be an illegal instruction here");
                }
                self.set(RDX, CpuidValue::Unknown);
                (RAX, word(FeatureWord::Xcr0))
            }
            Code::Test_rm32_imm32 | Code::Test_EAX_imm32 => {
                if let CpuidValue::Word { word, is_inverted: true } = self.get(register(0)?) {
                    self.test = Test::Bits(word, raw.immediate32());
                }
                return Ok(());
            }
            // The hint only chooses between two ways to the same result, so any value is right.
            Code::Cmp_rm32_imm32 => return register(0).map(drop),
            Code::Sete_rm8 if is_string_hint(raw) => return Ok(()),
            Code::Cmp_rm32_imm8 => {
                if self.get(register(0)?) == CpuidValue::HighestLeaf {
                    self.test = Test::HighestLeaf(raw.immediate8to32() as u32);
                }
                return Ok(());
            }
            Code::Mov_rm8_r8 if is_guard(raw) && raw.op1_register() == Raw::AL => {
                return self.store();
            }
            Code::Mov_rm64_r64 | Code::Mov_r64_rm64 | Code::Movq_xmm_rm64 | Code::Movq_rm64_xmm => {
                (register(0)?, self.get(register(1)?))
            }
            Code::Mov_r32_imm32 => (register(0)?, CpuidValue::Number(raw.immediate32())),
            Code::Xor_rm32_r32 | Code::Xor_r32_rm32 if register(0)? == register(1)? => {
                (register(0)?, CpuidValue::Number(0))
            }
            Code::Not_rm32 => match self.get(register(0)?) {
                CpuidValue::Word { word, is_inverted } => {
                    (register(0)?, CpuidValue::Word { word, is_inverted: !is_inverted })
                }
                _ => (register(0)?, CpuidValue::Unknown),
            },
            _ => return Err(NOT_ALLOWED),
        };
        // No other register may change, even if it is restored later: a signal may arrive in
        // between, and a 64-bit move does not restore a whole vector.
        if (free_registers(convention) | mask(&[RAX, RBX, RCX, RDX])) >> to & 1 == 0 {
            return Err("changes a register that must be kept");
        }
        self.set(to, value);
        Ok(())
    }

    /// Checks a store of `al` to the guard: the value must be a level all of whose features this
    /// path has found.
    fn store(&mut self) -> Result<(), &'static str> {
        let CpuidValue::Number(value @ 1..) = self.get(RAX) else {
            return Err("sets the guard to no level");
        };
        if value > GUARD_FULL_WIDTH.into() {
            return Err("sets the guard to no level");
        }
        if !bits_of(level_of(value as u8)).all(|(word, bit)| self.has(word, bit)) {
            return Err("sets the guard to a level whose features it has not all found");
        }
        self.has_stored = true;
        Ok(())
    }

    /// Checks a jump back to the room's start: the guard must be set, and every register but the
    /// free ones must hold its value from entry.
    fn finish(&self, convention: Convention) -> Result<(), &'static str> {
        let is_kept = |register: Register| self.get(register) == CpuidValue::Entered(register);
        if !self.has_stored {
            return Err("starts again without setting the guard");
        }
        if !(0..64)
            .all(|register| is_kept(register) || free_registers(convention) >> register & 1 == 1)
        {
            return Err("starts again with a register changed");
        }
        Ok(())
    }
}

/// Returns the level that every CPU whose guard holds `value` is known to have.
pub(super) fn level_of(value: u8) -> Cpu {
    let mut levels = Arch::X86_64.levels().iter().rev();
    *levels.find(|level| level_code(**level) <= value.into()).unwrap_or(&Cpu::X86_64)
}

/// Whether the instruction's memory operand is the byte at `r11`.
pub(super) fn is_guard(raw: &Instruction) -> bool {
    is_past_guard(raw, 0)
}

/// Whether the instruction's memory operand is the byte that says whether to use `rep stosb`.
pub(super) fn is_string_hint(raw: &Instruction) -> bool {
    is_past_guard(raw, STRING_HINT_OFFSET)
}

fn is_past_guard(raw: &Instruction, offset: u8) -> bool {
    raw.op0_kind() == OpKind::Memory
        && (raw.memory_base(), raw.memory_index(), raw.memory_displacement64())
            == (Raw::R11, Raw::None, offset.into())
        && !matches!(raw.segment_prefix(), Raw::FS | Raw::GS)
}
