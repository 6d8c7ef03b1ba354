//! The fingerprints of musl's routines.

use crate::arch::musl::Signature;
use crate::libc::Routine;

pub(super) fn signature(routine: Routine) -> Signature {
    match routine {
        Routine::Memcpy => Signature {
            start: b"\x24\x00\x02\x8b\x05\x00\x02\x8b",
            len: 396,
            relocated: 0..0,
            hash: 0x5ba0_aec8_af5c_ba41,
        },
        Routine::Memmove => Signature {
            start: b"\xe7\x03\x00\xaa\xe4\x03\x01\xaa",
            len: 372,
            relocated: 332..336,
            hash: 0x13f1_8b0a_aa8d_3eab,
        },
        Routine::Memset => Signature {
            start: b"\x20\x0c\x01\x4e\x04\x00\x02\x8b",
            len: 260,
            relocated: 0..0,
            hash: 0x78ad_d6d5_bd07_f0c5,
        },
    }
}
