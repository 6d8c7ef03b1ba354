//! Fuzzes the WGSL reader and its limits.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::gpu::check_wgsl);
