//! Shader files, and where their imports are.

use std::collections::BTreeMap;
use std::format;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::string::String;
use std::vec::Vec;

use super::contents::MAX_FILE;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};

pub(super) fn read(path: &Path) -> Result<Vec<u8>, LayoutError> {
    let mut bytes = Vec::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes))
        .map_err(|error| {
            LayoutError::new(LayoutErrorKind::Io, format!("cannot read it: {error}"))
        })?;
    LayoutError::within("bytes", bytes.len(), MAX_FILE)?;
    Ok(bytes)
}

/// Where imports are found, and what is defined.
#[derive(Clone, Debug, Default)]
pub(super) struct Settings {
    pub folders: Vec<PathBuf>,
    pub packages: BTreeMap<String, PathBuf>,
    pub definitions: BTreeMap<String, String>,
    #[cfg(feature = "spirv")]
    pub is_from_hlsl: Option<bool>,
    #[cfg(feature = "wgsl")]
    pub has_naga_offsets: Option<bool>,
    /// The modules that were found in each folder. Clones share it.
    #[cfg(feature = "naga-oil")]
    pub folders_seen: super::wgsl::modules::Cache,
}
