//! The inputs of a vertex shader, and their check against a program's attributes.

use std::collections::BTreeMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::contents::Input;
use super::interface::Shader;
use crate::gpu::encode::vertex::VertexAttribute;
use crate::gpu::encode::vertex_format::Number;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::layout::path::unknown_name;

impl Shader {
    /// Checks the attributes of a pipeline's vertex buffers against the inputs of `entry_point`.
    ///
    /// Every input needs an attribute at its location, with the same kind of number, and 64 bits on both sides or on neither.
    /// As in WebGPU and
    /// Vulkan, the counts of components may differ, and attributes may be left over. A name that both
    /// sides have must be at the same location.
    pub fn check_vertex_inputs(
        &self,
        entry_point: &str,
        buffers: &[&[VertexAttribute]],
    ) -> Result<(), LayoutError> {
        let stages = &self.contents.vertex_stages;
        let stage = stages.iter().find(|stage| stage.name == entry_point).ok_or_else(|| {
            unknown_name(
                "the shader",
                "vertex entry point",
                entry_point,
                stages.iter().map(|stage| &*stage.name),
            )
        })?;
        let mismatch = |message: String| Err(LayoutError::new(LayoutErrorKind::Mismatch, message));
        let mut attributes = BTreeMap::new();
        for attribute @ VertexAttribute { name, location, .. } in buffers.iter().copied().flatten()
        {
            for location in *location..location.saturating_add(attribute.format.locations()) {
                if let Some(other) = attributes.insert(location, attribute) {
                    return mismatch(format!(
                        "`{}` and `{name}` are both at location {location}",
                        other.name
                    ));
                }
            }
        }
        let plain = |name: &str| name.replace('_', "").to_lowercase();
        for input @ Input { name, location: first, number, .. } in &stage.inputs {
            let namesakes: Vec<_> = attributes
                .values()
                .filter(|attribute| plain(attribute.name) == plain(name))
                .collect();
            if let Some(other) =
                namesakes.first().filter(|_| namesakes.iter().all(|it| it.location != *first))
            {
                return mismatch(format!(
                    "`{name}` is at location {} in Rust, and at {first} in `{entry_point}`",
                    other.location
                ));
            }
            for location in input.locations() {
                let Some(attribute) =
                    attributes.get(&location).filter(|attribute| attribute.location == location)
                else {
                    return mismatch(format!(
                        "`{entry_point}` takes `{name}` at location {location}, where no attribute is"
                    ));
                };
                if attribute.format.number() != *number {
                    return mismatch(format!(
                        "at location {location}, `{}` is {:?}, which gives {}, and `{entry_point}` takes {}",
                        attribute.name,
                        attribute.format,
                        attribute.format.number().plural(),
                        number.plural(),
                    ));
                }
                // Vulkan adds no missing components to doubles.
                let is_short =
                    input.is_wide && attribute.format.components() < input.skipped + input.len;
                if attribute.format.is_double() != input.is_wide || is_short {
                    return mismatch(format!(
                        "at location {location}, `{}` is {:?}, and `{entry_point}` takes {} {} of {}",
                        attribute.name,
                        attribute.format,
                        input.skipped + input.len,
                        number.plural(),
                        if input.is_wide { "64 bits" } else { "up to 32 bits" },
                    ));
                }
            }
        }
        Ok(())
    }
}

impl Number {
    fn plural(self) -> &'static str {
        match self {
            Self::Float => "floats",
            Self::Signed => "signed integers",
            Self::Unsigned => "unsigned integers",
        }
    }
}
