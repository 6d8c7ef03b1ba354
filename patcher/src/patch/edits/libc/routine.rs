//! The routines of libc that can be replaced. To support another, add it to [`ROUTINES`].

use std::ops::Range;

use crate::model::cpu::Arch;
use crate::model::record::{Class, Convention, Operation, Shape};
use crate::support::hash::fnv;

#[derive(PartialEq, Eq)]
pub(crate) struct Routine {
    /// The routine's symbol, by which it is recognised in a file that has symbols.
    pub name: &'static str,
    /// The name of the kernel that replaces the routine, before the level is appended.
    pub kernel_name: &'static str,
    /// The operation decides the routine's signature, and the sequence that replaces it.
    operation: Operation,
    /// The fingerprints by which musl's version is recognised in a static program.
    musl: [(Arch, Fingerprint); 2],
}

/// A routine as Debian builds musl 1.2.3. All its bytes must match.
#[derive(PartialEq, Eq)]
struct Fingerprint {
    start: &'static [u8],
    len: usize,
    /// The bytes that the linker fills in. They count as zeros.
    relocated: Range<usize>,
    /// FNV-1a of the whole routine.
    hash: u64,
}

static ROUTINES: [Routine; 3] = [
    // glibc's `memcpy` copies overlapping ranges correctly, and programs have come to rely on that.
    Routine {
        name: "memcpy",
        kernel_name: "rawbuf_memcpy",
        operation: Operation::Move,
        musl: [
            (
                Arch::X86_64,
                Fingerprint {
                    start: b"\x48\x89\xf8\x48\x83\xfa\x08",
                    len: 50,
                    relocated: 0..0,
                    hash: 0xc932_35ac_3edb_7219,
                },
            ),
            (
                Arch::AArch64,
                Fingerprint {
                    start: b"\x24\x00\x02\x8b\x05\x00\x02\x8b",
                    len: 396,
                    relocated: 0..0,
                    hash: 0x5ba0_aec8_af5c_ba41,
                },
            ),
        ],
    },
    Routine {
        name: "memmove",
        kernel_name: "rawbuf_memmove",
        operation: Operation::Move,
        musl: [
            (
                Arch::X86_64,
                Fingerprint {
                    start: b"\x48\x89\xf8\x48\x29\xf0",
                    len: 37,
                    relocated: 11..15,
                    hash: 0x7843_67da_9660_6d9d,
                },
            ),
            (
                Arch::AArch64,
                Fingerprint {
                    start: b"\xe7\x03\x00\xaa\xe4\x03\x01\xaa",
                    len: 372,
                    relocated: 332..336,
                    hash: 0x13f1_8b0a_aa8d_3eab,
                },
            ),
        ],
    },
    Routine {
        name: "memset",
        kernel_name: "rawbuf_memset",
        operation: Operation::Fill,
        musl: [
            (
                Arch::X86_64,
                Fingerprint {
                    start: b"\x48\x0f\xb6\xc6\x49\xb8",
                    len: 196,
                    relocated: 0..0,
                    hash: 0x8c37_9262_89e2_ca9d,
                },
            ),
            (
                Arch::AArch64,
                Fingerprint {
                    start: b"\x20\x0c\x01\x4e\x04\x00\x02\x8b",
                    len: 260,
                    relocated: 0..0,
                    hash: 0x78ad_d6d5_bd07_f0c5,
                },
            ),
        ],
    },
];

impl Routine {
    pub(crate) fn all() -> impl Iterator<Item = &'static Self> {
        ROUTINES.iter()
    }

    pub(crate) fn named(name: &[u8]) -> Option<&'static Self> {
        Self::all().find(|routine| routine.name.as_bytes() == name)
    }

    /// Whether an added symbol, without its level, is a routine's kernel or one of its thunks.
    pub(crate) fn is_added(name: &str) -> bool {
        let kernel = name
            .trim_end_matches(|character: char| character.is_ascii_digit())
            .trim_end_matches('_');
        Self::all().any(|routine| routine.kernel_name == kernel)
    }

    /// Returns the shape of the routine's kernel.
    pub(crate) fn shape(&self) -> Shape {
        Shape {
            class: Class::Defined,
            convention: Convention::Standard,
            operation: self.operation,
            size: None,
            has_guard: false,
        }
    }

    /// The shape of a thunk: a body that does one length itself, and passes any other on to the kernel.
    pub(crate) fn thunk(&self, size: u16) -> Shape {
        Shape { class: Class::Body, size: Some(size), ..self.shape() }
    }

    /// Returns the offsets at which `code` holds musl's version of this routine.
    pub(crate) fn find_in_musl(&self, arch: Arch, code: &[u8]) -> Vec<usize> {
        let known = self.musl.iter().filter(|known| known.0 == arch);
        known.flat_map(|(_, fingerprint)| fingerprint.find(code)).collect()
    }
}

impl Fingerprint {
    fn find(&self, code: &[u8]) -> impl Iterator<Item = usize> {
        let hash_of = |bytes: &[u8]| {
            fnv(bytes
                .iter()
                .enumerate()
                .map(|(at, byte)| if self.relocated.contains(&at) { 0 } else { *byte }))
        };
        memchr::memmem::find_iter(code, self.start)
            .filter(move |at| code.get(*at..at + self.len).map(hash_of) == Some(self.hash))
    }
}
