//! Distributions of call sizes.

use std::path::Path;

use super::routines::Operation;
use crate::Result;

const LARGEST: usize = 1 << 20;

/// Sizes with their weights.
pub struct Sizes(Vec<(usize, f64)>);

impl Sizes {
    /// A mix with the shares that Google's Fleetbench reports up to 16, 32, 64, 128 and 1024 bytes.
    /// Within a band, a size is the rarer the larger it is.
    pub fn built_in(operation: Operation) -> Self {
        let shares = match operation {
            Operation::Copy => [8.7, 63.5, 78.3, 88.6, 93.6, 98.8, 100.0],
            Operation::Move => [0.0, 67.0, 84.6, 92.7, 96.9, 99.7, 100.0],
            Operation::Fill => [0.0, 43.8, 69.1, 77.1, 83.7, 96.7, 100.0],
        };
        let bands = [0..=0, 1..=16, 17..=32, 33..=64, 65..=128, 129..=1024, 1025..=16384];
        let (mut sizes, mut before) = (Vec::new(), 0.0);
        for (band, share) in bands.into_iter().zip(shares) {
            let weight = |size: usize| 1.0 / size.max(8) as f64;
            let total: f64 = band.clone().map(weight).sum();
            sizes.extend(band.map(|size| (size, (share - before) * weight(size) / total)));
            before = share;
        }
        Self(sizes)
    }

    /// Reads the first line of a file: `size:probability` pairs, with commas between them.
    pub fn read(path: &Path) -> Result<Self> {
        let named = |cause: String| format!("{}: {cause}", path.display());
        let text = std::fs::read_to_string(path).map_err(|error| named(error.to_string()))?;
        let parse = |pair: &str| {
            let (size, weight) = pair.split_once(':')?;
            Some((size.trim().parse().ok()?, weight.trim().parse().ok()?)).filter(
                |(size, weight): &(usize, f64)| *size <= LARGEST && (0.0..=1.0).contains(weight),
            )
        };
        let pairs = text
            .trim_start_matches('\u{feff}')
            .trim_start()
            .lines()
            .next()
            .unwrap_or("")
            .trim_end_matches(',')
            .split(',');
        let sizes = pairs.map(|pair| {
            parse(pair).ok_or_else(|| {
                named(format!("{pair:?} is not size:probability, with a size up to {LARGEST}"))
            })
        });
        Ok(Self(sizes.collect::<std::result::Result<_, _>>()?))
    }

    pub fn draw(&self, random: &mut fastrand::Rng, count: usize) -> Vec<usize> {
        let mut total = 0.0;
        let ends: Vec<f64> = self.0.iter().map(|(_, weight)| (total += weight, total).1).collect();
        let pick = |point: f64| {
            self.0[ends.partition_point(|end| *end <= point * total).min(ends.len() - 1)].0
        };
        (0..count).map(|_| pick(random.f64())).collect()
    }
}
