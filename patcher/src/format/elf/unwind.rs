//! Unwind data for added code, in the `.eh_frame` and `.eh_frame_hdr` formats of the LSB.

use crate::linkage::LeafFrame;

pub(super) const START_FIELD: u64 = 8;

const PC_RELATIVE_I32: u8 = 0x1b;
const U32: u8 = 0x03;
const INDEX_RELATIVE_I32: u8 = 0x3b;

/// Prefixes an entry with its length, padded with `DW_CFA_nop`.
fn push_entry(frames: &mut Vec<u8>, parts: &[&[u8]]) {
    let mut body = parts.concat();
    body.resize((body.len() + 4).next_multiple_of(8) - 4, 0);
    frames.extend((body.len() as u32).to_le_bytes());
    frames.extend(body);
}

/// The entry that those of [`push_function`] share. It must be the first in `frames`.
pub(super) fn common_entry(frame: LeafFrame) -> Vec<u8> {
    let mut frames = Vec::new();
    let (is_common, version, augmentation_len) = ([0; 4], [1], 1);
    push_entry(
        &mut frames,
        &[
            &is_common,
            &version,
            b"zR\0",
            frame.factors_and_return_column,
            &[augmentation_len, PC_RELATIVE_I32],
            frame.rules,
        ],
    );
    frames
}

/// Says that `len` bytes never touch the stack. They start `distance` bytes from the field at
/// [`START_FIELD`] in this entry.
pub(super) fn push_function(frames: &mut Vec<u8>, distance: u32, len: u32) {
    let back_to_common = frames.len() as u32 + 4;
    push_entry(
        frames,
        &[&back_to_common.to_le_bytes(), &distance.to_le_bytes(), &len.to_le_bytes(), &[0]],
    );
}

/// A whole section for `len` bytes at `code`, to be loaded at `address`; and its entry's address.
pub(super) fn frames(frame: LeafFrame, address: u64, code: u64, len: u64) -> (Vec<u8>, u64) {
    let mut frames = common_entry(frame);
    let entry = address + frames.len() as u64;
    push_function(&mut frames, code.wrapping_sub(entry + START_FIELD) as u32, len as u32);
    frames.extend([0; 8]);
    (frames, entry)
}

/// An index without entries for the section at `frames`, and the address that it takes itself to have.
pub(super) fn empty_index(frames: u64) -> (Vec<u8>, u64) {
    // The pointer to the frames counts from its own field, four bytes in.
    ([[1, PC_RELATIVE_I32, U32, INDEX_RELATIVE_I32], [0; 4], [0; 4]].concat(), frames - 4)
}

/// The index `old`, moved to `address`, with one more entry for code above all the rest. `None` if
/// it is not in the form that every linker writes.
pub(super) fn extended_index(
    old: &[u8],
    old_address: u64,
    address: u64,
    code: u64,
    entry: u64,
) -> Option<Vec<u8>> {
    let [header @ [1, PC_RELATIVE_I32, U32, INDEX_RELATIVE_I32], frames, count, table @ ..] =
        old.as_chunks().0
    else {
        return None;
    };
    let count = u32::from_le_bytes(*count);
    let relative =
        |target: u64| i32::try_from(target.wrapping_sub(address) as i64).ok().map(i32::to_le_bytes);
    let moved = |field: &[u8; 4]| {
        relative(old_address.wrapping_add_signed(i32::from_le_bytes(*field).into()))
    };
    let mut index = [*header, moved(frames)?, count.checked_add(1)?.to_le_bytes()].concat();
    for field in table.get(..2 * count as usize)? {
        index.extend(moved(field)?);
    }
    index.extend([relative(code)?, relative(entry)?].concat());
    Some(index)
}
