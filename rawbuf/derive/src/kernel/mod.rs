//! `#[kernel]`.

mod expansion;
mod function;
mod options;
mod record;

pub use expansion::expand;
