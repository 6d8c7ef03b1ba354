//! What the source says and naga's module no longer does: the `@align` and `@size` of members, and
//! the constants that size arrays.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::format;
use std::string::String;

use super::tokens;

/// The expressions of a member's `@align` and `@size`.
pub(super) type Attributes<'s> = [Option<&'s str>; 2];

#[derive(Default)]
pub(crate) struct Facts<'s> {
    /// By the names of the struct and the member.
    pub attributes: HashMap<(&'s str, &'s str), Attributes<'s>>,
    pub lengths: BTreeSet<&'s str>,
}

impl<'s> Facts<'s> {
    pub(super) fn of(source: &'s str) -> Self {
        let (mut facts, all) = (Self::default(), tokens::split(source));
        let (mut rest, mut constants) = (&all[..], HashSet::new());
        while let [first, after @ ..] = rest {
            rest = match (*first, after) {
                ("struct", [name, "{", ..]) => {
                    let (members, after) = tokens::enclosed(&after[1..]);
                    facts.add_members(source, name, members);
                    after
                }
                ("const", [name, ..]) => {
                    constants.insert(*name);
                    after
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
                name if depth > 0
                    && constants.contains(name)
                    && ![".", "["].contains(&window[2]) =>
                {
                    _ = facts.lengths.insert(name)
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

    /// Returns the expressions whose values only naga can work out.
    pub(super) fn expressions(&self) -> BTreeSet<&'s str> {
        let attributes = self.attributes.values().flatten().flatten().copied();
        attributes
            .filter(|text| literal(text).is_none())
            .chain(self.lengths.iter().copied())
            .collect()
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
