//! The undo record of the libc edit, and the file that it gives back. docs/site-record.md has the
//! format.

use std::ops::Range;

use object::read::elf::{FileHeader, SectionHeader};

use super::file::{Elf, Header, LE};
use crate::model::error::Refusal;
use crate::model::hash::checksum;

pub(super) const SECTION: &str = ".rawbuf.undo";

const VERSION: u64 = 2;

/// A file as it was before the libc edit.
pub(crate) struct Original {
    pub bytes: Vec<u8>,
    /// The ranges that the edit overwrote.
    pub edited: Vec<Range<usize>>,
    /// Whether the rooms have their old bytes too. Version 1 did not keep them.
    pub has_old_rooms: bool,
}

/// Returns a record of the file header and of `ranges`, for an image that moves up by `shift`.
pub(super) fn record(
    elf: &Elf<'_>,
    shift: u64,
    ranges: impl Iterator<Item = Range<usize>>,
) -> Result<Vec<u8>, Refusal> {
    let appended = elf.appended();
    let fields = [VERSION, appended.end as u64, checksum(elf.bytes), shift, appended.start as u64];
    let mut record = fields.map(u64::to_le_bytes).concat();
    for range in std::iter::once(0..size_of::<Header>()).chain(ranges) {
        record
            .extend([range.start, range.len()].map(|value| (value as u64).to_le_bytes()).concat());
        let old = elf.bytes.get(range);
        record.extend(old.ok_or_else(|| Refusal::malformed("an edit lies outside the file"))?);
    }
    Ok(record)
}

fn take(record: &mut &[u8]) -> Option<usize> {
    let (field, rest) = record.split_first_chunk()?;
    *record = rest;
    u64::from_le_bytes(*field).try_into().ok()
}

/// Writes the record's entries into `bytes`, and returns their ranges.
fn put_back(mut entries: &[u8], bytes: &mut [u8]) -> Option<Vec<Range<usize>>> {
    let mut edited = Vec::new();
    while !entries.is_empty() {
        let (start, len) = (take(&mut entries)?, take(&mut entries)?);
        let range = start..start.checked_add(len)?;
        bytes.get_mut(range.clone())?.copy_from_slice(entries.split_off(..len)?);
        edited.push(range);
    }
    Some(edited)
}

impl Elf<'_> {
    /// Undoes the libc edit, or says why that cannot be done.
    pub(crate) fn original(&self) -> Result<Original, Refusal> {
        let Some(section) = self.section_named(SECTION) else {
            return Err(Refusal::unsupported(format!(
                "its undo record, the section {SECTION}, was removed, as strip may do"
            )));
        };
        let mut record = section.data(LE, self.bytes)?;
        let original = match take(&mut record) {
            Some(1) => self.undo_version_1(record),
            Some(2) => self.undo_version_2(record),
            Some(version) => {
                return Err(Refusal::new(
                    crate::ErrorKind::NewerRecord,
                    format!(
                        "its undo record has format version {version}, and this patcher reads 1 to {VERSION}; update rawbuf"
                    ),
                ));
            }
            None => None,
        };
        original.ok_or_else(|| {
            Refusal::unsupported(
                "it has changed since it was patched, as by strip, objcopy, patchelf or appended data, so the original bytes are gone",
            )
        })
    }

    fn undo_version_2(&self, mut record: &[u8]) -> Option<Original> {
        let [len, sum, shift, end] = [(); 4].map(|()| take(&mut record));
        let (len, shift, end) = (len?, shift?, end?);
        let appended = self.bytes.get(end..len)?;
        // Whatever was appended after the patch would be lost.
        if self.bytes[self.appended()] != *appended {
            return None;
        }
        let mut bytes = [self.bytes.get(shift..)?.get(..end)?, appended].concat();
        let edited = put_back(record, &mut bytes)?;
        (checksum(&bytes) == sum? as u64).then_some(Original { bytes, edited, has_old_rooms: true })
    }

    /// Version 1 has no checksum. Its old section table is still in the file, though, and a tool
    /// that rewrites the file drops it.
    fn undo_version_1(&self, record: &[u8]) -> Option<Original> {
        let mut bytes = self.bytes.to_vec();
        let edited = put_back(record, &mut bytes)?;
        let old = Elf::parse(&bytes).ok()?;
        let is_kept = |(old, new): (&super::file::Section, &super::file::Section)| {
            (old.sh_name, old.sh_type, old.sh_addr) == (new.sh_name, new.sh_type, new.sh_addr)
        };
        let end = old.appended().start;
        let added = self.section_named(super::file::CODE_SECTION)?.sh_offset(LE);
        if old.sections.is_empty()
            || old.has_added_segment()
            || old.header.e_shoff(LE) >= added
            || added != (end as u64).next_multiple_of(self.machine.page)
            || !old.sections.iter().zip(self.sections.iter()).all(is_kept)
        {
            return None;
        }
        // Version 1 padded the file's growth to a multiple of eight.
        let appended = self.appended();
        let padding = end.wrapping_sub(appended.start) % 8;
        bytes.truncate(end);
        bytes.extend(self.bytes.get(appended.start + padding..)?);
        Some(Original { bytes, edited, has_old_rooms: false })
    }
}
