//! Reading a file through a private copy.

use std::fs::{self, File, Metadata};
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapMut};

use super::attributes::Attributes;
use super::temporary::{PRIVATE, Temporary, unnamed_file_in};
use crate::format::{Container, identify};
use crate::model::error::{ErrorKind, Refusal};

/// A copy of a file, as it was at one moment. A map of the file would let any other code that writes
/// it cause undefined behaviour.
pub(crate) struct Input {
    pub bytes: Mmap,
    /// The private file that holds the copy, unless memory does.
    pub(super) snapshot: Option<Snapshot>,
    pub(crate) path: PathBuf,
    pub(super) attributes: Attributes,
}

pub(super) struct Snapshot {
    pub file: File,
    /// The folder in which the file can be given a name, and so become the output.
    pub folder: Option<PathBuf>,
}

impl Input {
    pub(crate) fn open(path: &Path) -> Result<Self, Refusal> {
        Self::open_for(path, None)
    }

    /// Opens a file whose output will go to `folder`. A large copy is made there, so that it can become
    /// the output.
    pub(crate) fn open_for(path: &Path, folder: Option<&Path>) -> Result<Self, Refusal> {
        let file = open_regular(path)?;
        let attributes = Attributes::of(&file).map_err(unreadable)?;
        let copied = copy(&file, attributes.metadata.len(), folder);
        require_unchanged(&attributes, Attributes::of(&file).ok())?;
        let (bytes, snapshot) = copied.map_err(unreadable)?;
        Ok(Self { bytes, snapshot, path: path.into(), attributes })
    }
}

fn unreadable(error: io::Error) -> Refusal {
    Refusal::io("read it", error)
}

pub(super) fn open_regular(path: &Path) -> Result<File, Refusal> {
    // Check the file's type before opening it, because opening a pipe blocks.
    require_regular(&fs::metadata(path).map_err(unreadable)?)?;
    File::open(path).map_err(unreadable)
}

/// Copies the `len` bytes of a file, or only its start if that shows it to hold no code for us. A large
/// file goes into a temporary one if there is space, so that it need not fit in memory.
fn copy(mut file: &File, len: u64, folder: Option<&Path>) -> io::Result<(Mmap, Option<Snapshot>)> {
    const LARGE: u64 = 4 << 20;

    let mut start = Vec::new();
    file.take(4096).read_to_end(&mut start)?;
    let (len, folder) = match identify(&start) {
        Container::Binary(_) => (len, folder),
        // Their members move when one grows.
        Container::Archive | Container::Universal => (len, None),
        _ => (start.len() as u64, None),
    };
    if cfg!(unix) && len >= LARGE {
        let mapped = |snapshot: Snapshot| Some((snapshot.fill(file, len).ok()?, Some(snapshot)));
        let beside_output = folder.and_then(Snapshot::in_folder).and_then(mapped);
        if let Some(copied) = beside_output.or_else(|| mapped(Snapshot::temporary().ok()?)) {
            return Ok(copied);
        }
    }
    let mut bytes = MmapMut::map_anon(len.try_into().map_err(io::Error::other)?)?;
    file.rewind()?;
    file.read_exact(&mut bytes)?;
    Ok((bytes.make_read_only()?, None))
}

impl Snapshot {
    fn in_folder(folder: &Path) -> Option<Self> {
        Some(Self { file: unnamed_file_in(folder, PRIVATE)?, folder: Some(folder.into()) })
    }

    fn temporary() -> io::Result<Self> {
        let (name, file) = Temporary::file_in(&std::env::temp_dir(), PRIVATE)?;
        fs::remove_file(name.path())?;
        Ok(Self { file, folder: None })
    }

    fn fill(&self, mut from: &File, len: u64) -> io::Result<Mmap> {
        from.rewind()?;
        copy_exactly(from, &self.file, len)?;
        // SAFETY: nobody changes the mapped bytes. The file is new and private, and has no name: at most
        // it had a random one for an instant. `Destination::stage` only appends to it, and
        // `Destination::replace` drops the map before it overwrites or names it.
        #[allow(unsafe_code)]
        unsafe {
            Mmap::map(&self.file)
        }
    }
}

pub(super) fn copy_exactly(from: &File, mut to: &File, len: u64) -> io::Result<()> {
    let copied = io::copy(&mut from.take(len), &mut to)?;
    if copied == len { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

pub(super) fn require_unchanged(
    before: &Attributes,
    now: Option<Attributes>,
) -> Result<(), Refusal> {
    if now.is_some_and(|now| now.are_same(before)) {
        return Ok(());
    }
    Err(Refusal::new(
        ErrorKind::Io,
        "another program changed it meanwhile, so it is left as that wrote it; try again",
    ))
}

pub(super) fn require_regular(metadata: &Metadata) -> Result<(), Refusal> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(Refusal::unsupported("it is a folder, not a file")),
        _ => Err(Refusal::unsupported("it is a device, pipe or socket, not a regular file")),
    }
}
