//! Other crates' types, each behind its feature. One file serves every version of a crate.
#![allow(clippy::duplicate_mod)]

#[cfg(feature = "glam")]
#[path = "."]
mod glam_0_34 {
    use ::glam;
    #[path = "glam.rs"]
    mod types;
}
#[cfg(feature = "glam-0-33")]
#[path = "."]
mod glam_0_33 {
    use ::glam_0_33 as glam;
    #[path = "glam.rs"]
    mod types;
}
#[cfg(feature = "mint")]
mod mint;
#[cfg(feature = "nalgebra")]
mod nalgebra;
#[cfg(feature = "wgpu")]
#[path = "."]
mod wgpu_31 {
    use ::wgpu;
    #[path = "wgpu.rs"]
    mod types;
}
#[cfg(feature = "wgpu-30")]
#[path = "."]
mod wgpu_30 {
    use ::wgpu_30 as wgpu;
    #[path = "wgpu.rs"]
    mod types;
}

/// Lays `$type` out as `$own`, which wraps the array that `$to` makes and `$from` takes.
#[cfg(any(feature = "glam", feature = "glam-0-33", feature = "mint", feature = "nalgebra"))]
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

#[cfg(any(feature = "glam", feature = "glam-0-33", feature = "mint", feature = "nalgebra"))]
use laid_out_as;
