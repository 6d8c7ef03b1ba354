//! Lays out the structs that feed a vertex shader's inputs.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::format;
use std::string::String;
use std::vec::Vec;

use super::names;
use crate::convert::encoding::Encoding;
use crate::gpu::encode::vertex_format::{Number, VertexFormat};
use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::layout::path::unknown_name;
use crate::gpu::layout::rules::{RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind};
use crate::gpu::shader::read::contents::{Contents, Input, Space, VertexStage};

pub(super) struct VertexStruct {
    pub name: String,
    /// In the order of their offsets.
    pub fields: Vec<VertexField>,
    pub size: usize,
}

impl VertexStruct {
    /// The location, the format and the offset of each attribute.
    pub(super) fn attributes(&self) -> impl Iterator<Item = (u32, VertexFormat, usize)> {
        self.fields.iter().flat_map(|&VertexField { location, format, columns, offset, .. }| {
            (0..columns).map(move |column| {
                (
                    location.saturating_add(column as u32 * format.locations()),
                    format,
                    offset + column * format.size(),
                )
            })
        })
    }
}

pub(super) struct VertexField {
    pub name: String,
    pub location: u32,
    pub format: VertexFormat,
    pub columns: usize,
    pub offset: usize,
}

impl VertexField {
    /// Returns the scalar that stores it, and how many of them a column has. A half is stored as its bits.
    pub(super) fn stored(&self) -> (ScalarType, usize) {
        let scalar = match self.format.value().encoding {
            Encoding::U8 | Encoding::Unorm8 | Encoding::Bgra8 => ScalarType::U8,
            Encoding::I8 | Encoding::Snorm8 => ScalarType::I8,
            Encoding::U16 | Encoding::Unorm16 | Encoding::F16 => ScalarType::U16,
            Encoding::I16 | Encoding::Snorm16 => ScalarType::I16,
            Encoding::U32 | Encoding::Unorm1010102 | Encoding::Snorm1010102 => ScalarType::U32,
            Encoding::I32 => ScalarType::I32,
            Encoding::F32 => ScalarType::F32,
            Encoding::F64 => ScalarType::F64,
        };
        (scalar, self.format.size() / scalar.size(RuleKind::Scalar))
    }

    pub(super) fn end(&self) -> usize {
        self.offset + self.columns * self.format.size()
    }
}

pub(super) struct Planner<'a> {
    /// The formats that were asked for, by `input` or `Struct.input`, and those that an input has taken.
    formats: &'a BTreeMap<String, VertexFormat>,
    used: BTreeSet<&'a str>,
    inputs: BTreeSet<String>,
    /// The structs that storage buffers hold, by name.
    stored: HashMap<&'a str, Vec<&'a Layout>>,
}

impl<'a> Planner<'a> {
    pub(super) fn new(
        shaders: impl Iterator<Item = &'a Contents>,
        formats: &'a BTreeMap<String, VertexFormat>,
    ) -> Self {
        let blocks = shaders.filter(|shader| shader.is_wgsl).flat_map(|shader| &shader.blocks);
        let mut pending = Vec::from_iter(
            blocks.filter(|block| block.space == Space::Storage).map(|block| &block.layout),
        );
        let (mut stored, mut seen) = (HashMap::<_, Vec<_>>::new(), HashSet::new());
        while let Some(layout) = pending.pop() {
            match layout.kind() {
                LayoutKind::Array { element, .. } => pending.push(element),
                LayoutKind::Struct { name, members } if seen.insert(layout) => {
                    stored.entry(name.as_str()).or_default().push(layout);
                    pending.extend(members.iter().map(|member| &member.layout));
                }
                _ => {}
            }
        }
        Self { formats, used: BTreeSet::new(), inputs: BTreeSet::new(), stored }
    }

    /// Returns a struct for each that an entry point takes, and one for its other inputs. `main` stands for the
    /// name of an entry point that is called `main`.
    pub(super) fn structs(
        &mut self,
        shader: &Contents,
        main: &str,
    ) -> Result<Vec<VertexStruct>, LayoutError> {
        let mut structs = Vec::new();
        for VertexStage { name, inputs } in &shader.vertex_stages {
            let identifier = |name: &str| names::identifier(name, shader.is_wgsl);
            let own =
                names::camel_case(&identifier(if name == "main" { main } else { name })) + "Input";
            let mut groups: BTreeMap<Option<&str>, Vec<Input>> = BTreeMap::new();
            for input in inputs {
                groups.entry(input.owner.as_deref()).or_default().push(input.clone());
            }
            for (owner, inputs) in groups {
                let (name, inputs) = (owner.map_or(own.clone(), identifier), merged(inputs)?);
                let mut planned = match owner
                    .map(|owner| self.stored_as(owner, &inputs))
                    .transpose()?
                    .flatten()
                {
                    Some(layout) => self.as_stored(name, &inputs, layout)?,
                    None => self.packed(name, &inputs)?,
                };
                planned.fields.iter_mut().for_each(|field| field.name = identifier(&field.name));
                structs.push(planned);
            }
        }
        Ok(structs)
    }

    /// Fails if a format was given for an input that no shader has.
    pub(super) fn finish(self) -> Result<(), LayoutError> {
        match self.formats.keys().find(|name| !self.used.contains(name.as_str())) {
            Some(name) => Err(unknown_name(
                "the set of shaders",
                "vertex input",
                name,
                self.inputs.iter().map(String::as_str),
            )),
            None => Ok(()),
        }
    }

    /// Returns the layout that storage buffers give this struct, if one holds it.
    fn stored_as(&self, owner: &str, inputs: &[Input]) -> Result<Option<&'a Layout>, LayoutError> {
        let has_inputs =
            |layout: &&&Layout| inputs.iter().all(|input| stored_offset(layout, input).is_some());
        let mut layouts = self.stored.get(owner).into_iter().flatten().filter(has_inputs);
        let (first, places) = (layouts.next().copied(), |layout: &Layout| {
            (layout.size(), Vec::from_iter(inputs.iter().map(|input| stored_offset(layout, input))))
        });
        if layouts.any(|other| Some(places(other)) != first.map(places)) {
            return Err(forbidden(format!(
                "the vertex `{owner}` is also stored in buffers, with two layouts; rename one of the structs"
            )));
        }
        Ok(first)
    }

    /// A buffer that a compute pass writes is drawn from as it is, so the vertex must have its offsets and stride.
    fn as_stored(
        &mut self,
        name: String,
        inputs: &[Input],
        layout: &Layout,
    ) -> Result<VertexStruct, LayoutError> {
        let mut fields = Vec::new();
        for input in inputs {
            let (offset, format) = stored_offset(layout, input).expect("it has every input");
            if self.asked(&name, input).is_some_and(|asked| asked != format) {
                return Err(forbidden(format!(
                    "`{name}.{}` is also stored in a buffer, as {format:?}, so it can have no other format",
                    input.name
                )));
            }
            fields.push(VertexField {
                name: input.name.clone(),
                location: input.location,
                format,
                columns: 1,
                offset,
            });
        }
        fields.sort_by_key(|field| field.offset);
        if !layout.size().is_multiple_of(4)
            || fields.iter().any(|field| !field.offset.is_multiple_of(field.format.align()))
        {
            return Err(forbidden(format!(
                "`{name}` is stored in a buffer with offsets or a size that no vertex may have; align its members to 4"
            )));
        }
        Ok(VertexStruct { name: name + "Vertex", fields, size: layout.size() })
    }

    fn packed(&mut self, name: String, inputs: &[Input]) -> Result<VertexStruct, LayoutError> {
        let (mut fields, mut end, mut align) = (Vec::new(), 0_usize, 4);
        for input in inputs {
            let refusal =
                |why: String| forbidden(format!("the vertex input `{name}.{}` {why}", input.name));
            let scalar = input.number.of_bits(if input.is_wide { 64 } else { 32 })?;
            let own = VertexFormat::plain(scalar, input.len);
            let own = own.ok_or_else(|| {
                refusal(
                    "has 64-bit integers, which no vertex format stores; take pairs of 32 bits"
                        .into(),
                )
            })?;
            let format = self.asked(&name, input).unwrap_or(own);
            let is_other_kind =
                format.number() != input.number || format.is_double() != input.is_wide;
            if format != own && (is_other_kind || input.is_wide || input.count > 1) {
                let seen =
                    if input.number == Number::Float { "floats" } else { "integers of that sign" };
                return Err(refusal(format!(
                    "cannot be {format:?}: it needs {seen}, and a matrix or a double keeps its own format"
                )));
            }
            let offset = end.next_multiple_of(format.align());
            let field = VertexField {
                name: input.name.clone(),
                location: input.location,
                format,
                columns: input.count as usize,
                offset,
            };
            (end, align) = (field.end(), format.align().max(align));
            fields.push(field);
        }
        Ok(VertexStruct { name, fields, size: end.next_multiple_of(align) })
    }

    fn asked(&mut self, owner: &str, input: &Input) -> Option<VertexFormat> {
        let names = [format!("{owner}.{}", input.name), input.name.clone()];
        let found = names.each_ref().map(|name| self.formats.get_key_value(name));
        self.used.extend(found.iter().flatten().map(|(name, _)| name.as_str()));
        self.inputs.extend(names);
        found.into_iter().flatten().next().map(|(_, format)| *format)
    }
}

/// Returns the offset and the format of the member that is this input.
fn stored_offset(layout: &Layout, input: &Input) -> Option<(usize, VertexFormat)> {
    let member = super::unit::parts(layout).1.iter().find(|member| member.name == input.name)?;
    let format = match *member.layout.kind() {
        LayoutKind::Scalar(scalar) => VertexFormat::plain(scalar, 1),
        LayoutKind::Vector { scalar, len } => VertexFormat::plain(scalar, len),
        _ => None,
    };
    // No format has three halves, and the fourth that is read instead is ignored.
    let format = format.or((member.layout.size() == 6).then_some(VertexFormat::Float16x4))?;
    (format.number() == input.number && format.components() >= input.len)
        .then_some((member.offset, format))
}

/// Joins inputs that share their locations by components, since one attribute feeds them all.
fn merged(inputs: Vec<Input>) -> Result<Vec<Input>, LayoutError> {
    let mut merged: Vec<Input> = Vec::new();
    for input in inputs {
        let len = input.skipped + input.len;
        let end = |input: &Input| input.location.saturating_add(input.count * input.step());
        match merged
            .iter_mut()
            .find(|other| other.location < end(&input) && input.location < end(other))
        {
            None => merged.push(Input { len, skipped: 0, ..input }),
            Some(other)
                if (other.location, other.count, other.number, other.is_wide)
                    == (input.location, input.count, input.number, input.is_wide) =>
            {
                (other.name, other.len) =
                    (format!("{}_{}", other.name, input.name), other.len.max(len));
            }
            Some(other) => {
                return Err(forbidden(format!(
                    "the vertex inputs `{}` and `{}` share a location in a way that no one attribute can feed",
                    other.name, input.name
                )));
            }
        }
    }
    Ok(merged)
}
