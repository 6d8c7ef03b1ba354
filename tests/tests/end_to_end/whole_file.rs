//! `--whole-file`, and the gates that follow callees, on C.

use rawbuf_patcher::{Cpu, Verifier};
use rawbuf_tests::{Scratch, assert_mentions, verifier};

fn failures(verifier: &mut Verifier, scratch: &Scratch, name: &str) -> String {
    verifier
        .verify(scratch.path(name))
        .unwrap()
        .failures
        .iter()
        .map(|failure| format!("{failure}\n"))
        .collect()
}

#[test]
fn a_dependency_for_a_newer_cpu_is_found_and_can_be_allowed() {
    let scratch = Scratch::default();
    scratch.write("dep.c", "void dep_scale(float *v, long n) { while (n--) v[n] *= 3; } int dep_count(unsigned v) { return __builtin_popcount(v); }");
    scratch.write(
        "aes.c",
        "#include <wmmintrin.h>\n__m128i round_once(__m128i a) { return _mm_aesenc_si128(a, a); }",
    );
    scratch.run("cc -O3 -march=x86-64-v3 -c dep.c; cc -O2 -maes -c aes.c; cc -O2 -fcf-protection stage.c dep.o aes.o -o program; ar rcs lib.a dep.o");
    scratch.patch("program", Cpu::X86_64);
    let whole = || verifier().whole_file(true).clone();
    assert_mentions(
        &failures(&mut whole(), &scratch, "program"),
        &[
            "dep_*: --whole-file: 2 of its functions need x86-64-v2, x86-64-v3, above x86-64",
            "in dep_count",
            "--allow 'dep_*'",
            "needs AES",
        ],
    );
    assert_eq!(failures(whole().allow("dep_*").allow("round_once"), &scratch, "program"), "");
    assert_eq!(failures(whole().cpu(Cpu::X86_64V3), &scratch, "program").lines().count(), 1);
    assert_eq!(failures(whole().allow("dep.o"), &scratch, "lib.a"), "");
    let report = whole()
        .allow("dep_*")
        .allow("round_*")
        .allow("typo")
        .verify(scratch.path("program"))
        .unwrap();
    assert_mentions(&report.left[0].reason, &["nothing above the floor matches typo"]);
    scratch.run("strip program");
    assert_mentions(
        &failures(whole().allow("dep_*"), &scratch, "program"),
        &["without a symbol", "3 of its functions"],
    );
}

#[test]
fn data_in_code_is_no_instruction_and_hides_none() {
    let scratch = Scratch::default();
    let data = ".byte 0x06, 0xc5, 0xfc, 0x77, 0x06, 0x48, 0xb8";
    for (code, passes) in [
        ("endbr64; tzcnt %eax, %eax; xgetbv; ret".into(), true),
        (format!("ret; {data}"), true),
        (format!("jmp 1f; {data}; 1: vzeroall; ret"), false),
        (format!("ret; vzeroall; ret; nop; {data}"), false),
        ("ret; lzcnt %eax, %eax; ret".into(), false),
    ] {
        scratch.write("step.s", format!(".globl step\nstep: {code}\n.size step, . - step\n"));
        scratch.run("cc -c step.s");
        assert_eq!(
            failures(verifier().whole_file(true), &scratch, "step.o").is_empty(),
            passes,
            "{code}"
        );
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn an_extension_of_aarch64_is_above_its_floor() {
    let scratch = Scratch::default();
    scratch.write("add.c", "int add(int *at) { return __atomic_fetch_add(at, 1, 5); }");
    for (level, passes) in [("armv8-a", true), ("armv8.1-a", false)] {
        scratch.run(&format!("aarch64-linux-gnu-gcc -O2 -march={level} -c add.c"));
        assert_eq!(
            failures(verifier().whole_file(true), &scratch, "add.o").is_empty(),
            passes,
            "{level}"
        );
    }
}

const CALLERS: &str = "#include <assert.h>\n#include <stdio.h>\n#include <stdlib.h>\n#include <string.h>
    #define KEEP __attribute__((noipa))
    void *volatile kept;
    KEEP int guarded(int at) { volatile char bytes[64]; bytes[at & 63] = 1; return bytes[0]; }
    KEEP int copies(char *to, char *from, int len) { memcpy(to, from, len); return guarded(len) + 1; }
    KEEP void grow(void) { kept = malloc(9); }
    KEEP int allocates(int at) { grow(); return at; }
    KEEP void serve(void) { for (;;) grow(); }
    KEEP void loops(void) { serve(); }
    KEEP int asserts(int at) { assert(at); return at; }
    KEEP int aborts(int at) { if (at == 3) abort(); return at; }
    KEEP int above(int at) { return aborts(at) + 1; }
    KEEP int logs(int at) { return puts(\"here\") + at; }
    KEEP int calls_back(int (*callback)(void)) { return callback() + 1; }
    int main(void) { return 0; }";

#[test]
fn allocations_and_aborts_are_found_in_callees() {
    let scratch = Scratch::default();
    scratch.write("callers.c", CALLERS);
    for flags in ["", "-c", "-fno-plt"] {
        scratch.run(&format!(
            "cc -O2 -fstack-protector-strong -U_FORTIFY_SOURCE {flags} callers.c -o callers"
        ));
        for (function, allocation, panic) in [
            ("copies", "", ""),
            (
                "allocates",
                "calls grow, which calls malloc, so it uses the heap",
                "malloc, which cannot be followed",
            ),
            ("loops", "calls malloc", "never returns"),
            ("asserts", "", "calls __assert_fail, which never returns"),
            ("above", "", "calls abort, which never returns"),
            ("logs", "puts, which cannot be followed", "puts"),
            ("calls_back", "through a pointer", "through a pointer"),
        ] {
            let said = [
                failures(verifier().no_alloc(function), &scratch, "callers"),
                failures(verifier().no_panic(function), &scratch, "callers"),
            ];
            for (said, expected) in said.iter().zip([allocation, panic]) {
                assert!(
                    said.contains(expected) && said.is_empty() == expected.is_empty(),
                    "{flags} {function}: {said}"
                );
            }
        }
        assert_eq!(failures(verifier().no_globals("guarded"), &scratch, "callers"), "", "{flags}");
        assert_eq!(
            failures(
                verifier().no_alloc("logs").no_alloc("allocates").allow("put*").allow("grow"),
                &scratch,
                "callers"
            ),
            ""
        );
    }
}
