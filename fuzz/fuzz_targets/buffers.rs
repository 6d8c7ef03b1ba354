//! Fuzzes every storage kind and operation against a `Vec<u8>`.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::buffers::check);
