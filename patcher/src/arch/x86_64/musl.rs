//! Recognises musl's assembly routines, in files that have no symbols, by all their bytes.

use std::ops::Range;

use crate::libc::Routine;

struct Signature {
    start: &'static [u8],
    len: usize,
    /// The bytes that the linker fills in. They count as zeros.
    relocated: Range<usize>,
    /// FNV-1a of the whole routine.
    hash: u64,
}

/// As Debian builds musl 1.2.3.
fn signature(routine: Routine) -> Signature {
    match routine {
        Routine::Memcpy => Signature {
            start: b"\x48\x89\xf8\x48\x83\xfa\x08",
            len: 50,
            relocated: 0..0,
            hash: 0xc932_35ac_3edb_7219,
        },
        Routine::Memmove => Signature {
            start: b"\x48\x89\xf8\x48\x29\xf0",
            len: 37,
            relocated: 11..15,
            hash: 0x7843_67da_9660_6d9d,
        },
        Routine::Memset => Signature {
            start: b"\x48\x0f\xb6\xc6\x49\xb8",
            len: 196,
            relocated: 0..0,
            hash: 0x8c37_9262_89e2_ca9d,
        },
    }
}

pub(in crate::arch) fn musl_routines(code: &[u8], routine: Routine) -> Vec<usize> {
    let Signature { start, len, relocated, hash } = signature(routine);
    let hash_of = |bytes: &[u8]| {
        let masked = bytes
            .iter()
            .enumerate()
            .map(|(at, byte)| if relocated.contains(&at) { 0 } else { *byte });
        crate::hash::fnv(masked)
    };
    memchr::memmem::find_iter(code, start)
        .filter(|at| code.get(*at..at + len).map(hash_of) == Some(hash))
        .collect()
}
