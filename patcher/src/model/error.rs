//! Why a file was refused.

use std::path::{Path, PathBuf};
use std::{fmt, io};

/// A file could not be read, patched or written. The file is left unchanged.
///
/// This displays as one line that names the file and the cause.
#[derive(Debug)]
pub struct Error {
    path: PathBuf,
    refusal: Refusal,
}

/// The category of an [`Error`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// The operating system refused to read or write.
    Io,
    /// The file is not of a kind that the patcher handles.
    Unsupported,
    /// The file is truncated or contradicts itself.
    Malformed,
    /// The file has no stubs.
    NoStubs,
    /// The CPU level belongs to another architecture than the file.
    WrongCpu,
    /// A stub comes from a newer release of rawbuf.
    NewerRecord,
    /// A sequence is longer than its stub's room.
    NoRoom,
    /// The file is signed with an identity, and patching would break the signature.
    Signed,
    /// A donor's function cannot take the place of the function that has its name.
    Donor,
    /// A gate names a function that the file does not have.
    NoSuchFunction,
}

/// An [`Error`] that does not know its file yet.
#[derive(Debug)]
pub(crate) struct Refusal {
    kind: ErrorKind,
    cause: String,
}

impl Error {
    /// The category of this error.
    pub fn kind(&self) -> ErrorKind {
        self.refusal.kind
    }

    /// The file that it is about.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The cause, without the file's name.
    pub fn reason(&self) -> &str {
        &self.refusal.cause
    }
}

impl Refusal {
    pub(crate) fn new(kind: ErrorKind, cause: impl Into<String>) -> Self {
        Self { kind, cause: cause.into() }
    }

    pub(crate) fn unsupported(cause: impl Into<String>) -> Self {
        Self::new(ErrorKind::Unsupported, cause)
    }

    pub(crate) fn malformed(cause: impl fmt::Display) -> Self {
        Self::new(ErrorKind::Malformed, format!("truncated or damaged: {cause}"))
    }

    pub(crate) fn io(action: &str, error: io::Error) -> Self {
        Self::new(ErrorKind::Io, format!("cannot {action}: {error}"))
    }

    pub(crate) fn kind(&self) -> ErrorKind {
        self.kind
    }

    /// Prefixes the cause with `place`, which says where in the file it lies.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        Self::new(self.kind, format!("{place}: {}", self.cause))
    }

    pub(crate) fn in_file(self, path: &Path) -> Error {
        Error { path: path.to_owned(), refusal: self }
    }

    pub(crate) fn in_memory(self) -> Error {
        self.in_file(Path::new("<memory>"))
    }
}

impl From<object::Error> for Refusal {
    fn from(error: object::Error) -> Self {
        Self::malformed(error)
    }
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.cause)
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", printable(self.path.as_os_str().as_encoded_bytes()), self.refusal)
    }
}

impl std::error::Error for Error {}

/// Escapes the control characters in a name from a file, so that it is safe in one line of a
/// terminal or a cargo directive.
pub(crate) fn printable(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for character in String::from_utf8_lossy(name).chars() {
        if character.is_control() {
            text.extend(character.escape_default());
        } else {
            text.push(character);
        }
    }
    text
}
