//! Containers of machine code. Nothing here knows an instruction.

pub(crate) mod archive;
mod binary;
mod coff;
pub(crate) mod contents;
pub(crate) mod elf;
mod identify;
mod macho;
pub(crate) mod splice;
#[cfg(feature = "gates")]
pub(crate) mod tables;
mod unit;
pub(crate) mod universal;

pub(crate) use binary::Binary;
pub(crate) use identify::{Container, identify};
pub(crate) use unit::{
    BODY_ALIGN, Code, Function, IfuncSlot, Kind, Name, NewBody, NewEntry, Symbol, SymbolEdits, Unit,
};
