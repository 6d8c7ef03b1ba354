//! Removes what compilers for HLSL and Slang add to a shader's types, so that a member has the path
//! and the type that its source gave it.
//!
//! Slang wraps matrices and arrays in structs, and appends the layout rule to a struct's name. When
//! it writes WGSL or GLSL, it also numbers every name. All compilers wrap a structured buffer's array.

use std::collections::{HashMap, HashSet};
use std::string::String;
use std::vec::Vec;

use super::contents::Contents;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::tree::{Layout, LayoutKind, Member};

/// The one member of a structured buffer, as glslang and Slang name it.
const BUFFER_MEMBERS: [&str; 3] = ["@data", "__member0", "_data"];

const PREFIXES: [&str; 4] =
    ["SLANG_ParameterGroup_", "type.ConstantBuffer.", "type.PushConstant.", "type."];
const RULES: [&str; 6] = ["_std140", "_std430", "_natural", "_scalar", "_default", "_c"];

/// Whether Slang gave a struct this name, in a language where it numbers every name.
fn is_numbered_by_slang(name: &str) -> bool {
    let stem = without_number(name);
    stem != name
        && (stem.ends_with("_std140") || stem.ends_with("_std430") || stem.starts_with(PREFIXES[0]))
}

fn without_number(name: &str) -> &str {
    let numbered = name
        .rsplit_once('_')
        .filter(|(stem, number)| !stem.is_empty() && number.parse::<u32>().is_ok());
    numbered.map_or(name, |(stem, _)| stem)
}

struct Unwrapper {
    is_from_slang: bool,
    is_numbered: bool,
    known: HashMap<Layout, Layout>,
}

/// Whether Slang wrote the source of a shader with these structs and buffers. It numbers every buffer too.
pub(super) fn is_slangs_source<'a>(
    mut structs: impl Iterator<Item = &'a str>,
    mut buffers: impl Iterator<Item = &'a str>,
) -> bool {
    structs.any(is_numbered_by_slang)
        && buffers.all(|name| without_number(name) != name || name.starts_with("_S"))
}

/// `is_numbered` says that the shader's source is Slang's, and `is_from_slang` that its SPIR-V is.
pub(super) fn remove(contents: &mut Contents, is_numbered: bool, is_from_slang: bool) {
    let name_of = |layout: &Layout| match layout.kind() {
        LayoutKind::Struct { name, .. } => name.clone(),
        _ => String::new(),
    };
    let mut unwrapper = Unwrapper {
        is_from_slang: is_from_slang || is_numbered,
        is_numbered,
        known: HashMap::new(),
    };
    let mut renamed = HashMap::new();
    // A type that only looks like a wrapper stays as it is.
    for block in &mut contents.blocks {
        if let Ok(layout) = unwrapper.layout(&block.layout) {
            let is_named_by_type = block.name == name_of(&block.layout);
            let name = if is_named_by_type {
                unwrapper.type_name(&block.name)
            } else {
                unwrapper.name(&block.name)
            };
            renamed.insert(core::mem::replace(&mut block.name, name.clone()), name);
            block.layout = layout;
        }
    }
    let resources = contents.resources.iter_mut().map(|resource| &mut resource.name);
    for name in
        resources.chain(contents.push_constants.iter_mut().map(|constants| &mut constants.name))
    {
        *name = renamed.get(name).cloned().unwrap_or_else(|| unwrapper.name(name));
    }
    let structs = contents
        .structs
        .iter()
        .map(|layout| unwrapper.layout(layout).unwrap_or_else(|_| layout.clone()));
    contents.structs =
        structs.filter(|layout| matches!(layout.kind(), LayoutKind::Struct { .. })).collect();
    for input in contents.vertex_stages.iter_mut().flat_map(|stage| &mut stage.inputs) {
        input.name = unwrapper.name(&input.name);
    }
}

impl Unwrapper {
    fn name(&self, name: &str) -> String {
        if self.is_numbered { without_number(name) } else { name }.into()
    }

    fn type_name(&self, name: &str) -> String {
        let name = self.name(name);
        let mut name =
            PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix)).unwrap_or(&name);
        if self.is_from_slang {
            name = RULES.iter().find_map(|rule| name.strip_suffix(rule)).unwrap_or(name);
        }
        name.into()
    }

    fn layout(&mut self, layout: &Layout) -> Result<Layout, LayoutError> {
        if let Some(known) = self.known.get(layout) {
            return Ok(known.clone());
        }
        let plain = match layout.kind() {
            &LayoutKind::Array { ref element, len, stride } => Layout::explicit(
                LayoutKind::Array { element: self.layout(element)?, len, stride },
                Some(layout.size()),
            )?,
            LayoutKind::Struct { name, members } => self.structure(name, members, layout.size())?,
            _ => layout.clone(),
        };
        self.known.insert(layout.clone(), plain.clone());
        Ok(plain)
    }

    fn structure(
        &mut self,
        name: &str,
        members: &[Member],
        size: usize,
    ) -> Result<Layout, LayoutError> {
        if let [Member { offset: 0, layout, .. }] = members
            && self.is_from_slang
            && let &LayoutKind::Array { ref element, len, stride } = layout.kind()
        {
            if let Some(matrix) = name
                .strip_prefix("_MatrixStorage_")
                .and_then(|name| matrix(name, element, len?, stride))
            {
                return Layout::explicit(matrix, Some(size));
            }
            if let Some(name) = name.strip_prefix("_Array_") {
                let element = narrowed(name, &self.layout(element)?)?;
                return Layout::explicit(LayoutKind::Array { element, len, stride }, Some(size));
            }
        }
        if let [Member { name: only, offset: 0, layout, .. }] = members {
            // DXC and older versions of Slang give a buffer's member no name.
            let is_unnamed = only == "_0" && (name.starts_with("type.") || self.is_from_slang);
            let is_buffer = BUFFER_MEMBERS.contains(&&**only)
                && (only != "_data" || self.is_from_slang)
                || is_unnamed && name.contains("StructuredBuffer");
            if is_buffer || self.is_from_slang && name.starts_with("_MatrixStorage_") {
                return self.layout(layout);
            }
        }
        // Slang never numbers two members of one name.
        let names =
            HashSet::<String>::from_iter(members.iter().map(|member| self.name(&member.name)));
        let mut plain = Vec::new();
        for member in members {
            let name = if names.len() == members.len() {
                self.name(&member.name)
            } else {
                member.name.clone()
            };
            plain.push(Member { name, layout: self.layout(&member.layout)?, ..*member });
        }
        Layout::explicit(
            LayoutKind::Struct { name: self.type_name(name), members: plain },
            Some(size),
        )
    }
}

/// Reads a name such as `float3x4_ColMajorstd140`, which gives the rows and then the columns.
fn matrix(name: &str, vector: &Layout, count: usize, stride: usize) -> Option<LayoutKind> {
    let (before, after) = name.split_once('x')?;
    let (rows, columns) =
        (before.chars().last()?.to_digit(5)? as usize, after.chars().next()?.to_digit(5)? as usize);
    let row_major = !name.contains("ColMajor");
    let &LayoutKind::Vector { scalar, .. } = vector.kind() else { return None };
    let is_float = ["float", "half", "double"].iter().any(|float| name.starts_with(float));
    (is_float && count == if row_major { rows } else { columns }).then_some(LayoutKind::Matrix {
        scalar,
        columns,
        rows,
        row_major,
        stride,
    })
}

/// In a WGSL uniform, Slang widens short elements to four components. The wrapper's name, such as
/// `std140_float3` or `std140_vectorx3Cfloatx2C2x3E3`, still has their type.
fn narrowed(name: &str, element: &Layout) -> Result<Layout, LayoutError> {
    let (&LayoutKind::Vector { scalar, len: 4 }, Some((_, name))) =
        (element.kind(), name.split_once('_'))
    else {
        return Ok(element.clone());
    };
    let len = name
        .split_once("x2C")
        .or(name.split_once(','))
        .and_then(|(_, rest)| rest.trim().chars().next()?.to_digit(5));
    let kind = match len {
        Some(len) if name.starts_with("vector") => LayoutKind::Vector { scalar, len: len as usize },
        None if ["float", "half", "int", "uint", "bool"]
            .iter()
            .any(|scalar| name.starts_with(scalar)) =>
        {
            LayoutKind::Scalar(scalar)
        }
        _ => return Ok(element.clone()),
    };
    Layout::explicit(kind, None)
}
