//! CPU levels: what a user asks for, and what that means for one file.

use std::fmt;
use std::str::FromStr;

/// A set of CPU features. A patched file needs one level, and uses more where it finds more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Cpu {
    /// `x86-64`: SSE2. Runs on every x86-64 CPU.
    X86_64,
    /// `x86-64-v2`: up to SSE4.2.
    X86_64V2,
    /// `x86-64-v3`: up to AVX2.
    X86_64V3,
    /// `x86-64-v4`: up to AVX-512 F, BW, CD, DQ and VL.
    X86_64V4,
    /// `armv8-a`: NEON. Runs on every AArch64 CPU.
    Armv8A,
    /// `native`: the highest level of the machine that patches.
    Native,
}

/// The levels that one file's code may use.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Levels {
    /// The level that every CPU that runs the file has.
    pub floor: Cpu,
    /// The highest level to use behind a guard. `None` asks for the floor's code alone.
    pub ceiling: Option<Cpu>,
}

impl Levels {
    pub(crate) fn exactly(floor: Cpu) -> Self {
        Self { floor, ceiling: None }
    }

    /// The highest level that any code may use.
    pub(crate) fn top(self) -> Cpu {
        self.ceiling.unwrap_or(self.floor)
    }
}

/// An instruction set that the patcher writes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arch {
    X86_64,
    AArch64,
}

impl Cpu {
    /// Every level that this release knows.
    pub const ALL: &[Self] =
        &[Self::X86_64, Self::X86_64V2, Self::X86_64V3, Self::X86_64V4, Self::Armv8A, Self::Native];

    /// The name that the command line uses, such as `x86-64-v3`.
    pub fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86-64",
            Self::X86_64V2 => "x86-64-v2",
            Self::X86_64V3 => "x86-64-v3",
            Self::X86_64V4 => "x86-64-v4",
            Self::Armv8A => "armv8-a",
            Self::Native => "native",
        }
    }
}

impl Arch {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::X86_64 => "x86-64",
            Self::AArch64 => "AArch64",
        }
    }

    /// Returns this architecture's levels, from the baseline up.
    pub(crate) fn levels(self) -> &'static [Cpu] {
        match self {
            Self::X86_64 => &[Cpu::X86_64, Cpu::X86_64V2, Cpu::X86_64V3, Cpu::X86_64V4],
            Self::AArch64 => &[Cpu::Armv8A],
        }
    }

    /// Every instruction starts at a multiple of this.
    pub(crate) fn instruction_alignment(self) -> usize {
        match self {
            Self::X86_64 => 1,
            Self::AArch64 => 4,
        }
    }

    /// Whether a CPU of level `cpu` runs code of level `code`.
    pub(crate) fn runs(self, cpu: Cpu, code: Cpu) -> bool {
        let rank = |level| self.levels().iter().position(|known| *known == level);
        rank(code) <= rank(cpu)
    }

    pub(crate) fn higher(self, left: Cpu, right: Cpu) -> Cpu {
        if self.runs(left, right) { left } else { right }
    }

    /// Whether there are levels for a guard to choose between.
    pub(crate) fn has_guards(self) -> bool {
        self.levels().len() > 1
    }
}

pub(super) fn names(levels: &[Cpu]) -> String {
    levels.iter().map(|level| level.name()).collect::<Vec<_>>().join(", ")
}

impl fmt::Display for Cpu {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

/// The error of parsing a name that is no [`Cpu`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ParseCpuError(String);

impl FromStr for Cpu {
    type Err = ParseCpuError;

    fn from_str(name: &str) -> Result<Self, ParseCpuError> {
        Self::ALL
            .iter()
            .copied()
            .find(|cpu| cpu.name() == name)
            .ok_or_else(|| ParseCpuError(name.into()))
    }
}

impl fmt::Display for ParseCpuError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} is not a CPU level; use {}", self.0, names(Cpu::ALL))
    }
}

impl std::error::Error for ParseCpuError {}
