//! Reading shader files.

use std::format;
use std::path::Path;

use super::contents::{SPIRV_MAGIC, syntax};
use super::files::{Settings, read};
use super::interface::Shader;
use crate::gpu::layout::error::LayoutError;

/// Loads shaders that have imports or conditions. WESL's `import` and `@if` need the feature `wesl`,
/// and naga_oil's `#import` and `#ifdef` the feature `naga-oil`. One loader searches its folders once for many shaders.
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
    settings: Settings,
}

impl ShaderLoader {
    /// A loader that finds imports in the shader's own folder, and defines nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a folder of modules. For WESL, the first one that holds the shader is `package::`.
    /// naga_oil's modules are found in all of them, by their `#define_import_path`. Where two files have one
    /// such path, add the file that is meant.
    pub fn include(&mut self, folder: impl AsRef<Path>) -> &mut Self {
        self.settings.folders.push(folder.as_ref().into());
        self
    }

    /// Adds the folder of another package, which WESL imports as `name::`.
    pub fn package(&mut self, name: &str, folder: impl AsRef<Path>) -> &mut Self {
        self.settings.packages.insert(name.into(), folder.as_ref().into());
        self
    }

    /// Defines a name as `true`, `false` or an integer, for conditions, for naga_oil's `#{NAME}`, and
    /// for WESL's `constants::NAME`.
    pub fn define(&mut self, name: &str, value: &str) -> &mut Self {
        self.settings.definitions.insert(name.into(), value.into());
        self
    }

    /// Says whether SPIR-V that does not show its language was compiled from HLSL, whose compilers store every
    /// matrix transposed. Without this, such a module's blocks with row-major matrices are not read.
    #[cfg(feature = "spirv")]
    pub fn hlsl(&mut self, is_from_hlsl: bool) -> &mut Self {
        self.settings.is_from_hlsl = Some(is_from_hlsl);
        self
    }

    /// Chooses naga's offsets, which wgpu uses, or else the WGSL specification's, which browsers use. Without
    /// this, a block on which they disagree is not read.
    #[cfg(feature = "wgsl")]
    pub fn naga_offsets(&mut self, are_nagas: bool) -> &mut Self {
        self.settings.has_naga_offsets = Some(are_nagas);
        self
    }

    /// As [`Shader::from_spirv`], with these settings.
    #[cfg(feature = "spirv")]
    pub fn load_spirv(&self, bytes: &[u8]) -> Result<Shader, LayoutError> {
        Shader::new(super::spirv::blocks::read(bytes, self.settings.is_from_hlsl)?)
    }

    /// As [`Shader::load`], with these settings.
    pub fn load(&self, path: impl AsRef<Path>) -> Result<Shader, LayoutError> {
        let path = path.as_ref();
        let in_file = |error: LayoutError| error.in_file(path);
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
            return self.load_spirv(bytes);
            #[cfg(not(feature = "spirv"))]
            return Err(syntax("it is SPIR-V, which needs rawbuf's feature `spirv`"));
        }
        if ["glsl", "vert", "frag", "comp", "geom", "tesc", "tese", "hlsl", "slang", "metal"]
            .contains(&&*extension)
        {
            return Err(syntax("only WGSL and SPIR-V can be read; compile it to SPIR-V first"));
        }
        #[cfg(feature = "wgsl")]
        return Shader::new(super::wgsl::parse::on_large_stack(|| {
            super::wgsl::dialect::compose(&self.settings, path, &super::wgsl::parse::decode(bytes))
        })?);
        #[cfg(not(feature = "wgsl"))]
        return Err(syntax("it is not SPIR-V, and WGSL needs rawbuf's feature `wgsl`"));
    }
}

impl Shader {
    /// Reads a file of at most 64 MiB: SPIR-V if it starts like it, and WGSL otherwise. An error
    /// starts with the path and, for WGSL, the line and column. For imports from other folders, or
    /// conditions, use a [`ShaderLoader`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LayoutError> {
        ShaderLoader::new().load(path)
    }
}
