//! Which registers hold multiples of one index. Compilers multiply by a struct's size with shifts and sums,
//! and the size tells which of its fields a load can reach.

use std::collections::BTreeMap;

use super::spread::Spread;
use crate::decode::instruction::{Arithmetic, Register};

/// `(index & mask) * factor`.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Multiple {
    /// The instruction that first read the index, and its register there.
    index: (u64, Register),
    spread: Spread,
    mask: Option<u64>,
    factor: i64,
}

/// It holds along straight code only: after a join, an index may be that of another pass.
#[derive(Clone, Default, PartialEq, Eq)]
pub(super) struct Multiples(BTreeMap<Register, Multiple>);

impl Multiples {
    /// Follows the instruction at `at`. Returns its result, if that is a sum of multiples of one index.
    pub(super) fn apply(
        &mut self,
        at: u64,
        (arithmetic, written): (Option<(Register, Arithmetic)>, u64),
        spread_of: impl Fn(Register) -> Spread,
    ) -> Option<Spread> {
        let mut get = |register: Register| {
            let new = Multiple {
                index: (at, register),
                spread: spread_of(register),
                mask: None,
                factor: 1,
            };
            *self.0.entry(register).or_insert(new)
        };
        let masked = |index: Multiple, mask, factor| {
            (index.factor == 1 && index.mask.is_none()).then_some(Multiple {
                mask: Some(mask),
                factor,
                ..index
            })
        };
        let mut is_sum = false;
        let result = arithmetic.and_then(|(to, arithmetic)| {
            let multiple = match arithmetic {
                Arithmetic::Mask(from, mask) => masked(get(from), mask, 1)?,
                Arithmetic::Field { from, mask, factor } => masked(get(from), mask, factor)?,
                Arithmetic::Linear { left: Some(left), right: None, constant: 0, .. } => get(left),
                Arithmetic::Linear { left, right: Some(right), factor, constant: 0 } => {
                    let (left, right) = (left.map(&mut get), get(right));
                    is_sum = left.is_some();
                    let left = left.unwrap_or(Multiple { factor: 0, ..right });
                    let factor = right.factor.checked_mul(factor)?.checked_add(left.factor)?;
                    ((left.index, left.mask) == (right.index, right.mask))
                        .then_some(Multiple { factor, ..right })?
                }
                _ => return None,
            };
            Some((to, multiple))
        });
        self.0.retain(|register, _| written >> register & 1 == 0);
        self.0.extend(result);
        let (_, Multiple { spread, mask, factor, .. }) = result.filter(|_| is_sum)?;
        Some(mask.map_or(spread, |mask| spread.masked(mask)).times(factor))
    }
}
