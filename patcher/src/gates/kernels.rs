//! Groups the variants of kernels, and checks what their records promise.

use std::collections::BTreeMap;

use super::binaries::{Binaries, Location, MOST_REASONS, Outcome};
use super::callees::Callee;
use super::loops;
use crate::model::cpu::Cpu;
use crate::model::kernel::{KernelRecord, Role};
use crate::model::report::Note;

/// One compiled kernel. A generic one is there once for each set of its arguments.
pub(crate) struct CompiledKernel<'b> {
    pub record: &'b KernelRecord,
    /// Each variant's role and entry, from the baseline up.
    pub variants: Vec<(Role, Location)>,
}

/// Returns the level that a variant was compiled for.
pub(crate) fn level_of(role: Role) -> Cpu {
    match role {
        Role::Wide(level) | Role::Baseline(level) => level,
        Role::Probe | Role::Detection => Cpu::X86_64,
    }
}

/// Returns how many bytes at a time a variant above SSE2 must handle. A program that is compiled for
/// AVX-512 as a whole is tuned to prefer half of that width.
pub(super) fn width_of(role: Role) -> u8 {
    if role == Role::Wide(Cpu::X86_64V4) { 64 } else { 32 }
}

impl Binaries<'_> {
    /// Returns the first callee of the function at `place` whose record's role is `wanted`.
    fn callee_with(
        &self,
        (index, entry): Location,
        from: u64,
        wanted: impl Fn(Role) -> bool,
    ) -> Option<Location> {
        let (_, walk) = self.images[index].walk_from(entry)?;
        // Code from `from` on is asked first, but the compiler may have put the call anywhere.
        let steps = walk.steps.range(from..).chain(walk.steps.range(..from));
        let mut callees = steps.filter_map(|(at, step)| self.callee(index, *at, step));
        match callees.find(|callee| self.role_of(callee).is_some_and(&wanted))? {
            Callee::Function(place) => Some(place),
            _ => None,
        }
    }

    pub(crate) fn kernels(&self) -> Vec<CompiledKernel<'_>> {
        let mut kernels = BTreeMap::new();
        for (index, image) in self.images.iter().enumerate() {
            for (&at, record) in
                image.kernel_records.iter().filter(|(_, record)| !record.name.is_empty())
            {
                let Some(function) = image.function(at) else { continue };
                let place = (index, function.start);
                // After its record, a wide variant calls its own baseline.
                let baseline = match record.role {
                    Role::Wide(_) => {
                        self.callee_with(place, at, |role| matches!(role, Role::Baseline(_)))
                    }
                    _ => None,
                };
                let key = (&record.source, &record.name, baseline.unwrap_or(place));
                let kernel =
                    kernels.entry(key).or_insert(CompiledKernel { record, variants: Vec::new() });
                // Each codegen unit may have a copy of a wide variant.
                kernel.variants.push((record.role, place));
            }
        }
        let mut kernels: Vec<_> = kernels.into_values().collect();
        kernels
            .iter_mut()
            .for_each(|kernel| kernel.variants.sort_by_key(|(role, _)| level_of(*role).name()));
        kernels
    }

    /// Whether the compiler has tried to vectorize, unless the kernel's probe shows that it has not.
    fn was_optimized(&self, kernel: &CompiledKernel<'_>) -> bool {
        let probe = self.callee_with(kernel.variants[0].1, 0, |role| role == Role::Probe);
        let walk = probe.and_then(|probe| self.live_walk(probe));
        walk.is_none_or(|walk| loops::innermost(&walk).iter().any(|found| found.packed.is_some()))
    }

    /// Adds a note for each promise that is kept, for each reason that one is not, and for each kernel whose
    /// promises are not checked.
    pub(super) fn check_promises(
        &self,
        passed: &mut Vec<Note>,
        failures: &mut Vec<Note>,
        left: &mut Vec<Note>,
    ) {
        for kernel in self.kernels().iter().filter(|kernel| !kernel.record.promises.is_empty()) {
            let KernelRecord { name, source, promises, .. } = kernel.record;
            let place = self.place(kernel.variants[0].1.0, &format!("kernel {name} ({source})"));
            let note = |text: String| Note::new(Some(place.clone()), text);
            if !self.was_optimized(kernel) {
                left.push(note("its promises are not checked, since it was compiled without vectorizing, as below opt-level 2".into()));
                continue;
            }
            for promise in promises {
                for (level, outcome) in self.outcomes(kernel, promise) {
                    let note = |text: &String| note(format!("{promise} at {level}: {text}"));
                    match outcome {
                        Ok(evidence) => passed.push(note(&evidence)),
                        Err(reasons) => {
                            failures.extend(reasons.iter().take(MOST_REASONS).map(note))
                        }
                    }
                }
            }
        }
    }

    fn outcomes(&self, kernel: &CompiledKernel<'_>, promise: &str) -> Vec<(Cpu, Outcome)> {
        let with_remedy = |outcome: Outcome, remedy: &str| {
            outcome.map_err(|reasons| {
                reasons.iter().take(1).map(|reason| format!("{reason}; {remedy}")).collect()
            })
        };
        let mut outcomes = Vec::new();
        let mut gathers_below = None;
        for &(role, place) in &kernel.variants {
            let outcome = match promise {
                "no_alloc" => {
                    with_remedy(self.no_alloc(place), "let the caller pass in the memory")
                }
                "no_panic" => with_remedy(
                    self.no_panic(place),
                    "zip iterators or use `get` in place of indexing, and return errors",
                ),
                "no_globals" => with_remedy(
                    self.no_globals(place, true),
                    "pass the data as an argument, and let it not panic",
                ),
                _ if role == Role::Baseline(Cpu::X86_64) => {
                    gathers_below = Some(false);
                    continue;
                }
                _ => self
                    .variant_vectorized(role, place, &mut gathers_below)
                    .map_err(|reason| vec![reason]),
            };
            outcomes.push((level_of(role), outcome));
        }
        outcomes
    }

    /// `gathers_below` says whether the level below gathers, if there is one, and is then set for this level.
    fn variant_vectorized(
        &self,
        role: Role,
        place: Location,
        gathers_below: &mut Option<bool>,
    ) -> Result<String, String> {
        let found = self.vectorized(place, Some(width_of(role)))?;
        match (found.gather, *gathers_below) {
            (Some(gather), Some(false)) => Err(format!(
                "it gathers or scatters, by {gather}, which the level below does without and is often faster for; \
                 give each field an array of its own, or leave this level out with `up_to`"
            )),
            (gather, _) => {
                *gathers_below = Some(gather.is_some());
                Ok(found.evidence)
            }
        }
    }
}
