//! Follows a donor's function through its code, to find what it uses and which CPUs can run it.
//!
//! Every build script compiles this, so it cannot use the verifier's decoders, which take longer to
//! build than the whole patcher. It reads only an instruction's length, its targets and its extension.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use crate::model::cpu::{Arch, Cpu};

/// What a survey needs to know of one instruction. Offsets count from the start of the code.
#[derive(Clone, Copy)]
pub(crate) struct Step {
    pub len: usize,
    /// Whether the next instruction may run after it.
    pub goes_on: bool,
    /// Whether it jumps to, or calls, an address that it takes from a register or from memory.
    pub is_indirect: bool,
    /// Where it jumps to, or what it calls.
    pub target: Option<usize>,
    /// Whether it addresses data by a distance from itself.
    pub addresses_data: bool,
    pub need: Need,
}

/// What a CPU must have to run one instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Need {
    Level(Cpu),
    /// An extension that belongs to no level, and the level that its encoding needs besides.
    Extension(&'static str, Cpu),
    /// It is `tzcnt`. Without x86-64-v3 that runs as `bsf`, which differs only for 0. So compilers use
    /// it at the baseline too, where they know that 0 does not matter.
    Tzcnt,
}

/// What a CPU must have to run some code.
#[derive(Clone)]
pub(crate) struct Needs {
    pub level: Cpu,
    /// The offset of an instruction that needs that level.
    pub offset: usize,
    pub extensions: BTreeSet<&'static str>,
    pub has_tzcnt: bool,
}

impl Needs {
    /// Adds what a callee needs.
    pub(crate) fn add(&mut self, arch: Arch, callee: &Self) {
        if !arch.runs(self.level, callee.level) {
            (self.level, self.offset) = (callee.level, callee.offset);
        }
        self.extensions.extend(&callee.extensions);
        self.has_tzcnt |= callee.has_tzcnt;
    }

    /// The level at which the code is sure to give the results that its author meant.
    pub(crate) fn safe_level(&self, arch: Arch) -> Cpu {
        if self.has_tzcnt { arch.higher(self.level, Cpu::X86_64V3) } else { self.level }
    }
}

pub(crate) struct Survey {
    /// From the first to the last byte of the code that may run.
    pub extent: Range<usize>,
    /// Whether an instruction addresses data by a distance from itself, with no relocation. That says nothing
    /// of the bytes that are read, since a table's base may be biased.
    pub addresses_own_section: bool,
    pub needs: Needs,
}

/// Follows every path from `entry` that stays in `code`. Fails, with the problem, at an instruction that
/// is unknown or whose target is. An instruction that `is_relocated` does not hold its target yet.
pub(crate) fn survey(
    arch: Arch,
    code: &[u8],
    entry: usize,
    is_relocated: &dyn Fn(Range<usize>) -> bool,
) -> Result<Survey, &'static str> {
    let mut needs = Needs {
        level: arch.levels()[0],
        offset: entry,
        extensions: BTreeSet::new(),
        has_tzcnt: false,
    };
    let (mut extent, mut seen, mut pending) = (entry..entry, HashSet::new(), vec![entry]);
    let mut addresses_own_section = false;
    while let Some(at) = pending.pop() {
        // Code that is larger than any room is refused for that, so the rest need not be read.
        if at >= code.len() || extent.len() > u16::MAX.into() || !seen.insert(at) {
            continue;
        }
        let step = super::of(arch).step(code, at);
        let step = step.ok_or("has an instruction that rawbuf does not know")?;
        if step.is_indirect {
            return Err(
                "calls or jumps through a pointer; let it call no function, and compile it with -fno-jump-tables",
            );
        }
        extent = extent.start.min(at)..extent.end.max(at + step.len);
        let is_complete = !is_relocated(at..at + step.len);
        addresses_own_section |= step.addresses_data && is_complete;
        needs.has_tzcnt |= step.need == Need::Tzcnt;
        if let Need::Extension(name, _) = step.need {
            needs.extensions.insert(name);
        }
        if let Need::Level(level) | Need::Extension(_, level) = step.need
            && !arch.runs(needs.level, level)
        {
            (needs.level, needs.offset) = (level, at);
        }
        pending.extend(step.target.filter(|_| is_complete));
        pending.extend(step.goes_on.then_some(at + step.len));
    }
    Ok(Survey { extent, addresses_own_section, needs })
}

/// Returns the level and the extensions that every CPU must have to run a room with donors. A donor
/// behind the guard counts only if it needs more than the guard has shown.
pub(crate) fn needs_of_room(
    arch: Arch,
    room: &[u8],
    has_guard: bool,
) -> Result<(Cpu, BTreeSet<&'static str>), &'static str> {
    let (mut level, mut extensions) = (arch.levels()[0], BTreeSet::new());
    let mut entries = if has_guard { super::of(arch).dispatched(room) } else { Vec::new() };
    if entries.is_empty() {
        entries.push((level, 0));
    }
    for (shown, entry) in entries {
        let needs = survey(arch, room, entry, &|_| false)?.needs;
        if !arch.runs(shown, needs.safe_level(arch)) {
            level = arch.higher(level, needs.safe_level(arch));
        }
        extensions.extend(needs.extensions);
    }
    Ok((level, extensions))
}
