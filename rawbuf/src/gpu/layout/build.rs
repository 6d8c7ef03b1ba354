//! Making layouts by a rule.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::error::{LayoutError, LayoutErrorKind, forbidden};
use super::rules::{Packer, Placement, RuleKind, ScalarType, dimension};
use super::shape::{Field, Form, NO_ARRAY_TO_COUNT, Shape};
use super::tree::{Layout, LayoutKind, Member};

impl Layout {
    pub(crate) fn of_shape(rule: RuleKind, shape: &Shape) -> Result<Self, LayoutError> {
        if let Form::Scalar(scalar) | Form::Vector(scalar, _) = shape.0 {
            rule.require(scalar).map_err(forbidden)?;
        }
        match shape.0 {
            Form::Length => Self::scalar(rule, ScalarType::U32),
            Form::Scalar(scalar) => Self::scalar(rule, scalar),
            Form::Vector(scalar, len) => Self::vector(rule, scalar, len),
            Form::Matrix { scalar, columns, rows, row_major } => {
                Self::any_matrix(rule, scalar, columns, rows, row_major)
            }
            Form::Array(element, len) => Self::of_shape(rule, element)?.repeated(len),
            Form::Struct(name, fields) => {
                let add = |builder: StructBuilder, Field(name, shape, placement): &Field| {
                    builder.add(name, Self::of_shape(rule, shape), *placement)
                };
                let layout = fields.iter().fold(Self::builder(rule, name), add).build()?;
                if shape.length_field().is_some() && layout.runtime_stride().is_none() {
                    return Err(forbidden(format!("`{name}`: {NO_ARRAY_TO_COUNT}")));
                }
                Ok(layout)
            }
        }
    }

    /// A scalar.
    pub fn scalar(rule: RuleKind, scalar: ScalarType) -> Result<Self, LayoutError> {
        Self::new(
            LayoutKind::Scalar(scalar),
            rule.vector(scalar, 1).map_err(forbidden)?,
            Some(rule),
        )
    }

    /// A vector of 2 to 4 components.
    pub fn vector(rule: RuleKind, scalar: ScalarType, len: usize) -> Result<Self, LayoutError> {
        let extent = dimension(len).and_then(|len| rule.vector(scalar, len)).map_err(forbidden)?;
        Self::new(LayoutKind::Vector { scalar, len }, extent, Some(rule))
    }

    /// A column-major matrix.
    pub fn matrix(
        rule: RuleKind,
        scalar: ScalarType,
        columns: usize,
        rows: usize,
    ) -> Result<Self, LayoutError> {
        Self::any_matrix(rule, scalar, columns, rows, false)
    }

    /// A row-major matrix.
    pub fn row_matrix(
        rule: RuleKind,
        scalar: ScalarType,
        columns: usize,
        rows: usize,
    ) -> Result<Self, LayoutError> {
        Self::any_matrix(rule, scalar, columns, rows, true)
    }

    fn any_matrix(
        rule: RuleKind,
        scalar: ScalarType,
        columns: usize,
        rows: usize,
        row_major: bool,
    ) -> Result<Self, LayoutError> {
        let (count, len) = if row_major { (rows, columns) } else { (columns, rows) };
        let (extent, stride) = rule.matrix(scalar, count, len).map_err(forbidden)?;
        Self::new(
            LayoutKind::Matrix { scalar, columns, rows, row_major, stride },
            extent,
            Some(rule),
        )
    }

    /// An array of `len` of these.
    pub fn array(&self, len: usize) -> Result<Self, LayoutError> {
        self.repeated(Some(len))
    }

    /// An array of these, of run-time length.
    pub fn runtime_array(&self) -> Result<Self, LayoutError> {
        self.repeated(None)
    }

    fn repeated(&self, len: Option<usize>) -> Result<Self, LayoutError> {
        let rule = self.rule()?;
        let (extent, stride) = rule.array(self.0.extent, len).map_err(forbidden)?;
        Self::new(LayoutKind::Array { element: self.clone(), len, stride }, extent, Some(rule))
    }

    pub(in crate::gpu) fn rule(&self) -> Result<RuleKind, LayoutError> {
        self.0.rule.ok_or_else(|| {
            forbidden("this layout comes from a shader, and has no rule to build on or declare by")
        })
    }

    /// Starts a struct.
    pub fn builder(rule: RuleKind, name: &str) -> StructBuilder {
        StructBuilder { rule, name: name.into(), members: Vec::new() }
    }
}

/// Builds the [`Layout`] of a struct. Faults are reported by [`build`](Self::build), by member.
#[derive(Clone, Debug)]
#[must_use]
pub struct StructBuilder {
    pub(crate) rule: RuleKind,
    name: String,
    members: Vec<(String, Result<Layout, LayoutError>, Placement)>,
}

impl StructBuilder {
    pub(crate) fn add(
        mut self,
        name: &str,
        layout: Result<Layout, LayoutError>,
        placement: Placement,
    ) -> Self {
        self.members.push((name.into(), layout, placement));
        self
    }

    /// Adds a member of a layout that has the same rule.
    pub fn member(self, name: &str, layout: Layout) -> Self {
        self.member_at(name, layout, Placement::NATURAL)
    }

    /// Adds a member with an explicit offset, alignment or size.
    pub fn member_at(self, name: &str, layout: Layout, placement: Placement) -> Self {
        self.add(name, Ok(layout), placement)
    }

    /// Lays the members out. Names must be identifiers, and differ.
    pub fn build(self) -> Result<Layout, LayoutError> {
        let Self { rule, name, members: pending } = self;
        require_identifier(&name)?;
        let mut packer = Packer::new(rule);
        let (mut members, mut names) = (Vec::new(), BTreeSet::new());
        for (member, layout, placement) in pending {
            require_identifier(&member)?;
            let placed = layout.and_then(|layout| {
                if layout.rule()? != rule {
                    return Err(forbidden("it was laid out by another rule"));
                }
                if !names.insert(member.clone()) {
                    return Err(forbidden("another member has that name"));
                }
                Ok((packer.place(layout.0.extent, placement).map_err(forbidden)?, layout))
            });
            let (offset, layout) = placed.map_err(|error| {
                error.prefixed(format_args!("`{name}.{member}` under {rule:?}: "))
            })?;
            members.push(Member {
                is_padding: super::tree::is_named_like_padding(&member),
                name: member,
                offset,
                layout,
            });
        }
        let laid_out = packer.finish().map_err(forbidden).and_then(|extent| {
            Layout::new(LayoutKind::Struct { name: name.clone(), members }, extent, Some(rule))
        });
        laid_out.map_err(|error| error.prefixed(format_args!("`{name}`: ")))
    }
}

/// Returns an error unless `name` is an identifier. Names appear in paths and in shader source,
/// where other text would be parsed as something else.
fn require_identifier(name: &str) -> Result<(), LayoutError> {
    if super::path::split_name(name) == Some((name, "")) {
        return Ok(());
    }
    Err(LayoutError::new(LayoutErrorKind::Syntax, format!("{name:?} is not an identifier")))
}
