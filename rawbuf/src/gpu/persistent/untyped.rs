//! Parameters as an editor sees them: paths and numbers, with no Rust type.

use alloc::string::String;
use alloc::vec::Vec;
use alloc::{format, vec};
use core::iter;

use bytemuck::{bytes_of, pod_read_unaligned};

use super::constant_buffer::ConstantBuffer;
use crate::gpu::layout::check::without_padding;
use crate::gpu::layout::error::{LayoutError, LayoutErrorKind};
use crate::gpu::layout::rules::{Rule, RuleKind, ScalarType};
use crate::gpu::layout::tree::{Layout, LayoutKind};

/// The components of a scalar, a vector or a matrix. A vector is one column.
#[derive(Clone, Copy)]
pub(super) struct Components {
    pub scalar: ScalarType,
    pub stored: ScalarType,
    pub columns: usize,
    pub rows: usize,
    column_stride: usize,
    row_stride: usize,
}

impl Components {
    pub(super) fn of(layout: &Layout) -> Option<Self> {
        let (scalar, columns, rows, row_major, stride) = match *layout.kind() {
            LayoutKind::Scalar(scalar) => (scalar, 1, 1, false, 0),
            LayoutKind::Vector { scalar, len } => (scalar, 1, len, false, 0),
            LayoutKind::Matrix { scalar, columns, rows, row_major, stride } => {
                (scalar, columns, rows, row_major, stride)
            }
            LayoutKind::Array { .. } | LayoutKind::Struct { .. } => return None,
        };
        let stored = layout.stored(scalar);
        let size = stored.size(RuleKind::Std430);
        let (column_stride, row_stride) = if row_major { (size, stride) } else { (stride, size) };
        Some(Self { scalar, stored, columns, rows, column_stride, row_stride })
    }

    pub(super) fn size(self) -> usize {
        self.stored.size(RuleKind::Std430)
    }

    /// Returns the offset of each component, column by column, whatever the order in memory.
    pub(super) fn offsets(self) -> impl Iterator<Item = usize> {
        (0..self.columns * self.rows).map(move |index| {
            index / self.rows * self.column_stride + index % self.rows * self.row_stride
        })
    }
}

/// Why a number cannot be read or stored.
type Reason = &'static str;

const OUT_OF_RANGE: Reason = "it is not a value of that type";

#[cfg(not(feature = "half"))]
const NEEDS_HALF: Reason = "an f16 needs rawbuf's feature `half`";

fn to_number(components: Components, bytes: &[u8]) -> Result<f64, Reason> {
    if components.scalar == ScalarType::Bool {
        return Ok(bytes.iter().any(|byte| *byte != 0).into());
    }
    let exactly = |integer: i128| {
        let number = integer as f64;
        if number as i128 == integer {
            Ok(number)
        } else {
            Err("an f64 cannot hold its value exactly")
        }
    };
    Ok(match components.stored {
        #[cfg(feature = "half")]
        ScalarType::F16 => half::f16::from_bits(pod_read_unaligned(bytes)).to_f64(),
        #[cfg(not(feature = "half"))]
        ScalarType::F16 => return Err(NEEDS_HALF),
        ScalarType::F32 => pod_read_unaligned::<f32>(bytes).into(),
        ScalarType::F64 => pod_read_unaligned(bytes),
        ScalarType::I8 => pod_read_unaligned::<i8>(bytes).into(),
        ScalarType::I16 => pod_read_unaligned::<i16>(bytes).into(),
        ScalarType::I32 => pod_read_unaligned::<i32>(bytes).into(),
        ScalarType::I64 => exactly(pod_read_unaligned::<i64>(bytes).into())?,
        ScalarType::U8 => bytes[0].into(),
        ScalarType::U16 => pod_read_unaligned::<u16>(bytes).into(),
        ScalarType::U32 | ScalarType::Bool => pod_read_unaligned::<u32>(bytes).into(),
        ScalarType::U64 => exactly(pod_read_unaligned::<u64>(bytes).into())?,
    })
}

fn to_bytes(components: Components, number: f64) -> Result<Vec<u8>, Reason> {
    fn integer<T: TryFrom<i128> + bytemuck::NoUninit>(number: f64) -> Result<Vec<u8>, Reason> {
        match T::try_from(number as i128) {
            Ok(integer) if number as i128 as f64 == number => Ok(bytes_of(&integer).into()),
            _ => Err(OUT_OF_RANGE),
        }
    }
    let float = |bytes: &[u8], is_finite: bool| {
        if is_finite == number.is_finite() { Ok(bytes.into()) } else { Err(OUT_OF_RANGE) }
    };
    if components.scalar == ScalarType::Bool && number != 0.0 && number != 1.0 {
        return Err(OUT_OF_RANGE);
    }
    match components.stored {
        #[cfg(feature = "half")]
        ScalarType::F16 => {
            let rounded = half::f16::from_f64(number);
            float(&rounded.to_ne_bytes(), rounded.is_finite())
        }
        #[cfg(not(feature = "half"))]
        ScalarType::F16 => Err(NEEDS_HALF),
        ScalarType::F32 => float(bytes_of(&(number as f32)), (number as f32).is_finite()),
        ScalarType::F64 => Ok(bytes_of(&number).into()),
        ScalarType::I8 => integer::<i8>(number),
        ScalarType::I16 => integer::<i16>(number),
        ScalarType::I32 => integer::<i32>(number),
        ScalarType::I64 => integer::<i64>(number),
        ScalarType::U8 => integer::<u8>(number),
        ScalarType::U16 => integer::<u16>(number),
        ScalarType::U32 | ScalarType::Bool => integer::<u32>(number),
        ScalarType::U64 => integer::<u64>(number),
    }
}

pub(super) fn member_path(path: &str, name: &str) -> String {
    if path.is_empty() { name.into() } else { format!("{path}.{name}") }
}

fn mismatch(message: String) -> LayoutError {
    LayoutError::new(LayoutErrorKind::Mismatch, message)
}

impl<R: Rule> ConstantBuffer<R> {
    /// The path and type of every scalar, vector and matrix, in the order of their offsets. Members
    /// named `_pad...` are left out.
    pub fn parameters(&self) -> impl Iterator<Item = (String, Layout)> + use<R> {
        // A stack of the paths and layouts still to list. For an array, the number is the index of
        // its next element.
        let mut pending = vec![(String::new(), self.layout.clone(), 0)];
        iter::from_fn(move || {
            loop {
                let (path, layout, index) = pending.pop()?;
                match layout.kind() {
                    LayoutKind::Struct { members, .. } => {
                        for member in without_padding(members).into_iter().rev() {
                            pending.push((
                                member_path(&path, &member.name),
                                member.layout.clone(),
                                0,
                            ));
                        }
                    }
                    LayoutKind::Array { element, len, .. } => {
                        if Some(index) < *len {
                            let next = (format!("{path}[{index}]"), element.clone(), 0);
                            pending.extend([(path, layout.clone(), index + 1), next]);
                        }
                    }
                    _ => return Some((path, layout)),
                }
            }
        })
    }

    fn components(&self, path: &str) -> Result<(usize, &Layout, Components), LayoutError> {
        let (offset, layout) = self.layout.find(path)?;
        let Some(components) = Components::of(layout) else {
            return Err(mismatch(format!(
                "`{path}` is `{layout}`: name a scalar, vector or matrix in it"
            )));
        };
        Ok((offset, layout, components))
    }

    /// The components of the scalar, vector or matrix at `path`, whatever their type. A matrix comes
    /// column by column, and a `bool` is 0 or 1. An `f16` needs the feature `half`.
    pub fn numbers(&self, path: &str) -> Result<Vec<f64>, LayoutError> {
        let (start, layout, components) = self.components(path)?;
        let read = |offset: usize| {
            to_number(components, &self.bytes[start + offset..][..components.size()])
        };
        let numbers: Result<_, _> = components.offsets().map(read).collect();
        numbers.map_err(|reason| {
            mismatch(format!("cannot read `{path}`, which is `{layout}`: {reason}"))
        })
    }

    /// Sets what [`numbers`](Self::numbers) gives. Floats are rounded to their type.
    ///
    /// # Errors
    /// If there are too many or too few, or the type cannot hold one. Then none is set.
    pub fn set_numbers(&mut self, path: &str, numbers: &[f64]) -> Result<(), LayoutError> {
        let (start, layout, components) = self.components(path)?;
        let (count, given) = (components.columns * components.rows, numbers.len());
        if given != count {
            return Err(mismatch(format!(
                "`{path}` is `{layout}`, which takes {count} numbers, not {given}"
            )));
        }
        let convert = |number: &f64| {
            to_bytes(components, *number).map_err(|reason| {
                mismatch(format!(
                    "cannot store {number:?} in `{path}`, which is `{layout}`: {reason}"
                ))
            })
        };
        let converted = numbers.iter().map(convert).collect::<Result<Vec<_>, _>>()?;
        for (offset, bytes) in components.offsets().zip(converted) {
            self.store(start + offset, &bytes);
        }
        Ok(())
    }
}
