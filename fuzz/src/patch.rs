//! The patcher on arbitrary files.

use rawbuf_patcher::{Cpu, Patcher, Report};

/// Any file is patched or refused in one line, and patching never shortens one.
pub fn check(file: &[u8]) {
    let patch = |cpu, file: &[u8]| {
        Patcher::new().cpu(cpu).libc(file.len().is_multiple_of(2)).patch_bytes(file)
    };
    match patch(Cpu::X86_64V3, file) {
        Err(error) => assert!(!error.to_string().contains('\n'), "{error}"),
        Ok((patched, Report { changed, .. })) => {
            assert!(patched.len() >= file.len());
            assert_eq!(changed, patched != file);
            // A hostile file may lay its tables over its code, so only a panic is a fault here.
            patch(Cpu::X86_64, &patched).ok();
        }
    }
}
