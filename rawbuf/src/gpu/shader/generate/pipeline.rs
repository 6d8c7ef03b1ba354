//! The resources of the shaders that make one pipeline, merged.

use std::collections::BTreeMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::shader::read::resources::{
    PushConstants, Resource, ResourceAccess, ResourceKind, Stage,
};

/// A resource, with what its binding needs besides.
#[derive(Clone)]
pub(super) struct Bound {
    pub resource: Resource,
    pub has_dynamic_offset: bool,
    /// The fewest bytes that a buffer's binding may have, or 0.
    pub least_size: usize,
}

impl Bound {
    /// Its `VkDescriptorType`. The dynamic types of buffers follow the plain ones.
    pub(super) fn descriptor_type(&self) -> u32 {
        self.resource.kind as u32 + if self.has_dynamic_offset { 2 } else { 0 }
    }
}

/// Vulkan's flags for these stages.
pub(super) fn flags(stages: &[Stage]) -> u32 {
    stages.iter().fold(0, |flags, stage| flags | *stage as u32)
}

pub(super) struct Pipeline {
    /// By group and binding.
    pub bindings: Vec<Bound>,
    /// The flags of stages, the offset and the size. No stage is in two of them.
    pub push_ranges: Vec<[u32; 3]>,
}

impl Pipeline {
    pub(super) fn merge<'a>(
        bindings: impl Iterator<Item = &'a Bound>,
        push_constants: impl Iterator<Item = &'a PushConstants>,
    ) -> Result<Self, LayoutError> {
        let mut merged = BTreeMap::<_, Bound>::new();
        // An import may declare a resource that nothing uses, in the place of one that is used.
        let (used, unused): (Vec<_>, Vec<_>) =
            bindings.partition(|bound| !bound.resource.stages.is_empty());
        for bound in used.into_iter().chain(unused) {
            match merged.get_mut(&(bound.resource.group, bound.resource.binding)) {
                Some(_) if bound.resource.stages.is_empty() => {}
                Some(earlier) => earlier.merge(bound)?,
                None => {
                    _ = merged.insert((bound.resource.group, bound.resource.binding), bound.clone())
                }
            }
        }
        let mut of_stages = BTreeMap::<Stage, (u32, u32)>::new();
        for (range, stage) in
            push_constants.flat_map(|block| block.stages.iter().map(|stage| (&block.range, *stage)))
        {
            let (start, end) = of_stages.entry(stage).or_insert((range.start, range.end));
            (*start, *end) = (range.start.min(*start), range.end.max(*end));
        }
        let mut ranges = BTreeMap::<_, u32>::new();
        of_stages
            .into_iter()
            .for_each(|(stage, range)| *ranges.entry(range).or_default() |= stage as u32);
        let push_ranges =
            ranges.into_iter().map(|((start, end), stages)| [stages, start, end - start]).collect();
        Ok(Self { bindings: merged.into_values().collect(), push_ranges })
    }

    /// The number of groups, with any that are skipped.
    pub(super) fn group_count(&self) -> u32 {
        self.bindings.last().map_or(0, |last| last.resource.group.saturating_add(1))
    }
}

impl Bound {
    fn merge(&mut self, other: &Self) -> Result<(), LayoutError> {
        use ResourceKind::{CombinedImageSampler, SampledImage, Sampler};
        let (own, theirs) = (&mut self.resource, &other.resource);
        let is_sampling = |kind| matches!(kind, Sampler | SampledImage | CombinedImageSampler);
        if own.kind != theirs.kind && is_sampling(own.kind) && is_sampling(theirs.kind) {
            // Vulkan lets one descriptor serve an image and a sampler.
            own.kind = CombinedImageSampler;
        } else if own.kind != theirs.kind {
            return Err(clash(own, theirs));
        } else if own.image != theirs.image || own.compares != theirs.compares {
            // Vulkan's layouts say nothing of an image's type, and wgpu's cannot be made without one.
            (own.image, own.compares) = (None, own.compares | theirs.compares);
        }
        own.count = if [own.count, theirs.count].contains(&Some(0)) {
            Some(0)
        } else {
            own.count.max(theirs.count)
        };
        own.access = if own.access == theirs.access {
            own.access
        } else {
            ResourceAccess::ReadWrite.max(own.access).max(theirs.access)
        };
        own.filters = if own.kind == Sampler {
            own.filters & theirs.filters
        } else {
            own.filters | theirs.filters
        };
        own.stages.extend(&theirs.stages);
        own.stages.sort();
        own.stages.dedup();
        self.has_dynamic_offset |= other.has_dynamic_offset;
        self.least_size = self.least_size.max(other.least_size);
        Ok(())
    }
}

fn clash(first: &Resource, second: &Resource) -> LayoutError {
    let describe =
        |resource: &Resource| -> String { format!("the {} `{}`", resource.kind, resource.name) };
    forbidden(format!(
        "{} and {} both have group {} and binding {}",
        describe(first),
        describe(second),
        first.group,
        first.binding
    ))
}
