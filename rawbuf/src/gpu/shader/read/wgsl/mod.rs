//! WGSL, through naga.
#![allow(clippy::duplicate_mod)]

pub(super) mod dialect;
#[cfg(any(feature = "wesl", feature = "naga-oil"))]
mod imports;
mod limits;
#[cfg(feature = "naga-oil")]
pub(super) mod modules;
#[cfg(feature = "naga-oil")]
mod oil;
pub(super) mod parse;
mod source;
mod tokens;
#[cfg(feature = "wesl")]
mod wesl;

#[path = "."]
pub(super) mod naga_31 {
    use ::naga;
    #[path = "naga_code.rs"]
    mod code;
    #[path = "from_naga.rs"]
    pub(crate) mod from_naga;
    #[path = "naga_resources.rs"]
    mod resources;
    #[path = "naga_types.rs"]
    mod types;
}

#[cfg(feature = "naga-30")]
#[path = "."]
pub(super) mod naga_30 {
    use ::naga_30 as naga;
    #[path = "naga_code.rs"]
    mod code;
    #[path = "from_naga.rs"]
    pub(crate) mod from_naga;
    #[path = "naga_resources.rs"]
    mod resources;
    #[path = "naga_types.rs"]
    mod types;
}
