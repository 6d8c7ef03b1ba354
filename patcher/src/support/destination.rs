//! Replacing a file so that it is always whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::attributes::Attributes;
use super::error::Refusal;
use super::input::{
    Input, Snapshot, copy_exactly, open_regular, require_regular, require_unchanged,
};
use super::splice::Output;
use super::temporary::Staged;

fn unwritable(error: io::Error) -> Refusal {
    Refusal::io("write it", error)
}

/// The file that writing to a path replaces: a symbolic link's target, not the link.
pub(crate) struct Destination {
    path: PathBuf,
    other_links: u64,
}

impl Destination {
    pub(crate) fn resolve(path: &Path) -> Result<Self, Refusal> {
        match fs::metadata(path) {
            Ok(metadata) => {
                require_regular(&metadata)?;
                #[cfg(unix)]
                let other_links =
                    std::os::unix::fs::MetadataExt::nlink(&metadata).saturating_sub(1);
                #[cfg(not(unix))]
                let other_links = 0;
                Ok(Self { path: fs::canonicalize(path).map_err(unwritable)?, other_links })
            }
            Err(error) if error.kind() == io::ErrorKind::NotFound => {
                let path = std::path::absolute(path).map_err(unwritable)?;
                // A link may name a file that is not there yet. A circle of links is another error.
                match fs::read_link(&path) {
                    Ok(target) => Self::resolve(&path.with_file_name(target)),
                    Err(_) => Ok(Self { path, other_links: 0 }),
                }
            }
            Err(error) => Err(unwritable(error)),
        }
    }

    /// Returns how many other hard links will keep the old contents after a replacement.
    pub(crate) fn other_links(&self) -> u64 {
        self.other_links
    }

    pub(crate) fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new("."))
    }

    /// Writes as much of `output` as can be written while `input` is read.
    pub(crate) fn stage(&self, output: &Output<'_>, input: &Input) -> Result<Pending, Refusal> {
        /// A call for each change is quicker than a copy if there is less than one in so many bytes.
        const SPARSE: usize = 4096;

        if let Some(Snapshot { file, folder: Some(folder) }) = &input.snapshot
            && folder == self.folder()
            && output.unmoved_len() == Some(input.bytes.len())
            && output.overwrites().count() < input.bytes.len() / SPARSE
        {
            let mut file = file.try_clone().map_err(unwritable)?;
            file.seek(SeekFrom::End(0)).map_err(unwritable)?;
            output.appended().try_for_each(|piece| file.write_all(piece)).map_err(unwritable)?;
            let overwrites =
                output.overwrites().map(|(offset, bytes)| (offset, Rc::clone(bytes))).collect();
            return Ok(Pending { staged: Staged::from_unnamed(file), overwrites });
        }
        let staged = Staged::create_in(self.folder())
            .map_err(|error| Refusal::io("create a file in its folder", error.kind().into()))?;
        write(&staged.file, output, input).map_err(unwritable)?;
        Ok(Pending { staged, overwrites: Vec::new() })
    }

    /// Finishes the output that was staged from `input`, gives it the attributes of that, and replaces
    /// the file with it. Returns a warning for each attribute that is lost.
    pub(crate) fn replace(&self, pending: Pending, input: Input) -> Result<Vec<String>, Refusal> {
        let Input { bytes, snapshot, path, attributes } = input;
        // The staged file may be the snapshot, which must not change while it is mapped. An open handle
        // for writing would also keep the program from starting.
        drop((bytes, snapshot));
        let is_in_place = fs::canonicalize(&path).is_ok_and(|path| path == self.path)
            || std::path::absolute(&path).is_ok_and(|path| path == self.path);
        let lost = pending.finish(&attributes).map_err(unwritable)?;
        let unreplaced = |error| Refusal::io("replace it", error);
        let named = pending.staged.named_in(self.folder()).map_err(unreplaced)?;
        if is_in_place {
            let now = open_regular(&self.path).ok().and_then(|file| Attributes::of(&file).ok());
            require_unchanged(&attributes, now)?;
        }
        fs::rename(named.path(), &self.path).map_err(unreplaced)?;
        Ok(lost)
    }
}

/// An output that lacks only some overwrites, its attributes and its name.
pub(crate) struct Pending {
    staged: Staged,
    overwrites: Vec<(usize, Rc<[u8]>)>,
}

impl Pending {
    fn finish(&self, attributes: &Attributes) -> io::Result<Vec<String>> {
        let mut file = &self.staged.file;
        for (offset, bytes) in &self.overwrites {
            file.seek(SeekFrom::Start(*offset as u64))?;
            file.write_all(bytes)?;
        }
        let lost = attributes.give_to(file)?;
        // Without this, a crash could leave the new name on a file that is not all there.
        file.sync_all()?;
        Ok(lost)
    }
}

fn write(file: &File, output: &Output<'_>, input: &Input) -> io::Result<()> {
    /// From this length on, the kernel copies an unchanged run faster than the map faults it in.
    const LONG_RUN: usize = 256 << 10;
    /// The disk writes one chunk while the next is copied.
    const CHUNK: usize = 8 << 20;

    let mut buffered = BufWriter::with_capacity(64 << 10, file);
    output.write_to(&mut buffered, |buffered, run| {
        let Some(snapshot) = input.snapshot.as_ref().filter(|_| run.len() >= LONG_RUN) else {
            return Ok(false);
        };
        let mut source = &snapshot.file;
        buffered.flush()?;
        source.seek(SeekFrom::Start(run.start as u64))?;
        for start in run.clone().step_by(CHUNK) {
            copy_exactly(source, file, CHUNK.min(run.end - start) as u64)?;
            #[cfg(target_os = "linux")]
            super::system::start_writeback(file);
        }
        Ok(true)
    })?;
    buffered.flush()
}
