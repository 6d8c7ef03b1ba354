//! The operations without stubs: whatever the compiler and libc make of them.

pub(crate) use core::ptr::{copy, copy_nonoverlapping, write_bytes as fill};

pub(crate) use super::lines::stream_lines;
pub(crate) use super::stream::{stream_copy, stream_fill};

#[inline(always)]
pub(crate) unsafe fn copy_sized<T>(src: *const u8, dst: *mut u8) {
    // SAFETY: the caller's contract is this function's, for the size of `T`.
    unsafe { copy_nonoverlapping(src, dst, size_of::<T>()) }
}

#[inline(always)]
pub(crate) unsafe fn copy_initialized<const IS_READ_BACK: bool>(
    src: *const u8,
    dst: *mut u8,
    len: usize,
) {
    // SAFETY: the caller keeps the contract of `stream_copy`, which includes that of
    // `copy_nonoverlapping`.
    unsafe {
        if len < super::stream::STREAM_FROM {
            copy_nonoverlapping(src, dst, len)
        } else {
            stream_copy(src, dst, len)
        }
    }
}

#[inline(always)]
pub(crate) unsafe fn fill_sized<T>(dst: *mut u8, byte: u8) {
    // SAFETY: the caller's contract is this function's, for the size of `T`.
    unsafe { fill(dst, byte, size_of::<T>()) }
}

#[inline(always)]
pub(crate) fn level_code() -> usize {
    0
}

pub(crate) use level_code as level_code_in_use;
