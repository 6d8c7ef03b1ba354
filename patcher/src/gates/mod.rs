//! What a file's ordinary functions do. `flow` follows a function, and `check` asks the gates' questions.
//!
//! `vectors` follows lanes, `loops` sums up each loop, and `vectorized` judges them. `pointers` follows
//! addresses, `reach` says which data each can lead to, and `globals` joins those over all `callees`.
//! `kernels` asks the same questions for the promises in kernels' records. `floor` reads all code.

pub(crate) mod binaries;
mod callees;
pub(crate) mod check;
mod floor;
pub(crate) mod flow;
mod globals;
pub(crate) mod kernels;
pub(crate) mod loops;
mod multiples;
mod pointers;
mod reach;
mod spread;
mod subjects;
mod values;
mod vectorized;
mod vectors;
