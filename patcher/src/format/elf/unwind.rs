//! Unwind data for added code, in the `.eh_frame` and `.eh_frame_hdr` formats of the LSB.

use crate::model::linkage::LeafFrame;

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

/// The form of index that every linker writes: its version, and the encodings of its fields.
const INDEX_HEADER: [u8; 4] = [1, PC_RELATIVE_I32, U32, INDEX_RELATIVE_I32];

/// The contents of `.eh_frame_hdr`, as addresses.
pub(super) struct Index {
    /// The start of `.eh_frame`.
    pub frames: u64,
    /// In the order of their code.
    pub entries: Vec<IndexEntry>,
}

pub(super) struct IndexEntry {
    pub code: u64,
    /// The code's entry in `.eh_frame`.
    pub description: u64,
}

impl Index {
    /// Reads the index that is loaded at `address`. `None` if it is of another form, or cut short.
    pub(super) fn parse(bytes: &[u8], address: u64) -> Option<Self> {
        let [INDEX_HEADER, frames, count, table @ ..] = bytes.as_chunks().0 else { return None };
        let absolute =
            |field: [u8; 4]| address.wrapping_add_signed(i32::from_le_bytes(field).into());
        let pairs = table.as_chunks().0.get(..u32::from_le_bytes(*count) as usize)?;
        let entry = |&[code, description]: &[_; 2]| IndexEntry {
            code: absolute(code),
            description: absolute(description),
        };
        // The pointer to the frames counts from its own field, which is four bytes in.
        Some(Self {
            frames: absolute(*frames).wrapping_add(4),
            entries: pairs.iter().map(entry).collect(),
        })
    }

    /// Its bytes, to be loaded at `address`. `None` if something lies too far from there.
    pub(super) fn to_bytes(&self, address: u64) -> Option<Vec<u8>> {
        let relative = |target: u64| {
            i32::try_from(target.wrapping_sub(address) as i64).ok().map(i32::to_le_bytes)
        };
        let count = u32::try_from(self.entries.len()).ok()?;
        let mut bytes =
            [INDEX_HEADER, relative(self.frames.wrapping_sub(4))?, count.to_le_bytes()].concat();
        for entry in &self.entries {
            bytes.extend([relative(entry.code)?, relative(entry.description)?].concat());
        }
        Some(bytes)
    }
}
