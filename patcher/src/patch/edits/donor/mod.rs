//! The user's own sequences: the functions of donor objects.

mod cutter;
mod movable;
mod transplant;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub(crate) use transplant::{Host, Transplant};

use crate::file::input::Input;
use crate::format::contents::Located;
use crate::format::{Binary, Function, Kind, Unit, contents};
use crate::model::cpu::{Arch, Cpu};
use crate::model::error::{Error, Refusal, printable};
use crate::model::record::{Convention, LONGEST_NAME};
use cutter::Cutter;
use movable::Movable;

/// A donor as the user named it.
#[derive(Clone, Debug)]
pub(crate) struct DonorFile {
    pub path: PathBuf,
    /// The level that a CPU needs to run the donor's code. `None` means the floor.
    pub level: Option<Cpu>,
}

/// The global functions of all donors, by name. A name may come once for each target and level.
#[derive(Default)]
pub(crate) struct Donors(BTreeMap<String, Vec<Donation>>);

/// One global function of one donor.
struct Donation {
    donor: String,
    target: (Arch, Convention),
    level: Cpu,
    /// Whether the user named no level, so that the function runs on every CPU that the file does.
    is_for_every_cpu: bool,
    /// The function's code, or the reason why it cannot be moved. The reason becomes an error only
    /// if a stub uses the function.
    code: Result<Movable, String>,
}

impl Donors {
    pub(crate) fn load(files: &[DonorFile]) -> Result<Self, Error> {
        let mut donors = Self::default();
        for file in files {
            donors.add_file(file).map_err(|refusal| refusal.in_file(&file.path))?;
        }
        Ok(donors)
    }

    fn add_file(&mut self, DonorFile { path, level }: &DonorFile) -> Result<(), Refusal> {
        let input = Input::open(path)?;
        let donor = printable(path.file_name().unwrap_or_default().as_encoded_bytes());
        let mut count = 0;
        for located in contents::open(&input.bytes, &|_| false)?.binaries {
            count += self
                .add_object(&located, &donor, *level)
                .map_err(|refusal| located.blame(refusal))?;
        }
        if count == 0 {
            return Err(Refusal::unsupported(
                "it has no global function in machine code, so it donates nothing",
            ));
        }
        Ok(())
    }

    /// Adds the object's global functions, and returns how many there are.
    fn add_object(
        &mut self,
        object: &Located<'_>,
        donor: &str,
        level: Option<Cpu>,
    ) -> Result<usize, Refusal> {
        let Unit { arch, convention, kind, ref code, .. } = object.unit;
        if kind != Kind::Object {
            return Err(Refusal::unsupported("it is linked, and a donor must be an object file"));
        }
        let (is_for_every_cpu, level) = (level.is_none(), arch.level_for(level)?);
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

        let (mut cutter, mut count) = (Cutter::new(object, &functions)?, 0);
        for section in code {
            let from =
                |offset: usize| functions.partition_point(|function| function.range.start < offset);
            let inside = &functions[from(section.offset)..from(section.range().end)];
            for function in inside.iter().filter(|function| function.is_global) {
                let Ok(name) = str::from_utf8(function.name) else { continue };
                let code = if function.range.is_empty() {
                    Err("has the size 0; end it with a `.size` directive".into())
                } else if name.len() > LONGEST_NAME {
                    Err("has a name of over 255 bytes".into())
                } else {
                    cutter.function(function.range.clone())
                };
                let known = self.0.entry(name.into()).or_default();
                if let Some(other) = known
                    .iter()
                    .find(|other| (other.target, other.level) == ((arch, convention), level))
                {
                    return Err(Refusal::unsupported(format!(
                        "{} is also in {}",
                        printable(function.name),
                        other.donor
                    )));
                }
                known.push(Donation {
                    donor: donor.into(),
                    target: (arch, convention),
                    level,
                    is_for_every_cpu,
                    code,
                });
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

    /// Returns the donated names that functions of `binary` also have. The flag is true if the
    /// whole symbol matches, and false if only part of a mangled Rust or C++ name does.
    pub(crate) fn namesakes_in(&self, binary: &Binary<'_>) -> Vec<(String, bool)> {
        if self.0.is_empty() {
            return Vec::new();
        }
        let forms: Vec<_> =
            self.names().map(|name| (name, format!("{}{name}", name.len()))).collect();
        let mut found = Vec::new();
        for function in binary.functions() {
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
}
