//! A pointer and a count as a slice.

use core::ptr::NonNull;

use crate::bounds;
use crate::error::{Cause, Error};

/// Checks what can be checked of a native array.
fn check_array<T>(start: *mut T, count: usize) -> Result<NonNull<[T]>, Error> {
    bounds::check_size(count, size_of::<T>())?;
    let start = if count == 0 {
        NonNull::dangling()
    } else {
        NonNull::new(start).ok_or_else(|| Error::new(Cause::NullArray { count }))?
    };
    bounds::check_aligned(start.as_ptr().cast(), 0, align_of::<T>())?;
    Ok(NonNull::slice_from_raw_parts(start, count))
}

/// Borrows a native `T*`. With a count of 0 the pointer is ignored; otherwise a null or misaligned
/// one, or a count that no array can have, is an error.
///
/// # Safety
/// Unless refused as above, `start` points at `count` valid values, which stay unchanged for `'a`.
pub unsafe fn slice<'a, T>(start: *const T, count: usize) -> Result<&'a [T], Error> {
    // SAFETY: pointer and size are checked, and the caller vouches for the values.
    check_array(start.cast_mut(), count).map(|items| unsafe { items.as_ref() })
}

/// As [`slice()`], to change.
///
/// # Safety
/// As for [`slice()`], and the values are writable and reached only through the result for `'a`.
pub unsafe fn slice_mut<'a, T>(start: *mut T, count: usize) -> Result<&'a mut [T], Error> {
    // SAFETY: pointer and size are checked, and the caller vouches for the values.
    check_array(start, count).map(|mut items| unsafe { items.as_mut() })
}
