//! Directions as two numbers: a point on an octahedron whose lower half is folded out.
//!
//! The square runs from -1 to 1, or from 0 to 1 for a format that has no sign.

use super::levels::{map, routine};

routine! {
    /// Three floats to two. A vector need not have a length of 1. One with no direction gives that of +z.
    pub(super) fn fold(_, is_signed: bool, from: &[u8], to: &mut [u8]) {
        let (scale, middle) = if is_signed { (1.0, 0.0) } else { (0.5, 0.5) };
        map(0, from, to, |[x, y, z]: [f32; 3]| {
            let sum = x.abs() + y.abs() + z.abs();
            let (x, y) = (x / sum, y / sum);
            let (x, y) = if z < 0.0 { ((1.0 - y.abs()).copysign(x), (1.0 - x.abs()).copysign(y)) } else { (x, y) };
            let has_direction = (sum > 0.0) & (sum < f32::INFINITY);
            if has_direction { [x * scale + middle, y * scale + middle] } else { [middle; 2] }
        });
    }
}

routine! {
    /// Two floats to a vector of length 1.
    pub(super) fn unfold(_, is_signed: bool, from: &[u8], to: &mut [u8]) {
        let (scale, corner) = if is_signed { (1.0, 0.0) } else { (2.0, -1.0) };
        map(0, from, to, |[x, y]: [f32; 2]| {
            let (x, y) = ((x * scale + corner).clamp(-1.0, 1.0), (y * scale + corner).clamp(-1.0, 1.0));
            let z = 1.0 - x.abs() - y.abs();
            let below = if z < 0.0 { -z } else { 0.0 };
            let (x, y) = (x - below.copysign(x), y - below.copysign(y));
            // `core` has no square root. The square lies between 1/3 and 1, where this guess is within 7%, and
            // three of Newton's steps reach the last bit.
            let square = x * x + y * y + z * z;
            let improved = |inverse: f32| inverse * (1.5 - 0.5 * square * inverse * inverse);
            let inverse = improved(improved(improved(2.0 - 1.05 * square)));
            [x * inverse, y * inverse, z * inverse]
        });
    }
}
