//! Fuzzes the command ring.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::ring::check);
