//! Chooses between patchable stubs and plain Rust. Both offer the same functions.
//!
//! Miri and the sanitizers cannot see inside assembly, so they get plain Rust.
//!
//! Every function has the safety contract of its namesake in [`crate::mem`];
//! `copy_initialized` has that of `stream_copy`, and `stream_lines` that in [`lines`].

mod level;
mod lines;
mod stream;
mod user;

pub use level::{level_in_use, patched_level};

macro_rules! select {
    (if $condition:meta { $($then:item)* } else { $($otherwise:item)* }) => {
        $(#[cfg($condition)] $then)*
        $(#[cfg(not($condition))] $otherwise)*
    };
}

select! {
    if all(
        any(
            all(target_arch = "x86_64", target_feature = "sse2"),
            all(target_arch = "aarch64", target_feature = "neon", target_endian = "little")
        ),
        any(target_os = "linux", target_os = "macos", target_os = "windows"),
        target_pointer_width = "64",
        not(any(miri, rawbuf_sanitized))
    ) {
        #[macro_use]
        #[cfg_attr(target_arch = "x86_64", path = "x86_64.rs")]
        #[cfg_attr(target_arch = "aarch64", path = "aarch64.rs")]
        mod machine;
        #[macro_use]
        pub mod record;
        #[cfg_attr(feature = "stubs", path = "rooms.rs")]
        #[cfg_attr(not(feature = "stubs"), path = "plain.rs")]
        mod operations;
    } else {
        #[path = "no_record.rs"]
        pub mod record;
        #[path = "plain.rs"]
        mod operations;
    }
}

pub(crate) use lines::fence;
pub(crate) use operations::*;
