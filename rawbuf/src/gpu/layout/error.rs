//! Errors about layouts, paths and shaders.

use alloc::format;
use alloc::string::{String, ToString};
use core::fmt;

/// A layout could not be built, read, matched or searched. The message names the member.
#[derive(Clone, PartialEq, Eq)]
pub struct LayoutError {
    kind: LayoutErrorKind,
    message: String,
    #[cfg(feature = "std")]
    file: Option<std::path::PathBuf>,
    position: Option<(u32, u32)>,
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

pub(crate) fn forbidden(message: impl ToString) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Forbidden, message)
}

impl LayoutError {
    pub(in crate::gpu) fn new(kind: LayoutErrorKind, message: impl ToString) -> Self {
        Self {
            kind,
            message: message.to_string(),
            #[cfg(feature = "std")]
            file: None,
            position: None,
        }
    }

    pub(in crate::gpu) fn within(what: &str, amount: usize, limit: usize) -> Result<(), Self> {
        if amount > limit {
            Err(Self::new(LayoutErrorKind::Limit, format!("it has over {limit} {what}")))
        } else {
            Ok(())
        }
    }

    pub(in crate::gpu) fn prefixed(self, prefix: impl fmt::Display) -> Self {
        Self { message: format!("{prefix}{}", self.message), ..self }
    }

    #[cfg(feature = "wgsl")]
    pub(in crate::gpu) fn at(self, position: Option<(u32, u32)>) -> Self {
        Self { position, ..self }
    }

    #[cfg(any(feature = "wgsl", feature = "spirv"))]
    pub(in crate::gpu) fn in_file(self, file: &std::path::Path) -> Self {
        Self { file: self.file.or(Some(file.into())), ..self }
    }

    /// The shader file that has the fault, if it was loaded from one.
    #[cfg(feature = "std")]
    pub fn file(&self) -> Option<&std::path::Path> {
        self.file.as_deref()
    }

    /// The line and the column in a WGSL source, both counted from 1.
    pub fn position(&self) -> Option<(u32, u32)> {
        self.position
    }

    /// The category of this error.
    pub fn kind(&self) -> LayoutErrorKind {
        self.kind
    }
}

impl fmt::Display for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        #[cfg(feature = "std")]
        if let Some(file) = &self.file {
            write!(f, "{}:{}", file.display(), if self.position.is_some() { "" } else { " " })?;
        }
        if let Some((line, column)) = self.position {
            write!(f, "{line}:{column}: ")?;
        }
        f.write_str(&self.message)
    }
}

/// Prints the plain message, since tests and build scripts show errors through `unwrap`.
impl fmt::Debug for LayoutError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}: {self}", self.kind)
    }
}

impl core::error::Error for LayoutError {}
