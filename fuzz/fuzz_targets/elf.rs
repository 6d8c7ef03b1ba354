//! Fuzzes the patcher's reading and rewriting of ELF files.
#![cfg_attr(fuzzing, no_main)]

rawbuf_fuzz::target!(rawbuf_fuzz::patch::elf);
