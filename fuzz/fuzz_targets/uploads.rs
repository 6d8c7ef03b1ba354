//! Fuzzes the upload ring and the upload pages.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::uploads::check);
