//! Prints a pipeline's bind groups for wgpu.

use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::names::{identifier, snake_case};
use super::pipeline::{Bound, Pipeline};
use super::rust_types::declare_plainly;
use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::shader::read::resources::{
    Image, ImageDimension, Resource, ResourceAccess, ResourceKind, SampleType, Stage,
};
use crate::languages::unique::Names;

/// wgpu allows 8.
const MOST_GROUPS: usize = 32;

/// Returns the module `name`, with a struct for each group and the layout of all.
pub(super) fn print(
    name: &str,
    pipeline: &Result<Pipeline, LayoutError>,
) -> Result<String, LayoutError> {
    let pipeline = match pipeline {
        Ok(pipeline) => pipeline,
        // Its entry points need different layouts. Code that asks for one stops compiling.
        Err(error) => {
            return Ok(format!("\n    // It has no bind groups, since {:?}.\n", error.to_string()));
        }
    };
    LayoutError::within("groups", pipeline.group_count() as usize, MOST_GROUPS)?;
    let (mut code, mut layouts) =
        (String::new(), std::vec!["None".into(); pipeline.group_count() as usize]);
    for bindings in
        pipeline.bindings.chunk_by(|left, right| left.resource.group == right.resource.group)
    {
        let index = bindings[0].resource.group;
        code += &group(index, bindings)?;
        layouts[index as usize] = format!("Some(&Group{index}::layout(device))");
    }
    let immediate_size =
        pipeline.push_ranges.iter().map(|[_, offset, size]| offset + size).max().unwrap_or(0);
    Ok(format!(
        "
    /// Its bind groups, for wgpu.
    pub mod {name} {{
        /// Makes the layout of all the groups, and of the immediates.
        pub fn pipeline_layout(device: &::wgpu::Device) -> ::wgpu::PipelineLayout {{
            device.create_pipeline_layout(&::wgpu::PipelineLayoutDescriptor {{
                label: None,
                bind_group_layouts: &[{}],
                immediate_size: {immediate_size},
            }})
        }}
{code}    }}
",
        layouts.join(", ")
    ))
}

fn group(index: u32, bindings: &[Bound]) -> Result<String, LayoutError> {
    let (mut fields, mut layout, mut entries, mut taken) =
        (String::new(), String::new(), String::new(), Names::new());
    for bound @ Bound { resource, .. } in bindings {
        let refusal = |why: &str| forbidden(format!("`{}` is: {resource}; {why}", resource.name));
        let (ty, (variant, one)) = (binding_type(bound).map_err(refusal)?, resource_type(resource));
        let (name, binding) = (
            declare_plainly(&mut taken, &snake_case(&identifier(&resource.name, true))),
            resource.binding,
        );
        let (field, value, count) = match resource.count {
            None if variant == "Buffer" => {
                (one.into(), format!("Buffer(self.{name}.clone())"), "None".into())
            }
            None => (one.into(), format!("{variant}(self.{name})"), "None".into()),
            Some(0) => {
                return Err(refusal("give its count with --binding or `BindingOption::Count`"));
            }
            Some(count) => (
                format!("&'a [{one}]"),
                format!("{variant}Array(self.{name})"),
                format!("::core::num::NonZeroU32::new({count})"),
            ),
        };
        let flags = resource
            .stages
            .iter()
            .map(|stage| visibility(*stage))
            .collect::<Option<Vec<_>>>()
            .ok_or_else(|| refusal("wgpu lacks such a stage"))?;
        let union = |all: String, flag: &&str| format!("{all}.union(::wgpu::ShaderStages::{flag})");
        let visibility = flags
            .iter()
            .skip(1)
            .fold(format!("::wgpu::ShaderStages::{}", flags.first().unwrap_or(&"NONE")), union);
        fields += &format!("            /// {resource}.\n            pub {name}: {field},\n");
        layout += &format!(
            "                ::wgpu::BindGroupLayoutEntry {{
                    binding: {binding},
                    visibility: {visibility},
                    ty: ::wgpu::BindingType::{ty},
                    count: {count},
                }},
"
        );
        entries += &format!(
            "                        ::wgpu::BindGroupEntry {{ binding: {binding}, resource: ::wgpu::BindingResource::{value} }},\n"
        );
    }
    Ok(format!(
        "
        /// The resources of group {index}.
        #[derive(Clone, Debug)]
        pub struct Group{index}<'a> {{
{fields}        }}

        impl Group{index}<'_> {{
            /// The index to set it at.
            pub const INDEX: u32 = {index};

            /// The entries of its layout.
            pub const ENTRIES: &'static [::wgpu::BindGroupLayoutEntry] = &[
{layout}            ];

            /// Makes its layout. wgpu shares equal ones.
            pub fn layout(device: &::wgpu::Device) -> ::wgpu::BindGroupLayout {{
                device.create_bind_group_layout(&::wgpu::BindGroupLayoutDescriptor {{ label: None, entries: Self::ENTRIES }})
            }}

            /// Makes the bind group.
            pub fn create(&self, device: &::wgpu::Device) -> ::wgpu::BindGroup {{
                device.create_bind_group(&::wgpu::BindGroupDescriptor {{
                    label: None,
                    layout: &Self::layout(device),
                    entries: &[
{entries}                    ],
                }})
            }}
        }}
"
    ))
}

fn visibility(stage: Stage) -> Option<&'static str> {
    Some(match stage {
        Stage::Vertex => "VERTEX",
        Stage::Fragment => "FRAGMENT",
        Stage::Compute => "COMPUTE",
        Stage::Task => "TASK",
        Stage::Mesh => "MESH",
        Stage::RayGeneration => "RAY_GENERATION",
        Stage::AnyHit => "ANY_HIT",
        Stage::ClosestHit => "CLOSEST_HIT",
        Stage::Miss => "MISS",
        _ => return None,
    })
}

/// Returns the variant of `BindingResource`, and the type that it takes.
fn resource_type(resource: &Resource) -> (&'static str, &'static str) {
    match (resource.kind, resource.image.as_ref().map(|image| image.dimension)) {
        (ResourceKind::UniformBuffer | ResourceKind::StorageBuffer, _) => {
            ("Buffer", "::wgpu::BufferBinding<'a>")
        }
        (ResourceKind::Sampler, _) => ("Sampler", "&'a ::wgpu::Sampler"),
        (ResourceKind::AccelerationStructure, _) => ("AccelerationStructure", "&'a ::wgpu::Tlas"),
        (_, Some(ImageDimension::External)) => ("ExternalTexture", "&'a ::wgpu::ExternalTexture"),
        _ => ("TextureView", "&'a ::wgpu::TextureView"),
    }
}

/// Returns the variant of `BindingType`, or why there is none.
fn binding_type(
    Bound { resource, has_dynamic_offset, least_size }: &Bound,
) -> Result<String, &'static str> {
    let buffer = |ty: &str| {
        format!(
            "Buffer {{ ty: ::wgpu::BufferBindingType::{ty}, has_dynamic_offset: {has_dynamic_offset}, min_binding_size: ::wgpu::BufferSize::new({least_size}) }}"
        )
    };
    Ok(match resource.kind {
        ResourceKind::UniformBuffer => buffer("Uniform"),
        ResourceKind::StorageBuffer => {
            buffer(&format!("Storage {{ read_only: {} }}", resource.access == ResourceAccess::Read))
        }
        ResourceKind::Sampler => {
            let ty = if resource.compares {
                "Comparison"
            } else if resource.filters {
                "Filtering"
            } else {
                "NonFiltering"
            };
            format!("Sampler(::wgpu::SamplerBindingType::{ty})")
        }
        ResourceKind::AccelerationStructure => {
            format!("AccelerationStructure {{ vertex_return: {} }}", resource.returns_vertices)
        }
        ResourceKind::SampledImage | ResourceKind::StorageImage => texture(
            resource,
            resource.image.as_ref().ok_or("its binding is declared with two types")?,
        )?,
        _ => return Err("wgpu has no such binding"),
    })
}

fn texture(
    resource: &Resource,
    Image { dimension, sample_type, is_multisampled, format }: &Image,
) -> Result<String, &'static str> {
    let view = match dimension {
        ImageDimension::External => return Ok("ExternalTexture".into()),
        ImageDimension::D1Array | ImageDimension::Buffer => return Err("wgpu has no such texture"),
        _ => format!("view_dimension: ::wgpu::TextureViewDimension::{dimension:?}"),
    };
    if resource.kind == ResourceKind::StorageImage {
        let format = format
            .as_ref()
            .filter(|format| *format != "R64Sint")
            .ok_or("wgpu needs one of its own formats there")?;
        let access = match resource.access {
            ResourceAccess::Read => "ReadOnly",
            ResourceAccess::Write => "WriteOnly",
            ResourceAccess::ReadWrite => "ReadWrite",
            ResourceAccess::Atomic => "Atomic",
        };
        return Ok(format!(
            "StorageTexture {{ access: ::wgpu::StorageTextureAccess::{access}, format: ::wgpu::TextureFormat::{format}, {view} }}"
        ));
    }
    let sample_type = match sample_type {
        SampleType::Float => format!("Float {{ filterable: {} }}", resource.filters),
        other => format!("{other:?}"),
    };
    Ok(format!(
        "Texture {{ sample_type: ::wgpu::TextureSampleType::{sample_type}, {view}, multisampled: {is_multisampled} }}"
    ))
}
