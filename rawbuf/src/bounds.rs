//! The one range check behind every checked operation.

use core::ops::{Bound, Range, RangeBounds};

use crate::error::{Access, Cause, Error};

/// Checks that `count` items of `size` bytes, starting at `offset`, lie within `capacity` bytes.
#[inline(always)]
pub(crate) fn check(
    access: Access,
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
    access: Access,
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
