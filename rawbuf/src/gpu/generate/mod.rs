//! Rust and C types from shaders.
//!
//! `fit` finds a rule that gives each block its shader's offsets, and lays it out again by that rule.
//! `rust` and `c` print those layouts, so both languages write the same bytes.

mod c;
mod fit;
mod names;
mod rust;

use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;
use std::{env, format, fs, println};

use super::shader::{Input, VertexStage};
use super::{Layout, LayoutError, LayoutErrorKind, LayoutKind, Shader, Space};
use fit::Fitter;

/// The most bytes of generated code.
const MAX_OUTPUT: usize = 256 << 20;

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
}

/// Whose vectors and matrices generated Rust uses. A type that the library lacks is rawbuf's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Math {
    /// [`Vector`](super::Vector) and [`Matrix`](super::Matrix).
    #[default]
    Rawbuf,
    /// Needs the feature `glam` or `glam-0-33`.
    Glam,
    /// Needs the feature `mint`.
    Mint,
    /// Needs the feature `nalgebra`.
    Nalgebra,
}

/// What is written for one shader.
struct Unit {
    /// An identifier, from the name of the file.
    name: String,
    buffers: Vec<Buffer>,
    /// Structs that no buffer uses.
    structs: Vec<Layout>,
    vertices: Vec<(String, Vec<Input>)>,
    lengths: Vec<(String, u32)>,
}

struct Buffer {
    name: String,
    binding: Option<(u32, u32)>,
    /// Made by a rule, and with names that are identifiers.
    layout: Layout,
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
        let unit = |shader: &Shader| {
            Unit::of(shader).map_err(|error| match shader.contents.files.first() {
                Some(path) => error.prefixed(format_args!("{}: ", path.display())),
                None => error,
            })
        };
        self.shaders.iter().map(unit).collect()
    }
}

impl Unit {
    fn of(Shader { contents: shader }: &Shader) -> Result<Self, LayoutError> {
        let mut fitter = Fitter::new(shader.is_wgsl);
        let identifier = |name: &str| names::identifier(name, shader.is_wgsl);
        // `water.frag.spv` is `water_frag`.
        let stem = shader
            .files
            .first()
            .and_then(|path| path.file_stem())
            .map(|stem| stem.to_string_lossy());
        let name =
            names::snake_case(&names::identifier(stem.as_deref().unwrap_or("shader"), false));
        let mut buffers = Vec::new();
        for block in shader.blocks.iter().filter(|block| fit::has_data(&block.layout)) {
            let layout = fitter
                .block(&block.layout, block.space)
                .map_err(|error| error.prefixed(format_args!("`{}`: ", block.name)))?;
            buffers.push(Buffer { name: identifier(&block.name), binding: block.binding, layout });
        }
        // A module without entry points is there for its types. In any other, the rest are the code's own.
        let mut structs = Vec::new();
        for layout in shader.structs.iter().filter(|_| shader.is_wgsl && !shader.has_entry_points) {
            structs.extend(fitter.block(layout, Space::Storage));
        }
        let mut vertices: Vec<(String, Vec<Input>)> = Vec::new();
        for VertexStage { name: entry_point, inputs } in &shader.vertex_stages {
            let own = names::camel_case(&identifier(if entry_point == "main" {
                &name
            } else {
                entry_point
            })) + "Input";
            let owner = |input: &Input| input.owner.as_deref().map_or(own.clone(), identifier);
            let mut inputs: Vec<Input> = inputs
                .iter()
                .map(|input| Input { name: identifier(&input.name), ..input.clone() })
                .collect();
            inputs.sort_by_cached_key(owner);
            vertices.extend(
                inputs
                    .chunk_by(|left, right| left.owner == right.owner)
                    .map(|group| (owner(&group[0]), group.into())),
            );
        }
        let lengths =
            shader.lengths.iter().map(|(name, value)| (identifier(name), *value)).collect();
        Ok(Self { name, buffers, structs, vertices, lengths })
    }
}

/// Returns the name and the members of a struct, or nothing for any other type.
fn parts(layout: &Layout) -> (&str, &[super::Member]) {
    match layout.kind() {
        LayoutKind::Struct { name, members } => (name, members),
        _ => ("", &[]),
    }
}

fn within_limit(code: &str) -> Result<(), LayoutError> {
    LayoutError::within("bytes of code", code.len(), MAX_OUTPUT)
        .map_err(|error| error.prefixed("the output is too long: "))
}
