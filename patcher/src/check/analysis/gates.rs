//! Gates: checks that the user's own functions are vectorized, make no calls, or touch no globals.

use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};
use std::ops::Range;

use super::flow::{Exit, Walk};
use super::guards::is_guard_name;
use super::image::Image;
use super::loops::loops;
use super::names::{Names, is_cold_part};
use crate::check::decode::{Assignment, Flow, Simd};
use crate::format::contents;
use crate::format::tables::{Role, Target};
use crate::model::report::Note;
use crate::support::error::{ErrorKind, Refusal, printable};

/// The most reasons reported for one function. More would bury the first.
const MOST_REASONS: usize = 8;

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

/// An image's index, and an address in it.
type Location = (usize, u64);

struct Binaries<'a> {
    images: Vec<Image<'a>>,
    /// The guards of each image. They do not count as globals, because a guard only ever gets one
    /// value and no result depends on it.
    guards: Vec<HashSet<Target<'a>>>,
    /// The global symbols of archive members, by slice and name, so that an import can be followed
    /// into another member.
    exports: HashMap<(Option<usize>, &'a str), Location>,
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
                binaries
                    .exports
                    .entry((image.slice, symbol.name))
                    .or_insert((index, symbol.address));
            }
            if image.function(symbol.address).is_some() && !is_cold_part(symbol.name) {
                functions.push((Names::of(symbol.name), (index, symbol.address)));
            }
        }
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

/// Returns the functions that `asked` names, or an error that suggests similar names.
fn matching<'f, 'a>(
    functions: &'f [(Names<'a>, Location)],
    asked: &str,
) -> Result<BTreeMap<Location, &'f Names<'a>>, Refusal> {
    // Exact matches come first, so that naming a C function does not also check every method of
    // that name.
    for matches in [Names::is_exactly, Names::ends_with] {
        let found: BTreeMap<_, _> = functions
            .iter()
            .filter(|function| matches(&function.0, asked))
            .map(|function| (function.1, &function.0))
            .collect();
        if !found.is_empty() {
            return Ok(found);
        }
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

/// The evidence that a function passes a gate, or the reasons why it fails.
type Outcome = Result<String, Vec<String>>;

impl<'a> Image<'a> {
    fn walk_from(&self, entry: u64) -> Option<(Range<u64>, Walk<'a>)> {
        let function = self.function(entry)?;
        let is_cold = self.symbols_at(function.start).any(|symbol| is_cold_part(symbol.name));
        Some((function.clone(), self.walk(function, entry, is_cold)))
    }

    /// Returns the start of the function's cold part if the function has a `switch`, whose cases
    /// may lie there.
    fn cold_cases(&self, function: &Range<u64>, walk: &Walk<'a>) -> Option<u64> {
        let name = self.symbols_at(function.start).next()?.name;
        if !walk.steps.values().any(|step| step.is_switch) {
            return None;
        }
        let is_its_part =
            |other: &str| other.strip_prefix(name).is_some_and(|rest| rest.starts_with(".cold"));
        self.symbols
            .iter()
            .find(|symbol| is_its_part(symbol.name) && self.function(symbol.address).is_some())
            .map(|symbol| symbol.address)
    }

    fn instruction_at(&self, at: u64) -> String {
        let shown = self.shown(at);
        format!(
            "`{}` at {shown:#x}",
            crate::check::decode::Decoder::new(self.arch, self.bytes_at(at), shown).text(shown)
        )
    }
}

impl<'a> Binaries<'a> {
    fn vectorized(&self, (index, entry): Location) -> Outcome {
        let image = &self.images[index];
        let (_, walk) = image.walk_from(entry).ok_or_else(Vec::new)?;
        let loops = loops(&walk);
        for members in &loops {
            let find = |kind| members.iter().find(|at| walk.steps[*at].instruction.simd == kind);
            if let Some(at) = find(Simd::Arithmetic).or(find(Simd::Transfer).and(find(Simd::Logic)))
            {
                return Ok(format!("a loop has {}", image.instruction_at(*at)));
            }
        }
        if loops.is_empty() {
            return Err(vec!["it has no loop".into()]);
        }
        let scalar =
            loops.iter().flatten().find(|at| walk.steps[*at].instruction.simd != Simd::None);
        Err(vec![match scalar {
            Some(at) => format!(
                "no loop in it does packed arithmetic; vector registers only hold scalars or are moved, as by {}",
                image.instruction_at(*at)
            ),
            None => "no loop in it does packed arithmetic, or uses a vector register".into(),
        }])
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

    fn locate(&self, index: usize, target: Target<'a>) -> Option<Location> {
        match target {
            Target::Address(address) => Some((index, address)),
            Target::Import(name) => self.exports.get(&(self.images[index].slice, name)).copied(),
            Target::ThreadLocal(_) => None,
        }
    }

    /// Returns the words that describe `target` in a message, if it is a global that may change.
    fn mutable(&self, index: usize, target: Target<'a>) -> Option<&'static str> {
        if self.guards[index].contains(&target)
            || matches!(target, Target::Import(name) if is_guard_name(name))
        {
            return None;
        }
        match (target, self.locate(index, target)) {
            (Target::ThreadLocal(_), _) => Some("the thread-local"),
            (Target::Import("_GLOBAL_OFFSET_TABLE_"), _) => None,
            (_, None) => Some("what is defined elsewhere and may be writable:"),
            (_, Some((index, address))) => match self.images[index].section(address)?.role {
                Role::Writable => Some("the writable static"),
                Role::ThreadLocal => Some("the thread-local"),
                _ => None,
            },
        }
    }

    fn no_globals(&self, start: Location) -> Outcome {
        let (mut reasons, mut callers) = (Vec::new(), HashMap::from([(start, start)]));
        let mut pending = VecDeque::from([start]);
        while let Some(place @ (index, entry)) = pending.pop_front()
            && reasons.len() < MOST_REASONS
        {
            let (image, mut problems) = (&self.images[index], Vec::new());
            let (function, walk) = image.walk_from(entry).ok_or_else(Vec::new)?;
            if let Some(cold) = image
                .cold_cases(&function, &walk)
                .filter(|cold| !callers.contains_key(&(index, *cold)))
            {
                callers.insert((index, cold), place);
                pending.push_back((index, cold));
            }
            // Code may load a function's address in order to call it later, which does not count as
            // touching a global.
            let called: HashSet<_> =
                walk.steps.values().filter_map(|step| step.exit?.target).collect();
            let mut unresolved_page = None;
            for (at, step) in &walk.steps {
                let shown = image.shown(*at);
                if let Some(Exit { target, .. }) = step.exit {
                    let target = target.map(|target| image.behind_stub(target));
                    let callee = target
                        .and_then(|target| self.locate(index, target))
                        .filter(|callee| self.images[callee.0].function(callee.1).is_some());
                    match (callee, target) {
                        (Some(callee), _) if callers.contains_key(&callee) => {}
                        (Some(callee), _) => {
                            callers.insert(callee, place);
                            pending.push_back(callee);
                        }
                        (None, Some(target)) => problems.push((
                            format!("calls {}, which cannot be followed", image.describe(target)),
                            shown,
                        )),
                        (None, None) => problems.push((
                            "calls through a pointer, which cannot be followed".into(),
                            shown,
                        )),
                    }
                }
                for target in step.touches.into_iter().flatten() {
                    if let Some(kind) = self.mutable(index, target)
                        && !called.contains(&target)
                    {
                        problems
                            .push((format!("touches {kind} {}", image.describe(target)), shown));
                    }
                }
                if step.instruction.is_thread_local {
                    problems.push(("touches thread-local data".into(), shown));
                    continue;
                }
                match (step.instruction.flow, step.instruction.sets) {
                    (Flow::Undecodable, _) => {
                        problems.push(("has an instruction that cannot be decoded".into(), shown))
                    }
                    (_, Some((_, Assignment::Page(page))))
                        if image.fixups.is_empty()
                            && self.mutable(index, Target::Address(page)).is_some() =>
                    {
                        unresolved_page = Some((
                            "takes the address of a page of writable statics".to_owned(),
                            shown,
                        ));
                    }
                    _ => {}
                }
            }
            if problems.is_empty() {
                problems.extend(unresolved_page);
            }
            let chain = std::iter::successors(Some(place), |place| {
                if *place == start { None } else { Some(callers[place]) }
            });
            let mut chain: Vec<_> =
                chain.filter(|place| *place != start).take(problems.len().min(1) * 64).collect();
            chain.reverse();
            let way: String = chain
                .iter()
                .map(|place| {
                    format!(
                        "calls {}, which ",
                        self.images[place.0].describe(Target::Address(place.1))
                    )
                })
                .collect();
            let mut said = HashSet::new();
            problems.retain(|problem| said.insert(problem.0.clone()));
            reasons.extend(
                problems.into_iter().map(|(problem, at)| format!("it {way}{problem}, at {at:#x}")),
            );
        }
        if !reasons.is_empty() {
            return Err(reasons);
        }
        match callers.len() - 1 {
            0 => Ok("it touches no writable static".into()),
            count => Ok(format!(
                "neither it nor what it calls ({count} in all) touches a writable static"
            )),
        }
    }
}
