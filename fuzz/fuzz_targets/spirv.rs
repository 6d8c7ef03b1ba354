//! Fuzzes the SPIR-V reader.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::gpu::check_spirv);
