//! The one range check behind every checked operation.

use core::ops::{Bound, Range, RangeBounds};

pub(crate) use crate::error::span;
use crate::error::{AccessKind, Cause, Error};

/// Checks that `count` items of `size` bytes, starting at `offset`, lie within `capacity` bytes.
#[inline(always)]
pub(crate) fn check(
    access: AccessKind,
    offset: usize,
    count: usize,
    size: usize,
    capacity: usize,
) -> Result<Range<usize>, Error> {
    let (len, too_many) = count.overflowing_mul(size);
    // Subtracting, where adding could wrap, also leaves one comparison in a loop over offsets.
    let (last_offset, too_long) = capacity.overflowing_sub(len);
    if too_many | too_long | (offset > last_offset) {
        return Err(Error::new(Cause::OutOfBounds { access, offset, count, size, capacity }));
    }
    Ok(offset..offset + len)
}

/// Resolves `range` and checks it. Use only the result: a `RangeBounds` may answer differently
/// when asked again.
#[inline(always)]
pub(crate) fn check_range(
    access: AccessKind,
    range: impl RangeBounds<usize>,
    capacity: usize,
) -> Result<Range<usize>, Error> {
    let Range { start, end } = resolve(range, capacity);
    match end.checked_sub(start) {
        Some(len) => check(access, start, len, 1, capacity),
        None => Err(Error::new(Cause::ReversedRange { access, start, end })),
    }
}

/// Turns any range into a half-open one, without checking it.
#[inline(always)]
pub(crate) fn resolve(range: impl RangeBounds<usize>, capacity: usize) -> Range<usize> {
    // No buffer reaches `usize::MAX`, so a saturated bound is still out of range.
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        // `300..` in 256 bytes is out of bounds, not reversed.
        Bound::Unbounded => capacity.max(start),
    };
    start..end
}

/// [`check`] for items that start `stride` bytes apart. Items that are written may not overlap.
#[inline(always)]
pub(crate) fn check_strided(
    access: AccessKind,
    offset: usize,
    count: usize,
    size: usize,
    stride: usize,
    capacity: usize,
) -> Result<Range<usize>, Error> {
    if access == AccessKind::Write && count > 1 && stride < size {
        return Err(Error::new(Cause::StrideTooSmall { stride, size }));
    }
    span(count, size, stride)
        .and_then(|len| check(access, offset, len, 1, capacity).ok())
        .ok_or_else(|| {
            Error::new(Cause::StridedOutOfBounds { access, offset, count, size, stride, capacity })
        })
}

/// [`check`] in elements.
#[inline(always)]
pub(crate) fn check_index(
    access: AccessKind,
    index: usize,
    count: usize,
    len: usize,
) -> Result<(), Error> {
    match check(access, index, count, 1, len) {
        Ok(_) => Ok(()),
        Err(_) => Err(Error::new(Cause::IndexOutOfBounds { access, index, count, len })),
    }
}

/// The size of `count` items, if one object can be that large.
#[inline]
pub(crate) fn check_size(count: usize, size: usize) -> Result<usize, Error> {
    match check(AccessKind::View, 0, count, size, isize::MAX as usize) {
        Ok(range) => Ok(range.end),
        Err(_) => Err(Error::new(Cause::TooLarge { count, size })),
    }
}

/// Checks that the address `offset` bytes past `start` is a multiple of `align`.
#[inline(always)]
pub(crate) fn check_aligned(start: *const u8, offset: usize, align: usize) -> Result<(), Error> {
    let address = start.addr().wrapping_add(offset);
    if address.is_multiple_of(align) {
        Ok(())
    } else {
        Err(Error::new(Cause::Misaligned { offset, address, align }))
    }
}
