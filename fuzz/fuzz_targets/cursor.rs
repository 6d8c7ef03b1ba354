//! Fuzzes the cursor against a `Vec<u8>` and a position.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::cursor::check);
