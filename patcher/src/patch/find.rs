//! Phase one: finds every stub in a file.

use std::collections::{BTreeSet, HashSet};

use super::edits::donor::Donors;
use super::edits::libc::routine::Routine;
use super::edits::{libc, room};
use super::part::{Part, Room, starts_a_sanitizer};
use crate::format::contents::{Contents, PATCH_THE_IMAGE};
use crate::format::elf::{CODE_SECTION, Elf};
use crate::format::universal::Slice;
use crate::format::{Kind, Symbol, contents};
use crate::model::cpu::Arch;
use crate::model::error::{ErrorKind, Refusal};
use crate::model::linkage::any_within;
use crate::model::record::Class;
use crate::model::report::{Note, Report};

/// What counts as a stub, besides rawbuf's own.
#[derive(Clone, Copy)]
pub(crate) struct Wanted<'d> {
    pub libc: bool,
    pub donors: &'d Donors,
    /// The same link with its symbols, for the libc edit of a stripped file.
    pub unstripped: Option<&'d [u8]>,
}

/// Finds rawbuf's own stubs, and no others.
pub(crate) fn own_stubs(bytes: &[u8]) -> Result<Found<'_>, Refusal> {
    find(bytes, Wanted { libc: false, donors: &Donors::default(), unstripped: None })
}

pub(crate) struct Found<'a> {
    pub bytes: &'a [u8],
    libc: bool,
    pub format: String,
    pub slices: Vec<Slice<'a>>,
    /// The units that have stubs, in file order.
    pub parts: Vec<Part<'a>>,
    /// Each architecture that the file has code for.
    pub archs: Vec<Arch>,
    /// The names of donors' functions that ordinary functions also have. The flag is true for an
    /// exact match, and false for a match with part of a mangled name.
    pub namesakes: BTreeSet<(String, bool)>,
    pub left: Vec<Note>,
    pub bitcode: Vec<Note>,
    pub warnings: Vec<Note>,
}

pub(crate) fn find<'a>(bytes: &'a [u8], wanted: Wanted<'_>) -> Result<Found<'a>, Refusal> {
    let is_wanted = |name: &[u8]| {
        name.starts_with(b"rawbuf_")
            || wanted.libc && Routine::for_any_libc(name).is_some()
            || wanted.donors.has(name)
            || starts_a_sanitizer(name)
    };
    let Contents { format, slices, binaries, left, bitcode } = contents::open(bytes, &is_wanted)?;
    let mut found = Found {
        bytes,
        libc: wanted.libc,
        format,
        slices,
        parts: Vec::new(),
        archs: Vec::new(),
        namesakes: BTreeSet::new(),
        left,
        bitcode,
        warnings: Vec::new(),
    };
    let own_functions: HashSet<_> = binaries
        .iter()
        .flat_map(|located| {
            let defined = located.unit.symbols.iter().filter(|symbol| symbol.is_defined);
            defined.map(|symbol| (located.slice, symbol.name))
        })
        .collect();
    for routine in Routine::all().filter(|routine| own_functions.contains(&(None, routine.name))) {
        let calls = |symbol: &Symbol<'_>| symbol.name == routine.name && !symbol.is_defined;
        let callers =
            binaries.iter().filter(|located| located.unit.symbols.iter().any(calls)).count();
        let reason = match callers {
            0 => "the file defines it itself, and an ordinary function is not replaced".into(),
            _ => format!(
                "the archive defines it itself, so the {callers} members that call it keep that one; use --libc on the linked program"
            ),
        };
        if wanted.libc {
            found.left.push(Note::new(Some(routine.name.into()), reason));
        }
    }
    for located in binaries {
        if !found.archs.contains(&located.unit.arch) {
            found.archs.push(located.unit.arch);
        }
        let slice = located.slice;
        let (rooms, undefined, defined, routes) = Default::default();
        let symbols = &located.unit.symbols;
        let is_sanitized = symbols.iter().any(|symbol| starts_a_sanitizer(symbol.name.as_bytes()));
        let mut part = Part { located, rooms, undefined, defined, routes, is_sanitized };
        found
            .search(&mut part, wanted, &|name| own_functions.contains(&(slice, name)))
            .map_err(|refusal| part.blame(refusal))?;
        if part.has_stubs() {
            found.parts.push(part);
        }
    }
    Ok(found)
}

impl<'a> Found<'a> {
    fn search(
        &mut self,
        part: &mut Part<'a>,
        wanted: Wanted<'_>,
        is_own: &dyn Fn(&'a str) -> bool,
    ) -> Result<(), Refusal> {
        part.rooms = room::find(part)?;
        if wanted.libc {
            part.routes = libc::find(part, wanted.unstripped, &mut self.left)?;
        }
        self.left.extend(part.add_symbols(wanted.donors, is_own)?);
        self.namesakes.extend(wanted.donors.namesakes_in(&part.binary));

        if part.unit.has_bitcode && (part.has_stubs() || part.unit.code.is_empty()) {
            let reason = format!(
                "it carries bitcode, and a link with LTO compiles that and discards any patch; {PATCH_THE_IMAGE}"
            );
            self.warnings.push(Note::new(part.place(None), reason));
        }
        for function in part.comdat_functions() {
            let reason = format!(
                "it is a COMDAT function, and the linker may keep another object's copy; {PATCH_THE_IMAGE}"
            );
            self.warnings.push(Note::new(part.place(Some(function)), reason));
        }
        Ok(())
    }

    /// A report that has the notes and no stubs yet.
    pub(crate) fn report(&self) -> Report {
        Report {
            format: self.format.clone(),
            stubs: Vec::new(),
            left: self.left.clone(),
            warnings: [&self.bitcode[..], &self.warnings].concat(),
            failures: Vec::new(),
            passed: Vec::new(),
            copies: Vec::new(),
            kernels: Vec::new(),
            changed: false,
        }
    }

    /// Refuses a file whose records may belong to code that no longer runs.
    pub(crate) fn require_live_rooms(&self) -> Result<(), Refusal> {
        for part in &self.parts {
            let is_from_the_link = |room: &Room<'_>| room.section != Some(CODE_SECTION.as_bytes());
            if part.binary.as_elf().is_some_and(Elf::is_bolted)
                && part.rooms.iter().any(is_from_the_link)
            {
                return Err(part.blame(Refusal::unsupported(
                    "BOLT has rewritten it, and the code that runs is a copy without records; patch and verify the program before BOLT",
                )));
            }
        }
        Ok(())
    }

    /// Refuses to add a segment to a file that has data after all that its headers describe, since
    /// nothing says how that data is found. Zeros are only padding.
    pub(crate) fn require_no_appended_data(&self) -> Result<(), Refusal> {
        for part in self.parts.iter().filter(|part| !part.routes.is_empty()) {
            let appended = &part.bytes[part.binary.as_elf().map_or(0..0, Elf::appended)];
            if appended.iter().any(|byte| *byte != 0) {
                return Err(part.blame(Refusal::unsupported(format!(
                    "it has {} bytes of appended data, which may be misread once the file grows; patch it before appending them, or pass --allow-appended-data if they are found by their offset alone, or from the end alone",
                    appended.len()
                ))));
            }
        }
        Ok(())
    }

    pub(crate) fn require_stubs(&self) -> Result<(), Refusal> {
        if !self.parts.is_empty() {
            return Ok(());
        }
        let cause = match self.bitcode.first().or(self.warnings.first()).or(self.left.first()) {
            Some(note) => format!("no stubs found ({note})"),
            None if self.libc => "no stubs found, and no calls to memcpy, memmove or memset".into(),
            None => "no stubs found; build with rawbuf's feature `stubs`, or use rawbuf.h, and with no sanitizer; or accept that with --allow-no-stubs".into(),
        };
        Err(Refusal::new(ErrorKind::NoStubs, cause))
    }
}

impl<'a> Part<'a> {
    fn has_stubs(&self) -> bool {
        // An added segment counts even if its records are lost, so that `verify` sees the damage.
        !(self.rooms.is_empty() && self.undefined.is_empty() && self.routes.is_empty())
            || self.binary.as_elf().is_some_and(|elf| {
                self.unit.kind != Kind::Object
                    && !self.unit.code.is_empty()
                    && elf.has_added_segment()
            })
    }

    /// The COMDAT functions that hold a site, or call a body that is patched for this object alone.
    fn comdat_functions(&self) -> BTreeSet<&'a [u8]> {
        let holders = self.rooms.iter().filter(|room| room.is_comdat);
        let mut functions: BTreeSet<_> =
            holders.filter_map(|room| room.function.or(room.section)).collect();
        let bodies = self.rooms.iter().filter(|room| room.record.shape.class != Class::Site);
        let bodies: Vec<usize> = bodies.map(|room| room.offset).collect();
        if self.unit.kind != Kind::Object || bodies.is_empty() && self.undefined.is_empty() {
            return functions;
        }
        if let Some(elf) = self.binary.as_elf() {
            let sections = elf.comdat_users(|symbol, section| match section {
                Some(section) => any_within(&bodies, &section),
                None => self.undefined.binary_search_by_key(&symbol, |entry| entry.symbol).is_ok(),
            });
            functions.extend(
                sections.into_iter().map(|name| name.strip_prefix(b".text.").unwrap_or(name)),
            );
        } else {
            let relocations = self.undefined.iter().flat_map(|undefined| &undefined.relocations);
            let mut fields: Vec<usize> =
                relocations.filter_map(|relocation| relocation.field).collect();
            fields.sort_unstable();
            let callers = self
                .binary
                .functions()
                .filter(|function| function.is_comdat && any_within(&fields, &function.range));
            functions.extend(callers.map(|function| function.name));
        }
        functions
    }
}
