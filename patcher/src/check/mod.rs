//! The checking side, which only reads: `verify`, `inspect` and the gates.
//!
//! `decode` reads instructions with outside decoders. `verify` interprets rooms, and `analysis`
//! follows ordinary functions. Neither uses the encoders that wrote the code.

pub(crate) mod analysis;
pub(crate) mod decode;
pub(crate) mod inspect;
mod listing;
pub(crate) mod verify;
