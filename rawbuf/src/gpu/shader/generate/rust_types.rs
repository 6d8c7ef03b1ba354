//! A shader's structs in Rust. Every path is absolute, so that no name of a shader's can hide one.

use std::collections::HashMap;
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::catalog::Catalog;
use super::options::Math;
use super::unit::{Unit, parts, within_limit};
use super::vertices::VertexStruct;
use crate::gpu::encode::vertex_format::VertexFormat;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::{Packer, Placement, RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind};
use crate::languages::unique::{Names, is_listed, unique_in};

const KEYWORDS: &str = "abstract as async await become box break const continue do dyn else enum extern false final fn for gen \
    if impl in let loop macro match mod move mut override priv pub ref return static struct trait true try type typeof \
    unsafe unsized use virtual where while yield";
/// These cannot be raw identifiers.
const PATH_WORDS: &str = "crate self Self super";

/// An item with one of these names would hide what the generated code uses.
const PREDECLARED: &str = "bool f32 f64 i8 i16 i32 i64 u8 u16 u32 u64 usize str rustfmt source out";

/// The standard library has `Default` for arrays up to this length.
const DEFAULT_LEN: usize = 32;

/// Stands for the name of a struct in a type's text.
const STRUCT: &str = "$";

/// Returns a name for an item that is new in `taken`, and that Rust accepts.
pub(super) fn declare(taken: &mut Names, name: &str) -> String {
    declare_unless(taken, name, &[PATH_WORDS, PREDECLARED])
}

/// The same for a constant beside derives, whose variables it would hide.
pub(super) fn declare_length(taken: &mut Names, name: &str) -> String {
    declare_unless(taken, name, &[PATH_WORDS, PREDECLARED, "f other state vertex"])
}

/// The same for a field or a constant, which hide no type.
pub(super) fn declare_plainly(taken: &mut Names, name: &str) -> String {
    declare_unless(taken, name, &[PATH_WORDS])
}

fn declare_unless(taken: &mut Names, name: &str, forbidden: &[&str]) -> String {
    let is_forbidden = forbidden.iter().any(|words| is_listed(words, name));
    let name = unique_in(taken, if is_forbidden { format!("{name}_") } else { name.into() });
    if is_listed(KEYWORDS, &name) { format!("r#{name}") } else { name }
}

#[derive(Clone, Hash)]
pub(super) struct Type {
    text: String,
    /// The struct in it, if there is one.
    holds: Option<u64>,
    is_copy: bool,
    /// The expression for its zeros, where `Default` is missing or gives something else.
    zeros: Option<String>,
}

impl Type {
    fn plain(text: String) -> Self {
        Self { text, holds: None, is_copy: true, zeros: None }
    }

    pub(super) fn spelled(&self, name_of: impl Fn(u64) -> String) -> String {
        self.holds.map_or(self.text.clone(), |id| self.text.replace(STRUCT, &name_of(id)))
    }

    fn zeros(&self) -> &str {
        self.zeros.as_deref().unwrap_or("::core::default::Default::default()")
    }
}

#[derive(Hash)]
pub(super) struct Definition {
    is_vertex: bool,
    /// The attribute, the name and the type of each field.
    fields: Vec<(String, String, Type)>,
}

/// The size and the offsets that a rule must give a struct.
pub(super) type Assertion = (u64, RuleKind, usize, Vec<usize>);

pub(super) struct Types {
    pub catalog: Catalog<Definition>,
    pub assertions: Vec<Assertion>,
    math: Math,
    known: HashMap<Layout, Type>,
    /// About how many bytes of code the structs take.
    len: usize,
}

impl Types {
    pub(super) fn of(unit: &Unit, math: Math) -> Result<Self, LayoutError> {
        let mut types = Self {
            catalog: Catalog::new(),
            assertions: Vec::new(),
            math,
            known: HashMap::new(),
            len: 0,
        };
        for (place, layout) in unit.layouts() {
            types.spell(layout, place)?;
        }
        unit.vertices.iter().for_each(|vertex| types.vertex(vertex));
        Ok(types)
    }

    pub(super) fn spell(&mut self, layout: &Layout, place: &str) -> Result<Type, LayoutError> {
        Ok(match layout.kind() {
            LayoutKind::Array { element, len: Some(len), .. } => {
                let element = self.spell(element, place)?;
                let zeros = (element.zeros.is_some() || *len > DEFAULT_LEN)
                    .then(|| format!("[{}; {len}]", element.zeros()));
                Type { text: format!("[{}; {len}]", element.text), zeros, ..element }
            }
            LayoutKind::Array { element, .. } => {
                let element = self.spell(element, place)?;
                Type {
                    text: format!("::std::vec::Vec<{}>", element.text),
                    is_copy: false,
                    zeros: None,
                    ..element
                }
            }
            LayoutKind::Struct { .. } => self.structure(layout, place)?,
            numeric => {
                let text = library_type(self.math, numeric).unwrap_or_else(|| own_type(numeric));
                // mint's types have no default, and that of glam's matrices is the identity.
                let has_other_default = text.starts_with("::mint")
                    || text.starts_with("::glam") && text.contains("Mat");
                Type {
                    zeros: has_other_default.then(|| "::rawbuf::gpu::__private::zeroed()".into()),
                    ..Type::plain(text)
                }
            }
        })
    }

    fn structure(&mut self, layout: &Layout, place: &str) -> Result<Type, LayoutError> {
        if let Some(known) = self.known.get(layout) {
            return Ok(known.clone());
        }
        let ((name, members), rule) = (parts(layout), layout.rule()?);
        self.len += members
            .iter()
            .map(|member| member.name.len() + parts(&member.layout).0.len())
            .sum::<usize>();
        within_limit(self.len)?;
        let (mut packer, mut taken, mut fields) = (Packer::new(rule), Names::new(), Vec::new());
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
            let attribute = if options.is_empty() {
                String::new()
            } else {
                format!("gpu({})", options.join(", "))
            };
            let ty = self.spell(&member.layout, &format!("{place}_{}", member.name))?;
            fields.push((attribute, declare_plainly(&mut taken, &member.name), ty));
        }
        let is_copy = fields.iter().all(|(_, _, ty)| ty.is_copy);
        let id = self.catalog.add(name, place, Definition { is_vertex: false, fields });
        self.assertions.push((
            id,
            rule,
            layout.size(),
            members.iter().map(|member| member.offset).collect(),
        ));
        let found = Type { text: STRUCT.into(), holds: Some(id), is_copy, zeros: None };
        self.known.insert(layout.clone(), found.clone());
        Ok(found)
    }

    /// The fields are plain arrays, since a math library's types may be padded.
    fn vertex(&mut self, VertexStruct { name, fields: planned, size }: &VertexStruct) {
        let (mut taken, mut fields, mut end) = (Names::new(), Vec::new(), 0);
        let names =
            Vec::from_iter(planned.iter().map(|field| declare_plainly(&mut taken, &field.name)));
        let array = |element: Type, len: usize| Type {
            zeros: (len > DEFAULT_LEN).then(|| format!("[{}; {len}]", element.zeros())),
            ..Type::plain(format!("[{}; {len}]", element.text))
        };
        let mut padding = |from: usize, to: usize| {
            (from < to).then(|| {
                (
                    "vertex(skip)".into(),
                    declare_plainly(&mut taken, &format!("_pad{from}")),
                    array(Type::plain("u8".into()), to - from),
                )
            })
        };
        for (field, name) in planned.iter().zip(names) {
            let (scalar, len) = field.stored();
            let mut ty = Type::plain(scalar.to_string());
            if len > 1 || field.columns > 1 {
                ty = array(ty, len);
            }
            if field.columns > 1 {
                ty = array(ty, field.columns);
            }
            let is_plain = VertexFormat::plain(scalar, len) == Some(field.format);
            let format =
                if is_plain { String::new() } else { format!(", format = {:?}", field.format) };
            fields.extend(padding(end, field.offset));
            fields.push((format!("vertex(location = {}{format})", field.location), name, ty));
            end = field.end();
        }
        fields.extend(padding(end, *size));
        self.catalog.add(name, "vertex", Definition { is_vertex: true, fields });
    }
}

impl Definition {
    /// Prints the struct inside a module, with `more` derives.
    pub(super) fn print(
        &self,
        name: &str,
        name_of: impl Fn(u64) -> String,
        more: &[String],
    ) -> String {
        let (mut body, mut zeros) = (String::new(), String::new());
        for (attribute, field, ty) in &self.fields {
            if !attribute.is_empty() {
                body += &format!("        #[{attribute}]\n");
            }
            body += &format!("        pub {field}: {},\n", ty.spelled(&name_of));
            zeros += &format!("                {field}: {},\n", ty.zeros());
        }
        let all = |test: fn(&Type) -> bool| self.fields.iter().all(|(_, _, ty)| test(ty));
        let (has_default, own) = (
            all(|ty| ty.zeros.is_none()),
            if self.is_vertex { "::rawbuf::gpu::Vertex" } else { "::rawbuf::gpu::GpuData" },
        );
        let derives = [
            ("Clone", true),
            ("Copy", all(|ty| ty.is_copy)),
            ("Debug", true),
            ("Default", has_default),
            ("PartialEq", true),
            (own, true),
        ];
        let derives = Vec::from_iter(
            derives
                .iter()
                .filter(|derive| derive.1)
                .map(|derive| derive.0)
                .chain(more.iter().map(String::as_str)),
        )
        .join(", ");
        let (summary, attributes) = match self.is_vertex {
            true => ("The inputs of a vertex shader.", "    #[vertex(pod)]\n    #[repr(C)]\n"),
            false => ("A shader's struct.", ""),
        };
        let mut text = format!(
            "\n    /// {summary}\n    #[derive({derives})]\n{attributes}    pub struct {name} {{\n{body}    }}\n"
        );
        if !has_default {
            text += &format!(
                "\n    impl ::core::default::Default for {name} {{\n        fn default() -> Self {{\n            Self {{\n{zeros}            }}\n        }}\n    }}\n"
            );
        }
        text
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
