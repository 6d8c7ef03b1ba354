//! The buffer layouts that a shader declares.

mod inputs;
mod load;
#[cfg(feature = "spirv")]
mod spirv;
#[cfg(feature = "wgsl")]
mod wgsl;
mod wrappers;

use std::collections::BTreeMap;
use std::format;
use std::path::{Path, PathBuf};
use std::string::{String, ToString};
use std::vec::Vec;

pub(super) use inputs::{Input, VertexStage};
pub use load::ShaderLoader;

use super::layout::unknown_name;
use super::vertex::Number;
use super::{Layout, LayoutError, LayoutErrorKind};

const MAX_FILE: usize = 64 << 20;
const SPIRV_MAGIC: u32 = 0x0723_0203;

/// The blocks, structs and vertex inputs of a shader. Needs the feature `wgsl` or `spirv`.
///
/// ```
/// # #[cfg(feature = "wgsl")] {
/// use rawbuf::gpu::{Shader, Vector, WgslUniform};
///
/// let shader = Shader::from_wgsl("@group(0) @binding(0) var<uniform> tint: vec4f;")?;
/// let tint = &shader.block("tint")?.layout;
/// tint.check::<WgslUniform, Vector<f32, 4>>()?;
/// assert!(tint.check::<WgslUniform, Vector<f32, 3>>().is_err());
/// # }
/// # Ok::<(), rawbuf::gpu::LayoutError>(())
/// ```
#[derive(Clone, Debug)]
pub struct Shader {
    pub(super) contents: Contents,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Contents {
    pub blocks: Vec<Block>,
    /// The name of each block that could not be read, and the reason.
    pub unreadable: Vec<(String, LayoutError)>,
    /// Every struct that has a layout, whether or not a block uses it.
    pub structs: Vec<Layout>,
    pub vertex_stages: Vec<VertexStage>,
    /// The named constants that size an array.
    pub lengths: Vec<(String, u32)>,
    pub warnings: Vec<String>,
    /// The shader's own file, and then the files and folders that its imports came from.
    pub files: Vec<PathBuf>,
    /// For a block that Slang renamed, its name in the source.
    pub compiled_names: BTreeMap<String, String>,
    pub is_wgsl: bool,
    pub has_entry_points: bool,
}

/// One buffer of a [`Shader`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// The variable's name or, if it has none, its type's.
    pub name: String,
    /// What kind of buffer it is.
    pub space: Space,
    /// Its group or descriptor set, and its binding. A buffer in a descriptor heap has none.
    pub binding: Option<(u32, u32)>,
    /// Its layout.
    pub layout: Layout,
}

/// The kind of a [`Block`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Space {
    /// A uniform or constant buffer.
    Uniform,
    /// A storage buffer.
    Storage,
    /// Push constants, or WGSL's immediates.
    PushConstant,
    /// The data of a record in a ray-tracing shader binding table.
    ShaderRecord,
    /// What a buffer address points at.
    Address,
}

fn syntax(message: impl ToString) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Syntax, message)
}

impl Shader {
    /// Reads a file of at most 64 MiB: SPIR-V if it starts like it, and WGSL otherwise. An error
    /// starts with the path and, for WGSL, the line and column. For imports from other folders, or
    /// conditions, use a [`ShaderLoader`].
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LayoutError> {
        ShaderLoader::new().load(path)
    }

    /// Reads up to 2 MiB of WGSL, which must be valid. An error in it starts with `line:column`.
    #[cfg(feature = "wgsl")]
    pub fn from_wgsl(source: &str) -> Result<Self, LayoutError> {
        Self::new(wgsl::on_large_stack(|| wgsl::read(&wgsl::normalize(source)))?)
    }

    /// Reads a SPIR-V module, in either byte order. Offsets and strides are its own decorations.
    #[cfg(feature = "spirv")]
    pub fn from_spirv(bytes: &[u8]) -> Result<Self, LayoutError> {
        LayoutError::within("bytes", bytes.len(), MAX_FILE)?;
        Self::new(spirv::read(bytes)?)
    }

    fn new(contents: Contents) -> Result<Self, LayoutError> {
        match contents.unreadable.first() {
            Some((_, error)) if contents.blocks.is_empty() => Err(error.clone()),
            _ => Ok(Self { contents }),
        }
    }

    /// Every block that could be read: the variables in the shader's order, and then what it reaches
    /// by address or through a descriptor heap.
    pub fn blocks(&self) -> &[Block] {
        &self.contents.blocks
    }

    /// For each block that could not be read, the reason. If no block could, loading fails.
    pub fn unreadable(&self) -> impl Iterator<Item = &LayoutError> {
        self.contents.unreadable.iter().map(|(_, error)| error)
    }

    /// Where compilers disagree about the shader, such as an offset that naga and the WGSL
    /// specification give differently.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.contents.warnings.iter().map(String::as_str)
    }

    /// The block with this variable name or, failing that, this type name.
    pub fn block(&self, name: &str) -> Result<&Block, LayoutError> {
        let Contents { blocks, unreadable, .. } = &self.contents;
        let is_named = |layout: &Layout| layout.to_string() == name;
        let mut found = blocks.iter().find(|block| block.name == name);
        if let (None, Some((_, error))) = (found, unreadable.iter().find(|block| block.0 == name)) {
            return Err(error.clone());
        }
        found = found.or_else(|| blocks.iter().find(|block| is_named(&block.layout)));
        // These are the names as Slang or DXC wrote them.
        found = found.or_else(|| {
            blocks.iter().find(|block| block.layout.as_compiled().is_some_and(is_named))
        });
        found = found.or_else(|| {
            blocks.iter().find(|block| self.contents.compiled_names.get(name) == Some(&block.name))
        });
        found.ok_or_else(|| {
            unknown_name("the shader", "block", name, blocks.iter().map(|block| &*block.name))
        })
    }

    /// The layout of the struct with this name, whether or not a block uses it. SPIR-V has a struct's
    /// offsets only if a block does, and may have several layouts of one; this gives the first.
    pub fn struct_layout(&self, name: &str) -> Result<&Layout, LayoutError> {
        let names: Vec<String> = self.contents.structs.iter().map(Layout::to_string).collect();
        match names.iter().position(|known| known == name) {
            Some(index) => Ok(&self.contents.structs[index]),
            None => Err(unknown_name(
                "the shader",
                "struct that a buffer can hold named",
                name,
                names.iter().map(String::as_str),
            )),
        }
    }

    /// The shader's own file, and then the files and folders that its imports came from. A shader that
    /// was not loaded from a file has none.
    pub fn files(&self) -> &[PathBuf] {
        &self.contents.files
    }
}

impl Contents {
    fn add_block(
        &mut self,
        name: String,
        space: Space,
        binding: Option<(u32, u32)>,
        layout: Result<Layout, LayoutError>,
    ) {
        match layout {
            Ok(layout) => self.blocks.push(Block { name, space, binding, layout }),
            Err(error) => self.unreadable.push((name, error)),
        }
    }
}

impl Number {
    pub(super) fn of_bits(self, bits: u32) -> Result<super::ScalarType, LayoutError> {
        use super::ScalarType::*;
        Ok(match (self, bits) {
            (Self::Float, 16) => F16,
            (Self::Float, 32) => F32,
            (Self::Float, 64) => F64,
            (Self::Signed, 8) => I8,
            (Self::Signed, 16) => I16,
            (Self::Signed, 32) => I32,
            (Self::Signed, 64) => I64,
            (Self::Unsigned, 8) => U8,
            (Self::Unsigned, 16) => U16,
            (Self::Unsigned, 32) => U32,
            (Self::Unsigned, 64) => U64,
            _ => return Err(syntax(format!("it holds a {bits}-bit number of an unknown kind"))),
        })
    }
}
