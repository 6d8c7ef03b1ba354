//! Files and folders that are removed when dropped.
//!
//! `tempfile` does this too, but it would add a quarter to the compile time of every user's build script.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io;
use std::path::{Path, PathBuf};

/// The mode of a file that only its owner can open.
pub(super) const PRIVATE: u32 = 0o600;

/// A file or folder that this process created, and removes on drop. To keep it, move it
/// with `fs::rename` first.
pub(crate) struct Temporary {
    path: PathBuf,
    remove: fn(&Path) -> io::Result<()>,
}

impl Temporary {
    /// A new file, which on Unix has this mode, less the umask.
    pub(super) fn file_in(parent: &Path, _mode: u32) -> io::Result<(Self, File)> {
        let (path, mut options) = (random_path_in(parent), File::options());
        #[cfg(unix)]
        std::os::unix::fs::OpenOptionsExt::mode(&mut options, _mode);
        // Refuses a name that exists, and so follows no link.
        let file = options.read(true).write(true).create_new(true).open(&path)?;
        Ok((Self { path, remove: |path| fs::remove_file(path) }, file))
    }

    pub(crate) fn folder_in(parent: &Path) -> io::Result<Self> {
        let path = random_path_in(parent);
        fs::create_dir(&path)?;
        Ok(Self { path, remove: |path| fs::remove_dir_all(path) })
    }

    pub(crate) fn path(&self) -> &Path {
        &self.path
    }
}

/// A new file that is being written. Where the system allows, it has no name until it is whole, so
/// a process that is killed leaves nothing behind.
pub(crate) struct Staged {
    pub file: File,
    name: Option<Temporary>,
}

impl Staged {
    pub(crate) fn create_in(parent: &Path, mode: u32) -> io::Result<Self> {
        match unnamed_file_in(parent, mode) {
            Some(file) => Ok(Self::from_unnamed(file)),
            None => {
                Temporary::file_in(parent, mode).map(|(name, file)| Self { file, name: Some(name) })
            }
        }
    }

    /// Takes a file from [`unnamed_file_in`].
    pub(super) fn from_unnamed(file: File) -> Self {
        Self { file, name: None }
    }

    /// Closes the file, and puts it in the place of `path`, which lies in the folder where it was created.
    pub(crate) fn rename_to(self, path: &Path) -> io::Result<()> {
        let Self { file, name } = self;
        #[cfg(target_os = "linux")]
        if name.is_none() {
            let hidden = random_path_in(path.parent().unwrap_or(path));
            return super::system::link_and_rename(file, &hidden, path);
        }
        drop(file);
        fs::rename(name.expect("only Linux has files without a name").path(), path)
    }
}

impl Drop for Temporary {
    fn drop(&mut self) {
        (self.remove)(&self.path).ok();
    }
}

/// Returns a new file that has no name, and can get one in `parent`. Some file systems have no such
/// files, and without `/proc` one cannot be named.
#[cfg(target_os = "linux")]
pub(super) fn unnamed_file_in(parent: &Path, mode: u32) -> Option<File> {
    use std::os::unix::fs::OpenOptionsExt;
    let mut options = File::options();
    options.read(true).write(true).mode(mode).custom_flags(libc::O_TMPFILE);
    options.open(parent).ok().filter(|file| Path::new(&super::system::path_of(file)).exists())
}

#[cfg(not(target_os = "linux"))]
pub(super) fn unnamed_file_in(_parent: &Path, _mode: u32) -> Option<File> {
    None
}

fn random_path_in(parent: &Path) -> PathBuf {
    parent.join(format!(".rawbuf-{:016x}", RandomState::new().hash_one(std::process::id())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_renamed_outlives_its_drop() {
        let parent = tempfile::tempdir().unwrap();
        let files = [(); 2].map(|()| Temporary::file_in(parent.path(), PRIVATE).unwrap().0);
        let folder = Temporary::folder_in(parent.path()).unwrap();
        fs::write(folder.path().join("inside"), "text").unwrap();
        fs::rename(files[0].path(), parent.path().join("kept")).unwrap();
        assert_eq!(fs::read_dir(&parent).unwrap().count(), 3);

        drop((files, folder));
        let left: Vec<_> =
            fs::read_dir(&parent).unwrap().map(|entry| entry.unwrap().file_name()).collect();
        assert_eq!(left, ["kept"]);
    }

    #[cfg(unix)]
    #[test]
    fn a_file_is_private() {
        let parent = tempfile::tempdir().unwrap();
        let (_temporary, file) = Temporary::file_in(parent.path(), PRIVATE).unwrap();
        assert_eq!(std::os::unix::fs::MetadataExt::mode(&file.metadata().unwrap()) & 0o077, 0);
    }
}
