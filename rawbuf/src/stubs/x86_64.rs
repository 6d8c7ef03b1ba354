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

/// Just enough for 32-byte moves, since a patched site runs through what it does not use.
const fn fixed_room(operation: Operation, size: usize) -> usize {
    let moves = if size > FIXED_SITE_LIMIT { FIXED_SITE_LIMIT } else { size }.div_ceil(32);
    match operation {
        Operation::Fill => 8 * moves + 8,
        _ => (16 * moves).saturating_sub(16),
    }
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

/// Runs a site and gives what it left in the length register.
macro_rules! site {
    ($operation:expr, $size:expr, $room:expr, $dst:expr, $src:expr, $len:expr) => {{
        let left: usize;
        asm!(
            room_and_record!(),
            room = const $room,
            identity = const record::words(Class::Site, $operation, $size, $room)[0],
            extent = const record::words(Class::Site, $operation, $size, $room)[1],
            role = const record::words(Class::Site, $operation, $size, $room)[2],
            in("rdi") $dst,
            in("rsi") $src,
            inout("rdx") $len => left,
            out("rax") _, out("rcx") _, out("r8") _, out("r9") _, out("r10") _, out("r11") _,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(nostack),
        );
        left
    }};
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
pub(crate) unsafe fn copy_sized<T>(src: *const u8, dst: *mut u8) {
    let size = size_of::<T>();
    // SAFETY: the caller gives two separate ranges of `size` bytes. The site copies exactly those
    // and answers 0, or touches nothing; either way it changes only the registers listed.
    unsafe {
        if const { size_of::<T>() <= COMPILER_LIMIT } {
            ptr::copy_nonoverlapping(src, dst, size);
        } else if const { size_of::<T>() > FIXED_SITE_LIMIT } {
            copy_body(dst, src, size);
        } else if site!(
            Operation::Copy,
            size_of::<T>(),
            fixed_room(Operation::Copy, size_of::<T>()),
            dst,
            src,
            size
        ) != 0
        {
            ptr::copy_nonoverlapping(src, dst, size);
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn fill_sized<T>(dst: *mut u8, byte: u8) {
    let size = size_of::<T>();
    // SAFETY: the caller gives `size` writable bytes. The site fills exactly those and answers 0,
    // or touches nothing; either way it changes only the registers listed.
    unsafe {
        if const { size_of::<T>() <= COMPILER_LIMIT } {
            ptr::write_bytes(dst, byte, size);
        } else if const { size_of::<T>() > FIXED_SITE_LIMIT } {
            fill_body(dst, byte.into(), size);
        } else if site!(
            Operation::Fill,
            size_of::<T>(),
            fixed_room(Operation::Fill, size_of::<T>()),
            dst,
            u32::from(byte),
            size
        ) != 0
        {
            ptr::write_bytes(dst, byte, size);
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn copy_nonoverlapping(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the caller gives two separate ranges of `len` bytes. The site copies exactly those
    // and answers 0, or leaves all of them to the body, which is a `memcpy`.
    unsafe {
        if site!(Operation::Copy, 0, SITE_ROOM, dst, src, len) != 0 {
            copy_body(dst, src, len);
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn fill(dst: *mut u8, byte: u8, len: usize) {
    // SAFETY: the caller gives `len` writable bytes. The site fills exactly those and answers 0,
    // or leaves all of them to the body, which is a `memset`.
    unsafe {
        if site!(Operation::Fill, 0, SITE_ROOM, dst, u32::from(byte), len) != 0 {
            fill_body(dst, byte.into(), len);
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
    // SAFETY: a level site touches no memory; patched, it only sets the length register.
    unsafe { site!(Operation::Level, 0, LEVEL_ROOM, 0_usize, 0_usize, 0_usize) }
}
