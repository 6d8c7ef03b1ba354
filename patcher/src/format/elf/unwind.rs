//! Unwind data for added code, in the `.eh_frame` and `.eh_frame_hdr` formats of the LSB.

use crate::model::linkage::LeafFrame;

/// The offset, in a frame description entry (FDE), of the field that locates the code.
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

/// Returns the common information entry (CIE) for the entries that [`push_fde`] appends. It
/// must come first in their `frames`.
pub(super) fn cie(frame: LeafFrame) -> Vec<u8> {
    let mut frames = Vec::new();
    let (cie_id, version, augmentation_len) = ([0; 4], [1], 1);
    push_entry(
        &mut frames,
        &[
            &cie_id,
            &version,
            b"zR\0",
            frame.factors_and_return_column,
            &[augmentation_len, PC_RELATIVE_I32],
            frame.rules,
        ],
    );
    frames
}

/// Appends an FDE for `len` bytes of code that never touch the stack. The code starts `distance`
/// bytes from the entry's [`START_FIELD`].
pub(super) fn push_fde(frames: &mut Vec<u8>, distance: u32, len: u32) {
    let cie_pointer = frames.len() as u32 + 4;
    push_entry(
        frames,
        &[&cie_pointer.to_le_bytes(), &distance.to_le_bytes(), &len.to_le_bytes(), &[0]],
    );
}

/// Returns a whole `.eh_frame` section, to be loaded at `address`, for `len` bytes at `code`. Also
/// returns the address of its FDE.
pub(super) fn frames(frame: LeafFrame, address: u64, code: u64, len: u64) -> (Vec<u8>, u64) {
    let mut frames = cie(frame);
    let entry = address + frames.len() as u64;
    push_fde(&mut frames, code.wrapping_sub(entry + START_FIELD) as u32, len as u32);
    frames.extend([0; 8]);
    (frames, entry)
}

/// The form of index that every linker writes: its version, and the encodings of its fields.
const INDEX_HEADER: [u8; 4] = [1, PC_RELATIVE_I32, U32, INDEX_RELATIVE_I32];

/// The contents of `.eh_frame_hdr`, as addresses.
pub(super) struct Index {
    /// The start of `.eh_frame`.
    pub frames: u64,
    /// The entries, sorted by the address of their code.
    pub entries: Vec<IndexEntry>,
}

pub(super) struct IndexEntry {
    pub code: u64,
    /// The address of the code's FDE in `.eh_frame`.
    pub fde: u64,
}

impl Index {
    /// Reads the index that is loaded at `address`. `None` if it is of another form, or cut short.
    pub(super) fn parse(bytes: &[u8], address: u64) -> Option<Self> {
        let [INDEX_HEADER, frames, count, table @ ..] = bytes.as_chunks().0 else { return None };
        let absolute =
            |field: [u8; 4]| address.wrapping_add_signed(i32::from_le_bytes(field).into());
        let pairs = table.as_chunks().0.get(..u32::from_le_bytes(*count) as usize)?;
        let entry = |&[code, fde]: &[_; 2]| IndexEntry { code: absolute(code), fde: absolute(fde) };
        // The pointer to the frames counts from its own field, which is four bytes in.
        Some(Self {
            frames: absolute(*frames).wrapping_add(4),
            entries: pairs.iter().map(entry).collect(),
        })
    }

    /// Encodes the index, to be loaded at `address`. Returns `None` if an address is more than 2
    /// GiB away from there.
    pub(super) fn to_bytes(&self, address: u64) -> Option<Vec<u8>> {
        let relative = |target: u64| {
            i32::try_from(target.wrapping_sub(address) as i64).ok().map(i32::to_le_bytes)
        };
        let count = u32::try_from(self.entries.len()).ok()?;
        let mut bytes =
            [INDEX_HEADER, relative(self.frames.wrapping_sub(4))?, count.to_le_bytes()].concat();
        for entry in &self.entries {
            bytes.extend([relative(entry.code)?, relative(entry.fde)?].concat());
        }
        Some(bytes)
    }
}
