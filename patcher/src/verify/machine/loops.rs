//! Skips the middle passes of a loop, so that a long length costs no more than a short one.

use super::state::{Machine, Value};
use crate::decode::instruction::VECTORS;
use crate::verify::program::{Op, Sum, TEMPORARY};

impl Machine {
    /// Skips to the last passes of the loop `body`, of which a whole pass has just run. Returns
    /// `None`, and changes nothing, unless the passes differ only by a constant shift: the body may
    /// only add constants to registers, access memory with one stride, and end in a comparison.
    ///
    /// This is sound because accesses move linearly and are checked against ranges, so what holds
    /// for the first and last passes, which do run, holds for those between. A pass must write one
    /// block at least as long as the shift, so the skipped passes leave no gap.
    pub(super) fn skip_passes(&mut self, body: &[Op]) -> Option<()> {
        let [rest @ .., Op::Compare { width: 8, left, right }] = body else { return None };
        let mut strides = [0_i64; TEMPORARY as usize + 1];
        for op in rest {
            match *op {
                Op::Compute {
                    to,
                    width: 8,
                    value: Sum { terms: [(from, 1), (_, 0)], constant },
                } if to == from => {
                    strides[usize::from(to)] += i64::from(i32::try_from(constant as i64).ok()?);
                }
                Op::Load { to: VECTORS.., .. }
                | Op::Store { .. }
                | Op::Compare { .. }
                | Op::ForgetFlags
                | Op::DirtyUpperHalves => {}
                _ => return None,
            }
        }
        let stride_of = |sum: &Sum| {
            sum.terms.iter().map(|term| strides[usize::from(term.0)] * term.1).sum::<i64>()
        };
        let mut accesses = rest.iter().filter_map(|op| match op {
            Op::Load { at, .. } | Op::Store { at, .. } => Some(stride_of(at)),
            _ => None,
        });
        let shift = accesses.next().filter(|first| accesses.all(|other| other == *first))?;
        // A shift must keep the alignment of every store.
        let widest_store = rest.iter().fold(32, |widest, op| match op {
            Op::Store { width, .. } => widest.max(i64::from(*width)),
            _ => widest,
        });
        let [block] = &self.pass.1.0[..] else { return None };
        let (
            Value::Number { dst: 1, src: 0, offset: left_at },
            Value::Number { dst: 1, src: 0, offset: right_at },
        ) = (self.sum(left, 8), self.sum(right, 8))
        else {
            return None;
        };
        // The comparison has the same outcome until its two operands meet.
        let passes = (right_at.wrapping_sub(left_at) as i64)
            .checked_div(stride_of(left) - stride_of(right))?
            .checked_sub(1)?;
        if passes < 1
            || self.flags.0.count_ones() != 1
            || shift % widest_store != 0
            || block.end - block.start < shift.unsigned_abs()
        {
            return None;
        }
        let moved = |at: u64| {
            at.checked_add_signed(shift.checked_mul(passes)?).filter(|at| *at <= self.len)
        };
        let reach = block.start.min(moved(block.start)?)..block.end.max(moved(block.end)?);
        self.written.add(reach);
        for op in rest {
            if let Op::Compute { to, value, .. } = op
                && let Value::Number { offset, .. } = &mut self.registers[usize::from(*to)]
            {
                *offset = offset.wrapping_add(value.constant.wrapping_mul(passes as u64));
            }
        }
        Some(())
    }
}
