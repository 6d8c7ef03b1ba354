//! A module's types, names and layout decorations.

use std::collections::{HashMap, HashSet};
use std::format;
use std::string::String;
use std::vec::Vec;

use super::constants::Constants;
use super::numbers::{
    ARRAY_STRIDE, BLOCK, BUFFER_BLOCK, MATRIX_STRIDE, OFFSET, OP_DECORATE, OP_ENTRY_POINT,
    OP_MEMBER_DECORATE, OP_MEMBER_NAME, OP_NAME, OP_SOURCE, OP_TYPE_ARRAY, OP_TYPE_BOOL,
    OP_TYPE_FLOAT, OP_TYPE_INT, OP_TYPE_MATRIX, OP_TYPE_POINTER, OP_TYPE_RUNTIME_ARRAY,
    OP_TYPE_STRUCT, OP_TYPE_VECTOR, OP_UNTYPED_VARIABLE, OP_VARIABLE, PHYSICAL_STORAGE_BUFFER,
    PUSH_CONSTANT, ROW_MAJOR, SHADER_RECORD_BUFFER, SOURCE_HLSL, SOURCE_SLANG, STORAGE_BUFFER,
    UNIFORM,
};
use super::numbers::{
    BINDING, DESCRIPTOR_SET, DXC, NAGA, OP_EXECUTION_MODE, OP_EXECUTION_MODE_ID, OP_FUNCTION,
    OP_TYPE_ACCELERATION_STRUCTURE, RUST_GPU, SLANG, TINT,
};
use crate::gpu::encode::vertex_format::Number;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::ScalarType;
use crate::gpu::layout::tree::{Layout, LayoutKind, MAX_DEPTH, Member, is_named_like_padding};
use crate::gpu::shader::read::contents::{Space, syntax};

pub(super) const HEADER_WORDS: usize = 5;

/// Names are cut to this many bytes, because a name is copied for each use of its type.
const MAX_NAME: usize = 1024;

pub(super) const MAX_BLOCKS: usize = 8192;

/// The most uses of types in all blocks together. Only a struct's layout is cached, so any other
/// type is built again for each use.
pub(super) const MAX_TYPE_USES: usize = 1 << 18;

/// An id, or one member of the struct with that id.
pub(super) type Target = (u32, Option<u32>);

#[derive(Default)]
pub(super) struct Module<'a> {
    pub(super) names: HashMap<Target, String>,
    /// The first literal of each decoration, or 0 if it has none.
    decorations: HashMap<(Target, u32), u32>,
    /// For each type id, the opcode and the operands that follow the id.
    pub(super) types: HashMap<u32, (u32, &'a [u32])>,
    pub(super) constants: Constants<'a>,
    /// The type that each variable holds, its id and its storage class.
    pub(super) variables: Vec<[u32; 3]>,
    /// The operands of each `OpEntryPoint`.
    pub(super) entry_points: Vec<&'a [u32]>,
    pub(super) execution_modes: Vec<&'a [u32]>,
    /// The opcode and the operands of each instruction in a function.
    pub(super) instructions: Vec<(u32, &'a [u32])>,
    /// The names of members that look like padding, and are read.
    pub(super) read_padding: HashSet<String>,
    /// The ids of the structs, in the module's order.
    pub(super) struct_ids: Vec<u32>,
    pub(super) structs: HashMap<u32, Layout>,
    pub(super) type_uses: usize,
    /// HLSL compilers emit every matrix transposed, with the opposite order. It is `None` if nothing tells.
    pub(super) is_from_hlsl: Option<bool>,
    pub(super) is_from_slang: bool,
}

pub(super) fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|byte| *byte != 0)
        .take(MAX_NAME)
        .collect();
    String::from_utf8_lossy(&bytes).replace(char::is_control, "?")
}

impl<'a> Module<'a> {
    pub(super) fn parse(words: &'a [u32]) -> Result<Self, LayoutError> {
        let mut module = Self::default();
        // Stripping keeps the generator's number. glslang and shaderc compile both GLSL and HLSL.
        (module.is_from_hlsl, module.is_from_slang) = match words[2] >> 16 {
            generator @ (DXC | SLANG) => (Some(true), generator == SLANG),
            TINT | RUST_GPU | NAGA => (Some(false), false),
            _ => (None, false),
        };
        let mut at = HEADER_WORDS;
        while let Some(first) = words.get(at) {
            let (opcode, len) = (first & 0xffff, (first >> 16) as usize);
            let operands = words.get(at + 1..at + len).ok_or_else(|| {
                syntax(format!("the SPIR-V instruction at word {at} is cut short"))
            })?;
            match (opcode, operands) {
                _ if opcode == OP_FUNCTION || !module.instructions.is_empty() => {
                    module.instructions.push((opcode, operands))
                }
                (OP_SOURCE, [language @ 1..=u32::MAX, ..]) => {
                    module.is_from_hlsl = Some(
                        matches!(*language, SOURCE_HLSL | SOURCE_SLANG) || module.is_from_slang,
                    );
                    module.is_from_slang |= *language == SOURCE_SLANG;
                }
                (OP_EXECUTION_MODE | OP_EXECUTION_MODE_ID, _) => {
                    module.execution_modes.push(operands)
                }
                (OP_ENTRY_POINT, _) => module.entry_points.push(operands),
                (OP_NAME, [id, text @ ..]) => _ = module.names.insert((*id, None), string(text)),
                (OP_MEMBER_NAME, [id, member, text @ ..]) => {
                    _ = module.names.insert((*id, Some(*member)), string(text))
                }
                (OP_DECORATE, [id, kind, literals @ ..]) => {
                    module.decorate((*id, None), *kind, literals)
                }
                (OP_MEMBER_DECORATE, [id, member, kind, literals @ ..]) => {
                    module.decorate((*id, Some(*member)), *kind, literals)
                }
                (
                    OP_TYPE_BOOL..=OP_TYPE_POINTER | OP_TYPE_ACCELERATION_STRUCTURE,
                    [id, rest @ ..],
                ) => {
                    module.types.insert(*id, (opcode, rest));
                    module.struct_ids.extend((opcode == OP_TYPE_STRUCT).then_some(id));
                }
                (OP_VARIABLE, &[pointer, id, class, ..]) => {
                    module.variables.push([module.pointee(pointer).unwrap_or(0), id, class])
                }
                (OP_UNTYPED_VARIABLE, &[_, id, class, target, ..]) => {
                    module.variables.push([target, id, class])
                }
                (_, [result_type, id, rest @ ..]) if Constants::is_defined_by(opcode) => {
                    module.constants.define(
                        opcode,
                        (*result_type, module.types.get(result_type).copied()),
                        *id,
                        rest,
                    )
                }
                _ => {}
            }
            at += len;
        }
        Ok(module)
    }

    fn decorate(&mut self, target: Target, kind: u32, literals: &[u32]) {
        self.decorations.insert((target, kind), literals.first().copied().unwrap_or(0));
    }

    pub(super) fn decoration(&self, target: Target, kind: u32) -> Option<u32> {
        self.decorations.get(&(target, kind)).copied()
    }

    fn required(&self, target: Target, kind: u32, name: &str) -> Result<usize, LayoutError> {
        let value = self.decoration(target, kind).map(|value| value as usize);
        value.ok_or_else(|| syntax(format!("type %{} lacks the decoration {name}", target.0)))
    }

    pub(super) fn name(&self, target: Target) -> Option<String> {
        self.names.get(&target).filter(|name| !name.is_empty()).cloned()
    }

    pub(super) fn binding(&self, variable: u32) -> Option<(u32, u32)> {
        let set = self.decoration((variable, None), DESCRIPTOR_SET).unwrap_or(0);
        Some((set, self.decoration((variable, None), BINDING)?))
    }

    fn pointee(&self, pointer: u32) -> Option<u32> {
        match self.types.get(&pointer) {
            Some(&(OP_TYPE_POINTER, &[_, target])) => Some(target),
            _ => None,
        }
    }

    fn without_arrays(&self, mut id: u32) -> u32 {
        for _ in 0..MAX_DEPTH {
            match self.types.get(&id) {
                Some((OP_TYPE_ARRAY | OP_TYPE_RUNTIME_ARRAY, [element, ..])) => id = *element,
                _ => break,
            }
        }
        id
    }

    /// Returns the type, the id and the space of each buffer. One without a variable has its type's id.
    pub(super) fn buffers(&self) -> Vec<(u32, u32, Space)> {
        let space_of = |class: u32, target: u32| match class {
            UNIFORM if self.decoration((target, None), BUFFER_BLOCK).is_none() => {
                Some(Space::Uniform)
            }
            UNIFORM | STORAGE_BUFFER => Some(Space::Storage),
            PUSH_CONSTANT => Some(Space::PushConstant),
            SHADER_RECORD_BUFFER => Some(Space::ShaderRecord),
            PHYSICAL_STORAGE_BUFFER => Some(Space::Address),
            _ => None,
        };
        let (mut buffers, mut declared) = (Vec::new(), HashSet::new());
        for &[target, id, class] in &self.variables {
            // An array of descriptors is many buffers of one layout.
            let target = self.without_arrays(target);
            buffers.extend(space_of(class, target).map(|space| (target, id, space)));
            declared.insert(target);
        }
        // Code makes pointers to the members of a block too, but only a stored one leads to a buffer.
        let members =
            self.types.values().filter(|kind| kind.0 == OP_TYPE_STRUCT).flat_map(|kind| kind.1);
        let addressed: HashSet<u32> =
            members.filter_map(|member| self.pointee(self.without_arrays(*member))).collect();
        let mut classes: HashMap<u32, u32> = HashMap::new();
        for kind in self.types.values() {
            if let &(OP_TYPE_POINTER, &[class, target]) = kind
                && space_of(class, target).is_some()
            {
                classes
                    .entry(target)
                    .and_modify(|known| *known = class.max(*known))
                    .or_insert(class);
            }
        }
        for &id in &self.struct_ids {
            let is_block = [BLOCK, BUFFER_BLOCK]
                .iter()
                .any(|kind| self.decoration((id, None), *kind).is_some());
            let has_offsets = self.decoration((id, Some(0)), OFFSET).is_some();
            if has_offsets && addressed.contains(&id) {
                buffers.push((id, id, Space::Address));
            } else if has_offsets && is_block && !declared.contains(&id) {
                let space = classes.get(&id).and_then(|class| space_of(*class, id));
                buffers.push((id, id, space.unwrap_or(Space::Storage)));
            }
        }
        buffers
    }

    /// Returns the named constants that the lengths of arrays are computed from.
    pub(super) fn lengths(&self) -> Vec<(String, u32)> {
        let lengths = self
            .types
            .values()
            .filter(|kind| kind.0 == OP_TYPE_ARRAY)
            .filter_map(|kind| kind.1.get(1));
        let named = self.constants.used_by(lengths.copied()).into_iter().filter_map(|id| {
            Some((self.name((id, None))?, self.constants.value(id)?.try_into().ok()?))
        });
        named.collect()
    }

    pub(super) fn scalar(&self, id: u32) -> Result<ScalarType, LayoutError> {
        match self.types.get(&id) {
            Some((OP_TYPE_FLOAT, [bits])) => Number::Float.of_bits(*bits),
            Some((OP_TYPE_INT, [bits, 0])) => Number::Unsigned.of_bits(*bits),
            Some((OP_TYPE_INT, [bits, _])) => Number::Signed.of_bits(*bits),
            // A buffer reference is an address.
            Some((OP_TYPE_POINTER, _)) => Ok(ScalarType::U64),
            _ => Err(syntax(format!("type %{id} has no layout"))),
        }
    }

    /// `member` is the struct member that holds the type, whose decorations apply to a matrix in it.
    pub(super) fn layout(
        &mut self,
        id: u32,
        member: Target,
        depth: usize,
    ) -> Result<Layout, LayoutError> {
        LayoutError::within("levels of nesting", depth, MAX_DEPTH)?;
        self.type_uses += 1;
        LayoutError::within("uses of types", self.type_uses, MAX_TYPE_USES)?;
        let kind = match self.types.get(&id).copied() {
            Some((OP_TYPE_VECTOR, &[component, len])) => {
                LayoutKind::Vector { scalar: self.scalar(component)?, len: len as usize }
            }
            Some((OP_TYPE_MATRIX, &[column, columns])) => {
                let Some(&(OP_TYPE_VECTOR, &[component, rows])) = self.types.get(&column) else {
                    return Err(syntax(format!("the columns of matrix %{id} are not vectors")));
                };
                // HLSL's default order arrives as `RowMajor`, which GLSL seldom has.
                let is_row_major = self.decoration(member, ROW_MAJOR).is_some();
                let is_from_hlsl = self.is_from_hlsl.or((!is_row_major).then_some(false)).ok_or_else(|| {
                    syntax("it has a row-major matrix, and the module does not show whether it comes from HLSL, whose matrices are stored transposed; say so with --source hlsl or --source glsl, or with `ShaderLoader::hlsl`")
                })?;
                let (columns, rows) = if is_from_hlsl { (rows, columns) } else { (columns, rows) };
                LayoutKind::Matrix {
                    scalar: self.scalar(component)?,
                    columns: columns as usize,
                    rows: rows as usize,
                    row_major: is_row_major != is_from_hlsl,
                    stride: self.required(member, MATRIX_STRIDE, "MatrixStride")?,
                }
            }
            Some((OP_TYPE_ARRAY | OP_TYPE_RUNTIME_ARRAY, [element, len @ ..])) => {
                LayoutKind::Array {
                    len: len.first().map(|len| self.array_len(*len)).transpose()?,
                    stride: self.required((id, None), ARRAY_STRIDE, "ArrayStride")?,
                    element: self.layout(*element, member, depth + 1)?,
                }
            }
            Some((OP_TYPE_STRUCT, members)) => return self.structure(id, members, depth),
            _ => LayoutKind::Scalar(self.scalar(id)?),
        };
        Layout::explicit(kind, None)
    }

    /// A specialization constant counts with its default value.
    pub(super) fn array_len(&self, id: u32) -> Result<usize, LayoutError> {
        let len = self.constants.value(id).and_then(|len| u32::try_from(len).ok());
        len.map(|len| len as usize).ok_or_else(|| {
            syntax(format!("the array length %{id} cannot be computed from the module's constants"))
        })
    }

    fn structure(&mut self, id: u32, types: &[u32], depth: usize) -> Result<Layout, LayoutError> {
        if let Some(known) = self.structs.get(&id) {
            return Ok(known.clone());
        }
        let mut members = Vec::new();
        for (index, member_type) in (0..).zip(types) {
            let member = (id, Some(index));
            let name = self.name(member).unwrap_or_else(|| format!("_{index}"));
            members.push(Member {
                is_padding: is_named_like_padding(&name) && !self.read_padding.contains(&name),
                name,
                offset: self.required(member, OFFSET, "Offset")?,
                layout: self.layout(*member_type, member, depth + 1)?,
            });
        }
        members.sort_by_key(|member| member.offset);
        let name = self.name((id, None)).unwrap_or_else(|| format!("_{id}"));
        let layout = Layout::explicit(LayoutKind::Struct { name, members }, None)?;
        self.structs.insert(id, layout.clone());
        Ok(layout)
    }
}
