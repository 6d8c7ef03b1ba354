//! The programs `rawbuf` and `cargo rawbuf`, run as users run them.

mod cargo_rawbuf;
mod commands;
mod files;
mod generate;
mod headers;
mod imports;
mod inspect;
mod interface;
mod layout;
mod listings;
mod recipes;
mod tutorial;

const RAWBUF: &str = env!("CARGO_BIN_EXE_rawbuf");
