//! Chooses among the donors of one name, and lays them out for a room.

use super::movable::Movable;
use super::{Donation, Donors};
use crate::arch;
use crate::model::cpu::{Arch, Cpu, Levels};
use crate::model::error::{ErrorKind, Refusal, printable};
use crate::model::record::{Convention, DISPATCH_ROOM, FIRST_DONOR, Operation, Shape, level_code};

/// The room that is to take the donors' functions.
pub(crate) struct Host {
    pub arch: Arch,
    pub shape: Shape,
    pub levels: Levels,
    pub room: usize,
    pub address: u64,
    /// The alignment that survives linking: `address` modulo `align` does not change.
    pub align: u64,
    /// The fallback's offset from the room's start, if there is one.
    pub fallback: Option<usize>,
}

/// Functions, laid out for one room.
pub(crate) struct Transplant {
    pub code: Vec<u8>,
    pub description: String,
    /// What chooses among the functions, unless the room starts with the only one.
    pub dispatch: Option<Dispatch>,
}

/// The arguments of [`write_dispatcher`](arch::InstructionSet::write_dispatcher).
pub(crate) struct Dispatch {
    pub ceiling: Cpu,
    pub entries: Vec<(Cpu, usize)>,
    pub otherwise: usize,
}

/// A function, and the level that the guard must show for it.
type Guarded<'d> = (Cpu, &'d Donation);

fn target_name((arch, convention): (Arch, Convention)) -> String {
    format!("{}{}", arch.name(), if convention == Convention::Win64 { " on Windows" } else { "" })
}

impl Donation {
    fn refusal(&self, kind: ErrorKind, name: &str, problem: &str) -> Refusal {
        Refusal::new(kind, format!("{} in {} {problem}", printable(name.as_bytes()), self.donor))
    }

    /// Returns the least level at which the function may run, or refuses a function that needs more
    /// than the user has said. `has_choice` tells whether older CPUs can be sent to other code.
    fn checked_level(&self, name: &str, host: &Host, has_choice: bool) -> Result<Cpu, Refusal> {
        // A function that cannot be moved is refused for that, if it is chosen.
        let Ok(Movable { needs, .. }) = &self.code else { return Ok(self.level) };
        let (arch, needed) = (host.arch, needs.safe_level(host.arch));
        let refuse = |problem: String| Err(self.refusal(ErrorKind::Donor, name, &problem));
        let promised = if self.is_for_every_cpu { host.levels.floor } else { self.level };
        if let Some(extension) = needs.extensions.first().filter(|_| !self.is_for_every_cpu) {
            return refuse(format!(
                "uses {extension}, which no level has and no guard can test; if every CPU that runs the file has it, give the donor with --with"
            ));
        }
        let remedy = if has_choice && needs.extensions.is_empty() {
            format!("give it with --with-for {needed}")
        } else {
            format!("raise the floor with --cpu {needed}")
        };
        if !arch.runs(promised, needs.level) {
            return refuse(format!(
                "needs {}, for the instruction at {:#x} of its section, and would run on {promised}; {remedy}, or compile it for {promised}",
                needs.level, needs.offset
            ));
        }
        if arch.runs(promised, needed) {
            Ok(self.level)
        } else if has_choice && needs.extensions.is_empty() {
            // The code does not show whether its `tzcnt` ever meets 0, so only CPUs that have it run it.
            Ok(needed)
        } else {
            refuse(format!(
                "uses tzcnt, whose answer for 0 differs below {needed}, and would run on {promised}; {remedy}, or compile it with -Oz (clang) or -mtune=k8 (gcc)"
            ))
        }
    }
}

impl Donors {
    /// Lays out the donors' functions called `name`, of which there must be at least one. Returns
    /// `None` if each needs a level that the room cannot use, so that the fallback must run.
    pub(crate) fn transplant(
        &self,
        name: &str,
        host: &Host,
    ) -> Result<Option<Transplant>, Refusal> {
        let (arch, shape) = (host.arch, host.shape);
        let ceiling = if shape.has_guard { host.levels.ceiling } else { None };
        let (guarded, unguarded) = self.choose(name, host, ceiling.is_some())?;
        if guarded.is_empty() && unguarded.is_none() {
            return Ok(None);
        }
        // Sites count on rawbuf's own bodies to set the guard, also after a donor has replaced them.
        let is_users = shape.operation == Operation::User;
        let ceiling = if guarded.is_empty() && is_users { None } else { ceiling };
        let start = if ceiling.is_some() { FIRST_DONOR } else { 0 };

        let (mut code, mut words) = (arch::of(arch).traps(start), Vec::new());
        let (mut entries, mut otherwise) = (Vec::new(), host.fallback);
        let chosen = guarded.iter().map(|&(level, donation)| (Some(level), donation));
        for (level, donation) in chosen.chain(unguarded.map(|donation| (None, donation))) {
            let refuse = |problem: &str| donation.refusal(ErrorKind::Donor, name, problem);
            let movable = donation.code.as_ref().map_err(|problem| refuse(problem))?;
            if movable.constants_align() as u64 > host.align {
                let (needed, has) = (movable.constants_align(), host.align);
                return Err(refuse(&format!(
                    "has constants aligned to {needed} bytes, and its stub keeps only {has} through linking; patch the linked image"
                )));
            }
            let size = format!("{} bytes from {}", movable.len(), donation.donor);
            if let Some(level) = level {
                entries.push((level, code.len()));
                words.push(format!("{size} on {level}"));
            } else {
                otherwise = Some(code.len());
                words.push(size);
            }
            movable
                .append(arch, &mut code, host.address)
                .ok_or_else(|| refuse("refers to a constant in a way that cannot be moved"))?;
        }
        if unguarded.is_none() {
            words.push("the fallback".into());
        }

        // The unwind rule for the detection holds even in a room that has none, so its place stays free.
        let has_dispatch_room = shape.has_guard && (start > 0 || host.room >= DISPATCH_ROOM);
        let reserved = if has_dispatch_room { DISPATCH_ROOM } else { 0 };
        let (needed, available) = (code.len() - start, host.room.saturating_sub(reserved));
        if needed > available {
            let others = if guarded.len() + usize::from(unguarded.is_some()) > 1 {
                " with the other donors"
            } else {
                ""
            };
            let first = guarded.first().map(|first| first.1).or(unguarded).expect("one was chosen");
            return Err(first.refusal(
                ErrorKind::NoRoom,
                name,
                &format!("needs {needed} bytes{others}, and its stub's room has {available}"),
            ));
        }
        let dispatch = ceiling.map(|ceiling| {
            let otherwise = otherwise.expect("a room without a fallback has a donor for its floor");
            Dispatch { ceiling, entries, otherwise }
        });
        Ok(Some(Transplant { code, description: words.join(", else "), dispatch }))
    }

    /// Returns the functions to try behind the guard, best first, with their levels, and the function
    /// that runs without a test, if there is one.
    fn choose(
        &self,
        name: &str,
        host: &Host,
        has_guard: bool,
    ) -> Result<(Vec<Guarded<'_>>, Option<&Donation>), Refusal> {
        let (arch, all) = (host.arch, &self.0[name]);
        let target = (arch, host.shape.convention);
        let Some(first) = all.iter().find(|donation| donation.target == target) else {
            let (has, wanted) = (target_name(all[0].target), target_name(target));
            return Err(all[0].refusal(
                ErrorKind::Donor,
                name,
                &format!("is for another architecture or convention: {has}, not {wanted}"),
            ));
        };
        let top = if has_guard { host.levels.top() } else { host.levels.floor };
        // With a fallback, even the floor's donor stays guarded, so that the floor can be lowered later.
        let has_choice = has_guard && host.fallback.is_some();
        let assumed = if has_choice { arch.levels()[0] } else { host.levels.floor };
        let mut checked = Vec::new();
        for donation in all.iter().filter(|donation| donation.target == target) {
            checked.push((donation.checked_level(name, host, has_choice)?, donation));
        }
        let mut guarded = Vec::new();
        for &level in arch.levels().iter().rev().filter(|level| arch.runs(top, **level)) {
            // Of two that need the same, the one that the user gave for the higher level is meant.
            let at_level = checked.iter().filter(|entry| entry.0 == level).map(|entry| entry.1);
            let Some(donation) = at_level.max_by_key(|donation| level_code(donation.level)) else {
                continue;
            };
            if arch.runs(assumed, level) {
                return Ok((guarded, Some(donation)));
            }
            guarded.push((level, donation));
        }
        if host.fallback.is_none() {
            let floor = host.levels.floor;
            let problem = format!(
                "is for {}, and the symbol has no fallback for a CPU of {floor}; add a donor for that with --with",
                first.level
            );
            return Err(first.refusal(ErrorKind::Donor, name, &problem));
        }
        Ok((guarded, None))
    }
}
