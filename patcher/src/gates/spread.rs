//! The values that an index or an offset may have.

/// No limit is known in this direction.
pub(super) const UNBOUNDED: u64 = u64::MAX;

/// `origin` plus a multiple of `step`, from `below` less to `above` more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Spread {
    pub origin: i64,
    pub below: u64,
    pub above: u64,
    pub step: u64,
}

pub(super) fn gcd(left: u64, right: u64) -> u64 {
    if right == 0 { left } else { gcd(right, left % right) }
}

/// Compilers clear the top bits of a negative constant if the index's scale will shift them out.
pub(super) fn is_negative_once_scaled(constant: i64) -> bool {
    let cleared = constant.leading_zeros();
    constant < 0 || cleared <= 16 && constant << cleared >> 32 == -1
}

impl Spread {
    /// An index of which nothing is known. It counts as positive until the code negates it.
    pub(super) const ANY: Self = Self::up_to(UNBOUNDED);

    /// An index that may also be negative.
    pub(super) const SIGNED: Self = Self { below: UNBOUNDED, ..Self::ANY };

    pub(super) const fn up_to(above: u64) -> Self {
        Self { origin: 0, below: 0, above, step: 1 }
    }

    pub(super) const fn exactly(origin: i64) -> Self {
        Self { origin, below: 0, above: 0, step: 0 }
    }

    pub(super) fn constant(self) -> Option<i64> {
        (self.below == 0 && self.above == 0).then_some(self.origin)
    }

    pub(super) fn may_be_negative(self) -> bool {
        i128::from(self.origin) < i128::from(self.below)
    }

    pub(super) fn plus(self, other: Self) -> Self {
        Self {
            origin: self.origin.wrapping_add(other.origin),
            below: self.below.saturating_add(other.below),
            above: self.above.saturating_add(other.above),
            step: gcd(self.step, other.step),
        }
    }

    pub(super) fn times(self, factor: i64) -> Self {
        let [below, above] =
            if factor < 0 { [self.above, self.below] } else { [self.below, self.above] }
                .map(|reach| reach.saturating_mul(factor.unsigned_abs()));
        let step = self.step.checked_mul(factor.unsigned_abs()).unwrap_or(1);
        Self { origin: self.origin.wrapping_mul(factor), below, above, step }
    }

    /// Forgets a constant that is subtracted from an unknown index, as in `table[letter - 'a']`.
    pub(super) fn as_index(self) -> Self {
        if self.above != UNBOUNDED || self.origin >= 0 {
            return self;
        }
        Self { origin: i128::from(self.origin).rem_euclid(self.step.max(1).into()) as i64, ..self }
    }

    pub(super) fn masked(self, mask: u64) -> Self {
        match self.constant() {
            Some(value) => Self::exactly(value & mask as i64),
            None if mask >> 32 != 0 && self.may_be_negative() => Self::SIGNED,
            None => Self {
                step: mask & mask.wrapping_neg(),
                ..Self::up_to(if mask >> 31 == 0 { mask } else { UNBOUNDED })
            },
        }
    }

    /// Covers both. It drops the limits, so that a loop comes to an end.
    pub(super) fn or(self, other: Self) -> Self {
        if self == other {
            return self;
        }
        let step = [other.step, self.origin.unsigned_abs(), other.origin.unsigned_abs()]
            .into_iter()
            .fold(self.step, gcd);
        let below = if self.may_be_negative() || other.may_be_negative() { UNBOUNDED } else { 0 };
        Self { origin: 0, below, above: UNBOUNDED, step }
    }
}
