//! Recognises musl's routines, in files that have no symbols, by all their bytes.

use std::ops::Range;

use crate::cpu::Arch;
use crate::libc::Routine;

/// A routine as Debian builds musl 1.2.3.
pub(crate) struct Signature {
    pub start: &'static [u8],
    pub len: usize,
    /// The bytes that the linker fills in. They count as zeros.
    pub relocated: Range<usize>,
    /// FNV-1a of the whole routine.
    pub hash: u64,
}

/// The offsets at which `code` holds musl's version of `routine`.
pub(crate) fn musl_routines(arch: Arch, code: &[u8], routine: Routine) -> Vec<usize> {
    let Signature { start, len, relocated, hash } = super::of(arch).musl_signature(routine);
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
