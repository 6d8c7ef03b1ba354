//! What is written for one shader, in any language.

use std::string::String;
use std::vec::Vec;

use super::fit::Fitter;
use super::vertices::{Planner, VertexStruct};
use super::{fit, names};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::tree::{Layout, LayoutKind};
use crate::gpu::shader::read::contents::Space;
use crate::gpu::shader::read::interface::Shader;

/// The most bytes of generated code.
const MAX_OUTPUT: usize = 256 << 20;

/// Whose vectors and matrices generated Rust uses. A type that the library lacks is rawbuf's own.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Math {
    /// [`Vector`](crate::gpu::Vector) and [`Matrix`](crate::gpu::Matrix).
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
pub(super) struct Unit {
    /// An identifier, from the name of the file.
    pub(super) name: String,
    pub(super) buffers: Vec<Buffer>,
    /// Structs that no buffer uses.
    pub(super) structs: Vec<Layout>,
    pub(super) vertices: Vec<VertexStruct>,
    pub(super) lengths: Vec<(String, u32)>,
}

pub(super) struct Buffer {
    pub(super) name: String,
    pub(super) binding: Option<(u32, u32)>,
    /// Made by a rule, and with names that are identifiers.
    pub(super) layout: Layout,
}

impl Unit {
    pub(super) fn of(
        Shader { contents: shader }: &Shader,
        planner: &mut Planner<'_>,
    ) -> Result<Self, LayoutError> {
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
        let vertices = planner.structs(shader, &name)?;
        let lengths =
            shader.lengths.iter().map(|(name, value)| (identifier(name), *value)).collect();
        Ok(Self { name, buffers, structs, vertices, lengths })
    }
}

/// Returns the name and the members of a struct, or nothing for any other type.
pub(super) fn parts(layout: &Layout) -> (&str, &[crate::gpu::layout::tree::Member]) {
    match layout.kind() {
        LayoutKind::Struct { name, members } => (name, members),
        _ => ("", &[]),
    }
}

pub(super) fn within_limit(code: &str) -> Result<(), LayoutError> {
    LayoutError::within("bytes of code", code.len(), MAX_OUTPUT)
        .map_err(|error| error.prefixed("the output is too long: "))
}
