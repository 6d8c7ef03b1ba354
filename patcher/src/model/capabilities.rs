//! What each CPU level can do, and how a program finds out that it has that level.

use crate::model::cpu::Cpu;

/// The form in which a level's vector instructions are encoded.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    Sse,
    Vex,
    Evex,
    Neon,
}

/// A word of feature bits that `cpuid` or `xgetbv` gives.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FeatureWord {
    Leaf1Ecx,
    Leaf7Ebx,
    Leaf7Ecx,
    ExtendedEcx,
    /// The registers that the operating system saves.
    Xcr0,
}

/// Bits that must all be set, in the order in which it is safe to ask for them.
pub(crate) type Features = &'static [(FeatureWord, &'static [u32])];

#[derive(Clone, Copy)]
pub(crate) struct Capabilities {
    /// The name of its instructions in reports.
    pub instructions: &'static str,
    /// The bytes of its widest move.
    pub vector_width: usize,
    pub encoding: Encoding,
    /// Whether a load or store can leave out single bytes.
    pub has_masks: bool,
    pub has_byte_shuffle: bool,
    /// The CPU features that this level needs beyond those of the level below.
    pub features: Features,
}

/// The first CPUs with AVX-512 lower their clock under 64-byte moves. Those with VBMI2 do not.
pub(crate) const FULL_WIDTH_FEATURES: Features = &[(FeatureWord::Leaf7Ecx, &[VBMI2])];

const SSE3: u32 = 0;
const SSSE3: u32 = 9;
const FMA: u32 = 12;
const CMPXCHG16B: u32 = 13;
const SSE4_1: u32 = 19;
const SSE4_2: u32 = 20;
const MOVBE: u32 = 22;
const POPCNT: u32 = 23;
const OSXSAVE: u32 = 27;
const AVX: u32 = 28;
const F16C: u32 = 29;

const BMI1: u32 = 3;
const AVX2: u32 = 5;
const BMI2: u32 = 8;
const AVX512F: u32 = 16;
const AVX512DQ: u32 = 17;
const AVX512CD: u32 = 28;
const AVX512BW: u32 = 30;
const AVX512VL: u32 = 31;

const VBMI2: u32 = 6;

const LAHF: u32 = 0;
const LZCNT: u32 = 5;

const XMM_STATE: u32 = 1;
const YMM_STATE: u32 = 2;
const MASK_STATE: u32 = 5;
const ZMM_STATE: u32 = 6;
const HIGH_ZMM_STATE: u32 = 7;

impl Cpu {
    /// Returns what this level can do, from the patcher's only such table. The x86-64 levels are
    /// the psABI's. Panics for `Native`, which must be resolved first.
    pub(crate) fn capabilities(self) -> Capabilities {
        use FeatureWord::{ExtendedEcx, Leaf1Ecx, Leaf7Ebx, Xcr0};
        match self {
            Self::X86_64 => Capabilities {
                instructions: "SSE2",
                vector_width: 16,
                encoding: Encoding::Sse,
                has_masks: false,
                has_byte_shuffle: false,
                features: &[],
            },
            Self::X86_64V2 => Capabilities {
                instructions: "SSSE3",
                vector_width: 16,
                encoding: Encoding::Sse,
                has_masks: false,
                has_byte_shuffle: true,
                features: &[
                    (ExtendedEcx, &[LAHF]),
                    (Leaf1Ecx, &[SSE3, SSSE3, CMPXCHG16B, SSE4_1, SSE4_2, POPCNT]),
                ],
            },
            Self::X86_64V3 => Capabilities {
                instructions: "AVX2",
                vector_width: 32,
                encoding: Encoding::Vex,
                has_masks: false,
                has_byte_shuffle: true,
                features: &[
                    (Leaf1Ecx, &[FMA, MOVBE, OSXSAVE, AVX, F16C]),
                    (Xcr0, &[XMM_STATE, YMM_STATE]),
                    (ExtendedEcx, &[LZCNT]),
                    (Leaf7Ebx, &[BMI1, AVX2, BMI2]),
                ],
            },
            Self::X86_64V4 => Capabilities {
                instructions: "AVX-512",
                vector_width: 64,
                encoding: Encoding::Evex,
                has_masks: true,
                has_byte_shuffle: true,
                features: &[
                    (Leaf7Ebx, &[AVX512F, AVX512DQ, AVX512CD, AVX512BW, AVX512VL]),
                    (Xcr0, &[MASK_STATE, ZMM_STATE, HIGH_ZMM_STATE]),
                ],
            },
            Self::Armv8A => Capabilities {
                instructions: "NEON",
                vector_width: 16,
                encoding: Encoding::Neon,
                has_masks: false,
                has_byte_shuffle: true,
                features: &[],
            },
            Self::Native => unreachable!("`native` is resolved before any code is chosen"),
        }
    }
}
