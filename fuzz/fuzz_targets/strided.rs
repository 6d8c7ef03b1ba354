//! Fuzzes strided and pitched operations, and `DataBuffer`, against a `Vec<u8>`.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::strided::check);
