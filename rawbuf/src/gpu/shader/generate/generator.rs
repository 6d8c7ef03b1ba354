//! The generator, as build scripts and the command line use it.

use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;
use std::{env, format, fs, println};

use super::options::{BindingOption, Math, Options};
use super::{c, csharp, rust, unit};
use crate::gpu::encode::vertex_format::VertexFormat;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind, forbidden};
use crate::gpu::shader::read::interface::Shader;
use crate::languages::c::Dialect;

/// Writes the interface of shaders as Rust, C, C++ or C#. Needs the feature `wgsl` or `spirv`.
///
/// ```no_run
/// // build.rs; the program then has `include!(concat!(env!("OUT_DIR"), "/shaders.rs"));`
/// use rawbuf::gpu::{Generator, Math, Shader};
///
/// Generator::new().math(Math::Glam).shader(Shader::load("src/water.wgsl")?).build("shaders.rs")?;
/// # Ok::<(), rawbuf::gpu::LayoutError>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Generator {
    shaders: Vec<(Option<String>, Shader)>,
    options: Options,
}

impl Generator {
    /// A generator without shaders, for rawbuf's own math types.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a shader, under the name of its file.
    pub fn shader(&mut self, shader: Shader) -> &mut Self {
        self.shaders.push((None, shader));
        self
    }

    /// Adds a shader under another name, as for one that has no file, or that is loaded with several definitions.
    pub fn shader_as(&mut self, name: impl Into<String>, shader: Shader) -> &mut Self {
        self.shaders.push((Some(name.into()), shader));
        self
    }

    /// Adds the merged layout of these shaders, which go by their generated names or by their paths.
    pub fn pipeline(
        &mut self,
        name: impl Into<String>,
        shaders: impl IntoIterator<Item = impl Into<String>>,
    ) -> &mut Self {
        self.options.pipelines.insert(name.into(), shaders.into_iter().map(Into::into).collect());
        self
    }

    /// Chooses the vectors and matrices of Rust or of C++.
    pub fn math(&mut self, math: Math) -> &mut Self {
        self.options.math = math;
        self
    }

    /// Adds to the Rust code each shader's and pipeline's bind groups, for the crate `wgpu`.
    pub fn wgpu(&mut self, has_wgpu: bool) -> &mut Self {
        self.options.has_wgpu = has_wgpu;
        self
    }

    /// Has every Rust struct also derive this, such as `serde::Serialize`.
    pub fn derive(&mut self, path: impl Into<String>) -> &mut Self {
        self.options.derives.push(path.into());
        self
    }

    /// Says what a shader cannot about a resource. That is its name in every shader, or `shader.name` for one.
    pub fn binding(&mut self, resource: impl Into<String>, option: BindingOption) -> &mut Self {
        self.options.bindings.entry(resource.into()).or_default().push(option);
        self
    }

    /// Stores a vertex input in `format`, and not at its full width. `input` is its name in every shader, or
    /// `Struct.name` for one generated struct.
    pub fn vertex_format(&mut self, input: impl Into<String>, format: VertexFormat) -> &mut Self {
        self.options.vertex_formats.insert(input.into(), format);
        self
    }

    /// A module for each shader, with its structs, resources, entry points and constants. Blocks that are
    /// [unreadable](Shader::unreadable) are left out.
    pub fn rust(&self) -> Result<String, LayoutError> {
        let is_word = |word: &str| {
            word.starts_with(|first: char| !first.is_numeric())
                && word.chars().all(|letter| letter.is_alphanumeric() || letter == '_')
        };
        if let Some(path) = self
            .options
            .derives
            .iter()
            .find(|path| !path.strip_prefix("::").unwrap_or(path).split("::").all(is_word))
        {
            return Err(forbidden(format!("{path:?} is not the path of a derive")));
        }
        if self.options.math == Math::Glm {
            return Err(forbidden("glm's types are for C++"));
        }
        rust::print(&unit::all(&self.shaders, &self.options)?, &self.options)
    }

    /// The same as a header for C11 and C++11, whose structs are padded to the shaders' offsets. It has tables for
    /// Vulkan's layouts.
    pub fn c(&self) -> Result<String, LayoutError> {
        c::print(&unit::all(&self.shaders, &self.options)?, Dialect::C)
    }

    /// The same as a header for C++17, with a namespace for each shader.
    pub fn cpp(&self) -> Result<String, LayoutError> {
        c::print(
            &unit::all(&self.shaders, &self.options)?,
            Dialect::Cpp { has_glm: self.options.math == Math::Glm },
        )
    }

    /// The same as C# for .NET 8, with a static class for each shader.
    pub fn csharp(&self) -> Result<String, LayoutError> {
        csharp::print(&unit::all(&self.shaders, &self.options)?)
    }

    /// For a build script: writes the file `name` in `OUT_DIR`, as C, C++ or C# if it ends in `.h`, `.hpp` or `.cs`,
    /// and else as Rust. A file that would not change is not written. Cargo shows the shaders' warnings, and runs the script again when one of their files changes.
    pub fn build(&self, name: impl AsRef<Path>) -> Result<PathBuf, LayoutError> {
        let io = |message: String| LayoutError::new(LayoutErrorKind::Io, message);
        let folder = env::var_os("OUT_DIR")
            .ok_or_else(|| io("OUT_DIR is not set; `build` is for build scripts".into()))?;
        let path = Path::new(&folder).join(name);
        // Cargo would take the rest of a name with a line break for another instruction.
        let one_line = |text: &str| text.replace(['\n', '\r'], " ");
        for (_, shader) in &self.shaders {
            for file in &shader.contents.files {
                println!("cargo::rerun-if-changed={}", one_line(&file.to_string_lossy()));
            }
            for warning in shader
                .warnings()
                .map(String::from)
                .chain(shader.unreadable().map(ToString::to_string))
            {
                println!("cargo::warning={}", one_line(&warning));
            }
        }
        let code = match path.extension().and_then(|extension| extension.to_str()) {
            Some("h") => self.c(),
            Some("hpp") => self.cpp(),
            Some("cs") => self.csharp(),
            _ => self.rust(),
        }?;
        if !fs::read(&path).is_ok_and(|old| old == code.as_bytes()) {
            fs::write(&path, code)
                .map_err(|error| io(format!("cannot write {}: {error}", path.display())))?;
        }
        Ok(path)
    }
}
