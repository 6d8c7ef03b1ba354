//! The layouts of Rust types, and their comparison with a shader's.

use alloc::vec::Vec;
use alloc::{format, vec};

use bytemuck::Pod;

use super::traits::GpuData;
use crate::gpu::layout::build::StructBuilder;
use crate::gpu::layout::check::without_padding;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::layout::rules::{Placement, Rule, RuleKind};
use crate::gpu::layout::tree::{Layout, LayoutKind};

/// A probe's bytes are digits of this many bits, so that none is part of a NaN.
const DIGIT_BITS: usize = 6;

impl StructBuilder {
    /// Adds a member of a Rust type.
    pub fn member_of<T: GpuData + ?Sized>(self, name: &str) -> Self {
        let layout = Layout::of_shape(self.rule, &T::SHAPE);
        self.add(name, layout, Placement::NATURAL)
    }
}

impl Layout {
    /// The layout of `T` under `R`. What the rule forbids is an error here, not a compile error.
    pub fn of<R: Rule, T: GpuData + ?Sized>() -> Result<Self, LayoutError> {
        Self::of_shape(R::KIND, &T::SHAPE)
    }

    /// Checks that `T` under `R` has this layout, or names the first member that differs.
    ///
    /// Members are matched in order, by offset, type and stride. Names may differ, but a name that
    /// both have, in any case style, must be in the same place. Members named `_pad...` are ignored.
    /// A `bool` matches a 32-bit integer, and a fixed array one of run-time length. An array matches a
    /// vector or a matrix of the same bytes.
    pub fn check<R: Rule, T: GpuData + ?Sized>(&self) -> Result<(), LayoutError> {
        self.check_layout(&Self::of::<R, T>()?)
    }

    /// As [`check`](Self::check), and also checks that `T` lies in memory as the shader reads it, so
    /// that its bytes can be uploaded as they are. For an array of run-time length, check `[T; 2]`.
    pub fn check_pod<R: Rule, T: GpuData + Pod>(&self) -> Result<(), LayoutError> {
        self.check::<R, T>()?;
        let rust = Self::of::<R, T>()?;
        compare(&format!("{rust}"), &rust, 0, &origins::<R, T>())
    }
}

/// Returns, for each byte of the encoding, the offset in memory that it comes from. Values whose
/// bytes spell their own offsets are encoded, one digit at a time.
fn origins<R: Rule, T: GpuData + Pod>() -> Vec<Option<usize>> {
    let mut numbers = vec![0; super::values::size_of::<R, T>()];
    for shift in (0..(usize::BITS - size_of::<T>().leading_zeros()) as usize).step_by(DIGIT_BITS) {
        let digits: Vec<u8> = (1..=size_of::<T>())
            .map(|number| ((number >> shift) % (1 << DIGIT_BITS)) as u8)
            .collect();
        let encoded = super::values::to_bytes::<R, T>(&bytemuck::pod_read_unaligned(&digits));
        numbers
            .iter_mut()
            .zip(encoded)
            .for_each(|(number, digit)| *number |= usize::from(digit) << shift);
    }
    numbers.into_iter().map(|number: usize| number.checked_sub(1)).collect()
}

fn compare(
    path: &str,
    layout: &Layout,
    start: usize,
    origins: &[Option<usize>],
) -> Result<(), LayoutError> {
    let (scalar, len, count, stride) = match *layout.kind() {
        LayoutKind::Struct { ref members, .. } => {
            return without_padding(members).into_iter().try_for_each(|member| {
                compare(
                    &format!("{path}.{}", member.name),
                    &member.layout,
                    start + member.offset,
                    origins,
                )
            });
        }
        // If two elements are right, so is the stride.
        LayoutKind::Array { ref element, len, stride } => {
            return (0..len.unwrap_or(0).min(2)).try_for_each(|index| {
                compare(&format!("{path}[{index}]"), element, start + index * stride, origins)
            });
        }
        LayoutKind::Scalar(scalar) => (scalar, 1, 1, 0),
        LayoutKind::Vector { scalar, len } => (scalar, len, 1, 0),
        LayoutKind::Matrix { scalar, columns: count, rows: len, row_major: false, stride }
        | LayoutKind::Matrix { scalar, columns: len, rows: count, stride, .. } => {
            (scalar, len, count, stride)
        }
    };
    for index in 0..count {
        let wanted = start + index * stride;
        let mut bytes = wanted..wanted + len * layout.stored(scalar).size(RuleKind::Std430);
        if bytes.all(|at| origins[at] == Some(at)) {
            continue;
        }
        let path = if count > 1 { format!("{path}[{index}]") } else { path.into() };
        let message = match origins[wanted] {
            Some(offset) if offset != wanted => format!(
                "`{path}` is at offset {offset} in memory, and the shader reads it at {wanted}; pad it with a #[gpu(skip)] field, or encode the value"
            ),
            _ => format!(
                "`{path}` is stored otherwise in memory than the shader reads it; encode the value"
            ),
        };
        return Err(LayoutError::new(LayoutErrorKind::Mismatch, message));
    }
    Ok(())
}
