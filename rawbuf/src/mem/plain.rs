//! Reads, writes, copies and fills of one range.

use bytemuck::{AnyBitPattern, NoUninit, Pod};

use crate::stubs;

/// Reads a value with the compiler's own moves.
///
/// # Safety
/// `size_of::<T>()` bytes at `src` are readable and initialized.
#[inline(always)]
pub unsafe fn read<T: AnyBitPattern>(src: *const u8) -> T {
    // SAFETY: the caller gives initialized bytes, and any such bytes are a `T`.
    unsafe { src.cast::<T>().read_unaligned() }
}

/// Writes a value with the compiler's own moves. Best for a value that was just computed.
///
/// # Safety
/// `size_of::<T>()` bytes at `dst` are writable.
#[inline(always)]
pub unsafe fn write<T: NoUninit>(dst: *mut u8, value: T) {
    // SAFETY: the caller gives writable bytes.
    unsafe { dst.cast::<T>().write_unaligned(value) }
}

/// Copies into a value that is in memory. Over 128 bytes this is a stub.
///
/// # Safety
/// `size_of::<T>()` bytes at `src` are readable, initialized and apart from `value`.
#[inline(always)]
pub unsafe fn read_into<T: Pod>(src: *const u8, value: &mut T) {
    // SAFETY: the caller vouches for `src`; `value` is writable, and any bytes are a `T`.
    unsafe { stubs::copy_sized::<T>(src, (&raw mut *value).cast()) }
}

/// Copies from a value that is in memory. Over 128 bytes this is a stub.
///
/// # Safety
/// `size_of::<T>()` bytes at `dst` are writable and apart from `value`.
#[inline(always)]
pub unsafe fn write_from<T: NoUninit>(dst: *mut u8, value: &T) {
    // SAFETY: the caller vouches for `dst`; `value` is readable.
    unsafe { stubs::copy_sized::<T>((&raw const *value).cast(), dst) }
}

/// Copies into every element of `items`.
///
/// # Safety
/// `size_of_val(items)` bytes at `src` are readable, initialized and apart from `items`.
#[inline(always)]
pub unsafe fn read_slice<T: Pod>(src: *const u8, items: &mut [T]) {
    let len = size_of_val(items);
    // SAFETY: the caller vouches for `src`; `items` is writable, and any bytes are a `T`.
    unsafe { stubs::copy_initialized::<true>(src, items.as_mut_ptr().cast(), len) }
}

/// Copies from every element of `items`. From 32 MiB on, this and [`read_slice`] stream.
///
/// # Safety
/// `size_of_val(items)` bytes at `dst` are writable and apart from `items`.
#[inline(always)]
pub unsafe fn write_slice<T: NoUninit>(dst: *mut u8, items: &[T]) {
    // SAFETY: the caller vouches for `dst`; `items` is readable and initialized.
    unsafe { stubs::copy_initialized::<false>(items.as_ptr().cast(), dst, size_of_val(items)) }
}

/// Copies `len` bytes, as `memcpy` does. For a few bytes that are read at once, [`read_slice`] and
/// [`copy`] are faster, since they use no masked stores.
///
/// # Safety
/// `len` bytes are readable at `src` and writable at `dst`, and the two ranges do not overlap.
#[inline(always)]
pub unsafe fn copy_nonoverlapping(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the same contract.
    unsafe { stubs::copy_nonoverlapping(src, dst, len) }
}

/// Copies `len` bytes between ranges that may overlap, as `memmove` does.
///
/// # Safety
/// `len` bytes are readable at `src` and writable at `dst`.
#[inline(always)]
pub unsafe fn copy(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the same contract.
    unsafe { stubs::copy(src, dst, len) }
}

/// Sets `len` bytes to `byte`, as `memset` does.
///
/// # Safety
/// `len` bytes at `dst` are writable.
#[inline(always)]
pub unsafe fn fill(dst: *mut u8, byte: u8, len: usize) {
    // SAFETY: the same contract.
    unsafe { stubs::fill(dst, byte, len) }
}

/// Sets `size_of::<T>()` bytes to `byte`. Over 128 bytes this is a stub of that size.
///
/// # Safety
/// `size_of::<T>()` bytes at `dst` are writable.
#[inline(always)]
pub unsafe fn fill_sized<T>(dst: *mut u8, byte: u8) {
    // SAFETY: the same contract.
    unsafe { stubs::fill_sized::<T>(dst, byte) }
}

/// Copies `len` bytes with stores that bypass the cache, and fences them before it returns.
///
/// This wins for write-combining memory and for copies larger than the cache, and loses several
/// times over for data that is read again soon. Outside x86-64 the stores are ordinary ones.
///
/// # Safety
/// As for [`copy_nonoverlapping`], and the source is initialized.
#[inline(always)]
pub unsafe fn stream_copy(src: *const u8, dst: *mut u8, len: usize) {
    // SAFETY: the same contract.
    unsafe { stubs::stream_copy(src, dst, len) }
}

/// Sets `len` bytes to `byte` with the stores of [`stream_copy`].
///
/// # Safety
/// `len` bytes at `dst` are writable.
#[inline(always)]
pub unsafe fn stream_fill(dst: *mut u8, byte: u8, len: usize) {
    // SAFETY: the same contract.
    unsafe { stubs::stream_fill(dst, byte, len) }
}
