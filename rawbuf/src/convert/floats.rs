//! Between `f32` and every encoding.
//!
//! An `as` cast saturates, which compilers do item by item. So a float is clamped first, and then rounded by
//! an addition that pushes its fraction out of the mantissa.

use super::encoding::Encoding;
use super::levels::{map, routine};
use super::vectors::scale;

#[inline(always)]
fn clamp<T: PartialOrd + Default>(value: T, least: T, most: T) -> T {
    let value = if value.partial_cmp(&value).is_some() { value } else { T::default() };
    let value = if value > least { value } else { least };
    if value < most { value } else { most }
}

/// Rounds a float below 2^22 to the nearest integer, ties to even. The low 22 bits of the result hold that.
#[inline(always)]
fn round(value: f32) -> u32 {
    (value + (3 << 22) as f32).to_bits()
}

#[inline(always)]
fn round_to_32_bits(value: f32, least: f64, most: f64) -> u32 {
    (clamp(value.into(), least, most) + (3_u64 << 51) as f64).to_bits() as u32
}

#[inline(always)]
fn unorm(value: f32, scale: f32) -> u32 {
    round(clamp(value, 0.0, 1.0) * scale)
}

#[inline(always)]
fn snorm(value: f32, scale: f32) -> u32 {
    round(clamp(value, -1.0, 1.0) * scale)
}

/// The least integer lies below -1, and stands for -1 too.
#[inline(always)]
fn fraction(value: f32, scale: f32) -> f32 {
    if value < -scale { -1.0 } else { value / scale }
}

#[inline(always)]
fn ten_bits_each([x, y, z, w]: [u32; 4]) -> u32 {
    x & 0x3ff | (y & 0x3ff) << 10 | (z & 0x3ff) << 20 | w << 30
}

/// The difference between the biases of the two exponents, in the place of an `f32`'s.
const REBIAS: u32 = (127 - 15) << 23;
/// The least normal half, as an `f32`.
const LEAST_NORMAL: u32 = REBIAS + (1 << 23);
const INFINITY: u32 = 0xff << 23;

#[inline(always)]
fn to_half(value: f32) -> u16 {
    let (sign, bits) = (value.to_bits() >> 16 & 0x8000, value.abs().to_bits());
    let magnitude = if bits > INFINITY {
        0x7e00 | bits >> 13 & 0x3ff
    } else if bits >= 65536_f32.to_bits() {
        0x7c00
    } else if bits >= LEAST_NORMAL {
        (bits - REBIAS + 0xfff + (bits >> 13 & 1)) >> 13
    } else {
        // The last bit of 0.5 is worth as much as that of a subnormal half.
        (value.abs() + 0.5).to_bits() & 0x7ff
    };
    (sign | magnitude) as u16
}

#[inline(always)]
pub(crate) fn from_half(half: u16) -> f32 {
    let (sign, bits) = (u32::from(half & 0x8000) << 16, u32::from(half & 0x7fff));
    let magnitude = if bits >= 0x7c00 {
        INFINITY | u32::from(bits > 0x7c00) << 22 | bits << 13
    } else if bits >= 0x400 {
        (bits << 13) + REBIAS
    } else {
        (f32::from_bits(0.5_f32.to_bits() | bits) - 0.5).to_bits()
    };
    f32::from_bits(sign | magnitude)
}

routine! {
    /// Stores the floats of `from` in an encoding.
    pub(crate) fn encode(vectors, encoding: Encoding, from: &[u8], to: &mut [u8]) {
        match encoding {
            Encoding::Unorm8 => map(vectors.normalize::<1, false>(from, to), from, to, |value| unorm(value, scale(1, false)) as u8),
            Encoding::Snorm8 => map(vectors.normalize::<1, true>(from, to), from, to, |value| snorm(value, scale(1, true)) as u8),
            Encoding::Unorm16 => map(vectors.normalize::<2, false>(from, to), from, to, |value| unorm(value, scale(2, false)) as u16),
            Encoding::Snorm16 => map(vectors.normalize::<2, true>(from, to), from, to, |value| snorm(value, scale(2, true)) as u16),
            Encoding::F16 => map(vectors.narrow_floats(from, to), from, to, to_half),
            Encoding::F32 => to.copy_from_slice(from),
            Encoding::F64 => map(0, from, to, |value: f32| f64::from(value)),
            Encoding::U8 => map(0, from, to, |value| round(clamp(value, 0.0, 255.0)) as u8),
            Encoding::I8 => map(0, from, to, |value| round(clamp(value, -128.0, 127.0)) as u8),
            Encoding::U16 => map(0, from, to, |value| round(clamp(value, 0.0, 65535.0)) as u16),
            Encoding::I16 => map(0, from, to, |value| round(clamp(value, -32768.0, 32767.0)) as u16),
            Encoding::U32 => map(0, from, to, |value| round_to_32_bits(value, 0.0, u32::MAX.into())),
            Encoding::I32 => map(0, from, to, |value| round_to_32_bits(value, i32::MIN.into(), i32::MAX.into())),
            Encoding::Unorm1010102 => map(0, from, to, |[x, y, z, w]: [f32; 4]| {
                ten_bits_each([unorm(x, 1023.0), unorm(y, 1023.0), unorm(z, 1023.0), unorm(w, 3.0)])
            }),
            Encoding::Snorm1010102 => map(0, from, to, |[x, y, z, w]: [f32; 4]| {
                ten_bits_each([snorm(x, 511.0), snorm(y, 511.0), snorm(z, 511.0), snorm(w, 1.0)])
            }),
            Encoding::Bgra8 => {
                map(vectors.normalize::<1, false>(from, to), from, to, |value| unorm(value, 255.0) as u8);
                for colour in to.as_chunks_mut().0 {
                    *colour = u32::from_le_bytes(*colour).swap_bytes().rotate_right(8).to_le_bytes();
                }
            }
        }
    }
}

routine! {
    /// Makes floats of the numbers in `from`, as a shader sees them.
    pub(crate) fn decode(vectors, encoding: Encoding, from: &[u8], to: &mut [u8]) {
        match encoding {
            Encoding::Unorm8 => map(0, from, to, |value: u8| f32::from(value) / scale(1, false)),
            Encoding::Snorm8 => map(0, from, to, |value: i8| fraction(value.into(), scale(1, true))),
            Encoding::Unorm16 => map(0, from, to, |value: u16| f32::from(value) / scale(2, false)),
            Encoding::Snorm16 => map(0, from, to, |value: i16| fraction(value.into(), scale(2, true))),
            Encoding::F16 => map(vectors.widen_halves(from, to), from, to, from_half),
            Encoding::F32 => to.copy_from_slice(from),
            Encoding::F64 => map(0, from, to, |value: f64| value as f32),
            Encoding::U8 => map(0, from, to, |value: u8| f32::from(value)),
            Encoding::I8 => map(0, from, to, |value: i8| f32::from(value)),
            Encoding::U16 => map(0, from, to, |value: u16| f32::from(value)),
            Encoding::I16 => map(0, from, to, |value: i16| f32::from(value)),
            Encoding::U32 => map(0, from, to, |value: u32| value as f32),
            Encoding::I32 => map(0, from, to, |value: i32| value as f32),
            Encoding::Unorm1010102 => map(0, from, to, |bits: u32| {
                let field = |shift: u32| (bits >> shift & 0x3ff) as i32 as f32;
                [field(0) / 1023.0, field(10) / 1023.0, field(20) / 1023.0, field(30) / 3.0]
            }),
            Encoding::Snorm1010102 => map(0, from, to, |bits: i32| {
                let field = |shift: u32| fraction((bits << (22 - shift) >> 22) as f32, 511.0);
                [field(0), field(10), field(20), fraction((bits >> 30) as f32, 1.0)]
            }),
            Encoding::Bgra8 => map(0, from, to, |[blue, green, red, alpha]: [u8; 4]| {
                let level = |value| f32::from(value) / 255.0;
                [level(red), level(green), level(blue), level(alpha)]
            }),
        }
    }
}

routine! {
    /// Multiplies the first three of each four floats by the fourth.
    pub(crate) fn premultiply(_, from: &[u8], to: &mut [u8]) {
        map(0, from, to, |[red, green, blue, alpha]: [f32; 4]| [red * alpha, green * alpha, blue * alpha, alpha]);
    }
}
