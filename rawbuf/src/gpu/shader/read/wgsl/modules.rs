//! Finds naga_oil's modules in folders.

use std::collections::{BTreeMap, HashMap};
use std::format;
use std::path::{Path, PathBuf};
use std::string::String;
use std::sync::{Arc, Mutex, PoisonError};
use std::vec::Vec;

use super::parse::decode;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::files;

/// The most entries under one folder.
const MAX_ENTRIES: usize = 1 << 20;

/// The WGSL files under one folder.
#[derive(Debug, Default)]
pub(super) struct Folder {
    /// Whether the user has named one file, which then wins over those in folders.
    is_one_file: bool,
    /// By their `#define_import_path`, and by their path in quotes.
    named: BTreeMap<String, Vec<PathBuf>>,
    by_stem: BTreeMap<String, Vec<PathBuf>>,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Cache(Arc<Mutex<HashMap<PathBuf, Arc<Folder>>>>);

impl Cache {
    /// Returns the folder, and whether it was searched before this call.
    pub(super) fn get(
        &self,
        root: &Path,
        is_forced: bool,
    ) -> Result<(Arc<Folder>, bool), LayoutError> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(folder) = known.get(root).filter(|_| !is_forced) {
            return Ok((Arc::clone(folder), true));
        }
        let folder = Arc::new(Folder::search(root)?);
        known.insert(root.into(), Arc::clone(&folder));
        Ok((folder, false))
    }
}

/// Whether tools keep their own files there, among which may be copies of shaders.
fn is_generated(folder: &Path) -> bool {
    let name = folder.file_name().unwrap_or_default().to_string_lossy();
    name.starts_with('.')
        || name == "node_modules"
        || ["CACHEDIR.TAG", "CMakeCache.txt"].iter().any(|mark| folder.join(mark).exists())
}

impl Folder {
    fn search(root: &Path) -> Result<Self, LayoutError> {
        let (mut found, mut pending, mut entries) =
            (Self::default(), Vec::from([root.to_path_buf()]), 0);
        if root.is_file() {
            found.is_one_file = true;
            found.add(root.parent().unwrap_or(root), root.into());
        }
        while let Some(folder) = pending.pop() {
            for entry in std::fs::read_dir(folder).into_iter().flatten().flatten() {
                entries += 1;
                LayoutError::within("files in its folders", entries, MAX_ENTRIES)?;
                let path = entry.path();
                if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                    pending.extend(Some(path).filter(|path| !is_generated(path)));
                } else if path.extension().is_some_and(|extension| extension == "wgsl") {
                    found.add(root, path);
                }
            }
        }
        Ok(found)
    }

    fn add(&mut self, root: &Path, path: PathBuf) {
        // A file that cannot be read matters only if it is imported, and is reported then.
        let source = files::read(&path).map(|bytes| decode(&bytes)).unwrap_or_default();
        let declared = source.lines().find_map(|line| {
            line.trim().strip_prefix("#define_import_path")?.split_whitespace().next()
        });
        let relative =
            path.strip_prefix(root).unwrap_or(&path).to_string_lossy().replace('\\', "/");
        for name in declared.map(String::from).into_iter().chain([format!("\"{relative}\"")]) {
            self.named.entry(name).or_default().push(path.clone());
        }
        self.by_stem
            .entry(path.file_stem().unwrap_or_default().to_string_lossy().into_owned())
            .or_default()
            .push(path);
    }
}

/// Returns the file of the module `name`, and any other that claims to be it. Each folder comes with the name of its
/// package, if it has one.
pub(super) fn find<'f>(
    folders: &'f [(Option<&str>, Arc<Folder>)],
    name: &str,
) -> (Option<&'f PathBuf>, Option<&'f PathBuf>) {
    let mut files: Vec<&PathBuf> = Vec::new();
    for (package, folder) in folders {
        // Bevy names a crate's own shader by its path under `src`.
        let embedded = package.and_then(|package| {
            name.strip_prefix("\"embedded://")?.strip_prefix(package)?.strip_prefix('/')
        });
        let names = embedded.map_or(Vec::from([name.into()]), |path| {
            Vec::from([format!("\"{path}"), format!("\"src/{path}")])
        });
        let mut found = names.iter().filter_map(|name| folder.named.get(name)).flatten().peekable();
        if folder.is_one_file && found.peek().is_some() {
            return (found.next(), None);
        }
        files.extend(found);
    }
    if files.is_empty() {
        files.extend(folders.iter().filter_map(|(_, folder)| folder.by_stem.get(name)).flatten());
    }
    files.sort();
    files.dedup();
    // One file may lie under two of the folders, or have an exact copy.
    let other =
        files.iter().skip(1).find(|other| files::read(other).ok() != files::read(files[0]).ok());
    (files.first().copied(), other.copied())
}
