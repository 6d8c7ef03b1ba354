//! The gate `--whole-file`: no code needs more than the floor, unless it runs only after a test of the CPU.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use super::binaries::Binaries;
use crate::arch::survey::Need;
use crate::arch::{self, RECORD_LEN};
use crate::decode::image::Image;
use crate::decode::instruction::Flow;
use crate::decode::names::{Names, fits};
use crate::decode::{x86_64, x86_features};
use crate::format::tables::Target;
use crate::model::cpu::{Arch, Cpu};
use crate::model::error::{Refusal, printable};
use crate::model::kernel::Role;
use crate::model::report::Note;

/// The most groups that are listed, and the most functions that are named in each.
const MOST_GROUPS: usize = 50;
const MOST_NAMED: usize = 3;

/// What a sweep of some code has found.
#[derive(Default)]
struct Sweep {
    /// Each instruction above the floor, with the level or the extension that it needs.
    hits: Vec<(u64, String)>,
    /// The addresses of what no program would run, and so is data.
    nonsense: Vec<u64>,
}

/// The functions of one crate or namespace that need more than the floor.
#[derive(Default)]
struct Group {
    needs: BTreeSet<String>,
    /// Each function's image, start and first such instruction.
    functions: Vec<(usize, u64, u64)>,
}

#[derive(Default)]
struct Tally {
    bytes: u64,
    data_bytes: u64,
    variants: usize,
    allowed: usize,
    used_patterns: BTreeSet<usize>,
    groups: BTreeMap<String, Group>,
}

impl Image<'_> {
    /// Decodes a function from start to end, apart from `rooms`, which are in order.
    fn sweep_levels(&self, function: &Range<u64>, floor: Cpu, rooms: &[Range<u64>]) -> Sweep {
        let (code, mut sweep, mut at) =
            (self.bytes_at(function.start), Sweep::default(), function.start);
        let mut rooms = rooms[rooms.partition_point(|room| room.end <= at)..].iter().peekable();
        let mut decoder = x86_64::Decoder::new(code, function.start);
        while at < function.end {
            if let Some(room) = rooms.next_if(|room| room.start <= at) {
                at = at.max(room.end);
                continue;
            }
            let (len, lacking) = match self.arch {
                Arch::X86_64 => match decoder.raw(at) {
                    raw if raw.is_invalid() => (1, None),
                    raw if raw.is_privileged() && raw.mnemonic() != iced_x86::Mnemonic::Hlt => {
                        (raw.len(), None)
                    }
                    raw => (raw.len(), Some(x86_features::lacking(&raw, floor))),
                },
                Arch::AArch64 => {
                    let step = arch::of(self.arch).step(code, (at - function.start) as usize);
                    let extension = |need| {
                        if let Need::Extension(name, _) = need { Some(name.into()) } else { None }
                    };
                    (4, step.map(|step| extension(step.need)))
                }
            };
            match lacking {
                Some(Some(need)) => sweep.hits.push((at, need)),
                Some(None) => {}
                None => sweep.nonsense.push(at),
            }
            at += len as u64;
        }
        sweep
    }

    /// Drops the hits that lie in data: in a stretch that control is not seen to reach, and that holds
    /// nonsense. Returns the bytes of such stretches.
    fn drop_data(
        &self,
        function: &Range<u64>,
        floor: Cpu,
        rooms: &[Range<u64>],
        sweep: &mut Sweep,
    ) -> u64 {
        let mut reached = BTreeMap::new();
        self.visit(function.clone(), function.start, false, |at, step| {
            _ = reached.insert(at, step.instruction.len as u64)
        });
        // Data puts a sweep out of step, so each stretch is read again from its own start.
        let mut stretches: Vec<(Range<u64>, bool)> = Vec::new();
        for (at, len) in reached.into_iter().chain([(function.end, 0)]) {
            match stretches.last_mut() {
                Some((last, _)) if at <= last.end => last.end = last.end.max(at + len),
                last => {
                    let from = last.map_or(function.start, |(last, _)| last.end);
                    stretches.extend([(from..at, false), (at..at + len, true)]);
                }
            }
        }
        let mut data_bytes = 0;
        sweep.hits.clear();
        for (stretch, is_reached) in stretches {
            let found = self.sweep_levels(&stretch, floor, rooms);
            // Code may precede the data, as a function that has no symbol does. That ends in a return or a jump.
            let is_code_up_to = match found.nonsense.first() {
                Some(first) if !is_reached => self.end_of_code(stretch.start..*first),
                _ => stretch.end,
            };
            data_bytes += stretch.end - is_code_up_to;
            sweep.hits.extend(found.hits.into_iter().filter(|(at, _)| *at < is_code_up_to));
        }
        data_bytes
    }

    /// Returns the end of the last return in a stretch that is followed by padding, or else its start.
    fn end_of_code(&self, stretch: Range<u64>) -> u64 {
        let returns =
            self.sweep(stretch.clone()).filter(|(_, instruction)| instruction.flow == Flow::Return);
        let ends = returns.map(|(at, instruction)| at + instruction.len as u64);
        let is_padded = |end: &u64| {
            matches!(
                self.bytes_at(*end),
                [0xcc | 0x90, ..] | [0x0f, 0x1f, ..] | [0x66, 0x90 | 0x0f | 0x2e | 0x66, ..]
            )
        };
        ends.filter(is_padded).last().unwrap_or(stretch.start).min(stretch.end)
    }
}

impl Binaries<'_> {
    /// Returns the note that the file passes, or a failure for each crate or namespace that does not.
    pub(super) fn whole_file(
        &self,
        cpu: Option<Cpu>,
        left: &mut Vec<Note>,
    ) -> Result<Result<Note, Vec<Note>>, Refusal> {
        let archs: Vec<_> = self.images.iter().map(|image| image.arch).collect();
        let (mut tally, mut floors) = (Tally::default(), BTreeSet::new());
        for (index, image) in self.images.iter().enumerate() {
            let floor = image.arch.level_among(&archs, cpu)?;
            floors.insert(floor.name());
            self.sweep_image(index, floor, &mut tally);
        }
        for (_, pattern) in
            self.allowed.iter().enumerate().filter(|(at, _)| !tally.used_patterns.contains(at))
        {
            left.push(Note::new(
                None,
                format!(
                    "--whole-file: nothing above the floor matches {}",
                    printable(pattern.as_bytes())
                ),
            ));
        }
        if tally.data_bytes > 0 {
            left.push(Note::new(
                None,
                format!(
                    "--whole-file: {} bytes among the code are taken for data, and are not checked",
                    tally.data_bytes
                ),
            ));
        }
        let floor = Vec::from_iter(floors).join(" and ");
        if tally.groups.is_empty() {
            let Tally { bytes, variants, allowed, .. } = tally;
            return Ok(Ok(Note::new(
                None,
                format!(
                    "--whole-file: {bytes} bytes of code need only {floor}, apart from {variants} guarded functions and {allowed} allowed ones; \
                 the libraries that it loads, and how allowed functions are chosen, are not checked"
                ),
            )));
        }
        let mut groups: Vec<_> = tally.groups.into_iter().collect();
        groups.sort_by_key(|(_, group)| usize::MAX - group.functions.len());
        let mut failures: Vec<_> = groups
            .iter()
            .take(MOST_GROUPS)
            .map(|(name, group)| self.failure(name, group, &floor))
            .collect();
        if let Some(more) = groups.len().checked_sub(MOST_GROUPS).filter(|more| *more > 0) {
            failures.push(Note::new(None, format!("--whole-file: {more} smaller groups fail too")));
        }
        Ok(Err(failures))
    }

    fn sweep_image(&self, index: usize, floor: Cpu, tally: &mut Tally) {
        let image = &self.images[index];
        // The verifier proves rooms against the same level. A user's stub has its name after the record.
        let with_record = |(room, record): (u64, crate::model::record::Record)| {
            let name = image.name_of_room(room, record).len();
            room..room + (usize::from(record.room) + RECORD_LEN + name + name.min(1)) as u64
        };
        let rooms: Vec<_> = image.rooms().map(with_record).collect();
        for function in &image.functions {
            tally.bytes += function.end - function.start;
            let guarded =
                image.kernel_records.range(function.clone()).filter_map(|(_, record)| match record
                    .role
                {
                    Role::Wide(level) => Some(level),
                    _ => None,
                });
            let level = guarded.fold(floor, |level, guarded| image.arch.higher(level, guarded));
            tally.variants += usize::from(level != floor);
            let mut sweep = image.sweep_levels(function, level, &rooms);
            if !sweep.nonsense.is_empty() {
                tally.data_bytes += image.drop_data(function, level, &rooms, &mut sweep);
            }
            let Some(&(first, _)) = sweep.hits.first() else { continue };
            let names: Vec<_> =
                image.symbols_at(function.start).map(|symbol| Names::of(symbol.name)).collect();
            let excuses = |pattern: &String| {
                names.iter().any(|names| names.matches(pattern))
                    || image.member.as_ref().is_some_and(|member| fits(pattern, member))
            };
            if let Some(pattern) = self.allowed.iter().position(excuses) {
                tally.used_patterns.insert(pattern);
                tally.allowed += 1;
                continue;
            }
            let group = tally
                .groups
                .entry(names.first().map(Names::group).unwrap_or_default())
                .or_default();
            group.needs.extend(sweep.hits.into_iter().map(|(_, need)| need));
            group.functions.push((index, function.start, first));
        }
    }

    fn failure(&self, name: &str, Group { needs, functions }: &Group, floor: &str) -> Note {
        let named = functions.iter().take(MOST_NAMED).map(|&(index, start, at)| {
            let image = &self.images[index];
            format!(
                "{} in {}",
                image.instruction_at(at),
                self.place(index, &image.describe(Target::Address(start)))
            )
        });
        let (name, needs) =
            (printable(name.as_bytes()), Vec::from_iter(needs.iter().cloned()).join(", "));
        let (place, remedy) = match &*name {
            "" => (
                "functions without a symbol".into(),
                "check the file before it is stripped, to name them".into(),
            ),
            _ => (
                name.clone(),
                format!("if they run only after a test of the CPU, pass --allow '{name}'"),
            ),
        };
        let (count, verb) = (functions.len(), if functions.len() == 1 { "needs" } else { "need" });
        let reason = format!(
            "--whole-file: {count} of its functions {verb} {needs}, above {floor}: {}; {remedy}",
            Vec::from_iter(named).join("; ")
        );
        Note::new(Some(place), reason)
    }
}
