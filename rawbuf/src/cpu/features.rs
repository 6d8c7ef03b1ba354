//! What the running CPU has. This is the library's one detection, and it needs neither `std` nor a patch.

/// A set of facts about an x86-64 CPU and its operating system.
#[derive(Clone, Copy)]
pub(crate) struct Features(u8);

impl Features {
    /// The psABI's levels. Each is present only with those below it.
    pub(crate) const V2: Self = Self(1);
    pub(crate) const V3: Self = Self(1 << 1);
    pub(crate) const V4: Self = Self(1 << 2);
    pub(crate) const AVX: Self = Self(1 << 3);
    pub(crate) const PREFETCHW: Self = Self(1 << 4);
    /// On Skylake's server cores, streaming stores are slower than ordinary ones to prefetched lines.
    pub(crate) const SLOW_STREAMING: Self = Self(1 << 5);

    #[inline(always)]
    pub(crate) fn are_present(self) -> bool {
        detection::present() & self.0 == self.0
    }
}

/// Neither Miri nor an SGX enclave can run `cpuid`.
#[cfg(not(all(target_arch = "x86_64", not(any(miri, target_env = "sgx")))))]
mod detection {
    pub(super) fn present() -> u8 {
        0
    }
}

#[cfg(all(target_arch = "x86_64", not(any(miri, target_env = "sgx"))))]
mod detection {
    use core::arch::x86_64::{__cpuid, __cpuid_count, _xgetbv};
    use core::sync::atomic::{AtomicU8, Ordering};

    use super::Features;

    /// The answer is kept, because a virtual machine takes microseconds for each `cpuid`.
    static PRESENT: AtomicU8 = AtomicU8::new(0);
    const IS_KNOWN: u8 = 1 << 7;

    #[inline(always)]
    pub(super) fn present() -> u8 {
        match PRESENT.load(Ordering::Relaxed) {
            0 => detect(),
            known => known,
        }
    }

    fn has_bits(register: u32, bits: &[u32]) -> bool {
        bits.iter().all(|bit| register >> bit & 1 == 1)
    }

    #[cold]
    fn detect() -> u8 {
        const FAMILY_AND_MODEL: u32 = 0x0fff_0ff0;
        const SKYLAKE_SERVER: u32 = 0x0005_0650;

        let (basic, extended) = (__cpuid(1), __cpuid(0x8000_0001).ecx);
        let [sse3, ssse3, fma, cmpxchg16b, sse4_1, sse4_2] = [0, 9, 12, 13, 19, 20];
        let [movbe, popcnt, osxsave, avx, f16c] = [22, 23, 27, 28, 29];
        let [lahf, lzcnt, prefetchw] = [0, 5, 8];

        let structured = if __cpuid(0).eax >= 7 { __cpuid_count(7, 0).ebx } else { 0 };
        let [bmi1, avx2, bmi2] = [3, 5, 8];
        let [avx512f, avx512dq, avx512cd, avx512bw, avx512vl] = [16, 17, 28, 30, 31];

        // SAFETY: OSXSAVE says that `xgetbv` is enabled, and register 0 always exists.
        let saved = if has_bits(basic.ecx, &[osxsave]) { unsafe { _xgetbv(0) as u32 } } else { 0 };
        let [xmm, ymm, masks, zmm, high_zmm] = [1, 2, 5, 6, 7];

        let has_avx = has_bits(basic.ecx, &[avx]) && has_bits(saved, &[xmm, ymm]);
        let v2 = has_bits(basic.ecx, &[sse3, ssse3, cmpxchg16b, sse4_1, sse4_2, popcnt])
            && has_bits(extended, &[lahf]);
        let v3 = v2
            && has_avx
            && has_bits(basic.ecx, &[fma, movbe, f16c])
            && has_bits(structured, &[bmi1, avx2, bmi2])
            && has_bits(extended, &[lzcnt]);
        let v4 = v3
            && has_bits(structured, &[avx512f, avx512dq, avx512cd, avx512bw, avx512vl])
            && (has_bits(saved, &[masks, zmm, high_zmm]) || saves_avx512_on_demand());
        let facts = [
            (Features::V2, v2),
            (Features::V3, v3),
            (Features::V4, v4),
            (Features::AVX, has_avx),
            (Features::PREFETCHW, has_bits(extended, &[prefetchw])),
            (Features::SLOW_STREAMING, basic.eax & FAMILY_AND_MODEL == SKYLAKE_SERVER),
        ];
        let present = facts.iter().filter(|fact| fact.1).fold(IS_KNOWN, |all, fact| all | fact.0.0);
        PRESENT.store(present, Ordering::Relaxed);
        present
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
