//! The fingerprints of musl's routines.

use crate::arch::musl::Signature;
use crate::libc::Routine;

pub(super) fn signature(routine: Routine) -> Signature {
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
