//! The stores of a batch in plain Rust, for builds without stubs and for a body that is not patched.

pub(crate) use stores::fence;

use crate::cpu::prefetch::LINE;

#[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, rawbuf_sanitized))))]
mod stores {
    use core::arch::asm;
    use core::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};

    use super::LINE;
    use crate::cpu::Features;

    #[inline(always)]
    pub(super) unsafe fn stream_line(dst: *mut u8, line: [u8; LINE]) {
        let parts: [__m128i; 4] = bytemuck::cast(line);
        for (index, part) in parts.into_iter().enumerate() {
            // SAFETY: the caller gives an aligned, writable line, and fences before it is accessed.
            unsafe { _mm_stream_si128(dst.cast::<__m128i>().add(index), part) };
        }
    }

    /// Does the work of [`stream_lines`](super::stream_lines) with AVX if the CPU has it, and returns
    /// whether it did. With 16-byte stores, a core cannot encode and stream as fast as memory takes it.
    #[inline(always)]
    pub(super) unsafe fn stream_wide(src: *const u8, dst: *mut u8, len: usize) -> bool {
        let has_avx = Features::AVX.are_present();
        if has_avx {
            // SAFETY: the CPU has AVX, and the caller vouches for the rest.
            unsafe { stream_with_avx(src, dst, len) };
        }
        has_avx
    }

    /// The loop is assembly so that it is as fast in a development build.
    #[inline(never)]
    #[target_feature(enable = "avx")]
    unsafe fn stream_with_avx(src: *const u8, dst: *mut u8, len: usize) {
        // SAFETY: the index counts up from `-len` to 0 by lines, so each line lies within `len`, which
        // is a multiple of a line. `dst` is aligned to one. The caller fences before they are accessed.
        // The ABI's clobbers include every vector register that `vzeroupper` changes.
        unsafe {
            asm!(
                // This tells `verify --whole-file` that the function runs only after a test of the CPU.
                crate::cpu::record::record!("3"),
                "neg rcx",
                "jz 3f",
                "2:",
                "prefetcht0 [{src_end} + rcx + 2048]",
                "vmovdqu ymm0, [{src_end} + rcx]",
                "vmovdqu ymm1, [{src_end} + rcx + 32]",
                "vmovntdq [{dst_end} + rcx], ymm0",
                "vmovntdq [{dst_end} + rcx + 32], ymm1",
                "add rcx, 64",
                "jnz 2b",
                "vzeroupper",
                "3:",
                src_end = in(reg) src.wrapping_add(len),
                dst_end = in(reg) dst.wrapping_add(len),
                inout("rcx") len => _,
                clobber_abi("C"),
                options(nostack),
            );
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
    not(any(miri, rawbuf_sanitized))
)))]
mod stores {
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

    pub(super) unsafe fn stream_wide(_src: *const u8, _dst: *mut u8, _len: usize) -> bool {
        false
    }

    /// Orders the lines that a patched body has streamed before this thread's later stores.
    #[inline(always)]
    pub(crate) fn fence() {
        atomic::fence(atomic::Ordering::Release);
    }
}

/// Copies whole cache lines in rising order, and does not fence.
///
/// # Safety
/// `len` bytes are initialized at `src` and writable at `dst`, apart from each other. `dst` and
/// `len` are multiples of 64. This thread calls [`fence`] before anything else accesses the lines.
pub(crate) unsafe fn stream_lines(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: both have the same contract.
    unsafe {
        if !stores::stream_wide(src, dst, len) {
            stream_narrow(src, dst, len);
        }
    }
}

unsafe fn stream_narrow(src: *const u8, dst: *mut u8, len: usize) {
    for offset in (0..len / LINE).map(|line| line * LINE) {
        // SAFETY: the line lies within `len`, and the caller vouches for the rest.
        unsafe {
            stores::stream_line(dst.add(offset), src.add(offset).cast::<[u8; LINE]>().read())
        };
    }
}

#[cfg(all(test, feature = "std"))]
mod tests {
    use super::*;

    /// A batch takes only one of the two on any CPU.
    #[test]
    fn wide_and_narrow_stores_copy_their_lines_and_no_more() {
        #[repr(align(64))]
        struct Lines([u8; 6 * LINE]);

        let source: [u8; 5 * LINE] = core::array::from_fn(|index| (index % 251) as u8);
        for stream in [stream_lines, stream_narrow] {
            for (skip, len) in [(0, 0), (0, LINE), (1, 3 * LINE), (40, 4 * LINE)] {
                let (mut lines, mut expected) = (Lines([0xff; 6 * LINE]), [0xff; 6 * LINE]);
                expected[LINE..][..len].copy_from_slice(&source[skip..][..len]);
                // SAFETY: both ranges fit, the destination starts a line, and the fence follows.
                unsafe { stream(source[skip..].as_ptr(), lines.0[LINE..].as_mut_ptr(), len) };
                fence();
                assert_eq!(lines.0, expected);
            }
        }
    }
}
