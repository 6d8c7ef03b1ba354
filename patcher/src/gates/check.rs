//! Gates: checks that the user's own functions are vectorized, or do without calls, globals, the heap or
//! panics, and that the whole file runs on its floor.

use std::collections::HashSet;
use std::ops::Range;

use super::binaries::{Binaries, Location, MOST_REASONS, Outcome};
use super::flow::Exit;
use super::subjects::Subject;
use crate::decode::instruction::Flow;
use crate::decode::names::{demangle, is_cold_part};
use crate::format::contents;
use crate::format::tables::Target;
use crate::model::cpu::Cpu;
use crate::model::error::Refusal;
use crate::model::report::Note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    Vectorized,
    NoCalls,
    NoGlobals,
    NoAlloc,
    NoPanic,
}

impl Gate {
    pub(crate) const ALL: [Self; 5] =
        [Self::Vectorized, Self::NoCalls, Self::NoGlobals, Self::NoAlloc, Self::NoPanic];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Vectorized => "vectorized",
            Self::NoCalls => "no-calls",
            Self::NoGlobals => "no-globals",
            Self::NoAlloc => "no-alloc",
            Self::NoPanic => "no-panic",
        }
    }
}

/// What to check in a file.
#[derive(Clone, Debug, Default)]
pub(crate) struct Checks {
    /// Each gate, with the name of its function.
    pub gates: Vec<(Gate, String)>,
    /// The patterns of functions that are excused.
    pub allowed: Vec<String>,
    pub whole_file: bool,
    pub floor: Option<Cpu>,
    /// Whether the file has kernels with promises to check.
    pub promises: bool,
}

/// The notes on what has passed, on each reason that something has failed, and on what was not checked.
#[derive(Default)]
pub(crate) struct Findings {
    pub passed: Vec<Note>,
    pub failures: Vec<Note>,
    pub left: Vec<Note>,
}

impl Checks {
    pub(crate) fn is_empty(&self) -> bool {
        self.gates.is_empty() && !self.whole_file && !self.promises
    }

    pub(crate) fn run(&self, bytes: &[u8]) -> Result<Findings, Refusal> {
        let mut found = Findings::default();
        if self.is_empty() {
            return Ok(found);
        }
        let mut binaries = Binaries::open(bytes)?;
        let functions = if self.gates.is_empty() { Vec::new() } else { binaries.named_functions() };
        // A promise means the same whoever checks it, so no pattern excuses one.
        if self.promises {
            binaries.check_promises(&mut found.passed, &mut found.failures, &mut found.left);
        }
        binaries.allowed.clone_from(&self.allowed);
        for (gate, asked) in &self.gates {
            for Subject { name, place, width } in
                binaries.subjects(&functions, asked, *gate == Gate::Vectorized)?
            {
                let outcome = match gate {
                    Gate::Vectorized => binaries
                        .vectorized(place, width)
                        .map(|found| found.evidence)
                        .map_err(|reason| vec![reason]),
                    Gate::NoCalls => binaries.no_calls(place),
                    Gate::NoGlobals => binaries.no_globals(place, false),
                    Gate::NoAlloc => binaries.no_alloc(place),
                    Gate::NoPanic => binaries.no_panic(place),
                };
                let note = |text: &String| {
                    Note::new(
                        Some(binaries.place(place.0, &name)),
                        format!("--{}: {text}", gate.name()),
                    )
                };
                match outcome {
                    Ok(evidence) => found.passed.push(note(&evidence)),
                    Err(reasons) => {
                        found.failures.extend(reasons.iter().take(MOST_REASONS).map(note))
                    }
                }
            }
        }
        if self.whole_file {
            match binaries.whole_file(self.floor, &mut found.left)? {
                Ok(note) => found.passed.push(note),
                Err(notes) => found.failures.extend(notes),
            }
        }
        Ok(found)
    }
}

/// Whether a program is one of Rust's test harnesses. Their formatters are called through a table, so
/// they keep their symbols even after LTO.
pub(crate) fn is_test_harness(bytes: &[u8]) -> Result<bool, Refusal> {
    let is_formatter = |symbol: &str| {
        symbol.contains("formatters")
            && demangle(symbol).contains(" as test::formatters::OutputFormatter>::")
    };
    Ok(contents::open(bytes, &|_| false)?.binaries.iter().any(|located| {
        located.binary.tables().symbol_entries().iter().any(|symbol| is_formatter(symbol.name))
    }))
}

impl Binaries<'_> {
    fn no_calls(&self, (index, entry): Location) -> Outcome {
        let image = &self.images[index];
        let (mut reasons, mut seen, mut parts) = (Vec::new(), HashSet::from([entry]), vec![entry]);
        while let Some((function, walk)) = parts.pop().and_then(|part| image.walk_from(part)) {
            parts.extend(image.cold_cases(&function, &walk).filter(|cold| seen.insert(*cold)));
            for (at, step) in &walk.steps {
                if step.instruction.flow == Flow::Undecodable
                    && image.arch.instruction_alignment() == 1
                {
                    reasons.push(format!("{} cannot be decoded", image.instruction_at(*at)));
                }
                let Some(Exit { target, .. }) = step.exit else { continue };
                let is_jump = step.instruction.flow != Flow::Call;
                if is_jump
                    && let Some(Target::Address(to)) = target
                    && let Some(other) = image.function(to)
                {
                    let is_cold = |part: &Range<u64>| {
                        image.symbols_at(part.start).any(|symbol| is_cold_part(symbol.name))
                    };
                    if is_cold(&other) || is_cold(&function) && other.contains(&entry) {
                        parts.extend(seen.insert(to).then_some(to));
                        continue;
                    }
                }
                let callee = target.map_or("through a pointer".into(), |target| {
                    image.describe(image.behind_stub(target))
                });
                let reason = format!(
                    "it {} {callee}, at {:#x}",
                    if is_jump { "tail-calls" } else { "calls" },
                    image.shown(*at)
                );
                if reasons.len() < MOST_REASONS && !reasons.contains(&reason) {
                    reasons.push(reason);
                }
            }
        }
        if reasons.is_empty() { Ok("it calls nothing".into()) } else { Err(reasons) }
    }
}
