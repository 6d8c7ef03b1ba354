//! What the source says and naga's module no longer does: the `@align` and `@size` of members, and
//! the constants that size arrays.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::format;
use std::string::String;
use std::vec::Vec;

use super::tokens;

/// The expressions of a member's `@align` and `@size`.
pub(super) type Attributes<'s> = [Option<&'s str>; 2];

#[derive(Default)]
pub(crate) struct Facts<'s> {
    /// By the names of the struct and the member.
    pub attributes: HashMap<(&'s str, &'s str), Attributes<'s>>,
    /// The constants outside functions. Each has the tokens after its name, for each time that it is declared.
    pub constants: BTreeMap<&'s str, Vec<Vec<&'s str>>>,
    /// The words between the brackets of arrays.
    pub in_arrays: BTreeSet<&'s str>,
}

/// What a module was read from.
#[derive(Clone, Copy)]
pub(crate) struct Source<'s> {
    pub facts: &'s Facts<'s>,
    /// The text, if errors may give lines in it.
    pub located: Option<&'s str>,
    pub has_naga_offsets: Option<bool>,
}

impl<'s> Facts<'s> {
    pub(super) fn of(source: &'s str) -> Self {
        let (mut facts, all) = (Self::default(), tokens::split(source));
        let mut rest = &all[..];
        while let [first, after @ ..] = rest {
            rest = match (*first, after) {
                ("struct", [name, "{", ..]) => {
                    let (members, after) = tokens::enclosed(&after[1..]);
                    facts.add_members(source, name, members);
                    after
                }
                ("const", [name, value @ ..]) => {
                    let len = value.iter().position(|token| *token == ";").unwrap_or(value.len());
                    facts.constants.entry(name).or_default().push(value[..len].into());
                    &value[len..]
                }
                ("{", _) => tokens::enclosed(rest).1,
                _ => after,
            };
        }
        // The brackets of `array<...>` are counted, and those of its element's type.
        let mut depth = 0_usize;
        for window in all.windows(3) {
            match window[1] {
                "<" if depth > 0 || window[0] == "array" => depth += 1,
                ">" => depth = depth.saturating_sub(1),
                ";" | "{" | "}" | "=" => depth = 0,
                name if depth > 0 && ![".", "["].contains(&window[2]) => {
                    _ = facts.in_arrays.insert(name)
                }
                _ => {}
            }
        }
        facts
    }

    fn add_members(&mut self, source: &'s str, owner: &'s str, mut rest: &[&'s str]) {
        let mut pending = [None; 2];
        while let [first, after @ ..] = rest {
            rest = match (*first, after) {
                ("@", [kind, "(", ..]) => {
                    let (arguments, after) = tokens::enclosed(&after[1..]);
                    if let Some(index) = ["align", "size"].iter().position(|known| known == kind) {
                        pending[index] = Some(tokens::text(
                            source,
                            arguments.strip_suffix(&[","]).unwrap_or(arguments),
                        ));
                    }
                    after
                }
                (member, [":", next, ..]) if *next != ":" && pending != [None; 2] => {
                    self.attributes.insert((owner, member), core::mem::take(&mut pending));
                    after
                }
                _ => after,
            };
        }
    }

    /// Returns the constants that size an array.
    pub(super) fn lengths(&self) -> impl Iterator<Item = &'s str> {
        self.in_arrays.iter().copied().filter(|name| self.constants.contains_key(name))
    }

    /// Returns what to append to the source, to learn its expressions, and then also its constants without a type.
    pub(super) fn probes(&self) -> [String; 2] {
        let expressions = self.expressions().into_iter().enumerate();
        let integers = String::from_iter(
            expressions
                .map(|(index, text)| format!("\nconst {} = u32({text});", probe_name(index))),
        );
        let untyped = self.constants.iter().filter(|(name, values)| {
            is_own(name) && values[0].first() == Some(&"=") && !values[0].contains(&"array")
        });
        let values = String::from_iter(
            untyped.map(|(name, _)| format!("\nvar<private> {VALUE_PROBE}{name} = {name};")),
        );
        [integers, values]
    }

    /// Returns the expressions whose values only naga can work out.
    pub(super) fn expressions(&self) -> BTreeSet<&'s str> {
        let attributes = self.attributes.values().flatten().flatten().copied();
        attributes.filter(|text| literal(text).is_none()).chain(self.lengths()).collect()
    }
}

/// The name of the constant that is added to a module to learn the value of expression `index`.
pub(super) fn probe_name(index: usize) -> String {
    format!("rawbuf_probe_{index}")
}

pub(super) fn literal(text: &str) -> Option<u32> {
    text.trim_end_matches(['u', 'i']).parse().ok()
}

/// Returns a name without the module that a composer has appended to it.
pub(super) fn unmangled(name: &str) -> &str {
    ["X_naga_oil_mod_X", WESL_MARK]
        .iter()
        .find_map(|mark| name.split_once(mark))
        .map_or(name, |parts| parts.0)
}

pub(super) const WESL_MARK: &str = "X_wesl_mod_X";

/// Starts the name of a variable that is added to a module to learn the value of a constant.
pub(super) const VALUE_PROBE: &str = "rawbuf_value_of_";

/// Whether the shader's own file declares this.
pub(super) fn is_own(name: &str) -> bool {
    unmangled(name) == name && !name.starts_with("rawbuf_probe_")
}
