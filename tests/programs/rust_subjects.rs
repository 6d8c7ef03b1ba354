//! `rawbuf::mem` as subjects of oracle.c.

#![no_std]

// On Windows the C program brings the runtime.
#[cfg(not(windows))]
extern crate std;

use core::ffi::c_char;

use rawbuf::gpu::UploadRing;
use rawbuf::{WriteOnlyBuffer, mem};

const COPY: i32 = 0;
const MOVE: i32 = 1;
const FILL: i32 = 2;

type Function = unsafe extern "C" fn(*mut u8, *const u8, usize);

#[repr(C)]
pub struct Subject(*const c_char, Option<Function>, usize, i32, i32);

// SAFETY: the pointer leads to a string literal.
unsafe impl Sync for Subject {}

/// A slice can be neither null nor its own destination, and the oracle tries both.
unsafe fn write_slice(dst: *mut u8, src: *const u8, len: usize) {
    if src != dst {
        // SAFETY: the oracle passes valid ranges.
        unsafe { mem::write_slice(dst, core::slice::from_raw_parts(src, len)) }
    }
}

/// Long enough, a slice goes through the body of a batch, on a CPU that streams.
unsafe fn push_slice(dst: *mut u8, src: *const u8, len: usize) {
    if src == dst {
        return;
    }
    // A ring pads to 16.
    let whole = len - len % 16;
    // SAFETY: the oracle passes valid ranges.
    unsafe {
        let mut ring = UploadRing::new(WriteOnlyBuffer::from_raw_parts(dst, whole).unwrap(), 16).unwrap();
        assert!(ring.push_slice(core::slice::from_raw_parts(src, whole)).is_ok() || whole == 0);
        write_slice(dst.add(whole), src.add(whole), len - whole);
    }
}

macro_rules! subject {
    ($size:expr, $kind:expr, |$dst:ident, $source:ident, $len:pat_param| $call:expr) => {{
        unsafe extern "C" fn function($dst: *mut u8, $source: *const u8, $len: usize) {
            // SAFETY: the oracle passes valid ranges.
            unsafe { $call }
        }
        Subject(concat!(stringify!($call), "\0").as_ptr().cast(), Some(function), $size, $kind, 0)
    }};
}

macro_rules! subjects {
    ($($size:literal)*) => {
        #[unsafe(export_name = "subjects")]
        pub static SUBJECTS: [Subject; 8 + 2 * [$($size),*].len()] = [
            subject!(0, COPY, |dst, src, len| mem::copy_nonoverlapping(src, dst, len)),
            subject!(0, COPY, |dst, src, len| write_slice(dst, src, len)),
            subject!(0, COPY, |dst, src, len| push_slice(dst, src, len)),
            subject!(0, MOVE, |dst, src, len| mem::copy(src, dst, len)),
            subject!(0, FILL, |dst, byte, len| mem::fill(dst, byte as u8, len)),
            subject!(0, COPY, |dst, src, len| mem::stream_copy(src, dst, len)),
            subject!(0, FILL, |dst, byte, len| mem::stream_fill(dst, byte as u8, len)),
            $(
                subject!($size, COPY, |dst, src, _| mem::write_from(dst, &*src.cast::<[u8; $size]>())),
                subject!($size, FILL, |dst, byte, _| mem::fill_sized::<[u8; $size]>(dst, byte as u8)),
            )*
            Subject(core::ptr::null(), None, 0, 0, 0),
        ];
    };
}

subjects!(1 127 128 129 159 160 161 192 200 224 256 257 288 320 352 384 416 448 480 511 512 513 4096 70000);

#[cfg(windows)]
#[panic_handler]
fn panic(_: &core::panic::PanicInfo) -> ! {
    loop {}
}
