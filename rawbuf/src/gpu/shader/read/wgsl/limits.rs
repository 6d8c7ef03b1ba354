//! Limits on WGSL source. naga recurses once for each link in a chain of expressions, `else`
//! branches or declarations, and copies a constant in full wherever it is used. So source that would
//! overflow its stack or fill the memory is refused before parsing.

use std::collections::{HashMap, HashSet};
use std::vec::Vec;

use naga::{SourceLocation, Span};

use super::tokens::{self, comment_len};
use crate::gpu::layout::error::LayoutError;

const MAX_SOURCE: usize = 2 << 20;

const MAX_CHAIN: usize = 1024;

const MAX_DECLARATIONS: usize = 8192;

const MAX_ELSES: usize = 4096;

const MAX_EXPANSION: usize = 1 << 22;

pub(super) fn check(source: &str) -> Result<(), LayoutError> {
    LayoutError::within("bytes", source.len(), MAX_SOURCE)?;
    let text = source.as_bytes();
    // `chain` counts the operators and brackets that lead to this point. For each open bracket,
    // `brackets` holds that count at its start and the highest count inside it. After `)` or `]`,
    // counting goes on from the highest.
    let (mut chain, mut brackets) = (0, Vec::<(usize, usize)>::new());
    let (mut declarations, mut elses, mut at) = (0, 0, 0);
    while at < text.len() {
        let comment = comment_len(&text[at..]);
        if comment > 0 {
            at += comment;
            continue;
        }
        match text[at] {
            b'(' | b'[' | b'{' => {
                chain += 1;
                brackets.push((chain, chain));
            }
            b')' | b']' => chain = brackets.pop().map_or(0, |(_, most)| most.max(chain)),
            separator @ (b',' | b';' | b'}') => {
                brackets.truncate(brackets.len().saturating_sub(usize::from(separator == b'}')));
                chain = brackets.last_mut().map_or(0, |(start, most)| {
                    *most = chain.max(*most);
                    *start
                });
                declarations += usize::from(brackets.is_empty() && separator != b',');
            }
            b'e' => elses += usize::from(text[at..].starts_with(b"else")),
            byte => chain += usize::from(b"+-*/%&|^!~.<>=".contains(&byte)),
        }
        let position = || {
            let SourceLocation { line_number, line_position, .. } =
                Span::from(source.floor_char_boundary(at)..source.ceil_char_boundary(at))
                    .location(source);
            Some((line_number, line_position))
        };
        LayoutError::within("chained operators", chain, MAX_CHAIN)
            .and(LayoutError::within("declarations", declarations, MAX_DECLARATIONS))
            .and(LayoutError::within("`else` branches", elses, MAX_ELSES))
            .map_err(|error| error.at(position()))?;
        at += 1;
    }
    check_expansion(source)
}

/// Refuses source whose constants, written out at each use, would be too long.
pub(super) fn check_expansion(source: &str) -> Result<(), LayoutError> {
    let tokens = tokens::split(source);
    let mut constants = Constants { constructors: ["array"].into(), ..Constants::default() };
    for statement in tokens.split(|token| *token == ";") {
        let types = statement.windows(2).filter(|pair| ["struct", "alias"].contains(&pair[0]));
        constants.constructors.extend(types.map(|pair| pair[1]));
        if let Some(start) = statement.iter().rposition(|token| *token == "const")
            && let [_, name, rest @ ..] = &statement[start..]
        {
            constants.values.entry(name).or_default().push(rest);
        }
    }
    // An import may give a constant another name.
    for renamed in tokens.windows(3).filter(|window| window[1] == "as") {
        constants.values.entry(renamed[2]).or_default().push(&renamed[..1]);
    }
    let total =
        tokens.iter().fold(0, |total: usize, token| total.saturating_add(constants.len(token)));
    LayoutError::within("tokens, with its constants written out", total, MAX_EXPANSION)
}

#[derive(Default)]
struct Constants<'t> {
    /// What follows each name in its declarations. Functions may declare the same name.
    values: HashMap<&'t str, Vec<&'t [&'t str]>>,
    /// The names that may start an array or a struct.
    constructors: HashSet<&'t str>,
    lens: HashMap<&'t str, usize>,
}

impl<'t> Constants<'t> {
    /// Returns how many tokens `name` stands for. A value without a constructor is no longer than
    /// the longest constant in it.
    fn len(&mut self, name: &'t str) -> usize {
        let Some(values) = self.values.remove(name) else {
            return self.lens.get(name).copied().unwrap_or(1);
        };
        for value in values {
            let is_composite = value.iter().any(|token| self.constructors.contains(token));
            let lens = value.iter().map(|token| self.len(token));
            let len = if is_composite {
                lens.fold(0, usize::saturating_add)
            } else {
                lens.max().unwrap_or(1)
            };
            // A declaration may use an earlier one of the same name, from an outer scope.
            self.lens.entry(name).and_modify(|known| *known = len.max(*known)).or_insert(len);
        }
        self.lens[name]
    }
}
