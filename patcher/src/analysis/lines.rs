//! Source lines, from the DWARF in the file itself.

use std::borrow::Cow;
use std::rc::Rc;

use addr2line::Context;
use gimli::{Dwarf, EndianRcSlice, LittleEndian};
use object::{Object, ObjectSection, RelocationKind, RelocationTarget};

use super::image::Layout;
use super::links::addend;
use super::names::demangle;
use crate::contents::Located;
use crate::error::printable;

/// A compressed section may claim any size.
const LARGEST_SECTION: u64 = 2 << 30;
const MOST_COMPRESSION: u64 = 200;

pub(crate) struct Lines {
    context: Context<EndianRcSlice<LittleEndian>>,
    /// The file offset of each section, in order, and the address that the DWARF has for it.
    addresses: Vec<(u64, u64)>,
}

/// A debug section, with an object's relocations applied.
fn load(layout: &Layout<'_>, name: &str) -> Option<Rc<[u8]>> {
    let section = layout.file.section_by_name(name)?;
    let stored = section.compressed_data().ok()?;
    let limit = LARGEST_SECTION.min(MOST_COMPRESSION * stored.data.len() as u64);
    let mut bytes = Cow::into_owned(
        Some(stored).filter(|stored| stored.uncompressed_size <= limit)?.decompress().ok()?,
    );
    for (offset, relocation) in section.relocations().filter(|_| layout.is_object) {
        let (
            RelocationTarget::Symbol(index),
            RelocationKind::Absolute | RelocationKind::SectionOffset,
        ) = (relocation.target(), relocation.kind())
        else {
            continue;
        };
        let field = bytes
            .get_mut(offset as usize..)?
            .get_mut(..usize::from(relocation.size() / 8).min(8))?;
        let symbol = layout.address(&layout.file.symbol_by_index(index).ok()?).unwrap_or(0);
        let value = symbol.wrapping_add_signed(addend(&relocation, field)).to_le_bytes();
        field.copy_from_slice(&value[..field.len()]);
    }
    Some(bytes.into())
}

impl Lines {
    /// `None` if the file has no usable debug data.
    pub(crate) fn of(located: &Located<'_>) -> Option<Self> {
        let layout = Layout::of(located).ok()?;
        layout.file.section_by_name(".debug_info")?;
        let section = |id: gimli::SectionId| {
            Ok::<_, ()>(EndianRcSlice::new(
                load(&layout, id.name()).unwrap_or_default(),
                LittleEndian,
            ))
        };
        let context = Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
        let sections = layout.file.sections().filter(|section| section.size() > 0);
        let mut addresses: Vec<_> = sections
            .filter_map(|section| Some((section.file_range()?.0, layout.start(&section))))
            .collect();
        addresses.sort_unstable();
        Some(Self { context, addresses })
    }

    /// `file:line` of the code at a file offset: the user's line, where rawbuf was inlined into it.
    pub(crate) fn at(&self, offset: usize) -> Option<String> {
        let (start, address) = self.addresses
            [..self.addresses.partition_point(|section| section.0 <= offset as u64)]
            .last()?;
        let mut frames = self
            .context
            .find_frames(address.wrapping_add(offset as u64 - start))
            .skip_all_loads()
            .ok()?;
        let mut outermost = None;
        while let Ok(Some(frame)) = frames.next() {
            let name = frame
                .function
                .as_ref()
                .and_then(|function| function.raw_name().ok())
                .map(|name| demangle(&name));
            let Some((file, line)) =
                frame.location.and_then(|location| Some((location.file?, location.line?)))
            else {
                continue;
            };
            outermost = Some(format!("{}:{line}", printable(file.as_bytes())));
            let is_library = |name: String| {
                ["rawbuf::", "core::"]
                    .iter()
                    .any(|prefix| name.trim_start_matches('<').starts_with(prefix))
            };
            if !file.ends_with("rawbuf.h") && !name.is_some_and(is_library) {
                break;
            }
        }
        outermost
    }
}
