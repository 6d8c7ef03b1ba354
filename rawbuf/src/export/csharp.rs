//! Prints C#.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::description::Shape;
use super::items::{Body, Item, Items, Language, declare_all};
use crate::languages::csharp::{PREAMBLE, Printer, comment, declare, number};
use crate::languages::unique::Names;

/// The runtime refuses to load a struct that is this large.
const TOO_LARGE: usize = 1 << 27;

pub(super) const LANGUAGE: Language = Language {
    name: "C#",
    has_targets: false,
    lacks: |ty| match ty.shape {
        Shape::Enum { .. } if ty.size > 8 => Some("enum of 128 bits"),
        Shape::Struct { .. } | Shape::Array(..) if ty.size == 0 => Some("type without bytes"),
        _ if ty.size >= TOO_LARGE - 8 => Some("struct of 128 MiB"),
        _ => None,
    },
};

pub(super) fn print(mut items: Items) -> String {
    let names = items.names(&mut Names::new(), declare);
    let name_of = |id| names[id as usize].clone();
    // One assembly may have several outputs, and each needs its own helpers.
    let suffix = names.first().map_or("", |first| first.trim_start_matches('@'));
    let (mut printer, mut code) = (Printer::new(String::new(), suffix, &name_of), String::new());
    for (Item { docs, fingerprint, body, .. }, name) in items.items.iter_mut().zip(&names) {
        code += &match body {
            Body::Struct(own) | Body::Transparent(own) => {
                // No member may have the name of its type.
                let is_kept =
                    |member: &str| [name.trim_start_matches('@'), "FINGERPRINT"].contains(&member);
                let apart = |taken: &mut Names, member: &str| {
                    declare(
                        taken,
                        &if is_kept(member) { format!("{member}_") } else { member.into() },
                    )
                };
                declare_all(
                    own.fields.iter_mut().map(|field| &mut field.name),
                    &mut Names::new(),
                    apart,
                );
                printer.structure(
                    name,
                    own,
                    &format!("        public const ulong FINGERPRINT = {fingerprint:#018x};\n"),
                )
            }
            Body::Enum(integer, variants) => {
                let mut own =
                    Vec::from_iter(variants.iter().map(|variant| String::from(variant.name)));
                declare_all(own.iter_mut(), &mut Names::new(), declare);
                let members = variants.iter().zip(own).map(|(variant, name)| {
                    format!(
                        "{}        {name} = {},\n",
                        comment(variant.docs, "        "),
                        variant.value
                    )
                });
                format!(
                    "{}    public enum {name} : {}\n    {{\n{}    }}\n\n",
                    comment(docs, "    "),
                    number(*integer),
                    String::from_iter(members)
                )
            }
        };
    }
    code += &printer.finish();
    // The printer indents for a class, and these types are in none.
    let lines = code.split_inclusive('\n').map(|line| line.strip_prefix("    ").unwrap_or(line));
    format!(
        "{PREAMBLE}// Written by rawbuf, from Rust types. Do not edit it.\n\n{}",
        String::from_iter(lines)
    )
}
