//! Splits WGSL into words and punctuation, for what naga does not keep or cannot bear.

use std::format;
use std::string::String;
use std::vec::Vec;

use crate::gpu::layout::error::LayoutError;
use crate::gpu::shader::read::contents::syntax;

/// The length of the comment that `text` starts with, or 0. Block comments nest.
pub(super) fn comment_len(text: &[u8]) -> usize {
    if text.starts_with(b"//") {
        // A byte that is not ASCII may start one of WGSL's other line breaks.
        let ends_line = |at: usize| {
            matches!(
                text[at..],
                [b'\n'..=b'\r', ..] | [0xc2, 0x85, ..] | [0xe2, 0x80, 0xa8 | 0xa9, ..]
            )
        };
        return (0..text.len()).find(|at| ends_line(*at)).unwrap_or(text.len());
    }
    if !text.starts_with(b"/*") {
        return 0;
    }
    let (mut at, mut open) = (2, 1);
    while at < text.len() && open > 0 {
        (at, open) = match text[at..] {
            [b'/', b'*', ..] => (at + 2, open + 1),
            [b'*', b'/', ..] => (at + 2, open - 1),
            _ => (at + 1, open),
        };
    }
    at
}

/// Returns the words, numbers and other characters of `source`, without comments and blanks.
pub(super) fn split(source: &str) -> Vec<&str> {
    let is_word = |character: char| {
        character.is_ascii_alphanumeric()
            || character == '_'
            || !character.is_ascii() && !character.is_whitespace()
    };
    let (mut tokens, mut rest) = (Vec::new(), source);
    while let Some(first) = rest.chars().next() {
        let comment = comment_len(rest.as_bytes());
        let len = match (comment, is_word(first)) {
            (0, true) => rest.find(|character| !is_word(character)).unwrap_or(rest.len()),
            (0, false) => first.len_utf8(),
            _ => comment,
        };
        let (token, after) = rest.split_at(len);
        if comment == 0 && !first.is_whitespace() {
            tokens.push(token);
        }
        rest = after;
    }
    tokens
}

/// Returns where `token`, a part of `source`, starts in it.
pub(super) fn offset(source: &str, token: &str) -> usize {
    token.as_ptr().addr() - source.as_ptr().addr()
}

/// Returns the part of `source` from the first of `tokens` to the last.
pub(super) fn text<'s>(source: &'s str, tokens: &[&str]) -> &'s str {
    match (tokens.first(), tokens.last()) {
        (Some(first), Some(last)) => {
            &source[offset(source, first)..offset(source, last) + last.len()]
        }
        _ => "",
    }
}

/// Splits `tokens`, which start with an opening bracket, into what it encloses and what follows.
pub(super) fn enclosed<'t, 's>(tokens: &'t [&'s str]) -> (&'t [&'s str], &'t [&'s str]) {
    let mut depth = 0_usize;
    for (index, token) in tokens.iter().enumerate() {
        match *token {
            "(" | "[" | "{" => depth += 1,
            ")" | "]" | "}" if depth <= 1 => {
                return (tokens.get(1..index).unwrap_or_default(), &tokens[index + 1..]);
            }
            ")" | "]" | "}" => depth -= 1,
            _ => {}
        }
    }
    (tokens.get(1..).unwrap_or_default(), &[])
}

/// Returns `source` with each of `edits`, a part of it and its replacement, in the source's order.
/// Line breaks are kept, so that errors still give the right line.
pub(super) fn replaced(source: &str, edits: &[(&str, String)]) -> String {
    let (mut result, mut done) = (String::new(), 0);
    for (part, replacement) in edits {
        result += &source[done..offset(source, part)];
        result += replacement;
        result.extend(part.matches('\n'));
        done = offset(source, part) + part.len();
    }
    result + &source[done..]
}

/// Finds a line that starts with a directive of another preprocessor than naga_oil, where `#NAME` may also stand for
/// a definition's value.
pub(super) fn unknown_directive(
    source: &str,
    is_defined: &dyn Fn(&str) -> bool,
) -> Option<LayoutError> {
    const KNOWN: [&str; 8] =
        ["import", "define_import_path", "define", "ifdef", "ifndef", "if", "else", "endif"];
    let starts_a_line = |token: &str| {
        source[..offset(source, token)]
            .trim_end_matches([' ', '\t'])
            .chars()
            .next_back()
            .is_none_or(|last| last == '\n')
    };
    let is_directive = |name: &str| {
        name.starts_with(char::is_lowercase) && !KNOWN.contains(&name) && !is_defined(name)
    };
    let tokens = split(source);
    let found = tokens
        .windows(2)
        .find(|pair| pair[0] == "#" && is_directive(pair[1]) && starts_a_line(pair[0]))?;
    let line = source[..offset(source, found[0])].matches('\n').count() as u32 + 1;
    let message = format!(
        "`#{}` is a directive of neither naga_oil nor WESL; run its preprocessor, and pass the result",
        found[1]
    );
    Some(syntax(message).at(Some((line, 1))))
}
