//! Each format, one number at a time, in the plainest words.

use half::f16;
use rawbuf::gpu::VertexFormat;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Integer,
    Normalized,
    Float,
}

/// A component of a format.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Number {
    pub kind: Kind,
    pub is_signed: bool,
    pub bits: u32,
}

impl Number {
    pub fn range(self) -> (f64, f64) {
        let count = 2_f64.powi(self.bits as i32);
        if self.is_signed { (-count / 2.0, count / 2.0 - 1.0) } else { (0.0, count - 1.0) }
    }

    pub fn encode(self, value: f32) -> u64 {
        let (least, most) = self.range();
        let integer = match (self.kind, self.bits) {
            (Kind::Float, 16) => return f16::from_f32(value).to_bits().into(),
            (Kind::Float, 32) => return value.to_bits().into(),
            (Kind::Float, _) => return f64::from(value).to_bits(),
            (Kind::Integer, _) => f64::from(value).clamp(least, most),
            (Kind::Normalized, _) => {
                f64::from(value.clamp(if self.is_signed { -1.0 } else { 0.0 }, 1.0) * most as f32)
            }
        };
        integer.round_ties_even() as i64 as u64 & u64::MAX >> (64 - self.bits)
    }

    pub fn integer(self, bits: u64) -> i64 {
        if self.is_signed {
            (bits << (64 - self.bits)) as i64 >> (64 - self.bits)
        } else {
            bits as i64
        }
    }

    pub fn decode(self, bits: u64) -> f32 {
        match (self.kind, self.bits) {
            (Kind::Float, 16) => f16::from_bits(bits as u16).to_f32(),
            (Kind::Float, 32) => f32::from_bits(bits as u32),
            (Kind::Float, _) => f64::from_bits(bits) as f32,
            (Kind::Integer, _) => self.integer(bits) as f32,
            (Kind::Normalized, _) => (self.integer(bits) as f32 / self.range().1 as f32).max(-1.0),
        }
    }
}

/// Reads a format's name. Returns each component, with the bit at which it starts.
pub fn components(format: VertexFormat) -> Vec<(Number, usize)> {
    let name = format!("{format:?}");
    let (word, size) = name.trim_end_matches("Bgra").split_at(name.find(char::is_numeric).unwrap());
    let kind = [("Float", Kind::Float), ("norm", Kind::Normalized), ("int", Kind::Integer)]
        .into_iter()
        .find(|kind| word.ends_with(kind.0))
        .unwrap()
        .1;
    let widths: Vec<u32> = match size.split_once('x') {
        Some((bits, len)) => vec![bits.parse().unwrap(); len.parse().unwrap()],
        None => size.split('_').map(|bits| bits.parse().unwrap()).collect(),
    };
    let place = |(index, bits): (usize, &u32)| {
        (Number { kind, is_signed: word.starts_with('S'), bits: *bits }, index * widths[0] as usize)
    };
    let mut all = Vec::from_iter(widths.iter().enumerate().map(place));
    if name.ends_with("Bgra") {
        all.swap(0, 2);
    }
    all
}

pub fn get(bytes: &[u8], (number, start): (Number, usize)) -> u64 {
    let bytes = &bytes[start / 8..(start + number.bits as usize).div_ceil(8)];
    bytes.iter().rfold(0, |all, byte| all << 8 | u64::from(*byte)) >> (start % 8)
        & u64::MAX >> (64 - number.bits)
}

/// The bytes must be zeros there.
pub fn put(bytes: &mut [u8], (number, start): (Number, usize), bits: u64) {
    let bytes = &mut bytes[start / 8..(start + number.bits as usize).div_ceil(8)];
    bytes.iter_mut().zip((bits << (start % 8)).to_le_bytes()).for_each(|(byte, new)| *byte |= new);
}

pub fn pack(format: VertexFormat, floats: &[f32]) -> Vec<u8> {
    let components = components(format);
    let mut bytes = vec![0; floats.len() / components.len() * format.size()];
    for (bytes, value) in bytes.chunks_mut(format.size()).zip(floats.chunks(components.len())) {
        components
            .iter()
            .zip(value)
            .for_each(|(component, float)| put(bytes, *component, component.0.encode(*float)));
    }
    bytes
}

pub fn unpack(format: VertexFormat, bytes: &[u8]) -> Vec<f32> {
    let components = components(format);
    bytes
        .chunks(format.size())
        .flat_map(|bytes| {
            components.iter().map(|component| component.0.decode(get(bytes, *component)))
        })
        .collect()
}
