//! Streaming stores in plain Rust, for builds without stubs and for bodies that are not patched.

use core::ptr;

/// A copy this long would flush the last-level cache, so its stores may as well bypass it. libc
/// waits far longer before it streams.
pub(super) const STREAM_FROM: usize = 32 << 20;

#[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, rawbuf_sanitized))))]
mod lines {
    use core::arch::x86_64::{__m128i, _mm_sfence, _mm_stream_si128};
    use core::ops::Range;

    const LINE: usize = 64;

    /// Streams `source(offset)` into every whole cache line of `len` bytes at `dst`, fences, and
    /// returns the offsets written. A partly streamed line would cost a trip to memory.
    #[inline(always)]
    pub(super) unsafe fn stream(
        dst: *mut u8,
        len: usize,
        source: impl Fn(usize) -> [u8; 16],
    ) -> Range<usize> {
        let start = (dst.addr().wrapping_neg() % LINE).min(len);
        let end = len - (len - start) % LINE;
        for line in (start..end).step_by(LINE) {
            for offset in [line, line + 16, line + 32, line + 48] {
                let bytes: __m128i = bytemuck::cast(source(offset));
                // SAFETY: `offset + 16 <= end <= len`, which the caller says is writable; the
                // address is a line's plus a multiple of 16; the fence below precedes any access.
                unsafe { _mm_stream_si128(dst.add(offset).cast(), bytes) };
            }
        }
        // SAFETY: this module is compiled only where SSE is enabled.
        unsafe { _mm_sfence() };
        start..end
    }
}

#[cfg(not(all(
    target_arch = "x86_64",
    target_feature = "sse2",
    not(any(miri, rawbuf_sanitized))
)))]
mod lines {
    /// No streaming stores here: everything is left to ordinary ones.
    pub(super) unsafe fn stream(
        _dst: *mut u8,
        _len: usize,
        _source: impl Fn(usize) -> [u8; 16],
    ) -> core::ops::Range<usize> {
        0..0
    }
}

pub(crate) unsafe fn stream_copy(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the caller gives `len` initialized bytes at `src` and `len` writable ones at `dst`,
    // apart from each other. `stream` asks for, and returns, offsets within `len` only.
    unsafe {
        let done = lines::stream(dst, len, |offset| src.add(offset).cast::<[u8; 16]>().read());
        ptr::copy_nonoverlapping(src, dst, done.start);
        ptr::copy_nonoverlapping(src.add(done.end), dst.add(done.end), len - done.end);
    }
}

pub(crate) unsafe fn stream_fill(dst: *mut u8, byte: u8, len: usize) {
    // SAFETY: the caller gives `len` writable bytes at `dst`; `stream` returns offsets within them.
    unsafe {
        let done = lines::stream(dst, len, |_| [byte; 16]);
        ptr::write_bytes(dst, byte, done.start);
        ptr::write_bytes(dst.add(done.end), byte, len - done.end);
    }
}
