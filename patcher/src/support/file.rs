//! Reading a file, and replacing one so that it is always whole.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use memmap2::{Mmap, MmapMut};

use super::attributes::Attributes;
use super::error::{ErrorKind, Refusal};
use super::splice::Output;
use super::temporary::{Staged, Temporary};
use crate::format::{Container, identify};

/// A copy of a file, as it was at one moment. A map of the file would let any other code that writes
/// it cause undefined behaviour.
pub(crate) struct Input {
    pub bytes: Mmap,
    /// The private file that holds the copy, unless memory does.
    snapshot: Option<File>,
    path: PathBuf,
    attributes: Attributes,
}

impl Input {
    pub(crate) fn open(path: &Path) -> Result<Self, Refusal> {
        let file = open_regular(path)?;
        let attributes = Attributes::of(&file).map_err(unreadable)?;
        let copied = copy(&file, attributes.metadata.len());
        require_unchanged(&attributes, Attributes::of(&file).ok())?;
        let (bytes, snapshot) = copied.map_err(unreadable)?;
        Ok(Self { bytes, snapshot, path: path.into(), attributes })
    }
}

fn unreadable(error: io::Error) -> Refusal {
    Refusal::io("read it", error)
}

fn open_regular(path: &Path) -> Result<File, Refusal> {
    // Check the file's type before opening it, because opening a pipe blocks.
    require_regular(&fs::metadata(path).map_err(unreadable)?)?;
    File::open(path).map_err(unreadable)
}

/// Copies the `len` bytes of a file, or only its start if that shows it to hold no code for us. A large
/// file goes into a temporary one if there is space, so that it need not fit in memory.
fn copy(mut file: &File, len: u64) -> io::Result<(Mmap, Option<File>)> {
    const LARGE: u64 = 4 << 20;

    let mut start = Vec::new();
    file.take(4096).read_to_end(&mut start)?;
    let len = match identify(&start) {
        Container::Binary(_) | Container::Archive | Container::Universal => len,
        _ => start.len() as u64,
    };
    if cfg!(unix)
        && len >= LARGE
        && let Ok((bytes, snapshot)) = map_snapshot(file, len)
    {
        return Ok((bytes, Some(snapshot)));
    }
    let mut bytes = MmapMut::map_anon(len.try_into().map_err(io::Error::other)?)?;
    file.rewind()?;
    file.read_exact(&mut bytes)?;
    Ok((bytes.make_read_only()?, None))
}

fn map_snapshot(mut file: &File, len: u64) -> io::Result<(Mmap, File)> {
    let (name, snapshot) = Temporary::file_in(&std::env::temp_dir())?;
    fs::remove_file(name.path())?;
    file.rewind()?;
    copy_exactly(file, &snapshot, len)?;
    // SAFETY: nobody writes to the file. It was new and private, had a random name for an instant, and
    // has none now. This handle is only read from here on.
    #[allow(unsafe_code)]
    let bytes = unsafe { Mmap::map(&snapshot) }?;
    Ok((bytes, snapshot))
}

fn copy_exactly(from: &File, mut to: &File, len: u64) -> io::Result<()> {
    let copied = io::copy(&mut from.take(len), &mut to)?;
    if copied == len { Ok(()) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}

fn require_unchanged(before: &Attributes, now: Option<Attributes>) -> Result<(), Refusal> {
    if now.is_some_and(|now| now.are_same(before)) {
        return Ok(());
    }
    Err(Refusal::new(
        ErrorKind::Io,
        "another program changed it meanwhile, so it is left as that wrote it; try again",
    ))
}

fn require_regular(metadata: &Metadata) -> Result<(), Refusal> {
    match metadata.file_type() {
        kind if kind.is_file() => Ok(()),
        kind if kind.is_dir() => Err(Refusal::unsupported("it is a folder, not a file")),
        _ => Err(Refusal::unsupported("it is a device, pipe or socket, not a regular file")),
    }
}

/// The file that writing to a path replaces: a symbolic link's target, not the link.
pub(crate) struct Destination {
    path: PathBuf,
    existing: Option<Metadata>,
}

impl Destination {
    pub(crate) fn resolve(path: &Path) -> Result<Self, Refusal> {
        let unwritable = |error| Refusal::io("write it", error);
        match fs::metadata(path) {
            Ok(metadata) => {
                require_regular(&metadata)?;
                Ok(Self {
                    path: fs::canonicalize(path).map_err(unwritable)?,
                    existing: Some(metadata),
                })
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let path = std::path::absolute(path).map_err(unwritable)?;
                // A link may name a file that is not there yet. A circle of links is another error.
                match fs::read_link(&path) {
                    Ok(target) => Self::resolve(&path.with_file_name(target)),
                    Err(_) => Ok(Self { path, existing: None }),
                }
            }
            Err(error) => Err(unwritable(error)),
        }
    }

    /// Returns how many other hard links will keep the old contents after a replacement.
    pub(crate) fn other_links(&self) -> u64 {
        #[cfg(unix)]
        if let Some(existing) = &self.existing {
            return std::os::unix::fs::MetadataExt::nlink(existing).saturating_sub(1);
        }
        0
    }

    /// Replaces the file with `output`, which gets the attributes of `input`. Returns a warning for each
    /// attribute that is lost.
    pub(crate) fn replace(
        &self,
        output: &Output<'_>,
        input: &Input,
    ) -> Result<Vec<String>, Refusal> {
        let is_in_place = fs::canonicalize(&input.path).is_ok_and(|path| path == self.path)
            || std::path::absolute(&input.path).is_ok_and(|path| path == self.path);
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let staged = Staged::create_in(folder)
            .map_err(|error| Refusal::io("create a file in its folder", error.kind().into()))?;
        let lost =
            write(&staged.file, output, input).map_err(|error| Refusal::io("write it", error))?;
        let unreplaced = |error| Refusal::io("replace it", error);
        let named = staged.named_in(folder).map_err(unreplaced)?;
        if is_in_place {
            let now = open_regular(&self.path).ok().and_then(|file| Attributes::of(&file).ok());
            require_unchanged(&input.attributes, now)?;
        }
        fs::rename(named.path(), &self.path).map_err(unreplaced)?;
        Ok(lost)
    }
}

fn write(file: &File, output: &Output<'_>, input: &Input) -> io::Result<Vec<String>> {
    /// From this length on, the kernel copies an unchanged run faster than the map faults it in.
    const LONG_RUN: usize = 256 << 10;
    /// The disk writes one chunk while the next is copied.
    const CHUNK: usize = 8 << 20;

    let mut buffered = BufWriter::with_capacity(64 << 10, file);
    output.write_to(&mut buffered, |buffered, run| {
        let Some(mut source) = input.snapshot.as_ref().filter(|_| run.len() >= LONG_RUN) else {
            return Ok(false);
        };
        buffered.flush()?;
        source.seek(SeekFrom::Start(run.start as u64))?;
        for start in run.clone().step_by(CHUNK) {
            copy_exactly(source, file, CHUNK.min(run.end - start) as u64)?;
            #[cfg(target_os = "linux")]
            super::system::start_writeback(file);
        }
        Ok(true)
    })?;
    buffered.flush()?;
    let lost = input.attributes.give_to(file)?;
    // Without this, a crash could leave the new name on a file that is not all there.
    file.sync_all()?;
    Ok(lost)
}
