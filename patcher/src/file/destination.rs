//! Replacing a file so that it is always whole.

use std::fs::{self, File};
use std::io::{self, BufWriter, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use super::attributes::{Attributes, Loss};
use super::input::{
    Input, Snapshot, copy_exactly, open_regular, require_regular, require_unchanged,
};
use super::temporary::{PRIVATE, Staged};
use crate::format::splice::Output;
use crate::model::error::{Error, ErrorKind, Refusal, printable};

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

    /// Whether writing here replaces the name `path`, or the one that it links to.
    pub(crate) fn is_at(&self, path: &Path) -> bool {
        fs::canonicalize(path).is_ok_and(|path| path == self.path)
            || std::path::absolute(path).is_ok_and(|path| path == self.path)
    }

    /// Refuses to replace `input`, under any of its names.
    pub(crate) fn require_other_than(&self, input: &Path) -> Result<(), Refusal> {
        #[cfg(unix)]
        let identity = |path: &Path| {
            use std::os::unix::fs::MetadataExt;
            fs::metadata(path).ok().map(|metadata| (metadata.dev(), metadata.ino()))
        };
        #[cfg(not(unix))]
        let identity = |path: &Path| fs::canonicalize(path).ok();
        if identity(input).is_none_or(|input| Some(input) != identity(&self.path)) {
            return Ok(());
        }
        let input = printable(input.as_os_str().as_encoded_bytes());
        Err(Refusal::unsupported(format!(
            "the output would replace the input {input}; name another file"
        )))
    }

    fn create(&self, mode: u32) -> Result<Staged, Refusal> {
        Staged::create_in(self.folder(), mode)
            .map_err(|error| Refusal::io("create a file in its folder", error.kind().into()))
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
        let staged = self.create(PRIVATE)?;
        write(&staged.file, output, input).map_err(unwritable)?;
        Ok(Pending { staged, overwrites: Vec::new() })
    }

    /// Finishes the output that was staged from `input`, gives it the attributes of that, and replaces
    /// the file with it. Returns a warning for each attribute that is lost. In place, a loss that matters is
    /// an error, since the only file that has the attribute would be gone.
    pub(crate) fn replace(&self, pending: Pending, input: Input) -> Result<Vec<String>, Refusal> {
        let Input { bytes, snapshot, path, attributes } = input;
        // The staged file may be the snapshot, which must not change while it is mapped. An open handle
        // for writing would also keep the program from starting.
        drop((bytes, snapshot));
        let lost = pending.finish(&attributes).map_err(unwritable)?;
        if self.is_at(&path) {
            let serious = lost.iter().filter(|loss| loss.matters).map(|loss| &*loss.reason);
            let serious = Vec::from_iter(serious).join("; ");
            if !serious.is_empty() {
                return Err(Refusal::new(
                    ErrorKind::Io,
                    format!(
                        "it is left as it was, because in a new file {serious}; run this as a user who may keep that, or write a copy with -o"
                    ),
                ));
            }
            let now = open_regular(&self.path).ok().and_then(|file| Attributes::of(&file).ok());
            require_unchanged(&attributes, now)?;
        }
        pending.staged.rename_to(&self.path).map_err(|error| Refusal::io("replace it", error))?;
        Ok(lost.into_iter().map(|loss| loss.reason).collect())
    }
}

/// For the command line, and not part of the API. Writes `text` to `path` so that the file is always
/// whole. It refuses to replace one of `inputs`, or a file that is not text.
#[doc(hidden)]
pub fn write_text(path: &Path, text: &str, inputs: &[&Path]) -> Result<(), Error> {
    replace_text(path, text, inputs).map_err(|refusal| refusal.in_file(path))
}

fn replace_text(path: &Path, text: &str, inputs: &[&Path]) -> Result<(), Refusal> {
    // A pipe or a terminal has no contents to keep, and `/dev/stdout` may stand for a file that is open.
    let is_stream = fs::metadata(path).is_ok_and(|metadata| !metadata.is_file());
    if is_stream || ["/dev/stdout", "/dev/fd"].iter().any(|start| path.starts_with(start)) {
        return fs::write(path, text).map_err(unwritable);
    }
    let destination = Destination::resolve(path)?;
    inputs.iter().try_for_each(|input| destination.require_other_than(input))?;
    let mut attributes = None;
    if destination.path.exists() {
        let (file, mut old) = (open_regular(path)?, Vec::new());
        let len = text.len().max(4096) as u64 + 1;
        (&file).take(len).read_to_end(&mut old).map_err(|error| Refusal::io("read it", error))?;
        // An unchanged file keeps its time, so that nothing which depends on it is built again.
        if old == text.as_bytes() {
            return Ok(());
        }
        if old.contains(&0) {
            return Err(Refusal::unsupported(
                "the output would replace a file that is not text; name another file, or delete this one",
            ));
        }
        // A rename would also replace a file that this user may not write.
        File::options().append(true).open(path).map_err(unwritable)?;
        attributes = Some(Attributes::of(&file).map_err(unwritable)?);
    }
    let staged = destination.create(if attributes.is_some() { PRIVATE } else { 0o666 })?;
    let finish = || {
        (&staged.file).write_all(text.as_bytes())?;
        attributes.map(|attributes| attributes.give_to(&staged.file)).transpose()?;
        staged.file.sync_all()
    };
    finish().and_then(|()| staged.rename_to(&destination.path)).map_err(unwritable)
}

/// An output that lacks only some overwrites, its attributes and its name.
pub(crate) struct Pending {
    staged: Staged,
    overwrites: Vec<(usize, Rc<[u8]>)>,
}

impl Pending {
    fn finish(&self, attributes: &Attributes) -> io::Result<Vec<Loss>> {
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
