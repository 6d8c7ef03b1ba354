//! Jobs that declare what they read and write, run on rayon's pool.
//!
//! Two jobs that could touch the same bytes at once, where one writes, are an error when the second
//! is scheduled. So results never depend on timing or on the number of threads.
//!
//! ```
//! use rawbuf::jobs::Schedule;
//!
//! let (mut positions, mut speeds) = (vec![0.0_f32; 1000], vec![1.0_f32; 1000]);
//! let mut schedule = Schedule::new();
//! let position = schedule.share("positions", &mut positions);
//! let speed = schedule.share("speeds", &mut speeds);
//!
//! let gravity = schedule.job("gravity").run(speed.write(..), |speeds| speeds.fill(2.0))?;
//!
//! let error = schedule.job("peek").run(speed.read(..10), |_| {}).unwrap_err();
//! assert_eq!(
//!     error.to_string(),
//!     r#""peek" reads bytes 0..40 of "speeds", which "gravity" writes; schedule "peek" after "gravity""#
//! );
//!
//! let both = (position.write(..), speed.read(..));
//! schedule.job("move").after(gravity).run_chunks(1000, 256, both, |_, (positions, speeds)| {
//!     positions.iter_mut().zip(speeds).for_each(|(position, speed)| *position += speed);
//! })?;
//!
//! schedule.finish()?;
//! assert_eq!(positions[999], 2.0);
//! # Ok::<(), rawbuf::jobs::Error>(())
//! ```
//!
//! Jobs run only inside [`Schedule::complete`] and [`Schedule::finish`], so nothing outlives a
//! borrow, whatever is forgotten. A job must not wait for another by its own means, since both may
//! be on one thread.
//!
//! A schedule cannot move between threads. To use a pool of your own, make the whole schedule inside
//! the pool's `install`:
//!
//! ```
//! # use rayon_core as rayon;
//! let pool = rayon::ThreadPoolBuilder::new().num_threads(3).build()?;
//! let mut threads = [0_usize];
//! pool.install(|| {
//!     let mut schedule = rawbuf::jobs::Schedule::new();
//!     let count = schedule.share("threads", &mut threads);
//!     schedule.job("count").run(count.write(..), |count| count[0] = rayon::current_num_threads())?;
//!     schedule.finish()
//! })?;
//! assert_eq!(threads, [3]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

mod access;
mod conflicts;
mod dot;
mod error;
mod execute;
mod graph;
mod handle;
mod job;
mod ledger;
mod lineage;
mod schedule;

pub use access::{Access, Read, Resource, Write};
pub use error::{Error, ErrorKind};
pub use handle::{Group, Handle};
pub use job::Job;
pub use schedule::Schedule;
