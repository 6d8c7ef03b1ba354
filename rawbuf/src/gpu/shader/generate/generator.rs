//! The generator, as build scripts and the command line use it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;
use std::{env, format, fs, println};

use super::unit::{Math, Unit};
use super::vertices::Planner;
use super::{c, rust};
use crate::gpu::encode::vertex_format::VertexFormat;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::shader::read::interface::Shader;

/// Writes the types of shaders as Rust or C. Needs the feature `wgsl` or `spirv`.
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
    shaders: Vec<Shader>,
    math: Math,
    vertex_formats: BTreeMap<String, VertexFormat>,
}

impl Generator {
    /// A generator without shaders, for rawbuf's own math types.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds a shader. Of two different types with one name, the first keeps it, and the next gets `_2`.
    pub fn shader(&mut self, shader: Shader) -> &mut Self {
        self.shaders.push(shader);
        self
    }

    /// Chooses the vectors and matrices of the Rust code.
    pub fn math(&mut self, math: Math) -> &mut Self {
        self.math = math;
        self
    }

    /// Stores a vertex input in `format`, and not at its full width. `input` is its name in every shader, or
    /// `Struct.name` for one generated struct.
    pub fn vertex_format(&mut self, input: impl Into<String>, format: VertexFormat) -> &mut Self {
        self.vertex_formats.insert(input.into(), format);
        self
    }

    /// Structs that derive `GpuData` or `Vertex`, the constants that size arrays, and for each shader
    /// a module with its buffers' rules and bindings. Blocks that are [unreadable](Shader::unreadable)
    /// are left out.
    pub fn rust(&self) -> Result<String, LayoutError> {
        rust::print(&self.units()?, self.math)
    }

    /// The same as a header for C11 and C++11, whose structs are padded to the shaders' offsets.
    pub fn c(&self) -> Result<String, LayoutError> {
        c::print(&self.units()?)
    }

    /// For a build script: writes the file `name` in `OUT_DIR`, as C if it ends in `.h` and else as
    /// Rust. Cargo shows the shaders' warnings, and runs the script again when one of their files changes.
    pub fn build(&self, name: impl AsRef<Path>) -> Result<PathBuf, LayoutError> {
        let io = |message: String| LayoutError::new(LayoutErrorKind::Io, message);
        let folder = env::var_os("OUT_DIR")
            .ok_or_else(|| io("OUT_DIR is not set; `build` is for build scripts".into()))?;
        let path = Path::new(&folder).join(name);
        // Cargo would take the rest of a name with a line break for another instruction.
        let one_line = |text: &str| text.replace(['\n', '\r'], " ");
        for shader in &self.shaders {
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
        let code = if path.extension().is_some_and(|extension| extension == "h") {
            self.c()
        } else {
            self.rust()
        }?;
        fs::write(&path, code)
            .map_err(|error| io(format!("cannot write {}: {error}", path.display())))?;
        Ok(path)
    }

    fn units(&self) -> Result<Vec<Unit>, LayoutError> {
        let mut planner =
            Planner::new(self.shaders.iter().map(|shader| &shader.contents), &self.vertex_formats);
        let unit = |shader: &Shader| {
            Unit::of(shader, &mut planner).map_err(|error| match shader.contents.files.first() {
                Some(path) => error.in_file(path),
                None => error,
            })
        };
        let units = self.shaders.iter().map(unit).collect::<Result<_, _>>()?;
        planner.finish().map(|()| units)
    }
}
