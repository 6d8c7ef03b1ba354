//! Writes Rust types as C and C++ declarations, C# structs and numpy dtypes. Needs the feature `export`.
//!
//! ```
//! use rawbuf::export::{Declarations, Export};
//!
//! /// One reading of a sensor.
//! #[derive(Export)]
//! #[repr(C)]
//! struct Reading { is_valid: bool, values: [f32; 3] }
//!
//! let header = Declarations::new().add::<Reading>().c()?;
//! assert!(header.contains("float values[3];"));
//! assert!(header.contains(&format!("Reading_FINGERPRINT UINT64_C({:#018x})", Reading::FINGERPRINT)));
//! # Ok::<(), rawbuf::export::ExportError>(())
//! ```

mod c;
mod csharp;
mod declarations;
mod description;
mod items;
mod python;
mod types;

pub use declarations::Declarations;
pub use description::Export;
#[doc(hidden)]
pub use description::{
    Description as __Description, Field as __Field, Shape as __Shape, Variant as __Variant,
};
pub use items::ExportError;
pub use rawbuf_derive::Export;
#[doc(hidden)]
pub use types::Character as __Character;
