//! Gates: checks that the user's own functions are vectorized, make no calls, or touch no globals.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ops::Range;

use super::binaries::{Binaries, Location, MOST_REASONS, Outcome};
use super::flow::Exit;
use super::vectors;
use crate::decode::image::Image;
use crate::decode::instruction::Flow;
use crate::decode::names::{Names, demangle, is_cold_part};
use crate::format::contents;
use crate::format::tables::Target;
use crate::model::error::{ErrorKind, Refusal, printable};
use crate::model::report::Note;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Gate {
    Vectorized,
    NoCalls,
    NoGlobals,
}

impl Gate {
    pub(crate) const ALL: [Self; 3] = [Self::Vectorized, Self::NoCalls, Self::NoGlobals];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Vectorized => "vectorized",
            Self::NoCalls => "no-calls",
            Self::NoGlobals => "no-globals",
        }
    }
}

/// Adds a note for each function that passes a gate, and for each reason that one fails.
pub(crate) fn check(
    bytes: &[u8],
    gates: &[(Gate, String)],
    passed: &mut Vec<Note>,
    failures: &mut Vec<Note>,
) -> Result<(), Refusal> {
    if gates.is_empty() {
        return Ok(());
    }
    let mut binaries = Binaries { images: Vec::new(), guards: Vec::new(), exports: HashMap::new() };
    let mut functions = Vec::new();
    for (index, located) in contents::open(bytes, &|_| false)?.binaries.iter().enumerate() {
        let image = Image::of(located).map_err(|refusal| located.blame(refusal))?;
        for symbol in &image.symbols {
            if symbol.is_global && located.member.is_some() {
                let export = binaries.exports.entry((image.slice, symbol.name));
                export.and_modify(|other| *other = None).or_insert(Some((index, symbol.address)));
            }
            if image.function(symbol.address).is_some() && !is_cold_part(symbol.name) {
                functions.push((Names::of(symbol.name), (index, symbol.address)));
            }
        }
        binaries.exports.extend(image.weak_names.iter().map(|name| ((image.slice, *name), None)));
        binaries.guards.push(image.guards());
        binaries.images.push(image);
    }
    for (gate, asked) in gates {
        for (place, names) in matching(&functions, asked)? {
            let outcome = match gate {
                Gate::Vectorized => binaries.vectorized(place),
                Gate::NoCalls => binaries.no_calls(place),
                Gate::NoGlobals => binaries.no_globals(place),
            };
            let function = printable(names.full.as_bytes());
            let function = Some(
                binaries.images[place.0]
                    .member
                    .as_ref()
                    .map_or(function.clone(), |member| format!("{member}: {function}")),
            );
            let note =
                |text: &String| Note::new(function.clone(), format!("--{}: {text}", gate.name()));
            match outcome {
                Ok(evidence) => passed.push(note(&evidence)),
                Err(reasons) => failures.extend(reasons.iter().take(MOST_REASONS).map(note)),
            }
        }
    }
    Ok(())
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

/// Returns the functions that `asked` names, or an error that suggests similar names.
fn matching<'f, 'a>(
    functions: &'f [(Names<'a>, Location)],
    asked: &str,
) -> Result<BTreeMap<Location, &'f Names<'a>>, Refusal> {
    let matching = functions.iter().filter(|function| function.0.answers_to(asked));
    let found: BTreeMap<_, _> = matching.map(|function| (function.1, &function.0)).collect();
    if !found.is_empty() {
        return Ok(found);
    }
    let paths: BTreeMap<_, _> =
        functions.iter().map(|function| (&function.0.path, function.0.likeness(asked))).collect();
    let mut alike: Vec<_> = paths.into_iter().filter(|path| path.1 > 0.8).collect();
    alike.sort_by(|left, right| right.1.total_cmp(&left.1));
    let alike: Vec<_> = alike.iter().take(5).map(|path| printable(path.0.as_bytes())).collect();
    let advice = if functions.is_empty() {
        "the file has no symbols, so check it before it is stripped".into()
    } else if alike.is_empty() {
        "if it was inlined, mark it `#[inline(never)]` or `noinline`; if stripped, check before that".into()
    } else {
        format!(
            "did you mean {}? If it was inlined, mark it `#[inline(never)]` or `noinline`",
            alike.join(", ")
        )
    };
    Err(Refusal::new(
        ErrorKind::NoSuchFunction,
        format!("no function is named {}; {advice}", printable(asked.as_bytes())),
    ))
}

impl Binaries<'_> {
    fn vectorized(&self, (index, entry): Location) -> Outcome {
        let image = &self.images[index];
        let (_, walk) = image.walk_from(entry).ok_or_else(Vec::new)?;
        vectors::check(image, &walk).map_err(|reason| vec![reason])
    }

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
