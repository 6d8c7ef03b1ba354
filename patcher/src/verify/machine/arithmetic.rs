//! Computes with numbers of which the two pointers are unknown parts.

use super::state::{ANY, Machine, Overlap, Stop, Value, constant, fault};
use crate::decode::instruction::Register;
use crate::verify::program::{EQUAL, GREATER, LESS, Outcomes, Sum};
use crate::verify::sequence::EVERY_LENGTH_TO;

const LARGEST_ALIGNMENT: u64 = 64;

/// No object lies within this many bytes of either end of the address space, so an address this
/// close to a buffer does not wrap around.
const ADDRESS_MARGIN: i64 = 4096;

impl Machine {
    // Nearly every op takes a sum, so a call for each would slow every proof.
    #[inline(always)]
    pub(super) fn sum(&self, sum: &Sum, width: u8) -> Value {
        let (mut total_dst, mut total_src, mut total) = (0_i64, 0_i64, sum.constant);
        for &(register, factor) in &sum.terms {
            if factor == 0 {
                continue;
            }
            let Value::Number { dst, src, offset } = self.get(register) else {
                return Value::Unknown;
            };
            total_dst += i64::from(dst) * factor;
            total_src += i64::from(src) * factor;
            total = total.wrapping_add(offset.wrapping_mul(factor as u64));
        }
        match (total_dst.try_into(), total_src.try_into()) {
            (Ok(0), Ok(0)) if width == 4 => constant(total & 0xffff_ffff),
            (Ok(dst), Ok(src)) if width == 8 => Value::Number { dst, src, offset: total },
            _ => Value::Unknown,
        }
    }

    /// Returns the destination plus `offset`, modulo `modulus`, or asks for a split if the
    /// alignment is not known that far.
    pub(super) fn remainder(&self, offset: u64, modulus: u64) -> Result<u64, Stop> {
        if self.alignment.1 < modulus {
            return Err(Stop::NeedsAlignment(modulus));
        }
        Ok(self.alignment.0.wrapping_add(offset) % modulus)
    }

    pub(super) fn and(&self, from: Register, mask: u64, width: u8) -> Result<Value, Stop> {
        let is_low_bits = |mask: u64| mask < LARGEST_ALIGNMENT && (mask + 1).is_power_of_two();
        let high_bits = u64::MAX >> (64 - 8 * width) & !(EVERY_LENGTH_TO - 1);
        Ok(match self.get(from) {
            // The number may come from the length, and what the code then does for the lengths that are
            // checked says nothing about the others.
            Value::Number { dst: 0, src: 0, .. }
                if ![0, high_bits].contains(&(mask & high_bits)) =>
            {
                return fault("has a mask that picks among the high bits of a length");
            }
            Value::Number { dst: 0, src: 0, offset } => {
                constant(offset & mask & u64::MAX >> (64 - 8 * width))
            }
            Value::Number { dst: 1, src: 0, offset } if is_low_bits(mask) => {
                constant(self.remainder(offset, mask + 1)?)
            }
            Value::Number { dst: 1, src: 0, offset } if width == 8 && is_low_bits(!mask) => {
                Value::Number {
                    dst: 1,
                    src: 0,
                    offset: offset.wrapping_sub(self.remainder(offset, !mask + 1)?),
                }
            }
            _ => Value::Unknown,
        })
    }

    /// Returns every outcome that an unsigned comparison of `left` with `right` may have. `ANY` is
    /// always a sound answer.
    #[inline]
    pub(super) fn compare(&self, left: Value, right: Value) -> Result<Outcomes, Stop> {
        let (
            Value::Number { dst, src, offset },
            Value::Number { dst: other_dst, src: other_src, offset: other },
        ) = (left, right)
        else {
            return Ok(ANY);
        };
        let is_near = |offset: u64| {
            (-ADDRESS_MARGIN..self.len as i64 + ADDRESS_MARGIN).contains(&(offset as i64))
        };
        let (least, most, other) = match ((dst, src), (other_dst, other_src)) {
            ((0, 0), (0, 0)) => (offset, offset, other),
            ((1, 0), (1, 0)) | ((0, 1), (0, 1)) if is_near(offset) && is_near(other) => {
                let [offset, other] =
                    [offset, other].map(|offset| offset.wrapping_add_signed(ADDRESS_MARGIN));
                (offset, offset, other)
            }
            ((1, -1) | (-1, 1), (0, 0)) if self.len > 0 => {
                let inside = (1, self.len - 1);
                let (least, most) = match (self.overlap.ok_or(Stop::NeedsOverlap)?, dst) {
                    (Overlap::Same, _) => (0, 0),
                    (Overlap::Apart, _) => (self.len, self.len.wrapping_neg()),
                    (Overlap::Later, 1) | (Overlap::Earlier, -1) => inside,
                    _ => (inside.1.wrapping_neg(), inside.0.wrapping_neg()),
                };
                (least.wrapping_add(offset), most.wrapping_add(offset), other)
            }
            _ => return Ok(ANY),
        };
        let possible = [
            (least < other, LESS),
            ((least..=most).contains(&other), EQUAL),
            (most > other, GREATER),
        ];
        Ok(if least > most {
            ANY
        } else {
            possible.into_iter().filter(|pair| pair.0).map(|pair| pair.1).sum()
        })
    }
}
