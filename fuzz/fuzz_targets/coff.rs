//! Fuzzes the patcher's reading and rewriting of COFF objects and PE images.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::patch::coff);
