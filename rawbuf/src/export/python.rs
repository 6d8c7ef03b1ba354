//! Prints numpy dtypes, whose offsets and byte order are explicit.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::description::Shape;
use super::items::{Body, Item, Items, Language, declare_all};
use crate::languages::model::{Field, Kind, Number, Type, comment_lines};
use crate::languages::unique::{Names, is_listed, unique_in};

pub(super) const LANGUAGE: Language = Language {
    name: "numpy",
    has_targets: false,
    lacks: |ty| match ty.shape {
        Shape::Number(_) | Shape::Enum { .. } if ty.size > 8 => Some("integer of 128 bits"),
        _ if ty.size > i32::MAX as usize => Some("dtype of 2 GiB"),
        _ => None,
    },
};

/// The keywords, the names that the module uses, and those that an enum cannot give a member.
const RESERVED: &str = "False None True and as assert async await break class continue def del elif else except finally for from \
    global if import in is lambda nonlocal not or pass raise return try while with yield ImportError dict mro name value";

const PREAMBLE: &str = r#""""Written by rawbuf, from Rust types. Do not edit it."""

import enum as _enum

import numpy as _numpy


def _struct(name: str, size: int, *fields: tuple) -> _numpy.dtype:
    """Each field is its name, its type, its offset and its size."""
    names, formats, offsets = ([field[column] for field in fields] for column in (0, 1, 2))
    dtype = _numpy.dtype(dict(names=names, formats=formats, offsets=offsets, itemsize=size))
    found = [(dtype.fields[field][1], dtype[field].itemsize) for field in names]
    if dtype.itemsize != size or found != [field[2:] for field in fields]:
        raise ImportError(f"{name} has another size or other offsets here than where it was declared")
    return dtype
"#;

fn declare(taken: &mut Names, name: &str) -> String {
    // Python and this module keep the names that start with an underscore.
    let name = if name.starts_with('_') {
        format!("x{name}")
    } else if is_listed(RESERVED, name) {
        format!("{name}_")
    } else {
        name.into()
    };
    unique_in(taken, name)
}

fn comment(docs: &str, indent: &str) -> String {
    comment_lines(docs)
        .map(|line| format!("{indent}# {line}").trim_end().into())
        .map(|line: String| line + "\n")
        .collect()
}

fn number(Number(kind, size): Number) -> String {
    let order = if cfg!(target_endian = "little") { '<' } else { '>' };
    match kind {
        Kind::Bool => "\"?\"".into(),
        Kind::Character => format!("\"S{size}\""),
        Kind::Unsigned => format!("\"{order}u{size}\""),
        Kind::Signed => format!("\"{order}i{size}\""),
        Kind::Float => format!("\"{order}f{size}\""),
    }
}

fn spell(ty: &Type, items: &[Item], names: &[String]) -> String {
    // One shape has all the dimensions, so that a field's `shape` is that of its values.
    let (mut element, mut shape) = (ty, String::new());
    let spelled = loop {
        match element {
            Type::Array(inner, len) => match **inner {
                Type::Number(Number(Kind::Character, _)) => {
                    break number(Number(Kind::Character, *len));
                }
                _ => (element, shape) = (inner, format!("{shape}{len}, ")),
            },
            Type::Number(own) => break number(*own),
            Type::Named { id, .. } => match &items[*id as usize].body {
                Body::Enum(integer, _) => break number(*integer),
                _ => break names[*id as usize].clone(),
            },
            _ => break number(Number(Kind::Unsigned, size_of::<usize>())),
        }
    };
    if shape.is_empty() { spelled } else { format!("({spelled}, ({}))", shape.trim_end()) }
}

pub(super) fn print(items: Items) -> String {
    let mut globals = Names::new();
    let (names, mut code) = (items.names(&mut globals, declare), String::from(PREAMBLE));
    let spell = |ty| spell(ty, &items.items, &names);
    for (Item { docs, fingerprint, body, .. }, name) in
        items.order.iter().map(|index| (&items.items[*index], &names[*index]))
    {
        let definition = match body {
            Body::Struct(own) => {
                // A field's name is a Rust identifier, so it needs no escape in a string.
                let field = |field| {
                    let &Field { ref name, ref docs, offset, ref ty } = field;
                    format!(
                        "{}    (\"{name}\", {}, {offset}, {}),\n",
                        comment(docs, "    "),
                        spell(ty),
                        ty.size()
                    )
                };
                format!(
                    "{name} = _struct(\n    \"{name}\",\n    {},\n{})\n",
                    own.size,
                    String::from_iter(own.fields.iter().map(field))
                )
            }
            Body::Transparent(own) => {
                format!("{name} = _numpy.dtype({})\n", spell(&own.fields[0].ty))
            }
            Body::Enum(_, variants) => {
                let mut own =
                    Vec::from_iter(variants.iter().map(|variant| String::from(variant.name)));
                declare_all(own.iter_mut(), &mut Names::new(), declare);
                let members = variants.iter().zip(own).map(|(variant, name)| {
                    format!("{}    {name} = {}\n", comment(variant.docs, "    "), variant.value)
                });
                format!("class {name}(_enum.IntEnum):\n{}\n\n", String::from_iter(members))
            }
        };
        code += &format!(
            "\n\n{}{definition}{} = {fingerprint:#018x}\n",
            comment(docs, ""),
            declare(&mut globals, &format!("{name}_FINGERPRINT"))
        );
    }
    code
}
