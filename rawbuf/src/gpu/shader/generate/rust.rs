//! Prints Rust. Every path is absolute, so that no name of a shader's can hide one.

use std::collections::{HashMap, HashSet};
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::names::snake_case;
use super::spell::is_listed;
use super::unique::{Names, unique_in};
use super::unit::{Buffer, Math, Unit, parts, within_limit};
use super::vertices::VertexStruct;
use crate::gpu::encode::vertex_format::VertexFormat;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::{Packer, Placement, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn for gen \
    if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type typeof \
    unsafe unsized use virtual where while yield";
/// These cannot be raw identifiers.
const PATH_WORDS: &str = "crate self Self super";

/// An item with one of these names would hide what the generated code uses.
const PREDECLARED: &str = "bool f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 usize rustfmt source out";

/// rustfmt breaks longer lines.
const LINE: usize = 100;

/// The standard library has `Default` for arrays up to this length.
const DEFAULT_LEN: usize = 32;

/// A type as it is written, and the traits that a struct can derive over it.
#[derive(Clone)]
struct Type {
    text: String,
    is_copy: bool,
    has_default: bool,
}

#[derive(Default)]
struct Printer {
    math: Math,
    code: String,
    names: Names,
    /// The name that each item got, by its own name and its text.
    items: HashMap<(String, String), String>,
    structs: HashMap<Layout, Type>,
    assertions: Vec<String>,
}

pub(super) fn print(units: &[Unit], math: Math) -> Result<String, LayoutError> {
    let mut printer = Printer {
        math,
        code: "// Written by `rawbuf generate`, from shaders. Do not edit it.\n".into(),
        ..Printer::default()
    };
    let mut modules = Vec::new();
    for unit in units {
        for (name, value) in &unit.lengths {
            let lint =
                if name.contains(char::is_lowercase) { ", non_upper_case_globals" } else { "" };
            printer.item(name, &format!("/// A constant that sizes an array.\n#[rustfmt::skip]\n#[allow(dead_code{lint})]\npub const "), &format!(": usize = {value};\n"));
        }
        let mut names = Names::new();
        let buffers: Vec<String> = unit
            .buffers
            .iter()
            .map(|buffer| printer.buffer(buffer, &mut names))
            .collect::<Result<_, _>>()?;
        for layout in &unit.structs {
            printer.spell(layout)?;
        }
        unit.vertices.iter().for_each(|vertex| printer.vertex(vertex));
        modules.push((&unit.name, buffers.join("\n")));
    }
    // Types come first, so that they keep their names.
    for (name, buffers) in modules.into_iter().filter(|module| !module.1.is_empty()) {
        let head = "/// The buffers of a shader.\n#[rustfmt::skip]\n#[allow(dead_code, clippy::module_inception, clippy::type_complexity)]\npub mod ";
        printer.item(name, head, &format!(" {{\n{buffers}}}\n"));
    }
    let mut seen = HashSet::new();
    let assertions: String =
        printer.assertions.iter().filter(|line| seen.insert(*line)).map(String::as_str).collect();
    if !assertions.is_empty() {
        printer.code += &format!(
            "\n// The sizes and offsets that the shaders have.\n#[rustfmt::skip]\nconst _: () = {{\n{assertions}}};\n"
        );
    }
    within_limit(&printer.code)?;
    Ok(printer.code)
}

/// Returns a name that is new in `taken`, and that Rust accepts.
fn declare(taken: &mut Names, name: &str, forbidden: &[&str]) -> String {
    let is_forbidden = forbidden.iter().any(|words| is_listed(words, name));
    let name = unique_in(taken, if is_forbidden { format!("{name}_") } else { name.into() });
    if is_listed(KEYWORDS, &name) { format!("r#{name}") } else { name }
}

impl Printer {
    /// Prints `head`, a name and `rest`, unless that item is already there. Returns its name.
    fn item(&mut self, name: &str, head: &str, rest: &str) -> String {
        let key = (name.to_string(), format!("{head}{rest}"));
        if let Some(known) = self.items.get(&key) {
            return known.clone();
        }
        let name = declare(&mut self.names, name, &[PATH_WORDS, PREDECLARED]);
        self.code += &format!("\n{head}{name}{rest}");
        self.items.insert(key, name.clone());
        name
    }

    fn buffer(
        &mut self,
        Buffer { name, binding, layout }: &Buffer,
        taken: &mut Names,
    ) -> Result<String, LayoutError> {
        let (data, rule) = (self.spell_from(layout, "super::super::")?.text, layout.rule()?);
        let mut text = format!(
            "    /// `{name}`.\n    pub mod {} {{\n",
            declare(taken, &snake_case(name), &[PATH_WORDS, PREDECLARED])
        );
        if let Some((group, binding)) = binding {
            text += &format!(
                "        /// Its group, or descriptor set.\n        pub const GROUP: u32 = {group};\n"
            );
            text +=
                &format!("        /// Its binding.\n        pub const BINDING: u32 = {binding};\n");
        }
        text += &format!(
            "        /// The rule to write it by.\n        pub type Rule = ::rawbuf::gpu::{rule:?};\n"
        );
        Ok(text + &format!("        /// What it holds.\n        pub type Data = {data};\n    }}\n"))
    }

    fn spell(&mut self, layout: &Layout) -> Result<Type, LayoutError> {
        self.spell_from(layout, "")
    }

    /// Spells a type, where `path` leads to the structs.
    fn spell_from(&mut self, layout: &Layout, path: &str) -> Result<Type, LayoutError> {
        Ok(match layout.kind() {
            LayoutKind::Array { element, len: Some(len), .. } => {
                let Type { text, is_copy, has_default } = self.spell_from(element, path)?;
                Type {
                    text: format!("[{text}; {len}]"),
                    is_copy,
                    has_default: has_default && *len <= DEFAULT_LEN,
                }
            }
            LayoutKind::Array { element, .. } => Type {
                text: format!("::std::vec::Vec<{}>", self.spell_from(element, path)?.text),
                is_copy: false,
                has_default: true,
            },
            LayoutKind::Struct { .. } => {
                let found = self.structure(layout)?;
                Type { text: format!("{path}{}", found.text), ..found }
            }
            numeric => {
                let text = library_type(self.math, numeric).unwrap_or_else(|| own_type(numeric));
                Type { has_default: !text.starts_with("::mint"), is_copy: true, text }
            }
        })
    }

    fn structure(&mut self, layout: &Layout) -> Result<Type, LayoutError> {
        if let Some(known) = self.structs.get(layout) {
            return Ok(known.clone());
        }
        within_limit(&self.code)?;
        let ((name, members), rule) = (parts(layout), layout.rule()?);
        let (mut packer, mut taken, mut fields) = (Packer::new(rule), Names::new(), Vec::new());
        let (mut is_copy, mut has_default) = (true, true);
        for (index, member) in members.iter().enumerate() {
            let (extent, mut options) = (member.layout.extent(), Vec::new());
            if packer.fit(packer.end(), extent, 1) != member.offset {
                options.push(format!("offset = {}", member.offset));
            }
            packer
                .place(extent, Placement::NATURAL.offset(member.offset))
                .expect("the rule placed it there");
            if index + 1 == members.len()
                && packer.finish().is_ok_and(|all| all.size < layout.size())
            {
                options.push(format!("size = {}", layout.size() - member.offset));
            }
            let ty = self.spell(&member.layout)?;
            (is_copy, has_default) = (is_copy && ty.is_copy, has_default && ty.has_default);
            let attribute = if options.is_empty() {
                String::new()
            } else {
                format!("gpu({})", options.join(", "))
            };
            fields.push((attribute, declare(&mut taken, &member.name, &[PATH_WORDS]), ty.text));
        }
        let derives = ["Clone"]
            .into_iter()
            .chain(is_copy.then_some("Copy"))
            .chain(["Debug"])
            .chain(has_default.then_some("Default"));
        let attributes = format!(
            "#[derive({}, ::rawbuf::gpu::GpuData)]\n",
            derives.collect::<Vec<_>>().join(", ")
        );
        let text = self.struct_item(name, "A shader's struct.", &attributes, &fields);
        let offsets: Vec<String> = members.iter().map(|member| member.offset.to_string()).collect();
        self.assertions.push(format!(
            "    ::rawbuf::gpu::assert_layout::<::rawbuf::gpu::{rule:?}, {text}>({}, &[{}]);\n",
            layout.size(),
            offsets.join(", ")
        ));
        let found = Type { text, is_copy, has_default };
        self.structs.insert(layout.clone(), found.clone());
        Ok(found)
    }

    /// The fields are plain arrays, since a math library's types may be padded.
    fn vertex(&mut self, VertexStruct { name, fields: planned, size }: &VertexStruct) {
        let (mut taken, mut fields, mut end) = (Names::new(), Vec::new(), 0);
        let names = Vec::from_iter(
            planned.iter().map(|field| declare(&mut taken, &field.name, &[PATH_WORDS])),
        );
        let mut padding = |from: usize, to: usize| {
            (from < to).then(|| {
                (
                    "vertex(skip)".into(),
                    declare(&mut taken, &format!("_pad{from}"), &[]),
                    format!("[u8; {}]", to - from),
                )
            })
        };
        for (field, name) in planned.iter().zip(names) {
            let (scalar, len) = field.stored();
            let mut text = scalar.to_string();
            if len > 1 || field.columns > 1 {
                text = format!("[{text}; {len}]");
            }
            if field.columns > 1 {
                text = format!("[{text}; {}]", field.columns);
            }
            let is_plain = VertexFormat::plain(scalar, len) == Some(field.format);
            let format =
                if is_plain { String::new() } else { format!(", format = {:?}", field.format) };
            fields.extend(padding(end, field.offset));
            fields.push((format!("vertex(location = {}{format})", field.location), name, text));
            end = field.end();
        }
        fields.extend(padding(end, *size));
        let attributes =
            "#[derive(Clone, Copy, Debug, ::rawbuf::gpu::Vertex)]\n#[vertex(pod)]\n#[repr(C)]\n";
        self.struct_item(name, "The inputs of a vertex shader.", attributes, &fields);
    }

    /// Prints a struct from the attribute, the name and the type of each field.
    fn struct_item(
        &mut self,
        name: &str,
        summary: &str,
        attributes: &str,
        fields: &[(String, String, String)],
    ) -> String {
        let mut body = String::from(" {\n");
        for (attribute, name, ty) in fields {
            if !attribute.is_empty() {
                body += &format!("    #[{attribute}]\n");
            }
            body += &format!("    pub {name}: {ty},\n");
        }
        let mut lints = Vec::from(["dead_code", "missing_docs", "non_camel_case_types"]);
        lints.extend(
            fields
                .iter()
                .any(|field| field.1 != snake_case(&field.1) && !field.1.starts_with("r#"))
                .then_some("non_snake_case"),
        );
        let mut head = format!("/// {summary}\n#[allow({})]\n", lints.join(", "));
        if !name.contains(char::is_lowercase) || body.contains("[[[") {
            head += "#[allow(clippy::type_complexity, clippy::upper_case_acronyms)]\n";
        }
        if body.lines().any(|line| line.len() > LINE) || name.len() > LINE / 2 {
            head += "#[rustfmt::skip]\n";
        }
        self.item(name, &format!("{head}{attributes}pub struct "), &(body + "}\n"))
    }
}

fn scalar_type(scalar: ScalarType) -> String {
    if scalar == ScalarType::F16 { "::half::f16".into() } else { scalar.to_string() }
}

fn own_type(kind: &LayoutKind) -> String {
    match *kind {
        LayoutKind::Vector { scalar, len } => {
            format!("::rawbuf::gpu::Vector<{}, {len}>", scalar_type(scalar))
        }
        LayoutKind::Matrix { scalar, columns, rows, row_major, .. } => {
            format!(
                "::rawbuf::gpu::{}Matrix<{}, {columns}, {rows}>",
                if row_major { "Row" } else { "" },
                scalar_type(scalar)
            )
        }
        LayoutKind::Scalar(scalar) => scalar_type(scalar),
        _ => unreachable!("only numbers are spelled here"),
    }
}

fn library_type(math: Math, kind: &LayoutKind) -> Option<String> {
    let glam_prefix = |scalar| match scalar {
        ScalarType::F32 => Some(""),
        ScalarType::F64 => Some("D"),
        ScalarType::I32 => Some("I"),
        ScalarType::U32 => Some("U"),
        ScalarType::Bool => Some("B"),
        _ => None,
    };
    Some(match (math, kind.clone()) {
        (Math::Glam, LayoutKind::Vector { scalar, len }) => {
            format!("::glam::{}Vec{len}", glam_prefix(scalar)?)
        }
        (Math::Glam, LayoutKind::Matrix { scalar, columns, rows, row_major: false, .. })
            if columns == rows =>
        {
            format!("::glam::{}Mat{rows}", glam_prefix(scalar)?)
        }
        (Math::Mint, LayoutKind::Vector { scalar, len }) => {
            format!("::mint::Vector{len}<{}>", scalar_type(scalar))
        }
        (Math::Mint, LayoutKind::Matrix { scalar, columns, rows, row_major, .. }) => {
            let size = if rows == columns { rows.to_string() } else { format!("{rows}x{columns}") };
            format!(
                "::mint::{}Matrix{size}<{}>",
                if row_major { "Row" } else { "Column" },
                scalar_type(scalar)
            )
        }
        (Math::Nalgebra, LayoutKind::Vector { scalar, len }) => {
            format!("::nalgebra::Vector{len}<{}>", scalar_type(scalar))
        }
        (Math::Nalgebra, LayoutKind::Matrix { scalar, columns, rows, row_major: false, .. }) => {
            format!("::nalgebra::SMatrix<{}, {rows}, {columns}>", scalar_type(scalar))
        }
        _ => return None,
    })
}
