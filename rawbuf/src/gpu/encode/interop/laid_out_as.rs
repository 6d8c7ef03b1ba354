//! The one way in which another crate's type takes the layout of one of ours.

/// Lays `$type` out as `$own`, which wraps the array that `$to` makes and `$from` takes.
macro_rules! laid_out_as {
    ([$($generics:tt)*] $type:ty => $own:ty, $to:expr, $from:expr) => {
        impl<$($generics)*> $crate::gpu::GpuData for $type {
            const SHAPE: $crate::gpu::Shape = <$own>::SHAPE;

            #[inline(always)]
            fn encode<R: $crate::gpu::Rule>(&self, out: $crate::gpu::Encoder<'_>) {
                let to: fn(&Self) -> <$own as core::ops::Deref>::Target = $to;
                <$own>::from(to(self)).encode::<R>(out);
            }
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
