//! The ways in which a number is stored.

use core::ops::RangeInclusive;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Encoding {
    U8,
    I8,
    U16,
    I16,
    U32,
    I32,
    Unorm8,
    Snorm8,
    Unorm16,
    Snorm16,
    F16,
    F32,
    F64,
    // These store four numbers in four bytes, and convert only in such groups.
    Unorm1010102,
    Snorm1010102,
    Bgra8,
}

use Encoding::*;

impl Encoding {
    /// The bytes for each number.
    #[inline]
    pub(crate) const fn size(self) -> usize {
        match self {
            U8 | I8 | Unorm8 | Snorm8 | Unorm1010102 | Snorm1010102 | Bgra8 => 1,
            U16 | I16 | Unorm16 | Snorm16 | F16 => 2,
            U32 | I32 | F32 => 4,
            F64 => 8,
        }
    }

    pub(crate) fn is_grouped(self) -> bool {
        matches!(self, Unorm1010102 | Snorm1010102 | Bgra8)
    }

    /// The values that it holds, if they are integers.
    #[inline]
    pub(crate) fn integers(self) -> Option<RangeInclusive<i64>> {
        let bits = 8 * self.size();
        match self {
            U8 | U16 | U32 => Some(0..=(1 << bits) - 1),
            I8 | I16 | I32 => Some(-1 << (bits - 1)..=(1 << (bits - 1)) - 1),
            _ => None,
        }
    }

    /// The same bits, read as fractions of the largest value.
    pub(crate) fn normalized(self) -> Option<Self> {
        match self {
            U8 => Some(Unorm8),
            I8 => Some(Snorm8),
            U16 => Some(Unorm16),
            I16 => Some(Snorm16),
            _ => None,
        }
    }
}
