//! What a release promises: its API stays, its files open, and its packages work.

mod api;
mod fixtures;
#[cfg(all(target_arch = "x86_64", target_os = "linux"))]
mod packages;

const PUBLISHED: [&str; 4] = ["rawbuf-derive", "rawbuf", "rawbuf-patcher", "rawbuf-cli"];
