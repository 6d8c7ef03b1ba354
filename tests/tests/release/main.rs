//! What a release promises: its API stays, its files open, and its packages and manual work.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod api;
mod fixtures;
mod packages;
mod snippets;

const PUBLISHED: [&str; 4] = ["rawbuf-derive", "rawbuf", "rawbuf-patcher", "rawbuf-cli"];
