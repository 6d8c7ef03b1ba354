//! A shader's structs with exact offsets, for the languages that have no rules.

use std::collections::HashMap;
use std::format;
use std::string::String;
use std::vec::Vec;

use super::catalog::Catalog;
use super::unit::{Unit, parts, within_limit};
use super::vertices::VertexStruct;
use crate::gpu::layout::error::LayoutError;
use crate::gpu::layout::rules::{RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind};
use crate::languages::model::{Field, Kind, Number, Struct, Type};
use crate::languages::unique::Names;

/// A language's way to make a new identifier.
pub(super) type Declare = fn(&mut Names, &str) -> String;

pub(super) struct Lowered {
    pub structs: Catalog<Struct>,
    /// The id of each of the unit's vertices.
    pub vertices: Vec<u64>,
    declare: Declare,
    /// The type of each struct, at each size.
    known: HashMap<(Layout, usize), Type>,
    /// About how many bytes of code the structs take.
    len: usize,
}

pub(super) fn number(scalar: ScalarType) -> Number {
    let kind = match scalar {
        ScalarType::F16 | ScalarType::F32 | ScalarType::F64 => Kind::Float,
        ScalarType::I8 | ScalarType::I16 | ScalarType::I32 | ScalarType::I64 => Kind::Signed,
        _ => Kind::Unsigned,
    };
    Number(kind, scalar.size(RuleKind::Std430))
}

/// Returns the element, the count and the stride of an array or a matrix. An array of run-time length
/// counts with one element.
fn repetition(layout: &Layout) -> Result<Option<(Layout, usize, usize)>, LayoutError> {
    Ok(match *layout.kind() {
        LayoutKind::Array { ref element, len, stride } => {
            Some((element.clone(), len.unwrap_or(1), stride))
        }
        LayoutKind::Matrix { scalar, columns: count, rows: len, row_major: false, stride }
        | LayoutKind::Matrix { scalar, columns: len, rows: count, stride, .. } => {
            Some((Layout::vector(layout.rule()?, scalar, len)?, count, stride))
        }
        _ => None,
    })
}

/// Returns the size of a type's largest component.
fn natural_align(layout: &Layout) -> usize {
    match layout.kind() {
        LayoutKind::Scalar(scalar)
        | LayoutKind::Vector { scalar, .. }
        | LayoutKind::Matrix { scalar, .. } => number(*scalar).1,
        LayoutKind::Array { element, .. } => natural_align(element),
        LayoutKind::Struct { members, .. } => {
            members.iter().map(|member| natural_align(&member.layout)).max().unwrap_or(1)
        }
    }
}

/// Returns the bytes that a type takes in C, where an array's last element is padded like the others.
fn whole_size(layout: &Layout) -> Result<usize, LayoutError> {
    Ok(match (repetition(layout)?, layout.kind()) {
        (Some((_, count, stride)), _) => count * stride,
        (None, LayoutKind::Struct { .. }) => match layout.runtime_stride() {
            Some(stride) => (layout.size() + stride).next_multiple_of(natural_align(layout)),
            None => layout.rule()?.stride(layout.extent()),
        },
        _ => layout.size(),
    })
}

impl Lowered {
    pub(super) fn of(unit: &Unit, declare: Declare) -> Result<Self, LayoutError> {
        let mut lowered = Self {
            structs: Catalog::new(),
            vertices: Vec::new(),
            declare,
            known: HashMap::new(),
            len: 0,
        };
        for (place, layout) in unit.layouts() {
            lowered.ty(layout, place)?;
        }
        lowered.vertices = unit.vertices.iter().map(|vertex| lowered.vertex(vertex)).collect();
        Ok(lowered)
    }

    pub(super) fn ty(&mut self, layout: &Layout, place: &str) -> Result<Type, LayoutError> {
        if let Some((element, count, stride)) = repetition(layout)? {
            let element = self.element(&element, stride, place)?.into();
            return Ok(match *layout.kind() {
                LayoutKind::Matrix { row_major, .. } => {
                    Type::Matrix { vector: element, count, is_row_major: row_major }
                }
                _ => Type::Array(element, count),
            });
        }
        match *layout.kind() {
            LayoutKind::Scalar(scalar) => Ok(Type::Number(number(scalar))),
            LayoutKind::Vector { scalar, len } => Ok(Type::Vector(number(scalar), len)),
            _ => self.structure(layout, whole_size(layout)?, place),
        }
    }

    fn element(
        &mut self,
        layout: &Layout,
        stride: usize,
        place: &str,
    ) -> Result<Type, LayoutError> {
        Ok(match self.ty(layout, place)? {
            ty @ (Type::Number(_) | Type::Vector(..)) if ty.size() < stride => {
                Type::Padded(ty.into(), stride)
            }
            ty => ty,
        })
    }

    fn structure(
        &mut self,
        layout: &Layout,
        size: usize,
        place: &str,
    ) -> Result<Type, LayoutError> {
        if let Some(known) = self.known.get(&(layout.clone(), size)) {
            return Ok(known.clone());
        }
        let ((name, members), mut fields) = (parts(layout), Vec::new());
        // Each member's assertion repeats both names.
        self.len += members.iter().map(|member| name.len() + 2 * member.name.len()).sum::<usize>();
        within_limit(self.len)?;
        // The shader's names come first, so that no added one takes theirs.
        let mut taken = Names::new();
        let names =
            Vec::from_iter(members.iter().map(|member| (self.declare)(&mut taken, &member.name)));
        for (index, (member, name)) in members.iter().zip(names).enumerate() {
            let room = member.offset..members.get(index + 1).map_or(size, |next| next.offset);
            self.member(
                name,
                &member.layout,
                room,
                &format!("{place}_{}", member.name),
                (&mut fields, &mut taken),
            )?;
        }
        let natural = natural_align(layout);
        // C would round the size up, over a member that follows the struct.
        let align = if size.is_multiple_of(natural) { natural } else { 1 };
        let id = self.structs.add(name, place, Struct { docs: String::new(), size, align, fields });
        self.known.insert((layout.clone(), size), Type::Named { id, size, align });
        Ok(Type::Named { id, size, align })
    }

    /// Adds a member that must lie in `room`. Where the next one lies in the padding of an array's last element,
    /// that element becomes a member of its own.
    fn member(
        &mut self,
        name: String,
        layout: &Layout,
        room: core::ops::Range<usize>,
        place: &str,
        (fields, taken): (&mut Vec<Field>, &mut Names),
    ) -> Result<(), LayoutError> {
        let docs = String::from(if layout.runtime_stride().is_some() {
            "The first of any number."
        } else {
            ""
        });
        let offset = room.start;
        if whole_size(layout)? <= room.len() {
            fields.push(Field { name, docs, offset, ty: self.ty(layout, place)? });
            return Ok(());
        }
        let Some((element, count, stride)) = repetition(layout)? else {
            fields.push(Field {
                name,
                docs,
                offset,
                ty: self.structure(layout, layout.size(), place)?,
            });
            return Ok(());
        };
        let last = (self.declare)(taken, &format!("{}_last", name.trim_start_matches('@')));
        if count > 1 {
            let (element, count) = (self.element(&element, stride, place)?.into(), count - 1);
            let ty = match *layout.kind() {
                LayoutKind::Matrix { row_major, .. } => {
                    Type::Matrix { vector: element, count, is_row_major: row_major }
                }
                _ => Type::Array(element, count),
            };
            fields.push(Field { name, docs, offset, ty });
        }
        self.member(
            last,
            &element,
            offset + (count - 1) * stride..room.end,
            &format!("{place}_last"),
            (fields, taken),
        )
    }

    fn vertex(&mut self, VertexStruct { name, fields, size }: &VertexStruct) -> u64 {
        let mut taken = Names::new();
        let fields = Vec::from_iter(fields.iter().map(|field| {
            let ty = match field.stored() {
                (scalar, 1) => Type::Number(number(scalar)),
                (scalar, len) => Type::Vector(number(scalar), len),
            };
            let ty = if field.columns > 1 { Type::Array(ty.into(), field.columns) } else { ty };
            let docs = format!("{:?} at location {}.", field.format, field.location);
            Field { name: (self.declare)(&mut taken, &field.name), docs, offset: field.offset, ty }
        }));
        let align = fields.iter().map(|field| field.ty.align()).max().unwrap_or(1);
        self.structs.add(name, "vertex", Struct { docs: String::new(), size: *size, align, fields })
    }
}
