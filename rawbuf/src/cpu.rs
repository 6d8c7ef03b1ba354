//! The CPU level that a program was patched for, and the one that it uses.

use core::fmt;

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
    /// `armv8-a`: NEON, which every AArch64 CPU has.
    Armv8A,
    /// A level from a patcher that is newer than this library. It is never reported as supported.
    Unknown,
    // New levels go last, so that the others keep their discriminants.
    /// `x86-64-v4`: up to AVX-512 F, BW, CD, DQ and VL.
    X86_64V4,
}

/// The level that the calling code was patched for, which every CPU that runs it must have.
///
/// `None` if it was not patched, or has no stubs: the feature `stubs` is off, or the target has
/// none. The question itself runs on any CPU, so a program can ask before its first copy:
///
/// ```
/// if let Some(level) = rawbuf::patched_level() {
///     assert!(level.is_supported(), "this program needs an {level} CPU");
/// }
/// ```
#[inline]
pub fn patched_level() -> Option<Cpu> {
    from_code(crate::stubs::level_code())
}

/// The level whose code runs on this CPU: [`patched_level`], or a higher one that the CPU and the
/// operating system have. `None` if the program was not patched, or has no stubs.
///
/// ```
/// match rawbuf::level_in_use() {
///     Some(level) => println!("copies use {level}"),
///     None => println!("copies are plain ones"),
/// }
/// ```
#[inline]
pub fn level_in_use() -> Option<Cpu> {
    from_code(crate::stubs::level_code_in_use())
}

#[inline]
fn from_code(code: usize) -> Option<Cpu> {
    match code {
        0 => None,
        1 => Some(Cpu::X86_64),
        2 => Some(Cpu::X86_64V2),
        3 => Some(Cpu::X86_64V3),
        4 => Some(Cpu::X86_64V4),
        8 => Some(Cpu::Armv8A),
        _ => Some(Cpu::Unknown),
    }
}

impl Cpu {
    /// Whether this CPU and operating system can run code of this level.
    pub fn is_supported(self) -> bool {
        #[cfg(target_arch = "x86_64")]
        return x86_64::supports(self);
        #[cfg(not(target_arch = "x86_64"))]
        return cfg!(target_arch = "aarch64") && self == Self::Armv8A;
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

/// The psABI's levels, read from `cpuid` because `core` has no feature detection.
#[cfg(target_arch = "x86_64")]
mod x86_64 {
    use core::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};

    use super::Cpu;

    const EXTENDED_FEATURES: u32 = 0x8000_0001;

    pub(super) fn supports(level: Cpu) -> bool {
        // Neither Miri nor an SGX enclave can run `cpuid`.
        if cfg!(any(miri, target_env = "sgx")) {
            return matches!(level, Cpu::X86_64);
        }
        match level {
            Cpu::X86_64 => true,
            Cpu::Armv8A | Cpu::Unknown => false,
            Cpu::X86_64V2 => has_v2(),
            Cpu::X86_64V3 => has_v2() && has_v3(),
            Cpu::X86_64V4 => has_v2() && has_v4(),
        }
    }

    fn has_bits(register: u32, bits: &[u32]) -> bool {
        bits.iter().all(|bit| register >> bit & 1 == 1)
    }

    fn has_v2() -> bool {
        let [sse3, ssse3, cmpxchg16b, sse4_1, sse4_2, popcnt, lahf] = [0, 9, 13, 19, 20, 23, 0];
        has_bits(__cpuid(1).ecx, &[sse3, ssse3, cmpxchg16b, sse4_1, sse4_2, popcnt])
            && has_bits(__cpuid(EXTENDED_FEATURES).ecx, &[lahf])
    }

    fn has_v3() -> bool {
        let [fma, movbe, osxsave, avx, f16c] = [12, 22, 27, 28, 29];
        let [bmi1, avx2, bmi2, lzcnt] = [3, 5, 8, 5];
        let [saves_xmm, saves_ymm] = [1, 2];
        __cpuid(0).eax >= 7
            && has_bits(__cpuid(1).ecx, &[fma, movbe, osxsave, avx, f16c])
            && has_bits(__cpuid_count(7, 0).ebx, &[bmi1, avx2, bmi2])
            && has_bits(__cpuid(EXTENDED_FEATURES).ecx, &[lzcnt])
            // SAFETY: OSXSAVE, tested above, says that `xgetbv` is enabled; register 0 always exists.
            && has_bits(unsafe { _xgetbv(0) } as u32, &[saves_xmm, saves_ymm])
    }

    fn has_v4() -> bool {
        let [avx512f, avx512dq, avx512cd, avx512bw, avx512vl] = [16, 17, 28, 30, 31];
        let [saves_masks, saves_zmm, saves_high_zmm] = [5, 6, 7];
        has_v3()
            && has_bits(__cpuid_count(7, 0).ebx, &[avx512f, avx512dq, avx512cd, avx512bw, avx512vl])
            // SAFETY: `has_v3` has found OSXSAVE, which says that `xgetbv` is enabled.
            && (has_bits(unsafe { _xgetbv(0) } as u32, &[saves_masks, saves_zmm, saves_high_zmm])
                || saves_avx512_on_demand())
    }

    /// macOS starts to save AVX-512's registers only when a thread first uses them, so `xgetbv` does not
    /// show that it can.
    #[cfg(target_os = "macos")]
    fn saves_avx512_on_demand() -> bool {
        use core::ffi::{c_char, c_int, c_void};

        unsafe extern "C" {
            fn sysctlbyname(
                name: *const c_char,
                value: *mut c_void,
                len: *mut usize,
                new_value: *mut c_void,
                new_len: usize,
            ) -> c_int;
        }
        let (mut is_enabled, mut len): (c_int, _) = (0, size_of::<c_int>());
        let (name, value) = (c"hw.optional.avx512f".as_ptr(), (&raw mut is_enabled).cast());
        // SAFETY: the name ends in a zero, `value` has `len` writable bytes, and nothing is set. Every
        // program on macOS links the library that has this function.
        let status = unsafe { sysctlbyname(name, value, &mut len, core::ptr::null_mut(), 0) };
        status == 0 && is_enabled != 0
    }

    #[cfg(not(target_os = "macos"))]
    fn saves_avx512_on_demand() -> bool {
        false
    }
}
