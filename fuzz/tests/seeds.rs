//! Builds the seeds of the file formats' targets into fuzz/corpus, and runs the targets' checks on them.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::fs;

use rawbuf_fuzz::patch;
use rawbuf_patcher::{Cpu, Patcher};
use rawbuf_tests::{Scratch, repository};

const BUILD: &str = r#"
    mkdir elf coff macho archive
    echo '#define EACH_SIZE(X) X(192)' > sizes.h
    objects() {
        for program in declares header_subjects donated; do
            clang-19 --target=$2 -ffreestanding -fno-stack-protector -Os -DENTRY=entry -c $program.c -o $1/$program-$2.o
        done
    }
    for arch in x86_64 aarch64; do
        objects elf $arch-linux-gnu; objects coff $arch-windows-msvc; objects macho $arch-apple-macos11
        lld-link-19 /entry:main /subsystem:console /release coff/donated-$arch-*.o /out:coff/$arch.exe
    done
    for mac in x86_64:x86_64 arm64:aarch64; do
        ld64.lld-19 -arch ${mac%:*} -platform_version macos 11 11 -adhoc_codesign -dylib -undefined dynamic_lookup \
            macho/header_subjects-${mac#*:}-*.o -o macho/${mac%:*}.dylib
    done
    x86_64-w64-mingw32-gcc -Os -Wa,-mbig-obj -c declares.c -o coff/big.o
    cc -Os -s stage.c -o elf/stage
    cc -O1 -fno-builtin -Wl,-z,noseparate-code faults.c -o elf/faults
    aarch64-linux-gnu-gcc -O1 -fno-builtin -Wl,-z,max-page-size=4096 faults.c -o elf/faults-aarch64
    for arch in x86_64 aarch64; do
        clang-19 --target=$arch-linux-gnu -Os -g -ffreestanding -c gated.c
        ld.lld-19 -r gated.o elf/declares-$arch-*.o -o elf/gated-$arch.o
    done
    cc -Os -c stage.c -o elf/patched.o
    # No kernel, so that the verifier runs: fixed sites, and a fixed body with a loop.
    echo '#include "rawbuf.h"
        void *rawbuf_copy_4096(void *, const void *);
        void f(void *to, const void *from) { RAWBUF_COPY_FIXED(to, from, 192); rawbuf_copy_4096(to, from); }' > fixed.c
    for arch in x86_64 aarch64; do
        clang-19 --target=$arch-linux-gnu -ffreestanding -Os -c fixed.c -o elf/fixed-$arch.o
    done
    llvm-lipo-19 -create macho/declares-*.o -output macho/universal.o
    ar rcs archive/gnu.a elf/declares-*.o
    llvm-ar-19 --format=darwin rcs archive/darwin.a macho/declares-aarch64-*.o
    llvm-lib-19 /out:archive/microsoft.lib coff/declares-x86_64-*.o coff/donated-x86_64-*.o"#;

#[test]
#[ignore = "needs clang-19, lld, llvm-19, mingw and aarch64-linux-gnu-gcc"]
fn seeds_have_stubs_and_pass_the_checks() {
    let scratch = Scratch::default();
    scratch.run(BUILD);
    scratch.patch("elf/patched.o", Cpu::X86_64V3);
    scratch.patch("elf/fixed-x86_64.o", Cpu::X86_64V3);
    scratch.patch("elf/fixed-aarch64.o", Cpu::Armv8A);
    scratch.patch("macho/arm64.dylib", Cpu::Armv8A);
    let checks = [patch::elf, patch::coff, patch::macho, patch::archive];
    for (target, check) in ["elf", "coff", "macho", "archive"].into_iter().zip(checks) {
        let corpus = repository().join("fuzz/corpus").join(target);
        fs::create_dir_all(&corpus).unwrap();
        for seed in fs::read_dir(scratch.path(target)).unwrap().map(Result::unwrap) {
            let bytes = fs::read(seed.path()).unwrap();
            let (_, report) = Patcher::new().libc(target == "elf").patch_bytes(&bytes).unwrap();
            assert!(!report.stubs.is_empty());
            check(&bytes);
            fs::write(corpus.join(seed.file_name()), bytes).unwrap();
        }
    }
}
