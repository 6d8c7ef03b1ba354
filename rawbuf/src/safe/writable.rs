//! What generic code needs to know of a buffer that it writes, and which types are buffers.

use crate::readable::seals;
use crate::{Buffer, RawBuffer, ReadOnlyBuffer, Readable, SafeRawBuffer, WriteOnlyBuffer};

/// A [`Buffer`] that can be written. Sealed.
pub trait Writable: Buffer + seals::Writable {
    /// All the bytes, as a destination.
    fn as_write_only(&mut self) -> WriteOnlyBuffer<'_>;
}

macro_rules! implement {
    ([$($generics:tt)*] $type:ty, |$this:ident| len: $len:expr $(, read: $read:expr)? $(; write: $write:expr, only: $only:expr)?) => {
        impl<$($generics)*> $crate::readable::seals::Buffer for $type {}
        impl<$($generics)*> $crate::Buffer for $type {
            #[inline(always)]
            fn byte_len(&self) -> usize {
                let $this = self;
                $len
            }
        }
        implement!(@read [$($generics)*] $type, $this $($read)?);
        implement!(@write [$($generics)*] $type, $this $($write, $only)?);
    };
    (@read [$($generics:tt)*] $type:ty, $this:ident $read:expr) => {
        impl<$($generics)*> $crate::readable::seals::Readable for $type {}
        impl<$($generics)*> $crate::Readable for $type {
            #[inline(always)]
            fn as_bytes(&self) -> &[u8] {
                let $this = self;
                $read
            }
        }
    };
    (@write [$($generics:tt)*] $type:ty, $this:ident $write:expr, $only:expr) => {
        impl<$($generics)*> $crate::readable::seals::Writable for $type {
            #[inline(always)]
            #[allow(unused_variables)]
            fn __is_write_only(&self) -> bool {
                let $this = self;
                $only
            }
        }
        impl<$($generics)*> $crate::Writable for $type {
            #[inline(always)]
            fn as_write_only(&mut self) -> $crate::WriteOnlyBuffer<'_> {
                let $this = self;
                $write
            }
        }
    };
    (@$absent:ident $generics:tt $type:ty, $this:ident) => {};
}

#[cfg(any(feature = "alloc", feature = "wgpu", feature = "wgpu-30"))]
pub(crate) use implement;

implement!([] RawBuffer<'_>, |b| len: b.len(), read: b.as_bytes(); write: WriteOnlyBuffer::reborrow(b), only: false);
implement!([] SafeRawBuffer<'_>, |b| len: b.len(), read: b.as_bytes(); write: b.as_raw_mut().as_write_only(), only: false);
implement!([O] ReadOnlyBuffer<'_, O>, |b| len: b.len(), read: b.bytes());
implement!([] WriteOnlyBuffer<'_>, |b| len: b.len(); write: b.all(), only: true);
implement!([] [u8], |b| len: b.len(), read: b; write: WriteOnlyBuffer::pin(b), only: false);
implement!([const N: usize] [u8; N], |b| len: b.len(), read: b; write: WriteOnlyBuffer::pin(b), only: false);
#[cfg(feature = "alloc")]
implement!([] alloc::vec::Vec<u8>, |b| len: b.len(), read: b; write: WriteOnlyBuffer::pin(b), only: false);
implement!([B: Buffer + ?Sized] &B, |b| len: B::byte_len(b));
implement!(@read [B: Readable + ?Sized] &B, b B::as_bytes(b));
implement!([B: Buffer + ?Sized] &mut B, |b| len: B::byte_len(b));
implement!(@read [B: Readable + ?Sized] &mut B, b B::as_bytes(b));
implement!(@write [B: Writable + ?Sized] &mut B, b B::as_write_only(b), B::__is_write_only(b));

/// Buffers are equal if their bytes are, and pass for bytes in other crates.
macro_rules! as_bytes {
    ($($type:ident $(<$owner:ident>)?),*) => {$(
        impl<$($owner)?> AsRef<[u8]> for $type<'_, $($owner)?> {
            fn as_ref(&self) -> &[u8] {
                Readable::as_bytes(self)
            }
        }

        impl<B: Readable + ?Sized, $($owner)?> PartialEq<B> for $type<'_, $($owner)?> {
            fn eq(&self, other: &B) -> bool {
                Readable::as_bytes(self) == other.as_bytes()
            }
        }

        impl<$($owner)?> Eq for $type<'_, $($owner)?> {}
    )*};
}

as_bytes!(RawBuffer, SafeRawBuffer, ReadOnlyBuffer<O>);
