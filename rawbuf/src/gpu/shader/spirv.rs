//! SPIR-V's types, names and layout decorations. Numbers are those of the SPIR-V specification.
//!
//! naga's reader refuses some valid layouts, such as a `std140` `mat2`, so this reads them itself.

use std::collections::HashMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::{Block, Number, SPIRV_MAGIC, Space, syntax};
use crate::gpu::layout::MAX_DEPTH;
use crate::gpu::{Layout, LayoutError, LayoutKind, Member, ScalarType};

const HEADER_WORDS: usize = 5;
/// Names are cut to this many bytes, because a name is copied for each use of its type.
const MAX_NAME: usize = 1024;

const MAX_BLOCKS: usize = 8192;
/// The most uses of types in all blocks together. Only a struct's layout is cached, so any other
/// type is built again for each use.
const MAX_TYPE_USES: usize = 1 << 18;

const OP_SOURCE: u32 = 3;
const OP_NAME: u32 = 5;
const OP_MEMBER_NAME: u32 = 6;
const OP_TYPE_INT: u32 = 21;
const OP_TYPE_FLOAT: u32 = 22;
const OP_TYPE_VECTOR: u32 = 23;
const OP_TYPE_MATRIX: u32 = 24;
const OP_TYPE_ARRAY: u32 = 28;
const OP_TYPE_RUNTIME_ARRAY: u32 = 29;
const OP_TYPE_STRUCT: u32 = 30;
const OP_TYPE_POINTER: u32 = 32;
const OP_CONSTANT: u32 = 43;
const OP_SPEC_CONSTANT: u32 = 50;
const OP_VARIABLE: u32 = 59;
const OP_DECORATE: u32 = 71;
const OP_MEMBER_DECORATE: u32 = 72;

const SOURCE_HLSL: u32 = 5;
const SOURCE_SLANG: u32 = 11;

const BUFFER_BLOCK: u32 = 3;
const ROW_MAJOR: u32 = 4;
const ARRAY_STRIDE: u32 = 6;
const MATRIX_STRIDE: u32 = 7;
const BINDING: u32 = 33;
const DESCRIPTOR_SET: u32 = 34;
const OFFSET: u32 = 35;

const UNIFORM: u32 = 2;
const PUSH_CONSTANT: u32 = 9;
const STORAGE_BUFFER: u32 = 12;

/// An id, or one member of the struct with that id.
type Target = (u32, Option<u32>);

#[derive(Default)]
struct Module<'a> {
    names: HashMap<Target, String>,
    /// The first literal of each decoration, or 0 if it has none.
    decorations: HashMap<(Target, u32), u32>,
    /// For each type id, the opcode and the operands that follow the id.
    types: HashMap<u32, (u32, &'a [u32])>,
    constants: HashMap<u32, &'a [u32]>,
    /// The pointer type, id and storage class of each buffer variable.
    variables: Vec<[u32; 3]>,
    structs: HashMap<u32, Layout>,
    type_uses: usize,
    /// HLSL compilers emit every matrix transposed, with the opposite order.
    is_from_hlsl: bool,
}

pub(super) fn blocks(bytes: &[u8]) -> Result<Vec<Block>, LayoutError> {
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
    let variables = core::mem::take(&mut module.variables);
    LayoutError::within("blocks", variables.len(), MAX_BLOCKS)?;
    variables.into_iter().map(|variable| module.block(variable)).collect()
}

fn string(words: &[u32]) -> String {
    let bytes: Vec<u8> = words
        .iter()
        .flat_map(|word| word.to_le_bytes())
        .take_while(|byte| *byte != 0)
        .take(MAX_NAME)
        .collect();
    String::from_utf8_lossy(&bytes).replace(char::is_control, "?")
}

impl<'a> Module<'a> {
    fn parse(words: &'a [u32]) -> Result<Self, LayoutError> {
        let mut module = Self::default();
        let mut at = HEADER_WORDS;
        while let Some(first) = words.get(at) {
            let (opcode, len) = (first & 0xffff, (first >> 16) as usize);
            let operands = words.get(at + 1..at + len).ok_or_else(|| {
                syntax(format!("the SPIR-V instruction at word {at} is cut short"))
            })?;
            match (opcode, operands) {
                (OP_SOURCE, [SOURCE_HLSL | SOURCE_SLANG, ..]) => module.is_from_hlsl = true,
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
                (OP_TYPE_INT..=OP_TYPE_POINTER, [id, rest @ ..]) => {
                    _ = module.types.insert(*id, (opcode, rest))
                }
                (OP_CONSTANT | OP_SPEC_CONSTANT, [_, id, value @ ..]) => {
                    _ = module.constants.insert(*id, value)
                }
                (
                    OP_VARIABLE,
                    &[pointer, id, class @ (UNIFORM | PUSH_CONSTANT | STORAGE_BUFFER), ..],
                ) => module.variables.push([pointer, id, class]),
                _ => {}
            }
            at += len;
        }
        Ok(module)
    }

    fn decorate(&mut self, target: Target, kind: u32, literals: &[u32]) {
        self.decorations.insert((target, kind), literals.first().copied().unwrap_or(0));
    }

    fn decoration(&self, target: Target, kind: u32) -> Option<u32> {
        self.decorations.get(&(target, kind)).copied()
    }

    fn required(&self, target: Target, kind: u32, name: &str) -> Result<usize, LayoutError> {
        let value = self.decoration(target, kind).map(|value| value as usize);
        value.ok_or_else(|| syntax(format!("type %{} lacks the decoration {name}", target.0)))
    }

    fn name(&self, target: Target) -> Option<String> {
        self.names.get(&target).filter(|name| !name.is_empty()).cloned()
    }

    fn block(&mut self, [pointer, id, class]: [u32; 3]) -> Result<Block, LayoutError> {
        let Some(&(OP_TYPE_POINTER, &[_, mut target])) = self.types.get(&pointer) else {
            return Err(syntax(format!("variable %{id} is not a pointer")));
        };
        // An array of descriptors is many buffers of one layout.
        for _ in 0..MAX_DEPTH {
            if let Some((OP_TYPE_ARRAY | OP_TYPE_RUNTIME_ARRAY, [element, ..])) =
                self.types.get(&target)
            {
                target = *element;
            }
        }
        let name = self.name((id, None)).or(self.name((target, None))).unwrap_or(format!("_{id}"));
        let space = match class {
            PUSH_CONSTANT => Space::PushConstant,
            UNIFORM if self.decoration((target, None), BUFFER_BLOCK).is_none() => Space::Uniform,
            _ => Space::Storage,
        };
        let set = self.decoration((id, None), DESCRIPTOR_SET).unwrap_or(0);
        let binding = self.decoration((id, None), BINDING).map(|binding| (set, binding));
        let layout = self
            .layout(target, (id, None), 0)
            .map_err(|error| error.prefixed(format_args!("`{name}`: ")))?;
        Ok(Block { name, space, binding, layout })
    }

    fn scalar(&self, id: u32) -> Result<ScalarType, LayoutError> {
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
    fn layout(&mut self, id: u32, member: Target, depth: usize) -> Result<Layout, LayoutError> {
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
                let (columns, rows) =
                    if self.is_from_hlsl { (rows, columns) } else { (columns, rows) };
                LayoutKind::Matrix {
                    scalar: self.scalar(component)?,
                    columns: columns as usize,
                    rows: rows as usize,
                    row_major: self.decoration(member, ROW_MAJOR).is_some() != self.is_from_hlsl,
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
    fn array_len(&self, id: u32) -> Result<usize, LayoutError> {
        match self.constants.get(&id) {
            Some([len] | [len, 0]) => Ok(*len as usize),
            _ => Err(syntax(format!("the array length %{id} is not a plain constant"))),
        }
    }

    fn structure(&mut self, id: u32, types: &[u32], depth: usize) -> Result<Layout, LayoutError> {
        if let Some(known) = self.structs.get(&id) {
            return Ok(known.clone());
        }
        let mut members = Vec::new();
        for (index, member_type) in (0..).zip(types) {
            let member = (id, Some(index));
            members.push(Member {
                name: self.name(member).unwrap_or_else(|| format!("_{index}")),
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
