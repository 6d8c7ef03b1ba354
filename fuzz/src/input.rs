//! Arbitrary numbers and types that favour the edges, and the model's own range arithmetic.

use std::ops::{Bound, Range};

use arbitrary::{Arbitrary, Unstructured};

/// Enough to show any interaction, and an end to every run.
const MOST_OPERATIONS: usize = 48;

/// An offset, count or stride.
#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Number {
    Tiny(u8),
    Small(u8),
    Inside(u16),
    NearEnd(i8),
    NearMax(u8),
    /// Wraps to a small number when multiplied by a power of two.
    Wraps {
        shift: u8,
        extra: u8,
    },
    Any(usize),
}

impl Number {
    pub fn given(self, len: usize) -> usize {
        match self {
            Self::Tiny(value) => (value % 5).into(),
            Self::Small(value) => value.into(),
            Self::Inside(value) => usize::from(value) % (len + 1),
            Self::NearEnd(distance) => len.wrapping_add_signed((distance / 8).into()),
            Self::NearMax(distance) => usize::MAX - usize::from(distance),
            Self::Wraps { shift, extra } => {
                (usize::MAX >> (1 + shift % 8)) + 1 + usize::from(extra % 8)
            }
            Self::Any(value) => value,
        }
    }
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub struct Bounds(Bound<Number>, Bound<Number>);

impl Bounds {
    pub fn given(self, len: usize) -> (Bound<usize>, Bound<usize>) {
        (self.0.map(|number| number.given(len)), self.1.map(|number| number.given(len)))
    }

    /// By the standard library's rules, which owe nothing to rawbuf's.
    pub fn within(self, bytes: &[u8]) -> Option<Range<usize>> {
        let part = bytes.get(self.given(bytes.len()))?;
        let start = part.as_ptr().addr() - bytes.as_ptr().addr();
        Some(start..start + part.len())
    }
}

/// The range of `count` items at `offset`, worked out in numbers too wide to wrap.
pub fn fit(offset: usize, count: usize, size: usize, len: usize) -> Option<Range<usize>> {
    let end = offset as u128 + count as u128 * size as u128;
    (end <= len as u128).then_some(offset..end as usize)
}

#[derive(Arbitrary, Clone, Copy, Debug)]
pub enum Type {
    Unit,
    U8,
    U16,
    U32,
    U64,
    U128,
    Odd3,
    Vector12,
    Site160,
    Site300,
    Body520,
}

/// Evaluates `$body` with `$alias` naming the type that `$type` stands for.
macro_rules! with_type {
    ($type:expr, $alias:ident => $body:expr) => {
        with_type!($type, $alias, $body, Unit = (), U8 = u8, U16 = u16, U32 = u32, U64 = u64, U128 = u128,
            Odd3 = [u8; 3], Vector12 = [u32; 3], Site160 = [u32; 40], Site300 = [u8; 300], Body520 = [u64; 65])
    };
    ($type:expr, $alias:ident, $body:expr, $($variant:ident = $rust:ty),*) => {
        match $type {
            $($crate::input::Type::$variant => {
                type $alias = $rust;
                $body
            })*
        }
    };
}

pub(crate) use with_type;

impl Type {
    pub fn size(self) -> usize {
        with_type!(self, T => size_of::<T>())
    }

    pub fn align(self) -> usize {
        with_type!(self, T => align_of::<T>())
    }
}

/// Bytes that differ from their neighbours, and from those of another seed.
pub fn pattern(seed: u8, len: usize) -> Vec<u8> {
    (0..len).map(|index| seed.wrapping_add((index % 251) as u8)).collect()
}

pub fn items<T: bytemuck::Pod>(seed: u8, count: usize) -> Vec<T> {
    let mut items = vec![T::zeroed(); count];
    if size_of::<T>() > 0 {
        bytemuck::cast_slice_mut(&mut items)
            .copy_from_slice(&pattern(seed, count * size_of::<T>()));
    }
    items
}

pub fn bytes_of<T: bytemuck::Pod>(items: &[T]) -> Vec<u8> {
    if size_of::<T>() == 0 { Vec::new() } else { bytemuck::cast_slice(items).to_vec() }
}

/// Splits an input into a setup and the operations that follow it.
pub fn script<'a, Setup: Arbitrary<'a>, Operation: Arbitrary<'a>>(
    input: &'a [u8],
) -> Option<(Setup, Vec<Operation>)> {
    let mut input = Unstructured::new(input);
    let setup = input.arbitrary().ok()?;
    let operations =
        std::iter::from_fn(|| if input.is_empty() { None } else { input.arbitrary().ok() });
    Some((setup, operations.take(MOST_OPERATIONS).collect()))
}
