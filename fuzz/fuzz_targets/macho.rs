//! Fuzzes the patcher's reading and rewriting of Mach-O and universal files.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::patch::macho);
