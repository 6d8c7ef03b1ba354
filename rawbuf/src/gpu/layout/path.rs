//! Finding a member by a path such as `lights[2].color`.

use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::error::{LayoutError, LayoutErrorKind};
use super::tree::{Layout, LayoutKind};

const MAX_PATH: usize = 4096;

/// Longer names are compared by their starts, which bounds the cost of a suggestion.
const COMPARED: usize = 64;

pub(in crate::gpu) struct Located<'a> {
    pub layout: &'a Layout,
    pub offset: usize,
    /// Where the next member or element starts.
    pub limit: usize,
}

/// Splits a leading identifier off.
pub(super) fn split_name(text: &str) -> Option<(&str, &str)> {
    let end = text
        .find(|character: char| !character.is_alphanumeric() && character != '_')
        .unwrap_or(text.len());
    (end > 0 && !text.starts_with(char::is_numeric)).then(|| text.split_at(end))
}

fn split_index(text: &str) -> Option<(usize, &str)> {
    let (digits, rest) = text.strip_prefix('[')?.split_once(']')?;
    let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_number.then(|| (digits.parse().unwrap_or(usize::MAX), rest))
}

impl Layout {
    /// The offset and layout of the member at a path such as `lights[2].color`. The empty path is
    /// the whole. An unknown name gets the nearest as a suggestion.
    pub fn find(&self, path: &str) -> Result<(usize, &Self), LayoutError> {
        self.locate(path).map(|found| (found.offset, found.layout))
    }

    pub(in crate::gpu) fn locate(&self, path: &str) -> Result<Located<'_>, LayoutError> {
        LayoutError::within("bytes", path.len(), MAX_PATH)
            .map_err(|error| error.prefixed("the path is too long: "))?;
        let mut here = Located { layout: self, offset: 0, limit: usize::MAX };
        let mut rest = path;
        while !rest.is_empty() {
            let done = &path[..path.len() - rest.len()];
            let owner = || if done.is_empty() { format!("`{self}`") } else { format!("`{done}`") };
            let absent = |what: String| {
                LayoutError::new(
                    LayoutErrorKind::NotFound,
                    format!("{} is `{}`, which has no {what}", owner(), here.layout),
                )
            };
            let name = if done.is_empty() { Some(rest) } else { rest.strip_prefix('.') };
            (here, rest) = match (name.and_then(split_name), split_index(rest), here.layout.kind())
            {
                (Some((name, rest)), _, LayoutKind::Struct { members, .. }) => {
                    let Some(index) = here.layout.position_of(name) else {
                        return Err(unknown_name(
                            &owner(),
                            "member",
                            name,
                            members.iter().map(|member| &*member.name),
                        ));
                    };
                    let start = |index: usize| {
                        members
                            .get(index)
                            .map_or(here.limit, |member| here.offset.saturating_add(member.offset))
                    };
                    (
                        Located {
                            layout: &members[index].layout,
                            offset: start(index),
                            limit: start(index + 1),
                        },
                        rest,
                    )
                }
                (_, Some((index, rest)), LayoutKind::Array { element, len, stride }) => {
                    let offset = index
                        .checked_mul(*stride)
                        .and_then(|offset| offset.checked_add(here.offset));
                    let offset = offset.filter(|offset| {
                        *offset <= isize::MAX as usize && len.is_none_or(|len| index < len)
                    });
                    let offset = offset.ok_or_else(|| absent(format!("element {index}")))?;
                    (
                        Located { layout: element, offset, limit: here.limit.min(offset + stride) },
                        rest,
                    )
                }
                (Some((name, _)), ..) => return Err(absent(format!("member `{name}`"))),
                (_, Some(_), _) => return Err(absent("elements".into())),
                _ => {
                    let message = format!(
                        "{path:?} is not a path like `lights[2].color`: it goes wrong at {rest:?}"
                    );
                    return Err(LayoutError::new(LayoutErrorKind::Syntax, message));
                }
            };
        }
        Ok(here)
    }
}

pub(in crate::gpu) fn unknown_name<'a>(
    owner: &str,
    what: &str,
    name: &str,
    known: impl Iterator<Item = &'a str>,
) -> LayoutError {
    let nearest =
        known.filter(|known| !known.is_empty()).min_by_key(|known| edit_distance(name, known));
    let advice = nearest.map(|nearest| format!("; the nearest is `{nearest}`")).unwrap_or_default();
    LayoutError::new(LayoutErrorKind::NotFound, format!("{owner} has no {what} `{name}`{advice}"))
}

/// Returns the Levenshtein distance, ignoring ASCII case.
fn edit_distance(left: &str, right: &str) -> usize {
    let letters = |text: &str| {
        text.bytes().take(COMPARED).map(|byte| byte.to_ascii_lowercase()).collect::<Vec<_>>()
    };
    let right = letters(right);
    let mut costs: Vec<usize> = (0..=right.len()).collect();
    for letter in letters(left) {
        let mut diagonal = costs[0];
        costs[0] += 1;
        for (index, other) in right.iter().enumerate() {
            let best = (diagonal + usize::from(letter != *other))
                .min(costs[index].min(costs[index + 1]) + 1);
            diagonal = core::mem::replace(&mut costs[index + 1], best);
        }
    }
    costs[right.len()]
}
