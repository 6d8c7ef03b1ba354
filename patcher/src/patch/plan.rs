//! Phase two: chooses the code for every stub.

use std::collections::HashSet;

use super::edits::donor::Donors;
use super::find::Found;
use super::part::Part;
use super::planner::{PartPlan, Planner, Sequences};
use crate::format::Binary;
use crate::model::cpu::{Arch, Cpu, Levels};
use crate::model::error::{ErrorKind, Refusal, printable};
use crate::model::report::{Note, Report};

/// The most donors' functions without a stub that are listed one by one.
pub(super) const MOST_UNUSED: usize = 20;

pub(crate) struct Plan<'f, 'a> {
    pub parts: Vec<PartPlan<'f, 'a>>,
    pub report: Report,
    /// Whether any stub or symbol has the name of a donor's function.
    pub has_found_a_donor: bool,
}

/// The levels that the user's settings mean for one part of a file.
pub(crate) fn levels_for(
    found: &Found<'_>,
    part: &Part<'_>,
    cpu: Option<Cpu>,
    is_exact: bool,
) -> Result<Levels, Refusal> {
    let arch = part.unit.arch;
    let floor = arch.level_among(&found.archs, cpu)?;
    let highest = match (arch, &part.binary) {
        // macOS hides AVX-512 until a thread has used it, and some releases corrupt mask registers.
        (Arch::X86_64, Binary::MachO(_)) => Cpu::X86_64V3,
        _ => arch.levels()[arch.levels().len() - 1],
    };
    Ok(Levels { floor, ceiling: (!is_exact).then(|| arch.higher(floor, highest)) })
}

pub(crate) fn plan<'f, 'a>(
    found: &'f Found<'a>,
    cpu: Option<Cpu>,
    is_exact: bool,
    donors: &Donors,
) -> Result<Plan<'f, 'a>, Refusal> {
    let mut planner = Planner {
        donors,
        used: HashSet::new(),
        sequences: Sequences::default(),
        report: found.report(),
    };
    let mut parts = Vec::new();
    for part in &found.parts {
        let levels = levels_for(found, part, cpu, is_exact)?;
        let (rooms, bodies, calls, kernels) = Default::default();
        let mut planned = PartPlan { part, levels, rooms, bodies, calls, kernels, guard: None };
        planner.report.stubs.reserve(part.rooms.len());
        for room in &part.rooms {
            planner.fill_room(&mut planned, room)?;
        }
        for undefined in &part.undefined {
            planner.define(&mut planned, undefined)?;
        }
        planner.add_kernels(&mut planned)?;
        parts.push(planned);
    }
    let mut unused = Vec::new();
    for name in donors.names().filter(|name| !planner.used.contains(*name)) {
        let place = printable(name.as_bytes());
        let has_namesake = |is_exact| found.namesakes.contains(&(name.into(), is_exact));
        // A mangled name may match by chance, so such a match is an error only if no donor's
        // function was used at all.
        if has_namesake(true) || has_namesake(false) && planner.used.is_empty() {
            let cause = "it is an ordinary function, whose callers may have inlined it or rely on the registers that it \
                         really uses; declare it with rawbuf::stub! or RAWBUF_STUB, or leave it undefined";
            return Err(Refusal::new(ErrorKind::Donor, cause).at(place));
        }
        unused.push(Note::new(
            Some(place),
            "a donor has it, and no stub or undefined symbol has its name",
        ));
    }
    // A static library may hold all of a language's own functions.
    if unused.len() > MOST_UNUSED {
        let reason = format!(
            "the donors have {} more functions, whose names no stub or undefined symbol has",
            unused.len()
        );
        unused = vec![Note::new(None, reason)];
    }
    planner.report.left.extend(unused);
    Ok(Plan { parts, report: planner.report, has_found_a_donor: !planner.used.is_empty() })
}
