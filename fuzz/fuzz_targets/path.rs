//! Fuzzes the parser of parameter paths.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::gpu::check_path);
