//! Layouts from a naga module. This file serves each version of naga.

use std::collections::HashMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::naga::{
    self, AddressSpace, ArraySize, Binding, Expression, Handle, Literal, Module, ScalarKind,
    ShaderStage, Type, TypeInner,
};
use crate::gpu::encode::vertex_format::Number;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::{RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind, MAX_DEPTH, Member};
use crate::gpu::shader::read::contents::{Contents, Input, Space, VertexStage, syntax};
use crate::gpu::shader::read::wgsl::source::{Facts, literal, probe_name, unmangled};
use crate::gpu::shader::read::wrappers;

/// Reads `module`. `facts` are those of its source, if that is known, and `located` is the source if
/// errors may give lines in it.
pub(in crate::gpu::shader) fn read(
    module: &Module,
    facts: Option<&Facts<'_>>,
    located: Option<&str>,
) -> Contents {
    let names = module.types.iter().filter_map(|(_, ty)| ty.name.as_deref());
    let mut types = Types {
        module,
        facts,
        integers: integers(module, facts),
        is_from_slang: facts.is_some() && names.into_iter().any(wrappers::is_numbered_by_slang),
        known: HashMap::new(),
        warnings: Vec::new(),
    };
    let mut contents = Contents {
        is_wgsl: true,
        has_entry_points: !module.entry_points.is_empty(),
        ..Contents::default()
    };
    for (handle, variable) in module.global_variables.iter() {
        let space = match variable.space {
            AddressSpace::Uniform => Space::Uniform,
            AddressSpace::Storage { .. } => Space::Storage,
            AddressSpace::Immediate => Space::PushConstant,
            _ => continue,
        };
        let name = name_of(&variable.name);
        let layout =
            types.convert(variable.ty, 0).map(|converted| converted.layout).map_err(|error| {
                let at =
                    located.map(|source| module.global_variables.get_span(handle).location(source));
                let at = at.map(|at| (at.line_number, at.line_position));
                error.prefixed(format_args!("`{name}`: ")).at(at)
            });
        contents.add_block(
            name,
            space,
            variable.binding.as_ref().map(|it| (it.group, it.binding)),
            layout,
        );
    }
    for (handle, ty) in module.types.iter() {
        if let TypeInner::Struct { members, .. } = &ty.inner
            && members.iter().all(|member| member.binding.is_none())
            && !module.special_types.predeclared_types.values().any(|own| *own == handle)
        {
            contents.structs.extend(types.convert(handle, 0).map(|converted| converted.layout));
        }
    }
    let lengths = facts.into_iter().flat_map(|facts| &facts.lengths);
    contents.lengths = lengths
        .filter_map(|name| Some((unmangled(name).into(), *types.integers.get(name)?)))
        .collect();
    contents.vertex_stages = vertex_stages(module);
    contents.warnings = types.warnings;
    wrappers::remove(&mut contents, false);
    contents
}

fn name_of(name: &Option<String>) -> String {
    unmangled(name.as_deref().unwrap_or_default()).into()
}

/// Returns the values of the module's integer constants, and of the expressions that it has probes for.
fn integers<'m>(module: &'m Module, facts: Option<&Facts<'m>>) -> HashMap<&'m str, u32> {
    let named = module.constants.iter().filter_map(|(_, constant)| {
        let value = match module.global_expressions[constant.init] {
            Expression::Literal(Literal::U32(value)) => value,
            Expression::Literal(Literal::I32(value)) => value.try_into().ok()?,
            _ => return None,
        };
        Some((unmangled(constant.name.as_deref()?), value))
    });
    let mut integers: HashMap<_, _> = named.collect();
    for (index, expression) in facts.map(Facts::expressions).into_iter().flatten().enumerate() {
        if let Some(value) = integers.get(&*probe_name(index)) {
            integers.insert(expression, *value);
        }
    }
    integers
}

/// A type as naga lays it out, with the size and alignment that the specification gives it.
#[derive(Clone)]
struct Converted {
    layout: Layout,
    size: usize,
    align: usize,
}

struct Types<'m> {
    module: &'m Module,
    facts: Option<&'m Facts<'m>>,
    integers: HashMap<&'m str, u32>,
    /// Slang puts a `bool` in a buffer, which WGSL does not allow. It means four bytes.
    is_from_slang: bool,
    known: HashMap<Handle<Type>, Result<Converted, LayoutError>>,
    warnings: Vec<String>,
}

impl Types<'_> {
    fn convert(&mut self, handle: Handle<Type>, depth: usize) -> Result<Converted, LayoutError> {
        if let Some(known) = self.known.get(&handle) {
            return known.clone();
        }
        LayoutError::within("levels of nesting", depth, MAX_DEPTH)?;
        let converted = self.convert_new(handle, depth);
        // Deeper inside another type, the limit on nesting may be met by a type that is within it.
        if converted.is_ok() || depth == 0 {
            self.known.insert(handle, converted.clone());
        }
        converted
    }

    fn convert_new(
        &mut self,
        handle: Handle<Type>,
        depth: usize,
    ) -> Result<Converted, LayoutError> {
        let Type { name, inner } = &self.module.types[handle];
        let vector_align =
            |scalar: ScalarType, len: usize| scalar.size(RuleKind::Wgsl) * len.next_power_of_two();
        let (kind, size, align) = match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                let scalar = self.scalar(scalar)?;
                (LayoutKind::Scalar(scalar), vector_align(scalar, 1), vector_align(scalar, 1))
            }
            TypeInner::Vector { size, scalar } => {
                let (scalar, len) = (self.scalar(scalar)?, size as usize);
                (
                    LayoutKind::Vector { scalar, len },
                    len * vector_align(scalar, 1),
                    vector_align(scalar, len),
                )
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let (scalar, columns, rows) =
                    (self.scalar(scalar)?, columns as usize, rows as usize);
                let stride = vector_align(scalar, rows);
                (
                    LayoutKind::Matrix { scalar, columns, rows, row_major: false, stride },
                    columns * stride,
                    stride,
                )
            }
            TypeInner::Array { base, size, stride } => {
                let len = if let ArraySize::Constant(len) = size {
                    Some(len.get() as usize)
                } else {
                    None
                };
                let Converted { layout: element, size, align } = self.convert(base, depth + 1)?;
                let specified = size.next_multiple_of(align);
                let stride = if self.is_from_slang { specified } else { stride as usize };
                (
                    LayoutKind::Array { element, len, stride },
                    specified.saturating_mul(len.unwrap_or(1)),
                    align,
                )
            }
            TypeInner::Struct { ref members, .. } => {
                self.structure(name.as_deref().unwrap_or_default(), members, depth)?
            }
            TypeInner::BindingArray { base, .. } => return self.convert(base, depth + 1),
            _ => return Err(syntax("it holds a type that has no layout")),
        };
        let taken =
            if self.is_from_slang { size } else { inner.size(self.module.to_ctx()) as usize };
        let layout = Layout::explicit(kind, Some(taken))?;
        if self.facts.is_some()
            && taken != size
            && layout.runtime_stride().is_none()
            && name.is_some()
        {
            self.warnings.push(format!("`{layout}` takes {taken} bytes in naga, which wgpu uses, and {size} by the WGSL specification, which browsers follow"));
        }
        Ok(Converted { layout, size, align })
    }

    fn structure(
        &mut self,
        name: &str,
        members: &[naga::StructMember],
        depth: usize,
    ) -> Result<(LayoutKind, usize, usize), LayoutError> {
        let (mut converted, mut end, mut struct_align, mut is_warned) =
            (Vec::new(), 0_usize, 1, self.facts.is_none());
        for member in members {
            let Converted { layout, size, align } = self.convert(member.ty, depth + 1)?;
            let [own_align, own_size] =
                self.attributes(name, member.name.as_deref().unwrap_or_default());
            // A struct's alignment is that of its members, which is where naga differs.
            let align = own_align.unwrap_or(1).max(align);
            let specified = end.next_multiple_of(align);
            (end, struct_align) =
                (specified.saturating_add(own_size.unwrap_or(size)), struct_align.max(align));
            LayoutError::within("bytes", end, u32::MAX as usize / 2)?;
            let offset = if self.is_from_slang { specified } else { member.offset as usize };
            let member = Member { name: name_of(&member.name), offset, layout };
            if offset != specified && !core::mem::replace(&mut is_warned, true) {
                self.warnings.push(format!(
                    "`{}.{}` is at offset {offset} in naga, which wgpu uses, and at {specified} by the WGSL specification, which browsers follow; give it an @align of its own",
                    unmangled(name),
                    member.name
                ));
            }
            converted.push(member);
        }
        Ok((
            LayoutKind::Struct { name: unmangled(name).into(), members: converted },
            end.next_multiple_of(struct_align),
            struct_align,
        ))
    }

    /// Returns the values of a member's `@align` and `@size`.
    fn attributes(&self, owner: &str, member: &str) -> [Option<usize>; 2] {
        let found = self.facts.and_then(|facts| {
            [owner, unmangled(owner)]
                .iter()
                .find_map(|owner| facts.attributes.get(&(*owner, member)).copied())
        });
        found
            .unwrap_or_default()
            .map(|text| Some(literal(text?).or(self.integers.get(text?).copied())? as usize))
    }

    fn scalar(&self, scalar: naga::Scalar) -> Result<ScalarType, LayoutError> {
        match number(scalar) {
            Some(number) => number.of_bits(8 * u32::from(scalar.width)),
            None if self.is_from_slang => Ok(ScalarType::Bool),
            None => Err(syntax("it holds a `bool`, which has no layout")),
        }
    }
}

fn number(scalar: naga::Scalar) -> Option<Number> {
    match scalar.kind {
        ScalarKind::Float => Some(Number::Float),
        ScalarKind::Sint => Some(Number::Signed),
        ScalarKind::Uint => Some(Number::Unsigned),
        _ => None,
    }
}

fn vertex_stages(module: &Module) -> Vec<VertexStage> {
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
