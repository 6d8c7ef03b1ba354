//! A shader's buffer, with the rule and the type that it takes.

use core::fmt;
use core::marker::PhantomData;

use super::batch::Batch;
use super::memory::UploadMemory;
use super::uploader::Uploader;
use crate::gpu::encode::traits::{GpuData, Measured};
use crate::gpu::encode::values::{self, Written};
use crate::gpu::layout::rules::Rule;
use crate::{Error, Writable};

/// A buffer that holds a `T` in the layout `R`. Generated code has one for each of a shader's buffers, as in
/// `water::camera::BUFFER`. Its methods name no rule and take no other type, so neither can be wrong.
pub struct Binding<R, T: ?Sized>(PhantomData<fn(R, &T)>);

impl<R: Rule, T: GpuData + ?Sized> Binding<R, T> {
    /// The only value.
    pub const NEW: Self = Self(PhantomData);

    /// Pushes a value. Its range is valid for WebGPU also where it ends in an array of run-time length.
    #[inline(always)]
    pub fn push<M: UploadMemory>(
        self,
        uploader: &mut Uploader<M>,
        value: &T,
    ) -> Result<Written, M::Error> {
        if const { Measured::<R, T>::EXTENT.is_sized() } {
            uploader.push::<R, T>(value)
        } else {
            uploader.push_storage::<R, T>(value)
        }
    }

    /// Pushes each value at an offset of its own, for a binding with a dynamic offset.
    #[inline(always)]
    pub fn push_each<'v, M: UploadMemory>(
        self,
        uploader: &mut Uploader<M>,
        values: impl IntoIterator<Item = &'v T>,
    ) -> Result<Batch, M::Error>
    where
        T: 'v,
    {
        uploader.push_each::<R, &T>(values)
    }

    /// Writes a value into any buffer.
    #[inline(always)]
    pub fn write(
        self,
        buffer: &mut (impl Writable + ?Sized),
        offset: usize,
        value: &T,
    ) -> Result<Written, Error> {
        values::write_storage::<R, T>(buffer, offset, value)
    }

    /// The bytes of a value.
    #[cfg(feature = "alloc")]
    pub fn to_bytes(self, value: &T) -> alloc::vec::Vec<u8> {
        let mut bytes = alloc::vec![0; values::storage_size_of_val::<R, T>(value)];
        self.write(&mut bytes, 0, value).expect("the value keeps its length");
        bytes
    }
}

impl<R, T: ?Sized> Clone for Binding<R, T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<R, T: ?Sized> Copy for Binding<R, T> {}

impl<R, T: ?Sized> fmt::Debug for Binding<R, T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(core::any::type_name::<Self>())
    }
}
