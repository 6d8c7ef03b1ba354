//! Layouts from a naga module's types. This file serves each version of naga.

use std::collections::{HashMap, HashSet};
use std::format;
use std::string::String;
use std::vec::Vec;

use super::naga::{self, ArraySize, Handle, Module, ScalarKind, Type, TypeInner};
use crate::gpu::encode::vertex_format::Number;
use crate::gpu::layout::error::{LayoutError, forbidden};
use crate::gpu::layout::rules::{RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind, MAX_DEPTH, Member, is_named_like_padding};
use crate::gpu::shader::read::contents::syntax;
use crate::gpu::shader::read::wgsl::source::{Facts, literal, unmangled};

pub(super) fn name_of(name: &Option<String>) -> String {
    unmangled(name.as_deref().unwrap_or_default()).into()
}

/// A type's layout, with the size and alignment that the specification gives it.
#[derive(Clone)]
pub(super) struct Converted {
    pub layout: Layout,
    size: usize,
    align: usize,
}

pub(super) struct Types<'m> {
    pub module: &'m Module,
    pub facts: Option<&'m Facts<'m>>,
    pub integers: HashMap<&'m str, u32>,
    /// Slang puts a `bool` in a buffer, which WGSL does not allow. It means four bytes.
    pub is_from_slang: bool,
    /// Whose offsets count where naga's and the specification's differ. With `None`, that is an error.
    pub has_naga_offsets: Option<bool>,
    pub read_padding: HashSet<&'m str>,
    pub known: HashMap<Handle<Type>, Result<Converted, LayoutError>>,
}

fn dispute(what: String, by_naga: usize, specified: usize, remedy: String) -> LayoutError {
    forbidden(format!(
        "{what} {by_naga} in naga, which wgpu uses, and {specified} by the WGSL specification, which browsers follow; \
         {remedy}, or choose with --offsets or `ShaderLoader::naga_offsets`"
    ))
}

impl Types<'_> {
    pub(super) fn convert(
        &mut self,
        handle: Handle<Type>,
        depth: usize,
    ) -> Result<Converted, LayoutError> {
        if let Some(known) = self.known.get(&handle) {
            return known.clone();
        }
        LayoutError::within("levels of nesting", depth, MAX_DEPTH)?;
        let converted = self.convert_new(handle, depth);
        // Deeper inside another type, the limit on nesting may be met by a type that is within it.
        if converted.is_ok() || depth == 0 {
            self.known.insert(handle, converted.clone());
        }
        converted
    }

    fn convert_new(
        &mut self,
        handle: Handle<Type>,
        depth: usize,
    ) -> Result<Converted, LayoutError> {
        let Type { name, inner } = &self.module.types[handle];
        let vector_align =
            |scalar: ScalarType, len: usize| scalar.size(RuleKind::Wgsl) * len.next_power_of_two();
        let (kind, size, align) = match *inner {
            TypeInner::Scalar(scalar) | TypeInner::Atomic(scalar) => {
                let scalar = self.scalar(scalar)?;
                (LayoutKind::Scalar(scalar), vector_align(scalar, 1), vector_align(scalar, 1))
            }
            TypeInner::Vector { size, scalar } => {
                let (scalar, len) = (self.scalar(scalar)?, size as usize);
                (
                    LayoutKind::Vector { scalar, len },
                    len * vector_align(scalar, 1),
                    vector_align(scalar, len),
                )
            }
            TypeInner::Matrix { columns, rows, scalar } => {
                let (scalar, columns, rows) =
                    (self.scalar(scalar)?, columns as usize, rows as usize);
                let stride = vector_align(scalar, rows);
                (
                    LayoutKind::Matrix { scalar, columns, rows, row_major: false, stride },
                    columns * stride,
                    stride,
                )
            }
            TypeInner::Array { base, size, stride } => {
                let len = if let ArraySize::Constant(len) = size {
                    Some(len.get() as usize)
                } else {
                    None
                };
                let Converted { layout: element, size, align } = self.convert(base, depth + 1)?;
                let specified = size.next_multiple_of(align);
                let stride = match self.has_naga_offsets {
                    Some(true) => stride as usize,
                    None if stride as usize != specified => {
                        let remedy = format!(
                            "give the last member of `{element}` a @size that makes the struct {specified} bytes long"
                        );
                        return Err(dispute(
                            format!("an array of `{element}` has the stride"),
                            stride as usize,
                            specified,
                            remedy,
                        ));
                    }
                    _ => specified,
                };
                (
                    LayoutKind::Array { element, len, stride },
                    specified.saturating_mul(len.unwrap_or(1)),
                    align,
                )
            }
            TypeInner::Struct { ref members, span } => {
                let (kind, size, align) =
                    self.structure(name.as_deref().unwrap_or_default(), members, depth)?;
                (kind, size.max(span as usize), align)
            }
            TypeInner::BindingArray { base, .. } => return self.convert(base, depth + 1),
            _ => return Err(syntax("it holds a type that has no layout")),
        };
        // Where the offsets agree, the specification's size is the larger, and so suits both.
        let taken = if self.has_naga_offsets == Some(true) {
            inner.size(self.module.to_ctx()) as usize
        } else {
            size
        };
        let layout = Layout::explicit(kind, Some(taken))?;
        Ok(Converted { layout, size, align })
    }

    fn structure(
        &mut self,
        name: &str,
        members: &[naga::StructMember],
        depth: usize,
    ) -> Result<(LayoutKind, usize, usize), LayoutError> {
        let (mut converted, mut end, mut struct_align) = (Vec::new(), 0_usize, 1);
        for (index, member) in members.iter().enumerate() {
            let Converted { layout, size, align } = self.convert(member.ty, depth + 1)?;
            let (own_name, by_naga) = (name_of(&member.name), member.offset as usize);
            let [own_align, own_size] =
                self.attributes(name, member.name.as_deref().unwrap_or_default());
            // A struct's alignment is that of its members, which is where naga differs. An attribute can only move
            // a member on, so where naga has it further on, the source has one whose value is not known here.
            let align = own_align.unwrap_or(1).max(align);
            let specified = end.next_multiple_of(align).max(by_naga);
            let offset = match self.has_naga_offsets {
                Some(true) => by_naga,
                None if by_naga != specified => {
                    let remedy = match index
                        .checked_sub(1)
                        .filter(|_| by_naga.next_multiple_of(align) != specified)
                    {
                        Some(before) => format!(
                            "give `{}` a @size({})",
                            name_of(&members[before].name),
                            specified - members[before].offset as usize
                        ),
                        None => format!("give it an @align({align})"),
                    };
                    return Err(dispute(
                        format!("`{}.{own_name}` is at offset", unmangled(name)),
                        by_naga,
                        specified,
                        remedy,
                    ));
                }
                _ => specified,
            };
            (end, struct_align) =
                (specified.saturating_add(own_size.unwrap_or(size)), struct_align.max(align));
            LayoutError::within("bytes", end, u32::MAX as usize / 2)?;
            let is_padding =
                is_named_like_padding(&own_name) && !self.read_padding.contains(&*own_name);
            converted.push(Member { name: own_name, offset, layout, is_padding });
        }
        Ok((
            LayoutKind::Struct { name: unmangled(name).into(), members: converted },
            end.next_multiple_of(struct_align),
            struct_align,
        ))
    }

    /// Returns the values of a member's `@align` and `@size`.
    fn attributes(&self, owner: &str, member: &str) -> [Option<usize>; 2] {
        let found = self.facts.and_then(|facts| {
            [owner, unmangled(owner)]
                .iter()
                .find_map(|owner| facts.attributes.get(&(*owner, member)).copied())
        });
        found
            .unwrap_or_default()
            .map(|text| Some(literal(text?).or(self.integers.get(text?).copied())? as usize))
    }

    fn scalar(&self, scalar: naga::Scalar) -> Result<ScalarType, LayoutError> {
        match number(scalar) {
            Some(number) => number.of_bits(8 * u32::from(scalar.width)),
            None if self.is_from_slang => Ok(ScalarType::Bool),
            None => Err(syntax("it holds a `bool`, which has no layout")),
        }
    }
}

pub(super) fn number(scalar: naga::Scalar) -> Option<Number> {
    match scalar.kind {
        ScalarKind::Float => Some(Number::Float),
        ScalarKind::Sint => Some(Number::Signed),
        ScalarKind::Uint => Some(Number::Unsigned),
        _ => None,
    }
}
