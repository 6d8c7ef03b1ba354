//! Errors about layouts, paths and shaders.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

/// A layout could not be built, read, matched or searched. The message names the member.
#[derive(Clone, PartialEq, Eq)]
pub struct LayoutError {
    kind: LayoutErrorKind,
    message: String,
}

/// The category of a [`LayoutError`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum LayoutErrorKind {
    /// The rule or the language does not allow it.
    Forbidden,
    /// A Rust type differs from the layout.
    Mismatch,
    /// There is no such member, element or block.
    NotFound,
    /// A path, a name or a shader is not well formed.
    Syntax,
    /// It is too large or too deep.
    Limit,
    /// A shader file could not be read.
    Io,
}

pub(super) fn forbidden(message: impl ToString) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Forbidden, message)
}

impl LayoutError {
    pub(in crate::gpu) fn new(kind: LayoutErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(in crate::gpu) fn within(what: &str, amount: usize, limit: usize) -> Result<(), Self> {
        if amount > limit {
            Err(Self::new(LayoutErrorKind::Limit, format!("it has over {limit} {what}")))
        } else {
            Ok(())
        }
    }

    pub(in crate::gpu) fn prefixed(self, prefix: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{prefix}{}", self.message))
    }

    /// The category of this error.
    pub fn kind(&self) -> LayoutErrorKind {
        self.kind
    }
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

/// Prints the plain message, since tests and build scripts show errors through `unwrap`.
impl fmt::Debug for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {}", self.kind, self.message)
    }
}

impl core::error::Error for LayoutError {}
