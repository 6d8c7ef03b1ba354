//! The contents of a naga module. This file serves each version of naga.

use std::collections::HashMap;
use std::vec::Vec;

use super::code::Code;
use super::naga::{AddressSpace, Expression, Literal, Module, TypeInner};
use super::resources;
use super::types::{Types, name_of};
use crate::gpu::shader::read::contents::{Contents, Space};
use crate::gpu::shader::read::resources::Resource;
use crate::gpu::shader::read::wgsl::source::{Facts, Source, probe_name, unmangled};
use crate::gpu::shader::read::wrappers;

fn space_of(space: AddressSpace) -> Option<Space> {
    match space {
        AddressSpace::Uniform => Some(Space::Uniform),
        AddressSpace::Storage { .. } => Some(Space::Storage),
        AddressSpace::Immediate => Some(Space::PushConstant),
        _ => None,
    }
}

/// Whether Slang wrote the module's source. It gives each member of a buffer's struct an `@align`.
pub(in crate::gpu::shader) fn is_from_slang(module: &Module, facts: &Facts<'_>) -> bool {
    let buffers =
        module.global_variables.iter().filter(|(_, variable)| space_of(variable.space).is_some());
    !facts.attributes.is_empty()
        && wrappers::is_slangs_source(
            module.types.iter().filter_map(|(_, ty)| ty.name.as_deref()),
            buffers.filter_map(|(_, variable)| variable.name.as_deref()),
        )
}

/// Reads `module`, with what is known of its source.
pub(in crate::gpu::shader) fn read(module: &Module, source: Option<Source<'_>>) -> Contents {
    let (facts, mut code) = (source.map(|source| source.facts), Code::of(module));
    let is_from_slang = facts.is_some_and(|facts| is_from_slang(module, facts));
    let mut types = Types {
        module,
        facts,
        integers: integers(module, facts),
        is_from_slang,
        has_naga_offsets: if is_from_slang {
            Some(false)
        } else {
            source.map_or(Some(true), |source| source.has_naga_offsets)
        },
        read_padding: core::mem::take(&mut code.read_padding),
        known: HashMap::new(),
    };
    let entry_points = Vec::from_iter(
        module.entry_points.iter().map(|entry_point| resources::entry_point(module, entry_point)),
    );
    let stages = code.uses.stages(
        (module.functions.len() as u32..)
            .zip(entry_points.iter().map(|entry_point| entry_point.stage)),
    );
    let mut contents = Contents { is_wgsl: true, entry_points, ..Contents::default() };
    for (index, (handle, variable)) in (0..).zip(module.global_variables.iter()) {
        let stages = Vec::from_iter(stages.get(&index).into_iter().flatten().copied());
        let resource = resources::resource(module, index, variable, &code);
        contents
            .resources
            .extend(resource.map(|resource| Resource { stages: stages.clone(), ..resource }));
        let (Some(space), name) = (space_of(variable.space), name_of(&variable.name)) else {
            continue;
        };
        let layout =
            types.convert(variable.ty, 0).map(|converted| converted.layout).map_err(|error| {
                let at = source
                    .and_then(|source| source.located)
                    .map(|text| module.global_variables.get_span(handle).location(text));
                error
                    .prefixed(format_args!("`{name}`: "))
                    .at(at.map(|at| (at.line_number, at.line_position)))
            });
        contents.add_block(
            name,
            space,
            variable.binding.as_ref().map(|it| (it.group, it.binding)),
            stages,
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
    let lengths = facts.into_iter().flat_map(Facts::lengths);
    contents.lengths = lengths
        .filter_map(|name| Some((unmangled(name).into(), *types.integers.get(name)?)))
        .collect();
    (contents.vertex_stages, contents.constants) =
        (resources::vertex_stages(module), resources::constants(module));
    wrappers::remove(&mut contents, is_from_slang, false);
    contents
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
