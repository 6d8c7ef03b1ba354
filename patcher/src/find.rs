//! Phase one: every stub in a file.

use std::collections::{BTreeSet, HashSet};

use crate::arch;
use crate::cpu::Arch;
use crate::error::{ErrorKind, Refusal, printable};
use crate::format::archive::{self, Member};
use crate::format::elf::Elf;
use crate::format::{Code, Container, Kind, Relocation, Symbol, Unit, identify};
use crate::libc::Routine;
use crate::libc::routes::{self, Route, Via};
use crate::record::{Class, Record, Shape};
use crate::report::{Edit, Note, References, Report, State, Stub};

/// Starts the name of the symbol at the end of an added section.
pub(crate) const END_PREFIX: &str = "rawbuf_end_";
const PATCH_THE_IMAGE: &str = "patch the linked image";

pub(crate) struct Found<'a> {
    pub bytes: &'a [u8],
    libc: bool,
    pub format: String,
    /// The units that have stubs.
    pub parts: Vec<Part<'a>>,
    pub left: Vec<Note>,
    pub warnings: Vec<Note>,
}

pub(crate) struct Part<'a> {
    pub member: Option<Member<'a>>,
    pub bytes: &'a [u8],
    pub elf: Elf<'a>,
    pub arch: Arch,
    pub kind: Kind,
    pub rooms: Vec<Room<'a>>,
    pub undefined: Vec<Undefined<'a>>,
    /// Symbols that an earlier patch defined, with the stub's own name.
    pub defined: Vec<(usize, &'a str)>,
    /// How a linked file reaches libc's routines.
    pub routes: Vec<Route>,
}

/// A site or body.
pub(crate) struct Room<'a> {
    pub record: Record,
    pub offset: usize,
    address: u64,
    section: Option<&'a [u8]>,
    function: Option<&'a [u8]>,
    is_comdat: bool,
}

/// A stub symbol without a body.
pub(crate) struct Undefined<'a> {
    pub symbol: usize,
    pub name: &'a str,
    pub shape: Shape,
    pub routine: Option<Routine>,
    pub relocations: Vec<Relocation>,
}

pub(crate) fn find(bytes: &[u8], libc: bool) -> Result<Found<'_>, Refusal> {
    let mut found = Found {
        bytes,
        libc,
        format: String::new(),
        parts: Vec::new(),
        left: Vec::new(),
        warnings: Vec::new(),
    };
    match identify(bytes) {
        Container::Elf => {
            let elf = Elf::parse(bytes)?;
            let unit = elf.unit()?;
            found.format = format!("ELF {} {}", unit.arch.name(), unit.kind.name());
            found.add(None, elf, unit, &HashSet::new())?;
        }
        Container::Archive => {
            found.format = "archive".into();
            found.add_members(archive::members(bytes)?)?;
        }
        Container::Bitcode => {
            return Err(Refusal::unsupported(format!(
                "it is LLVM bitcode, with no machine code yet; {PATCH_THE_IMAGE}"
            )));
        }
        Container::Foreign(what) | Container::Other(what) => {
            return Err(Refusal::unsupported(format!(
                "it is {what}; rawbuf patches ELF files and archives of them"
            )));
        }
    }
    Ok(found)
}

impl<'a> Found<'a> {
    fn add_members(&mut self, members: Vec<Member<'a>>) -> Result<(), Refusal> {
        let mut units = Vec::new();
        for member in members {
            let place = Some(member.name.clone());
            match identify(member.bytes) {
                Container::Elf => {
                    let read = Elf::parse(member.bytes).and_then(|elf| Ok((elf.unit()?, elf)));
                    let (unit, elf) = read.map_err(|refusal| refusal.at(&member.name))?;
                    units.push((member, elf, unit));
                }
                Container::Bitcode => self.warnings.push(Note::new(
                    place,
                    format!(
                        "it is LLVM bitcode, so any stubs in it stay unpatched; {PATCH_THE_IMAGE}"
                    ),
                )),
                Container::Archive => {
                    self.left.push(Note::new(place, "it is an archive, which no linker opens"))
                }
                Container::Foreign(what) => {
                    self.left.push(Note::new(place, format!("it is {what}")))
                }
                Container::Other(_) => {}
            }
        }
        let symbols = units.iter().flat_map(|(_, _, unit)| &unit.symbols);
        let own_functions =
            symbols.filter(|symbol| symbol.is_defined).map(|symbol| symbol.name).collect();
        for (member, elf, unit) in units {
            let name = member.name.clone();
            self.add(Some(member), elf, unit, &own_functions)
                .map_err(|refusal| refusal.at(name))?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        member: Option<Member<'a>>,
        elf: Elf<'a>,
        unit: Unit<'a>,
        own_functions: &HashSet<&str>,
    ) -> Result<(), Refusal> {
        let bytes = member.as_ref().map_or(self.bytes, |member| member.bytes);
        let mut rooms = Vec::new();
        for code in &unit.code {
            scan(unit.arch, code, &mut rooms)?;
        }
        name_functions(&elf, &mut rooms);
        let (undefined, defined) = (Vec::new(), Vec::new());
        let mut part = Part {
            member,
            bytes,
            elf,
            arch: unit.arch,
            kind: unit.kind,
            rooms,
            undefined,
            defined,
            routes: Vec::new(),
        };
        if self.libc {
            routes::refuse_sanitizers(&part.elf)?;
            if unit.kind != Kind::Object && !part.elf.has_added_segment() {
                part.routes = routes::find(&part.elf, &unit)?;
            }
        }
        let is_wanted = |symbol: &&Symbol<'_>| {
            symbol.name.starts_with("rawbuf_")
                || self.libc && unit.kind == Kind::Object && !symbol.is_defined
        };
        for symbol in unit.symbols.iter().filter(is_wanted) {
            if let Some(reason) = part.add_symbol(symbol, own_functions) {
                self.left.push(Note::new(part.place(Some(symbol.name.as_bytes())), reason));
            }
        }
        part.add_relocations()?;

        let has_stubs =
            !(part.rooms.is_empty() && part.undefined.is_empty() && part.routes.is_empty());
        if unit.has_bitcode && (has_stubs || unit.code.is_empty()) {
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
        if has_stubs {
            self.parts.push(part);
        }
        Ok(())
    }

    /// A report that has the notes and no stubs yet.
    pub(crate) fn report(&self) -> Report {
        Report {
            format: self.format.clone(),
            stubs: Vec::new(),
            left: self.left.clone(),
            warnings: self.warnings.clone(),
            failures: Vec::new(),
            changed: false,
        }
    }

    pub(crate) fn require_stubs(&self) -> Result<(), Refusal> {
        if !self.parts.is_empty() {
            return Ok(());
        }
        let cause = match self.warnings.first().or(self.left.first()) {
            Some(note) => format!("no stubs found ({note})"),
            None if self.libc => "no stubs found, and no calls to memcpy, memmove or memset".into(),
            None => "no stubs found; build with rawbuf's feature `stubs`, or use rawbuf.h".into(),
        };
        Err(Refusal::new(ErrorKind::NoStubs, cause))
    }
}

fn scan<'a>(arch: Arch, code: &Code<'a>, rooms: &mut Vec<Room<'a>>) -> Result<(), Refusal> {
    let mut free_from = 0;
    for (at, words) in arch::candidates(arch, code.bytes) {
        let Some(record) = Record::parse(words) else { continue };
        let place = || format!("offset {:#x}", code.offset + at);
        let record = record.map_err(|refusal| refusal.at(place()))?;
        let start = at.checked_sub(record.room.into()).filter(|start| *start >= free_from);
        let start = start.ok_or_else(|| {
            Refusal::malformed("a stub's room overlaps what precedes it").at(place())
        })?;
        if record.level.is_some_and(|level| !arch.levels().contains(&level)) {
            return Err(
                Refusal::malformed("a stub records a level of another architecture").at(place())
            );
        }
        free_from = at + arch::record_len(arch);
        rooms.push(Room {
            record,
            offset: code.offset + start,
            address: code.address.wrapping_add(start as u64),
            section: code.name,
            function: None,
            is_comdat: code.is_comdat,
        });
    }
    Ok(())
}

/// One pass over the symbols, so that no table of them is built. `rooms` are in file order.
fn name_functions<'a>(elf: &Elf<'a>, rooms: &mut [Room<'a>]) {
    if rooms.is_empty() {
        return;
    }
    for function in elf.functions() {
        let first = rooms.partition_point(|room| room.offset < function.range.start);
        let inside = rooms[first..]
            .iter_mut()
            .take_while(|room| room.offset < function.range.end && room.function.is_none());
        inside.for_each(|room| room.function = Some(function.name));
    }
}

impl<'a> Part<'a> {
    /// Takes `symbol` as a stub, or says why a name that looks like one is left alone.
    fn add_symbol(
        &mut self,
        symbol: &Symbol<'a>,
        own_functions: &HashSet<&str>,
    ) -> Option<&'static str> {
        if symbol.is_defined
            && let Some((stub, level)) = symbol.name.split_once('.')
            && (Shape::of_symbol(stub).is_some()
                || Routine::is_added(stub)
                || stub.starts_with(END_PREFIX))
            && self.arch.levels().iter().any(|known| known.name() == level)
        {
            self.defined.push((symbol.index, stub));
            return None;
        }
        let routine = Routine::named(symbol.name.as_bytes());
        let Some(shape) = routine.map(Routine::shape).or(Shape::of_symbol(symbol.name)) else {
            let digits = symbol.name.strip_prefix("rawbuf_copy_").filter(|_| !symbol.is_defined)?;
            return digits
                .bytes()
                .all(|byte| byte.is_ascii_digit())
                .then_some("the size in a stub's name is 1 to 4096, with no leading zero");
        };
        if symbol.is_defined {
            return Some("it is an ordinary function, not a stub");
        }
        if !own_functions.contains(symbol.name) {
            self.undefined.push(Undefined {
                symbol: symbol.index,
                name: symbol.name,
                shape,
                routine,
                relocations: Vec::new(),
            });
        }
        None
    }

    fn add_relocations(&mut self) -> Result<(), Refusal> {
        if self.undefined.is_empty() || self.kind != Kind::Object {
            return Ok(());
        }
        let position = |undefined: &[Undefined<'_>], symbol| {
            undefined.binary_search_by_key(&symbol, |entry| entry.symbol)
        };
        for relocation in
            self.elf.relocations(|symbol| position(&self.undefined, symbol).is_ok())?
        {
            if let Ok(index) = position(&self.undefined, relocation.symbol) {
                self.undefined[index].relocations.push(relocation);
            }
        }
        Ok(())
    }

    /// The COMDAT functions that hold a site, or call a body that is patched for this object alone.
    fn comdat_functions(&self) -> BTreeSet<&'a [u8]> {
        let holders = self
            .rooms
            .iter()
            .filter(|room| room.is_comdat)
            .filter_map(|room| room.function.or(room.section));
        let bodies = || self.rooms.iter().filter(|room| room.record.shape.class != Class::Site);
        let has_bodies =
            self.kind == Kind::Object && (!self.undefined.is_empty() || bodies().next().is_some());
        let callers = has_bodies.then(|| {
            let offsets: Vec<usize> = bodies().map(|room| room.offset).collect();
            self.elf.comdat_users(|symbol, section| match section {
                Some(section) => offsets
                    .get(offsets.partition_point(|offset| *offset < section.start))
                    .is_some_and(|offset| section.contains(offset)),
                None => self.undefined.binary_search_by_key(&symbol, |entry| entry.symbol).is_ok(),
            })
        });
        holders
            .chain(
                callers
                    .into_iter()
                    .flatten()
                    .map(|name| name.strip_prefix(b".text.").unwrap_or(name)),
            )
            .collect()
    }

    pub(crate) fn start(&self) -> usize {
        self.member.as_ref().map_or(0, |member| member.start)
    }

    fn member_name(&self) -> Option<String> {
        self.member.as_ref().map(|member| member.name.clone())
    }

    pub(crate) fn place(&self, symbol: Option<&[u8]>) -> Option<String> {
        match (self.member_name(), symbol.map(printable)) {
            (Some(member), Some(symbol)) => Some(format!("{member}: {symbol}")),
            (member, symbol) => member.or(symbol),
        }
    }

    fn stub(&self, shape: Shape, state: State, function: Option<&[u8]>) -> Stub {
        Stub {
            edit: match shape.class {
                Class::Site => Edit::Site,
                Class::Body => Edit::Body,
                Class::Defined => Edit::Define,
            },
            operation: shape.operation,
            size: shape.size.map(usize::from),
            state,
            level: None,
            sequence: None,
            room: 0,
            member: self.member_name(),
            function: function.map(printable),
            section: None,
            address: None,
            offset: None,
            references: None,
        }
    }

    /// Describes a room as if it were unpatched.
    pub(crate) fn describe_room(&self, room: &Room<'_>) -> Stub {
        Stub {
            room: room.record.room.into(),
            section: room.section.map(printable),
            address: Some(room.address),
            offset: Some((self.start() + room.offset) as u64),
            ..self.stub(room.record.shape, State::Unpatched, room.function)
        }
    }

    pub(crate) fn describe_undefined(&self, undefined: &Undefined<'_>) -> Stub {
        let mut references = References::default();
        for relocation in &undefined.relocations {
            *match arch::classify(self.arch, self.bytes, relocation) {
                arch::Reference::Call => &mut references.calls,
                arch::Reference::GotCall => &mut references.got_calls,
                arch::Reference::TailJump => &mut references.tail_jumps,
                arch::Reference::AddressLoad => &mut references.address_loads,
                arch::Reference::DataPointer => &mut references.data_pointers,
            } += 1;
        }
        let stub = self.stub(undefined.shape, State::Undefined, Some(undefined.name.as_bytes()));
        Stub {
            edit: if undefined.routine.is_some() { Edit::Libc } else { stub.edit },
            references: (self.kind == Kind::Object).then_some(references),
            ..stub
        }
    }

    /// Describes a routine of a linked file. Its calls are not counted, only where they lead.
    pub(crate) fn describe_routine(&self, routine: Routine) -> (Stub, &'static str) {
        let mut ways =
            self.routes.iter().filter(|route| route.routine == routine).map(|route| route.via);
        let way = match ways.next() {
            Some(Via::Entry { is_plt: false, .. }) => "in place of musl's",
            Some(Via::Resolver { .. }) => "through glibc's IFUNC slots",
            _ => "through the PLT and GOT",
        };
        (
            Stub {
                edit: Edit::Libc,
                ..self.stub(routine.shape(), State::Undefined, Some(routine.name().as_bytes()))
            },
            way,
        )
    }
}
