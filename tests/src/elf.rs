//! Compares a linked file with its copy after the libc edit, with a reader that is not the patcher's.

use std::ops::Range;

use goblin::elf::program_header::{
    PF_W, PF_X, PT_GNU_EH_FRAME, PT_GNU_PROPERTY, PT_INTERP, PT_LOAD, PT_NOTE, PT_NULL, PT_PHDR,
};
use goblin::elf::{Elf, ProgramHeader};

const PAGE: u64 = 4096;

/// Returns what `new` lacks of `old`, and the loaders' rules that it breaks.
pub fn losses(old: &[u8], new: &[u8]) -> Vec<String> {
    let [before, after] = [old, new].map(|bytes| Elf::parse(bytes).expect("an ELF file"));
    let mut losses = Vec::new();
    let mut require = |holds: bool, what: &str| losses.extend((!holds).then(|| what.to_owned()));

    for header in before.program_headers.iter().filter(|header| header.p_type != PT_NULL) {
        let is_kept = |kept: &ProgramHeader| {
            (kept.p_type, kept.p_flags, kept.p_align)
                == (header.p_type, header.p_flags, header.p_align)
                && match header.p_type {
                    PT_PHDR | PT_GNU_EH_FRAME => kept.p_filesz >= header.p_filesz,
                    PT_NOTE | PT_INTERP | PT_GNU_PROPERTY => same_notes(
                        &old[header.file_range()],
                        header.p_vaddr,
                        &new[kept.file_range()],
                        kept.p_vaddr,
                    ),
                    PT_LOAD => kept.p_vaddr == header.p_vaddr && kept.p_memsz >= header.p_memsz,
                    _ => (kept.p_vaddr, kept.p_memsz) == (header.p_vaddr, header.p_memsz),
                }
        };
        require(after.program_headers.iter().any(is_kept), &format!("{header:?} is kept"));
    }
    require(
        (&before.libraries, before.soname, before.interpreter, before.entry)
            == (&after.libraries, after.soname, after.interpreter, after.entry),
        "the loader finds the same names",
    );
    // goblin counts symbols up to the last one that a relocation names.
    require(
        before.dynsyms.to_vec().starts_with(&after.dynsyms.to_vec()),
        "the dynamic symbols are the same",
    );

    let (appended, again) = (appended(&before, old), appended(&after, new));
    require(
        new.get(appended.clone()) == old.get(appended.clone()),
        "appended data is at its offset",
    );
    require(
        new[again] == old[appended],
        "appended data follows the section table, and ends the file",
    );

    let align = loads(&before).map(|load| load.p_align).min().unwrap_or(PAGE);
    for load in loads(&after) {
        require(
            load.p_align >= align && load.p_vaddr % load.p_align == load.p_offset % load.p_align,
            "segments keep the alignment",
        );
    }
    require(loads(&after).is_sorted_by_key(|load| load.p_vaddr), "segments are in order");
    let writable_code =
        |elf| loads(elf).filter(|load| load.p_flags & (PF_W | PF_X) == PF_W | PF_X).count();
    require(writable_code(&before) == writable_code(&after), "no code becomes writable");
    require(
        !suits_old_kernels(&before) || suits_old_kernels(&after),
        "old kernels find the program headers",
    );
    losses
}

fn loads<'e>(elf: &'e Elf<'_>) -> impl Iterator<Item = &'e ProgramHeader> {
    elf.program_headers.iter().filter(|header| header.p_type == PT_LOAD)
}

/// Crashpad's note ends with a distance from itself, which must lead to the same place.
fn same_notes(old: &[u8], old_address: u64, new: &[u8], new_address: u64) -> bool {
    const OWNER: &[u8; 12] = b"Crashpad\0\0\0\0";
    let mut expected = old.to_vec();
    if let Some(at) = old.windows(OWNER.len()).position(|name| name == OWNER) {
        let field = expected[at + OWNER.len()..].first_chunk_mut().expect("a distance");
        *field = u64::from_le_bytes(*field)
            .wrapping_add(old_address)
            .wrapping_sub(new_address)
            .to_le_bytes();
    }
    expected == new
}

fn appended(elf: &Elf<'_>, bytes: &[u8]) -> Range<usize> {
    let table = elf.header.e_shoff as usize + 64 * elf.section_headers.len();
    let sections = elf.section_headers.iter().filter_map(|section| section.file_range());
    let parts = sections.chain(elf.program_headers.iter().map(ProgramHeader::file_range));
    parts.filter(|part| !part.is_empty()).map(|part| part.end).fold(table, usize::max)..bytes.len()
}

/// Before Linux 5.18, a program was told that its headers lie at `e_phoff` from the first segment's base.
fn suits_old_kernels(elf: &Elf<'_>) -> bool {
    let (start, len) = (elf.header.e_phoff, 56 * elf.program_headers.len() as u64);
    let Some(first) = loads(elf).next() else { return false };
    let mut tables = elf.program_headers.iter().filter(|header| header.p_type == PT_PHDR);
    len <= PAGE
        && first.p_offset <= start
        && start + len <= first.p_offset + first.p_filesz
        && tables.all(|table| {
            (table.p_vaddr, table.p_filesz) == (first.p_vaddr - first.p_offset + start, len)
        })
}
