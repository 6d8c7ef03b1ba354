//! Opens a file's containers: a universal file holds slices, and an archive members. Nothing nests
//! deeper than an archive in a slice, since no linker looks further.

use std::collections::BTreeSet;

use super::archive::Member;
use super::binary::Binary;
use super::identify::Container;
use super::unit::{Unit, foreign};
use super::universal::Slice;
use super::{archive, identify, universal};
use crate::model::error::{ErrorKind, Refusal, printable};
use crate::model::report::Note;

pub(crate) const PATCH_THE_IMAGE: &str = "patch the linked image";

pub(crate) struct Contents<'a> {
    /// Describes the file, such as `ELF x86-64 executable`.
    pub format: String,
    /// Empty unless the file is universal.
    pub slices: Vec<Slice<'a>>,
    pub binaries: Vec<Located<'a>>,
    /// The parts that were skipped, each with the reason.
    pub left: Vec<Note>,
    /// The members that have no machine code yet.
    pub bitcode: Vec<Note>,
}

/// An object or linked image, and where it lies.
pub(crate) struct Located<'a> {
    pub slice: Option<usize>,
    /// The archive member. Its offsets count from the start of the slice, if there is one.
    pub member: Option<Member<'a>>,
    /// The names of the slice and the member, for messages.
    pub name: Option<String>,
    /// The offset of `bytes` in the whole file.
    pub start: usize,
    pub bytes: &'a [u8],
    pub binary: Binary<'a>,
    pub unit: Unit<'a>,
}

impl Located<'_> {
    /// Names the slice, the member and `symbol` for a message, as far as they exist.
    pub(crate) fn place(&self, symbol: Option<&[u8]>) -> Option<String> {
        join(self.name.clone(), symbol.map(printable))
    }

    /// Prefixes `refusal` with the names of the slice and the member.
    pub(crate) fn blame(&self, refusal: Refusal) -> Refusal {
        blame(&self.name, refusal)
    }

    fn describe(&self) -> String {
        format!("{} {} {}", self.unit.format, self.unit.arch.name(), self.unit.kind.name())
    }
}

fn join(outer: Option<String>, inner: Option<String>) -> Option<String> {
    match (outer, inner) {
        (Some(outer), Some(inner)) => Some(format!("{outer}: {inner}")),
        (outer, inner) => outer.or(inner),
    }
}

fn blame(name: &Option<String>, refusal: Refusal) -> Refusal {
    match name {
        Some(name) => refusal.at(name),
        None => refusal,
    }
}

/// Finds every object and linked image in a file. `wanted` picks the global symbols that each unit
/// lists.
pub(crate) fn open<'a>(
    bytes: &'a [u8],
    wanted: &dyn Fn(&[u8]) -> bool,
) -> Result<Contents<'a>, Refusal> {
    let mut contents = Contents {
        format: "archive".into(),
        slices: Vec::new(),
        binaries: Vec::new(),
        left: Vec::new(),
        bitcode: Vec::new(),
    };
    match identify(bytes) {
        Container::Archive => contents.add_archive(None, bytes, wanted)?,
        Container::Binary(_) => {
            contents.add(None, None, bytes, wanted)?;
            contents.format = contents.binaries[0].describe();
        }
        Container::Universal => {
            contents.slices = universal::slices(bytes)?;
            for index in 0..contents.slices.len() {
                let bytes = contents.slices[index].bytes;
                match identify(bytes) {
                    Container::Archive => contents.add_archive(Some(index), bytes, wanted)?,
                    _ => contents.add(Some(index), None, bytes, wanted)?,
                }
            }
            let archs: BTreeSet<_> =
                contents.binaries.iter().map(|located| located.unit.arch.name()).collect();
            contents.format = format!("universal file ({})", Vec::from_iter(archs).join(", "));
        }
        Container::Bitcode(what) => {
            return Err(Refusal::unsupported(format!(
                "it is {what}, with no machine code yet; {PATCH_THE_IMAGE}"
            )));
        }
        Container::Foreign(what) | Container::Other(what) => return Err(foreign(what)),
    }
    Ok(contents)
}

impl<'a> Contents<'a> {
    fn slice_name(&self, slice: Option<usize>) -> Option<String> {
        slice.map(|index| self.slices[index].name.clone())
    }

    fn add_archive(
        &mut self,
        slice: Option<usize>,
        bytes: &'a [u8],
        wanted: &dyn Fn(&[u8]) -> bool,
    ) -> Result<(), Refusal> {
        for member in
            archive::members(bytes).map_err(|refusal| blame(&self.slice_name(slice), refusal))?
        {
            let bytes = member.bytes;
            self.add(slice, Some(member), bytes, wanted)?;
        }
        Ok(())
    }

    fn add(
        &mut self,
        slice: Option<usize>,
        member: Option<Member<'a>>,
        bytes: &'a [u8],
        wanted: &dyn Fn(&[u8]) -> bool,
    ) -> Result<(), Refusal> {
        let name = join(self.slice_name(slice), member.as_ref().map(|member| member.name.clone()));
        let reason = match identify(bytes) {
            Container::Binary(format) => {
                match Binary::parse(format, bytes)
                    .and_then(|binary| Ok((binary.unit(wanted)?, binary)))
                {
                    Ok((unit, binary)) => {
                        let start = slice.map_or(0, |index| self.slices[index].start)
                            + member.as_ref().map_or(0, |member| member.start);
                        self.binaries.push(Located {
                            slice,
                            member,
                            name,
                            start,
                            bytes,
                            binary,
                            unit,
                        });
                        return Ok(());
                    }
                    // Code for another machine is no reason to leave its neighbours unpatched.
                    Err(refusal) if refusal.kind() == ErrorKind::Unsupported && name.is_some() => {
                        refusal.to_string()
                    }
                    Err(refusal) => return Err(blame(&name, refusal)),
                }
            }
            Container::Bitcode(what) => {
                let reason =
                    format!("it is {what}, so any stubs in it stay unpatched; {PATCH_THE_IMAGE}");
                self.bitcode.push(Note::new(name, reason));
                return Ok(());
            }
            Container::Archive | Container::Universal => {
                "it is a container inside another, which no linker opens".into()
            }
            Container::Foreign(what) => format!("it is {what}"),
            Container::Other(_) => return Ok(()),
        };
        self.left.push(Note::new(name, reason));
        Ok(())
    }
}
