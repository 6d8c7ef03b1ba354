//! The stores of a batch in plain Rust, for builds without stubs and for a body that is not patched.

use crate::prefetch::LINE;

#[cfg(all(
    target_arch = "x86_64",
    target_feature = "sse2",
    not(any(miri, rawbuf_sanitized, target_env = "sgx"))
))]
mod cpu {
    use core::arch::x86_64::{__cpuid, __m128i, _mm_sfence, _mm_stream_si128};
    use core::sync::atomic::{AtomicU32, Ordering};

    use super::LINE;

    /// Returns whether streaming stores are worth using. On Skylake's server cores they are slower
    /// than ordinary stores to prefetched lines.
    pub(crate) fn streams_well() -> bool {
        const FAMILY_AND_MODEL: u32 = 0x0fff_0ff0;
        const SKYLAKE_SERVER: u32 = 0x0005_0650;
        // The signature is cached, because a virtual machine takes microseconds to answer `cpuid`.
        static SIGNATURE: AtomicU32 = AtomicU32::new(0);
        if SIGNATURE.load(Ordering::Relaxed) == 0 {
            SIGNATURE.store(__cpuid(1).eax, Ordering::Relaxed);
        }
        SIGNATURE.load(Ordering::Relaxed) & FAMILY_AND_MODEL != SKYLAKE_SERVER
    }

    #[inline(always)]
    pub(super) unsafe fn stream_line(dst: *mut u8, line: [u8; LINE]) {
        let parts: [__m128i; 4] = bytemuck::cast(line);
        for (index, part) in parts.into_iter().enumerate() {
            // SAFETY: the caller gives an aligned, writable line, and fences before it is accessed.
            unsafe { _mm_stream_si128(dst.cast::<__m128i>().add(index), part) };
        }
    }

    /// Orders the lines that this thread has streamed before its later stores.
    #[inline(always)]
    pub(crate) fn fence() {
        // SAFETY: this module is compiled only where SSE is enabled.
        unsafe { _mm_sfence() };
    }
}

/// Arm's cores stream long runs of whole lines by themselves.
#[cfg(not(all(
    target_arch = "x86_64",
    target_feature = "sse2",
    not(any(miri, rawbuf_sanitized, target_env = "sgx"))
)))]
mod cpu {
    use core::sync::atomic;

    /// Volatile, so that the compiler neither reorders the stores nor makes a `memcpy` of them.
    #[inline(always)]
    pub(super) unsafe fn stream_line(dst: *mut u8, line: [u8; super::LINE]) {
        let parts: [u64; 8] = bytemuck::cast(line);
        for (index, part) in parts.into_iter().enumerate() {
            // SAFETY: the caller gives an aligned, writable line.
            unsafe { dst.cast::<u64>().add(index).write_volatile(part) };
        }
    }

    pub(crate) fn streams_well() -> bool {
        true
    }

    /// Orders the lines that a patched body has streamed before this thread's later stores.
    #[inline(always)]
    pub(crate) fn fence() {
        atomic::fence(atomic::Ordering::Release);
    }
}

pub(crate) use cpu::{fence, streams_well};

/// Copies whole cache lines in rising order, and does not fence.
///
/// # Safety
/// `len` bytes are initialized at `src` and writable at `dst`, apart from each other. `dst` and
/// `len` are multiples of 64. This thread calls [`fence`] before anything else accesses the lines.
pub(crate) unsafe fn stream_lines(src: *const u8, dst: *mut u8, len: usize) {
    for offset in (0..len / LINE).map(|line| line * LINE) {
        // SAFETY: the line lies within `len`, and the caller vouches for the rest.
        unsafe { cpu::stream_line(dst.add(offset), src.add(offset).cast::<[u8; LINE]>().read()) };
    }
}
