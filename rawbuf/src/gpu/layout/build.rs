//! Making layouts: by a rule, or from a shader's own offsets.

use alloc::collections::BTreeSet;
use alloc::format;
use alloc::string::String;
use alloc::vec::Vec;

use super::{Kind, Layout, LayoutError, LayoutErrorKind, Member};
use crate::gpu::rules::{Packer, Violation, dimension};
use crate::gpu::shape::{Field, Form};
use crate::gpu::{GpuData, Packing, Placement, Rule, ScalarType, Shape};

fn forbidden(violation: Violation) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Forbidden, violation)
}

impl Layout {
    /// The layout of `T` under `R`. What the rule forbids is an error here, not a compile error.
    pub fn of<R: Rule, T: GpuData + ?Sized>() -> Result<Self, LayoutError> {
        Self::of_shape(R::PACKING, &T::SHAPE)
    }

    fn of_shape(packing: Packing, shape: &Shape) -> Result<Self, LayoutError> {
        match shape.0 {
            Form::Scalar(scalar) => Self::scalar(packing, scalar),
            Form::Vector(scalar, len) => Self::vector(packing, scalar, len),
            Form::Matrix { scalar, columns, rows, row_major } => {
                Self::any_matrix(packing, scalar, columns, rows, row_major)
            }
            Form::Array(element, len) => Self::of_shape(packing, element)?.repeated(len),
            Form::Struct(name, fields) => {
                let add = |builder: StructBuilder, Field(name, shape, placement): &Field| {
                    builder.add(name, Self::of_shape(packing, shape), *placement)
                };
                fields.iter().fold(Self::builder(packing, name), add).build()
            }
        }
    }

    /// A scalar.
    pub fn scalar(packing: Packing, scalar: ScalarType) -> Result<Self, LayoutError> {
        Self::new(
            Kind::Scalar(scalar),
            packing.vector(scalar, 1).map_err(forbidden)?,
            Some(packing),
        )
    }

    /// A vector of 2 to 4 components.
    pub fn vector(packing: Packing, scalar: ScalarType, len: usize) -> Result<Self, LayoutError> {
        let extent =
            dimension(len).and_then(|len| packing.vector(scalar, len)).map_err(forbidden)?;
        Self::new(Kind::Vector { scalar, len }, extent, Some(packing))
    }

    /// A column-major matrix.
    pub fn matrix(
        packing: Packing,
        scalar: ScalarType,
        columns: usize,
        rows: usize,
    ) -> Result<Self, LayoutError> {
        Self::any_matrix(packing, scalar, columns, rows, false)
    }

    /// A row-major matrix.
    pub fn row_matrix(
        packing: Packing,
        scalar: ScalarType,
        columns: usize,
        rows: usize,
    ) -> Result<Self, LayoutError> {
        Self::any_matrix(packing, scalar, columns, rows, true)
    }

    fn any_matrix(
        packing: Packing,
        scalar: ScalarType,
        columns: usize,
        rows: usize,
        row_major: bool,
    ) -> Result<Self, LayoutError> {
        let (count, len) = if row_major { (rows, columns) } else { (columns, rows) };
        let (extent, stride) = packing.matrix(scalar, count, len).map_err(forbidden)?;
        Self::new(Kind::Matrix { scalar, columns, rows, row_major, stride }, extent, Some(packing))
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
        let packing = self.packing()?;
        let (extent, stride) = packing.array(self.0.extent, len).map_err(forbidden)?;
        Self::new(Kind::Array { element: self.clone(), len, stride }, extent, Some(packing))
    }

    pub(super) fn packing(&self) -> Result<Packing, LayoutError> {
        self.0.packing.ok_or_else(|| {
            forbidden("this layout comes from a shader, and has no rule to build on or declare by")
        })
    }

    /// Starts a struct.
    pub fn builder(packing: Packing, name: &str) -> StructBuilder {
        StructBuilder { packing, name: name.into(), members: Vec::new() }
    }
}

/// Builds the [`Layout`] of a struct. Faults are reported by [`build`](Self::build), by member.
#[derive(Clone, Debug)]
#[must_use]
pub struct StructBuilder {
    packing: Packing,
    name: String,
    members: Vec<(String, Result<Layout, LayoutError>, Placement)>,
}

impl StructBuilder {
    fn add(
        mut self,
        name: &str,
        layout: Result<Layout, LayoutError>,
        placement: Placement,
    ) -> Self {
        self.members.push((name.into(), layout, placement));
        self
    }

    /// Adds a member of a Rust type.
    pub fn field<T: GpuData + ?Sized>(self, name: &str) -> Self {
        let layout = Layout::of_shape(self.packing, &T::SHAPE);
        self.add(name, layout, Placement::NATURAL)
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
        let Self { packing, name, members: pending } = self;
        require_identifier(&name)?;
        let mut packer = Packer::new(packing);
        let (mut members, mut names) = (Vec::new(), BTreeSet::new());
        for (member, layout, placement) in pending {
            require_identifier(&member)?;
            let placed = layout.and_then(|layout| {
                if layout.packing()? != packing {
                    return Err(forbidden("it was laid out by another rule"));
                }
                if !names.insert(member.clone()) {
                    return Err(forbidden("another member has that name"));
                }
                Ok((packer.place(layout.0.extent, placement).map_err(forbidden)?, layout))
            });
            let (offset, layout) = placed.map_err(|error| {
                error.prefixed(format_args!("`{name}.{member}` under {packing:?}: "))
            })?;
            members.push(Member { name: member, offset, layout });
        }
        let laid_out = packer.finish().map_err(forbidden).and_then(|extent| {
            Layout::new(Kind::Struct { name: name.clone(), members }, extent, Some(packing))
        });
        laid_out.map_err(|error| error.prefixed(format_args!("`{name}`: ")))
    }
}

/// Names end up in paths and in shader source, where anything else would not stay a name.
fn require_identifier(name: &str) -> Result<(), LayoutError> {
    if super::path::split_name(name) == Some((name, "")) {
        return Ok(());
    }
    Err(LayoutError::new(LayoutErrorKind::Syntax, format!("{name:?} is not an identifier")))
}

#[cfg(any(feature = "wgsl", feature = "spirv"))]
impl Layout {
    /// A type whose offsets and strides a shader gives. It ends with its last byte of data, or at
    /// `size` if the shader says.
    pub(in crate::gpu) fn explicit(kind: Kind, size: Option<usize>) -> Result<Self, LayoutError> {
        use crate::bounds::span;
        use crate::gpu::rules::{Class, Extent};

        let broken = |what: &str| LayoutError::new(LayoutErrorKind::Syntax, what);
        let repeat = |count: usize, size: usize, stride: usize| match span(count, size, stride) {
            _ if stride < size || stride == 0 => {
                Err(broken("a stride is less than the size of an element"))
            }
            len => Ok(len.unwrap_or(usize::MAX)),
        };
        let bytes = |scalar: ScalarType| scalar.size(Packing::Std430);
        let (end, tail_stride, class) = match kind {
            Kind::Scalar(scalar) => (bytes(scalar), 0, Class::Numeric),
            Kind::Vector { scalar, len } => {
                (bytes(scalar) * dimension(len).map_err(broken)?, 0, Class::Numeric)
            }
            Kind::Matrix { scalar, columns: count, rows: len, row_major: false, stride }
            | Kind::Matrix { scalar, columns: len, rows: count, row_major: true, stride } => {
                let (count, len) =
                    (dimension(count).map_err(broken)?, dimension(len).map_err(broken)?);
                (repeat(count, bytes(scalar) * len, stride)?, 0, Class::Numeric)
            }
            Kind::Array { ref element, len, stride } => {
                if element.runtime_stride().is_some() || len == Some(0) {
                    return Err(broken("an array is empty, or its elements have no fixed size"));
                }
                (
                    repeat(len.unwrap_or(0), element.size(), stride)?,
                    if len.is_none() { stride } else { 0 },
                    Class::Array,
                )
            }
            Kind::Struct { ref members, .. } => {
                let (mut end, mut tail_stride) = (0, 0);
                for Member { name, offset, layout } in members {
                    if *offset < end || tail_stride != 0 {
                        return Err(broken(&format!("`{name}` overlaps the member before it")));
                    }
                    (end, tail_stride) =
                        (offset.saturating_add(layout.size()), layout.0.extent.tail_stride);
                }
                (end, tail_stride, Class::Struct)
            }
        };
        let size = size.filter(|_| tail_stride == 0).unwrap_or(0).max(end);
        Self::new(kind, Extent { size, align: 1, forced_align: 1, class, tail_stride }, None)
    }
}
