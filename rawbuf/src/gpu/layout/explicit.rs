//! Layouts from a shader's own offsets.

use alloc::format;

use super::error::{LayoutError, LayoutErrorKind};
use super::rules::{Extent, RuleKind, ScalarType, TypeClass, dimension};
use super::tree::{Layout, LayoutKind, Member};
use crate::bounds::span;

impl Layout {
    /// A type whose offsets and strides a shader gives. It ends with its last byte of data, or at
    /// `size` if the shader says.
    pub(in crate::gpu) fn explicit(
        kind: LayoutKind,
        size: Option<usize>,
    ) -> Result<Self, LayoutError> {
        let broken = |what: &str| LayoutError::new(LayoutErrorKind::Syntax, what);
        let repeat = |count: usize, size: usize, stride: usize| {
            if stride < size || stride == 0 {
                return Err(broken("a stride is less than the size of an element"));
            }
            Ok(span(count, size, stride).unwrap_or(usize::MAX))
        };
        let bytes = |scalar: ScalarType| scalar.size(RuleKind::Std430);
        let (end, tail_stride, class) = match kind {
            LayoutKind::Scalar(scalar) => (bytes(scalar), 0, TypeClass::Numeric),
            LayoutKind::Vector { scalar, len } => {
                (bytes(scalar) * dimension(len).map_err(broken)?, 0, TypeClass::Numeric)
            }
            LayoutKind::Matrix { scalar, columns: count, rows: len, row_major: false, stride }
            | LayoutKind::Matrix { scalar, columns: len, rows: count, row_major: true, stride } => {
                let (count, len) =
                    (dimension(count).map_err(broken)?, dimension(len).map_err(broken)?);
                (repeat(count, bytes(scalar) * len, stride)?, 0, TypeClass::Numeric)
            }
            LayoutKind::Array { ref element, len, stride } => {
                if element.runtime_stride().is_some() || len == Some(0) {
                    return Err(broken("an array is empty, or its elements have no fixed size"));
                }
                (
                    repeat(len.unwrap_or(0), element.size(), stride)?,
                    if len.is_none() { stride } else { 0 },
                    TypeClass::Array,
                )
            }
            LayoutKind::Struct { ref members, .. } => {
                let (mut end, mut tail_stride) = (0, 0);
                for Member { name, offset, layout, .. } in members {
                    if *offset < end || tail_stride != 0 {
                        return Err(broken(&format!("`{name}` overlaps the member before it")));
                    }
                    (end, tail_stride) =
                        (offset.saturating_add(layout.size()), layout.0.extent.tail_stride);
                }
                (end, tail_stride, TypeClass::Struct)
            }
        };
        let size = if tail_stride == 0 { size.unwrap_or(0).max(end) } else { end };
        Self::new(kind, Extent { size, align: 1, forced_align: 1, class, tail_stride }, None)
    }
}
