//! The loading of shaders, and the command `layout`.

use std::path::Path;

use rawbuf::gpu::{
    Block, Constant, EntryPoint, Layout, LayoutKind, PushConstants, Resource, Shader, ShaderLoader,
    Space, Stage,
};
use serde_json::{Value, json};

use crate::arguments::{Imports, Offsets, Source};
use crate::json::Document;
use crate::{complain, layout, print, print_with};

/// The most members in one JSON document. A small shader can name millions, by nesting.
const MOST_MEMBERS: usize = 1 << 17;

pub fn loader(imports: &Imports) -> ShaderLoader {
    let mut loader = ShaderLoader::new();
    for folder in &imports.include {
        loader.include(folder);
    }
    for (name, folder) in &imports.package {
        loader.package(name, folder);
    }
    for definition in &imports.define {
        let (name, value) = definition.split_once('=').unwrap_or((definition, "true"));
        loader.define(name, value);
    }
    if let Some(source) = imports.source {
        loader.hlsl(source == Source::Hlsl);
    }
    if let Some(offsets) = imports.offsets {
        loader.naga_offsets(offsets == Offsets::Naga);
    }
    loader
}

/// Prints a shader's warnings and what could not be read. Returns whether all could.
pub fn report(shader: &Shader) -> bool {
    shader.warnings().for_each(|warning| complain(format_args!("warning: {warning}")));
    shader.unreadable().map(complain).count() == 0
}

pub fn layout(path: &Path, imports: &Imports, as_json: bool) -> bool {
    let loaded = loader(imports).load(path).map_err(|error| error.to_string());
    let is_whole = loaded.as_ref().map_err(complain).is_ok_and(report);
    if !as_json {
        return loaded.is_ok_and(|shader| print(&layout::describe(path, &shader))) && is_whole;
    }
    let mut file = json!({ "path": path.to_string_lossy(), "ok": false });
    match loaded {
        Ok(shader) => {
            let mut budget = MOST_MEMBERS;
            let blocks: Option<Vec<Value>> =
                shader.blocks().iter().map(|it| block(it, &mut budget)).collect();
            if let Some(blocks) = blocks {
                (file["ok"], file["blocks"]) = (is_whole.into(), blocks.into());
                interface(&shader, &mut file);
                file["unreadable"] = shader.unreadable().map(ToString::to_string).collect();
                file["warnings"] = shader
                    .warnings()
                    .map(|reason| json!({ "place": null, "reason": reason }))
                    .collect();
            } else {
                let error = format!(
                    "{}: its blocks have over {MOST_MEMBERS} members in all",
                    path.display()
                );
                complain(&error);
                file["error"] = error.into();
            }
        }
        Err(error) => file["error"] = error.into(),
    }
    let ok = file["ok"] == true;
    print_with(|out| Document::new("layout", ok, vec![file]).write(out)) && ok
}

fn block(block: &Block, budget: &mut usize) -> Option<Value> {
    let space = match block.space {
        Space::Uniform => "uniform",
        Space::Storage => "storage",
        Space::PushConstant => "push-constant",
        Space::ShaderRecord => "shader-record",
        _ => "address",
    };
    let (group, binding) = block.binding.unzip();
    Some(
        json!({ "name": block.name, "space": space, "group": group, "binding": binding, "layout": tree(&block.layout, budget)? }),
    )
}

fn tree(layout: &Layout, budget: &mut usize) -> Option<Value> {
    *budget = budget.checked_sub(1)?;
    let mut value = match layout.kind() {
        LayoutKind::Scalar(scalar) => json!({ "kind": "scalar", "scalar": scalar.to_string() }),
        LayoutKind::Vector { scalar, len, .. } => {
            json!({ "kind": "vector", "scalar": scalar.to_string(), "len": len })
        }
        LayoutKind::Matrix { scalar, columns, rows, row_major, stride, .. } => {
            json!({ "kind": "matrix", "scalar": scalar.to_string(), "columns": columns, "rows": rows, "row_major": row_major, "stride": stride })
        }
        LayoutKind::Array { element, len, stride, .. } => {
            let mut array = json!({ "kind": "array", "len": len, "stride": stride });
            array["element"] = tree(element, budget)?;
            array
        }
        LayoutKind::Struct { name, members, .. } => {
            let mut listed = Vec::new();
            for member in members {
                let mut entry = json!({ "name": member.name, "offset": member.offset });
                entry["layout"] = tree(&member.layout, budget)?;
                listed.push(entry);
            }
            let mut structure = json!({ "kind": "struct", "name": name });
            structure["members"] = listed.into();
            structure
        }
        _ => json!({}),
    };
    value["size"] = layout.size().into();
    Some(value)
}

fn interface(shader: &Shader, file: &mut Value) {
    let names = |stages: &[Stage]| Value::from_iter(stages.iter().map(ToString::to_string));
    let resource = |resource: &Resource| {
        let image = resource.image.as_ref();
        json!({
            "name": resource.name, "group": resource.group, "binding": resource.binding, "count": resource.count.unwrap_or(1),
            "kind": resource.kind.to_string(), "access": resource.access.to_string(), "stages": names(&resource.stages),
            "dimension": image.map(|image| image.dimension.to_string()), "sample_type": image.map(|image| image.sample_type.to_string()),
            "multisampled": image.map(|image| image.is_multisampled), "format": image.and_then(|image| image.format.as_ref()),
            "comparison": resource.compares,
        })
    };
    let constant = |constant: &Constant| {
        let values =
            constant.values.iter().map(|value| value.to_string().parse().unwrap_or(Value::Null));
        json!({ "name": constant.name, "scalar": constant.scalar.to_string(), "values": Value::from_iter(values), "override": constant.is_override, "id": constant.id })
    };
    let pushed = |it: &PushConstants| json!({ "name": it.name, "offset": it.range.start, "size": it.range.len(), "stages": names(&it.stages) });
    let entry_point = |it: &EntryPoint| json!({ "name": it.name, "stage": it.stage.to_string(), "workgroup_size": it.workgroup_size });
    file["resources"] = shader.resources().iter().map(resource).collect();
    file["push_constants"] = shader.push_constants().iter().map(pushed).collect();
    file["entry_points"] = shader.entry_points().iter().map(entry_point).collect();
    file["constants"] = shader.constants().iter().map(constant).collect();
}
