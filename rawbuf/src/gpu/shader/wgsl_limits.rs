//! Limits on WGSL source. naga recurses once for each link in a chain of expressions, `else`
//! branches or declarations, so source that would overflow its stack is refused before parsing.

use std::vec::Vec;

use crate::gpu::LayoutError;

const MAX_SOURCE: usize = 2 << 20;
const MAX_CHAIN: usize = 1024;
const MAX_DECLARATIONS: usize = 8192;
const MAX_ELSES: usize = 4096;

/// The length of the comment that `text` starts with, or 0. Block comments nest.
fn comment_len(text: &[u8]) -> usize {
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
        let line = || source[..source.floor_char_boundary(at)].matches('\n').count() + 1;
        LayoutError::within("chained operators", chain, MAX_CHAIN)
            .and(LayoutError::within("declarations", declarations, MAX_DECLARATIONS))
            .and(LayoutError::within("`else` branches", elses, MAX_ELSES))
            .map_err(|error| error.prefixed(format_args!("{}: ", line())))?;
        at += 1;
    }
    Ok(())
}
