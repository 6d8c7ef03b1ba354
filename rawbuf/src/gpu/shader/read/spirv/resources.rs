//! A module's resources, entry points and constants.

use std::collections::HashMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::code::Code;
use super::module::{Module, string};
use super::numbers::{
    OP_TYPE_ACCELERATION_STRUCTURE, OP_TYPE_ARRAY, OP_TYPE_BOOL, OP_TYPE_FLOAT, OP_TYPE_INT,
    OP_TYPE_RUNTIME_ARRAY, OP_TYPE_STRUCT,
};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::ScalarType;
use crate::gpu::layout::tree::MAX_DEPTH;
use crate::gpu::shader::read::contents::Space;
use crate::gpu::shader::read::resources::{
    Constant, ConstantValue, EntryPoint, Image, ImageDimension, Resource, ResourceAccess,
    ResourceKind, SampleType, Stage,
};

const OP_TYPE_IMAGE: u32 = 25;
const OP_TYPE_SAMPLER: u32 = 26;
const OP_TYPE_SAMPLED_IMAGE: u32 = 27;

const SPEC_ID: u32 = 1;
const BUILT_IN: u32 = 11;
const NON_WRITABLE: u32 = 24;
const NON_READABLE: u32 = 25;
const WORKGROUP_SIZE: u32 = 25;
const LOCAL_SIZE: u32 = 17;
const LOCAL_SIZE_ID: u32 = 38;

const DIM_BUFFER: u32 = 5;
const DIM_SUBPASS_DATA: u32 = 6;

/// wgpu's name for each image format, from number 1 on.
const FORMATS: &str = "Rgba32Float Rgba16Float R32Float Rgba8Unorm Rgba8Snorm Rg32Float Rg16Float Rg11b10Ufloat R16Float Rgba16Unorm \
    Rgb10a2Unorm Rg16Unorm Rg8Unorm R16Unorm R8Unorm Rgba16Snorm Rg16Snorm Rg8Snorm R16Snorm R8Snorm Rgba32Sint Rgba16Sint Rgba8Sint \
    R32Sint Rg32Sint Rg16Sint Rg8Sint R16Sint R8Sint Rgba32Uint Rgba16Uint Rgba8Uint R32Uint Rgb10a2Uint Rg32Uint Rg16Uint Rg8Uint \
    R16Uint R8Uint R64Uint R64Sint";

fn stage(execution_model: u32) -> Stage {
    match execution_model {
        0 => Stage::Vertex,
        1 => Stage::TessellationControl,
        2 => Stage::TessellationEvaluation,
        3 => Stage::Geometry,
        4 => Stage::Fragment,
        5267 | 5364 => Stage::Task,
        5268 | 5365 => Stage::Mesh,
        5313 => Stage::RayGeneration,
        5314 => Stage::Intersection,
        5315 => Stage::AnyHit,
        5316 => Stage::ClosestHit,
        5317 => Stage::Miss,
        5318 => Stage::Callable,
        _ => Stage::Compute,
    }
}

impl Module<'_> {
    /// Returns each entry point, with the id of its function.
    pub(super) fn entry_points(&self) -> Vec<(u32, EntryPoint)> {
        let by_ids = |ids: &[u32]| {
            core::array::from_fn(|axis| {
                ids.get(axis).and_then(|id| self.constants.value(*id)).unwrap_or(0) as u32
            })
        };
        let sizes =
            HashMap::<u32, [u32; 3]>::from_iter(self.execution_modes.iter().filter_map(|mode| {
                match **mode {
                    [function, LOCAL_SIZE, x, y, z] => Some((function, [x, y, z])),
                    [function, LOCAL_SIZE_ID, ref ids @ ..] => Some((function, by_ids(ids))),
                    _ => None,
                }
            }));
        // A constant with this decoration takes the place of every entry point's own size.
        let is_size = |id: &u32| self.decoration((*id, None), BUILT_IN) == Some(WORKGROUP_SIZE);
        let shared = self
            .constants
            .composites
            .iter()
            .filter(|(id, _)| is_size(id))
            .min()
            .map(|(_, ids)| by_ids(ids));
        let entry_point = |operands: &&[u32]| {
            let [model, function, name @ ..] = operands else { return None };
            let stage = stage(*model);
            let size = shared
                .or(sizes.get(function).copied())
                .filter(|_| matches!(stage, Stage::Compute | Stage::Task | Stage::Mesh));
            Some((
                *function,
                EntryPoint { name: string(name), stage, workgroup_size: size.unwrap_or_default() },
            ))
        };
        self.entry_points.iter().filter_map(entry_point).collect()
    }

    /// Returns the resource that a variable is, if it has a binding. A buffer comes with its space.
    pub(super) fn resource(
        &self,
        [mut target, id]: [u32; 2],
        name: String,
        space: Option<Space>,
        code: &Code,
    ) -> Result<Option<Resource>, LayoutError> {
        let (Some(binding), mut count) = (self.binding(id), None::<u32>) else { return Ok(None) };
        for _ in 0..MAX_DEPTH {
            let Some((OP_TYPE_ARRAY | OP_TYPE_RUNTIME_ARRAY, [element, len @ ..])) =
                self.types.get(&target)
            else {
                break;
            };
            let len = len.first().map_or(Ok(0), |len| self.array_len(*len))?;
            (target, count) = (*element, Some(count.unwrap_or(1).saturating_mul(len as u32)));
        }
        let (kind, image) = match (space, self.types.get(&target)) {
            (Some(Space::Uniform), _) => (ResourceKind::UniformBuffer, None),
            (Some(Space::Storage), _) => (ResourceKind::StorageBuffer, None),
            (_, Some((OP_TYPE_SAMPLER, _))) => (ResourceKind::Sampler, None),
            (_, Some((OP_TYPE_ACCELERATION_STRUCTURE, _))) => {
                (ResourceKind::AccelerationStructure, None)
            }
            (_, Some((OP_TYPE_SAMPLED_IMAGE, [inner]))) => match self.image(*inner) {
                Some((ResourceKind::SampledImage, image)) => {
                    (ResourceKind::CombinedImageSampler, Some(image))
                }
                Some((kind, image)) => (kind, Some(image)),
                None => return Ok(None),
            },
            _ => match self.image(target) {
                Some((kind, image)) => (kind, Some(image)),
                None => return Ok(None),
            },
        };
        let mut resource = Resource { count, image, ..Resource::new(name, binding, kind) };
        if matches!(
            kind,
            ResourceKind::StorageBuffer
                | ResourceKind::StorageImage
                | ResourceKind::StorageTexelBuffer
        ) {
            resource.access = self.access(id, target);
        }
        match &mut resource.image {
            Some(image) if code.compared.contains(&id) => image.sample_type = SampleType::Depth,
            Some(image) => resource.filters = code.sampled.contains(&id) && !image.is_multisampled,
            None => {
                resource.compares = kind == ResourceKind::Sampler && code.compared.contains(&id)
            }
        }
        Ok(Some(resource))
    }

    /// A buffer's access is a decoration of the variable, or of every member.
    fn access(&self, variable: u32, target: u32) -> ResourceAccess {
        let members = if let Some((OP_TYPE_STRUCT, members)) = self.types.get(&target) {
            members.len() as u32
        } else {
            0
        };
        let has = |kind| {
            self.decoration((variable, None), kind).is_some()
                || members > 0
                    && (0..members)
                        .all(|member| self.decoration((target, Some(member)), kind).is_some())
        };
        match (has(NON_WRITABLE), has(NON_READABLE)) {
            (true, _) => ResourceAccess::Read,
            (false, true) => ResourceAccess::Write,
            (false, false) => ResourceAccess::ReadWrite,
        }
    }

    fn image(&self, id: u32) -> Option<(ResourceKind, Image)> {
        let &(
            OP_TYPE_IMAGE,
            &[component, dim, depth, is_arrayed, is_multisampled, sampled, format, ..],
        ) = self.types.get(&id)?
        else {
            return None;
        };
        let kind = match (dim, sampled == 2) {
            (DIM_SUBPASS_DATA, _) => ResourceKind::InputAttachment,
            (DIM_BUFFER, false) => ResourceKind::UniformTexelBuffer,
            (DIM_BUFFER, true) => ResourceKind::StorageTexelBuffer,
            (_, false) => ResourceKind::SampledImage,
            (_, true) => ResourceKind::StorageImage,
        };
        let dimension = match (dim, is_arrayed != 0) {
            (0, false) => ImageDimension::D1,
            (0, true) => ImageDimension::D1Array,
            (2, _) => ImageDimension::D3,
            (3, false) => ImageDimension::Cube,
            (3, true) => ImageDimension::CubeArray,
            (DIM_BUFFER, _) => ImageDimension::Buffer,
            (_, false) => ImageDimension::D2,
            (_, true) => ImageDimension::D2Array,
        };
        let sample_type = match self.types.get(&component) {
            _ if depth == 1 => SampleType::Depth,
            Some((OP_TYPE_INT, [_, 0])) => SampleType::Uint,
            Some((OP_TYPE_INT, _)) => SampleType::Sint,
            _ => SampleType::Float,
        };
        let format = (format as usize)
            .checked_sub(1)
            .and_then(|index| FORMATS.split_whitespace().nth(index))
            .map(String::from);
        Some((
            kind,
            Image { dimension, sample_type, is_multisampled: is_multisampled != 0, format },
        ))
    }

    /// Returns the specialization constants, and the others that have a name.
    pub(super) fn named_constants(&self) -> Vec<Constant> {
        let constant = |&(id, ty, words): &(u32, u32, &[u32])| {
            let number = self.decoration((id, None), SPEC_ID);
            let name = self.name((id, None)).or(number.map(|number| format!("_{number}")))?;
            let bits = self.constants.value(id);
            let (scalar, value) = match (*self.types.get(&ty)?, words) {
                ((OP_TYPE_BOOL, _), _) => (ScalarType::Bool, ConstantValue::Bool(bits? != 0)),
                ((OP_TYPE_INT, [_, 0]), _) => {
                    (self.scalar(ty).ok()?, ConstantValue::Integer(bits?))
                }
                ((OP_TYPE_INT, _), _) => {
                    (self.scalar(ty).ok()?, ConstantValue::Integer(self.constants.signed(id)?))
                }
                ((OP_TYPE_FLOAT, [16]), [bits]) => (
                    ScalarType::F16,
                    ConstantValue::of_f32(crate::convert::floats::from_half(*bits as u16)),
                ),
                ((OP_TYPE_FLOAT, [32]), [bits]) => {
                    (ScalarType::F32, ConstantValue::of_f32(f32::from_bits(*bits)))
                }
                ((OP_TYPE_FLOAT, [64]), [low, high]) => (
                    ScalarType::F64,
                    ConstantValue::Float(f64::from_bits(u64::from(*high) << 32 | u64::from(*low))),
                ),
                _ => return None,
            };
            Some(Constant {
                name,
                scalar,
                values: Vec::from([value]),
                is_override: number.is_some(),
                id: number,
            })
        };
        self.constants.literals.iter().filter_map(constant).collect()
    }
}
