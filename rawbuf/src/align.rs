//! Rounding offsets and sizes to an alignment, which is always a power of two.
//!
//! ```
//! assert_eq!(rawbuf::align::up(257, 256), Ok(512));
//! assert_eq!(rawbuf::align::up(256, 256), Ok(256));
//! assert_eq!(rawbuf::align::padding(250, 16), Ok(6));
//! assert!(rawbuf::align::up(usize::MAX, 2).is_err());
//! ```

use core::num::NonZero;

use crate::error::{Cause, Error};

#[inline]
pub(crate) fn validate(align: usize) -> Result<NonZero<usize>, Error> {
    NonZero::new(align)
        .filter(|align| align.is_power_of_two())
        .ok_or_else(|| Error::new(Cause::InvalidAlignment { align }))
}

/// The least multiple of `align` that is not below `value`.
#[inline]
pub fn up(value: usize, align: usize) -> Result<usize, Error> {
    value
        .checked_add(padding(value, align)?)
        .ok_or_else(|| Error::new(Cause::AlignmentOverflow { value, align }))
}

/// The greatest multiple of `align` that is not above `value`.
#[inline]
pub fn down(value: usize, align: usize) -> Result<usize, Error> {
    Ok(value - value % validate(align)?)
}

/// The distance from `value` up to a multiple of `align`: 0 if it is one.
#[inline]
pub fn padding(value: usize, align: usize) -> Result<usize, Error> {
    Ok(value.wrapping_neg() & (validate(align)?.get() - 1))
}
