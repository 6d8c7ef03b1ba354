//! The commands that read shaders: `layout` and `generate`.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};

use rawbuf::gpu::{Block, Generator, Layout, LayoutKind, Math, Shader, ShaderLoader, Space};
use serde_json::{Value, json};

use crate::arguments::{self, Generate, Imports, Language};
use crate::json::Document;
use crate::{complain, layout, print, print_with};

/// The most members in one JSON document. A small shader can name millions, by nesting.
const MOST_MEMBERS: usize = 1 << 17;

fn loader(imports: &Imports) -> ShaderLoader {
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
    loader
}

/// Prints a shader's warnings and what could not be read. Returns whether all could.
fn report(shader: &Shader) -> bool {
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

/// Writes nothing unless every shader loads. A block that cannot be read is reported and left out.
pub fn generate(arguments: &Generate) -> bool {
    let (loader, mut generator) = (loader(&arguments.imports), Generator::new());
    generator.math(match arguments.math {
        arguments::Math::Rawbuf => Math::Rawbuf,
        arguments::Math::Glam => Math::Glam,
        arguments::Math::Mint => Math::Mint,
        arguments::Math::Nalgebra => Math::Nalgebra,
    });
    for (input, format) in &arguments.vertex_format {
        generator.vertex_format(input, *format);
    }
    let (mut are_loaded, mut are_whole, mut inputs) = (true, true, Vec::new());
    for path in &arguments.shaders {
        match loader.load(path).map_err(complain) {
            Ok(shader) => {
                are_whole &= report(&shader);
                inputs.extend_from_slice(shader.files());
                generator.shader(shader);
            }
            Err(()) => are_loaded = false,
        }
    }
    let code = match arguments.lang {
        Language::Rust => generator.rust(),
        Language::C => generator.c(),
    };
    let (Ok(code), true) = (code.map_err(complain), are_loaded) else { return false };
    let is_written = match &arguments.output {
        Some(output) => write(output, &code, &inputs).map_err(complain).is_ok(),
        None => print(&code),
    };
    is_written && are_whole
}

fn write(output: &Path, code: &str, inputs: &[PathBuf]) -> Result<(), String> {
    // In `-o shaders/*.wgsl`, the shell makes the first shader the output, and so it is no input.
    let is_a_shaders = |extension: &OsStr| {
        ["wgsl", "wesl", "spv"].iter().any(|known| extension.eq_ignore_ascii_case(known))
            || inputs.iter().any(|input| input.extension() == Some(extension) && input.is_file())
    };
    let real = output.canonicalize().unwrap_or_default();
    if real.is_file()
        && [output, &real].iter().any(|path| path.extension().is_some_and(is_a_shaders))
    {
        return Err(format!(
            "{}: the output would replace a shader; give -o the name of the Rust file or the header",
            output.display()
        ));
    }
    let inputs: Vec<&Path> = inputs.iter().map(PathBuf::as_path).collect();
    rawbuf_patcher::write_text(output, code, &inputs).map_err(|error| error.to_string())
}
