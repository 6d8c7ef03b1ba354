//! Fuzzes the array that lives on the GPU.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::arrays::check);
