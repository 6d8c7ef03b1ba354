//! Objects that only declare stub symbols.

use rawbuf_patcher::{Cpu, Inspector, State};
use rawbuf_tests::{LEVELS, Scratch, assert_mentions, runner};

fn links_and_runs(scratch: &Scratch, compile: &str, link: &str) {
    scratch.run(&format!("{compile} -c declares.c"));
    scratch.patch("declares.o", Cpu::X86_64V3);
    assert!(!scratch.run("nm -u declares.o").contains("rawbuf"), "{compile}");
    scratch.run(&format!(
        "{link} -Wl,--fatal-warnings declares.o -o declares; {} ./declares",
        runner(Cpu::X86_64V3)
    ));
}

#[test]
#[ignore = "needs static glibc"]
fn an_object_links_with_no_library() {
    let scratch = Scratch::default();
    for (compile, link) in [
        ("-O0", ""),
        ("-O2 -fPIC -fno-plt", ""),
        ("-O2 -fno-pie", "-no-pie -static"),
        ("-O2 -fno-pie -mcmodel=large", "-no-pie"),
        ("-O2 -g -gz -ffunction-sections", "-Wl,--gc-sections"),
    ] {
        links_and_runs(&scratch, &format!("cc {compile}"), &format!("cc {link}"));
    }
}

#[test]
#[ignore = "needs clang-19, lld, gold and mold"]
fn clang_objects_link_with_every_linker() {
    let scratch = Scratch::default();
    for linker in ["bfd", "gold", "lld -Wl,--icf=safe", "mold -Wl,--icf=safe"] {
        links_and_runs(
            &scratch,
            "clang-19 -O2 -g -faddrsig -ffunction-sections",
            &format!("clang-19 -fuse-ld={linker}"),
        );
    }
    scratch.run("clang-19 -O2 -Wa,--crel,--allow-experimental-crel -c declares.c stage.c");
    assert_mentions(&scratch.refusal("declares.o"), &["CREL"]);
    scratch.patch("stage.o", Cpu::X86_64);
    assert_eq!(scratch.run("clang-19 -fuse-ld=lld stage.o -o stage; ./stage"), "1 1\n");
}

#[test]
fn the_report_counts_each_kind_of_reference() {
    let scratch = Scratch::default();
    for (flags, calls, got_calls) in [("-fPIC", 1, 0), ("-fPIC -fno-plt", 0, 1)] {
        scratch.run(&format!("cc -O2 -fno-tree-pre -fno-gcse {flags} -c declares.c"));
        let before = Inspector::new().inspect(scratch.path("declares.o")).unwrap();
        assert!(before.stubs.iter().all(|stub| stub.state == State::Undefined));
        let report = scratch.patch("declares.o", Cpu::X86_64);
        let references =
            |size| report.stubs.iter().find(|stub| stub.size == size).unwrap().references.unwrap();
        let general = references(None);
        assert_eq!((general.calls, general.got_calls), (calls, got_calls), "{flags}");
        assert_eq!(
            (general.address_loads, general.data_pointers, references(Some(192)).tail_jumps),
            (1, 1, 1),
            "{flags}"
        );
    }
}

#[test]
fn a_call_is_replaced_where_the_copy_fits() {
    let scratch = Scratch::default();
    scratch.write(
        "small.c",
        "void *rawbuf_copy_8(void *, const void *);
        int main(void) { long a[2] = {1, 2}, b[2] = {3, 4}; return rawbuf_copy_8(a, b) != a || a[0] != 3 || a[1] != 2; }",
    );
    for flags in ["", "-fno-plt"] {
        scratch.run(&format!("cc -O2 -fno-stack-protector {flags} -c small.c"));
        assert_eq!(scratch.patch("small.o", Cpu::X86_64).stubs[0].references.unwrap().replaced, 1);
        assert!(!scratch.run("objdump -d small.o").contains("call"));
        scratch.run("cc small.o -o small; ./small");
    }
}

#[test]
#[ignore = "is slow"]
fn retargeting_gives_the_bytes_of_patching_once() {
    let scratch = Scratch::default();
    scratch
        .run("cc -O2 -c declares.c stage.c; cc stage.o -o stage; ar rcs both.a declares.o stage.o");
    for name in ["declares.o", "stage.o", "stage", "both.a"] {
        let original = scratch.read(name);
        for first in LEVELS {
            for second in LEVELS {
                let elsewhere = Scratch::default();
                elsewhere.write("other name", &original);
                elsewhere.patch("other name", second);
                scratch.write(name, &original);
                scratch.patch(name, first);
                assert_eq!(scratch.patch(name, second).changed, first != second);
                assert!(
                    scratch.read(name) == elsewhere.read("other name"),
                    "{name}: {first}, then {second}"
                );
            }
        }
    }
}

#[test]
fn objects_of_different_levels_keep_their_own_bodies() {
    let scratch = Scratch::default();
    scratch.write(
        "main.c",
        "int a(void), b(void), c(void); int main(void) { return a() + b() + c(); }",
    );
    for (name, cpu) in [("a", Cpu::X86_64V3), ("b", Cpu::X86_64), ("c", Cpu::X86_64V3)] {
        scratch.run(&format!("cc -O2 -DENTRY={name} -c declares.c -o {name}.o"));
        scratch.patch(&format!("{name}.o"), cpu);
    }
    scratch.run(&format!("cc main.c a.o b.o c.o -o all; {} ./all", runner(Cpu::X86_64V3)));
    let calls = scratch.run("objdump -d --disassemble=b all");
    assert!(calls.contains("<rawbuf_copy.x86-64>") && !calls.contains("x86-64-v3"), "{calls}");
}

#[test]
fn an_object_is_retargeted_after_other_tools_rewrote_it() {
    let scratch = Scratch::default();
    for rewrite in
        ["strip --strip-debug declares.o", "ld -r declares.o -o new.o; mv new.o declares.o"]
    {
        scratch.run("cc -O2 -g -c declares.c");
        scratch.patch("declares.o", Cpu::X86_64V3);
        scratch.run(rewrite);
        scratch.patch("declares.o", Cpu::X86_64);
        assert!(!scratch.run("nm declares.o").contains("v3"));
        scratch.run("cc declares.o -o declares; ./declares");
    }
}

#[test]
#[ignore = "is slow"]
fn over_65280_sections() {
    let scratch = Scratch::default();
    // Just under the limit, the added sections cross it, and no table of extended indexes exists yet.
    for count in [65_268, 66_000] {
        let sections: String = (0..count)
            .map(|index| format!(".section .text.{index},\"ax\"\nf{index}: ret\n"))
            .collect();
        scratch.write("many.s", sections);
        scratch.run("cc -O2 -S declares.c; cat many.s >> declares.s; cc -c declares.s");
        scratch.patch("declares.o", Cpu::X86_64);
        assert!(scratch.run("readelf -SW declares.o").contains(".symtab_shndx"));
        scratch.run("cc declares.o -Wl,--gc-sections -o declares; ./declares");
    }
}

#[test]
fn cet_and_stack_notes_survive() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -fcf-protection -c declares.c");
    scratch.patch("declares.o", Cpu::X86_64V3);
    assert_mentions(&scratch.run("readelf -nSW declares.o"), &["IBT", "SHSTK", ".note.GNU-stack"]);
    let first = scratch.run("objdump -d declares.o | grep -A1 '<rawbuf_.*>:'");
    assert_eq!(first.matches("endbr64").count(), 2, "{first}");
    assert!(!scratch.run("cc declares.o -o declares; readelf -lW declares").contains("RWE"));
}

#[test]
fn a_library_built_from_a_patched_object_exports_no_stub() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -fPIC -DENTRY=entry -c declares.c; cc -shared declares.o -o early.so");
    assert_mentions(&scratch.refusal("early.so"), &["rawbuf_copy", "patch the object"]);
    scratch.patch("declares.o", Cpu::X86_64);
    assert!(
        !scratch
            .run("cc -shared -Wl,-z,defs declares.o -o late.so; nm -D late.so")
            .contains("rawbuf")
    );
}

#[test]
fn functions_with_stub_like_names_are_left_alone() {
    let scratch = Scratch::default();
    scratch.write("own.c", "int rawbuf_copy(void) { return 42; }");
    scratch
        .write("user.c", "int rawbuf_copy(void); int main(void) { return rawbuf_copy() != 42; }");
    scratch.write("odd.c", "void rawbuf_copy_5000(void), rawbuf_copy_file(void); void f(void) { rawbuf_copy_5000(); rawbuf_copy_file(); }");
    scratch.run("cc -c own.c user.c odd.c; ar rcs own.a user.o own.o");
    assert_mentions(&scratch.refusal("own.o"), &["no stubs", "ordinary function"]);
    assert_mentions(&scratch.refusal("own.a"), &["no stubs", "own.o"]);
    assert_mentions(&scratch.refusal("odd.o"), &["no stubs", "rawbuf_copy_5000", "4096"]);
}
