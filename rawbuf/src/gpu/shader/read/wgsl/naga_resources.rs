//! A naga module's resources, entry points and constants. This file serves each version of naga.

use std::format;
use std::string::String;
use std::vec::Vec;

use super::code::Code;
use super::naga::{
    self, AddressSpace, ArraySize, Binding, Expression, GlobalVariable, Handle, ImageClass,
    Literal, Module, ScalarKind, ShaderStage, StorageAccess, Type, TypeInner,
};
use super::types::{name_of, number};
use crate::gpu::layout::rules::ScalarType;
use crate::gpu::shader::read::contents::{Input, VertexStage};
use crate::gpu::shader::read::resources::{
    Constant, ConstantValue, EntryPoint, Image, ImageDimension, Resource, ResourceAccess,
    ResourceKind, SampleType, Stage,
};
use crate::gpu::shader::read::wgsl::source::{VALUE_PROBE, is_own};

fn access(access: StorageAccess) -> ResourceAccess {
    match (access.contains(StorageAccess::LOAD), access.contains(StorageAccess::STORE)) {
        (_, false) => ResourceAccess::Read,
        (false, true) => ResourceAccess::Write,
        (true, true) => ResourceAccess::ReadWrite,
    }
}

/// Returns the resource that a variable is, if it has a binding.
pub(super) fn resource(
    module: &Module,
    index: u32,
    variable: &GlobalVariable,
    code: &Code<'_>,
) -> Option<Resource> {
    let binding = variable.binding.as_ref()?;
    let (inner, count) = match module.types[variable.ty].inner {
        TypeInner::BindingArray { base, size: ArraySize::Constant(len) } => {
            (&module.types[base].inner, Some(len.get()))
        }
        TypeInner::BindingArray { base, .. } => (&module.types[base].inner, Some(0)),
        ref inner => (inner, None),
    };
    let of = |kind| Resource {
        count,
        ..Resource::new(name_of(&variable.name), (binding.group, binding.binding), kind)
    };
    Some(match (variable.space, inner) {
        (AddressSpace::Uniform, _) => of(ResourceKind::UniformBuffer),
        (AddressSpace::Storage { access: allowed }, _) => {
            Resource { access: access(allowed), ..of(ResourceKind::StorageBuffer) }
        }
        (_, &TypeInner::Sampler { comparison }) => Resource {
            compares: comparison,
            filters: !code.unfiltered.contains(&index),
            ..of(ResourceKind::Sampler)
        },
        (_, &TypeInner::AccelerationStructure { vertex_return }) => {
            Resource { returns_vertices: vertex_return, ..of(ResourceKind::AccelerationStructure) }
        }
        (_, &TypeInner::Image { dim, arrayed, class }) => {
            let image = image(dim, arrayed, class);
            let filters = code.sampled.contains(&index) && !image.is_multisampled;
            let resource =
                Resource { filters, image: Some(image), ..of(ResourceKind::SampledImage) };
            match class {
                ImageClass::Storage { access: allowed, .. } => {
                    let access = if allowed.contains(StorageAccess::ATOMIC) {
                        ResourceAccess::Atomic
                    } else {
                        access(allowed)
                    };
                    Resource { kind: ResourceKind::StorageImage, access, ..resource }
                }
                _ => resource,
            }
        }
        _ => return None,
    })
}

fn image(dim: naga::ImageDimension, is_arrayed: bool, class: ImageClass) -> Image {
    let dimension = match (dim, is_arrayed) {
        _ if class == ImageClass::External => ImageDimension::External,
        (naga::ImageDimension::D1, false) => ImageDimension::D1,
        (naga::ImageDimension::D1, true) => ImageDimension::D1Array,
        (naga::ImageDimension::D2, false) => ImageDimension::D2,
        (naga::ImageDimension::D2, true) => ImageDimension::D2Array,
        (naga::ImageDimension::D3, _) => ImageDimension::D3,
        (naga::ImageDimension::Cube, false) => ImageDimension::Cube,
        (naga::ImageDimension::Cube, true) => ImageDimension::CubeArray,
    };
    let of_kind = |kind| match kind {
        ScalarKind::Sint => SampleType::Sint,
        ScalarKind::Uint => SampleType::Uint,
        _ => SampleType::Float,
    };
    let (sample_type, is_multisampled, format) = match class {
        ImageClass::Sampled { kind, multi } => (of_kind(kind), multi, None),
        ImageClass::Depth { multi } => (SampleType::Depth, multi, None),
        ImageClass::External => (SampleType::Float, false, None),
        ImageClass::Storage { format, .. } => {
            (of_kind(naga::Scalar::from(format).kind), false, Some(format!("{format:?}")))
        }
    };
    Image { dimension, sample_type, is_multisampled, format }
}

pub(super) fn entry_point(module: &Module, entry_point: &naga::EntryPoint) -> EntryPoint {
    let stage = match entry_point.stage {
        ShaderStage::Vertex => Stage::Vertex,
        ShaderStage::Fragment => Stage::Fragment,
        ShaderStage::Compute => Stage::Compute,
        ShaderStage::Task => Stage::Task,
        ShaderStage::Mesh => Stage::Mesh,
        ShaderStage::RayGeneration => Stage::RayGeneration,
        ShaderStage::Miss => Stage::Miss,
        ShaderStage::AnyHit => Stage::AnyHit,
        ShaderStage::ClosestHit => Stage::ClosestHit,
    };
    let overrides = entry_point.workgroup_size_overrides.unwrap_or_default();
    let workgroup_size = core::array::from_fn(|axis| {
        match overrides[axis].map(|size| values(module, size)).as_deref() {
            None => entry_point.workgroup_size[axis],
            Some([ConstantValue::Integer(size)]) => *size as u32,
            Some(_) => 0,
        }
    });
    EntryPoint { name: entry_point.name.clone(), stage, workgroup_size }
}

/// Returns the components of a scalar or a vector, with overrides at their defaults. There are none if it has to be computed.
fn values(module: &Module, expression: Handle<Expression>) -> Vec<ConstantValue> {
    match module.global_expressions[expression] {
        Expression::Literal(literal) => Vec::from([match literal {
            Literal::Bool(value) => ConstantValue::Bool(value),
            Literal::F16(value) => ConstantValue::of_f32(value.into()),
            Literal::F32(value) => ConstantValue::of_f32(value),
            Literal::F64(value) | Literal::AbstractFloat(value) => ConstantValue::Float(value),
            Literal::U16(value) => ConstantValue::Integer(value.into()),
            Literal::I16(value) => ConstantValue::Integer(value.into()),
            Literal::U32(value) => ConstantValue::Integer(value.into()),
            Literal::I32(value) => ConstantValue::Integer(value.into()),
            Literal::U64(value) => ConstantValue::Integer(value.into()),
            Literal::I64(value) | Literal::AbstractInt(value) => {
                ConstantValue::Integer(value.into())
            }
        }]),
        Expression::ZeroValue(ty) => numeric(module, ty).map_or(Vec::new(), |(scalar, len)| {
            let zero = match scalar {
                ScalarType::Bool => ConstantValue::Bool(false),
                ScalarType::F16 | ScalarType::F32 | ScalarType::F64 => ConstantValue::Float(0.0),
                _ => ConstantValue::Integer(0),
            };
            [zero].repeat(len)
        }),
        Expression::Splat { size, value } => values(module, value).repeat(size as usize),
        Expression::Compose { ref components, .. } => {
            components.iter().flat_map(|component| values(module, *component)).collect()
        }
        Expression::Constant(constant) => values(module, module.constants[constant].init),
        Expression::Override(other) => {
            module.overrides[other].init.map_or(Vec::new(), |init| values(module, init))
        }
        _ => Vec::new(),
    }
}

/// Returns the type and the number of components of a scalar or a vector.
fn numeric(module: &Module, ty: Handle<Type>) -> Option<(ScalarType, usize)> {
    let (scalar, len) = match module.types[ty].inner {
        TypeInner::Scalar(scalar) => (scalar, 1),
        TypeInner::Vector { size, scalar } => (scalar, size as usize),
        _ => return None,
    };
    match number(scalar) {
        Some(number) => Some((number.of_bits(8 * u32::from(scalar.width)).ok()?, len)),
        None => (scalar.kind == ScalarKind::Bool).then_some((ScalarType::Bool, len)),
    }
}

/// Returns the overrides, and the root's own constants. naga forgets one without a type, which a probe then shows.
pub(super) fn constants(module: &Module) -> Vec<Constant> {
    let constant = |name: String, ty, init: Option<_>| {
        let (scalar, len) = numeric(module, ty)?;
        let values = init
            .map(|init| values(module, init))
            .filter(|values| values.len() == len)
            .unwrap_or_default();
        Some(Constant { name, scalar, values, is_override: false, id: None })
    };
    let overrides =
        module.overrides.iter().filter(|(_, it)| it.name.is_some()).filter_map(|(_, it)| {
            Some(Constant {
                is_override: true,
                id: it.id.map(u32::from),
                ..constant(name_of(&it.name), it.ty, it.init)?
            })
        });
    let typed = module.constants.iter().filter_map(|(_, it)| {
        Some((it.name.as_deref().filter(|name| is_own(name))?, it.ty, it.init))
    });
    let probed = module.global_variables.iter().filter_map(|(_, it)| {
        Some((it.name.as_deref()?.strip_prefix(VALUE_PROBE)?, it.ty, it.init?))
    });
    let mut own = Vec::from_iter(
        typed.chain(probed).filter_map(|(name, ty, init)| constant(name.into(), ty, Some(init))),
    );
    own.retain(|constant| !constant.values.is_empty());
    own.sort_by(|left, right| left.name.cmp(&right.name));
    own.dedup_by(|left, right| left.name == right.name);
    overrides.chain(own).collect()
}

pub(super) fn vertex_stages(module: &Module) -> Vec<VertexStage> {
    let input = |name: &Option<String>,
                 ty: Handle<Type>,
                 binding: &Option<Binding>,
                 owner: Option<String>| {
        let &Some(Binding::Location { location, .. }) = binding else { return None };
        let (scalar, len) = match module.types[ty].inner {
            TypeInner::Scalar(scalar) => (scalar, 1),
            TypeInner::Vector { size, scalar } => (scalar, size as usize),
            _ => return None,
        };
        let number = number(scalar)?;
        Some(Input {
            name: name_of(name),
            owner,
            location,
            number,
            is_wide: scalar.width == 8,
            len,
            skipped: 0,
            count: 1,
        })
    };
    let mut stages = Vec::new();
    for entry_point in
        module.entry_points.iter().filter(|entry_point| entry_point.stage == ShaderStage::Vertex)
    {
        let mut inputs = Vec::new();
        for argument in &entry_point.function.arguments {
            inputs.extend(input(&argument.name, argument.ty, &argument.binding, None));
            if let Type { name, inner: TypeInner::Struct { members, .. } } =
                &module.types[argument.ty]
            {
                inputs.extend(
                    members
                        .iter()
                        .filter_map(|it| input(&it.name, it.ty, &it.binding, Some(name_of(name)))),
                );
            }
        }
        stages.push(VertexStage { name: entry_point.name.clone(), inputs });
    }
    stages
}
