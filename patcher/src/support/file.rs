//! Reading a file, and replacing one so that it is always whole.

use std::fs::{self, File, Metadata};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use memmap2::Mmap;

use crate::support::error::Refusal;
use crate::support::splice::Output;
use crate::support::temporary::Temporary;

pub(crate) struct Input {
    pub bytes: Mmap,
    file: File,
    metadata: Metadata,
}

impl Input {
    pub(crate) fn open(path: &Path) -> Result<Self, Refusal> {
        let unreadable = |error| Refusal::io("read it", error);
        // Check the file's type before opening it, because opening a pipe blocks.
        let metadata = fs::metadata(path).map_err(unreadable)?;
        require_regular(&metadata)?;
        let file = File::open(path).map_err(unreadable)?;
        // SAFETY: a map is sound while nobody writes to the file. The patcher never does: it
        // replaces files by renaming. Like a linker, it requires the same of other processes.
        #[allow(unsafe_code)]
        let bytes = unsafe { Mmap::map(&file) }.map_err(unreadable)?;
        Ok(Self { bytes, file, metadata })
    }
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
                Ok(Self { path: std::path::absolute(path).map_err(unwritable)?, existing: None })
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

    /// Writes `output` to a temporary file in the destination's folder, with the mode and owner of
    /// `input`.
    pub(crate) fn stage(&self, output: &Output<'_>, input: &Input) -> Result<Temporary, Refusal> {
        let folder = self.path.parent().unwrap_or(Path::new("."));
        let (temporary, file) = Temporary::file_in(folder)
            .map_err(|error| Refusal::io("create a file in its folder", error.kind().into()))?;
        write(&file, output, input).map_err(|error| Refusal::io("write it", error))?;
        Ok(temporary)
    }

    pub(crate) fn replace(&self, staged: Temporary) -> Result<(), Refusal> {
        fs::rename(staged.path(), &self.path).map_err(|error| Refusal::io("replace it", error))
    }
}

fn write(file: &File, output: &Output<'_>, input: &Input) -> io::Result<()> {
    /// From this length on, the kernel copies an unchanged run faster than the map faults it in.
    const LONG_RUN: usize = 256 << 10;

    let mut buffered = BufWriter::with_capacity(64 << 10, file);
    output.write_to(&mut buffered, |buffered, run| {
        if run.len() < LONG_RUN {
            return Ok(false);
        }
        buffered.flush()?;
        let mut source = &input.file;
        source.seek(SeekFrom::Start(run.start as u64))?;
        let copied = io::copy(&mut source.take(run.len() as u64), buffered.get_mut())?;
        if copied == run.len() as u64 { Ok(true) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
    })?;
    buffered.flush()?;
    copy_owner_and_mode(file, &input.metadata)?;
    // Without this, a crash could leave the new name on a file that is not all there.
    file.sync_all()
}

#[cfg(unix)]
fn copy_owner_and_mode(file: &File, like: &Metadata) -> io::Result<()> {
    use std::os::unix::fs::{MetadataExt, PermissionsExt, fchown};
    const SET_USER_AND_GROUP_ID: u32 = 0o6000;

    let mut mode = like.mode();
    if fchown(file, Some(like.uid()), Some(like.gid())).is_err() {
        // The file becomes ours, and must not run with our rights. Its group may still be settable.
        mode &= !SET_USER_AND_GROUP_ID;
        fchown(file, None, Some(like.gid())).ok();
    }
    file.set_permissions(fs::Permissions::from_mode(mode))
}

#[cfg(not(unix))]
fn copy_owner_and_mode(file: &File, like: &Metadata) -> io::Result<()> {
    file.set_permissions(like.permissions())
}
