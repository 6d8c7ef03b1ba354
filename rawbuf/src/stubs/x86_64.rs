//! Sites and bodies for x86-64 System V. docs/site-record.md has the register contract.

use core::arch::{asm, naked_asm};
use core::ffi::{c_int, c_void};
use core::ptr;

use super::record::{self, Class, Operation};
use super::stream;

/// Up to here the compiler's own moves beat a site.
const COMPILER_LIMIT: usize = 128;
/// Past here the call to a body is lost in the copy, and unrolling only grows the code.
const FIXED_SITE_LIMIT: usize = 512;
const SITE_ROOM: usize = 224;
const LEVEL_ROOM: usize = 8;
const BODY_ROOM: usize = 1280;

// A fixed site's room is exactly what 32-byte moves need, since a patched site runs through the rest.
const fn copy_room(size: usize) -> usize {
    16 * moves(size) - 21
}

const fn fill_room(size: usize) -> usize {
    8 * moves(size) + 1
}

/// Sizes that have no site still compile one, in a branch that is never taken.
const fn moves(size: usize) -> usize {
    if size > COMPILER_LIMIT && size <= FIXED_SITE_LIMIT { size.div_ceil(32) } else { 16 }
}

/// A jump over the room and the record, the room, then the record in three eight-byte NOPs.
macro_rules! room_and_record {
    () => {
        "2: jmp 3f
        .org 2b + {room}, 0xcc
        .irp word, {identity}, {extent}, {role}
        .byte 0x0f, 0x1f, 0x84, 0x00
        .long \\word
        .endr
        3:"
    };
}

/// Runs a site on three mutable variables. Reading them back from the registers that the site keeps
/// saves setting those up again for the fallback.
macro_rules! site {
    ($operation:expr, $size:expr, $room:expr, $dst:ident, $source:ident, $len:ident) => {
        asm!(
            room_and_record!(),
            room = const $room,
            identity = const record::words(Class::Site, $operation, $size, $room)[0],
            extent = const record::words(Class::Site, $operation, $size, $room)[1],
            role = const record::words(Class::Site, $operation, $size, $room)[2],
            inout("rdi") $dst,
            inout("rsi") $source,
            inout("rdx") $len,
            out("rax") _, out("rcx") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(nostack),
        )
    };
}

/// Defines a function that is all room. Until it is patched, it goes on to `$fallback`.
macro_rules! body {
    ($name:ident($source:ty), $operation:expr, $fallback:path) => {
        // SAFETY: the function reaches `$fallback`, which has the same signature, with every
        // register as it came; a kernel written into the room keeps the System V convention.
        #[unsafe(naked)]
        unsafe extern "C" fn $name(dst: *mut u8, source: $source, len: usize) -> *mut c_void {
            naked_asm!(
                ".p2align 6",
                ".cfi_startproc",
                "endbr64",
                room_and_record!(),
                "jmp {fallback}",
                ".cfi_endproc",
                room = const BODY_ROOM,
                identity = const record::words(Class::Body, $operation, 0, BODY_ROOM)[0],
                extent = const record::words(Class::Body, $operation, 0, BODY_ROOM)[1],
                role = const record::words(Class::Body, $operation, 0, BODY_ROOM)[2],
                fallback = sym $fallback,
            )
        }
    };
}

unsafe extern "C" {
    fn memcpy(dst: *mut c_void, src: *const c_void, len: usize) -> *mut c_void;
    fn memmove(dst: *mut c_void, src: *const c_void, len: usize) -> *mut c_void;
    fn memset(dst: *mut c_void, byte: c_int, len: usize) -> *mut c_void;
}

unsafe extern "C" fn plain_stream_copy(dst: *mut u8, src: *const u8, len: usize) -> *mut c_void {
    // SAFETY: only `stream_copy` below leads here, and it has the same contract.
    unsafe { stream::stream_copy(src, dst, len) };
    dst.cast()
}

unsafe extern "C" fn plain_stream_fill(dst: *mut u8, byte: c_int, len: usize) -> *mut c_void {
    // SAFETY: only `stream_fill` below leads here, and it has the same contract.
    unsafe { stream::stream_fill(dst, byte as u8, len) };
    dst.cast()
}

body!(copy_body(*const u8), Operation::Copy, memcpy);
body!(move_body(*const u8), Operation::Move, memmove);
body!(fill_body(c_int), Operation::Fill, memset);
body!(stream_copy_body(*const u8), Operation::StreamCopy, plain_stream_copy);
body!(stream_fill_body(c_int), Operation::StreamFill, plain_stream_fill);

#[inline(always)]
pub(crate) unsafe fn copy_sized<T>(mut src: *const u8, mut dst: *mut u8) {
    let mut left = size_of::<T>();
    // SAFETY: the caller gives two separate ranges of that size. The site copies exactly those and
    // answers 0, or touches nothing; either way it changes only `left` and the scratch registers.
    unsafe {
        if const { size_of::<T>() <= COMPILER_LIMIT } {
            ptr::copy_nonoverlapping(src, dst, left);
        } else if const { size_of::<T>() > FIXED_SITE_LIMIT } {
            copy_body(dst, src, left);
        } else {
            site!(Operation::Copy, size_of::<T>(), copy_room(size_of::<T>()), dst, src, left);
            if left != 0 {
                ptr::copy_nonoverlapping(src, dst, left);
            }
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn fill_sized<T>(mut dst: *mut u8, byte: u8) {
    let (mut value, mut left) = (c_int::from(byte), size_of::<T>());
    // SAFETY: the caller gives that many writable bytes. The site fills exactly those and answers
    // 0, or touches nothing; either way it changes only `left` and the scratch registers.
    unsafe {
        if const { size_of::<T>() <= COMPILER_LIMIT } {
            ptr::write_bytes(dst, byte, left);
        } else if const { size_of::<T>() > FIXED_SITE_LIMIT } {
            fill_body(dst, value, left);
        } else {
            site!(Operation::Fill, size_of::<T>(), fill_room(size_of::<T>()), dst, value, left);
            if left != 0 {
                memset(dst.cast(), value, left);
            }
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn copy_nonoverlapping(mut src: *const u8, mut dst: *mut u8, mut len: usize) {
    // SAFETY: the caller gives two separate ranges of `len` bytes. The site copies exactly those
    // and answers 0, or leaves all of them to the body, which is a `memcpy`.
    unsafe {
        site!(Operation::Copy, 0, SITE_ROOM, dst, src, len);
        if len != 0 {
            copy_body(dst, src, len);
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn copy_initialized(mut src: *const u8, mut dst: *mut u8, mut len: usize) {
    // SAFETY: as in `copy_nonoverlapping`; the caller also gives the initialized source that the
    // streaming body needs.
    unsafe {
        site!(Operation::Copy, 0, SITE_ROOM, dst, src, len);
        if len != 0 {
            let body = if len < super::STREAM_FROM { copy_body } else { stream_copy_body };
            body(dst, src, len);
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn fill(mut dst: *mut u8, byte: u8, mut len: usize) {
    let mut value = c_int::from(byte);
    // SAFETY: the caller gives `len` writable bytes. The site fills exactly those and answers 0,
    // or leaves all of them to the body, which is a `memset`.
    unsafe {
        site!(Operation::Fill, 0, SITE_ROOM, dst, value, len);
        if len != 0 {
            fill_body(dst, value, len);
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn copy(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the body is a `memmove`, and the caller gives two ranges of `len` bytes.
    unsafe { move_body(dst, src, len) };
}

#[inline(always)]
pub(crate) unsafe fn stream_copy(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the body copies and fences; the caller gives two separate ranges of `len` bytes.
    unsafe { stream_copy_body(dst, src, len) };
}

#[inline(always)]
pub(crate) unsafe fn stream_fill(dst: *mut u8, byte: u8, len: usize) {
    // SAFETY: the body fills and fences; the caller gives `len` writable bytes.
    unsafe { stream_fill_body(dst, byte.into(), len) };
}

#[inline]
pub(crate) fn level_code() -> usize {
    let [mut _dst, mut _source, mut code] = [0_usize; 3];
    // SAFETY: a level site touches no memory; patched, it only sets the length register.
    unsafe { site!(Operation::Level, 0, LEVEL_ROOM, _dst, _source, code) };
    code
}
