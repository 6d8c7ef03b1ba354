//! Converts values of up to four components, between places that lie a stride apart.

use super::encoding::Encoding;
use super::numbers::{convert, encoded};
use super::octahedral;
use super::strided::{self, Places};
use crate::cpu::prefetch::{self, LINE};

/// The most values in one call. They are converted side by side on the stack, and then spread.
pub(crate) const BLOCK: usize = 128;

/// Two blocks of the largest values.
#[repr(align(64))]
pub(crate) struct Scratch([[u8; BLOCK * 32]; 2]);

impl Scratch {
    pub(crate) const NEW: Self = Self([[0; BLOCK * 32]; 2]);
}

/// How one value is stored.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Value {
    pub encoding: Encoding,
    /// The number of components.
    pub len: usize,
}

impl Value {
    pub(crate) const fn size(self) -> usize {
        self.len * self.encoding.size()
    }
}

/// A conversion between values with as many components, or three and four, or as directions three and two.
#[derive(Clone, Copy)]
pub(crate) struct Conversion {
    from: Value,
    to: Value,
    /// The bytes of an added fourth component: a float's if the target has groups, and else the target's.
    fourth: [u8; 8],
}

impl Conversion {
    pub(crate) fn new(from: Value, to: Value, fourth: f32) -> Self {
        assert!(
            from.len == to.len && to.len <= 4
                || matches!((from.len, to.len), (3, 2 | 4) | (2 | 4, 3))
        );
        let encoding = if to.encoding.is_grouped() { Encoding::F32 } else { to.encoding };
        Self {
            from,
            to,
            fourth: if (from.len, to.len) == (3, 4) { encoded(fourth, encoding) } else { [0; 8] },
        }
    }

    /// Converts `count` values, which are at most a [`BLOCK`].
    ///
    /// # Safety
    /// That many places hold an initialized source value in `from`, and a writable target value in `to`, apart
    /// from them.
    pub(crate) unsafe fn run(
        &self,
        from: Places,
        to: Places,
        count: usize,
        Scratch([first, second]): &mut Scratch,
    ) {
        let (source, target) = (self.from, self.to);
        let is_direction = source.len + target.len == 5;
        if source.encoding == target.encoding && !is_direction {
            // The other ways fetch ahead as they convert.
            if count == BLOCK && from.stride <= LINE {
                (0..BLOCK * from.stride)
                    .step_by(LINE)
                    .for_each(|at| prefetch::for_reading(from.from(BLOCK, at).start));
            }
            // SAFETY: the caller vouches for both.
            return unsafe { self.spread(from, source.len, to, count) };
        }
        let values = if from.stride == source.size() {
            // SAFETY: the places adjoin, so all of these bytes are theirs. Nothing writes them meanwhile.
            unsafe { core::slice::from_raw_parts(from.start, count * source.size()) }
        } else {
            let gathered = &mut first[..count * source.size()];
            // SAFETY: the caller vouches for `from`, and the slice holds `count` values.
            unsafe {
                strided::copy(from, Places::of_mut(gathered, source.size()), count, source.size())
            };
            gathered
        };
        let len = if is_direction || target.encoding.is_grouped() && source.len == 3 {
            let floats = &mut second[..count * source.len * 4];
            convert((source.encoding, values), (Encoding::F32, floats));
            let reshaped = &mut first[..count * target.len * 4];
            self.reshape(floats, reshaped);
            convert(
                (Encoding::F32, reshaped),
                (target.encoding, &mut second[..count * target.size()]),
            );
            target.len
        } else {
            let converted = &mut second[..count * source.len * target.encoding.size()];
            convert((source.encoding, values), (target.encoding, converted));
            source.len
        };
        // SAFETY: both ways have left `count` values of `len` components there, and the caller vouches for `to`.
        unsafe { self.spread(Places::of(second, len * target.encoding.size()), len, to, count) }
    }

    /// Gives floats the target's number of components.
    fn reshape(&self, from: &[u8], to: &mut [u8]) {
        let is_signed =
            |value: Value| !matches!(value.encoding, Encoding::Unorm8 | Encoding::Unorm16);
        match self.to.len {
            2 => octahedral::fold(is_signed(self.to), from, to),
            3 => octahedral::unfold(is_signed(self.from), from, to),
            _ => {
                let count = (from.len() / 12).min(to.len() / 16);
                // SAFETY: both slices hold that many values.
                unsafe {
                    strided::widen(
                        Places::of(from, 12),
                        Places::of_mut(to, 16),
                        count,
                        4,
                        self.fourth,
                    )
                }
            }
        }
    }

    /// # Safety
    /// As for [`run`](Self::run), where `from` has `len` components in the target's encoding. That is the
    /// target's number, or three and four.
    #[inline]
    unsafe fn spread(&self, from: Places, len: usize, to: Places, count: usize) {
        // SAFETY: neither reads more than `len` components, nor writes more than the target's.
        unsafe {
            if len < self.to.len {
                strided::widen(from, to, count, self.to.encoding.size(), self.fourth);
            } else {
                strided::copy(from, to, count, self.to.size());
            }
        }
    }
}
