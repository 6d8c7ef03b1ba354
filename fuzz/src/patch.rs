//! The patcher on arbitrary files. Each target keeps to the files that start as its format's do.
//!
//! An input is a file and one more byte, which chooses the job.

use std::path::Path;
use std::sync::LazyLock;

use rawbuf_patcher::{Cpu, Error, Inspector, Patcher, Verifier};

/// How many jobs there are.
pub const JOBS: u8 = 9;

fn check_if_starts(file: &[u8], starts: &[&[u8]]) {
    if starts.iter().any(|start| file.starts_with(start)) {
        check(file);
    }
}

/// ELF files.
pub fn elf(file: &[u8]) {
    check_if_starts(file, &[b"\x7fELF"]);
}

/// COFF objects and PE images.
pub fn coff(file: &[u8]) {
    check_if_starts(file, &[b"MZ", b"\x64\x86", b"\x64\xaa", b"\0\0\xff\xff"]);
}

/// Mach-O and universal files.
pub fn macho(file: &[u8]) {
    check_if_starts(file, &[b"\xcf\xfa\xed\xfe", b"\xca\xfe\xba"]);
}

/// Archives of anything.
pub fn archive(file: &[u8]) {
    check_if_starts(file, &[b"!<"]);
}

/// Any file is read or patched, or refused in one line.
fn check(input: &[u8]) {
    static VERIFIER: LazyLock<Verifier> = LazyLock::new(Verifier::new);
    let Some((job, file)) = input.split_last() else { return };
    let outcome = match job % JOBS {
        0 => Inspector::new().assembly(true).inspect_bytes(file).map(drop),
        1 => Inspector::new().copies(true).inspect_bytes(file).map(drop),
        2 => VERIFIER.verify_bytes(file).map(drop),
        3 => VERIFIER
            .clone()
            .vectorized("main")
            .no_calls("main")
            .no_globals("main")
            .verify_bytes(file)
            .map(drop),
        4 => patch(&Patcher::new(), file),
        5 => patch(Patcher::new().cpu(Cpu::X86_64V3).exact(true), file),
        6 => patch(Patcher::new().libc(true).allow_appended_data(true), file),
        7 => saved(file, |path| patch(Patcher::new().with(path), file)),
        _ => saved(file, |path| Patcher::new().dry_run(true).restore(path).map(drop)),
    };
    if let Err(error) = outcome {
        assert!(!error.to_string().contains('\n'), "{error}");
    }
}

/// Patching never shortens a file, and says whether it has changed it.
fn patch(patcher: &Patcher, file: &[u8]) -> Result<(), Error> {
    let (patched, report) = patcher.patch_bytes(file)?;
    assert!(patched.len() >= file.len());
    assert_eq!(report.changed, patched != file);
    // A hostile file may lay its tables over its code, so only a panic is a fault here.
    Patcher::new().exact(true).patch_bytes(&patched).map(drop)
}

fn saved(file: &[u8], job: impl FnOnce(&Path) -> Result<(), Error>) -> Result<(), Error> {
    let mut copy = tempfile::NamedTempFile::new().expect("a temporary file");
    std::io::Write::write_all(&mut copy, file).expect("a copy of the input");
    job(copy.path())
}
