//! CPU levels: what a user asks for, and what that means for one file.

use std::fmt;
use std::str::FromStr;

use crate::support::error::{ErrorKind, Refusal};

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
    /// `armv8-a`: NEON. Runs on every AArch64 CPU.
    Armv8A,
    /// `native`: the highest level of the machine that patches.
    Native,
    /// `x86-64-v4`: up to AVX-512 F, BW, CD, DQ and VL.
    X86_64V4,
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

    /// Replaces `Native` with this machine's level, if it has one.
    pub(crate) fn concrete(self) -> Option<Self> {
        if self == Self::Native { host_level() } else { Some(self) }
    }
}

#[cfg(target_arch = "x86_64")]
fn host_level() -> Option<Cpu> {
    macro_rules! has {
        ($($feature:tt),*) => { $(std::arch::is_x86_feature_detected!($feature))&&* };
    }
    Some(if !has!("cmpxchg16b", "popcnt", "sse3", "ssse3", "sse4.1", "sse4.2") {
        Cpu::X86_64
    } else if !has!("avx", "avx2", "bmi1", "bmi2", "f16c", "fma", "lzcnt", "movbe") {
        Cpu::X86_64V2
    } else if !has!("avx512f", "avx512bw", "avx512cd", "avx512dq", "avx512vl") {
        Cpu::X86_64V3
    } else {
        Cpu::X86_64V4
    })
}

#[cfg(not(target_arch = "x86_64"))]
fn host_level() -> Option<Cpu> {
    cfg!(target_arch = "aarch64").then_some(Cpu::Armv8A)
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

    /// As [`level_for`](Self::level_for), in a file that also has code for `others`: a level that
    /// fits one of those leaves this architecture at its baseline.
    pub(crate) fn level_among(self, others: &[Self], asked: Option<Cpu>) -> Result<Cpu, Refusal> {
        self.level_for(asked).or_else(|refusal| {
            let fits_another = others.iter().any(|other| other.level_for(asked).is_ok());
            if fits_another { self.level_for(None) } else { Err(refusal) }
        })
    }

    /// The level that `asked` means for code of this architecture.
    pub(crate) fn level_for(self, asked: Option<Cpu>) -> Result<Cpu, Refusal> {
        let Some(asked) = asked else { return Ok(self.levels()[0]) };
        asked.concrete().filter(|level| self.levels().contains(level)).ok_or_else(|| {
            let (arch, levels) = (self.name(), names(self.levels()));
            let problem = match asked {
                Cpu::Native => "this machine is not, so `native` means nothing for it".to_owned(),
                _ => format!("{asked} is a level of another architecture"),
            };
            Refusal::new(
                ErrorKind::WrongCpu,
                format!("the code is {arch} and {problem}; use {levels}"),
            )
        })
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

fn names(levels: &[Cpu]) -> String {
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
