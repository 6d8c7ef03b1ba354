//! Carrying a material's values over to the layout of its changed shader.

use alloc::boxed::Box;
use alloc::collections::BTreeMap;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;
use core::fmt;

use super::constant_buffer::ConstantBuffer;
use super::untyped::{Components, member_path};
use crate::gpu::layout::check::without_padding;
use crate::gpu::layout::rules::Rule;
use crate::gpu::layout::tree::{Layout, LayoutKind};

/// Values that [`ConstantBuffer::carry_over`] had no place for. It displays as a sentence.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Dropped {
    /// Where they were: `tint`, a member of every element as `lights[].range`, or the end of an array
    /// as `lights[4..8]`.
    pub path: String,
    /// Their type.
    pub old: Layout,
    /// The type that is there now, if there is any.
    pub new: Option<Layout>,
}

impl fmt::Display for Dropped {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { path, old, new } = self;
        let what = if path.is_empty() { "the block".into() } else { format!("`{path}`") };
        match new {
            Some(new) => write!(f, "{what} was `{old}`, and is now `{new}`"),
            None => write!(f, "{what} was `{old}`, and is gone"),
        }
    }
}

/// What to copy. Names are matched once, not for each element. Pairs are the old, then the new.
enum Plan {
    Components([Components; 2]),
    Elements { count: usize, strides: [usize; 2], each: Box<Plan> },
    Members(Vec<([usize; 2], Plan)>),
}

fn is_same_type(old: Components, new: Components) -> bool {
    (old.columns, old.rows) == (new.columns, new.rows)
        && (old.scalar == new.scalar || old.stored == new.stored)
}

/// SPIR-V without names gives its members `_0`, `_1` and so on, which say nothing of what each means.
fn is_numbered(name: &str) -> bool {
    name.strip_prefix('_').is_some_and(|rest| rest.parse::<usize>().is_ok())
}

fn plan(path: &str, old: &Layout, new: &Layout, dropped: &mut Vec<Dropped>) -> Option<Plan> {
    match (old.kind(), new.kind()) {
        (LayoutKind::Struct { members, .. }, LayoutKind::Struct { members: new_members, .. }) => {
            let by_name: BTreeMap<_, _> =
                new_members.iter().map(|member| (&member.name, member)).collect();
            let mut kept = Vec::new();
            for member in without_padding(members) {
                let path = member_path(path, &member.name);
                let (Some(namesake), false) =
                    (by_name.get(&member.name), is_numbered(&member.name))
                else {
                    dropped.push(Dropped { path, old: member.layout.clone(), new: None });
                    continue;
                };
                let inner = plan(&path, &member.layout, &namesake.layout, dropped);
                kept.extend(inner.map(|inner| ([member.offset, namesake.offset], inner)));
            }
            Some(Plan::Members(kept))
        }
        (
            LayoutKind::Array { element, len: Some(len), stride },
            LayoutKind::Array { element: new_element, len: Some(new_len), stride: new_stride },
        ) => {
            let each = plan(&format!("{path}[]"), element, new_element, dropped)?;
            if len > new_len {
                dropped.push(Dropped {
                    path: format!("{path}[{new_len}..{len}]"),
                    old: element.clone(),
                    new: None,
                });
            }
            Some(Plan::Elements {
                count: *len.min(new_len),
                strides: [*stride, *new_stride],
                each: Box::new(each),
            })
        }
        _ => match (Components::of(old), Components::of(new)) {
            (Some(from), Some(to)) if is_same_type(from, to) => Some(Plan::Components([from, to])),
            _ => {
                dropped.push(Dropped {
                    path: path.into(),
                    old: old.clone(),
                    new: Some(new.clone()),
                });
                None
            }
        },
    }
}

impl<R: Rule> ConstantBuffer<R> {
    /// Takes every value of `old` that has the same name and type here, wherever it now lies, and
    /// tells which it could not take. Other parameters keep their values, so set defaults first.
    ///
    /// Array elements are matched by index. Strides, a matrix's order and the names of struct types
    /// may differ, and a `bool` matches the integer that stores it. Members of SPIR-V without
    /// names are all dropped, since two of one type may have changed places.
    ///
    /// ```
    /// use rawbuf::gpu::{ConstantBuffer, Layout, RuleKind, Std140};
    ///
    /// let material = || Layout::builder(RuleKind::Std140, "Material");
    /// let before = material().member_of::<f32>("gloss").member_of::<f32>("range").build()?;
    /// let mut old = ConstantBuffer::<Std140>::new(before)?;
    /// old.set_numbers("range", &[25.0])?;
    ///
    /// let mut new = ConstantBuffer::<Std140>::new(material().member_of::<f32>("range").build()?)?;
    /// let dropped = new.carry_over(&old);
    /// assert_eq!(new.numbers("range")?, [25.0]);
    /// assert_eq!(dropped[0].to_string(), "`gloss` was `f32`, and is gone");
    /// # Ok::<(), rawbuf::gpu::LayoutError>(())
    /// ```
    pub fn carry_over(&mut self, old: &ConstantBuffer<impl Rule>) -> Vec<Dropped> {
        let mut dropped = Vec::new();
        if let Some(plan) = plan("", &old.layout, &self.layout, &mut dropped) {
            self.copy(&plan, &old.bytes, 0);
        }
        dropped
    }

    /// Copies the value at the start of `old` to `offset`, as `plan` describes.
    fn copy(&mut self, plan: &Plan, old: &[u8], offset: usize) {
        match plan {
            Plan::Components([from, to]) => {
                for (source, target) in from.offsets().zip(to.offsets()) {
                    let bytes = &old[source..][..from.size()];
                    // Only a `bool` differs in size between rules.
                    let is_set = bytes.iter().any(|byte| *byte != 0);
                    match (from.size(), to.size()) {
                        (1, 4) => self.store(offset + target, &u32::from(is_set).to_ne_bytes()),
                        (4, 1) => self.store(offset + target, &[is_set.into()]),
                        _ => self.store(offset + target, bytes),
                    }
                }
            }
            Plan::Elements { count, strides: [from, to], each } => {
                for index in 0..*count {
                    self.copy(each, &old[index * from..], offset + index * to);
                }
            }
            Plan::Members(members) => {
                for ([from, to], inner) in members {
                    self.copy(inner, &old[*from..], offset + to);
                }
            }
        }
    }
}
