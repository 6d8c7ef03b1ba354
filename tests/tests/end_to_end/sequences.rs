//! Every sequence against tests/programs/oracle.c.

use std::sync::LazyLock;

use rawbuf_patcher::Cpu;
use rawbuf_tests::oracle::{HOST, declined_share, suites};
use rawbuf_tests::{LEVELS, MODELS, Scratch, output, packages_folder, runner, succeed, text};

use super::RAWBUF_WITH_STUBS;

fn compile(suite: usize) -> Scratch {
    let (program, sizes) = suites()[suite].clone();
    let scratch = HOST.with_oracle(sizes);
    scratch.run(&format!("cc -O1 -c {program} -o subjects"));
    scratch
}

fn bare_sites() -> Scratch {
    compile(0)
}

fn header() -> Scratch {
    compile(1)
}

fn declared() -> Scratch {
    compile(2)
}

fn build_rust(name: &str, dependencies: &str) -> Vec<u8> {
    let scratch = Scratch::default();
    scratch.package(
        name,
        &format!("[lib]\npath = 'rust_subjects.rs'\ncrate-type = ['staticlib']\n{dependencies}"),
    );
    succeed(scratch.cargo(&packages_folder()).args(["build", "--release"]));
    std::fs::read(packages_folder().join(format!("release/lib{name}.a"))).unwrap()
}

pub fn rust() -> Scratch {
    static LIBRARY: LazyLock<Vec<u8>> =
        LazyLock::new(|| build_rust("with_stubs", RAWBUF_WITH_STUBS));
    let scratch = HOST.with_oracle([]);
    scratch.write("subjects", &*LIBRARY);
    scratch
}

/// Links and runs the oracle. Gives the share of calls that were declined.
pub fn run_oracle(scratch: &Scratch, runner: &str) -> f64 {
    let quick = if runner.is_empty() { "" } else { "quick" };
    HOST.link_oracle(scratch, "subjects -lpthread -ldl");
    declined_share(scratch, &format!("{runner} ./oracle.exe {quick}"))
}

/// One file for every CPU takes this one's widest path.
fn run_as_shipped(scratch: &Scratch) {
    scratch.patch("subjects", Cpu::X86_64);
    run_oracle(scratch, "");
}

fn run_at_each_exact_level(scratch: &Scratch) -> [f64; 3] {
    if rawbuf::Cpu::X86_64V4.is_supported() {
        scratch.patch_exactly("subjects", Cpu::X86_64V4);
        run_oracle(scratch, "");
    }
    LEVELS.map(|cpu| {
        scratch.patch_exactly("subjects", cpu);
        run_oracle(scratch, runner(cpu))
    })
}

#[test]
#[ignore = "is slow"]
fn sites_keep_their_register_contract() {
    let scratch = bare_sites();
    assert!(run_oracle(&scratch, "") > 0.99, "unpatched sites do no work");
    run_as_shipped(&scratch);
    let [baseline, v2, v3] = run_at_each_exact_level(&scratch);
    assert!(baseline < 0.95 && v2 == baseline && v3 < baseline, "{baseline} {v2} {v3}");
}

#[test]
fn the_header_is_right_unpatched_and_patched() {
    let scratch = header();
    run_oracle(&scratch, "");
    run_as_shipped(&scratch);
}

#[test]
#[ignore = "is slow"]
fn the_header_rust_and_guarded_sites_are_right_at_each_exact_level() {
    for scratch in [header(), rust(), guarded("cc")] {
        run_at_each_exact_level(&scratch);
    }
}

#[test]
#[ignore = "is slow"]
fn defined_bodies_are_right() {
    let scratch = declared();
    run_as_shipped(&scratch);
    run_at_each_exact_level(&scratch);
}

#[test]
fn rust_stubs_are_right_unpatched_and_patched() {
    let scratch = rust();
    run_oracle(&scratch, "");
    run_as_shipped(&scratch);
}

#[test]
fn rust_without_the_feature_is_right_and_has_no_stubs() {
    let scratch = HOST.with_oracle([]);
    scratch.write(
        "subjects",
        build_rust("without_stubs", &RAWBUF_WITH_STUBS.replace(", 'stubs'", "")),
    );
    run_oracle(&scratch, "");
    assert!(scratch.refusal("subjects").contains("no stubs"));
}

#[test]
fn the_oracle_notices_a_wrong_sequence() {
    let scratch = HOST.with_oracle([]);
    for (wrong, complaint) in [
        ("rep movsb; notb -1(%rdi)", None),
        ("rep movsb; xor %ebx, %ebx", Some("preserved register")),
        ("push %rdi; rep movsb; pop %rax", Some("red zone")),
        ("rep movsb; inc %rax", Some("dst was not returned")),
        ("shr %rcx; rep movsb", Some("wrong bytes")),
        // These two stray only where no guard page is near.
        ("rep movsb; cmp $5, %al; jne 1f; notb -1(%rax); 1:", Some("before the destination")),
        ("rep movsb; cmp $5, %al; jne 1f; notb (%rdi); 1:", Some("after the destination")),
    ] {
        scratch.write(
            "wrong.c",
            format!(
                r#"#include "oracle.h"
                void wrong(void); __asm__(".text; wrong: mov %rdi, %rax; mov %rdx, %rcx; {wrong}; ret");
                const struct subject subjects[] = {{SUBJECT(wrong, 0, COPY, RETURNS_DST | USES_NO_STACK) {{0}}}};"#
            ),
        );
        scratch.run("cc oracle.o canaries.o wrong.c -o oracle");
        let result = output(&mut scratch.command(scratch.path("oracle")));
        assert_eq!(result.status.code(), complaint.map(|_| 1), "{wrong}");
        assert!(text(&result.stdout).contains(complaint.unwrap_or("")), "{wrong}");
    }
}

#[test]
#[ignore = "is slow"]
fn streaming_stores_are_fenced_before_every_return() {
    let scratch = declared();
    for cpu in LEVELS {
        scratch.patch("subjects", cpu);
        let (mut unfenced, mut streams) = (false, 0);
        for line in scratch.run("objdump -d --no-show-raw-insn subjects").lines() {
            streams += usize::from(line.contains("movnt"));
            unfenced = (unfenced || line.contains("movnt")) && !line.contains("sfence");
            assert!(!(unfenced && (line.contains("ret") || line.contains("jmp"))), "{cpu}: {line}");
            assert!(!line.contains("(bad)"), "{cpu}: {line}");
        }
        assert!(streams >= 10, "{cpu}: {streams}");
    }
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn each_level_runs_on_its_oldest_cpu() {
    for scratch in [bare_sites(), header(), declared(), rust()] {
        for (cpu, model) in [(Cpu::X86_64, "qemu64,-pni"), (Cpu::X86_64V2, "Nehalem")] {
            scratch.patch_exactly("subjects", cpu);
            run_oracle(&scratch, &format!("qemu-x86_64 -cpu {model}"));
        }
        scratch.patch_exactly("subjects", Cpu::X86_64V3);
        let status = scratch.run("cc oracle.o canaries.o subjects -o oracle; ulimit -c 0; qemu-x86_64 -cpu qemu64 ./oracle quick || echo $?");
        assert_eq!(status, "132\n", "v3 code is an illegal instruction there");
    }
}

/// Every kind of guarded room that C has, in few enough subjects for an emulator.
fn guarded(cc: &str) -> Scratch {
    let scratch = HOST.with_oracle([]);
    scratch.run(&format!("{cc} -O1 -Wall -Wextra -Werror -c guarded_subjects.c -o subjects"));
    scratch
}

#[test]
#[ignore = "is slow"]
fn guarded_sites_keep_their_register_contract() {
    let scratch = guarded("cc");
    run_as_shipped(&scratch);
    scratch.patch("subjects", Cpu::X86_64V3);
    run_oracle(&scratch, runner(Cpu::X86_64V3));
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn one_file_passes_the_oracle_on_every_cpu() {
    let libc = HOST.with_oracle([40, 65, 200, 300, 512]);
    libc.run("cc -O2 -fno-builtin -c libc_subjects.c -o subjects");
    libc.patch_libc("subjects", Cpu::X86_64);
    for scratch in [guarded("cc"), rust(), libc] {
        scratch.patch("subjects", Cpu::X86_64);
        for (model, _) in MODELS {
            run_oracle(&scratch, &format!("qemu-x86_64 -cpu {model}"));
        }
    }
}

/// Skylake takes the masks, and Tiger Lake the 64-byte loops too.
#[test]
#[ignore = "needs bochs and musl-gcc"]
fn avx512_passes_the_oracle_on_any_machine() {
    let scratch = guarded("musl-gcc");
    scratch.patch("subjects", Cpu::X86_64);
    // Where this CPU has AVX-512, other tests reach the streaming loop, which takes Bochs minutes.
    let shortened = "-DHUGE_LENGTH=600077";
    let longest = if rawbuf::Cpu::X86_64V4.is_supported() { shortened } else { "" };
    for (model, flags) in [("corei7_skylake_x", shortened), ("tigerlake", longest)] {
        scratch.run(&format!(
            "musl-gcc -static -O3 -fno-builtin {flags} -Dmemcmp=__builtin_memcmp -minline-all-stringops oracle.c canaries.o subjects -o oracle"
        ));
        declined_share(&scratch, &format!("BOCHS_TIMEOUT=1200 bash bochs.sh {model} oracle quick"));
    }
}
