//! Unwind data for added code, in the `.eh_frame` and `.eh_frame_hdr` formats of the LSB.

use std::collections::HashMap;

use object::Bytes;

use crate::model::linkage::LeafFrame;

/// The offset, in a frame description entry (FDE), of the field that locates the code.
pub(super) const START_FIELD: u64 = 8;

// An encoding has a number's format in its low half, and what the number counts from in its high half.
const U32: u8 = 0x03;
const I32: u8 = 0x0b;
const ABSOLUTE: u8 = 0x00;
const PC_RELATIVE: u8 = 0x10;
const PC_RELATIVE_I32: u8 = PC_RELATIVE | I32;
const INDEX_RELATIVE_I32: u8 = 0x30 | I32;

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

/// Appends an FDE for `code`, which never touches the stack, and which starts `distance` bytes from the
/// entry's [`START_FIELD`].
pub(super) fn push_fde(frames: &mut Vec<u8>, frame: LeafFrame, distance: u32, code: &[u8]) {
    let (cie_pointer, augmentation_len) = (frames.len() as u32 + 4, 0);
    let fields = [cie_pointer, distance, code.len() as u32].map(u32::to_le_bytes);
    push_entry(frames, &[fields.as_flattened(), &[augmentation_len], &(frame.rules_for)(code)]);
}

/// Returns a whole `.eh_frame` section, to be loaded at `address`, for `code` at `code_address`. Also
/// returns the address of its FDE.
pub(super) fn frames(
    frame: LeafFrame,
    address: u64,
    code_address: u64,
    code: &[u8],
) -> (Vec<u8>, u64) {
    let mut frames = cie(frame);
    let entry = address + frames.len() as u64;
    push_fde(&mut frames, frame, code_address.wrapping_sub(entry + START_FIELD) as u32, code);
    frames.extend([0; 8]);
    (frames, entry)
}

/// Reads a number in the format that the low half of `encoding` names, if it is one of a fixed length.
fn read_number(bytes: &mut Bytes<'_>, encoding: u8) -> Option<u64> {
    Some(match encoding & 0x0f {
        0x00 | 0x04 | 0x0c => u64::from_le_bytes(*bytes.read().ok()?),
        U32 => u32::from_le_bytes(*bytes.read().ok()?).into(),
        I32 => i32::from_le_bytes(*bytes.read().ok()?) as u64,
        _ => return None,
    })
}

/// Returns how the FDEs of a CIE encode their addresses. `cie` starts at the CIE's version.
fn address_encoding(mut cie: Bytes<'_>) -> Option<u8> {
    let (version, augmentation) = (*cie.read::<u8>().ok()?, cie.read_string().ok()?);
    let Some(letters) = augmentation.strip_prefix(b"z") else {
        return augmentation.is_empty().then_some(ABSOLUTE);
    };
    // The two alignment factors, the return address column and the augmentation's length are skipped.
    cie.read_uleb128().and(cie.read_sleb128()).ok()?;
    if version == 1 { cie.skip(1) } else { cie.read_uleb128().map(drop) }.ok()?;
    cie.read_uleb128().ok()?;
    for letter in letters {
        match letter {
            b'R' => return cie.read().ok().copied(),
            b'L' => cie.skip(1).ok()?,
            b'P' => {
                let encoding = *cie.read().ok()?;
                read_number(&mut cie, encoding)?;
            }
            b'S' | b'B' | b'G' => {}
            _ => return None,
        }
    }
    Some(ABSOLUTE)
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

    /// Makes the index of the `.eh_frame` section that is loaded at `address`, as a linker would.
    /// Returns `None` if an entry is of an unknown form, or cut short.
    pub(super) fn of_frames(section: &[u8], address: u64) -> Option<Self> {
        let (mut rest, mut encodings, mut entries) = (Bytes(section), HashMap::new(), Vec::new());
        while !rest.is_empty() {
            let at = section.len() - rest.len();
            let len = read_number(&mut rest, U32)?;
            let mut entry = rest.read_bytes(len as usize).ok()?;
            if entry.is_empty() {
                continue;
            }
            let cie_distance = read_number(&mut entry, U32)? as usize;
            if cie_distance == 0 {
                encodings.insert(at, address_encoding(entry)?);
                continue;
            }
            let encoding = *encodings.get(&(at + 4).checked_sub(cie_distance)?)?;
            let (start, len) =
                (read_number(&mut entry, encoding)?, read_number(&mut entry, encoding)?);
            let fde = address.wrapping_add(at as u64);
            let base = match encoding & 0xf0 {
                ABSOLUTE => 0,
                PC_RELATIVE => fde.wrapping_add(START_FIELD),
                _ => return None,
            };
            // A linker may leave the entries of discarded functions, with a start of 0.
            if start != 0 && len != 0 {
                entries.push(IndexEntry { code: base.wrapping_add(start), fde });
            }
        }
        entries.sort_by_key(|entry| entry.code);
        entries.dedup_by_key(|entry| entry.code);
        Some(Self { frames: address, entries })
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
