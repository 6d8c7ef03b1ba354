//! Hints that fetch a cache line early, from memory or from another core. They access no memory.

pub(crate) const LINE: usize = 64;

#[inline(always)]
pub(crate) fn for_reading(_address: *const u8) {
    // SAFETY: SSE is enabled, and a prefetch accepts any address.
    #[cfg(all(target_arch = "x86_64", target_feature = "sse", not(miri)))]
    unsafe {
        core::arch::x86_64::_mm_prefetch::<{ core::arch::x86_64::_MM_HINT_T0 }>(_address.cast());
    }
}

/// Exists only on a CPU that has `prefetchw`.
#[cfg(feature = "std")]
#[derive(Clone, Copy)]
pub(crate) struct ForWriting(());

#[cfg(feature = "std")]
impl ForWriting {
    pub(crate) fn detect() -> Option<Self> {
        super::features::Features::PREFETCHW.are_present().then_some(Self(()))
    }

    #[inline(always)]
    pub(crate) fn fetch(self, _address: *const u8) {
        // SAFETY: the CPU has the instruction, which changes no register or memory.
        #[cfg(all(target_arch = "x86_64", not(miri)))]
        unsafe {
            core::arch::asm!("prefetchw [{}]", in(reg) _address, options(nostack, readonly, preserves_flags));
        }
    }
}

/// The prefetch distance in bytes: enough for a line to arrive from memory before a loop reaches
/// it.
pub(crate) const AHEAD: usize = 4096;

/// For a loop that is now at an item of `size` bytes: fetches as many bytes further on. Hardware
/// prefetchers keep up with smaller items and with larger ones, and with a development build.
#[inline(always)]
pub(crate) fn ahead_of(item: *const u8, size: usize) {
    if !cfg!(debug_assertions) && (LINE / 2..=8 * LINE).contains(&size) {
        for line in 0..size.div_ceil(LINE) {
            for_reading(item.wrapping_add(AHEAD + line * LINE));
        }
    }
}
