//! Compiles a routine for each level, and calls the one at which kernels run.

use bytemuck::Pod;

#[cfg(all(
    target_arch = "aarch64",
    target_feature = "neon",
    target_endian = "little",
    not(miri)
))]
pub(super) use super::aarch64::Neon as Baseline;
#[cfg(all(
    target_arch = "x86_64",
    target_feature = "sse2",
    not(any(miri, target_env = "sgx"))
))]
pub(super) use super::x86_64::Sse2 as Baseline;

#[cfg(not(any(
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little", not(miri)),
    all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, target_env = "sgx")))
)))]
mod plain {
    #[derive(Clone, Copy)]
    pub(in crate::convert) struct Baseline;

    impl crate::convert::vectors::Vectors for Baseline {}
}
#[cfg(not(any(
    all(target_arch = "aarch64", target_feature = "neon", target_endian = "little", not(miri)),
    all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, target_env = "sgx")))
)))]
pub(super) use plain::Baseline;

/// Does for the library what `#[kernel]` does, which a default build lacks. The first parameter gets the
/// level's [`Vectors`](super::vectors::Vectors), and callers leave it out.
macro_rules! routine {
    ($(#[$attribute:meta])* $visibility:vis fn $name:ident($vectors:pat, $($argument:ident: $type:ty),*) $(-> $output:ty)? $body:block) => {
        $(#[$attribute])*
        $visibility fn $name($($argument: $type),*) $(-> $output)? {
            #[inline(always)]
            fn body($vectors: impl $crate::convert::vectors::Vectors, $($argument: $type),*) $(-> $output)? $body

            #[cfg(all(target_arch = "x86_64", target_feature = "sse2", not(any(miri, target_env = "sgx"))))]
            if let Some(avx2) = $crate::convert::x86_64::Avx2::in_use() {
                #[inline(never)]
                #[target_feature(enable = "avx2,f16c")]
                fn wide(avx2: $crate::convert::x86_64::Avx2, $($argument: $type),*) $(-> $output)? {
                    avx2.mark();
                    body(avx2, $($argument),*)
                }
                // SAFETY: the value shows that the CPU has both features.
                return unsafe { wide(avx2, $($argument),*) };
            }
            body($crate::convert::levels::Baseline, $($argument),*)
        }
    };
}

pub(super) use routine;

/// Converts the items from `first` on, as far as both slices reach.
#[inline(always)]
pub(super) fn map<A: Pod, B: Pod>(
    first: usize,
    from: &[u8],
    to: &mut [u8],
    convert: impl Fn(A) -> B,
) {
    let from = from[first * size_of::<A>()..].chunks_exact(size_of::<A>());
    for (to, from) in to[first * size_of::<B>()..].chunks_exact_mut(size_of::<B>()).zip(from) {
        to.copy_from_slice(bytemuck::bytes_of(&convert(bytemuck::pod_read_unaligned(from))));
    }
}
