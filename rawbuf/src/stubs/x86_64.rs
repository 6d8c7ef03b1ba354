//! Rooms for x86-64, under System V and Win64. docs/site-record.md has the register contract.

#![cfg_attr(not(feature = "stubs"), allow(dead_code, unused_macros))]

/// A Win64 site has only 16-byte moves, since it must keep the upper halves of `ymm6` to `ymm15`.
const WIDEST: usize = if cfg!(windows) { 16 } else { 32 };
/// Past sixteen moves the call to a body is lost in the copy, and unrolling only grows the code.
pub(super) const FIXED_SITE_LIMIT: usize = 16 * WIDEST;
pub(super) const SITE_ROOM: usize = 224;
pub(super) const LEVEL_ROOM: usize = if cfg!(windows) { 12 } else { 8 };
pub(super) const BODY_ROOM: usize = 1280;

// A fixed site's room is exactly what its moves need, since a patched site runs through the rest.
pub(super) const fn copy_room(size: usize) -> usize {
    16 * size.div_ceil(WIDEST) - if cfg!(windows) { 47 } else { 21 }
}

pub(super) const fn fill_room(size: usize) -> usize {
    8 * size.div_ceil(WIDEST) + 1 - if cfg!(windows) { 9 } else { 0 }
}

/// Pieces of assembly. `room` jumps to the label 3, and ends in the record: three eight-byte NOPs.
#[doc(hidden)]
#[macro_export]
macro_rules! __assembly {
    (landing_pad) => {
        "endbr64"
    };
    (room) => {
        "2: jmp 3f
        .org 2b + {room}, 0xcc
        .irp word, {identity}, {extent}, {role}
        .byte 0x0f, 0x1f, 0x84, 0x00
        .long \\word
        .endr"
    };
    (fall_back) => {
        "3: jmp {fallback}"
    };
}

#[cfg(not(windows))]
macro_rules! with_site_registers {
    ($dst:ident, $source:ident, $len:ident, $($assembly:tt)*) => {
        core::arch::asm!(
            $($assembly)*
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

#[cfg(windows)]
macro_rules! with_site_registers {
    ($dst:ident, $source:ident, $len:ident, $($assembly:tt)*) => {
        core::arch::asm!(
            $($assembly)*
            inout("rcx") $dst,
            inout("rdx") $source,
            inout("r8") $len,
            out("rax") _, out("r9") _, out("r10") _, out("r11") _,
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
            options(nostack),
        )
    };
}
