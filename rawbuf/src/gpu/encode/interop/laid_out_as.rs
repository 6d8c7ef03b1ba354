//! The one way in which another crate's type takes the layout of one of ours.

/// Lays `$type` out as `$own`, which wraps the array that `$to` makes and `$from` takes.
///
/// A type may also lend its components as the array `$flat`. Where a rule adds nothing to those they are
/// copied as they are, which spares a development build the calls of the conversion.
///
/// In memory the type must start with the vectors of `$own`, in their order, and be valid with any numbers in
/// them. They lie `$stride` bytes apart if that is given. The crates promise this with `repr(C)`, and a test
/// reads every such type both ways.
macro_rules! laid_out_as {
    ([$($generics:tt)*] $type:ty => $own:ty, $to:expr, $from:expr $(, lends $flat:ty)? $(, columns every $stride:expr)?) => {
        impl<$($generics)*> $crate::gpu::GpuData for $type {
            const SHAPE: $crate::gpu::Shape = <$own>::SHAPE;
            // SAFETY: that is this macro's condition.
            const __MEMORY: $crate::gpu::encode::memory::Memory<Self> = unsafe {
                let strides = [None, $(Some($stride))?];
                $crate::gpu::encode::memory::Memory::like(<$own>::__MEMORY, strides[strides.len() - 1])
            };

            #[inline(always)]
            #[allow(unused_mut)]
            fn encode<R: $crate::gpu::Rule>(&self, mut out: $crate::gpu::Encoder<'_>) {
                $(if const {
                    $crate::gpu::encode::traits::Measured::<R, Self>::PART.0.size == size_of::<$flat>()
                } {
                    return out.put::<$flat>(0, *self.as_ref());
                })?
                let to: fn(&Self) -> <$own as core::ops::Deref>::Target = $to;
                <$own>::from(to(self)).encode::<R>(out);
            }

            $(#[inline(always)]
            fn __components(items: &[Self]) -> Option<&[u8]> {
                let lent: &$flat = items.first()?.as_ref();
                let is_all = size_of::<Self>() == size_of::<$flat>()
                    && core::ptr::addr_eq(lent, items.as_ptr());
                // SAFETY: the type lends all of its bytes as numbers, so it has no padding, and the
                // slice's bytes are initialized. They are borrowed for as long as it is.
                is_all.then(|| unsafe {
                    core::slice::from_raw_parts(items.as_ptr().cast(), size_of_val(items))
                })
            })?
        }

        impl<$($generics)*> $crate::gpu::GpuRead for $type {
            #[inline]
            fn decode<R: $crate::gpu::Rule>(input: $crate::gpu::Decoder<'_>) -> Result<Self, $crate::Error> {
                let from: fn(&<$own as core::ops::Deref>::Target) -> Self = $from;
                <$own>::decode::<R>(input).map(|own| from(&own))
            }
        }
    };
}

pub(super) use laid_out_as;
