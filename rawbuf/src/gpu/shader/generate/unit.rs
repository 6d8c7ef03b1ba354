//! What is written for one shader or one pipeline, in any language.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::format;
use std::path::Path;
use std::string::String;
use std::vec::Vec;

use super::fit::{self, Fitter};
use super::names;
use super::options::{BindingOption, Options};
use super::pipeline::{Bound, Pipeline};
use super::scopes::{self, Scope};
use super::vertices::{Planner, VertexStruct};
use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::layout::path::unknown_name;
use crate::gpu::layout::tree::{Layout, LayoutKind, Member};
use crate::gpu::shader::read::contents::{Contents, Space};
use crate::gpu::shader::read::interface::Shader;
use crate::gpu::shader::read::resources::ResourceKind;

/// The most bytes of generated code, and of one name. A name is repeated for each use.
const MAX_OUTPUT: usize = 256 << 20;
const MAX_NAME: usize = 1024;

pub(super) struct Unit {
    /// An identifier that no other unit has.
    pub name: String,
    pub scopes: Vec<Scope>,
    /// Structs that no buffer uses.
    pub structs: Vec<Layout>,
    pub vertices: Vec<VertexStruct>,
    pub lengths: BTreeMap<String, u32>,
    /// It is an error where the shader's entry points give one binding different kinds.
    pub pipeline: Result<Pipeline, LayoutError>,
}

/// Returns the units in the order of their names.
pub(super) fn all(
    shaders: &[(Option<String>, Shader)],
    options: &Options,
) -> Result<Vec<Unit>, LayoutError> {
    let shaders = named(shaders)?;
    let mut planner = Planner::new(shaders.values().copied(), &options.vertex_formats);
    let (mut units, mut bindings, mut unused) =
        (Vec::new(), HashMap::new(), BTreeSet::from_iter(options.bindings.keys()));
    for (name, shader) in &shaders {
        let in_file = |error: LayoutError| {
            if let Some(path) = shader.files.first() { error.in_file(path) } else { error }
        };
        let own = bind(name, shader, options, &mut unused).map_err(in_file)?;
        units.push(Unit::of(name, shader, &own, &mut planner).map_err(in_file)?);
        bindings.insert(name, own);
    }
    planner.finish()?;
    if let Some(name) = unused.first() {
        let known =
            shaders.values().flat_map(|shader| &shader.resources).map(|resource| &*resource.name);
        return Err(unknown_name("the set of shaders", "resource", name, known));
    }
    for (name, members) in &options.pipelines {
        let find = |member: &String| {
            let by_file = || {
                shaders.iter().find(|(_, shader)| {
                    shader.files.first().is_some_and(|file| file == Path::new(member))
                })
            };
            let found = shaders.get_key_value(member).or_else(by_file);
            found.ok_or_else(|| {
                unknown_name("the generator", "shader", member, shaders.keys().map(String::as_str))
            })
        };
        let (name, members) =
            (module_name(name), members.iter().map(find).collect::<Result<Vec<_>, _>>()?);
        if shaders.contains_key(&name) {
            return Err(forbidden(format!("a pipeline and a shader are both named `{name}`")));
        }
        let pipeline = Pipeline::merge(
            members.iter().flat_map(|(name, _)| &bindings[name]),
            members.iter().flat_map(|(_, shader)| &shader.push_constants),
        );
        let pipeline =
            Ok(pipeline
                .map_err(|error| error.prefixed(format_args!("in the pipeline `{name}`, ")))?);
        units.push(Unit {
            name,
            scopes: Vec::new(),
            structs: Vec::new(),
            vertices: Vec::new(),
            lengths: BTreeMap::new(),
            pipeline,
        });
    }
    units.sort_by(|left, right| left.name.cmp(&right.name));
    Ok(units)
}

fn module_name(text: &str) -> String {
    names::snake_case(&names::identifier(text, false))
}

/// Names each shader after its file, so that `water.frag.spv` is `water_frag`. Where files share that name, none gets
/// it, and each gets as many of its folders in front as tell it apart.
fn named(shaders: &[(Option<String>, Shader)]) -> Result<BTreeMap<String, &Contents>, LayoutError> {
    let (mut pending, mut seen) = (Vec::new(), BTreeSet::new());
    for (name, Shader { contents }) in shaders {
        let file = contents.files.first().filter(|_| name.is_none());
        let folder =
            file.and_then(|file| std::path::absolute(file).ok()?.parent()?.canonicalize().ok());
        let stem =
            file.and_then(|file| file.file_stem()).map(|stem| stem.to_string_lossy().into_owned());
        let folders = Vec::from_iter(
            folder
                .iter()
                .flat_map(|folder| folder.iter().skip(1))
                .map(|part| part.to_string_lossy().into_owned()),
        );
        // One file may be given twice.
        let layouts =
            Vec::from_iter(contents.blocks.iter().map(|block| block.layout.fingerprint()));
        if file.is_none_or(|file| seen.insert((folder, file.file_name(), layouts))) {
            pending.push((
                module_name(name.as_deref().or(stem.as_deref()).unwrap_or("shader")),
                folders,
                contents,
            ));
        }
    }
    let mut named = BTreeMap::new();
    while !pending.is_empty() {
        let mut counts = HashMap::<String, usize>::new();
        pending
            .iter()
            .map(|shader| &shader.0)
            .chain(named.keys())
            .for_each(|name| *counts.entry(name.clone()).or_default() += 1);
        for (name, mut folders, contents) in core::mem::take(&mut pending) {
            match (counts[&name], folders.pop()) {
                (1, _) => _ = named.insert(name, contents),
                (_, Some(folder)) => {
                    pending.push((module_name(&format!("{folder}_{name}")), folders, contents))
                }
                (_, None) => {
                    let error = forbidden(
                        "another shader would get the same name; give it one with --as or `Generator::shader_as`",
                    );
                    return Err(if let Some(path) = contents.files.first() {
                        error.in_file(path)
                    } else {
                        error
                    });
                }
            }
        }
    }
    Ok(named)
}

/// Returns a shader's resources, with the options that name them, which are then no longer `unused`.
fn bind<'o>(
    name: &str,
    shader: &Contents,
    options: &'o Options,
    unused: &mut BTreeSet<&'o String>,
) -> Result<Vec<Bound>, LayoutError> {
    let sizes = HashMap::<_, _>::from_iter(
        shader.blocks.iter().map(|block| ((&block.name, block.binding), least_size(&block.layout))),
    );
    let mut bindings = Vec::new();
    for resource in &shader.resources {
        let least_size = sizes
            .get(&(&resource.name, Some((resource.group, resource.binding))))
            .copied()
            .unwrap_or(0);
        let mut bound = Bound { resource: resource.clone(), has_dynamic_offset: false, least_size };
        for (key, given) in [resource.name.clone(), format!("{name}.{}", resource.name)]
            .iter()
            .filter_map(|key| options.bindings.get_key_value(key))
        {
            unused.remove(key);
            for option in given {
                match (*option, resource.kind) {
                    (
                        BindingOption::DynamicOffset,
                        ResourceKind::UniformBuffer | ResourceKind::StorageBuffer,
                    ) => bound.has_dynamic_offset = true,
                    (
                        BindingOption::Filtering(filters),
                        ResourceKind::Sampler | ResourceKind::SampledImage,
                    ) => bound.resource.filters = filters,
                    (BindingOption::Count(count @ 1..), _) if resource.count == Some(0) => {
                        bound.resource.count = Some(count)
                    }
                    _ => {
                        return Err(forbidden(format!(
                            "{option:?} does not apply to `{}`, which is: {resource}",
                            resource.name
                        )));
                    }
                }
            }
        }
        bindings.push(bound);
    }
    Ok(bindings)
}

/// An array of run-time length counts with one element.
fn least_size(layout: &Layout) -> usize {
    layout.size() + layout.runtime_stride().unwrap_or(0)
}

impl Unit {
    fn of(
        name: &str,
        shader: &Contents,
        bindings: &[Bound],
        planner: &mut Planner<'_>,
    ) -> Result<Self, LayoutError> {
        let members =
            shader.structs.iter().map(parts).flat_map(|(name, members)| {
                members.iter().map(|member| &*member.name).chain([name])
            });
        for name in members.chain(shader.blocks.iter().map(|block| &*block.name)) {
            LayoutError::within("bytes in a name", name.len(), MAX_NAME)?;
        }
        let (mut fitter, identifier) =
            (Fitter::new(shader.is_wgsl), |name: &str| names::identifier(name, shader.is_wgsl));
        let mut layouts = Vec::new();
        for block in &shader.blocks {
            let layout =
                fit::has_data(&block.layout).then(|| fitter.block(&block.layout, block.space));
            layouts.push(
                layout
                    .transpose()
                    .map_err(|error| error.prefixed(format_args!("`{}`: ", block.name)))?,
            );
        }
        // A module without entry points is there for its types. In any other, the rest are the code's own.
        let unbound =
            shader.structs.iter().filter(|_| shader.is_wgsl && shader.entry_points.is_empty());
        let structs =
            unbound.filter_map(|layout| fitter.block(layout, Space::Storage).ok()).collect();
        // Two modules may size their arrays by constants of one name. Then neither gets it.
        let mut lengths = BTreeMap::new();
        for (name, value) in
            shader.lengths.iter().filter(|(_, value)| i32::try_from(*value).is_ok())
        {
            lengths.entry(identifier(name)).or_insert(Some(*value)).take_if(|known| known != value);
        }
        Ok(Self {
            name: name.into(),
            scopes: scopes::of(shader, bindings, layouts, &identifier),
            structs,
            vertices: planner.structs(shader, name)?,
            lengths: lengths.into_iter().filter_map(|(name, value)| Some((name, value?))).collect(),
            pipeline: Pipeline::merge(bindings.iter(), shader.push_constants.iter()),
        })
    }

    /// Each layout that needs its types, with its place. The order does not depend on that of the declarations.
    pub(super) fn layouts(&self) -> impl Iterator<Item = (&str, &Layout)> {
        let mut buffers = Vec::from_iter(
            self.scopes.iter().filter_map(|scope| Some((&*scope.name, scope.data.as_ref()?))),
        );
        buffers.sort_by_key(|(name, _)| *name);
        buffers.into_iter().chain(self.structs.iter().map(|layout| ("unbound", layout)))
    }
}

/// Returns the name and the members of a struct, or nothing for any other type.
pub(super) fn parts(layout: &Layout) -> (&str, &[Member]) {
    match layout.kind() {
        LayoutKind::Struct { name, members } => (name, members),
        _ => ("", &[]),
    }
}

pub(super) fn within_limit(len: usize) -> Result<(), LayoutError> {
    LayoutError::within("bytes of code", len, MAX_OUTPUT)
        .map_err(|error| error.prefixed("the output is too long: "))
}
