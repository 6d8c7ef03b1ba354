//! Which of the three ways to send an array's changes is the cheapest.

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Way {
    Ranges,
    Scatter,
    Everything,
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

/// What it costs to fetch one unit from a scattered place, beyond its bytes.
const FETCH: u64 = 96;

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

    /// Chooses for `changed` units of `unit` bytes that form `runs` runs, in a buffer of `len` bytes.
    pub(super) fn choose(self, (changed, runs): (usize, usize), unit: usize, len: usize) -> Way {
        let [changed, runs, unit, len] = [changed, runs, unit, len].map(|count| count as u64);
        let gathering = changed * unit + runs * FETCH;
        let scatter = self.scatter.filter(|scatter| {
            let staged = changed * (unit + 4) + 4 * HEADER_WORDS as u64;
            len.max(staged) <= scatter.most_bytes
        });
        let costs = [
            (len + self.range, Way::Everything),
            (gathering + runs * self.range, Way::Ranges),
            (
                scatter.map_or(u64::MAX, |scatter| gathering + changed * 4 + scatter.cost),
                Way::Scatter,
            ),
        ];
        costs.into_iter().min_by_key(|(cost, _)| *cost).map_or(Way::Everything, |(_, way)| way)
    }
}
