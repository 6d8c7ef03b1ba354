//! What a CPU's file may do faster than plain Rust.

/// How to make each item of `to` bytes from one of `from` bytes, for as many items as fit 16 bytes.
#[derive(Clone, Copy)]
pub(crate) struct Table {
    pub(super) from: usize,
    pub(super) to: usize,
    /// The number of items that the two arrays cover.
    pub(super) items: usize,
    /// For each byte that is written, the index of the one that it copies, or [`NO_BYTE`].
    pub(super) picks: [u8; 16],
    /// The value of each byte that copies none, and else 0.
    pub(super) constants: [u8; 16],
}

/// Both x86-64 and AArch64 give a zero for this index.
pub(super) const NO_BYTE: u8 = 0x80;

/// A CPU's vector instructions. A value exists only if the running CPU has them.
///
/// Each method converts some items from the start of `from` into the start of `to`, as far as both reach, and
/// returns their number.
pub(super) trait Vectors: Copy {
    /// Floats to normalized integers of `SIZE` bytes.
    #[inline(always)]
    fn normalize<const SIZE: usize, const SIGNED: bool>(
        self,
        _from: &[u8],
        _to: &mut [u8],
    ) -> usize {
        0
    }

    #[inline(always)]
    fn narrow_floats(self, _from: &[u8], _to: &mut [u8]) -> usize {
        0
    }

    #[inline(always)]
    fn widen_halves(self, _from: &[u8], _to: &mut [u8]) -> usize {
        0
    }

    /// It may also change the bytes of `to` after the items that it counts.
    #[inline(always)]
    fn shuffle(self, _table: &Table, _from: &[u8], _to: &mut [u8]) -> usize {
        0
    }
}

/// The largest value of a normalized integer.
pub(super) const fn scale(size: usize, signed: bool) -> f32 {
    ((1_u32 << (8 * size - signed as usize)) - 1) as f32
}
