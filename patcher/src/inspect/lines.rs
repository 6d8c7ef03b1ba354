//! Source lines, from the DWARF in the file itself.

use std::rc::Rc;

use addr2line::{Context, FrameIter};
use gimli::{Dwarf, EndianRcSlice, LittleEndian};

use crate::decode::names::demangle;
use crate::decode::placement::Placement;
use crate::format::Kind;
use crate::format::contents::Located;
use crate::format::tables::Stores;
use crate::model::error::printable;

/// A compressed section may claim any size, so both its size and its compression ratio are limited.
const LARGEST_SECTION: u64 = 2 << 30;

const MOST_COMPRESSION: u64 = 200;

pub(crate) struct Lines {
    context: Context<EndianRcSlice<LittleEndian>>,
    /// The file offset of each section, in order, and the address that the DWARF has for it.
    addresses: Vec<(u64, u64)>,
}

/// A debug section, with an object's relocations applied.
fn load<'a>(located: &Located<'a>, placement: &Placement<'a>, name: &str) -> Option<Rc<[u8]>> {
    let tables = located.binary.tables();
    let (position, stored) = tables.debug_section(name)?;
    if stored.uncompressed_size > LARGEST_SECTION.min(MOST_COMPRESSION * stored.data.len() as u64) {
        return None;
    }
    let mut bytes = stored.decompress().ok()?.into_owned();
    if located.unit.kind != Kind::Object {
        return Some(bytes.into());
    }
    for relocation in tables.relocation_entries(&|section| section == position).ok()? {
        if matches!(relocation.stores, Stores::Address | Stores::SectionOffset) {
            let field = bytes.get_mut(relocation.offset as usize..)?.get_mut(..relocation.width)?;
            let symbol = placement.place(relocation.symbol);
            let address = if symbol.section.is_some() { symbol.address } else { 0 };
            let value = address.wrapping_add_signed(relocation.addend(field)).to_le_bytes();
            field.copy_from_slice(&value[..field.len()]);
        }
    }
    Some(bytes.into())
}

impl Lines {
    /// Reads the debug data, or returns `None` if the file has none that is usable.
    pub(crate) fn of(located: &Located<'_>) -> Option<Self> {
        located.binary.tables().debug_section(".debug_info")?;
        let placement = Placement::of(located);
        let section = |id: gimli::SectionId| {
            Ok::<_, ()>(EndianRcSlice::new(
                load(located, &placement, id.name()).unwrap_or_default(),
                LittleEndian,
            ))
        };
        let context = Context::from_dwarf(Dwarf::load(section).ok()?).ok()?;
        let stored = placement
            .sections
            .iter()
            .filter(|section| section.bytes.is_some_and(|bytes| !bytes.is_empty()));
        let mut addresses: Vec<_> =
            stored.map(|section| (section.offset as u64, section.address)).collect();
        addresses.sort_unstable();
        Some(Self { context, addresses })
    }

    /// Returns the inlined calls that lead to the code at a file offset, the innermost first.
    fn frames(&self, offset: usize) -> Option<FrameIter<'_, EndianRcSlice<LittleEndian>>> {
        let (start, address) = self.addresses
            [..self.addresses.partition_point(|section| section.0 <= offset as u64)]
            .last()?;
        self.context.find_frames(address.wrapping_add(offset as u64 - start)).skip_all_loads().ok()
    }

    /// Returns the innermost line that the code at a file offset has in the file whose path ends in `file`.
    pub(crate) fn line_in(&self, file: &str, offset: usize) -> Option<u32> {
        let mut frames = self.frames(offset)?;
        let mut locations =
            std::iter::from_fn(|| frames.next().ok()?).filter_map(|frame| frame.location);
        locations.find(|location| location.file.is_some_and(|path| path.ends_with(file)))?.line
    }

    /// `file:line` of the code at a file offset: the user's line, where rawbuf was inlined into it.
    pub(crate) fn at(&self, offset: usize) -> Option<String> {
        let mut frames = self.frames(offset)?;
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
