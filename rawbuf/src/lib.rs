//! Gets a frame's data to the GPU in less time, and gives checked access to raw memory.
//!
//! ```
//! use rawbuf::gpu::{GpuArray, GpuData, UploadRing, Vector, Wgsl};
//!
//! #[derive(GpuData)]
//! struct Lamp { power: f32, position: Vector<f32, 3> }
//!
//! let mut ring = UploadRing::new(rawbuf::SafeRawBuffer::zeroed(1 << 20)?, 256)?; // or a mapped GPU buffer
//! let mut lamps = GpuArray::<Wgsl, Lamp>::new();
//! lamps.resize(10_000)?;
//! assert!(lamps.stage(&mut ring)?.is_whole());
//!
//! // From now on, only what has changed is sent.
//! lamps.set_at(7, &Lamp { power: 2.0, position: [1.0, 2.0, 3.0].into() })?;
//! assert_eq!(lamps.stage(&mut ring)?.staged().len(), 32);
//! # Ok::<(), rawbuf::Error>(())
//! ```
//!
//! The repository's `docs/tutorial.md` goes from an empty folder to a drawn frame, and `docs/README.md` is the index of the manual.
//!
//! | To | Start at | Feature |
//! |---|---|---|
//! | generate types and bindings from shaders | `gpu::Generator` | `wgsl` or `spirv` |
//! | lay your own structs out for shaders | [`gpu`] | |
//! | upload a frame's data | [`gpu::UploadRing`], or on wgpu `gpu::wgpu_31::Belt` | `wgpu` for the belt |
//! | send only what changed | [`gpu::GpuArray`] | |
//! | convert meshes and textures | [`gpu::pack_vertices`], [`gpu::pack_texture`] | |
//! | run a loop at each CPU's full width | `#[rawbuf::kernel]` | `kernels` |
//! | move data between threads | [`frames`], [`commands`], [`columns`], `jobs` | `jobs` for the last |
//! | parse a binary file | [`Cursor`] | |
//! | call a C library | [`marshal`] | |
//! | declare a Rust type in C, C# or numpy | `export` | `export` |
//! | have copies tuned after the link | the crate `rawbuf-patcher`, [`level_in_use`], [`stub!`] | `stubs` |
//!
//! Buffers read and write any plain type at any offset. Type bounds come from [`bytemuck`], values are stored in the machine's
//! own byte order, and [`mem`] has the same operations on bare pointers.
//!
//! | Buffer | For |
//! |---|---|
//! | [`SafeRawBuffer`] | allocated, mapped, foreign or pinned memory, with every range checked |
//! | [`RawBuffer`] | the same, with the range left to the caller |
//! | [`ReadOnlyBuffer`] | a `&[T]` or a read-only map |
//! | [`WriteOnlyBuffer`] | mapped GPU memory, device memory, uninitialized memory |
//! | [`SharedBuffer`] | memory that another process may change |
//! | [`DataBuffer`] | a resizable array of one element type |

#![no_std]

pub mod align;
mod bounds;
#[cfg(feature = "alloc")]
pub mod columns;
#[cfg(feature = "std")]
pub mod commands;
mod convert;
mod cpu;
mod cursor;
#[cfg(feature = "alloc")]
mod data;
mod debug;
mod error;
#[cfg(all(feature = "export", target_has_atomic = "ptr"))]
pub mod export;
#[cfg(feature = "std")]
pub mod frames;
pub mod gpu;
#[cfg(feature = "jobs")]
pub mod jobs;
#[cfg(feature = "kernels")]
pub mod kernel;
#[cfg(all(feature = "alloc", target_has_atomic = "ptr"))]
mod languages;
pub mod marshal;
pub mod mem;
mod raw;
mod readable;
mod safe;
mod shared;
mod sink;
mod storage;
mod stream;
mod strided;
mod stubs;
#[cfg(feature = "std")]
mod sync;

pub use cpu::Cpu;
pub use cursor::Cursor;
#[cfg(feature = "alloc")]
pub use data::DataBuffer;
pub use error::{Error, ErrorKind};
pub use mem::patterns::Pitched;
pub use raw::RawBuffer;
#[cfg(feature = "kernels")]
pub use rawbuf_derive::kernel;
pub use readable::{Buffer, Readable};
pub use safe::{Borrowed, Owned, ReadOnlyBuffer, SafeRawBuffer, Writable, WriteOnlyBuffer};
pub use shared::{AtomicInteger, SharedBuffer};
#[cfg(feature = "mmap")]
pub use storage::Pages;
pub use strided::{Strided, StridedMut};
#[doc(hidden)]
pub use stubs::record as __record;
pub use stubs::{level_in_use, patched_level};

#[cfg(feature = "alloc")]
extern crate alloc;

#[cfg(feature = "std")]
extern crate std;

pub use bytemuck;
