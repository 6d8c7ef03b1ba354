//! What a level that a user asks for means, where `native` stands for this machine's.

use super::cpu::{Arch, Cpu, names};
use super::error::{ErrorKind, Refusal};

impl Cpu {
    /// Replaces `Native` with this machine's level, if it has one.
    pub(crate) fn concrete(self) -> Option<Self> {
        if self == Self::Native { host_level() } else { Some(self) }
    }
}

#[cfg(target_arch = "x86_64")]
fn host_level() -> Option<Cpu> {
    use std::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};

    use super::capabilities::FeatureWord;

    let read = |word| match word {
        FeatureWord::Leaf1Ecx => __cpuid(1).ecx,
        FeatureWord::Leaf7Ebx => __cpuid_count(7, 0).ebx,
        FeatureWord::Leaf7Ecx => __cpuid_count(7, 0).ecx,
        FeatureWord::ExtendedEcx => __cpuid(0x8000_0001).ecx,
        // SAFETY: the table has OSXSAVE before this word, and the search ends at the first missing bit.
        #[allow(unsafe_code)]
        FeatureWord::Xcr0 => unsafe { _xgetbv(0) as u32 },
    };
    let has = |(word, bits): &(_, &[u32])| bits.iter().all(|bit| read(*word) >> bit & 1 == 1);
    let levels = Arch::X86_64.levels().iter().copied();
    levels.take_while(|level| level.capabilities().features.iter().all(has)).last()
}

#[cfg(not(target_arch = "x86_64"))]
fn host_level() -> Option<Cpu> {
    cfg!(target_arch = "aarch64").then_some(Cpu::Armv8A)
}

impl Arch {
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
}
