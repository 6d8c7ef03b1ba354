//! Prints a header for C and C++.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::description::Shape;
use super::items::{Body, Item, Items, Language, declare_all};
use crate::languages::c::{Dialect, PREAMBLE, Printer, comment, declare, number};
use crate::languages::unique::Names;

pub(super) const LANGUAGE: Language = Language {
    name: "C",
    has_targets: true,
    lacks: |ty| match ty.shape {
        Shape::Number(_) | Shape::Enum { .. } if ty.size > 8 => {
            Some("standard integer of 128 bits")
        }
        Shape::Struct { .. } | Shape::Array(..) if ty.size == 0 => Some("type without bytes"),
        _ => None,
    },
};

const ALIGNMENT: &str = "
#ifndef RAWBUF_ALIGNMENT_
#ifdef __cplusplus
#define RAWBUF_ALIGNMENT_(type) alignof(type)
#else
#define RAWBUF_ALIGNMENT_(type) _Alignof(type)
#endif
#endif
";

/// Returns an integer as an expression that has room for it.
fn literal(value: i128) -> String {
    match value {
        0.. => format!("UINT64_C({value})"),
        _ => format!("(-INT64_C({}) - 1)", -(value + 1)),
    }
}

pub(super) fn print(mut items: Items) -> String {
    let mut globals = Names::new();
    let names = items.names(&mut globals, declare);
    let types = globals.clone();
    let mut members = Vec::new();
    for item in &mut items.items {
        if let Body::Struct(own) = &mut item.body {
            // In C++ a member would hide the type of its name.
            let apart = |taken: &mut Names, name: &str| {
                declare(
                    taken,
                    &if types.contains_key(name) { format!("{name}_") } else { name.into() },
                )
            };
            declare_all(
                own.fields.iter_mut().map(|field| &mut field.name),
                &mut Names::new(),
                apart,
            );
            members.extend(own.fields.iter().map(|field| (field.name.clone(), 1)));
        }
    }
    // A constant may be a macro, which would rename a member.
    globals.extend(members);
    let name_of = |id| names[id as usize].clone();
    let mut printer = Printer::new(Dialect::C, &name_of);
    let (mut early, mut late) = (String::new(), String::new());
    for (Item { docs, fingerprint, body, .. }, name) in
        items.order.iter().map(|index| (&items.items[*index], &names[*index]))
    {
        let mut constant = |suffix: &str| declare(&mut globals, &format!("{name}_{suffix}"));
        let mut text = match body {
            Body::Struct(own) => format!(
                "{}RAWBUF_ASSERT_(RAWBUF_ALIGNMENT_({name}) == {});\n",
                printer.structure(name, own),
                own.align
            ),
            Body::Transparent(own) => {
                let declaration = printer.declaration(&own.fields[0].ty, name);
                format!(
                    "{}typedef {declaration};\nRAWBUF_ASSERT_(sizeof({name}) == {});\n",
                    comment(docs, ""),
                    own.size
                )
            }
            Body::Enum(integer, variants) => {
                let mut text =
                    format!("{}typedef {} {name};\n", comment(docs, ""), number(*integer));
                for variant in *variants {
                    let (own, value) = (constant(variant.name), variant.value);
                    text += &comment(variant.docs, "");
                    text += &match i32::try_from(value) {
                        Ok(_) => format!("RAWBUF_CONSTANT_({own}, {value});\n"),
                        Err(_) => format!("#define {own} (({name}){})\n", literal(value)),
                    };
                }
                text
            }
        };
        text += &format!("#define {} UINT64_C({fingerprint:#018x})\n", constant("FINGERPRINT"));
        // Another header may have this type too. If that has another layout, the two definitions clash.
        let guard = format!("RAWBUF_HAS_{}_{fingerprint:016x}", name.trim_matches('_'));
        let text = format!("\n#ifndef {guard}\n#define {guard}\n{text}#endif\n");
        // A pointer may name an enum or a struct before its turn.
        match body {
            Body::Enum(..) => early += &text,
            Body::Struct(_) => {
                (early, late) = (early + &format!("typedef struct {name} {name};\n"), late + &text)
            }
            Body::Transparent(_) => late += &text,
        }
    }
    format!(
        "/* Written by rawbuf, from Rust types. Do not edit it. */\n\n{PREAMBLE}{ALIGNMENT}\n{early}{late}"
    )
}
