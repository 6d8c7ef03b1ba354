//! COFF and PE. x86-64 programs run under wine.

use goblin::pe::PE;
use rawbuf_patcher::{Cpu, Edit, ErrorKind, Patcher};
use rawbuf_tests::oracle::{Platform, declined_share, suites};
use rawbuf_tests::{
    LEVELS, Scratch, assert_mentions, assert_verifies, cross_folder, host_level, succeed, wine,
};

use super::{build_rust_subjects, donate, survives_damage};

const GCC: &str = "x86_64-w64-mingw32-gcc";
const CLANG: &str = "clang-19 --target=x86_64-w64-mingw32";
const MSVC: &str = "clang-19 --target=x86_64-pc-windows-msvc -ffreestanding";
const MINGW: Platform = Platform { cc: GCC, convention: "win64" };

fn run_oracle(scratch: &Scratch, inputs: &str) -> f64 {
    MINGW.link_oracle(scratch, inputs);
    declined_share(scratch, &format!("{} oracle.exe", wine()))
}

fn status(scratch: &Scratch, program: &str) -> String {
    scratch.run(&format!("{} {program} && echo 0 || echo $?", wine())).replace('\r', "")
}

#[test]
#[ignore = "needs mingw and wine"]
fn sites_bodies_and_defined_symbols_pass_the_oracle() {
    for (program, sizes) in suites() {
        let scratch = MINGW.with_oracle(sizes);
        scratch.run(&format!("{GCC} -O1 -c {program} -o subjects.o"));
        if !program.starts_with("declared") {
            run_oracle(&scratch, "subjects.o");
        }
        for cpu in LEVELS {
            scratch.patch_exactly("subjects.o", cpu);
            assert!(run_oracle(&scratch, "subjects.o") < 0.9, "{program} {cpu}");
        }
    }
}

#[test]
#[ignore = "needs Rust for Windows, mingw and wine"]
fn rust_stubs_pass_the_oracle() {
    let scratch = MINGW.with_oracle([]);
    build_rust_subjects(&scratch, "x86_64-pc-windows-msvc");
    scratch.write(
        "runtime.c",
        "int _fltused; void __CxxFrameHandler3(void) {} void __chkstk(void) {}",
    );
    run_oracle(&scratch, "subjects.a runtime.c -Wl,--gc-sections");
    for cpu in [Cpu::X86_64, Cpu::X86_64V3] {
        scratch.patch("subjects.a", cpu);
        run_oracle(&scratch, "subjects.a runtime.c -Wl,--gc-sections");
    }
}

/// The rule as Microsoft's documentation of the format states it.
fn checksum(file: &[u8]) -> u32 {
    let field = u32::from_le_bytes(file[60..64].try_into().unwrap()) as usize + 88;
    let words =
        file.chunks(2).enumerate().filter(|(index, _)| !(field..field + 4).contains(&(2 * index)));
    let sum = words.fold(0, |sum: u32, (_, word)| {
        let sum = sum + u32::from(word[0]) + u32::from(*word.get(1).unwrap_or(&0)) * 256;
        (sum & 0xffff) + (sum >> 16)
    });
    sum + file.len() as u32
}

/// Each function's range and unwind codes.
fn unwind_data(file: &[u8]) -> Vec<String> {
    let image = PE::parse(file).unwrap();
    let data = image.exception_data.unwrap();
    let describe = |function: goblin::pe::exception::RuntimeFunction| {
        let info = data.get_unwind_info(function, &image.sections).unwrap();
        format!("{function:?} {:?}", info.unwind_codes().collect::<Result<Vec<_>, _>>().unwrap())
    };
    data.functions().map(|function| describe(function.unwrap())).collect()
}

#[test]
#[ignore = "needs mingw, clang-19 and wine"]
fn programs_keep_their_unwind_data_and_get_a_new_checksum() {
    let scratch = Scratch::default();
    for compiler in [GCC, CLANG] {
        for flags in
            ["-O0 -std=c89", "-O2 -masm=intel -ffunction-sections", "-Os -g -fstack-protector-all"]
        {
            scratch.run(&format!(
                "{compiler} {flags} -Wall -Wextra -Wconversion -Werror -c stage.c
                {GCC} -static -fstack-protector -Wl,--gc-sections stage.o -o stage.exe; printf odd >> stage.exe"
            ));
            let before = scratch.read("stage.exe");
            assert_eq!(status(&scratch, "stage.exe"), "0 1\n0\n");
            assert_eq!(scratch.patch("stage.exe", Cpu::X86_64V3).format, "PE x86-64 executable");
            assert_eq!(status(&scratch, "stage.exe"), "3 1\n0\n", "{compiler} {flags}");
            let after = scratch.read("stage.exe");
            assert_eq!((after.len(), unwind_data(&after)), (before.len(), unwind_data(&before)));
            let header = PE::parse(&after).unwrap().header.optional_header.unwrap();
            assert_eq!(header.windows_fields.check_sum, checksum(&after));

            scratch.patch("stage.exe", Cpu::X86_64);
            assert!(scratch.read("stage.exe") == Patcher::new().patch_bytes(&before).unwrap().0);
        }
    }
}

#[test]
#[ignore = "needs mingw and wine"]
fn a_stripped_dll_is_patched_and_a_signed_one_refused() {
    let scratch = Scratch::default();
    scratch.write("host.c", "int stage(void); int main(void) { return stage(); }");
    scratch.run(&format!("{GCC} -O2 -shared -s -flto -Dmain=stage stage.c -o stage.dll; {GCC} host.c stage.dll -o host.exe"));
    assert_eq!(scratch.patch("stage.dll", Cpu::X86_64V2).format, "PE x86-64 shared library");
    assert_eq!(status(&scratch, "host.exe"), "2 1\n0\n");

    let mut signed = scratch.read("stage.dll");
    let (directory, end) = (usize::from(signed[60]) + 24 + 112 + 4 * 8, signed.len() as u32);
    signed[directory..][..8].copy_from_slice(&[end, 16].map(u32::to_le_bytes).concat());
    signed.extend(b"\x10\0\0\0\0\x02\x02\0signed..");
    scratch.write("signed.dll", signed);
    assert_mentions(&scratch.refusal("signed.dll"), &["Authenticode", "patch first, then sign"]);
    assert_eq!(
        Patcher::new().patch(scratch.path("signed.dll")).unwrap_err().kind(),
        ErrorKind::Signed
    );
    assert!(!scratch.patch("signed.dll", Cpu::X86_64V2).changed);
}

#[test]
#[ignore = "needs mingw and wine"]
fn an_avx_caller_keeps_its_values_in_saved_registers() {
    let scratch = Scratch::default();
    scratch.write(
        "avx.c",
        r#"#include "rawbuf.h"
        typedef float lanes __attribute__((vector_size(32)));
        volatile lanes step = {1, 2, 3, 4, 5, 6, 7, 8};
        char from[256], to[256];
        __attribute__((target("avx2"))) int main(void) {
            register lanes sum __asm__("ymm9") = step;
            __asm__("" : "+x"(sum));
            size_t left = 256;
            RAWBUF_SITE_(RAWBUF_OP_COPY_, 256, RAWBUF_COPY_ROOM_(256), to, from, left);
            __asm__("" : "+x"(sum));
            return left || sum[7] != 8;
        }"#,
    );
    scratch.run(&format!("{GCC} -O2 avx.c -o avx.exe"));
    scratch.patch("avx.exe", Cpu::X86_64V3);
    assert_eq!(status(&scratch, "avx.exe"), "0\n");
}

const NO_RUNTIME: &str = "int a(void), b(void); int _fltused; void __chkstk(void) {}
    int memcmp(const char *l, const char *r, unsigned long long n) { while (n--) if (l[n] != r[n]) return 1; return 0; }
    int main(void) { return a() + b() + 7; }";

#[test]
#[ignore = "needs mingw, clang-19, lld, llvm-19 and wine"]
fn objects_of_every_kind_grow_inside_archives() {
    let scratch = Scratch::default();
    scratch.write("main.c", NO_RUNTIME);
    scratch.write("imports.def", "LIBRARY other\nEXPORTS\nunused");
    scratch.run(&format!(
        "mkdir a b; {MSVC} -w -c main.c -o main.obj; llvm-dlltool-19 -m i386:x86-64 -d imports.def -l imports.lib
        {GCC} -O2 -g -DENTRY=a -c declares.c -o a/util.o; {GCC} -O2 -Wa,-mbig-obj -DENTRY=b -c declares.c -o b/util.o
        x86_64-w64-mingw32-ar qcs gnu.a a/util.o b/util.o
        {MSVC} -O2 -g -Xclang -cfguard-no-checks -DENTRY=a -c declares.c -o a/util.o
        {MSVC} -O2 -ffunction-sections -DENTRY=b -c declares.c -o b/util.o
        llvm-lib-19 /out:microsoft.lib a/util.o imports.lib b/util.o"
    ));
    for archive in ["gnu.a", "microsoft.lib"] {
        survives_damage(&scratch.read(archive));
        let report = scratch.patch(archive, Cpu::X86_64V3);
        assert_eq!(
            report.stubs.iter().filter(|stub| stub.edit == Edit::Define).count(),
            4,
            "{archive}"
        );
        assert_eq!(
            report.stubs[0].references.unwrap().calls + report.stubs[1].references.unwrap().calls,
            1
        );
        assert_eq!((report.left, report.warnings), (vec![], vec![]));
        scratch.patch(archive, Cpu::X86_64);
        assert!(!scratch.run(&format!("llvm-nm-19 -u {archive}")).contains("rawbuf"));
        scratch.run(&format!("lld-link-19 /entry:main /subsystem:console /opt:ref,icf main.obj {archive} /out:lld.exe"));
        assert_eq!(status(&scratch, "lld.exe"), "7\n", "{archive}");
        assert_verifies(&scratch.path("lld.exe"), Cpu::X86_64);
    }
    scratch.run(&format!("{GCC} -w main.c gnu.a -o gnu.exe"));
    assert_eq!(status(&scratch, "gnu.exe"), "7\n");
    survives_damage(&scratch.read("lld.exe"));
    let error = Patcher::new().libc(true).patch(scratch.path("gnu.a")).unwrap_err();
    assert_mentions(&error.to_string(), &["COFF", "ELF only"]);
}

#[test]
#[ignore = "needs clang-19, lld and wine"]
fn an_object_of_over_65280_sections() {
    let scratch = Scratch::default();
    let sections: String =
        (0..66_000).map(|index| format!(".section .text${index},\"xr\"\nret\n")).collect();
    scratch.write("big.s", sections + ".text\n.globl main\nmain: lea 8(%rsp), %rcx; lea seven(%rip), %rdx; call rawbuf_copy_4; mov (%rax), %eax; ret\nseven: .long 7");
    scratch.run(&format!("{MSVC} -w -c big.s -o big.obj"));
    scratch.patch("big.obj", Cpu::X86_64);
    scratch.run("lld-link-19 /entry:main /subsystem:console big.obj");
    assert_eq!(status(&scratch, "big.exe"), "7\n");
}

#[test]
#[ignore = "needs clang-19 and lld"]
fn arm64_objects_and_images_are_patched_and_link() {
    let scratch = Scratch::default();
    let cc = "clang-19 --target=aarch64-pc-windows-msvc -ffreestanding -O2 -c";
    scratch.write("main.c", NO_RUNTIME.replace("a() + b()", "a()") + "void memcpy(), memmove(), memset(); void memcpy() {} void memmove() {} void memset() {}");
    scratch.write("sizes.h", "#define EACH_SIZE(X) X(192) X(500)");
    scratch.run(&format!("{cc} -w -DENTRY=a main.c declares.c header_subjects.c"));
    assert_eq!(scratch.patch("declares.o", Cpu::Armv8A).format, "COFF AArch64 object");
    scratch.run("lld-link-19 /entry:main /subsystem:console /include:subjects main.o declares.o header_subjects.o");
    assert!(scratch.patch("main.exe", Cpu::Armv8A).stubs.len() > 12);
    scratch.run(&format!("{cc} -DDECLARES donated.c donor.c"));
    donate(&scratch, "donated.o", Cpu::Armv8A);
    scratch.run("lld-link-19 /entry:main /subsystem:console donated.o");
}

#[test]
#[ignore = "needs mingw and wine"]
fn a_donors_constants_are_not_taken_for_its_own_section() {
    let scratch = Scratch::default();
    // COFF keeps the second table's offset in the instruction, where it looks like a distance.
    scratch.write(
        "donor.c",
        "static const int a[8] = {1, 2, 3, 4, 5, 6, 7, 8}, b[8] = {10, 20, 30, 40, 50, 60, 70, 80};
        int combine(int x, int y) { return a[x & 7] + b[y & 7]; }
        int outside(void); int other(void) { return outside() + 1; }",
    );
    scratch.run(&format!("{GCC} -O2 -c donor.c; {GCC} -O2 donated.c -o program.exe"));
    donate(&scratch, "program.exe", Cpu::X86_64);
    assert_eq!(status(&scratch, "program.exe"), "64\n");
}

#[test]
#[ignore = "needs mingw, clang-19 and wine"]
fn a_donor_replaces_and_defines() {
    let scratch = Scratch::default();
    for compiler in [GCC, CLANG] {
        scratch.run(&format!(
            "{compiler} -O0 -DRETURNS_STRUCT -c donated.c; {GCC} donated.o -o program.exe"
        ));
        assert_eq!(status(&scratch, "program.exe"), "8\n");
        scratch.run(&format!(
            "{compiler} -O2 -Wall -Wextra -Werror -c donor.c donated.c; {GCC} -s donated.o -o program.exe
            {compiler} -O0 -DDECLARES -c donated.c"
        ));
        assert_eq!(status(&scratch, "program.exe"), "8\n");
        donate(&scratch, "program.exe", Cpu::X86_64);
        assert_eq!(status(&scratch, "program.exe"), "15\n");
        donate(&scratch, "donated.o", Cpu::X86_64);
        scratch.run(&format!("{GCC} donated.o -o program.exe"));
        assert_eq!(status(&scratch, "program.exe"), "115\n");
    }
    scratch.run("cc -O2 -c donor.c");
    let error = Patcher::new().with(scratch.path("donor.o")).patch(scratch.path("program.exe"));
    assert_mentions(&error.unwrap_err().to_string(), &["x86-64, not x86-64 on Windows"]);
}

#[test]
#[ignore = "needs Rust with its source, mingw and wine"]
fn after_link_works_with_mingw() {
    const TARGET: &str = "x86_64-pc-windows-gnu";
    let scratch = Scratch::default();
    scratch.hooked_package("mingw");
    succeed(scratch.cross_cargo().env("RUSTC_BOOTSTRAP", "1").args([
        "build",
        "-Zbuild-std",
        "--target",
        TARGET,
    ]));
    std::fs::copy(cross_folder().join(TARGET).join("debug/mingw.exe"), scratch.path("mingw.exe"))
        .unwrap();
    assert_verifies(&scratch.path("mingw.exe"), Cpu::X86_64);
    // Rust's library wants this of Windows 10, and wine 8 lacks it.
    scratch.write("random.c", "char SystemFunction036(void *, unsigned); int ProcessPrng(void *to, unsigned n) { return SystemFunction036(to, n); }");
    scratch.run(&format!("{GCC} -shared random.c -o bcryptprimitives.dll"));
    assert_eq!(status(&scratch, "mingw.exe"), "x86-64\n0\n");
}

#[test]
#[ignore = "needs mingw and clang-19"]
fn comdat_functions_and_other_machines_are_named() {
    let scratch = Scratch::default();
    scratch.write(
        "inline.cpp",
        "#include \"rawbuf.h\"\ninline void shared(void *a, void *b) { RAWBUF_COPY_FIXED(a, b, 192); }
        auto keep = shared; void own(void *a, void *b) { RAWBUF_COPY_FIXED(a, b, 192); }",
    );
    scratch.run(&format!("{MSVC} -O2 -ffunction-sections -c inline.cpp; clang-19 --target=i686-pc-windows-msvc -c donor.c"));
    let warnings = scratch.patch("inline.o", Cpu::X86_64).warnings;
    assert_eq!(warnings.len(), 1, "{warnings:?}");
    assert_mentions(&warnings[0].to_string(), &["shared", "COMDAT"]);
    scratch.run("lld-link-19 /dll /noentry /safeseh:no donor.o /out:old.dll");
    assert_mentions(&scratch.refusal("donor.o"), &["32-bit"]);
    assert_mentions(&scratch.refusal("old.dll"), &["32-bit"]);
    scratch.run("echo 'int f(void) { return 0; }' | clang-19 --target=arm64ec-pc-windows-msvc -xc -c - -o hybrid.o");
    assert_mentions(&scratch.refusal("hybrid.o"), &["ARM64EC"]);
}

#[test]
#[ignore = "needs mingw, clang-19 and wine"]
fn guarded_rooms_pass_the_oracle() {
    let scratch = MINGW.with_oracle([192]);
    for (compiler, program) in [(GCC, "guarded_subjects.c"), (CLANG, "header_subjects.c")] {
        scratch.run(&format!("{compiler} -O1 -c {program} -o subjects.o"));
        scratch.patch("subjects.o", Cpu::X86_64);
        assert!(run_oracle(&scratch, "subjects.o") < 0.9);
        if host_level() == 4 {
            scratch.patch_exactly("subjects.o", Cpu::X86_64V4);
            assert!(run_oracle(&scratch, "subjects.o") < 0.9);
        }
    }
}

#[test]
#[ignore = "needs mingw, clang-19 and wine"]
fn the_best_donor_runs_with_its_constants() {
    for compiler in [GCC, CLANG] {
        super::assert_donors_are_chosen(
            &format!("{compiler} -c"),
            &super::X86_64_LEVELS,
            host_level(),
            |scratch, object| {
                scratch
                    .run(&format!("{GCC} {object} -o program.exe; {} program.exe", wine()))
                    .replace('\r', "")
            },
        );
    }
}

/// The room holds no relocation, so its bytes run as well in a Linux program.
#[test]
#[ignore = "needs clang-19, llvm-19, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn an_arm64_donors_constants_come_along() {
    let compile = "clang-19 --target=aarch64-pc-windows-msvc -ffreestanding -c";
    super::assert_donors_are_chosen(compile, &[(Cpu::Armv8A, "")], 1, |scratch, object| {
        let stubs = rawbuf_patcher::Inspector::new().inspect(scratch.path(object)).unwrap().stubs;
        let (room, start) = (stubs[0].offset.unwrap(), stubs[0].address.unwrap());
        scratch.write("room.s", format!(".globl which\n.p2align 6\n.skip {start}\nwhich: .incbin \"{object}\", {room}, {}\n", stubs[0].room));
        scratch.run("aarch64-linux-gnu-gcc -DDECLARES -Wl,-z,noexecstack leveled.c room.s -o program; qemu-aarch64 -L /usr/aarch64-linux-gnu ./program")
    });
}

#[test]
#[ignore = "needs mingw and wine"]
fn the_fallback_is_reached_after_a_prologue_of_any_length() {
    let scratch = Scratch::default();
    scratch.run(&format!("{GCC} -O2 -DLEVEL=2 -c leveled_donor.c -o donor.o"));
    for padding in 1..4 {
        scratch.run(&format!(
            "{GCC} -O2 -fpatchable-function-entry={padding} leveled.c -o program.exe"
        ));
        let patch = |exact| {
            Patcher::new()
                .exact(exact)
                .with_for(Cpu::X86_64V2, scratch.path("donor.o"))
                .patch(scratch.path("program.exe"))
        };
        // The second patch can use no donor, and writes a jump to where the first one's led.
        patch(false).and_then(|_| patch(true)).unwrap();
        assert_eq!(status(&scratch, "program.exe"), "28 0\n0\n");
    }
}
