//! The payload of a site record, as docs/site-record.md specifies it.

#![cfg_attr(not(feature = "stubs"), allow(dead_code))]

use core::sync::atomic::AtomicU8;

use super::machine::{DISPATCH_ROOM, HAS_GUARDS};

const MAGIC: u32 = u32::from_le_bytes([b'r', b'b', 0xf5, 0]);
/// The bit of the class that marks the Win64 calling convention, or 0 on other targets.
const CONVENTION: u32 = if cfg!(all(windows, target_arch = "x86_64")) { 8 } else { 0 };

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Copy = 1,
    Move = 2,
    Fill = 3,
    StreamCopy = 4,
    StreamFill = 5,
    Level = 6,
    User = 7,
    StreamLines = 8,
}

#[derive(Clone, Copy)]
pub(super) enum RoomClass {
    Site = 1,
    Body = 2,
}

/// One byte that says which level the CPU has, and one that says whether it is quick at `rep stosb`.
/// Patched code sets them on first use, and is all that reads them. They have a cache line to themselves,
/// so that no store to a neighbour slows those reads.
#[repr(C, align(64))]
pub struct Guard([AtomicU8; 2]);

impl Guard {
    /// A guard before its first use.
    pub const fn unset() -> Self {
        Self([const { AtomicU8::new(0) }; 2])
    }
}

/// The three words of an unpatched record. A `size` of 0 means a run-time length.
pub(super) const fn words(
    class: RoomClass,
    operation: Operation,
    size: usize,
    room: usize,
    has_guard: bool,
) -> [u32; 3] {
    let version = if has_guard { 2 } else { 1 };
    let identity = MAGIC | version << 24;
    let extent = size as u16 as u32 | (room as u32) << 16;
    let role = operation as u32 | (class as u32 | CONVENTION) << 8;
    let mixed = identity
        .wrapping_mul(0x2c1b_3c6d)
        .wrapping_add(extent.wrapping_mul(0x297a_2d39))
        .wrapping_add(role.wrapping_mul(0x1b87_3593));
    [identity, extent, role | mixed & 0xffff_0000]
}

/// The `.p2align` exponent of a function with a room, which starts a cache line. On macOS such
/// functions share a section and the padding would be executed, so there is none.
pub const ALIGNMENT: u32 = if cfg!(target_os = "macos") { 0 } else { 6 };

/// Returns the record of a user's stub and the size of its room: `room` rounded up to a multiple of
/// 4, plus the room for dispatch.
pub const fn user_stub(room: usize) -> ([u32; 3], usize) {
    let room = room.next_multiple_of(4) + DISPATCH_ROOM;
    (words(RoomClass::Body, Operation::User, 0, room, HAS_GUARDS), room)
}

/// Emits an unwind directive on Linux. Other systems treat a function without unwind data as a
/// leaf, which a stub is.
#[cfg(target_os = "linux")]
#[doc(hidden)]
#[macro_export]
macro_rules! __cfi {
    ($directive:literal) => {
        $directive
    };
}

#[cfg(not(target_os = "linux"))]
#[doc(hidden)]
#[macro_export]
macro_rules! __cfi {
    ($directive:literal) => {
        ""
    };
}

/// Defines the function of a user's stub. Its room starts at a multiple of 16, as compiled
/// functions do, and its name follows the record.
#[doc(hidden)]
#[macro_export]
macro_rules! __stub_around {
    ($stub:ident, $name:ident, $room:expr, $fallback:ident, ($($argument:ident: $type:ty),*) $(-> $result:ty)?) => {
        static __RAWBUF_GUARD: $crate::__record::Guard = $crate::__record::Guard::unset();
        #[unsafe(naked)]
        unsafe extern "C" fn $stub($($argument: $type),*) $(-> $result)? {
            ::core::arch::naked_asm!(
                ".p2align {alignment}",
                $crate::__cfi!(".cfi_startproc"),
                $crate::__assembly!(landing_pad),
                $crate::__assembly!(stub_padding),
                $crate::__take_guard!(),
                $crate::__assembly!(room, $crate::__cfi),
                ::core::concat!(".asciz \"", ::core::stringify!($name), "\""),
                ".p2align 2",
                $crate::__assembly!(fall_back),
                $crate::__cfi!(".cfi_endproc"),
                // This aligns the section on macOS, where `ALIGNMENT` is 0.
                ".p2align 4",
                guard = sym __RAWBUF_GUARD,
                alignment = const $crate::__record::ALIGNMENT,
                room = const $crate::__record::user_stub($room).1,
                identity = const $crate::__record::user_stub($room).0[0],
                extent = const $crate::__record::user_stub($room).0[1],
                role = const $crate::__record::user_stub($room).0[2],
                fallback = sym $fallback,
            )
        }
    };
}
