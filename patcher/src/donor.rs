//! The user's own sequences: the functions of donor objects.

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::rc::Rc;

use crate::arch;
use crate::contents::{self, Located};
use crate::cpu::Arch;
use crate::error::{Error, ErrorKind, Refusal, printable};
use crate::file::Input;
use crate::format::{BODY_ALIGN, Binary, Function, Kind, Unit};
use crate::linkage::any_within;
use crate::record::{Convention, LONGEST_NAME};

/// The global functions of all donors, by name. A name may come once for each kind of target.
#[derive(Default)]
pub(crate) struct Donors(BTreeMap<String, Vec<Donation>>);

struct Donation {
    donor: String,
    target: (Arch, Convention),
    /// Or why it cannot be moved, which matters only if it is used.
    code: Result<Movable, &'static str>,
}

/// Bytes that work wherever their start keeps its remainder modulo `align`.
struct Movable {
    section: Rc<[u8]>,
    range: Range<usize>,
    entry: usize,
    align: usize,
}

/// A function, laid out for one room.
pub(crate) struct Transplant {
    pub code: Vec<u8>,
    pub description: String,
}

fn target_name((arch, convention): (Arch, Convention)) -> String {
    format!("{}{}", arch.name(), if convention == Convention::Win64 { " on Windows" } else { "" })
}

impl Donors {
    pub(crate) fn load(paths: &[PathBuf]) -> Result<Self, Error> {
        let mut donors = Self::default();
        for path in paths {
            donors.add_file(path).map_err(|refusal| refusal.in_file(path))?;
        }
        Ok(donors)
    }

    fn add_file(&mut self, path: &Path) -> Result<(), Refusal> {
        let input = Input::open(path)?;
        let donor = printable(path.file_name().unwrap_or_default().as_encoded_bytes());
        let mut count = 0;
        for located in contents::open(&input.bytes, &|_| false)?.binaries {
            count += self.add_object(&located, &donor).map_err(|refusal| located.blame(refusal))?;
        }
        if count == 0 {
            return Err(Refusal::unsupported(
                "it has no global function in machine code, so it donates nothing",
            ));
        }
        Ok(())
    }

    fn add_object(&mut self, object: &Located<'_>, donor: &str) -> Result<usize, Refusal> {
        let Unit { arch, convention, kind, ref code, .. } = object.unit;
        if kind != Kind::Object {
            return Err(Refusal::unsupported("it is linked, and a donor must be an object file"));
        }
        let mut fields: Vec<_> = object
            .binary
            .relocations(|_| true)?
            .iter()
            .filter_map(|relocation| relocation.field)
            .collect();
        fields.sort_unstable();
        let is_relocated = |range: Range<usize>| any_within(&fields, &range);
        let mut functions: Vec<Function<'_>> = object.binary.functions().collect();
        functions.sort_by_key(|function| function.range.start);
        // Without sizes, a local symbol may be only a label in the function before it.
        if object.binary.as_elf().is_none() {
            functions.dedup_by(|local, before| {
                let continues = !local.is_global
                    && before.is_global
                    && local.range.start <= before.range.end
                    && code
                        .binary_search_by_key(&local.range.start, |section| section.offset)
                        .is_err();
                before.range.end = if continues { local.range.end } else { before.range.end };
                continues
            });
        }

        let mut count = 0;
        for section in code {
            let from =
                |offset: usize| functions.partition_point(|function| function.range.start < offset);
            let inside = &functions[from(section.offset)..from(section.range().end)];
            let entries: Vec<usize> =
                inside.iter().map(|function| function.range.start - section.offset).collect();
            // The start of a function, or code that no function's size covers.
            let is_label =
                |at: usize| match inside[..entries.partition_point(|entry| *entry <= at)].last() {
                    Some(function) if function.range.contains(&(section.offset + at)) => {
                        function.range.start == section.offset + at
                    }
                    _ => true,
                };
            let bytes: Rc<[u8]> = section.bytes.into();
            for (function, &entry) in inside.iter().zip(&entries).filter(|pair| pair.0.is_global) {
                let Ok(name) = str::from_utf8(function.name) else { continue };
                let own = entry..entry.saturating_add(function.range.len()).min(bytes.len());
                // A helper or a constant in the same section comes along.
                let leaves = own.len() <= u16::MAX.into()
                    && arch::of(arch).may_leave(&bytes, own.clone(), &is_label);
                let range = if leaves { 0..bytes.len() } else { own };
                let code = match () {
                    () if function.range.is_empty() => {
                        Err("has the size 0; end it with a `.size` directive")
                    }
                    () if name.len() > LONGEST_NAME => Err("has a name of over 255 bytes"),
                    () if !is_relocated(
                        section.offset + range.start..section.offset + range.end,
                    ) =>
                    {
                        Ok(Movable {
                            section: Rc::clone(&bytes),
                            range,
                            entry,
                            align: (section.align as usize)
                                .clamp(arch.instruction_alignment(), BODY_ALIGN),
                        })
                    }
                    () if is_relocated(function.range.clone()) => Err(
                        "has relocations, which a room cannot hold; let it call no function and use no data outside its section",
                    ),
                    () => Err(
                        "may use other code of its section, which has relocations; give it a section of its own",
                    ),
                };
                let known = self.0.entry(name.into()).or_default();
                if let Some(other) = known.iter().find(|other| other.target == (arch, convention)) {
                    return Err(Refusal::unsupported(format!(
                        "{} is also in {}",
                        printable(function.name),
                        other.donor
                    )));
                }
                known.push(Donation { donor: donor.into(), target: (arch, convention), code });
                count += 1;
            }
        }
        Ok(count)
    }

    pub(crate) fn has(&self, name: &[u8]) -> bool {
        !self.0.is_empty() && str::from_utf8(name).is_ok_and(|name| self.0.contains_key(name))
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &str> {
        self.0.keys().map(String::as_str)
    }

    /// The donated names that functions of `binary` have too, and whether as a whole symbol or only
    /// as the end of a Rust or C++ one.
    pub(crate) fn namesakes_in(&self, binary: &Binary<'_>) -> Vec<(String, bool)> {
        let forms: Vec<_> =
            self.names().map(|name| (name, format!("{}{name}", name.len()))).collect();
        let mut found = Vec::new();
        for function in forms.first().into_iter().flat_map(|_| binary.functions()) {
            let Ok(symbol) = str::from_utf8(function.name) else { continue };
            let without_hash = symbol.rsplit_once("17h").map_or(symbol, |parts| parts.0);
            let ends_in = |mangled: &str| match symbol.split_at_checked(2) {
                Some(("_Z" | "_R", rest)) => {
                    rest.starts_with(mangled) || without_hash.ends_with(mangled)
                }
                _ => false,
            };
            let matches =
                forms.iter().filter(|(name, mangled)| symbol == *name || ends_in(mangled));
            found.extend(matches.map(|(name, _)| (name.to_string(), symbol == *name)));
        }
        found
    }

    /// The function `name`, which a donor must have, for a room at `address` of at most `room` bytes.
    pub(crate) fn transplant(
        &self,
        name: &str,
        target: (Arch, Convention),
        address: u64,
        room: usize,
    ) -> Result<Transplant, Refusal> {
        let candidates = &self.0[name];
        let donation =
            candidates.iter().find(|donation| donation.target == target).unwrap_or(&candidates[0]);
        let refuse = |kind, problem: &str| {
            Refusal::new(
                kind,
                format!("{} in {} {problem}", printable(name.as_bytes()), donation.donor),
            )
        };
        if donation.target != target {
            let (has, wanted) = (target_name(donation.target), target_name(target));
            return Err(refuse(
                ErrorKind::Donor,
                &format!("is for another architecture or convention: {has}, not {wanted}"),
            ));
        }
        let Movable { section, range, entry, align } =
            donation.code.as_ref().map_err(|problem| refuse(ErrorKind::Donor, problem))?;

        let set = arch::of(target.0);
        let jump = |to: usize| set.jump(0, to as u64, false).unwrap_or_default();
        let least = if *entry == range.start { 0 } else { jump(0).len() };
        let start =
            least + (range.start + align - (address as usize).wrapping_add(least) % align) % align;
        let needed = start + range.len();
        if needed > room {
            return Err(refuse(
                ErrorKind::NoRoom,
                &format!("needs {needed} bytes, and its stub's room has {room}"),
            ));
        }
        let mut code = if least == 0 { set.nops(start) } else { jump(start + entry - range.start) };
        code.extend(set.traps(start - code.len()));
        code.extend(&section[range.clone()]);
        Ok(Transplant {
            code,
            description: format!("{} bytes from {}", range.len(), donation.donor),
        })
    }
}
