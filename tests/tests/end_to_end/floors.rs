//! A level is a floor: detection, first use, and what the verifier makes of guards.

use std::collections::BTreeMap;

use rawbuf_patcher::{Cpu, Edit, Inspector, Operation, Patcher};
use rawbuf_tests::{
    MODELS, Scratch, assert_mentions, host_level, packages_folder, runner, succeed, verifier,
};

use super::{RAWBUF_WITH_STUBS, sequences};

const IN_USE: &str = r#"#include <stdio.h>
    #include "rawbuf.h"
    int main(void) { return printf("%u %u\n", rawbuf_patched_level(), rawbuf_level_in_use()) < 0; }"#;

fn asking_for_the_level(cc: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("ask.c", IN_USE);
    scratch.run(&format!("{cc} -O2 ask.c -o ask"));
    scratch
}

/// The lowest level that needs a bit of leaf 1's `ecx`, leaf 7's `ebx`, the extended `ecx` or XCR0,
/// as the psABI lists them.
fn level_that_needs(word: u32, bit: u32) -> u32 {
    match (word, bit) {
        (0, 0 | 9 | 13 | 19 | 20 | 23) | (2, 0) => 2,
        (0, 12 | 22 | 27 | 28 | 29) | (1, 3 | 5 | 8) | (2, 5) | (3, 1 | 2) => 3,
        (1, 16 | 17 | 28 | 30 | 31) | (3, 5..=7) => 4,
        _ => 5,
    }
}

/// The verifier holds the patcher's detection to the decoder's table, each time a test patches.
#[test]
fn the_library_the_header_and_the_patcher_agree_on_each_levels_features() {
    let scratch = Scratch::default();
    scratch.package(
        "levels",
        &format!("[lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n{RAWBUF_WITH_STUBS}"),
    );
    scratch.write(
        "lib.rs",
        r#"use rawbuf::Cpu::{self, *};
        const LEVELS: [Cpu; 4] = [X86_64, X86_64V2, X86_64V3, X86_64V4];
        #[unsafe(no_mangle)] extern "C" fn rust_supported() -> u32 { LEVELS.iter().filter(|level| level.is_supported()).count() as u32 }
        #[unsafe(no_mangle)] extern "C" fn rust_in_use() -> u32 { LEVELS.iter().position(|level| Some(*level) == rawbuf::level_in_use()).unwrap() as u32 + 1 }"#,
    );
    succeed(scratch.cargo(&packages_folder()).args(["build", "--release"]));
    let library = packages_folder().join("release/liblevels.a");
    scratch.run(&format!(
        "cc -O2 fake_cpu.c '{}' -Wl,--gc-sections -lpthread -ldl -o fake",
        library.display()
    ));
    scratch.patch("fake", Cpu::X86_64);
    let printed = scratch.run("./fake");
    assert_eq!(printed.lines().count(), 4 * 32);
    for line in printed.lines() {
        let numbers: Vec<u32> = line.split(' ').map(|number| number.parse().unwrap()).collect();
        assert_eq!(numbers[2..], [level_that_needs(numbers[0], numbers[1]) - 1; 4], "{line}");
    }
}

#[test]
#[ignore = "is slow"]
fn the_library_the_header_and_the_patcher_agree_on_the_rooms() {
    let rooms = |scratch: &Scratch, name: &str| -> BTreeMap<_, _> {
        let stubs = Inspector::new().inspect(scratch.path(name)).unwrap().stubs;
        let key = |stub: &rawbuf_patcher::Stub| {
            (stub.edit == Edit::Site, stub.operation.name(), stub.size)
        };
        // Rust has a run-time copy site with masks and one without.
        let mut rooms = BTreeMap::new();
        for stub in &stubs {
            rooms
                .entry(key(stub))
                .and_modify(|room: &mut usize| *room = stub.room.max(*room))
                .or_insert(stub.room);
        }
        rooms
    };
    let scratch = sequences::rust();
    let mut rust = rooms(&scratch, "subjects");
    // Only the Rust library has batches.
    assert_eq!(rust.remove(&(false, "stream-lines", None)), Some(1280));
    let sizes: String = rust
        .keys()
        .filter(|key| key.1 == "copy")
        .filter_map(|key| Some(format!(" X({})", key.2?)))
        .collect();
    scratch.write("sizes.h", format!("#define EACH_SIZE(X){sizes}\n"));
    scratch.write("ask.c", IN_USE);
    scratch.run("cc -O1 -mavx512f -c header_subjects.c ask.c; ar rc c.a header_subjects.o ask.o");
    let mut header = rooms(&scratch, "c.a");
    assert_eq!(header.remove(&(true, "level", None)), Some(8));
    assert!(rust.len() > 40);
    assert_eq!(rust, header);

    scratch.write("sizes.h", "#define EACH_SIZE(X)");
    scratch.run("cc -O1 -c declared_subjects.c");
    scratch.patch("declared_subjects.o", Cpu::X86_64);
    let mut defined = rooms(&scratch, "declared_subjects.o");
    defined.retain(|key, room| key.2.is_none() && rust[key] == *room);
    assert_eq!(defined.len(), 5);
}

#[test]
fn a_program_can_ask_which_level_is_in_use() {
    let scratch = asking_for_the_level("cc");
    assert_eq!(scratch.run("./ask"), "0 0\n");
    scratch.patch("ask", Cpu::X86_64);
    assert_eq!(scratch.run("./ask"), format!("1 {}\n", host_level()));
    scratch.patch_exactly("ask", Cpu::X86_64);
    assert_eq!(scratch.run("./ask"), "1 1\n");
    assert!(!scratch.run("objdump -d ask").contains("cpuid"));
}

#[test]
#[ignore = "needs qemu-x86_64, bochs and musl-gcc"]
fn the_level_in_use_follows_the_cpu_and_the_operating_system() {
    let scratch = asking_for_the_level("musl-gcc -static");
    scratch.patch("ask", Cpu::X86_64);
    for (model, level) in MODELS {
        assert_eq!(scratch.run(&format!("qemu-x86_64 -cpu {model} ./ask")), format!("1 {level}\n"));
    }
    for (model, saved, level) in [
        ("tigerlake", 0xe7, 4),
        ("corei7_skylake_x", 0xe7, 4),
        ("tigerlake", 7, 3),
        ("tigerlake", 3, 2),
    ] {
        assert_eq!(
            scratch.run(&format!("XCR0={saved} bash bochs.sh {model} ask")),
            format!("1 {level}\n")
        );
    }
}

fn first_use_is_safe(cc: &str, links: &[&str]) {
    let scratch = Scratch::default();
    scratch.write("host.c", r#"#include <dlfcn.h>
        int main(void) { return ((int (*)(void))dlsym(dlopen("./program", RTLD_NOW), "main"))(); }"#);
    scratch.run("cc host.c -ldl -o host");
    for link in links {
        let start = if link.contains("-shared") { "./host" } else { "./program" };
        for (stubs, patches_object) in
            [("HEADER", false), ("DEFINED", true), ("LIBC", true), ("LIBC", false)]
        {
            let patch = |name| {
                if stubs == "LIBC" {
                    scratch.patch_libc(name, Cpu::X86_64)
                } else {
                    scratch.patch(name, Cpu::X86_64)
                }
            };
            scratch.run(&format!(
                "{cc} -O2 -fPIC -fno-builtin -Wall -Wextra -Werror -D{stubs} -c first_use.c"
            ));
            if patches_object {
                patch("first_use.o");
            }
            scratch.run(&format!("{cc} {link} first_use.o -lpthread -o program"));
            if !patches_object {
                patch("program");
            }
            scratch.run(start);
            let headers = scratch.run("readelf -lW program");
            assert!(!headers.contains("RWE"), "{headers}");
        }
    }
}

#[test]
#[ignore = "needs static glibc"]
fn the_first_use_may_be_in_threads_a_signal_handler_a_constructor_or_a_loaded_library() {
    first_use_is_safe("cc", &["", "-static", "-shared -Wl,-z,now,-z,relro"]);
}

#[test]
#[ignore = "needs clang-19, lld and musl-gcc"]
fn the_same_holds_with_clang_and_on_musl() {
    first_use_is_safe("clang-19 -Qunused-arguments -fuse-ld=lld", &["", "-shared -Wl,-z,now"]);
    first_use_is_safe("musl-gcc", &["-static"]);
}

/// Such a library has no data but what the loader makes read-only.
#[test]
#[ignore = "needs clang-19, lld, mold and llvm-19"]
fn a_guard_stays_writable_beside_relro_and_through_strip() {
    let scratch = Scratch::default();
    scratch.write("lib.c", "void *memcpy(void *, const void *, unsigned long); void *copy(void *a, void *b, long n) { return memcpy(a, b, n); }");
    scratch.write("host.c", "void *copy(void *, void *, long); char a[999], b[999] = {[998] = 7}; int main(void) { copy(a, b, 999); return a[998] - 7; }");
    for linker in ["bfd", "gold", "lld", "mold"] {
        for strip in ["true", "strip", "llvm-strip-19"] {
            scratch.run(&format!("clang-19 -O2 -fno-builtin -fPIC -shared -nostartfiles -fuse-ld={linker} -Wl,-z,now,-z,relro,--build-id lib.c -o lib.so; cc host.c ./lib.so -o host"));
            assert_eq!(scratch.patch_libc("lib.so", Cpu::X86_64).left, []);
            assert_eq!(
                scratch.run(&format!("{strip} lib.so 2>&1; ./host")),
                "",
                "{linker} {strip}"
            );
            rawbuf_tests::assert_verifies(&scratch.path("lib.so"), Cpu::X86_64);
        }
    }
}

#[test]
fn a_damaged_guard_fails() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 stage.c -o stage");
    let stubs = scratch.patch("stage", Cpu::X86_64).stubs;
    let (file, mut verifier) = (scratch.read("stage"), verifier());
    assert_eq!(verifier.cpu(Cpu::X86_64).verify_bytes(&file).unwrap().failures, []);

    let start = |edit, size| {
        let is_wanted = |stub: &&rawbuf_patcher::Stub| {
            (stub.edit, stub.operation, stub.size) == (edit, Operation::Copy, size)
        };
        stubs.iter().find(is_wanted).unwrap().offset.unwrap() as usize
    };
    let (site, body) = (start(Edit::Site, Some(192)), start(Edit::Body, None));
    let after = |from: usize, bytes: &[u8]| {
        from + file[from..].windows(bytes.len()).position(|window| window == bytes).unwrap()
    };
    let avx2_bits = after(body, &0x128_u32.to_le_bytes());
    let restores_rbx = after(avx2_bits, &[0x4c, 0x89, 0xd3]);
    for (at, new, complaint) in [
        (site + 3, &[2][..], "no test of the guard protects it"),
        (site + 5, &[0x83], "no test of the guard protects it"),
        (site + 2, &[0x3a], "is not an instruction that a sequence may use"),
        (site, &[0x90; 10], "no test of the guard protects it"),
        (body + 3, &[2], "no test of the guard protects it"),
        (avx2_bits, &[0x08], "whose features it has not all found"),
        (after(body, &0x3840_1000_u32.to_le_bytes()) + 3, &[0x30], "may be an illegal instruction"),
        (restores_rbx, &[0x4c, 0x89, 0xd2], "with a register changed"),
        (body - 5, &[0x15], "is not what the instruction before the room takes"),
        (body - 4, &[0; 4], "does not lie in writable data"),
    ] {
        let mut damaged = file.clone();
        damaged[at..][..new.len()].copy_from_slice(new);
        let failures = verifier.verify_bytes(&damaged).unwrap().failures;
        assert_mentions(&format!("{at:#x}: {failures:?}"), &[complaint]);
    }
}

#[test]
fn a_guard_that_starts_set_fails() {
    let scratch = Scratch::default();
    scratch.write(
        "set.c",
        format!(r#"__asm__(".data; rawbuf_guard_: .fill 128, 1, 4; .text");{}{IN_USE}"#, '\n'),
    );
    scratch.run("cc -O2 set.c -o set");
    Patcher::new().patch(scratch.path("set")).unwrap();
    let failures = verifier().verify(scratch.path("set")).unwrap().failures;
    assert_mentions(&format!("{failures:?}"), &["is set before the CPU is known"]);
}

#[test]
#[ignore = "needs static glibc"]
fn no_globals_does_not_count_a_guard() {
    let scratch = Scratch::default();
    scratch.write(
        "gate.c",
        r#"#include "rawbuf.h"
        void *rawbuf_copy_999(void *, const void *);
        static char neighbour;
        void pure(void *a, void *b, size_t n) { RAWBUF_COPY_FIXED(a, b, 192); rawbuf_stream_fill(a, 0, n); rawbuf_copy_999(a, b); }
        void impure(void *a, void *b) { RAWBUF_COPY_FIXED(a, b, 192); *(volatile char *)&neighbour = 1; }
        int main(void) { return 0; }"#,
    );
    scratch.run("cc -O2 -c gate.c");
    // Below this level a body hands long lengths to libc, which cannot be followed.
    scratch.patch("gate.o", Cpu::X86_64V3);
    scratch.run("cc gate.o -o pie; cc -static gate.o -o fixed");
    for file in ["gate.o", "pie", "fixed"] {
        let failures = |function: &str| {
            verifier().no_globals(function).verify(scratch.path(file)).unwrap().failures
        };
        assert_eq!(failures("pure"), [], "{file}");
        assert_eq!(failures("impure").len(), 1, "{file}");
        assert_mentions(&failures("impure")[0].reason, &["neighbour"]);
    }
}

#[test]
fn no_globals_does_not_count_the_librarys_guard() {
    let scratch = Scratch::default();
    scratch.package("guard_gate", RAWBUF_WITH_STUBS);
    scratch.write(
        "src/main.rs",
        "#[inline(never)] fn stage(to: &mut [u8; 192], from: &[u8; 192]) { unsafe { rawbuf::mem::write_from(to.as_mut_ptr(), from) } }
        fn main() { std::hint::black_box(stage as fn(&mut [u8; 192], &[u8; 192]))(&mut [0; 192], &[1; 192]) }",
    );
    succeed(scratch.cargo(&packages_folder()).args(["build", "--release"]));
    let program = std::fs::read(packages_folder().join("release/guard_gate")).unwrap();
    let (patched, _) = Patcher::new().cpu(Cpu::X86_64V3).patch_bytes(&program).unwrap();
    let report = verifier().no_globals("guard_gate::stage").verify_bytes(&patched).unwrap();
    assert_eq!((report.failures, report.passed.len()), (vec![], 1));
}

#[test]
fn long_fills_use_rep_stosb_on_intel_alone() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 string_fills.c -o program");
    scratch.patch("program", Cpu::X86_64);
    let qemu = runner(Cpu::X86_64V3);
    assert_eq!(scratch.run(&format!("{qemu} ./program GenuineIntel")), "01");
    assert_eq!(scratch.run(&format!("{qemu} ./program AuthenticAMD")), "00");
}

/// The header is compiled as for macOS, whose `xgetbv` hides AVX-512 until a thread has used it.
#[test]
fn macos_is_asked_whether_it_saves_avx512() {
    let scratch = Scratch::default();
    scratch.write(
        "mac.c",
        r#"#include "stepper.h"
        #include <string.h>
        #define __APPLE__
        #define RAWBUF_NO_STUBS
        #include "rawbuf.h"
        static int is_enabled, answer;
        int sysctlbyname(const char *name, void *value, size_t *len, void *new_value, size_t new_len) {
            return strcmp(name, "hw.optional.avx512f") || *len != sizeof(int) || !memcpy(value, &is_enabled, *len);
        }
        static void on_step(greg_t *registers) {
            const char *next = (const char *)registers[REG_RIP];
            int is_cpuid = !memcmp(next, "\x0f\xa2", 2), is_xgetbv = !memcmp(next, "\x0f\x01\xd0", 3);
            if (is_cpuid) registers[REG_RBX] = registers[REG_RCX] = ~0u, registers[REG_RIP] += 2;
            if (is_xgetbv) registers[REG_RAX] = 7, registers[REG_RIP] += 3;
        }
        static void ask(void) { answer = rawbuf_level_is_supported(RAWBUF_X86_64_V4); }
        int main(void) { for (; is_enabled < 2; is_enabled++) step_through(ask), printf("%d", answer); }"#,
    );
    assert_eq!(scratch.run("cc -O1 mac.c -o mac; ./mac"), "01");
}
