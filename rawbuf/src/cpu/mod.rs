//! The running CPU: its level, its features, and its caches.

// Conversions read the level, and only `#[kernel]` needs the rest.
#[cfg_attr(not(feature = "kernels"), allow(dead_code))]
pub(crate) mod dispatch;
// Other architectures, and builds without `std`, ask for only some of the features.
#[allow(dead_code)]
mod features;
mod level;
pub(crate) mod prefetch;
pub(crate) mod record;

pub(crate) use features::Features;
pub use level::Cpu;
