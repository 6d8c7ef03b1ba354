//! Reads a module: its blocks, and all else that it declares.

use std::collections::HashMap;
use std::format;
use std::string::ToString;
use std::vec::Vec;

use super::module::{HEADER_WORDS, MAX_BLOCKS, MAX_TYPE_USES, Module};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::contents::{Contents, MAX_FILE, SPIRV_MAGIC, syntax};
use crate::gpu::shader::read::resources::Resource;
use crate::gpu::shader::read::wrappers;

/// `is_from_hlsl` counts only if the module itself does not tell.
pub(crate) fn read(bytes: &[u8], is_from_hlsl: Option<bool>) -> Result<Contents, LayoutError> {
    LayoutError::within("bytes", bytes.len(), MAX_FILE)?;
    let (chunks, rest) = bytes.as_chunks();
    let word = match chunks.first() {
        Some(magic) if u32::from_le_bytes(*magic) == SPIRV_MAGIC => u32::from_le_bytes,
        Some(magic) if u32::from_be_bytes(*magic) == SPIRV_MAGIC => u32::from_be_bytes,
        _ => return Err(syntax("it is not SPIR-V: the magic number is missing")),
    };
    if !rest.is_empty() || chunks.len() < HEADER_WORDS {
        return Err(syntax("the SPIR-V is cut short"));
    }
    let words: Vec<u32> = chunks.iter().copied().map(word).collect();
    let mut module = Module::parse(&words)?;
    let buffers = module.buffers();
    LayoutError::within("blocks", buffers.len(), MAX_BLOCKS)?;
    for (what, count) in
        [("variables", module.variables.len()), ("entry points", module.entry_points.len())]
    {
        LayoutError::within(what, count, 8 * MAX_BLOCKS)?;
    }
    let (mut code, entry_points) = (module.code(), module.entry_points());
    (module.is_from_hlsl, module.read_padding) =
        (module.is_from_hlsl.or(is_from_hlsl), core::mem::take(&mut code.read_padding));
    let stages = code
        .uses
        .stages(entry_points.iter().map(|(function, entry_point)| (*function, entry_point.stage)));
    let stages_of = |id: u32| Vec::from_iter(stages.get(&id).into_iter().flatten().copied());
    let (mut contents, mut blocks) = (Contents::default(), HashMap::new());
    for (target, id, space) in buffers {
        let name =
            module.name((id, None)).or(module.name((target, None))).unwrap_or(format!("_{id}"));
        let layout = module
            .layout(target, (id, None), 0)
            .map_err(|error| error.prefixed(format_args!("`{name}`: ")));
        LayoutError::within("uses of types", module.type_uses, MAX_TYPE_USES)?;
        blocks.insert(id, (name.clone(), space));
        contents.add_block(name, space, module.binding(id), stages_of(id), layout);
    }
    for &[target, id, _] in &module.variables {
        let (name, space) = blocks.remove(&id).unzip();
        let name = name.or(module.name((id, None))).unwrap_or(format!("_{id}"));
        let resource = module.resource([target, id], name, space, &code)?;
        contents
            .resources
            .extend(resource.map(|resource| Resource { stages: stages_of(id), ..resource }));
    }
    contents.structs =
        module.struct_ids.iter().filter_map(|id| module.structs.remove(id)).collect();
    contents.entry_points = entry_points.into_iter().map(|(_, entry_point)| entry_point).collect();
    (contents.vertex_stages, contents.lengths, contents.constants) =
        (module.vertex_stages()?, module.lengths(), module.named_constants());
    // Slang also writes GLSL, which another compiler then takes.
    let structs = Vec::from_iter(contents.structs.iter().map(ToString::to_string));
    let is_numbered = wrappers::is_slangs_source(
        structs.iter().map(|name| &**name),
        contents.blocks.iter().map(|block| &*block.name),
    );
    wrappers::remove(&mut contents, is_numbered, module.is_from_slang);
    Ok(contents)
}
