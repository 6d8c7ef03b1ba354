//! The operations as sites and bodies. `machine` has each architecture's rooms and registers.

use core::arch::{naked_asm};
use core::ffi::{c_int, c_void};
use core::{ptr};

use super::machine::{BODY_ROOM, FIXED_SITE_LIMIT, FIXED_SITES_HAVE_GUARDS, HAS_GUARDS, LEVEL_ROOM, MASKED_SITE_ROOM, SITE_ROOM, STREAM_BODY_ROOM, copy_room, fill_room};
use super::record::{self, Guard, Operation, RoomClass};
use super::{lines, stream};

/// The guard that all of this library's sites and bodies share. The check `no_globals` looks for
/// this name.
static RAWBUF_GUARD: Guard = Guard::unset();

/// Up to this many bytes, the compiler's own moves are faster than a site.
const COMPILER_LIMIT: usize = 128;

/// Returns the size of the fixed site for `T`. A size that gets no site still compiles one, in a
/// branch that is never taken, so the result is then `FIXED_SITE_LIMIT`.
const fn site_size<T>() -> usize {
    let size = size_of::<T>();
    if size > COMPILER_LIMIT && size <= FIXED_SITE_LIMIT { size } else { FIXED_SITE_LIMIT }
}

/// Runs a site on three mutable variables. Reading them back from the registers that the site keeps
/// saves setting those up again for the fallback.
macro_rules! site {
    (plain, $($rest:tt)*) => { site!(@ plain, false, $($rest)*) };
    (fixed, $($rest:tt)*) => { site!(@ fixed, FIXED_SITES_HAVE_GUARDS, $($rest)*) };
    (masked, $($rest:tt)*) => { site!(@ masked, HAS_GUARDS, $($rest)*) };
    (@ $kind:ident, $has_guard:expr, $operation:expr, $size:expr, $room:expr, $dst:ident, $source:ident, $len:ident) => {
        with_site_registers!(
            $kind, $dst, $source, $len,
            __assembly!(room),
            "3:",
            room = const $room,
            identity = const record::words(RoomClass::Site, $operation, $size, $room, $has_guard)[0],
            extent = const record::words(RoomClass::Site, $operation, $size, $room, $has_guard)[1],
            role = const record::words(RoomClass::Site, $operation, $size, $room, $has_guard)[2],
        )
    };
}

/// Defines a function that is all room. Until it is patched, it goes on to `$fallback`.
macro_rules! body {
    ($name:ident($($argument:ty),*) -> $result:ty, $operation:expr, $room:expr, $fallback:path) => {
        // SAFETY: the function reaches `$fallback`, which has the same signature, with every
        // argument as it came. A kernel written into the room keeps the C convention, and besides
        // its work it writes only the guard, which is atomic.
        #[unsafe(naked)]
        unsafe extern "C" fn $name($(_: $argument),*) -> $result {
            naked_asm!(
                ".p2align {alignment}",
                __cfi!(".cfi_startproc"),
                __assembly!(landing_pad),
                __take_guard!(),
                __assembly!(room, __cfi),
                __assembly!(fall_back),
                __cfi!(".cfi_endproc"),
                alignment = const record::ALIGNMENT,
                guard = sym RAWBUF_GUARD,
                room = const $room,
                identity = const record::words(RoomClass::Body, $operation, 0, $room, HAS_GUARDS)[0],
                extent = const record::words(RoomClass::Body, $operation, 0, $room, HAS_GUARDS)[1],
                role = const record::words(RoomClass::Body, $operation, 0, $room, HAS_GUARDS)[2],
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

unsafe extern "C" fn plain_stream_lines(dst: *mut u8, src: *const u8, len: usize) -> *mut c_void {
    // SAFETY: only `stream_lines` below leads here, and it has the same contract.
    unsafe { lines::stream_lines(src, dst, len) };
    dst.cast()
}

body!(copy_body(*mut u8, *const u8, usize) -> *mut c_void, Operation::Copy, BODY_ROOM, memcpy);
body!(move_body(*mut u8, *const u8, usize) -> *mut c_void, Operation::Move, BODY_ROOM, memmove);
body!(fill_body(*mut u8, c_int, usize) -> *mut c_void, Operation::Fill, BODY_ROOM, memset);
body!(
    stream_copy_body(*mut u8, *const u8, usize) -> *mut c_void,
    Operation::StreamCopy,
    STREAM_BODY_ROOM,
    plain_stream_copy
);
body!(
    stream_fill_body(*mut u8, c_int, usize) -> *mut c_void,
    Operation::StreamFill,
    STREAM_BODY_ROOM,
    plain_stream_fill
);
body!(
    stream_lines_body(*mut u8, *const u8, usize) -> *mut c_void,
    Operation::StreamLines,
    STREAM_BODY_ROOM,
    plain_stream_lines
);

#[inline(always)]
pub(crate) unsafe fn copy_sized<T>(mut src: *const u8, mut dst: *mut u8) {
    let mut left = size_of::<T>();
    // SAFETY: the caller gives two separate ranges of that size. The site copies exactly those and
    // answers 0, or touches nothing and leaves them to the body, which is a `memcpy`. Either way it
    // changes only `left` and the scratch registers, and keeps the guard's address.
    unsafe {
        if const { size_of::<T>() <= COMPILER_LIMIT } {
            ptr::copy_nonoverlapping(src, dst, left);
        } else if const { size_of::<T>() > FIXED_SITE_LIMIT } {
            copy_body(dst, src, left);
        } else {
            site!(
                fixed,
                Operation::Copy,
                site_size::<T>(),
                copy_room(site_size::<T>()),
                dst,
                src,
                left
            );
            // A guarded site copies nothing until the guard is set, and the body sets it.
            if left != 0 && FIXED_SITES_HAVE_GUARDS {
                copy_body(dst, src, left);
            } else if left != 0 {
                ptr::copy_nonoverlapping(src, dst, left);
            }
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn fill_sized<T>(mut dst: *mut u8, byte: u8) {
    let (mut value, mut left) = (c_int::from(byte), size_of::<T>());
    // SAFETY: the caller gives that many writable bytes. The site fills exactly those and answers
    // 0, or touches nothing and leaves them to the body, which is a `memset`. Either way it changes
    // only `left` and the scratch registers, and keeps the guard's address.
    unsafe {
        if const { size_of::<T>() <= COMPILER_LIMIT } {
            ptr::write_bytes(dst, byte, left);
        } else if const { size_of::<T>() > FIXED_SITE_LIMIT } {
            fill_body(dst, value, left);
        } else {
            site!(
                fixed,
                Operation::Fill,
                site_size::<T>(),
                fill_room(site_size::<T>()),
                dst,
                value,
                left
            );
            if left != 0 && FIXED_SITES_HAVE_GUARDS {
                fill_body(dst, value, left);
            } else if left != 0 {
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
        site!(masked, Operation::Copy, 0, MASKED_SITE_ROOM, dst, src, len);
        if len != 0 {
            copy_body(dst, src, len);
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn copy_initialized<const IS_READ_BACK: bool>(
    mut src: *const u8,
    mut dst: *mut u8,
    mut len: usize,
) {
    // SAFETY: as in `copy_nonoverlapping`; the caller also gives the initialized source that the
    // streaming body needs.
    unsafe {
        // A masked store does not forward its bytes to a load.
        if IS_READ_BACK {
            site!(plain, Operation::Copy, 0, SITE_ROOM, dst, src, len);
        } else {
            site!(masked, Operation::Copy, 0, MASKED_SITE_ROOM, dst, src, len);
        }
        if len != 0 {
            let body = if len < super::stream::STREAM_FROM { copy_body } else { stream_copy_body };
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
        site!(masked, Operation::Fill, 0, MASKED_SITE_ROOM, dst, value, len);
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

#[inline(always)]
pub(crate) unsafe fn stream_lines(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the body has the contract of `lines::stream_lines`, which is the caller's.
    unsafe { stream_lines_body(dst, src, len) };
}

#[inline]
pub(crate) fn level_code() -> usize {
    let [mut _dst, mut _source, mut code] = [0_usize; 3];
    // SAFETY: a level site touches no memory; patched, it only sets the length register.
    unsafe { site!(plain, Operation::Level, 0, LEVEL_ROOM, _dst, _source, code) };
    code
}

#[cfg(target_arch = "x86_64")]
#[inline]
pub(crate) fn level_code_in_use() -> usize {
    extern "C" fn unpatched() -> usize {
        0
    }
    body!(level_body() -> usize, Operation::Level, super::machine::LEVEL_BODY_ROOM, unpatched);
    // SAFETY: the body takes no arguments, and touches no memory but the guard.
    unsafe { level_body() }
}

#[cfg(not(target_arch = "x86_64"))]
pub(crate) use level_code as level_code_in_use;
