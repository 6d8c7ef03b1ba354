//! Prints a header for C or for C++.
//!
//! A struct's tag ends in a hash of its layout, and has a guard of its own. So all shaders that declare it share one
//! type, also across headers that were generated separately.

use std::collections::{HashMap, HashSet};
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::catalog::ShortNames;
use super::lower::{self, Lowered};
use super::names::snake_case;
use super::pipeline::flags;
use super::scopes::{Literal, Scope, Value};
use super::unit::{Unit, within_limit};
use super::vertices::VertexStruct;
use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::layout::rules::ScalarType;
use crate::gpu::layout::tree::fingerprint_of;
use crate::gpu::shader::read::resources::ConstantValue;
use crate::languages::c::{Dialect, PREAMBLE, Printer, comment, declare, number};
use crate::languages::unique::{Names, is_listed};

/// The fields follow those of Vulkan's own structs.
const TABLES: &str = "
#ifndef RAWBUF_HAS_TABLES
#define RAWBUF_HAS_TABLES
/** For a VkDescriptorSetLayoutBinding. A count of 0 is the program's to choose. */
typedef struct rawbuf_binding { uint32_t set, binding, type, count, stages; } rawbuf_binding;
/** For a VkPushConstantRange. */
typedef struct rawbuf_push_range { uint32_t stages, offset, size; } rawbuf_push_range;
/** For a VkVertexInputAttributeDescription. */
typedef struct rawbuf_attribute { uint32_t location, format, offset; } rawbuf_attribute;
#endif
";

/// The plain words that `windows.h` declares as types or functions.
const WINDOWS_NAMES: &str = "Arc Beep BITMAP BOOL BYTE CHAR Chord CONTEXT DATE DWORD Ellipse Escape FIXED FLOAT GUID HANDLE INPUT INT LONG MAT2 MSG \
    PATTERN Pie POINT POINTS Polygon Polyline RECT Rectangle SHORT SID SIZE Sleep UINT UUID VARIANT WORD XFORM";

/// Each struct's tag.
fn tag(name: &str, id: u64, dialect: Dialect) -> String {
    declare(&mut Names::new(), &format!("{name}_{:012x}", fingerprint_of((id, dialect)) >> 16))
}

pub(super) fn print(units: &[Unit], dialect: Dialect) -> Result<String, LayoutError> {
    let mut lowered =
        units.iter().map(|unit| Lowered::of(unit, declare)).collect::<Result<Vec<_>, _>>()?;
    let entries = || lowered.iter().flat_map(|lowered| &lowered.structs.entries);
    let tags = HashMap::<_, _>::from_iter(
        entries().map(|entry| (entry.id, tag(&entry.name, entry.id, dialect))),
    );
    let members = HashSet::<String>::from_iter(
        entries().flat_map(|entry| &entry.item.fields).map(|field| field.name.clone()),
    );
    let (is_c, mut printed) = (dialect == Dialect::C, HashSet::new());
    let spelled = |id| {
        if is_c { tags[&id].clone() } else { format!("::rawbuf::types::{}", tags[&id]) }
    };
    let mut printer = Printer::new(dialect, &spelled);
    for entry in entries().filter(|entry| printed.insert(entry.id)) {
        let (tag, text) = (&tags[&entry.id], printer.structure(&tags[&entry.id], &entry.item));
        let text = if is_c {
            format!("typedef struct {tag} {tag};\n{text}")
        } else {
            format!("namespace rawbuf::types {{\n{text}}}\n")
        };
        printer.code +=
            &format!("\n#ifndef RAWBUF_HAS_{tag}\n#define RAWBUF_HAS_{tag}\n{text}#endif\n");
        within_limit(printer.code.len())?;
    }
    let (mut short_names, mut owners) = (ShortNames::new(), HashMap::new());
    for (unit, lowered) in units.iter().zip(&mut lowered) {
        let mut section =
            Section { printer: &mut printer, is_c, code: String::new(), names: Names::new() };
        section.unit(unit, lowered, &spelled, &mut short_names)?;
        let Section { code, names, .. } = section;
        if let Some((name, other)) = names
            .into_keys()
            .filter(|_| is_c)
            .find_map(|name| Some((name.clone(), owners.insert(name, &unit.name)?)))
        {
            return Err(forbidden(format!(
                "the shaders `{other}` and `{}` both need the name `{name}`; give one another name with --as",
                unit.name
            )));
        }
        // Two headers may both have this shader.
        let guard =
            format!("RAWBUF_HAS_{}_{:016x}", unit.name.trim_matches('_'), fingerprint_of(&code));
        printer.code += &format!("\n#ifndef {guard}\n#define {guard}\n{code}#endif\n");
        within_limit(printer.code.len())?;
    }
    // A name becomes a macro once it has two meanings, and that would rename a member.
    for (name, meaning) in short_names
        .all()
        .filter(|(name, _)| is_c && !members.contains(name) && !owners.contains_key(name))
    {
        printer.code += &short_name(&name, meaning);
    }
    let includes = match dialect {
        Dialect::C => String::new(),
        Dialect::Cpp { has_glm } => format!(
            "{}{}",
            if has_glm { "\n#include <glm/glm.hpp>" } else { "" },
            include_str!("shaders.hpp")
        ),
    };
    let (title, guard) = (
        "/* Written by `rawbuf generate`, from shaders. Do not edit it. */",
        format!("RAWBUF_SHADERS_{:016X}_", fingerprint_of(&printer.code)),
    );
    Ok(format!(
        "{title}\n#ifndef {guard}\n#define {guard}\n\n{PREAMBLE}{includes}{TABLES}{}\n#endif\n",
        printer.code
    ))
}

/// Declares a name without its shader's. If another header gives it another meaning, any later use fails to compile.
fn short_name(name: &str, meaning: Option<(u64, String)>) -> String {
    let (id, declaration) =
        meaning.map_or((0, String::new()), |(id, declaration)| (id >> 4, declaration));
    let unless_on_windows = if is_listed(WINDOWS_NAMES, name) { " || defined(_WIN32)" } else { "" };
    format!(
        "\n#if defined({name}){unless_on_windows}\n#elif !defined(RAWBUF_MEANING_OF_{name})\n#define RAWBUF_MEANING_OF_{name} {id:#x}\n{declaration}\
         #elif RAWBUF_MEANING_OF_{name} != {id:#x}\n#define {name} {name}_has_two_meanings_so_put_its_shaders_name_before_it\n#endif\n"
    )
}

/// The code for one unit. C joins the names of scopes, and C++ nests namespaces.
struct Section<'p, 'n> {
    printer: &'p mut Printer<'n>,
    is_c: bool,
    code: String,
    /// The names in the current namespace.
    names: Names,
}

impl Section<'_, '_> {
    fn unit(
        &mut self,
        unit: &Unit,
        lowered: &mut Lowered,
        spelled: &dyn Fn(u64) -> String,
        short_names: &mut ShortNames<String>,
    ) -> Result<(), LayoutError> {
        let (prefix, short) =
            (unit.name.trim_start_matches('_'), |name: &str| declare(&mut Names::new(), name));
        let prefix = &if prefix.starts_with(char::is_numeric) {
            format!("shader_{prefix}")
        } else {
            prefix.into()
        };
        if !self.is_c {
            self.code += &format!("namespace shaders::{} {{\n", short(prefix));
        }
        for scope in &unit.scopes {
            self.scope(prefix, scope, lowered)?;
        }
        let names = lowered.structs.names(|name| self.type_name(prefix, name));
        for entry in &lowered.structs.entries {
            let alias = |name: &str| format!("typedef {} {name};\n", spelled(entry.id));
            self.code += &alias(&names[&entry.id]);
            short_names.add(&short(&entry.name), entry.id, alias(&short(&entry.name)));
        }
        for (name, value) in &unit.lengths {
            let literal = Literal::Numbers(
                ScalarType::U32,
                Vec::from([ConstantValue::Integer((*value).into())]),
            );
            self.value(
                prefix,
                &Value { name: name.clone(), docs: "A constant that sizes an array.", literal },
            );
            short_names.add(
                &short(name),
                fingerprint_of(value),
                format!("RAWBUF_CONSTANT_({}, {value});\n", short(name)),
            );
        }
        let mut seen = HashSet::new();
        for (vertex, id) in
            unit.vertices.iter().zip(&lowered.vertices).filter(|(_, id)| seen.insert(**id))
        {
            self.attributes(prefix, names[id].trim_start_matches(&format!("{prefix}_")), vertex);
        }
        self.pipeline(prefix, unit);
        self.code += if self.is_c { "" } else { "}\n" };
        Ok(())
    }

    fn type_name(&mut self, prefix: &str, name: &str) -> String {
        declare(&mut self.names, &if self.is_c { format!("{prefix}_{name}") } else { name.into() })
    }

    fn value_name(&mut self, prefix: &str, name: &str) -> String {
        declare(
            &mut self.names,
            &if self.is_c {
                snake_case(&format!("{prefix}_{name}")).to_uppercase()
            } else {
                name.into()
            },
        )
    }

    fn scope(
        &mut self,
        prefix: &str,
        scope: &Scope,
        lowered: &mut Lowered,
    ) -> Result<(), LayoutError> {
        self.code += &comment(&scope.docs, "");
        let outer = (!self.is_c).then(|| {
            self.code += &format!("namespace {} {{\n", declare(&mut self.names, &scope.name));
            core::mem::take(&mut self.names)
        });
        let prefix = &format!("{prefix}_{}", scope.name.trim_start_matches('_'));
        if let Some(layout) = &scope.data {
            let name = self.type_name(prefix, "Data");
            self.code += &format!(
                "typedef {};\n",
                self.printer.declaration(&lowered.ty(layout, "")?, &name)
            );
        }
        scope.values.iter().for_each(|value| self.value(prefix, value));
        for inner in &scope.scopes {
            self.scope(prefix, inner, lowered)?;
        }
        if let Some(outer) = outer {
            (self.names, self.code) = (outer, core::mem::take(&mut self.code) + "}\n");
        }
        Ok(())
    }

    fn storage(&self) -> &'static str {
        if self.is_c { "static const" } else { "inline constexpr" }
    }

    fn value(&mut self, prefix: &str, Value { name, literal, .. }: &Value) {
        let (name, storage) = (self.value_name(prefix, name), self.storage());
        self.code += &match literal {
            Literal::Text(text) => {
                let byte = |byte: u8| {
                    if byte.is_ascii_alphanumeric() || byte == b'_' {
                        char::from(byte).into()
                    } else {
                        format!("\\{byte:03o}")
                    }
                };
                format!(
                    "{storage} char {name}[] = \"{}\";\n",
                    String::from_iter(text.bytes().map(byte))
                )
            }
            Literal::Numbers(scalar, values) => {
                let ty = if *scalar == ScalarType::Bool {
                    "bool".into()
                } else {
                    number(lower::number(*scalar))
                };
                let spelled =
                    Vec::from_iter(values.iter().map(|value| spell(*scalar, *value))).join(", ");
                match values[..] {
                    // Unlike a variable, this can size an array or label a case.
                    [ConstantValue::Integer(value)]
                        if self.is_c && i32::try_from(value).is_ok() =>
                    {
                        format!("RAWBUF_CONSTANT_({name}, {value});\n")
                    }
                    [_] => format!("{storage} {ty} {name} = {spelled};\n"),
                    _ => format!("{storage} {ty} {name}[{}] = {{{spelled}}};\n", values.len()),
                }
            }
        };
    }

    fn count(&mut self, prefix: &str, name: &str, count: usize) {
        let literal =
            Literal::Numbers(ScalarType::U32, Vec::from([ConstantValue::Integer(count as i128)]));
        self.value(prefix, &Value { name: name.into(), docs: "", literal });
    }

    /// Prints an array of `rawbuf_<row>`, and its length. C has no empty array, so that is one row of zeros.
    fn table<const N: usize>(
        &mut self,
        prefix: &str,
        (name, row): (&str, &str),
        rows: Vec<[u32; N]>,
    ) {
        self.count(prefix, &format!("{name}_COUNT"), rows.len());
        let (name, storage) = (self.value_name(prefix, &format!("{name}S")), self.storage());
        let text =
            String::from_iter(rows.iter().map(|row| {
                format!("    {{{}}},\n", row.map(|number| number.to_string()).join(", "))
            }));
        self.code += &match self.is_c {
            true if rows.is_empty() => {
                format!("{storage} rawbuf_{row} {name}[1] = {{{{{}}}}};\n", ["0"; N].join(", "))
            }
            true => format!("{storage} rawbuf_{row} {name}[] = {{\n{text}}};\n"),
            false if rows.is_empty() => {
                format!("{storage} ::std::array<::rawbuf_{row}, 0> {name}{{}};\n")
            }
            false => format!(
                "{storage} ::std::array<::rawbuf_{row}, {}> {name} = {{{{\n{text}}}}};\n",
                rows.len()
            ),
        };
    }

    fn attributes(&mut self, prefix: &str, name: &str, vertex: &VertexStruct) {
        let rows = vertex
            .attributes()
            .map(|(location, format, offset)| [location, format.vulkan(), offset as u32]);
        self.table(
            prefix,
            (&format!("{}_ATTRIBUTE", snake_case(name).to_uppercase()), "attribute"),
            rows.collect(),
        );
    }

    fn pipeline(&mut self, prefix: &str, unit: &Unit) {
        let pipeline = match &unit.pipeline {
            Ok(pipeline) => pipeline,
            Err(error) => {
                return self.code += &comment(&format!("It has no tables, since {error}."), "");
            }
        };
        let rows = pipeline.bindings.iter().map(|bound| {
            let resource = &bound.resource;
            [
                resource.group,
                resource.binding,
                bound.descriptor_type(),
                resource.count.unwrap_or(1),
                flags(&resource.stages),
            ]
        });
        self.count(prefix, "SET_COUNT", pipeline.group_count() as usize);
        self.table(prefix, ("BINDING", "binding"), rows.collect());
        self.table(prefix, ("PUSH_RANGE", "push_range"), pipeline.push_ranges.clone());
    }
}

fn spell(scalar: ScalarType, value: ConstantValue) -> String {
    match (scalar, value) {
        (ScalarType::F32, _) => format!("{value}f"),
        (ScalarType::U32 | ScalarType::U64, _) => format!("{value}u"),
        (_, ConstantValue::Integer(least)) if least == i64::MIN.into() => "INT64_MIN".into(),
        _ => value.to_string(),
    }
}
