//! A module's blocks.

use std::format;
use std::vec::Vec;

use super::module::{HEADER_WORDS, MAX_BLOCKS, MAX_TYPE_USES, Module};
use super::numbers::{BINDING, DESCRIPTOR_SET};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::contents::{Contents, SPIRV_MAGIC, syntax};
use crate::gpu::shader::read::wrappers;

pub(crate) fn read(bytes: &[u8]) -> Result<Contents, LayoutError> {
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
    let mut contents =
        Contents { has_entry_points: !module.entry_points.is_empty(), ..Contents::default() };
    for (target, id, space) in buffers {
        let name =
            module.name((id, None)).or(module.name((target, None))).unwrap_or(format!("_{id}"));
        let set = module.decoration((id, None), DESCRIPTOR_SET).unwrap_or(0);
        let binding = module.decoration((id, None), BINDING).map(|binding| (set, binding));
        let layout = module
            .layout(target, (id, None), 0)
            .map_err(|error| error.prefixed(format_args!("`{name}`: ")));
        LayoutError::within("uses of types", module.type_uses, MAX_TYPE_USES)?;
        contents.add_block(name, space, binding, layout);
    }
    contents.structs =
        module.struct_ids.iter().filter_map(|id| module.structs.remove(id)).collect();
    contents.vertex_stages = module.vertex_stages()?;
    contents.lengths = module.lengths();
    wrappers::remove(&mut contents, module.is_from_slang);
    Ok(contents)
}
