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
    cp "$FIXTURES"/v1/libc/program "$FIXTURES"/v1/libc/library "$FIXTURES"/v1/libc/library.patched elf
    clang-19 --target=aarch64-linux-gnu -fuse-ld=lld-19 -Os -fPIC -shared -nostdlib -fno-builtin -s -Wl,-z,max-page-size=4096 \
        "$FIXTURES"/v1/libc/calls.c -o elf/library-aarch64
    for name in program library library-aarch64; do cp elf/$name elf/$name.segment; done
    for arch in x86_64 aarch64; do
        clang-19 --target=$arch-linux-gnu -Os -g -ffreestanding -c gated.c
        ld.lld-19 -r gated.o elf/declares-$arch-*.o -o elf/gated-$arch.o
    done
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
    scratch.run(&format!("FIXTURES='{}'{BUILD}", repository().join("tests/fixtures").display()));
    for (name, cpu) in
        [("program", Cpu::X86_64), ("library", Cpu::X86_64V3), ("library-aarch64", Cpu::Armv8A)]
    {
        scratch.patch_libc(&format!("elf/{name}.segment"), cpu);
    }
    scratch.patch("coff/declares-x86_64-windows-msvc.o", Cpu::X86_64);
    scratch.patch("archive/darwin.a", Cpu::Armv8A);
    scratch.patch("elf/fixed-x86_64.o", Cpu::X86_64V3);
    scratch.patch("elf/fixed-aarch64.o", Cpu::Armv8A);
    scratch.patch("macho/arm64.dylib", Cpu::Armv8A);
    let checks = [patch::elf, patch::coff, patch::macho, patch::archive];
    for (target, check) in ["elf", "coff", "macho", "archive"].into_iter().zip(checks) {
        let corpus = repository().join("fuzz/corpus").join(target);
        fs::create_dir_all(&corpus).unwrap();
        for seed in fs::read_dir(scratch.path(target)).unwrap().map(Result::unwrap) {
            let bytes = fs::read(seed.path()).unwrap();
            let mut patcher = Patcher::new();
            patcher.libc(target == "elf").allow_appended_data(true);
            let (_, report) = patcher.patch_bytes(&bytes).unwrap();
            assert!(!report.stubs.is_empty());
            for job in 0..patch::JOBS {
                let input = [&bytes[..], &[job]].concat();
                check(&input);
                fs::write(corpus.join(format!("{}-{job}", seed.file_name().display())), input)
                    .unwrap();
            }
        }
    }
}
