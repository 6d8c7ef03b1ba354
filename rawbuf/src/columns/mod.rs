//! A table that keeps each field in an array of its own.
//!
//! ```
//! use rawbuf::columns::Columns;
//!
//! let mut objects = Columns::<([f32; 2], [f32; 2], u32)>::new();
//! let first = objects.push(([0.0, 0.0], [1.0, 2.0], 7))?;
//! let second = objects.push(([5.0, 5.0], [0.0, 1.0], 8))?;
//!
//! let (positions, speeds, _) = objects.slices_mut();
//! for (position, speed) in positions.iter_mut().zip(speeds) {
//!     *position = [position[0] + speed[0], position[1] + speed[1]];
//! }
//!
//! objects.remove(first);
//! assert_eq!(objects.get(first), None);
//! assert_eq!(objects.get(second), Some(([5.0, 6.0], [0.0, 1.0], 8)));
//!
//! // Instance data of 12 bytes: the position, then the number, and no speed.
//! let mut instances = [0_u8; 12];
//! objects.write_interleaved(&mut instances, 0, 12, [Some(0), None, Some(8)])?;
//! # Ok::<(), rawbuf::Error>(())
//! ```

mod handles;
mod row;
mod table;

pub use handles::Handle;
pub use row::Row;
pub use table::Columns;
