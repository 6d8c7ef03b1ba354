//! Operations that repeat at a stride.

use core::ptr;

use bytemuck::{NoUninit, Pod};

/// A copy of rows between two images that may pad their rows differently. All in bytes.
///
/// A pitch is the distance from the start of one row to the start of the next. The last row needs
/// no padding after it.
///
/// ```
/// use rawbuf::{Pitched, SafeRawBuffer};
///
/// let mut upload = SafeRawBuffer::zeroed(8)?;
/// upload.copy_pitched(b"abcd", Pitched::new(2, 2).destination(1, 4))?;
/// assert_eq!(upload.as_bytes(), b"\0ab\0\0cd\0");
/// # Ok::<(), rawbuf::Error>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Pitched {
    pub(crate) rows: usize,
    pub(crate) row_len: usize,
    pub(crate) src_offset: usize,
    pub(crate) src_pitch: usize,
    pub(crate) dst_offset: usize,
    pub(crate) dst_pitch: usize,
}

impl Pitched {
    /// `rows` rows of `row_len` bytes, which on both sides start at 0 and have no padding.
    pub const fn new(rows: usize, row_len: usize) -> Self {
        Self { rows, row_len, src_offset: 0, src_pitch: row_len, dst_offset: 0, dst_pitch: row_len }
    }

    /// Sets where the source's first row starts, and its pitch.
    pub const fn source(self, offset: usize, pitch: usize) -> Self {
        Self { src_offset: offset, src_pitch: pitch, ..self }
    }

    /// Sets where the destination's first row starts, and its pitch.
    pub const fn destination(self, offset: usize, pitch: usize) -> Self {
        Self { dst_offset: offset, dst_pitch: pitch, ..self }
    }
}

/// Copies rows, and leaves the bytes between them as they are.
///
/// # Safety
/// Every source row is readable and every destination row writable, and no destination row overlaps
/// another row of either side. On each side, the pointer and the rows lie in one allocation.
#[inline]
pub unsafe fn copy_pitched(src: *const u8, dst: *mut u8, shape: Pitched) {
    let Pitched { mut rows, mut row_len, src_offset, src_pitch, dst_offset, dst_pitch } = shape;
    if row_len == 0 {
        return;
    }
    if src_pitch == row_len && dst_pitch == row_len {
        (rows, row_len) = (rows.min(1), rows * row_len);
    }
    for row in 0..rows {
        // SAFETY: the caller vouches for each row, and so for rows that adjoin taken as one.
        unsafe {
            super::plain::copy_nonoverlapping(
                src.add(src_offset + row * src_pitch),
                dst.add(dst_offset + row * dst_pitch),
                row_len,
            )
        };
    }
}

/// Writes `count` copies of `value`, one after another.
///
/// # Safety
/// `count * size_of::<T>()` bytes at `dst` are writable.
#[inline]
pub unsafe fn fill_value<T: NoUninit>(dst: *mut u8, value: T, count: usize) {
    if size_of::<T>() == 0 {
        return;
    }
    for index in 0..count {
        // SAFETY: the caller vouches for `count` items.
        unsafe { super::plain::write(dst.add(index * size_of::<T>()), value) };
    }
}

/// Reads every element of `items` from places that start `stride` bytes apart.
///
/// # Safety
/// All bytes from the first place to the end of the last are readable, initialized and apart from
/// `items`, those between the places too.
#[inline]
pub unsafe fn gather<T: Pod>(src: *const u8, stride: usize, items: &mut [T]) {
    let size = size_of::<T>();
    if size == 0 || items.is_empty() {
        return;
    }
    let last = items.len() - 1;
    let dst = items.as_mut_ptr().cast::<u8>();
    // One wider move, such as 16 bytes for 12, beats two. The next item overwrites the excess.
    let wide = size.next_power_of_two();
    let widened = if wide <= 16 && wide - size <= stride { last } else { 0 };
    // SAFETY: a wide move is never the last. It reads at most `stride` bytes past its item, which is
    // no further than the next one ends, and writes less than `size` past, into the next element.
    unsafe {
        for index in 0..widened {
            ptr::copy_nonoverlapping(src.add(index * stride), dst.add(index * size), wide);
        }
        for index in widened..=last {
            ptr::copy_nonoverlapping(src.add(index * stride), dst.add(index * size), size);
        }
    }
}

/// Writes every element of `items` to places that start `stride` bytes apart, and no other byte.
///
/// # Safety
/// The places lie in one allocation, and each is writable and apart from `items`.
#[inline]
pub unsafe fn scatter<T: NoUninit>(dst: *mut u8, stride: usize, items: &[T]) {
    if size_of::<T>() == 0 {
        return;
    }
    for (index, item) in items.iter().enumerate() {
        // SAFETY: the caller vouches for each place.
        unsafe { super::plain::write_from(dst.add(index * stride), item) };
    }
}
