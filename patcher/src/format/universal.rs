//! Apple's universal files: a Mach-O file or an archive for each architecture.

use object::macho::{self, FatArch32, FatArch64};
use object::read::macho::{FatArch, MachOFatFile};

use super::binary::offset_in;
use super::splice::{Piece, Splices};
use crate::model::error::Refusal;

/// Apple's tools refuse a slice that is aligned to more than 2^15 bytes.
const LARGEST_ALIGNMENT_SHIFT: u32 = 15;

pub(crate) struct Slice<'a> {
    /// The architecture as `lipo` names it, followed by "slice".
    pub name: String,
    pub bytes: &'a [u8],
    pub start: usize,
    align: usize,
    /// The file offset of the slice's `offset` field in the header. Its `size` field follows, and
    /// both are `width` bytes long.
    fields: usize,
    width: usize,
}

/// Returns the slices in file order. Fails if they overlap each other or the header.
pub(crate) fn slices(file: &[u8]) -> Result<Vec<Slice<'_>>, Refusal> {
    let is_wide = file.starts_with(&macho::FAT_MAGIC_64.to_be_bytes());
    let mut slices = if is_wide { read::<FatArch64>(file) } else { read::<FatArch32>(file) }?;
    let mut free_from = slices.last().map_or(0, |last| last.fields + 2 * last.width);
    slices.sort_by_key(|slice| slice.start);
    for slice in &slices {
        if slice.start < free_from {
            return Err(Refusal::malformed("its slices overlap"));
        }
        free_from = slice.start + slice.bytes.len();
    }
    Ok(slices)
}

fn read<Entry: FatArch>(file: &[u8]) -> Result<Vec<Slice<'_>>, Refusal> {
    let slice = |entry: &Entry| {
        if entry.align() > LARGEST_ALIGNMENT_SHIFT || entry.file_range().0 > file.len() as u64 {
            return Err(Refusal::malformed("a slice has an impossible place"));
        }
        let name = match (entry.cputype(), entry.cpusubtype().0 & 0xff) {
            (macho::CPU_TYPE_X86_64, 8) => "x86_64h".into(),
            (macho::CPU_TYPE_X86_64, _) => "x86_64".into(),
            (macho::CPU_TYPE_ARM64, 2) => "arm64e".into(),
            (macho::CPU_TYPE_ARM64, _) => "arm64".into(),
            (other, _) => format!("CPU type {}", other.0),
        };
        Ok(Slice {
            name: format!("{name} slice"),
            bytes: entry.data(file)?,
            start: entry.file_range().0 as usize,
            align: 1 << entry.align(),
            fields: offset_in(file, entry) + std::mem::offset_of!(FatArch32, offset),
            width: size_of::<Entry::Word>(),
        })
    };
    MachOFatFile::<Entry>::parse(file)?.arches().iter().map(slice).collect()
}

/// Corrects the header after each slice has grown by its entry in `gains`, and inserts padding to
/// keep the slices aligned.
pub(crate) fn account_for_growth(
    slices: &[Slice<'_>],
    gains: &[usize],
    splices: &mut Splices,
) -> Result<(), Refusal> {
    let mut shift = 0_usize;
    for (slice, gain) in slices.iter().zip(gains) {
        let padding = shift.next_multiple_of(slice.align) - shift;
        shift += padding;
        splices.insert(slice.start, Piece::New(vec![0; padding].into()));
        let fields = [slice.start + shift, slice.bytes.len() + gain].map(|value| value as u64);
        if slice.width == 4 && u32::try_from(fields[0] + fields[1]).is_err() {
            return Err(Refusal::unsupported(
                "it would outgrow its 32-bit header; patch the slices first",
            ));
        }
        let encoded = fields.map(|value| value.to_be_bytes()[8 - slice.width..].to_vec());
        splices.overwrite(slice.fields, encoded.concat());
        shift += gain;
    }
    Ok(())
}
