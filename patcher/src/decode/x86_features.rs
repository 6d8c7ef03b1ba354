//! The psABI's levels as the decoder knows them. The verifier checks a room's detection against
//! this table, so it is kept separate from the table that the patcher writes code from.

use iced_x86::CpuidFeature::{self, *};
use iced_x86::{Instruction, Mnemonic};

use crate::model::capabilities::FeatureWord::{self, ExtendedEcx, Leaf1Ecx, Leaf7Ebx, Xcr0};
use crate::model::cpu::{Arch, Cpu};

/// Each bit that a level needs, with the instructions that it stands for, if any.
const BITS: [(Cpu, FeatureWord, u32, Option<CpuidFeature>); 26] = [
    (Cpu::X86_64V2, Leaf1Ecx, 0, Some(SSE3)),
    (Cpu::X86_64V2, Leaf1Ecx, 9, Some(SSSE3)),
    (Cpu::X86_64V2, Leaf1Ecx, 13, Some(CMPXCHG16B)),
    (Cpu::X86_64V2, Leaf1Ecx, 19, Some(SSE4_1)),
    (Cpu::X86_64V2, Leaf1Ecx, 20, Some(SSE4_2)),
    (Cpu::X86_64V2, Leaf1Ecx, 23, Some(POPCNT)),
    (Cpu::X86_64V2, ExtendedEcx, 0, None),
    (Cpu::X86_64V3, Leaf1Ecx, 12, Some(FMA)),
    (Cpu::X86_64V3, Leaf1Ecx, 22, Some(MOVBE)),
    (Cpu::X86_64V3, Leaf1Ecx, OSXSAVE_BIT, Some(XSAVE)),
    (Cpu::X86_64V3, Leaf1Ecx, 28, Some(AVX)),
    (Cpu::X86_64V3, Leaf1Ecx, 29, Some(F16C)),
    (Cpu::X86_64V3, Leaf7Ebx, 3, Some(BMI1)),
    (Cpu::X86_64V3, Leaf7Ebx, 5, Some(AVX2)),
    (Cpu::X86_64V3, Leaf7Ebx, 8, Some(BMI2)),
    (Cpu::X86_64V3, ExtendedEcx, 5, Some(LZCNT)),
    (Cpu::X86_64V3, Xcr0, 1, None),
    (Cpu::X86_64V3, Xcr0, 2, None),
    (Cpu::X86_64V4, Leaf7Ebx, 16, Some(AVX512F)),
    (Cpu::X86_64V4, Leaf7Ebx, 17, Some(AVX512DQ)),
    (Cpu::X86_64V4, Leaf7Ebx, 28, Some(AVX512CD)),
    (Cpu::X86_64V4, Leaf7Ebx, 30, Some(AVX512BW)),
    (Cpu::X86_64V4, Leaf7Ebx, 31, Some(AVX512VL)),
    (Cpu::X86_64V4, Xcr0, 5, None),
    (Cpu::X86_64V4, Xcr0, 6, None),
    (Cpu::X86_64V4, Xcr0, 7, None),
];

/// The bit of `Leaf1Ecx` which says that `xgetbv` is enabled.
pub(crate) const OSXSAVE_BIT: u32 = 27;

/// The bits that a CPU of `level` has, those of lower levels too.
pub(crate) fn bits_of(level: Cpu) -> impl Iterator<Item = (FeatureWord, u32)> {
    BITS.into_iter().filter(move |row| Arch::X86_64.runs(level, row.0)).map(|row| (row.1, row.2))
}

/// The lowest level that has the instruction.
pub(super) fn level(raw: &Instruction) -> Option<Cpu> {
    // The decoder gives the CPU that first had these, and the first 64-bit ones lack them.
    if matches!(raw.mnemonic(), Mnemonic::Lahf | Mnemonic::Sahf) {
        return Some(Cpu::X86_64V2);
    }
    raw.cpuid_features().iter().try_fold(Cpu::X86_64, |level, feature| match feature {
        INTEL8086 | INTEL186 | INTEL286 | INTEL386 | INTEL486 | X64 | CMOV | CX8 | FPU | FPU287
        | FPU387 | FXSR | MMX | SSE | SSE2 | MULTIBYTENOP | CET_IBT | PAUSE | CPUID | TSC
        | CLFSH | SYSCALL => Some(level),
        _ => Some(Arch::X86_64.higher(level, BITS.iter().find(|row| row.3 == Some(*feature))?.0)),
    })
}

/// Returns what a CPU of `floor` lacks to run the instruction: a level, or an extension of no level.
pub(crate) fn lacking(raw: &Instruction, floor: Cpu) -> Option<String> {
    // Without their features these run as `bsf` or as a NOP. `xgetbv` follows a test of its own bit, and
    // an unwinder runs `incssp` only if `rdssp` has found a shadow stack.
    use Mnemonic::{Cldemote, Incsspd, Incsspq, Prefetchw, Rdsspd, Rdsspq, Tzcnt, Xgetbv};
    if matches!(
        raw.mnemonic(),
        Tzcnt | Xgetbv | Prefetchw | Cldemote | Rdsspd | Rdsspq | Incsspd | Incsspq
    ) {
        return None;
    }
    match level(raw) {
        Some(level) => (!Arch::X86_64.runs(floor, level)).then(|| level.name().into()),
        None => {
            let is_extension =
                |feature: &&CpuidFeature| BITS.iter().all(|row| row.3 != Some(**feature));
            raw.cpuid_features().iter().rfind(is_extension).map(|feature| format!("{feature:?}"))
        }
    }
}

#[test]
fn the_patcher_asks_for_the_same_bits_at_each_level() {
    let mut asked = Vec::new();
    for &level in Arch::X86_64.levels() {
        for (word, bits) in level.capabilities().features {
            asked.extend(bits.iter().map(|bit| (*word, *bit)));
        }
        let known: Vec<_> = bits_of(level).collect();
        assert_eq!(asked.len(), known.len(), "{level}");
        assert!(known.iter().all(|bit| asked.contains(bit)), "{level}");
    }
}
