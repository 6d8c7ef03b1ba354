//! Which of the three ways to send an array's changes is the cheapest.

use crate::gpu::encode::values::WORD;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Way {
    Everything,
    Ranges,
    Scatter,
}

/// What an API's commands cost, as the number of bytes that could be staged in the same time.
#[derive(Clone, Copy, Debug)]
pub(in crate::gpu) struct Costs {
    pub range: u64,
    /// The scatter pass, if the device can run it.
    pub scatter: Option<Scatter>,
}

#[derive(Clone, Copy, Debug)]
pub(in crate::gpu) struct Scatter {
    pub cost: u64,
    /// The most workgroups in one dimension of a dispatch.
    pub most_groups: u32,
    /// The longest range that can be bound as storage.
    pub most_bytes: u64,
}

/// Returns what it costs to start a run at a scattered place, beyond its bytes. Hardware that sees a few
/// lines read in order fetches the next ones too, in vain.
fn fetching(unit: u64) -> u64 {
    128 + 2 * unit.min(256)
}

/// The scatter shader reads this many words before the indices.
pub(super) const HEADER_WORDS: usize = 4;

impl Costs {
    /// For an API that takes a list of regions in one command, as Vulkan does. A pass is worth 32 of them.
    pub(super) const NATIVE: Self = Self {
        range: 256,
        scatter: Some(Scatter { cost: 32 * 256, most_groups: 65_535, most_bytes: u32::MAX as u64 }),
    };

    /// For OpenGL and WebGL2, where each range is a call.
    pub(super) const WITHOUT_COMPUTE: Self = Self { range: 1024, scatter: None };

    /// For writing in place, where a run also costs the cache lines that it shares with its neighbours.
    pub(super) const IN_PLACE: Self = Self { range: 128, scatter: None };

    /// Returns the ways that can send `changed` units of `unit` bytes, which form `runs` runs in a buffer of
    /// `len` bytes. The cheapest is first, and each has the number of bytes that it stages.
    pub(super) fn rank(
        self,
        (changed, runs): (usize, usize),
        unit: usize,
        len: usize,
    ) -> impl Iterator<Item = (Way, usize)> {
        let items = changed * unit;
        let indexed = items.saturating_add(WORD.saturating_mul(HEADER_WORDS + changed));
        let gathering = runs as u64 * fetching(unit as u64);
        let scatter = self.scatter.filter(|scatter| len.max(indexed) as u64 <= scatter.most_bytes);
        let mut ways = [
            (Way::Everything, len, Some(self.range)),
            (Way::Ranges, items, Some(gathering + runs as u64 * self.range)),
            (Way::Scatter, indexed, scatter.map(|scatter| gathering + scatter.cost)),
        ];
        ways.sort_unstable_by_key(|&(way, bytes, cost)| {
            (cost.map(|cost| cost + bytes as u64), way)
        });
        ways.into_iter().filter_map(|(way, bytes, cost)| cost.and(Some((way, bytes))))
    }
}
