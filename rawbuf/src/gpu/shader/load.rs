//! Reading shader files.

use std::collections::BTreeMap;
use std::format;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;

use super::{MAX_FILE, SPIRV_MAGIC, Shader, syntax};
use crate::gpu::{LayoutError, LayoutErrorKind};

/// Loads shaders that have imports or conditions. WESL's `import` and `@if` need the feature `wesl`,
/// and naga_oil's `#import` and `#ifdef` the feature `naga-oil`.
///
/// ```no_run
/// let shader = rawbuf::gpu::ShaderLoader::new()
///     .include("assets/shaders")
///     .package("engine", "../engine/shaders")
///     .define("MAX_LIGHTS", "8")
///     .load("assets/shaders/water/surface.wesl")?;
/// # Ok::<(), rawbuf::gpu::LayoutError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct ShaderLoader {
    pub(super) folders: Vec<PathBuf>,
    pub(super) packages: BTreeMap<String, PathBuf>,
    pub(super) definitions: BTreeMap<String, String>,
}

impl ShaderLoader {
    /// A loader that finds imports in the shader's own folder, and defines nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a folder of modules. For WESL, the first one that holds the shader is `package::`.
    /// naga_oil's modules are found in all of them, by their `#define_import_path`.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.folders.push(folder.as_ref().into());
        self
    }

    /// Adds the folder of another package, which WESL imports as `name::`.
    pub fn package(&mut self, name: &str, folder: impl AsRef<Path>) -> &mut Self {
        self.packages.insert(name.into(), folder.as_ref().into());
        self
    }

    /// Defines a name as `true`, `false` or an integer, for conditions, for naga_oil's `#{NAME}`, and
    /// for WESL's `constants::NAME`.
    pub fn define(&mut self, name: &str, value: &str) -> &mut Self {
        self.definitions.insert(name.into(), value.into());
        self
    }

    /// As [`Shader::load`], with these settings.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Shader, LayoutError> {
        let path = path.as_ref();
        let in_file = |error| in_file(path, error);
        let mut shader = read(path).and_then(|bytes| self.parse(path, &bytes)).map_err(in_file)?;
        for (_, error) in &mut shader.contents.unreadable {
            *error = in_file(error.clone());
        }
        for warning in &mut shader.contents.warnings {
            *warning = format!("{}: {warning}", path.display());
        }
        shader.contents.files.insert(0, path.into());
        Ok(shader)
    }

    fn parse(&self, path: &Path, bytes: &[u8]) -> Result<Shader, LayoutError> {
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        let magics = [SPIRV_MAGIC.to_le_bytes(), SPIRV_MAGIC.to_be_bytes()];
        if extension == "spv" || magics.iter().any(|magic| bytes.starts_with(magic)) {
            #[cfg(feature = "spirv")]
            return Shader::from_spirv(bytes);
            #[cfg(not(feature = "spirv"))]
            return Err(syntax("it is SPIR-V, which needs rawbuf's feature `spirv`"));
        }
        if ["glsl", "vert", "frag", "comp", "geom", "tesc", "tese", "hlsl", "slang", "metal"]
            .contains(&&*extension)
        {
            return Err(syntax("only WGSL and SPIR-V can be read; compile it to SPIR-V first"));
        }
        #[cfg(feature = "wgsl")]
        return Shader::new(super::wgsl::on_large_stack(|| {
            super::wgsl::compose(self, path, &super::wgsl::decode(bytes)?)
        })?);
        #[cfg(not(feature = "wgsl"))]
        return Err(syntax("it is not SPIR-V, and WGSL needs rawbuf's feature `wgsl`"));
    }
}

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

/// Puts the path before an error, which may start with a line number.
pub(super) fn in_file(path: &Path, error: LayoutError) -> LayoutError {
    let has_line = error.to_string().starts_with(|character: char| character.is_ascii_digit());
    error.prefixed(format_args!("{}:{}", path.display(), if has_line { "" } else { " " }))
}
