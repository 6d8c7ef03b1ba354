//! rawbuf.h under compilers, flags and linkers.

use rawbuf_patcher::{Cpu, Edit, Report};
use rawbuf_tests::{LEVELS, Scratch, assert_mentions, runner, verifier};

const STRICT: &str = "-Wall -Wextra -Wshadow -Wconversion -pedantic -Werror";

fn build_patch_and_run(scratch: &Scratch, compiler: &str) -> Report {
    scratch.run(&format!("{compiler} {STRICT} stage.c -o stage"));
    assert_eq!(scratch.run("./stage"), "0 1\n", "{compiler}");
    let len = scratch.read("stage").len();
    let report = scratch.patch("stage", Cpu::X86_64V3);
    assert_eq!(scratch.run(&format!("{} ./stage", runner(Cpu::X86_64V3))), "3 1\n", "{compiler}");
    assert_eq!(scratch.read("stage").len(), len, "{compiler}");
    let count = |edit| report.stubs.iter().filter(|stub| stub.edit == edit).count();
    assert!(count(Edit::Site) >= 6 && count(Edit::Body) == 5, "{compiler}: {:#?}", report.stubs);
    report
}

fn works_with_every_flag(compiler: &str) {
    let scratch = Scratch::default();
    for flags in [
        "-O0",
        "-O1 -masm=intel",
        "-O2 -static",
        "-O2 -static-pie -fPIE -s",
        "-O3 -no-pie -fno-pie",
        "-Os -flto -s",
        "-O2 -ffunction-sections -Wl,--gc-sections -fno-plt",
        "-O0 -g -fstack-protector-all -fcf-protection -finstrument-functions",
        "-O2 -fno-asynchronous-unwind-tables -Wl,-z,noseparate-code",
    ] {
        build_patch_and_run(&scratch, &format!("{compiler} {flags}"));
    }
}

#[test]
#[ignore = "needs static glibc and a C compiler with LTO"]
fn c() {
    works_with_every_flag("cc -std=c89");
}

#[test]
#[ignore = "needs g++ and clang-19"]
fn cpp_and_clang() {
    for compiler in [
        "g++ -x c++ -std=c++17",
        "clang-19 -std=c11 -fuse-ld=lld",
        "clang++-19 -x c++ -fuse-ld=lld",
    ] {
        works_with_every_flag(compiler);
    }
}

#[test]
#[ignore = "needs clang-19, lld, gold, mold and musl-gcc"]
fn other_linkers_and_musl() {
    let scratch = Scratch::default();
    for linker in ["lld -flto=thin", "gold", "mold"] {
        build_patch_and_run(
            &scratch,
            &format!(
                "clang-19 -O2 -ffunction-sections -Wl,--icf=all,--gc-sections -fuse-ld={linker}"
            ),
        );
    }
    build_patch_and_run(&scratch, "musl-gcc -O2 -static");
}

#[test]
fn a_report_names_the_function_and_the_sequence() {
    let report = build_patch_and_run(&Scratch::default(), "cc -O2");
    assert_eq!(report.format, "ELF x86-64 executable");
    let site = report.stubs.iter().find(|stub| stub.size == Some(192)).unwrap();
    assert_mentions(&site.place(), &["main", ".text"]);
    assert_eq!(site.sequence.as_deref(), Some("AVX2 unrolled, 6 x 32 bytes"));
}

#[test]
fn a_shared_library_is_patched() {
    let scratch = Scratch::default();
    scratch.write("host.c", "int stage(void); int main(void) { return stage(); }");
    scratch.run("cc -O2 -shared -fPIC -s -Dmain=stage stage.c -o libstage.so; cc host.c -L. -lstage -o host");
    for (code, cpu) in (1..).zip(LEVELS) {
        assert_eq!(scratch.patch("libstage.so", cpu).format, "ELF x86-64 shared library");
        assert_eq!(
            scratch.run(&format!("LD_LIBRARY_PATH=. {} ./host", runner(cpu))),
            format!("{code} 1\n")
        );
    }
}

#[test]
fn without_vector_registers_the_header_is_plain_c() {
    let scratch = Scratch::default();
    assert_eq!(
        scratch.run(&format!("cc {STRICT} -O2 -DRAWBUF_NO_STUBS stage.c -o stage; ./stage")),
        "0 1\n"
    );
    assert_mentions(&scratch.refusal("stage"), &["no stubs"]);
    scratch.write(
        "kernel.c",
        "#include \"rawbuf.h\"\nvoid f(void *a, void *b, size_t n) { RAWBUF_COPY(a, b, n); }",
    );
    scratch.run("cc -O2 -mgeneral-regs-only -c kernel.c");
    assert_mentions(&scratch.refusal("kernel.o"), &["no stubs"]);
}

#[test]
fn an_avx_caller_keeps_its_values_across_a_site() {
    let scratch = Scratch::default();
    scratch.write(
        "avx.c",
        r#"#include "rawbuf.h"
        typedef float lanes __attribute__((vector_size(32)));
        volatile lanes step = {1, 2, 3, 4, 5, 6, 7, 8};
        char from[256], to[256];
        int main(void) {
            lanes sum = step;
            for (int i = 0; i < 9; i++) { RAWBUF_COPY_FIXED(to, from, 256); sum += step; }
            return sum[0] != 10 || sum[7] != 80;
        }"#,
    );
    scratch.run("cc -O2 -mavx2 avx.c -o avx");
    scratch.patch("avx", Cpu::X86_64V3);
    scratch.run(&format!("{} ./avx", runner(Cpu::X86_64V3)));
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn a_program_learns_that_the_cpu_is_too_old() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 stage.c -o stage");
    for (code, cpu) in (1..).zip(LEVELS) {
        scratch.patch("stage", cpu);
        for (newest, model) in (1..).zip(["qemu64", "Nehalem", "Haswell"]) {
            let expected = format!("{code} {}\n", u8::from(code <= newest));
            assert_eq!(scratch.run(&format!("qemu-x86_64 -cpu {model} ./stage")), expected);
        }
    }
}

#[test]
#[ignore = "needs g++"]
fn a_comdat_function_is_named_with_advice() {
    let scratch = Scratch::default();
    scratch.write(
        "inline.cpp",
        "#include \"rawbuf.h\"
        template <class T> __attribute__((noinline)) void put(void *dst, const T &value) { RAWBUF_WRITE(dst, &value); }
        struct Big { char bytes[192]; };
        template void put(void *, const Big &);",
    );
    scratch.run("g++ -O2 -c inline.cpp");
    let report = scratch.patch("inline.o", Cpu::X86_64V3);
    assert_mentions(&report.warnings[0].to_string(), &["put", "COMDAT", "linked image"]);

    let call = "inline void *shared(void *a, void *b) { return rawbuf_copy(a, b, 999); } auto use = shared;";
    for prelude in [
        "#include \"rawbuf.h\"",
        "extern \"C\" void *rawbuf_copy(void *, const void *, unsigned long);",
    ] {
        scratch.write("calls.cpp", format!("{prelude}\n{call}"));
        scratch.run("g++ -O2 -c calls.cpp");
        assert_mentions(
            &scratch.patch("calls.o", Cpu::X86_64V3).warnings[0].to_string(),
            &["shared", "COMDAT"],
        );
    }
}

#[test]
#[ignore = "needs clang-19, and gcc's AddressSanitizer"]
fn a_sanitizer_sees_every_overflow() {
    let scratch = Scratch::default();
    for operation in [
        "RAWBUF_COPY(small, large, n * 24)",
        "RAWBUF_FILL(small, 1, n * 24)",
        "RAWBUF_COPY_FIXED(other, large + 72, 192)",
        "rawbuf_move(small, large, n * 24)",
        "rawbuf_stream_fill(small, 1, n * 200)",
    ] {
        scratch.write(
            "overflow.c",
            format!(
                "#include <stdlib.h>\n#include \"rawbuf.h\"
                int main(int n, char **v) {{ char *volatile large = calloc(256, 1), *volatile other = malloc(256), *volatile small = calloc(16, 1); {operation}; _Exit(0); }}"
            ),
        );
        scratch.run("gcc -O1 -fsanitize=address overflow.c -o overflow");
        assert_mentions(&scratch.refusal("overflow"), &["no stubs", "sanitizer"]);
        assert_mentions(&scratch.run("! ./overflow 2>&1"), &["heap-buffer-overflow"]);
    }
    for sanitizer in ["address", "hwaddress", "memory", "thread"] {
        scratch.run(&format!("clang-19 -O1 -fsanitize={sanitizer} -c stage.c"));
        assert_mentions(&scratch.refusal("stage.o"), &["no stubs", "--allow-no-stubs"]);
        scratch.run(&format!("clang-19 -O1 -fsanitize={sanitizer} -c declares.c"));
        assert_mentions(&scratch.refusal("declares.o"), &["sanitizer", "rawbuf.h"]);
    }
    scratch.run("gcc -O1 -fsanitize=undefined -c stage.c");
    scratch.patch("stage.o", Cpu::X86_64);
}

#[test]
#[ignore = "needs g++ and clang-19"]
fn a_type_that_is_not_trivially_copyable_does_not_compile() {
    let scratch = Scratch::default();
    for operation in [
        "RAWBUF_READ(item, bytes)",
        "RAWBUF_WRITE(bytes, (const T *)item)",
        "RAWBUF_READ_ARRAY(items, bytes, 2)",
        "RAWBUF_WRITE_ARRAY(bytes, &items, 1)",
    ] {
        scratch.write(
            "typed.cpp",
            format!(
                "#include <string>\nextern \"C\" {{\n#include \"rawbuf.h\"\n}}
                struct Item {{ NAME name; char rest[160]; }} items[2];
                template <class T> void put(T *item, void *bytes) {{ (void)item; {operation}; }}
                template void put(Item *, void *);"
            ),
        );
        for compiler in ["g++ -std=c++11", "clang++-19 -std=c++20", "g++ -DRAWBUF_NO_STUBS"] {
            scratch.run(&format!("{compiler} -Wall -Wextra -Werror -DNAME=int -c typed.cpp"));
            let error =
                scratch.run(&format!("! {compiler} -w -DNAME=std::string -c typed.cpp 2>&1"));
            assert_mentions(&error, &["must_be_trivially_copyable"]);
        }
    }
}

#[test]
#[ignore = "needs bolt-19 and qemu-x86_64"]
fn a_program_is_patched_before_bolt_and_refused_after() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -Wl,-q stage.c -o stage");
    scratch.patch("stage", Cpu::X86_64);
    scratch.run("llvm-bolt-19 stage -o bolted; strip bolted -o stripped");
    assert_eq!(scratch.run("./bolted; qemu-x86_64 -cpu qemu64 ./bolted"), "1 1\n1 1\n");
    for name in ["bolted", "stripped"] {
        assert_mentions(&scratch.refusal(name), &["before BOLT"]);
        assert_mentions(
            &verifier().verify(scratch.path(name)).unwrap_err().to_string(),
            &["before BOLT"],
        );
    }
}

#[test]
fn a_function_may_have_a_lower_target_than_its_file() {
    let scratch = Scratch::default();
    scratch.write(
        "targets.c",
        r#"#include "rawbuf.h"
        #define BODY { RAWBUF_FILL(to, 1, len); RAWBUF_COPY(to + len, to, len); RAWBUF_COPY_FIXED(to + 200, to, 200); }
        __attribute__((target("arch=x86-64"), noinline)) void old(char *to, size_t len) BODY
        void new(char *to, size_t len) BODY
        __attribute__((target("arch=x86-64"))) int main(void) { static char to[400]; old(to, 40); return to[279] - 1; }"#,
    );
    for level in ["-O0", "-O2"] {
        scratch.run(&format!(
            "cc {level} -Wall -Wextra -Werror -march=x86-64-v4 targets.c -o targets"
        ));
        let stubs = scratch.patch("targets", Cpu::X86_64).stubs;
        assert_eq!(scratch.run("./targets"), "");
        // With optimization, a function of the file's own target still has its masked sites inline.
        let masked =
            stubs.iter().filter(|stub| stub.symbol.as_deref() == Some("new") && stub.room == 304);
        assert_eq!(masked.count(), if level == "-O2" { 2 } else { 0 });
    }
}
