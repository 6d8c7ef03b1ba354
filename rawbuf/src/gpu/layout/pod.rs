//! Comparing a type's bytes in memory with a shader's layout.

use alloc::vec::Vec;
use alloc::{format, vec};

use bytemuck::Pod;

use super::check::without_padding;
use super::{Layout, LayoutError, LayoutErrorKind, LayoutKind};
use crate::gpu::{self, GpuData, Rule, RuleKind};

/// A probe's bytes are digits of this many bits, so that none is part of a NaN.
const DIGIT_BITS: usize = 6;

impl Layout {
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
    let mut numbers = vec![0; gpu::size_of::<R, T>()];
    for shift in (0..(usize::BITS - size_of::<T>().leading_zeros()) as usize).step_by(DIGIT_BITS) {
        let digits: Vec<u8> = (1..=size_of::<T>())
            .map(|number| ((number >> shift) % (1 << DIGIT_BITS)) as u8)
            .collect();
        let encoded = gpu::to_bytes::<R, T>(&bytemuck::pod_read_unaligned(&digits));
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
