//! Reads code for the checks: instructions with iced-x86 and yaxpeax-arm, and objects and linked files
//! as one kind of `image`. It knows nothing of the encoders in `arch`.

pub(crate) mod aarch64;
mod aarch64_arithmetic;
mod aarch64_lanes;
pub(crate) mod aarch64_registers;
pub(crate) mod abi;
pub(crate) mod decoder;
pub(crate) mod guards;
pub(crate) mod image;
pub(crate) mod instruction;
pub(crate) mod names;
pub(crate) mod placement;
pub(crate) mod x86_64;
mod x86_arithmetic;
pub(crate) mod x86_features;
mod x86_lanes;
pub(crate) mod x86_registers;
