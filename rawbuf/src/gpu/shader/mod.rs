//! The buffer layouts that a shader declares.

#[cfg(feature = "spirv")]
mod spirv;
#[cfg(feature = "wgsl")]
mod wgsl;
#[cfg(feature = "wgsl")]
mod wgsl_limits;

use std::format;
use std::io::Read;
use std::path::Path;
use std::string::{String, ToString};
use std::vec::Vec;

use super::layout::unknown_name;
use super::{Layout, LayoutError, LayoutErrorKind};

const MAX_FILE: usize = 64 << 20;
const SPIRV_MAGIC: u32 = 0x0723_0203;

/// The uniform, storage and push-constant blocks of a shader. Needs the feature `wgsl` or `spirv`.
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
    blocks: Vec<Block>,
}

/// One buffer of a [`Shader`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Block {
    /// The variable's name or, if it has none, its type's.
    pub name: String,
    /// What kind of buffer it is.
    pub space: Space,
    /// Its group or descriptor set, and its binding.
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
}

fn syntax(message: impl ToString) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Syntax, message)
}

impl Shader {
    /// Reads a file of at most 64 MiB: SPIR-V if it starts like it, and WGSL otherwise. An error
    /// starts with the path and, for WGSL, the line and column.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, LayoutError> {
        let path = path.as_ref();
        let mut bytes = Vec::new();
        let read = std::fs::File::open(path)
            .and_then(|file| file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes));
        let shader = read
            .map_err(|error| {
                LayoutError::new(LayoutErrorKind::Io, format!("cannot read it: {error}"))
            })
            .and_then(|_| Self::from_file(path, &bytes));
        shader.map_err(|error| {
            let has_line =
                error.to_string().starts_with(|character: char| character.is_ascii_digit());
            error.prefixed(format_args!("{}:{}", path.display(), if has_line { "" } else { " " }))
        })
    }

    fn from_file(path: &Path, bytes: &[u8]) -> Result<Self, LayoutError> {
        LayoutError::within("bytes", bytes.len(), MAX_FILE)?;
        let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
        if extension == "spv"
            || [SPIRV_MAGIC.to_le_bytes(), SPIRV_MAGIC.to_be_bytes()]
                .iter()
                .any(|magic| bytes.starts_with(magic))
        {
            #[cfg(feature = "spirv")]
            return Self::from_spirv(bytes);
            #[cfg(not(feature = "spirv"))]
            return Err(syntax("it is SPIR-V, which needs rawbuf's feature `spirv`"));
        }
        if ["glsl", "vert", "frag", "comp", "geom", "tesc", "tese", "hlsl", "slang", "metal"]
            .contains(&&*extension)
        {
            return Err(syntax("only WGSL and SPIR-V can be read; compile it to SPIR-V first"));
        }
        #[cfg(feature = "wgsl")]
        return Self::from_wgsl(&wgsl::decode(bytes)?);
        #[cfg(not(feature = "wgsl"))]
        return Err(syntax("it is not SPIR-V, and WGSL needs rawbuf's feature `wgsl`"));
    }

    /// Reads up to 2 MiB of WGSL, which must be valid. An error in it starts with `line:column`.
    #[cfg(feature = "wgsl")]
    pub fn from_wgsl(source: &str) -> Result<Self, LayoutError> {
        wgsl::blocks(source).map(|blocks| Self { blocks })
    }

    /// Reads a SPIR-V module, in either byte order. Offsets and strides are its own decorations.
    #[cfg(feature = "spirv")]
    pub fn from_spirv(bytes: &[u8]) -> Result<Self, LayoutError> {
        LayoutError::within("bytes", bytes.len(), MAX_FILE)?;
        spirv::blocks(bytes).map(|blocks| Self { blocks })
    }

    /// Every block, in the shader's order.
    pub fn blocks(&self) -> &[Block] {
        &self.blocks
    }

    /// The block with this variable name or, failing that, this type name.
    pub fn block(&self, name: &str) -> Result<&Block, LayoutError> {
        let named = self.blocks.iter().find(|block| block.name == name);
        let found =
            named.or_else(|| self.blocks.iter().find(|block| block.layout.to_string() == name));
        found.ok_or_else(|| {
            unknown_name("the shader", "block", name, self.blocks.iter().map(|block| &*block.name))
        })
    }
}

#[derive(Clone, Copy, Debug)]
enum Number {
    Float,
    Signed,
    Unsigned,
}

impl Number {
    fn of_bits(self, bits: u32) -> Result<super::ScalarType, LayoutError> {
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
