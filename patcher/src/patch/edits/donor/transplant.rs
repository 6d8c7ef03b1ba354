//! Chooses among the donors of one name, and lays them out for a room.

use super::{Donation, Donors};
use crate::arch;
use crate::model::cpu::{Arch, Levels};
use crate::model::record::{Convention, DISPATCH_ROOM, Operation, Shape};
use crate::support::error::{ErrorKind, Refusal, printable};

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
}

fn target_name((arch, convention): (Arch, Convention)) -> String {
    format!("{}{}", arch.name(), if convention == Convention::Win64 { " on Windows" } else { "" })
}

impl Donation {
    fn refusal(&self, kind: ErrorKind, name: &str, problem: &str) -> Refusal {
        Refusal::new(kind, format!("{} in {} {problem}", printable(name.as_bytes()), self.donor))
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
        let start = if ceiling.is_some() { DISPATCH_ROOM } else { 0 };

        let (mut code, mut words) = (vec![0; start], Vec::new());
        let (mut entries, mut otherwise) = (Vec::new(), host.fallback);
        for (donation, is_guarded) in guarded
            .iter()
            .map(|donation| (*donation, true))
            .chain(unguarded.map(|donation| (donation, false)))
        {
            let refuse = |problem: &str| donation.refusal(ErrorKind::Donor, name, problem);
            let movable = donation.code.as_ref().map_err(|problem| refuse(problem))?;
            if movable.constants_align() as u64 > host.align {
                let (needed, has) = (movable.constants_align(), host.align);
                return Err(refuse(&format!(
                    "has constants aligned to {needed} bytes, and its stub keeps only {has} through linking; patch the linked image"
                )));
            }
            let size = format!("{} bytes from {}", movable.len(), donation.donor);
            if is_guarded {
                entries.push((donation.level, code.len()));
                words.push(format!("{size} on {}", donation.level));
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

        let reserved = if shape.has_guard && is_users { DISPATCH_ROOM } else { start };
        let (needed, available) = (code.len() - start, host.room.saturating_sub(reserved));
        if needed > available {
            let others = if guarded.len() + usize::from(unguarded.is_some()) > 1 {
                " with the other donors"
            } else {
                ""
            };
            let first = guarded.first().copied().or(unguarded).expect("one was chosen");
            return Err(first.refusal(
                ErrorKind::NoRoom,
                name,
                &format!("needs {needed} bytes{others}, and its stub's room has {available}"),
            ));
        }
        if let Some(ceiling) = ceiling {
            let otherwise = otherwise.expect("a room without a fallback has a donor for its floor");
            code[..start].copy_from_slice(&arch::of(arch).dispatcher(
                shape.convention,
                ceiling,
                &entries,
                otherwise,
            ));
        }
        Ok(Some(Transplant { code, description: words.join(", else ") }))
    }

    /// Returns the functions to try behind the guard, best first, and the function that runs
    /// without a test, if there is one.
    fn choose(
        &self,
        name: &str,
        host: &Host,
        has_guard: bool,
    ) -> Result<(Vec<&Donation>, Option<&Donation>), Refusal> {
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
        let assumed =
            if has_guard && host.fallback.is_some() { arch.levels()[0] } else { host.levels.floor };
        let mut guarded = Vec::new();
        for &level in arch.levels().iter().rev().filter(|level| arch.runs(top, **level)) {
            let Some(donation) =
                all.iter().find(|donation| donation.target == target && donation.level == level)
            else {
                continue;
            };
            if arch.runs(assumed, level) {
                return Ok((guarded, Some(donation)));
            }
            guarded.push(donation);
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
