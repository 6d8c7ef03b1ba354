//! Rooms for AArch64. docs/site-record.md has the register contract.

#![cfg_attr(not(feature = "stubs"), allow(dead_code, unused_macros))]

/// The largest fixed site. Beyond sixteen pairs of registers, a call to a body costs little beside
/// the copy, and unrolling only grows the code.
pub(super) const FIXED_SITE_LIMIT: usize = 512;
pub(super) const SITE_ROOM: usize = 192;
pub(super) const MASKED_SITE_ROOM: usize = SITE_ROOM;
pub(super) const LEVEL_ROOM: usize = 8;
pub(super) const BODY_ROOM: usize = 768;
pub(super) const STREAM_BODY_ROOM: usize = BODY_ROOM;
pub(super) const DISPATCH_ROOM: usize = 0;

/// There is one level, and so nothing to choose between.
pub(super) const HAS_GUARDS: bool = false;
pub(super) const FIXED_SITES_HAVE_GUARDS: bool = false;

pub(super) const fn copy_room(size: usize) -> usize {
    8 * size.div_ceil(32) + 16
}

pub(super) const fn fill_room(size: usize) -> usize {
    4 * size.div_ceil(32) + 16
}

/// Pieces of assembly. `room` jumps to the label 3, and ends in the record: six moves to `xzr`.
///
/// The compiler estimates the size of assembly from its lines and its `.space` directives, to know
/// how far branches must reach. A real `.space` would be marked as data, so the size is declared by
/// one inside `.if 0`. Rust guarantees neither `.if` nor `.rept`, but each directive that it does
/// guarantee would mark the room as data.
#[doc(hidden)]
#[macro_export]
macro_rules! __assembly {
    (landing_pad) => {
        "hint #34" // bti c
    };
    (stub_padding) => {
        ".p2align 4"
    };
    (room $(, $($cfi:tt)+)?) => {
        "b 3f
        .rept {room} / 4 - 1
        brk #0
        .endr
        movz xzr, #({identity} & 0xffff)
        movz xzr, #({identity} >> 16)
        movz xzr, #({extent} & 0xffff)
        movz xzr, #({extent} >> 16)
        movz xzr, #({role} & 0xffff)
        movz xzr, #({role} >> 16)
        .if 0
        .space {room}
        .endif"
    };
    (fall_back) => {
        "3: b {fallback}"
    };
}

/// AArch64 has no guard. This names the operand in a comment, because an unused operand is an
/// error.
#[doc(hidden)]
#[macro_export]
macro_rules! __take_guard {
    () => {
        "/* {guard} */"
    };
}

macro_rules! with_site_registers {
    ($kind:ident, $dst:ident, $source:ident, $len:ident, $($assembly:tt)*) => {
        core::arch::asm!(
            $($assembly)*
            inout("x0") $dst,
            inout("x1") $source,
            inout("x2") $len,
            out("x3") _, out("x4") _, out("x5") _, out("x6") _, out("x7") _,
            out("v0") _, out("v1") _, out("v2") _, out("v3") _,
            out("v4") _, out("v5") _, out("v6") _, out("v7") _,
            options(nostack),
        )
    };
}
