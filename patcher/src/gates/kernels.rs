//! Groups the variants of kernels, and checks what their records promise.

use std::collections::BTreeMap;

use super::binaries::{Binaries, Location, Outcome};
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
    /// Returns the functions that a variant calls after its record: any probe, and then its own dispatch.
    fn after_record(&self, (index, entry): Location) -> Vec<Location> {
        let image = &self.images[index];
        let Some(((record, _), (_, mut walk))) =
            image.kernel_record(entry).zip(image.walk_from(entry))
        else {
            return Vec::new();
        };
        let jump = walk.steps.range(..record).next_back().map_or(entry, |(at, _)| *at);
        walk.cut(jump, |_, _| false);
        let callees = walk.steps.iter().filter_map(|(at, step)| self.callee(index, *at, step));
        callees
            .filter_map(
                |callee| if let Callee::Function(place) = callee { Some(place) } else { None },
            )
            .collect()
    }

    pub(crate) fn kernels(&self) -> Vec<CompiledKernel<'_>> {
        let mut kernels = BTreeMap::new();
        for (index, image) in self.images.iter().enumerate() {
            for (&at, record) in
                image.kernel_records.iter().filter(|(_, record)| !record.name.is_empty())
            {
                let Some(function) = image.function(at) else { continue };
                let place = (index, function.start);
                let dispatch =
                    self.after_record(place).into_iter().rfind(|callee| !self.is_probe(*callee));
                let key = (&record.source, &record.name, dispatch);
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

    fn is_probe(&self, place: Location) -> bool {
        self.role_of(&Callee::Function(place)) == Some(Role::Probe)
    }

    /// Whether the compiler has tried to vectorize, unless the kernel's probe shows that it has not.
    fn was_optimized(&self, kernel: &CompiledKernel<'_>) -> bool {
        let probe = self
            .after_record(kernel.variants[0].1)
            .into_iter()
            .find(|callee| self.is_probe(*callee));
        let walk = probe.and_then(|probe| self.live_walk(probe));
        walk.is_none_or(|walk| loops::innermost(&walk).iter().any(|found| found.packed.is_some()))
    }

    /// Adds a note for each promise that is kept, for each that is not, and for each kernel whose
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
                let (mut kept, mut broken) = (Vec::new(), Vec::new());
                for (level, outcome) in self.outcomes(kernel, promise) {
                    match outcome {
                        Ok(_) => kept.push(level.name()),
                        Err(reasons) => {
                            broken.extend(reasons.into_iter().map(|reason| (level, reason)))
                        }
                    }
                }
                kept.dedup();
                broken.dedup_by_key(|(level, _)| *level);
                // One cause usually shows at every level, so the first is explained, and the others are named.
                let levels =
                    Vec::from_iter(broken.iter().map(|(level, _)| level.name())).join(", ");
                match broken.first() {
                    Some((_, reason)) => {
                        failures.push(note(format!("`{promise}` fails at {levels}: {reason}")))
                    }
                    None => passed.push(note(format!("`{promise}` holds at {}", kept.join(", ")))),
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
