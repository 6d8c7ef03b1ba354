//! All that a shader declares.

use std::path::PathBuf;
use std::string::{String, ToString};
use std::vec::Vec;

use super::contents::{Block, Contents};
use super::resources::{Constant, EntryPoint, PushConstants, Resource};
#[cfg(feature = "spirv")]
use super::spirv;
#[cfg(feature = "wgsl")]
use super::wgsl;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::path::unknown_name;
use crate::gpu::layout::tree::Layout;

/// The interface of a shader: its blocks, resources, entry points, constants and vertex inputs. Needs the feature `wgsl` or `spirv`.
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
    pub(crate) contents: Contents,
}

impl Shader {
    /// Reads up to 2 MiB of WGSL, which must be valid. An error in it starts with `line:column`.
    #[cfg(feature = "wgsl")]
    pub fn from_wgsl(source: &str) -> Result<Self, LayoutError> {
        Self::new(wgsl::parse::on_large_stack(|| {
            wgsl::dialect::read(&wgsl::parse::normalize(source))
        })?)
    }

    /// Reads a SPIR-V module, in either byte order. Offsets and strides are its own decorations.
    #[cfg(feature = "spirv")]
    pub fn from_spirv(bytes: &[u8]) -> Result<Self, LayoutError> {
        Self::new(spirv::blocks::read(bytes, None)?)
    }

    pub(super) fn new(mut contents: Contents) -> Result<Self, LayoutError> {
        contents.resources.sort_by_key(|resource| (resource.group, resource.binding));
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

    /// Every buffer, texture, sampler and other resource that has a binding, by group and binding.
    pub fn resources(&self) -> &[Resource] {
        &self.contents.resources
    }

    /// The range of each block of push constants.
    pub fn push_constants(&self) -> &[PushConstants] {
        &self.contents.push_constants
    }

    /// The entry points, in the shader's order.
    pub fn entry_points(&self) -> &[EntryPoint] {
        &self.contents.entry_points
    }

    /// The overrides or specialization constants, and the constants that the shader's own file declares.
    pub fn constants(&self) -> &[Constant] {
        &self.contents.constants
    }

    /// For each block that could not be read, the reason. If no block could, loading fails.
    pub fn unreadable(&self) -> impl Iterator<Item = &LayoutError> {
        self.contents.unreadable.iter().map(|(_, error)| error)
    }

    /// What was left unchecked, such as code that uses an extension which naga does not know.
    pub fn warnings(&self) -> impl Iterator<Item = &str> {
        self.contents.warnings.iter().map(String::as_str)
    }

    /// The block with this variable name or, failing that, this type name.
    pub fn block(&self, name: &str) -> Result<&Block, LayoutError> {
        let Contents { blocks, unreadable, .. } = &self.contents;
        let mut found = blocks.iter().find(|block| block.name == name);
        if let (None, Some((_, error))) = (found, unreadable.iter().find(|block| block.0 == name)) {
            return Err(error.clone());
        }
        found = found.or_else(|| blocks.iter().find(|block| block.layout.to_string() == name));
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

/// Reads a module that is already composed. Without its source, no constant is known to size an array, and
/// its offsets are naga's.
#[cfg(feature = "naga-31")]
impl TryFrom<&naga::Module> for Shader {
    type Error = LayoutError;

    fn try_from(module: &naga::Module) -> Result<Self, LayoutError> {
        Self::new(super::wgsl::naga_31::from_naga::read(module, None))
    }
}

/// Reads a module that is already composed, as by naga_oil 0.23.
#[cfg(feature = "naga-30")]
impl TryFrom<&::naga_30::Module> for Shader {
    type Error = LayoutError;

    fn try_from(module: &::naga_30::Module) -> Result<Self, LayoutError> {
        Self::new(super::wgsl::naga_30::from_naga::read(module, None))
    }
}
