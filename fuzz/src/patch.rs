//! The patcher on arbitrary files. Each target keeps to the files that start as its format's do.

use rawbuf_patcher::{Cpu, Edit, Inspector, Patcher, Report, State, Stub, Verifier};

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

/// A kernel is proved for a thousand lengths, which takes seconds in an instrumented build.
fn is_kernel(stub: &Stub) -> bool {
    let takes_any_length =
        stub.edit == Edit::Body || (stub.edit == Edit::Define && stub.size.is_none());
    takes_any_length && stub.state != State::Unpatched && stub.state != State::Undefined
}

/// Any file is inspected, verified and patched, or refused in one line, and patching never shortens one.
fn check(file: &[u8]) {
    let donor = tempfile::NamedTempFile::new().expect("a temporary file");
    std::fs::write(&donor, file).expect("a copy of the input");
    Inspector::new().assembly(true).copies(true).inspect_bytes(file).ok();
    let listed = Inspector::new().inspect_bytes(file);
    if !listed.is_ok_and(|report| report.stubs.iter().any(is_kernel)) {
        Verifier::new()
            .vectorized("main")
            .no_calls("main")
            .no_globals("main")
            .verify_bytes(file)
            .ok();
    }
    let patchers = [
        Patcher::new(),
        Patcher::new().cpu(Cpu::X86_64V3).clone(),
        Patcher::new().libc(true).clone(),
        Patcher::new().with(&donor).clone(),
    ];
    for patcher in patchers {
        match patcher.patch_bytes(file) {
            Err(error) => assert!(!error.to_string().contains('\n'), "{error}"),
            Ok((patched, Report { changed, .. })) => {
                assert!(patched.len() >= file.len());
                assert_eq!(changed, patched != file);
                // A hostile file may lay its tables over its code, so only a panic is a fault here.
                Patcher::new().patch_bytes(&patched).ok();
            }
        }
    }
}
