//! Rooms for x86-64, under System V and Win64. docs/site-record.md has the register contract.

#![cfg_attr(not(feature = "stubs"), allow(dead_code, unused_macros))]

/// A Win64 site has only 16-byte moves, since it must keep the upper halves of `ymm6` to `ymm15`.
const WIDEST: usize = if cfg!(windows) { 16 } else { 32 };
/// The largest fixed site. Beyond sixteen moves, a call to a body costs little beside the copy, and
/// unrolling only grows the code.
pub(super) const FIXED_SITE_LIMIT: usize = 16 * WIDEST;
pub(super) const SITE_ROOM: usize = 224;
pub(super) const LEVEL_ROOM: usize = if cfg!(windows) { 12 } else { 8 };
pub(super) const MASKED_SITE_ROOM: usize = 304;
pub(super) const BODY_ROOM: usize = 3072;
pub(super) const STREAM_BODY_ROOM: usize = 1280;
pub(super) const LEVEL_BODY_ROOM: usize = 384;
/// What a user's stub gets on top of its room, for choosing among donors.
pub(super) const DISPATCH_ROOM: usize = 320;

pub(super) const HAS_GUARDS: bool = true;
pub(super) const FIXED_SITES_HAVE_GUARDS: bool = !cfg!(windows);

// A fixed site's room is exactly what its moves need, since a patched site runs through the rest.
pub(super) const fn copy_room(size: usize) -> usize {
    16 * size.div_ceil(WIDEST) - if cfg!(windows) { 47 } else { 11 }
}

pub(super) const fn fill_room(size: usize) -> usize {
    8 * size.div_ceil(WIDEST) + 11 - if cfg!(windows) { 19 } else { 0 }
}

/// Pieces of assembly. `room` jumps to the label 3, and ends in the record: three eight-byte NOPs.
///
/// A function's room also gets the macro for unwind directives. In its last 240 bytes, the patcher's
/// detection of the CPU keeps `rbx` in `r10`.
#[doc(hidden)]
#[macro_export]
macro_rules! __assembly {
    (landing_pad) => {
        "endbr64"
    };
    // With these five bytes, a user's room starts 16 bytes into its function.
    (stub_padding) => {
        ".byte 0x0f, 0x1f, 0x44, 0x00, 0x00"
    };
    (room $(, $($cfi:tt)+)?) => {
        ::core::concat!(
            "2: jmp 3f\n",
            $(
                ".skip 2b + {room} - 240 - ., 0xcc\n",
                $($cfi)+!(".cfi_register rbx, r10\n"),
                ".skip 240, 0xcc\n",
                $($cfi)+!(".cfi_restore rbx\n"),
            )?
            ".skip 2b + {room} - ., 0xcc\n",
            ".long 0x841f0f, {identity}, 0x841f0f, {extent}, 0x841f0f, {role}",
        )
    };
    (fall_back) => {
        "3: jmp {fallback}"
    };
}

/// Loads the guard's address into `r11`. A Rust `dylib` exports the guard, so the address must come
/// from the global offset table.
#[cfg(not(windows))]
#[doc(hidden)]
#[macro_export]
macro_rules! __take_guard {
    () => {
        "mov r11, qword ptr [rip + {guard}@GOTPCREL]"
    };
}

#[cfg(windows)]
#[doc(hidden)]
#[macro_export]
macro_rules! __take_guard {
    () => {
        "lea r11, [rip + {guard}]"
    };
}

/// Adds what each kind of site needs to the convention's registers. A fixed site keeps the guard's
/// address, so that a loop need not take it again.
macro_rules! with_site_registers {
    (plain, $($rest:tt)*) => {
        with_convention!([out("r11") _,] $($rest)*)
    };
    (fixed, $($rest:tt)*) => {
        if FIXED_SITES_HAVE_GUARDS {
            with_convention!([in("r11") &raw const RAWBUF_GUARD,] $($rest)*)
        } else {
            with_site_registers!(plain, $($rest)*)
        }
    };
    (masked, $($rest:tt)*) => {
        with_convention!(
            [inout("r11") &raw const RAWBUF_GUARD => _, out("k1") _, out("k2") _, out("xmm16") _, out("xmm17") _,]
            $($rest)*
        )
    };
}

#[cfg(not(windows))]
macro_rules! with_convention {
    ([$($more:tt)*] $dst:ident, $source:ident, $len:ident, $($assembly:tt)*) => {
        core::arch::asm!(
            $($assembly)*
            inout("rdi") $dst,
            inout("rsi") $source,
            inout("rdx") $len,
            out("rax") _, out("rcx") _, out("r8") _, out("r9") _, out("r10") _, $($more)*
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _,
            out("xmm4") _, out("xmm5") _, out("xmm6") _, out("xmm7") _,
            out("xmm8") _, out("xmm9") _, out("xmm10") _, out("xmm11") _,
            out("xmm12") _, out("xmm13") _, out("xmm14") _, out("xmm15") _,
            options(nostack),
        )
    };
}

#[cfg(windows)]
macro_rules! with_convention {
    ([$($more:tt)*] $dst:ident, $source:ident, $len:ident, $($assembly:tt)*) => {
        core::arch::asm!(
            $($assembly)*
            inout("rcx") $dst,
            inout("rdx") $source,
            inout("r8") $len,
            out("rax") _, out("r9") _, out("r10") _, $($more)*
            out("xmm0") _, out("xmm1") _, out("xmm2") _, out("xmm3") _, out("xmm4") _, out("xmm5") _,
            options(nostack),
        )
    };
}
