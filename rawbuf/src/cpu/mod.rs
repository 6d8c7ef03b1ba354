//! The running CPU: its level, its features, and its caches.

// Other architectures, and builds without `std`, ask for only some of the features.
#[allow(dead_code)]
mod features;
mod level;
pub(crate) mod prefetch;

pub(crate) use features::Features;
pub use level::Cpu;
