//! Which stages use which variables.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::vec::Vec;

use super::resources::Stage;

/// What each function refers to. Variables and functions go by the reader's own numbers.
#[derive(Default)]
pub(super) struct Uses {
    pub variables: HashMap<u32, Vec<u32>>,
    pub callees: HashMap<u32, Vec<u32>>,
}

impl Uses {
    /// Returns the stages that reach each variable from these entry points.
    pub(super) fn stages(
        &self,
        entry_points: impl Iterator<Item = (u32, Stage)>,
    ) -> HashMap<u32, BTreeSet<Stage>> {
        let (mut pending, mut seen, mut stages) =
            (Vec::from_iter(entry_points), HashSet::new(), HashMap::<_, BTreeSet<_>>::new());
        while let Some((function, stage)) = pending.pop() {
            if seen.insert((function, stage)) {
                for variable in self.variables.get(&function).into_iter().flatten() {
                    stages.entry(*variable).or_default().insert(stage);
                }
                pending.extend(
                    self.callees
                        .get(&function)
                        .into_iter()
                        .flatten()
                        .map(|callee| (*callee, stage)),
                );
            }
        }
        stages
    }
}
