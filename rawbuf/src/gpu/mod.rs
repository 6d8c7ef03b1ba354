//! One struct, in every shader layout.
//!
//! ```
//! use rawbuf::gpu::{self, GpuData, Matrix, Vector};
//!
//! #[derive(GpuData, Debug, PartialEq)]
//! struct Object {
//!     model: Matrix<f32, 4, 4>,
//!     tint: Vector<f32, 3>,
//!     weights: [f32; 4],
//!     lit: bool,
//! }
//!
//! let object = Object { model: Matrix::default(), tint: [1.0, 0.5, 0.0].into(), weights: [0.25; 4], lit: true };
//! assert_eq!(gpu::to_bytes::<gpu::Std430, _>(&object).len(), 96);
//! const LIT: usize = gpu::offset_of::<gpu::Hlsl, Object>("lit");
//! assert_eq!(LIT, 132);
//!
//! let mut buffer = rawbuf::SafeRawBuffer::zeroed(512)?;
//! let written = gpu::write::<gpu::Std140, _>(&mut buffer, 256, &object)?;
//! assert_eq!(written.range(), 256..416);
//! assert_eq!(gpu::read::<gpu::Std140, Object>(&buffer, 256)?, object);
//! # Ok::<(), rawbuf::Error>(())
//! ```
//!
//! What a [`Rule`] forbids is a compile error that names the field. It comes from `cargo build`, not
//! `cargo check`, because it arises when the generic code is instantiated.

mod codec;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod constant_buffer;
mod data;
mod interop;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod layout;
mod math;
mod ring;
mod rules;
#[cfg(any(feature = "wgsl", feature = "spirv"))]
mod shader;
mod shape;

use core::ops::Range;

pub use codec::{Decoder, Encoder};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use constant_buffer::{ConstantBuffer, Parameter};
pub use data::{GpuData, GpuRead};
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
pub use layout::{Layout, LayoutError, LayoutErrorKind, LayoutKind, Member, StructBuilder};
pub use math::{Component, Float, Matrix, RowMatrix, Vector};
#[cfg(feature = "derive")]
pub use rawbuf_derive::GpuData;
pub use ring::UploadRing;
pub use rules::{
    Hlsl, Metal, Placement, Rule, RuleKind, Scalar, ScalarType, Std140, Std430, Wgsl, WgslUniform,
};
#[cfg(any(feature = "wgsl", feature = "spirv"))]
pub use shader::{Block, Shader, Space};
pub use shape::Shape;

use crate::error::{Access, Error};
use crate::{Readable, Writable, bounds};
use shape::Measured;

/// What the derive's output uses. Not part of the API.
#[doc(hidden)]
pub mod __private {
    pub use super::codec::{StructDecoder, StructEncoder, invalid_variant};
    pub use super::shape::{Field, structure};
}

/// Where a value was written: what to bind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Written {
    offset: usize,
    size: usize,
    count: usize,
}

impl Written {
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

    /// The size rounded up to 16, as WebGL2 and Direct3D require of a uniform binding.
    pub fn binding_size(self) -> usize {
        self.size.next_multiple_of(16)
    }
}

/// The size of `T` under `R`, with any run-time-length array empty. Under [`Hlsl`] it is rounded up
/// to 16, as a cbuffer's is.
pub const fn size_of<R: Rule, T: GpuData + ?Sized>() -> usize {
    const { R::KIND.block_size(Measured::<R, T>::EXTENT) }
}

/// The size of this value under `R`, with its run-time-length array. `usize::MAX` if it overflows.
#[inline(always)]
pub fn size_of_val<R: Rule, T: GpuData + ?Sized>(value: &T) -> usize {
    size_with::<R, T>(count_of::<R, T>(value))
}

/// The alignment of `T` under `R`.
pub const fn align_of<R: Rule, T: GpuData + ?Sized>() -> usize {
    Measured::<R, T>::EXTENT.align
}

/// [`size_of`] rounded up to 16, as WebGL2 and Direct3D require of a uniform binding.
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

#[inline(always)]
fn count_of<R: Rule, T: GpuData + ?Sized>(value: &T) -> usize {
    if const { Measured::<R, T>::EXTENT.is_sized() } { 0 } else { value.runtime_len() }
}

#[inline(always)]
fn size_with<R: Rule, T: GpuData + ?Sized>(count: usize) -> usize {
    count.saturating_mul(Measured::<R, T>::EXTENT.tail_stride).saturating_add(size_of::<R, T>())
}

/// Writes `value` at `offset` in the layout `R`: each member straight to the destination, and zeros
/// to the padding. The destination is never read.
#[inline(always)]
pub fn write<R: Rule, T: GpuData + ?Sized>(
    buffer: &mut (impl Writable + ?Sized),
    offset: usize,
    value: &T,
) -> Result<Written, Error> {
    let count = count_of::<R, T>(value);
    let size = size_with::<R, T>(count);
    Encoder::over(&mut buffer.as_write_only(), offset, size)?.block::<R, T>(value);
    Ok(Written { offset, size, count })
}

/// The bytes of `value` in the layout `R`.
#[cfg(feature = "alloc")]
pub fn to_bytes<R: Rule, T: GpuData + ?Sized>(value: &T) -> alloc::vec::Vec<u8> {
    let mut bytes = alloc::vec![0; size_of_val::<R, T>(value)];
    write::<R, T>(&mut bytes, 0, value).expect("the value keeps its length");
    bytes
}

/// Reads a value that is at `offset` in the layout `R`. A run-time-length array takes every whole
/// element up to the buffer's end, as in a shader; pass a slice to end it sooner.
#[inline]
pub fn read<R: Rule, T: GpuRead>(
    buffer: &(impl Readable + ?Sized),
    offset: usize,
) -> Result<T, Error> {
    let bytes = buffer.as_bytes();
    bounds::check(Access::Read, offset, 1, Measured::<R, T>::EXTENT.size, bytes.len())?;
    T::decode::<R>(Decoder::new(bytes, offset))
}
