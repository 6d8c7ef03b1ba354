//! Printing a layout as shader source.
//!
//! The declared members are laid out again, as the shader compiler will. Where an explicit offset,
//! alignment or size put a member later than that, padding members make up the difference.

use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::spell::Language;
use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::layout::rules::{Extent, Packer, Placement, RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind, Member};
use crate::languages::unique::{Names, unique_in};

/// The limit on padding members, beyond which a declaration would be unreadable.
const MAX_PADS: usize = 4096;

/// A member's type as declared: `base` with array lengths, outermost first.
struct Declared {
    base: String,
    lens: Vec<Option<usize>>,
    extent: Extent,
}

struct Printer {
    rule: RuleKind,
    language: Language,
    /// The name and extent of each struct that is declared, by fingerprint.
    structs: BTreeMap<(u64, usize), (String, Extent)>,
    names: Names,
    scalars: Vec<ScalarType>,
    text: String,
}

/// What a shader may do with a buffer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ShaderAccess {
    /// It only reads.
    Read,
    /// It reads and writes, so the buffer is a storage buffer.
    ReadWrite,
}

impl Layout {
    /// Declares this struct as a buffer at `binding`, in the language of its rule: GLSL for `Std140`
    /// (a uniform), `Std430` and `Scalar`; HLSL for `Hlsl` and `Structured`; WGSL for `Wgsl` and
    /// `WgslUniform`.
    ///
    /// The variable is the struct's name with a small first letter. A reserved word gets a `_`.
    pub fn declaration(&self, binding: u32) -> Result<String, LayoutError> {
        self.declaration_in(0, binding, ShaderAccess::Read)
    }

    /// As [`declaration`](Self::declaration), in a group, descriptor set or register space.
    pub fn declaration_in(
        &self,
        group: u32,
        binding: u32,
        access: ShaderAccess,
    ) -> Result<String, LayoutError> {
        let (rule, writes) = (self.rule()?, access == ShaderAccess::ReadWrite);
        if writes && matches!(rule, RuleKind::Hlsl | RuleKind::WgslUniform) {
            return Err(forbidden(
                "a shader cannot write a constant buffer; use the rule `Structured` or `Wgsl`",
            ));
        }
        if rule == RuleKind::Structured && self.runtime_stride().is_some() {
            return Err(forbidden(
                "a structured buffer is an array of one struct; declare its element",
            ));
        }
        let LayoutKind::Struct { name, members } = self.kind() else {
            return Err(forbidden(format!(
                "`{self}` is not a struct; declare one that has it as a field"
            )));
        };
        let language = Language::of(rule)?;
        let mut printer = Printer {
            rule,
            language,
            structs: BTreeMap::new(),
            names: Names::new(),
            scalars: Vec::new(),
            text: String::new(),
        };
        let name = printer.unique(name);
        let mut letters = name.chars();
        let variable = printer.unique(
            &letters
                .next()
                .into_iter()
                .flat_map(char::to_lowercase)
                .chain(letters)
                .collect::<String>(),
        );
        let (body, _) = printer.body(self, members, rule != RuleKind::Structured)?;
        let [space, set] = [format!(", space{group}"), format!(", set = {group}")]
            .map(|text| if group == 0 { String::new() } else { text });
        let block = match rule {
            RuleKind::Hlsl => {
                format!("cbuffer {name} : register(b{binding}{space}) {{\n{body}}};\n")
            }
            RuleKind::Structured => {
                let (kind, register) = if writes { ("RW", 'u') } else { ("", 't') };
                format!(
                    "struct {name} {{\n{body}}};\n\n{kind}StructuredBuffer<{name}> {variable} : register({register}{binding}{space});\n"
                )
            }
            RuleKind::Wgsl | RuleKind::WgslUniform => {
                let space = match (rule, writes) {
                    (RuleKind::WgslUniform, _) => "uniform",
                    (_, false) => "storage, read",
                    (_, true) => "storage, read_write",
                };
                format!(
                    "struct {name} {{\n{body}}}\n\n@group({group}) @binding({binding}) var<{space}> {variable}: {name};\n"
                )
            }
            _ => {
                let storage =
                    match (writes, rule == RuleKind::Std140 && self.runtime_stride().is_none()) {
                        (true, _) => "buffer",
                        (false, true) => "uniform",
                        (false, false) => "readonly buffer",
                    };
                format!(
                    "layout({}{set}, binding = {binding}) {storage} {name} {{\n{body}}} {variable};\n",
                    rule.name().to_lowercase()
                )
            }
        };
        Ok(language.preamble(rule, &printer.scalars) + &printer.text + &block)
    }

    /// Returns whether the layout contains a column-major matrix, and whether it contains a
    /// row-major one.
    fn matrix_orders(&self) -> [bool; 2] {
        match self.kind() {
            LayoutKind::Matrix { row_major, .. } => [!row_major, *row_major],
            LayoutKind::Array { element, .. } => element.matrix_orders(),
            LayoutKind::Struct { members, .. } => members
                .iter()
                .map(|member| member.layout.matrix_orders())
                .fold([false; 2], |all, one| [all[0] | one[0], all[1] | one[1]]),
            _ => [false; 2],
        }
    }
}

impl Printer {
    fn unique(&mut self, name: &str) -> String {
        unique_in(&mut self.names, self.language.global_identifier(name))
    }

    fn declare(&mut self, layout: &Layout) -> Result<Declared, LayoutError> {
        let plain = |base| Declared { base, lens: Vec::new(), extent: layout.0.extent };
        match layout.kind() {
            LayoutKind::Scalar(scalar)
            | LayoutKind::Vector { scalar, .. }
            | LayoutKind::Matrix { scalar, .. } => {
                self.scalars.push(*scalar);
                self.language.numeric(*scalar, layout.kind()).map(plain)
            }
            LayoutKind::Array { element, len, .. } => {
                let mut declared = self.declare(element)?;
                declared.lens.insert(0, *len);
                declared.extent = self.rule.array(declared.extent, *len).map_err(forbidden)?.0;
                Ok(declared)
            }
            LayoutKind::Struct { name, members } => {
                let key = (layout.fingerprint(), layout.0.extent.align);
                if let Some((name, extent)) = self.structs.get(&key) {
                    return Ok(Declared { extent: *extent, ..plain(name.clone()) });
                }
                let (body, extent) = self.body(layout, members, false)?;
                let name = self.unique(name);
                self.text += &format!(
                    "struct {name} {{\n{body}}}{}\n\n",
                    if self.language == Language::Wgsl { "" } else { ";" }
                );
                self.structs.insert(key, (name.clone(), extent));
                Ok(Declared { extent, ..plain(name) })
            }
        }
    }

    fn body(
        &mut self,
        layout: &Layout,
        members: &[Member],
        is_block: bool,
    ) -> Result<(String, Extent), LayoutError> {
        let mut body = Body {
            packer: Packer::new(self.rule),
            text: String::new(),
            names: Names::new(),
            pads: 0,
            align: layout.0.extent.align,
            last: None,
        };
        for member in members {
            let in_member =
                |error: LayoutError| error.prefixed(format_args!("`{layout}.{}`: ", member.name));
            let mut declared = self.declare(&member.layout).map_err(in_member)?;
            // GLSL takes the order only on a block's member, for every matrix inside it.
            if self.language == Language::Glsl && is_block {
                match member.layout.matrix_orders() {
                    [true, true] => {
                        return Err(in_member(forbidden(
                            "GLSL cannot mix row-major and column-major matrices inside one member",
                        )));
                    }
                    [false, true] => declared.base.insert_str(0, "layout(row_major) "),
                    _ => {}
                }
            }
            while body.packer.fit(body.packer.end(), declared.extent, 1) < member.offset {
                self.pad(&mut body, member.offset).map_err(in_member)?;
            }
            body.add(self.language, &member.name, &declared).map_err(in_member)?;
        }
        while !is_block && body.packer.finish().map_err(forbidden)?.size < layout.size() {
            self.pad(&mut body, layout.size())?;
        }
        Ok((body.text, body.packer.finish().map_err(forbidden)?))
    }

    /// Adds one padding member that ends at `until` or before, and does not raise the struct's alignment.
    fn pad(&mut self, body: &mut Body, until: usize) -> Result<(), LayoutError> {
        if self.language == Language::Wgsl && body.widen_last(until)? {
            return Ok(());
        }
        body.pads += 1;
        LayoutError::within("padding members", body.pads, MAX_PADS)?;
        let (end, rule) = (body.packer.end(), self.rule);
        let gap = until - end;
        let filler = match gap {
            16.. if end.is_multiple_of(16) && body.align >= 16 => {
                Layout::vector(rule, ScalarType::U32, 4)?.array(gap / 16)
            }
            4.. if end.is_multiple_of(4) && body.align >= 4 => {
                Layout::scalar(rule, ScalarType::U32)
            }
            2.. if end.is_multiple_of(2) && body.align >= 2 => {
                Layout::scalar(rule, ScalarType::F16)
            }
            _ => Layout::scalar(rule, ScalarType::U8),
        };
        let declared = self.declare(&filler?)?;
        body.add(self.language, &format!("_pad{end}"), &declared)
    }
}

/// A struct's members so far.
struct Body {
    packer: Packer,
    text: String,
    names: Names,
    pads: usize,
    align: usize,
    /// The packer and the text's length before the last member, and that member.
    last: Option<(Packer, usize, Extent)>,
}

impl Body {
    fn add(
        &mut self,
        language: Language,
        name: &str,
        declared: &Declared,
    ) -> Result<(), LayoutError> {
        self.last = Some((self.packer, self.text.len(), declared.extent));
        self.packer.place(declared.extent, Placement::NATURAL).map_err(forbidden)?;
        let name = unique_in(&mut self.names, language.identifier(name));
        self.text += &language.member(&name, &declared.base, &declared.lens);
        Ok(())
    }

    /// Pads with WGSL's `@size`, which a uniform allows even where it allows no padding member.
    fn widen_last(&mut self, until: usize) -> Result<bool, LayoutError> {
        let Some((before, line, extent)) = self.last.take() else { return Ok(false) };
        let size = until - (self.packer.end() - extent.size);
        self.packer = before;
        self.packer.place(extent, Placement::NATURAL.size(size)).map_err(forbidden)?;
        self.text.insert_str(line + super::spell::INDENT.len(), &format!("@size({size}) "));
        Ok(true)
    }
}
