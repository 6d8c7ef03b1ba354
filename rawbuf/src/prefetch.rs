//! Hints that fetch a cache line early, from memory or from another core. They access no memory.

#![cfg_attr(not(feature = "std"), allow(dead_code, unused_imports))]

pub(crate) const LINE: usize = 64;

#[cfg(all(target_arch = "x86_64", target_feature = "sse", not(any(miri, target_env = "sgx"))))]
mod hints {
    use core::arch::x86_64::{__cpuid, _MM_HINT_T0, _mm_prefetch};

    #[inline(always)]
    pub(crate) fn for_reading(address: *const u8) {
        // SAFETY: SSE is enabled, and a prefetch accepts any address.
        unsafe { _mm_prefetch::<_MM_HINT_T0>(address.cast()) }
    }

    /// Exists only on a CPU that has `prefetchw`.
    #[derive(Clone, Copy)]
    pub(crate) struct ForWriting(());

    impl ForWriting {
        pub(crate) fn detect() -> Option<Self> {
            let [extended_features, prefetchw] = [0x8000_0001, 8];
            (__cpuid(extended_features).ecx >> prefetchw & 1 == 1).then_some(Self(()))
        }

        #[inline(always)]
        pub(crate) fn fetch(self, address: *const u8) {
            // SAFETY: the CPU has the instruction, which changes no register or memory.
            unsafe {
                core::arch::asm!("prefetchw [{}]", in(reg) address, options(nostack, readonly, preserves_flags))
            }
        }
    }
}

#[cfg(not(all(
    target_arch = "x86_64",
    target_feature = "sse",
    not(any(miri, target_env = "sgx"))
)))]
mod hints {
    pub(crate) fn for_reading(_address: *const u8) {}

    #[derive(Clone, Copy)]
    pub(crate) enum ForWriting {}

    impl ForWriting {
        pub(crate) fn detect() -> Option<Self> {
            None
        }

        pub(crate) fn fetch(self, _address: *const u8) {}
    }
}

pub(crate) use hints::{ForWriting, for_reading};

/// The prefetch distance in bytes: enough for a line to arrive from memory before a loop reaches
/// it.
pub(crate) const AHEAD: usize = 4096;

/// For a loop that is now at an item of `size` bytes: fetches as many bytes further on. Hardware
/// prefetchers keep up with smaller items and with larger ones.
#[inline(always)]
pub(crate) fn ahead_of(item: *const u8, size: usize) {
    if (LINE / 2..=8 * LINE).contains(&size) {
        for line in 0..size.div_ceil(LINE) {
            for_reading(item.wrapping_add(AHEAD + line * LINE));
        }
    }
}
