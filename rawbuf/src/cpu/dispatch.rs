//! The level at which kernels run. Levels go by their codes: 1 to 4 on x86-64.

use super::level::Cpu;

/// The level before the first kernel has run.
pub const UNKNOWN: u32 = 0;

macro_rules! has_features {
    ($($feature:literal)*) => {
        cfg!(all(target_arch = "x86_64" $(, target_feature = $feature)*))
    };
}

/// The level that the whole program is compiled for, of those that kernels have.
pub const TARGET: u8 = {
    let v3 = has_features!("avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "popcnt");
    let v4 = has_features!("avx512f" "avx512bw" "avx512cd" "avx512dq" "avx512vl");
    if v3 { 3 + v4 as u8 } else { 1 }
};

/// Returns the level of a kernel's baseline.
pub const fn baseline() -> Cpu {
    match TARGET {
        4 => Cpu::X86_64V4,
        3 => Cpu::X86_64V3,
        _ if cfg!(target_arch = "x86_64") => Cpu::X86_64,
        _ if cfg!(target_arch = "aarch64") => Cpu::Armv8A,
        _ => Cpu::Unknown,
    }
}

/// Returns the levels that kernels can run at here, from the baseline up.
pub fn levels() -> impl Iterator<Item = Cpu> + Clone {
    let wide = [(3, Cpu::X86_64V3), (4, Cpu::X86_64V4)].into_iter();
    let wide = wide.filter(|(code, level)| HAS_LEVELS && TARGET < *code && level.is_supported());
    [baseline()].into_iter().chain(wide.map(|(_, level)| level))
}

fn code_of(level: Cpu) -> u8 {
    match level {
        Cpu::X86_64V4 => 4,
        Cpu::X86_64V3 => 3,
        _ => 1,
    }
}

/// Runs `work` with every kernel at `level`, which is one of [`levels`].
// It is not inlined, and `work` is opaque, so that no level that was read outside is used inside.
#[inline(never)]
pub(crate) fn at_level(level: Cpu, work: &mut dyn FnMut()) {
    struct Restore(u8);

    impl Drop for Restore {
        fn drop(&mut self) {
            // SAFETY: the byte has held this code before.
            unsafe { stored::replace(self.0) };
        }
    }

    assert!(levels().any(|usable| usable == level), "kernels cannot run at {level} here");
    // A kernel that is running counts on the level never being unknown again.
    stored::detect();
    // SAFETY: the CPU has the level, as asserted.
    let _restore = Restore(unsafe { stored::replace(code_of(level)) });
    core::hint::black_box(work)();
}

#[allow(unused_imports, reason = "without levels there is nothing to export")]
pub use stored::*;

#[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, target_env = "sgx"))))]
mod stored {
    use core::arch::asm;
    use core::sync::atomic::AtomicU8;

    use crate::cpu::record::record;

    pub(super) const HAS_LEVELS: bool = true;

    /// `UNKNOWN`, or a level that the CPU and the system have. Only the assembly below touches it.
    static LEVEL: AtomicU8 = AtomicU8::new(0);

    /// Returns a value that the level has, or has had.
    ///
    /// The compiler may use one answer for several calls in a function, which it would not do for an
    /// atomic load. That is how a kernel's call to another loses its dispatch.
    #[inline(always)]
    #[expect(clippy::pointers_in_nomem_asm_block, reason = "Rust code never accesses the byte")]
    pub fn level() -> u32 {
        let level;
        // SAFETY: the byte is a static's, and loading one is atomic. Rust code never accesses it. `pure`
        // lets the compiler reuse an earlier answer although the byte may have changed, and every caller
        // is right with any value that it has ever held: each is a level that this CPU can run, or
        // `UNKNOWN`, and each leads to the same results. The prefix changes nothing, and marks the load
        // for the checker.
        unsafe {
            asm!(
                ".byte 0x3e",
                "movzx {level:e}, byte ptr [{address}]",
                level = lateout(reg) level,
                address = in(reg) &LEVEL,
                options(pure, nomem, nostack, preserves_flags),
            );
        }
        level
    }

    /// Whether the variant for the level `CODE` is the one to run, in a kernel whose highest is `TOP`. The
    /// baseline has the code 1, whatever the target.
    #[inline(always)]
    pub fn runs<const CODE: u8, const TOP: u8>() -> bool {
        if const { CODE == 1 && super::TARGET >= TOP } {
            true
        } else if const { CODE == 1 } {
            level() == super::TARGET as u32
        } else if const { CODE == TOP && TOP < 4 } {
            level() >= CODE as u32
        } else {
            level() == CODE as u32
        }
    }

    /// Returns false, of which the compiler does not know that.
    #[inline(always)]
    pub fn never() -> bool {
        let mut zero = 0_u32;
        // SAFETY: it has no instruction.
        unsafe {
            asm!("/* {:e} */", inout(reg) zero, options(pure, nomem, nostack, preserves_flags))
        };
        zero != 0
    }

    /// # Safety
    /// `code` is `UNKNOWN`, or that of a level which the CPU and the system have.
    pub(super) unsafe fn replace(mut code: u8) -> u8 {
        // SAFETY: the byte is a static's, and the exchange is atomic.
        unsafe {
            asm!("xchg byte ptr [{}], {}", in(reg) &LEVEL, inout(reg_byte) code, options(nostack, preserves_flags))
        };
        code
    }

    /// Sets the level to the best that there is, unless it has been set meanwhile, and returns it.
    #[cold]
    #[inline(never)]
    pub fn detect() -> u32 {
        let (best, unknown) =
            (super::levels().last().map_or(1, super::code_of), super::UNKNOWN as u8);
        let found: u8;
        // SAFETY: the record does nothing. The byte is a static's, the exchange is atomic, and the CPU has
        // the level.
        unsafe {
            asm!(
                record!("0x30"),
                "lock cmpxchg byte ptr [{}], {}",
                in(reg) &LEVEL,
                in(reg_byte) best,
                inout("al") unknown => found,
                options(nostack),
            );
        }
        u32::from(if found == unknown { best } else { found })
    }
}

#[cfg(not(all(
    target_arch = "x86_64",
    target_feature = "sse2",
    not(any(miri, target_env = "sgx"))
)))]
mod stored {
    pub(super) const HAS_LEVELS: bool = false;

    pub(super) fn detect() {}

    pub(super) unsafe fn replace(code: u8) -> u8 {
        code
    }
}
