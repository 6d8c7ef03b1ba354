//! The kernels for `memcmp`, `bcmp`, `strlen` and `memchr`, and how musl's routines are recognised.

use rawbuf_patcher::{Cpu, Operation, Patcher, Proof, Report};
use rawbuf_tests::{LEVELS, MODELS, Scratch, assert_mentions, host_level, runner, verifier};

const BUILD: &str = "musl-gcc -O2 -fno-builtin scans.c -o program";

fn names(report: &Report) -> Vec<&str> {
    report.stubs.iter().filter_map(|stub| stub.symbol.as_deref()).collect()
}

#[test]
#[ignore = "needs musl-gcc and qemu-x86_64"]
fn every_level_passes_the_oracle() {
    let scratch = Scratch::default();
    scratch.run(&format!("{BUILD} -static -s"));
    assert_eq!(scratch.run("UNPATCHED=1 ./program quick"), "0000");
    scratch.patch_libc("program", Cpu::X86_64);
    assert_eq!(scratch.run("./program"), "1111");
    for (model, _) in MODELS {
        assert_eq!(scratch.run(&format!("qemu-x86_64 -cpu {model} ./program quick")), "1111");
    }
    for cpu in LEVELS.into_iter().chain((host_level() == 4).then_some(Cpu::X86_64V4)) {
        scratch.patch_exactly("program", cpu);
        assert_eq!(scratch.run(&format!("{} ./program", runner(cpu))), "1111", "{cpu}");
    }
}

#[test]
#[ignore = "needs musl-gcc"]
fn they_replace_musls_and_not_glibcs() {
    let scratch = Scratch::default();
    for flags in ["", "-fno-plt -s", "-static"] {
        scratch.run(&format!("{BUILD} {flags}"));
        scratch.patch_libc("program", Cpu::X86_64);
        assert_eq!(scratch.run("./program quick"), "1111", "{flags}");
    }
    let stubs = verifier().verify(scratch.path("program")).unwrap().stubs;
    let strlen = stubs.iter().find(|stub| stub.operation == Operation::Length).unwrap();
    assert_eq!(strlen.proof, Some(Proof::Tested));

    scratch.write(
        "copies.c",
        "#include <string.h>\nvoid *(*copy)(void *, const void *, size_t) = memcpy;",
    );
    scratch.run("cc -O2 -fno-builtin scans.c copies.c -o program");
    assert_eq!(names(&scratch.patch_libc("program", Cpu::X86_64)), ["memcpy"]);
}

/// GCC keeps the sums in vector registers across the call, since it sees that `strlen` uses none.
#[test]
#[ignore = "needs musl-gcc"]
fn a_programs_own_routine_is_left_alone() {
    let scratch = Scratch::default();
    scratch.write(
        "own.c",
        r#"#include <stdio.h>
        __attribute__((noinline)) unsigned long strlen(const char *s) { unsigned long n = 0; while (((volatile char *)s)[n]) n++; return n; }
        const char *volatile text = "four";
        int main(int count, char **arguments) {
            double sum = count, product = count;
            for (int i = 0; i < 5; i++) { unsigned long n = strlen(text); sum += n; product *= n; }
            printf("%g %g", sum, product);
        }"#,
    );
    for flags in ["", "-flto", "-s", "-lc", "-ffunction-sections -Wl,--sort-section=name"] {
        scratch.run(&format!("musl-gcc -O2 -fno-builtin -static {flags} own.c -o own"));
        let report = scratch.patch_libc("own", Cpu::X86_64);
        assert!(
            names(&report).contains(&"memcpy") && !names(&report).contains(&"strlen"),
            "{flags}"
        );
        assert!(report.left.iter().any(|note| note.place.as_deref() == Some("strlen")), "{flags}");
        assert_eq!(scratch.run("./own"), "21 1024", "{flags}");
    }
}

#[test]
#[ignore = "needs musl-gcc"]
fn an_unknown_build_is_found_by_its_symbol_or_named() {
    let scratch = Scratch::default();
    scratch.write(
        "other.c",
        "int memcmp(const volatile unsigned char *a, const volatile unsigned char *b, unsigned long n) {
            for (; n; n--, a++, b++) if (*a != *b) return *a - *b;
            return 0;
        }",
    );
    scratch.run(&format!(
        "cc -O1 -w -fno-builtin -fno-asynchronous-unwind-tables -c other.c -o memcmp.lo; cp /usr/lib/x86_64-linux-musl/libc.a .; ar r libc.a memcmp.lo
        {BUILD} -static libc.a; strip program -o stripped"
    ));
    let left = scratch.patch_libc("stripped", Cpu::X86_64).left;
    assert_mentions(&format!("{left:?}"), &["\"memcmp\"", "not found"]);
    assert_eq!(scratch.run("UNPATCHED=1 ./stripped quick"), "0000");
    scratch.patch_libc("program", Cpu::X86_64);
    assert_eq!(scratch.run("./program quick"), "1111");
}

/// Flips one bit in every fifth byte of the kernels. A mutant must be rejected, or pass the oracle.
#[test]
#[ignore = "needs musl-gcc"]
fn verify_rejects_a_mutant_that_answers_wrongly() {
    let scratch = Scratch::default();
    scratch.run(&format!("{BUILD} -static -s"));
    let cpu = if host_level() >= 3 { Cpu::X86_64V3 } else { Cpu::X86_64 };
    Patcher::new().libc(true).exact(true).cpu(cpu).patch(scratch.path("program")).unwrap();
    let (rejected, survived) = rawbuf_tests::mutants::of_scans(&scratch, "", 5);
    assert!(rejected > 100 && rejected > 4 * survived, "{rejected} rejected, {survived} survived");
}

#[test]
#[ignore = "needs clang-19"]
fn a_program_without_libc_is_not_taken_for_musl() {
    let scratch = Scratch::default();
    scratch.write("bare.c", "long strlen(char *s) { long n = 0; while (s && s[n]) n++; return n; } void _start(void) { for (;;); }");
    scratch.run("clang-19 -w -ffreestanding -nostdlib -static bare.c -o bare");
    let error = Patcher::new().libc(true).patch(scratch.path("bare")).unwrap_err();
    assert_mentions(&error.to_string(), &["neither a known build of musl"]);
}
