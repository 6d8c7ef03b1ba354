//! One value: its size, and writing and reading it at an offset.

use core::ops::Range;

use super::decoder::Decoder;
use super::encoder::Encoder;
use super::traits::{GpuData, GpuRead, Measured};
use crate::error::{AccessKind, Error};
use crate::gpu::layout::alignment::{REGISTER, round_up};
use crate::gpu::layout::rules::Rule;
use crate::{Readable, Writable, bounds};

/// WebGPU copies, and binds as storage, only multiples of this.
pub(crate) const WORD: usize = 4;

/// Where a value was written: what to bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    pub(crate) page: usize,
    pub(crate) offset: usize,
    pub(crate) size: usize,
    pub(crate) count: usize,
    pub(crate) binding_size: usize,
}

impl Written {
    #[inline(always)]
    pub(in crate::gpu) fn new(offset: usize, size: usize, count: usize) -> Self {
        Self { page: 0, offset, size, count, binding_size: round_up(size, REGISTER) }
    }

    /// Its page in [`UploadPages`](crate::gpu::UploadPages), and 0 anywhere else.
    pub fn page(self) -> usize {
        self.page
    }

    /// The offset of the first byte, which is also a dynamic offset.
    pub fn offset(self) -> usize {
        self.offset
    }

    /// The bytes written. A run-time-length array ends with its last element, so that a shader
    /// which binds this range counts neither a phantom element nor a stale one.
    pub fn range(self) -> Range<usize> {
        self.offset..self.offset + self.size
    }

    /// The number of elements in the run-time-length array; 0 if the type has none.
    pub fn count(self) -> usize {
        self.count
    }

    /// How many bytes to bind as a uniform: the size rounded up to 16, as WebGL2 requires, or to 256
    /// under [`Alignment::DIRECT3D`](crate::gpu::Alignment::DIRECT3D).
    pub fn binding_size(self) -> usize {
        self.binding_size
    }
}

/// The size of `T` under `R`, with any run-time-length array empty. Under [`Hlsl`](crate::gpu::Hlsl) it is rounded up
/// to 16, as a cbuffer's is.
pub const fn size_of<R: Rule, T: GpuData + ?Sized>() -> usize {
    const { R::KIND.block_size(Measured::<R, T>::EXTENT) }
}

/// The size of this value under `R`, with its run-time-length array. `usize::MAX` if it overflows.
#[inline(always)]
pub fn size_of_val<R: Rule, T: GpuData + ?Sized>(value: &T) -> usize {
    size_with::<R, T>(count_of::<R, T>(value))
}

/// The size of this value as a storage binding that WebGPU accepts: a multiple of 4, and no less than
/// the type takes with one element in its run-time-length array.
///
/// Where that is more than [`size_of_val`], the shader's array has zeroed elements at its end, so
/// give it [`Written::count`] as the length.
#[inline]
pub fn storage_size_of_val<R: Rule, T: GpuData + ?Sized>(value: &T) -> usize {
    storage_size_with::<R, T>(count_of::<R, T>(value))
}

/// The alignment of `T` under `R`.
pub const fn align_of<R: Rule, T: GpuData + ?Sized>() -> usize {
    Measured::<R, T>::EXTENT.align
}

/// [`size_of`] rounded up to 16, as WebGL2 requires of a uniform binding, and Direct3D 11 of a whole
/// constant buffer. To bind a part of one, see [`Alignment::DIRECT3D`](crate::gpu::Alignment::DIRECT3D).
pub const fn binding_size_of<R: Rule, T: GpuData + ?Sized>() -> usize {
    size_of::<R, T>().next_multiple_of(16)
}

/// The offset of a struct's field under `R`.
///
/// # Panics
/// If `T` has no such field. In a constant, that is a compile error.
pub const fn offset_of<R: Rule, T: GpuData + ?Sized>(field: &str) -> usize {
    Measured::<R, T>::offset_of(field)
}

/// Asserts that the struct `T` takes `size` bytes under `R`, as a member, and has its fields at
/// `offsets`. Generated code calls it in a constant, so that a difference is a compile error.
///
/// # Panics
/// If it does not, with the first field that differs.
pub const fn assert_layout<R: Rule, T: GpuData + ?Sized>(size: usize, offsets: &[usize]) {
    T::SHAPE.assert_layout(R::KIND, size, offsets);
}

#[inline(always)]
pub(crate) fn count_of<R: Rule, T: GpuData + ?Sized>(value: &T) -> usize {
    if const { Measured::<R, T>::EXTENT.is_sized() } { 0 } else { value.runtime_len() }
}

#[inline(always)]
pub(crate) fn size_with<R: Rule, T: GpuData + ?Sized>(count: usize) -> usize {
    count.saturating_mul(Measured::<R, T>::EXTENT.tail_stride).saturating_add(size_of::<R, T>())
}

#[inline(always)]
pub(crate) fn storage_size_with<R: Rule, T: GpuData + ?Sized>(count: usize) -> usize {
    let least = round_up(size_with::<R, T>(1), align_of::<R, T>());
    round_up(size_with::<R, T>(count).max(least), WORD)
}

/// The stride of an array of `T`. It has one element, to have its rule checked: unlike `[T]`, that
/// is allowed in a uniform.
#[inline(always)]
pub(crate) const fn stride_of<R: Rule, T: GpuData>() -> usize {
    let _refuses = Measured::<R, [T; 1]>::EXTENT;
    Measured::<R, [T; 1]>::PART.1
}

/// Writes `value` at `offset` in the layout `R`: each member straight to the destination, and zeros
/// to the padding. The destination is never read. A long array into write-only memory is streamed,
/// as in [`UploadRing::push_each`](crate::gpu::UploadRing::push_each).
#[inline(always)]
pub fn write<R: Rule, T: GpuData + ?Sized>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    value: &T,
) -> Result<Written, Error> {
    let count = count_of::<R, T>(value);
    let size = size_with::<R, T>(count);
    Encoder::over(buffer, offset, size)?.block::<R, T>(value);
    Ok(Written::new(offset, size, count))
}

/// As [`write()`], with the zeros that make its range a valid storage binding. See
/// [`storage_size_of_val`].
#[inline]
pub fn write_storage<R: Rule, T: GpuData + ?Sized>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    value: &T,
) -> Result<Written, Error> {
    let count = count_of::<R, T>(value);
    let size = storage_size_with::<R, T>(count);
    encode_storage::<R, T>(value, count, Encoder::over(buffer, offset, size)?);
    Ok(Written::new(offset, size, count))
}

#[inline(always)]
pub(crate) fn encode_storage<R: Rule, T: GpuData + ?Sized>(
    value: &T,
    count: usize,
    mut out: Encoder<'_>,
) {
    let (size, end) = (size_with::<R, T>(count), storage_size_with::<R, T>(count));
    out.padded(0, size, end, |out| out.block::<R, T>(value));
}

/// The bytes of `value` in the layout `R`.
#[cfg(feature = "alloc")]
pub fn to_bytes<R: Rule, T: GpuData + ?Sized>(value: &T) -> alloc::vec::Vec<u8> {
    let mut bytes = alloc::vec![0; size_of_val::<R, T>(value)];
    write::<R, T>(&mut bytes, 0, value).expect("the value keeps its length");
    bytes
}

/// Returns a scalar, a vector or a matrix of any library with zeros in it, for generated code.
#[doc(hidden)]
pub fn zeroed<T: GpuRead>() -> T {
    read::<crate::gpu::layout::rules::Scalar, T>(&[0; 128], 0).expect("zeros are numbers")
}

/// Reads a value that is at `offset` in the layout `R`. A run-time-length array takes every whole
/// element up to the buffer's end, as in a shader; pass a slice to end it sooner.
#[inline]
pub fn read<R: Rule, T: GpuRead>(
    buffer: &(impl Readable + ?Sized),
    offset: usize,
) -> Result<T, Error> {
    let bytes = buffer.as_bytes();
    bounds::check(AccessKind::Read, offset, 1, Measured::<R, T>::EXTENT.size, bytes.len())?;
    T::decode::<R>(Decoder::new(bytes, offset))
}
