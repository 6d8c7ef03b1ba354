//! What a reader finds in a shader.

use std::format;
use std::path::PathBuf;
use std::string::{String, ToString};
use std::vec::Vec;

use super::resources::{Constant, EntryPoint, PushConstants, Resource, Stage};
use crate::gpu::encode::vertex_format::Number;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::layout::tree::{Layout, LayoutKind};

pub(super) const MAX_FILE: usize = 64 << 20;

pub(super) const SPIRV_MAGIC: u32 = 0x0723_0203;

#[derive(Clone, Debug, Default)]
pub(crate) struct Contents {
    pub blocks: Vec<Block>,
    /// The name of each block that could not be read, and the reason.
    pub unreadable: Vec<(String, LayoutError)>,
    /// Every struct that has a layout, whether or not a block uses it.
    pub structs: Vec<Layout>,
    pub resources: Vec<Resource>,
    pub push_constants: Vec<PushConstants>,
    pub entry_points: Vec<EntryPoint>,
    pub constants: Vec<Constant>,
    pub vertex_stages: Vec<VertexStage>,
    /// The named constants that size an array.
    pub lengths: Vec<(String, u32)>,
    pub warnings: Vec<String>,
    /// The shader's own file, and then the files and folders that its imports came from.
    pub files: Vec<PathBuf>,
    pub is_wgsl: bool,
}

/// One buffer of a [`Shader`](crate::gpu::Shader).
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

pub(super) fn syntax(message: impl ToString) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Syntax, message)
}

impl Contents {
    pub(super) fn add_block(
        &mut self,
        name: String,
        space: Space,
        binding: Option<(u32, u32)>,
        stages: Vec<Stage>,
        layout: Result<Layout, LayoutError>,
    ) {
        if let (Space::PushConstant, Ok(layout)) = (space, &layout) {
            let start = match layout.kind() {
                LayoutKind::Struct { members, .. } => {
                    members.first().map_or(0, |first| first.offset)
                }
                _ => 0,
            };
            let range = start as u32 / 4 * 4..layout.size().next_multiple_of(4) as u32;
            self.push_constants.push(PushConstants { name: name.clone(), range, stages });
        }
        match layout {
            Ok(layout) => self.blocks.push(Block { name, space, binding, layout }),
            Err(error) => self.unreadable.push((name, error)),
        }
    }
}

impl Number {
    pub(crate) fn of_bits(
        self,
        bits: u32,
    ) -> Result<crate::gpu::layout::rules::ScalarType, LayoutError> {
        use crate::gpu::layout::rules::ScalarType::*;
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

#[derive(Clone, Debug)]
pub(crate) struct VertexStage {
    pub name: String,
    pub inputs: Vec<Input>,
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    /// The struct that has it as a member, if it is not a parameter of its own.
    pub owner: Option<String>,
    pub location: u32,
    pub number: Number,
    /// Whether its numbers have 64 bits.
    pub is_wide: bool,
    /// The components of each column, and how many of a location's come before them.
    pub len: usize,
    pub skipped: usize,
    /// Its columns: more than one for a matrix or an array.
    pub count: u32,
}

impl Input {
    /// The locations that each column takes.
    pub(crate) fn step(&self) -> u32 {
        if self.is_wide && self.len > 2 { 2 } else { 1 }
    }

    /// The location of each column.
    pub(crate) fn locations(&self) -> impl Iterator<Item = u32> {
        (0..self.count).map(|column| self.location.saturating_add(column * self.step()))
    }
}
