//! CPU levels.

use core::fmt;

use super::features::Features;

/// A set of CPU features that patched code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// `x86-64`: SSE2, which every x86-64 CPU has.
    X86_64,
    /// `x86-64-v2`: up to SSE4.2.
    X86_64V2,
    /// `x86-64-v3`: up to AVX2.
    X86_64V3,
    /// `x86-64-v4`: up to AVX-512 F, BW, CD, DQ and VL.
    X86_64V4,
    /// `armv8-a`: NEON, which every AArch64 CPU has.
    Armv8A,
    /// A level from a patcher that is newer than this library. It is never reported as supported.
    Unknown,
}

impl Cpu {
    /// Whether this CPU and operating system can run code of this level.
    #[inline]
    pub fn is_supported(self) -> bool {
        match self {
            Self::X86_64 => cfg!(target_arch = "x86_64"),
            Self::X86_64V2 => Features::V2.are_present(),
            Self::X86_64V3 => Features::V3.are_present(),
            Self::X86_64V4 => Features::V4.are_present(),
            Self::Armv8A => cfg!(target_arch = "aarch64"),
            Self::Unknown => false,
        }
    }
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::X86_64 => "x86-64",
            Self::X86_64V2 => "x86-64-v2",
            Self::X86_64V3 => "x86-64-v3",
            Self::X86_64V4 => "x86-64-v4",
            Self::Armv8A => "armv8-a",
            Self::Unknown => "unknown",
        })
    }
}
