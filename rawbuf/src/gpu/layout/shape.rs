//! A type's structure, and where a rule puts its fields.

use super::rules::{
    Extent, Packer, Placement, RuleKind, ScalarType, Violation, attempt, dimension,
};

/// The structure of a type, apart from any rule. A hand-written [`GpuData`](crate::gpu::GpuData) takes that of the type
/// that it converts to.
#[derive(Clone, Copy, Debug)]
pub struct Shape(pub(crate) Form);

#[derive(Clone, Copy, Debug)]
pub(crate) enum Form {
    Scalar(ScalarType),
    Vector(ScalarType, usize),
    Matrix {
        scalar: ScalarType,
        columns: usize,
        rows: usize,
        row_major: bool,
    },
    Array(&'static Shape, Option<usize>),
    Struct(&'static str, &'static [Field]),
    /// A `u32` that holds the length of its struct's run-time-length array.
    Length,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug)]
pub struct Field(pub &'static str, pub &'static Shape, pub Placement);

impl Field {
    pub(crate) const fn is_length(self) -> bool {
        matches!(self.1.0, Form::Length)
    }
}

#[doc(hidden)]
pub const fn structure(name: &'static str, fields: &'static [Field]) -> Shape {
    Shape(Form::Struct(name, fields))
}

/// Ends a sentence that starts "if `Name".
pub(super) const TRANSPARENT: &str = "` stands for its one field, add #[gpu(transparent)] to it";

pub(super) const NO_ARRAY_TO_COUNT: Violation =
    "it has an `ArrayLength`, and does not end in a run-time-length array; use a u32";

/// A violation, with the innermost struct and field that have it.
pub(crate) struct Refusal {
    place: Option<(&'static str, &'static str)>,
    violation: Violation,
    /// A struct of one field at or before that place, which may be meant as its field.
    newtype: Option<&'static str>,
}

/// Where a field lies.
#[derive(Clone, Copy)]
pub(crate) struct Slot {
    pub offset: usize,
    pub extent: Extent,
}

const fn unplaced<T: Copy>(result: Result<T, Violation>) -> Result<T, Refusal> {
    match result {
        Ok(value) => Ok(value),
        Err(violation) => Err(Refusal { place: None, violation, newtype: None }),
    }
}

impl Shape {
    /// The extent, and the stride of an array's elements or a matrix's vectors.
    pub(crate) const fn measure(&self, rule: RuleKind) -> Result<(Extent, usize), Refusal> {
        if let Form::Scalar(scalar) | Form::Vector(scalar, _) = self.0 {
            attempt!(unplaced(rule.require(scalar)));
        }
        match self.0 {
            Form::Length => Ok((attempt!(unplaced(rule.vector(ScalarType::U32, 1))), 0)),
            Form::Scalar(scalar) => Ok((attempt!(unplaced(rule.vector(scalar, 1))), 0)),
            Form::Vector(scalar, len) => {
                Ok((attempt!(unplaced(rule.vector(scalar, attempt!(unplaced(dimension(len)))))), 0))
            }
            Form::Matrix { scalar, columns, rows, row_major: false }
            | Form::Matrix { scalar, columns: rows, rows: columns, row_major: true } => {
                unplaced(rule.matrix(scalar, columns, rows))
            }
            Form::Array(element, len) => {
                unplaced(rule.array(attempt!(element.measure(rule)).0, len))
            }
            Form::Struct(name, fields) => {
                let (packer, _) = attempt!(self.place_fields(rule, fields.len(), &mut []));
                match packer.finish() {
                    Ok(extent) if extent.is_sized() && self.length_field().is_some() => {
                        Err(Refusal {
                            place: Some((name, "")),
                            violation: NO_ARRAY_TO_COUNT,
                            newtype: None,
                        })
                    }
                    Ok(extent) => Ok((extent, 0)),
                    Err(violation) => {
                        Err(Refusal { place: Some((name, "")), violation, newtype: None })
                    }
                }
            }
        }
    }

    /// Returns the extent. Panics with the reason if the rule forbids this shape.
    pub(crate) const fn extent(&self, rule: RuleKind) -> Extent {
        match self.measure(rule) {
            Ok((extent, _)) => extent,
            Err(Refusal { place: Some((name, field)), violation, newtype: Some(newtype) }) => {
                refuse(&[
                    rule.name(),
                    " forbids `",
                    name,
                    ".",
                    field,
                    "`: ",
                    violation,
                    "; if `",
                    newtype,
                    TRANSPARENT,
                ])
            }
            Err(Refusal { place: Some((name, field)), violation, .. }) if field.is_empty() => {
                refuse(&[rule.name(), " forbids `", name, "`: ", violation])
            }
            Err(Refusal { place: Some((name, field)), violation, .. }) => {
                refuse(&[rule.name(), " forbids `", name, ".", field, "`: ", violation])
            }
            Err(Refusal { place: None, violation, .. }) => {
                refuse(&[rule.name(), " forbids this type: ", violation])
            }
        }
    }

    /// Panics unless this struct takes `size` bytes and its fields lie at `offsets`. The compiler
    /// interprets this slowly, so it places each field only once unless something is wrong.
    pub(crate) const fn assert_layout(&self, rule: RuleKind, size: usize, offsets: &[usize]) {
        let (name, fields) = self.fields();
        if fields.len() != offsets.len() {
            refuse(&["`", name, "` has another number of fields than the shader's struct"]);
        }
        let (mut packer, mut rest) = (Packer::new(rule), (fields, offsets));
        while let ([Field(field, shape, placement), fields @ ..], [expected, offsets @ ..]) = rest {
            let is_right = match shape.measure(rule) {
                Ok((extent, _)) => {
                    matches!(packer.place(extent, *placement), Ok(offset) if offset == *expected)
                }
                Err(_) => false,
            };
            if !is_right {
                // If the rule forbids the struct, that is the better reason.
                self.extent(rule);
                refuse(&[
                    "under ",
                    rule.name(),
                    ", `",
                    name,
                    ".",
                    field,
                    "` is not at the shader's offset",
                ]);
            }
            rest = (fields, offsets);
        }
        let extent = match packer.finish() {
            Ok(extent) if !fields.is_empty() && self.length_field().is_none() => extent,
            _ => self.extent(rule),
        };
        assert!(extent.size == size, "the struct has another size than the shader's");
    }

    pub(crate) const fn fields(&self) -> (&'static str, &'static [Field]) {
        match self.0 {
            Form::Struct(name, fields) => (name, fields),
            _ => ("", &[]),
        }
    }

    /// Returns the index of the first field that is an `ArrayLength`.
    pub(crate) const fn length_field(&self) -> Option<usize> {
        let (fields, mut index) = (self.fields().1, 0);
        while index < fields.len() {
            if fields[index].is_length() {
                return Some(index);
            }
            index += 1;
        }
        None
    }

    const fn newtype(&self) -> Option<&'static str> {
        if let (name, [_]) = self.fields() { Some(name) } else { None }
    }

    /// Places the first `count` fields, and gives the last one's slot. `slots` gets as many as it holds.
    pub(crate) const fn place_fields(
        &self,
        rule: RuleKind,
        count: usize,
        mut slots: &mut [Slot],
    ) -> Result<(Packer, Slot), Refusal> {
        let (name, fields) = self.fields();
        let mut packer = Packer::new(rule);
        let mut slot = Slot::NOWHERE;
        let mut index = 0;
        while index < count {
            let Field(field, shape, placement) = fields[index];
            let placed = match shape.measure(rule) {
                Ok((extent, _)) => match packer.place(extent, placement) {
                    Ok(offset) => Ok(Slot { offset, extent }),
                    Err(violation) => {
                        let newtype = match shape.newtype() {
                            None if index > 0 => fields[index - 1].1.newtype(),
                            own => own,
                        };
                        Err(Refusal { place: None, violation, newtype })
                    }
                },
                Err(refusal) => Err(refusal),
            };
            slot = match placed {
                Ok(slot) => slot,
                Err(refusal @ Refusal { place: None, .. }) => {
                    return Err(Refusal { place: Some((name, field)), ..refusal });
                }
                Err(refusal) => return Err(refusal),
            };
            if let [first, rest @ ..] = slots {
                (*first, slots) = (slot, rest);
            }
            index += 1;
        }
        Ok((packer, slot))
    }
}

impl Slot {
    pub(crate) const NOWHERE: Self = Self {
        offset: 0,
        extent: Extent {
            size: 0,
            align: 1,
            forced_align: 1,
            class: super::rules::TypeClass::Numeric,
            tail_stride: 0,
        },
    };
}

pub(crate) const fn equal(left: &[u8], right: &[u8]) -> bool {
    match (left, right) {
        ([first, left @ ..], [second, right @ ..]) => *first == *second && equal(left, right),
        _ => left.is_empty() && right.is_empty(),
    }
}

/// Panics with the parts joined, since a constant cannot format.
pub(crate) const fn refuse(mut parts: &[&str]) -> ! {
    let mut text = [0; 1024];
    let mut len = 0;
    while let [part, rest @ ..] = parts {
        if part.len() <= text.len() - len {
            text.split_at_mut(len).1.split_at_mut(part.len()).0.copy_from_slice(part.as_bytes());
            len += part.len();
        }
        parts = rest;
    }
    match str::from_utf8(text.split_at(len).0) {
        Ok(message) => panic!("{}", message),
        Err(_) => unreachable!(),
    }
}
