//! Prints C#: a static class for each shader, in the namespace `Shaders`.

use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::lower::{self, Lowered};
use super::scopes::{Literal, Scope, Value};
use super::unit::{Unit, within_limit};
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::ScalarType;
use crate::languages::csharp::{PREAMBLE, Printer, comment, declare, number};
use crate::languages::model::Struct;
use crate::languages::unique::Names;

pub(super) fn print(units: &[Unit]) -> Result<String, LayoutError> {
    let (mut code, mut classes) = (
        format!(
            "{PREAMBLE}// Written by `rawbuf generate`, from shaders. Do not edit it.\n\nnamespace Shaders;\n"
        ),
        Names::new(),
    );
    for unit in units {
        let (class, lowered) = (declare(&mut classes, &unit.name), Lowered::of(unit, declare)?);
        let mut taken = inside(&class);
        let mut body =
            String::from_iter(unit.scopes.iter().map(|scope| nested(scope, &mut taken, "    ")));
        let names = lowered.structs.names(|name| declare(&mut taken, name));
        body.extend(unit.lengths.iter().map(|(name, value)| {
            format!("    public const int {} = {value};\n", declare(&mut taken, name))
        }));
        let name_of = |id| names[&id].clone();
        let mut printer = Printer::new(format!("global::Shaders.{class}."), "", &name_of);
        for entry in &lowered.structs.entries {
            body += &printer.structure(
                &names[&entry.id],
                &apart_from(&names[&entry.id], entry.item.clone()),
                "",
            );
        }
        code += &format!("\npublic static class {class}\n{{\n{body}{}}}\n", printer.finish());
        within_limit(code.len())?;
    }
    Ok(code)
}

/// No member may have the name of its type.
fn inside(owner: &str) -> Names {
    Names::from([(owner.trim_start_matches('@').into(), 1)])
}

fn apart_from(owner: &str, mut structure: Struct) -> Struct {
    let mut taken = Names::from_iter(
        structure.fields.iter().map(|field| (field.name.trim_start_matches('@').into(), 1)),
    );
    for field in structure.fields.iter_mut().filter(|field| field.name == owner) {
        field.name = declare(&mut taken, owner.trim_start_matches('@'));
    }
    structure
}

fn nested(scope: &Scope, taken: &mut Names, indent: &str) -> String {
    let (name, deeper) = (declare(taken, &scope.name), &format!("{indent}    "));
    let mut own = inside(&name);
    let mut body =
        String::from_iter(scope.values.iter().map(|value| constant(value, &mut own, deeper)));
    body.extend(scope.scopes.iter().map(|inner| nested(inner, &mut own, deeper)));
    format!(
        "{}{indent}public static class {name}\n{indent}{{\n{body}{indent}}}\n\n",
        comment(&scope.docs, indent)
    )
}

fn constant(Value { name, docs, literal }: &Value, taken: &mut Names, indent: &str) -> String {
    let name = declare(taken, name);
    let declaration = match literal {
        Literal::Text(text) => {
            let unit = |unit: u16| {
                char::from_u32(unit.into())
                    .filter(|letter| letter.is_ascii_alphanumeric() || *letter == '_')
                    .map_or(format!("\\u{unit:04x}"), String::from)
            };
            format!(
                "const string {name} = \"{}\"",
                String::from_iter(text.encode_utf16().map(unit))
            )
        }
        Literal::Numbers(scalar, values) => {
            let ty =
                if *scalar == ScalarType::Bool { "bool" } else { number(lower::number(*scalar)) };
            match &Vec::from_iter(
                values.iter().map(|value| {
                    value.to_string() + if *scalar == ScalarType::F32 { "f" } else { "" }
                }),
            )[..]
            {
                [only] => format!("const {ty} {name} = {only}"),
                all => format!("static readonly {ty}[] {name} = {{ {} }}", all.join(", ")),
            }
        }
    };
    format!("{}{indent}public {declaration};\n", comment(docs, indent))
}
