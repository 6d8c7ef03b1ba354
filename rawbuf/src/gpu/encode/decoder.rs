//! The bytes that one value is decoded from. Every read is checked.

use bytemuck::AnyBitPattern;

use crate::bounds;
use crate::error::{AccessKind, Cause, Error};

/// The bytes from one value on. Pass it on to the [`decode`](crate::gpu::GpuRead::decode) of another type.
#[derive(Clone, Copy, Debug)]
pub struct Decoder<'a> {
    /// The whole buffer, so that errors give offsets in it.
    bytes: &'a [u8],
    offset: usize,
}

impl<'a> Decoder<'a> {
    #[inline(always)]
    pub(super) fn new(bytes: &'a [u8], offset: usize) -> Self {
        Self { bytes, offset }
    }

    #[inline(always)]
    pub(super) fn at(self, offset: usize) -> Self {
        Self { offset: self.offset.saturating_add(offset), ..self }
    }

    /// Cuts the bytes off after `count` items of `size` bytes.
    #[inline(always)]
    pub(super) fn ending_after(self, count: usize, size: usize) -> Result<Self, Error> {
        let items = bounds::check(AccessKind::Read, self.offset, count, size, self.bytes.len())?;
        Ok(Self { bytes: &self.bytes[..items.end], ..self })
    }

    #[cfg(feature = "alloc")]
    pub(super) fn remaining(self) -> usize {
        self.bytes.len().saturating_sub(self.offset)
    }

    #[inline(always)]
    pub(super) fn get<T: AnyBitPattern>(self) -> Result<T, Error> {
        let range =
            bounds::check(AccessKind::Read, self.offset, 1, size_of::<T>(), self.bytes.len())?;
        Ok(bytemuck::pod_read_unaligned(&self.bytes[range]))
    }
}

#[doc(hidden)]
pub fn invalid_variant<T>(decoder: Decoder<'_>) -> Error {
    Error::new(Cause::InvalidValue {
        offset: decoder.offset,
        type_name: core::any::type_name::<T>(),
    })
}
