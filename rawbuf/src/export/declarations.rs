//! The set of types to write.

use alloc::string::String;
use alloc::vec::Vec;

use super::description::{Description, Export};
use super::items::{ExportError, Items};
use super::{c, csharp, python};

/// Rust types, with all that they contain, as another language's source text.
///
/// The layouts are those of the target that this program was compiled for. Each output checks that it has the same.
#[derive(Clone, Debug, Default)]
pub struct Declarations {
    roots: Vec<Description>,
}

impl Declarations {
    /// A set without types.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a type. Each is written once, however often it is added or contained.
    pub fn add<T: Export>(&mut self) -> &mut Self {
        self.roots.push(T::__DESCRIPTION);
        self
    }

    /// A header for C11 and C++11.
    pub fn c(&self) -> Result<String, ExportError> {
        Items::of(&self.roots, &c::LANGUAGE).map(c::print)
    }

    /// C# for .NET 8, which needs no `unsafe`. It has no namespace, so you can put one before it.
    pub fn csharp(&self) -> Result<String, ExportError> {
        Items::of(&self.roots, &csharp::LANGUAGE).map(csharp::print)
    }

    /// A Python module, in which a struct is a numpy dtype and an enum is an `IntEnum`.
    pub fn python(&self) -> Result<String, ExportError> {
        Items::of(&self.roots, &python::LANGUAGE).map(python::print)
    }
}
