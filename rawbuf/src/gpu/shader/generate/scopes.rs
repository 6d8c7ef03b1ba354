//! A shader's numbers and names, as constants in nested scopes. Each language prints them as it nests names.

use std::collections::HashMap;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::names::snake_case;
use super::pipeline::{Bound, flags};
use crate::gpu::layout::rules::ScalarType;
use crate::gpu::layout::tree::Layout;
use crate::gpu::shader::read::contents::Contents;
use crate::gpu::shader::read::resources::{Constant, ConstantValue, EntryPoint};

/// Its name is an identifier, which may still be a language's keyword or another's namesake.
pub(super) struct Scope {
    pub name: String,
    pub docs: String,
    pub values: Vec<Value>,
    /// What a buffer holds, as a rule made it.
    pub data: Option<Layout>,
    pub scopes: Vec<Scope>,
}

pub(super) struct Value {
    pub name: String,
    pub docs: &'static str,
    pub literal: Literal,
}

pub(super) enum Literal {
    /// One is a scalar, and more are an array.
    Numbers(ScalarType, Vec<ConstantValue>),
    Text(String),
}

impl Scope {
    fn new(name: &str, docs: impl ToString, values: Vec<Value>) -> Self {
        Self {
            name: snake_case(name),
            docs: docs.to_string(),
            values,
            data: None,
            scopes: Vec::new(),
        }
    }
}

fn integers(name: &str, docs: &'static str, values: &[u32]) -> Value {
    let values = values.iter().map(|value| ConstantValue::Integer((*value).into())).collect();
    Value { name: name.into(), docs, literal: Literal::Numbers(ScalarType::U32, values) }
}

fn text(name: &str, docs: &'static str, text: String) -> Value {
    Value { name: name.into(), docs, literal: Literal::Text(text) }
}

/// No language spells an infinity or a NaN as a literal.
fn numbers(
    name: &str,
    docs: &'static str,
    Constant { scalar, values, .. }: &Constant,
) -> Option<Value> {
    let is_spelled =
        |value: &ConstantValue| !matches!(value, ConstantValue::Float(float) if !float.is_finite());
    let scalar = if *scalar == ScalarType::F16 { ScalarType::F32 } else { *scalar };
    (!values.is_empty() && values.iter().all(is_spelled)).then(|| Value {
        name: name.into(),
        docs,
        literal: Literal::Numbers(scalar, values.clone()),
    })
}

fn of_resource(bound @ Bound { resource, .. }: &Bound) -> Vec<Value> {
    Vec::from([
        integers("GROUP", "Its group, or descriptor set.", &[resource.group]),
        integers("BINDING", "Its binding.", &[resource.binding]),
        integers(
            "COUNT",
            "The number of its descriptors, or 0 if that is left open.",
            &[resource.count.unwrap_or(1)],
        ),
        integers("DESCRIPTOR_TYPE", "Vulkan's number for its kind.", &[bound.descriptor_type()]),
        integers(
            "STAGES",
            "Vulkan's flags for the stages that use it.",
            &[flags(&resource.stages)],
        ),
    ])
}

/// `layouts` has the fitted layout of each block, and `identifier` makes one of a shader's name.
pub(super) fn of(
    shader: &Contents,
    bindings: &[Bound],
    layouts: Vec<Option<Layout>>,
    identifier: &dyn Fn(&str) -> String,
) -> Vec<Scope> {
    let key = |bound: &Bound| {
        (bound.resource.name.clone(), Some((bound.resource.group, bound.resource.binding)))
    };
    let mut resources =
        HashMap::<_, _>::from_iter(bindings.iter().map(|bound| (key(bound), bound)));
    let pushed =
        HashMap::<_, _>::from_iter(shader.push_constants.iter().map(|block| (&block.name, block)));
    let mut scopes = Vec::new();
    for (block, data) in shader.blocks.iter().zip(layouts).filter(|(_, data)| data.is_some()) {
        let (docs, values) =
            match (resources.remove(&(block.name.clone(), block.binding)), pushed.get(&block.name))
            {
                (Some(bound), _) => (format!("{}.", bound.resource), of_resource(bound)),
                (None, Some(pushed)) => (
                    "Push constants.".into(),
                    Vec::from([
                        integers("OFFSET", "Where their range starts.", &[pushed.range.start]),
                        integers("SIZE", "The bytes of their range.", &[pushed.range.len() as u32]),
                        integers(
                            "STAGES",
                            "Vulkan's flags for the stages that use them.",
                            &[flags(&pushed.stages)],
                        ),
                    ]),
                ),
                (None, None) => ("A buffer that has no binding.".into(), Vec::new()),
            };
        scopes.push(Scope { data, ..Scope::new(&identifier(&block.name), docs, values) });
    }
    for bound in bindings.iter().filter(|bound| resources.contains_key(&key(bound))) {
        scopes.push(Scope::new(
            &identifier(&bound.resource.name),
            format!("{}.", bound.resource),
            of_resource(bound),
        ));
    }
    let entry_point = |EntryPoint { name, stage, workgroup_size }: &EntryPoint| {
        let mut values = Vec::from([
            text("NAME", "Its name.", name.clone()),
            integers("STAGE", "Vulkan's flag for its stage.", &[*stage as u32]),
        ]);
        values.extend((*workgroup_size != [0; 3]).then(|| {
            integers("WORKGROUP_SIZE", "With overrides at their defaults.", workgroup_size)
        }));
        Scope::new(&identifier(name), format!("An entry point of the {stage} stage."), values)
    };
    let of_override = |constant: &Constant| {
        let key = constant.id.map_or(constant.name.clone(), |id| id.to_string());
        let mut values = Vec::from([text("KEY", "The name by which WebGPU sets it.", key)]);
        values.extend(
            constant.id.map(|id| integers("ID", "The number by which a pipeline sets it.", &[id])),
        );
        values.extend(numbers("DEFAULT", "Its value otherwise.", constant));
        Scope::new(
            &identifier(&constant.name),
            format!("An override of the type {}.", constant.scalar),
            values,
        )
    };
    let (overrides, own): (Vec<_>, Vec<_>) =
        shader.constants.iter().partition(|constant| constant.is_override);
    let own = own
        .into_iter()
        .filter_map(|constant| numbers(&identifier(&constant.name), "", constant))
        .collect();
    let fixed = [
        Scope {
            scopes: shader.entry_points.iter().map(entry_point).collect(),
            ..Scope::new("entry_points", "The entry points.", Vec::new())
        },
        Scope {
            scopes: overrides.into_iter().map(of_override).collect(),
            ..Scope::new("overrides", "What a pipeline can set.", Vec::new())
        },
        Scope::new("consts", "The shader's own constants.", own),
    ];
    scopes.extend(
        fixed.into_iter().filter(|scope| !scope.values.is_empty() || !scope.scopes.is_empty()),
    );
    scopes
}
