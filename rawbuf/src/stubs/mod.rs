//! Chooses between patchable stubs and plain Rust. Both offer the same functions.
//!
//! Every function has the safety contract of its namesake in [`crate::mem`];
//! `copy_initialized` has that of `stream_copy`.

mod stream;

/// A copy this long would flush the last-level cache, so its stores may as well bypass it. libc
/// waits far longer before it streams.
const STREAM_FROM: usize = 32 << 20;

macro_rules! select {
    (if $condition:meta { $($then:item)* } else { $($otherwise:item)* }) => {
        $(#[cfg($condition)] $then)*
        $(#[cfg(not($condition))] $otherwise)*
    };
}

select! {
    if all(
        feature = "stubs",
        target_arch = "x86_64",
        target_os = "linux",
        target_pointer_width = "64",
        target_feature = "sse2",
        not(miri)
    ) {
        mod record;
        mod x86_64;
        pub(crate) use x86_64::*;
    } else {
        mod plain;
        pub(crate) use plain::*;
    }
}
