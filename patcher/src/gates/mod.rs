//! What a file's ordinary functions do. `flow` follows a function, and `check` asks the gates' questions.
//!
//! `vectors` follows lanes. `pointers` follows addresses, `reach` says which data each can lead to, and
//! `globals` joins those over all callees.

mod binaries;
pub(crate) mod check;
mod flow;
mod globals;
mod loops;
mod multiples;
mod pointers;
mod reach;
mod spread;
mod values;
mod vectors;
