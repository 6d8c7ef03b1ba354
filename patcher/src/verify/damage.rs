//! Finds records that are damaged. The search for stubs takes them for ordinary code, so their
//! rooms would escape every other check.

use memchr::memmem;

use crate::arch;
use crate::arch::RECORD_LEN;
use crate::format::{Code, contents};
use crate::model::cpu::Arch;
use crate::model::error::Refusal;
use crate::model::record::{MAGIC, Record};
use crate::model::report::Note;

/// Returns a failure for each damaged record in a file.
pub(super) fn damaged_records(file: &[u8]) -> Result<Vec<Note>, Refusal> {
    let mut notes = Vec::new();
    for located in contents::open(file, &|_| false)?.binaries {
        for address in
            located.unit.code.iter().flat_map(|code| near_records(located.unit.arch, code))
        {
            let reason =
                format!("the record at {address:#x} is damaged, so its stub cannot be checked");
            notes.push(Note::new(located.place(None), reason));
        }
    }
    Ok(notes)
}

/// Returns the addresses in `code` that hold nearly a record: either its instructions and magic are
/// whole and the checksum is wrong, or the checksum is right once those are put back.
fn near_records(arch: Arch, code: &Code<'_>) -> Vec<u64> {
    let whole = arch::of(arch).candidates(code.bytes);
    let is_whole = |at: &usize| whole.binary_search_by_key(at, |found| found.0).is_ok();
    let wrong_sums =
        whole.iter().filter(|found| Record::parse(found.1).is_none()).map(|found| found.0);
    let has_right_sum = |at: &usize| {
        let Some([first, extent, role]) =
            code.bytes.get(*at..at + RECORD_LEN).map(|bytes| payload(arch, bytes))
        else {
            return false;
        };
        let identity = u32::from_le_bytes([MAGIC[0], MAGIC[1], MAGIC[2], (first >> 24) as u8]);
        matches!(Record::parse([identity, extent, role]), Some(Ok(_)))
    };
    let mut found: Vec<_> = starts(arch, code.bytes)
        .into_iter()
        .filter(|at| !is_whole(at))
        .filter(has_right_sum)
        .collect();
    found.extend(wrong_sums);
    found.sort_unstable();
    found.dedup();
    found.into_iter().map(|at| code.address.wrapping_add(at as u64)).collect()
}

/// Returns where a record would start, if one of its first two words is whole.
fn starts(arch: Arch, code: &[u8]) -> Vec<usize> {
    let words: Vec<usize> = match arch {
        Arch::X86_64 => memmem::find_iter(code, &[0x0f, 0x1f, 0x84, 0x00]).collect(),
        Arch::AArch64 => {
            let is_movz_to_zero =
                |word: &[u8; 4]| u32::from_le_bytes(*word) & 0xffe0_001f == 0xd280_001f;
            let words = code.as_chunks().0.iter().enumerate();
            words.filter(|word| is_movz_to_zero(word.1)).map(|word| 4 * word.0).collect()
        }
    };
    words.into_iter().flat_map(|at| [Some(at), at.checked_sub(RECORD_LEN / 3)]).flatten().collect()
}

/// Reads a record's words, whatever the instructions around them are.
fn payload(arch: Arch, record: &[u8]) -> [u32; 3] {
    let unit = |index: usize| u32::from_le_bytes(record.as_chunks().0[index]);
    [0, 2, 4].map(|index| match arch {
        Arch::X86_64 => unit(index + 1),
        Arch::AArch64 => unit(index) >> 5 & 0xffff | (unit(index + 1) >> 5) << 16,
    })
}
