//! What generic code needs to know of a buffer.

use crate::{RawBuffer, ReadOnlyBuffer, SafeRawBuffer, WriteOnlyBuffer};

pub(crate) mod private {
    pub trait Sealed {}
}

/// One of this crate's buffers, a byte slice, array or `Vec`, or a reference to one. Sealed.
pub trait Buffer: private::Sealed {
    /// The length in bytes.
    fn byte_len(&self) -> usize;
}

/// A [`Buffer`] that can be read.
pub trait Readable: Buffer {
    /// All the bytes.
    fn as_bytes(&self) -> &[u8];
}

/// A [`Buffer`] that can be written.
pub trait Writable: Buffer {
    /// All the bytes, as a destination.
    fn as_write_only(&mut self) -> WriteOnlyBuffer<'_>;
}

macro_rules! implement {
    ([$($generics:tt)*] $type:ty, |$this:ident| len: $len:expr $(, read: $read:expr)? $(; write: $write:expr)?) => {
        impl<$($generics)*> $crate::traits::private::Sealed for $type {}
        impl<$($generics)*> $crate::Buffer for $type {
            #[inline(always)]
            fn byte_len(&self) -> usize {
                let $this = self;
                $len
            }
        }
        implement!(@read [$($generics)*] $type, $this $($read)?);
        implement!(@write [$($generics)*] $type, $this $($write)?);
    };
    (@read [$($generics:tt)*] $type:ty, $this:ident $read:expr) => {
        impl<$($generics)*> $crate::Readable for $type {
            #[inline(always)]
            fn as_bytes(&self) -> &[u8] {
                let $this = self;
                $read
            }
        }
    };
    (@write [$($generics:tt)*] $type:ty, $this:ident $write:expr) => {
        impl<$($generics)*> $crate::Writable for $type {
            #[inline(always)]
            fn as_write_only(&mut self) -> WriteOnlyBuffer<'_> {
                let $this = self;
                $write
            }
        }
    };
    (@$absent:ident $generics:tt $type:ty, $this:ident) => {};
}

#[cfg(feature = "wgpu")]
pub(crate) use implement;

implement!([] RawBuffer<'_>, |b| len: b.len(), read: b.as_bytes(); write: WriteOnlyBuffer::reborrow(b));
implement!([] SafeRawBuffer<'_>, |b| len: b.len(), read: b.as_bytes(); write: b.as_raw_mut().as_write_only());
implement!([] ReadOnlyBuffer<'_>, |b| len: b.len(), read: b.as_bytes());
implement!([] WriteOnlyBuffer<'_>, |b| len: b.len(); write: b.all());
implement!([] [u8], |b| len: b.len(), read: b; write: WriteOnlyBuffer::pin(b));
implement!([const N: usize] [u8; N], |b| len: b.len(), read: b; write: WriteOnlyBuffer::pin(b));
#[cfg(feature = "alloc")]
implement!([] alloc::vec::Vec<u8>, |b| len: b.len(), read: b; write: WriteOnlyBuffer::pin(b));
#[cfg(feature = "alloc")]
implement!([T: bytemuck::Pod] crate::DataBuffer<T>, |b| len: b.as_bytes().len(), read: b.as_bytes(); write: WriteOnlyBuffer::pin(b));
implement!([B: Buffer + ?Sized] &B, |b| len: B::byte_len(b));
implement!(@read [B: Readable + ?Sized] &B, b B::as_bytes(b));
implement!([B: Buffer + ?Sized] &mut B, |b| len: B::byte_len(b));
implement!(@read [B: Readable + ?Sized] &mut B, b B::as_bytes(b));
implement!(@write [B: Writable + ?Sized] &mut B, b B::as_write_only(b));

/// Buffers are equal if their bytes are, and pass for bytes in other crates.
macro_rules! as_bytes {
    ($($type:ident),*) => {$(
        impl AsRef<[u8]> for $type<'_> {
            fn as_ref(&self) -> &[u8] {
                self.as_bytes()
            }
        }

        impl<B: Readable + ?Sized> PartialEq<B> for $type<'_> {
            fn eq(&self, other: &B) -> bool {
                self.as_bytes() == other.as_bytes()
            }
        }

        impl Eq for $type<'_> {}
    )*};
}

as_bytes!(RawBuffer, SafeRawBuffer, ReadOnlyBuffer);
