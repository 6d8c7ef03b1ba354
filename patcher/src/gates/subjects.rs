//! The code that a gate's name stands for.

use std::collections::BTreeMap;

use super::binaries::{Binaries, Location};
use super::callees::Callee;
use super::kernels::{level_of, width_of};
use crate::arch;
use crate::decode::names::{Names, is_cold_part};
use crate::model::cpu::Cpu;
use crate::model::error::{ErrorKind, Refusal, printable};
use crate::model::kernel::Role;
use crate::model::record::{Content, Record};

/// Some code that a name stands for.
pub(super) struct Subject {
    pub name: String,
    pub place: Location,
    /// How many bytes at a time its loops must handle, where its level is known.
    pub width: Option<u8>,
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

impl<'a> Binaries<'a> {
    /// Returns the functions that have a symbol, without their cold parts, and without the resolvers that
    /// choose among a function's clones.
    pub(super) fn named_functions(&self) -> Vec<(Names<'a>, Location)> {
        let mut functions = Vec::new();
        for (index, image) in self.images.iter().enumerate() {
            let is_resolver = |address| {
                image
                    .symbols_at(address)
                    .any(|symbol| symbol.is_resolver || symbol.name.ends_with(".resolver"))
            };
            let symbols = image.symbols.iter().filter(|symbol| {
                image.function(symbol.address).is_some()
                    && !is_cold_part(symbol.name)
                    && !is_resolver(symbol.address)
            });
            functions
                .extend(symbols.map(|symbol| (Names::of(symbol.name), (index, symbol.address))));
        }
        functions
    }

    /// Returns the code that `asked` names. A kernel stands for its variants. With `for_loops` that is
    /// the wide ones, and a stub stands for its donors.
    pub(super) fn subjects(
        &self,
        functions: &[(Names<'a>, Location)],
        asked: &str,
        for_loops: bool,
    ) -> Result<Vec<Subject>, Refusal> {
        let name = asked.trim_end_matches("::__stub").rsplit("::").next().unwrap_or(asked);
        let (mut subjects, mut holders) = (Vec::new(), Vec::new());
        for (index, image) in self.images.iter().enumerate().filter(|_| for_loops) {
            for (room, record) in image
                .rooms()
                .filter(|(room, record)| image.name_of_room(*room, *record) == name.as_bytes())
            {
                subjects.extend(self.code_of_stub(name, (index, room), record));
                holders.extend(image.function(room).map(|function| (index, function.start)));
            }
        }
        for kernel in self.kernels().iter().filter(|kernel| kernel.record.name == name) {
            holders.extend(kernel.variants.iter().map(|(_, place)| *place));
            let variants = kernel
                .variants
                .iter()
                .filter(|(role, _)| !for_loops || *role != Role::Baseline(Cpu::X86_64));
            subjects.extend(variants.map(|&(role, place)| Subject {
                name: format!("{name} at {}", level_of(role)),
                place,
                width: Some(width_of(role)),
            }));
        }
        let named = matching(functions, asked);
        let named = if subjects.is_empty() { named? } else { named.unwrap_or_default() };
        // The function of that name, if it was not inlined, only leads to those.
        let ordinary = named.into_iter().filter(|(place, _)| !self.leads_to(*place, &holders));
        subjects.extend(ordinary.map(|(place, names)| Subject {
            name: printable(names.full.as_bytes()),
            place,
            width: None,
        }));
        Ok(subjects)
    }

    /// Whether the function at `place` is one of `functions`, or calls one.
    fn leads_to(&self, place @ (index, entry): Location, functions: &[Location]) -> bool {
        let calls_one = || {
            let steps =
                self.images[index].walk_from(entry).map(|(_, walk)| walk.steps).unwrap_or_default();
            let mut callees = steps.iter().filter_map(|(at, step)| self.callee(index, *at, step));
            callees.any(
                |callee| matches!(callee, Callee::Function(callee) if functions.contains(&callee)),
            )
        };
        !functions.is_empty() && (functions.contains(&place) || calls_one())
    }

    /// Returns each donor in a user's stub, or its fallback if it has none.
    fn code_of_stub(&self, name: &str, (index, room): Location, record: Record) -> Vec<Subject> {
        let image = &self.images[index];
        let code = image.bytes_at(room).get(..record.room.into()).unwrap_or_default();
        if record.content != Content::Donated {
            let walk = image.walk_from(room).map(|(_, walk)| walk.steps).unwrap_or_default();
            let fallback = walk.values().find_map(|step| self.locate(index, step.exit?.target?));
            return vec![Subject {
                name: format!("{name}, its fallback"),
                place: fallback.unwrap_or((index, room)),
                width: None,
            }];
        }
        let mut entries =
            if record.shape.has_guard { arch::of(image.arch).dispatched(code) } else { Vec::new() };
        if entries.is_empty() {
            entries.push((image.arch.levels()[0], 0));
        }
        let donors = entries.into_iter().filter(|(_, offset)| *offset < code.len());
        let subject = |(level, offset): (Cpu, usize)| Subject {
            name: format!("{name}, its donor for {level}"),
            place: (index, room + offset as u64),
            width: matches!(level, Cpu::X86_64V3 | Cpu::X86_64V4).then_some(32),
        };
        donors.map(subject).collect()
    }
}
