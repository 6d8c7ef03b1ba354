//! The payload of a site record, as docs/site-record.md specifies it.

const MAGIC: u32 = u32::from_le_bytes([b'r', b'b', 0xf5, 0]);
const VERSION: u32 = 1;

#[derive(Clone, Copy)]
pub(super) enum Operation {
    Copy = 1,
    Move = 2,
    Fill = 3,
    StreamCopy = 4,
    StreamFill = 5,
    Level = 6,
}

#[derive(Clone, Copy)]
pub(super) enum Class {
    Site = 1,
    Body = 2,
}

/// The three words of an unpatched record. A `size` of 0 means a run-time length.
pub(super) const fn words(class: Class, operation: Operation, size: usize, room: usize) -> [u32; 3] {
    let identity = MAGIC | VERSION << 24;
    let extent = size as u16 as u32 | (room as u32) << 16;
    let role = operation as u32 | (class as u32) << 8;
    let mixed = identity
        .wrapping_mul(0x2c1b_3c6d)
        .wrapping_add(extent.wrapping_mul(0x297a_2d39))
        .wrapping_add(role.wrapping_mul(0x1b87_3593));
    [identity, extent, role | mixed & 0xffff_0000]
}
