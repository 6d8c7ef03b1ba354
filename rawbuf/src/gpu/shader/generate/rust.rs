//! Prints Rust: a module for each shader, and outside them the names that mean one thing in all.

use std::collections::{HashMap, HashSet};
use std::format;
use std::string::{String, ToString};
use std::vec::Vec;

use super::catalog::ShortNames;
use super::options::Options;
use super::rust_types::{Types, declare, declare_length, declare_plainly};
use super::scopes::{Literal, Scope, Value};
use super::unit::{Unit, within_limit};
use super::wgpu;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::tree::{Layout, LayoutKind, fingerprint_of};
use crate::languages::unique::Names;

/// A shader chooses the names, the nesting and the numbers.
const ALLOWED: &str = "#[rustfmt::skip]
#[allow(dead_code, missing_docs, non_camel_case_types, non_snake_case, non_upper_case_globals, unused_imports)]
#[allow(clippy::approx_constant, clippy::derivable_impls, clippy::excessive_precision, clippy::module_inception)]
#[allow(clippy::type_complexity, clippy::upper_case_acronyms)]";

struct Printer<'o> {
    options: &'o Options,
    /// The path of each struct that is defined, from outside the modules.
    defined: HashMap<u64, String>,
    asserted: HashSet<String>,
    short_names: ShortNames<String>,
}

pub(super) fn print(units: &[Unit], options: &Options) -> Result<String, LayoutError> {
    let mut printer = Printer {
        options,
        defined: HashMap::new(),
        asserted: HashSet::new(),
        short_names: ShortNames::new(),
    };
    let (mut modules, mut taken) = (String::new(), Names::new());
    for unit in units {
        let name = declare(&mut taken, &unit.name);
        let body = printer.unit(&name, unit)?;
        modules += &format!(
            "\n/// The interface of a shader, or of a pipeline.\n{ALLOWED}\npub mod {name} {{{body}}}\n"
        );
        within_limit(modules.len())?;
    }
    let mut exports = String::new();
    for (name, (_, path)) in printer
        .short_names
        .all()
        .filter_map(|(name, meaning)| Some((name, meaning?)))
        .filter(|(name, _)| !taken.contains_key(name))
    {
        exports += &format!("    {},\n", renamed(&path, &declare(&mut Names::new(), &name)));
    }
    if !exports.is_empty() {
        exports = format!(
            "\n// These names mean one thing in all the shaders.\n#[rustfmt::skip]\n#[allow(unused_imports)]\npub use self::{{\n{exports}}};\n"
        );
    }
    Ok(format!(
        "// Written by `rawbuf generate`, from shaders. Do not edit it.\n{exports}{modules}"
    ))
}

fn renamed(path: &str, name: &str) -> String {
    if path.ends_with(&format!("::{name}")) { path.into() } else { format!("{path} as {name}") }
}

impl Printer<'_> {
    fn unit(&mut self, module: &str, unit: &Unit) -> Result<String, LayoutError> {
        let (mut types, mut taken, mut code) =
            (Types::of(unit, self.options.math)?, Names::new(), String::new());
        // A buffer keeps its name where a struct has the same.
        let scopes =
            Vec::from_iter(unit.scopes.iter().map(|scope| declare(&mut taken, &scope.name)));
        let names = types.catalog.names(|name| declare(&mut taken, name));
        let name_of = |id| names[&id].clone();
        for (name, value) in &unit.lengths {
            let own = declare_length(&mut taken, name);
            code += &format!(
                "\n    /// A constant that sizes an array.\n    pub const {own}: usize = {value};\n"
            );
            self.short_names.add(name, fingerprint_of(value), format!("{module}::{own}"));
        }
        for entry in &types.catalog.entries {
            let own = &names[&entry.id];
            code += &match self.defined.get(&entry.id) {
                Some(path) => format!("\n    pub use super::{};\n", renamed(path, own)),
                None => entry.item.print(own, name_of, &self.options.derives),
            };
            let path = self.defined.entry(entry.id).or_insert(format!("{module}::{own}"));
            self.short_names.add(&entry.name, entry.id, path.clone());
        }
        for (scope, name) in unit.scopes.iter().zip(scopes) {
            let data = scope
                .data
                .as_ref()
                .map(|layout| buffer(layout, &mut types, &name_of))
                .transpose()?;
            code += &nested(&name, scope, data.unwrap_or_default(), "    ");
        }
        if self.options.has_wgpu {
            code += &wgpu::print(&declare(&mut taken, "groups"), &unit.pipeline)
                .map_err(|error| error.prefixed(format_args!("`{}`: ", unit.name)))?;
        }
        let mut assertions = String::new();
        for (id, rule, size, offsets) in types
            .assertions
            .iter()
            .filter(|assertion| self.asserted.insert(format!("{assertion:?}")))
        {
            assertions += &format!(
                "        ::rawbuf::gpu::assert_layout::<::rawbuf::gpu::{rule:?}, {}>({size}, &{offsets:?});\n",
                names[id]
            );
        }
        if !assertions.is_empty() {
            code += &format!(
                "\n    // The sizes and offsets that the shader has.\n    const _: () = {{\n{assertions}    }};\n"
            );
        }
        Ok(code)
    }
}

/// Returns the items that say what a buffer holds.
fn buffer(
    layout: &Layout,
    types: &mut Types,
    name_of: &dyn Fn(u64) -> String,
) -> Result<String, LayoutError> {
    let mut spell = |layout| {
        types.spell(layout, "").map(|ty| ty.spelled(|id| format!("super::{}", name_of(id))))
    };
    let (rule, data) = (layout.rule()?, spell(layout)?);
    // A slice serves where a `Vec` would.
    let taken = if let LayoutKind::Array { element, len: None, .. } = layout.kind() {
        format!("[{}]", spell(element)?)
    } else {
        "Data".into()
    };
    Ok(format!(
        "        /// The rule to write it by.
        pub type Rule = ::rawbuf::gpu::{rule:?};
        /// What it holds.
        pub type Data = {data};
        /// Writes that by this rule.
        pub const BUFFER: ::rawbuf::gpu::Binding<Rule, {taken}> = ::rawbuf::gpu::Binding::NEW;
"
    ))
}

fn nested(name: &str, scope: &Scope, mut body: String, indent: &str) -> String {
    let (deeper, mut taken) = (&format!("{indent}    "), Names::new());
    for Value { name, docs, literal } in &scope.values {
        let (ty, value) = match literal {
            Literal::Text(text) => ("&str".into(), format!("{text:?}")),
            Literal::Numbers(scalar, values) => {
                // A constant of the shader's own shows its type in its value, as it did there.
                let suffix = if docs.is_empty() && scalar.to_string() != "bool" {
                    format!("_{scalar}")
                } else {
                    String::new()
                };
                match &Vec::from_iter(values.iter().map(|value| format!("{value}{suffix}")))[..] {
                    [only] => (scalar.to_string(), only.clone()),
                    all => (format!("[{scalar}; {}]", all.len()), format!("[{}]", all.join(", "))),
                }
            }
        };
        body.extend((!docs.is_empty()).then(|| format!("{deeper}/// {docs}\n")));
        body +=
            &format!("{deeper}pub const {}: {ty} = {value};\n", declare_plainly(&mut taken, name));
    }
    body.extend(
        scope
            .scopes
            .iter()
            .map(|inner| nested(&declare(&mut taken, &inner.name), inner, String::new(), deeper)),
    );
    format!("\n{indent}/// {}\n{indent}pub mod {name} {{\n{body}{indent}}}\n", scope.docs)
}
