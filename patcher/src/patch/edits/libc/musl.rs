//! Finds musl's routines in a static program, by their symbols or by all of their bytes.
//!
//! A name or a body is not enough. When GCC compiles a caller together with its callee, the caller
//! may keep values in registers that the callee happens to leave alone, and a kernel would destroy
//! them. A program's own copy of `strlen` is such a callee. So a function that GCC may have compiled
//! counts only if it lies after `__init_libc`: linkers put libc's members after the program's objects.
//! A link can be ordered otherwise, so a symbol needs one more sign that the function is musl's.

use std::ops::Range;

use memchr::memmem;

use super::fingerprints::{FINGERPRINTS, Fingerprint, INIT_LIBC, Origin};
use super::routine::Routine;
use crate::format::Code;
use crate::format::elf::Elf;
use crate::model::cpu::Arch;
use crate::model::hash::fnv;

/// All of musl's code is smaller than this.
const LARGEST_LIBC: usize = 1 << 20;

/// A routine in the program.
pub(crate) struct Located {
    pub routine: &'static Routine,
    pub address: u64,
    pub len: usize,
}

impl Fingerprint {
    fn find(&self, code: &[u8]) -> impl Iterator<Item = usize> {
        let is_relocated =
            |at: usize| self.relocated.iter().any(|field| (*field..field + 4).contains(&at));
        let hash_of = move |bytes: &[u8]| {
            fnv(bytes.iter().enumerate().map(|(at, byte)| if is_relocated(at) { 0 } else { *byte }))
        };
        let starts = memmem::Finder::new(&self.start.to_be_bytes())
            .into_owned()
            .find_iter(code)
            .into_owned();
        starts.filter(move |at| code.get(*at..at + self.len).map(hash_of) == Some(self.hash))
    }
}

/// Returns the routines in `code`, loaded at `address`, whose bytes are those of a known build.
pub(crate) fn by_bytes(arch: Arch, code: &[u8], address: u64) -> Vec<Located> {
    let known =
        || FINGERPRINTS.iter().filter(move |known| known.0 == arch).flat_map(|known| known.1);
    // One routine shows where libc lies, which spares the others a search of the whole program.
    let mut assembly = known().filter(|known| known.origin == Origin::Assembly);
    let near: Range<usize> = match assembly.find_map(|known| known.find(code).next()) {
        Some(at) => at.saturating_sub(LARGEST_LIBC)..code.len().min(at + LARGEST_LIBC),
        None => 0..code.len(),
    };
    let (code, address) = (&code[near.clone()], address.wrapping_add(near.start as u64));
    let starts = INIT_LIBC.iter().filter(|start| start.0 == arch);
    let init_libc = starts.filter_map(|start| memmem::find_iter(code, start.1).last()).max();

    let mut found = Vec::new();
    for fingerprint in known() {
        let is_libcs = |at: &usize| {
            fingerprint.origin != Origin::Gcc || init_libc.is_some_and(|start| start < *at)
        };
        let routine =
            Routine::named(fingerprint.name.as_bytes()).expect("a fingerprint is a routine's");
        found.extend(fingerprint.find(code).filter(is_libcs).map(|at| Located {
            routine,
            address: address.wrapping_add(at as u64),
            len: fingerprint.len,
        }));
    }
    found
}

/// Returns the routines that the symbols of `elf` name, if they are safe to replace.
fn by_symbol(elf: &Elf<'_>) -> Vec<Located> {
    let is_musls =
        |name: &[u8]| [&b"__init_libc"[..], b"libc_start_main_stage2", b"__libc"].contains(&name);
    if !elf.has_symbol(is_musls) {
        return Vec::new();
    }
    let has_no_gcc_code = elf.comment().is_some_and(|comment| {
        memmem::find(comment, b"clang").is_some() && memmem::find(comment, b"GCC").is_none()
    });
    // With GCC's LTO, musl may have been compiled together with the program.
    let init_libc = elf
        .function_address("__init_libc")
        .filter(|_| !elf.has_symbol(|name| name == b"<artificial>"));
    let functions = elf.shared_functions(|name| Routine::named(name).is_some()).into_iter();
    let safe = functions.filter(|function| {
        // musl has a source file for each routine, and is built without unwind tables.
        let is_its_file =
            |name: &[u8]| matches!(name.strip_prefix(function.name), Some(b".c" | b".lo"));
        has_no_gcc_code
            || init_libc.is_some_and(|start| start < function.address)
                && (!elf.has_unwind_entry(function.address) || elf.has_symbol(is_its_file))
    });
    safe.filter_map(|function| {
        Some(Located {
            routine: Routine::named(function.name)?,
            address: function.address,
            len: function.len as usize,
        })
    })
    .collect()
}

/// Returns each routine of a static program once, in order of address. `symbols` is the program
/// itself, or the same link before it was stripped.
pub(super) fn find(symbols: &Elf<'_>, arch: Arch, code: &[Code<'_>]) -> Vec<Located> {
    let mut found = by_symbol(symbols);
    // Assembly may leave a symbol's size out, and only a fingerprint shows that the jump fits.
    found.retain(|located| located.len > 0);
    found.extend(code.iter().flat_map(|code| by_bytes(arch, code.bytes, code.address)));
    // A linker may fold two routines into one, and the first kernel in the list then serves both.
    found.sort_by_key(|located| (located.address, located.routine.code()));
    found.dedup_by_key(|located| located.address);
    found
}
