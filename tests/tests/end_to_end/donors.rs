//! The user's own sequences.

use rawbuf_patcher::{Cpu, ErrorKind, Patcher, Report, State};
use rawbuf_tests::{
    MODELS, Scratch, assert_mentions, assert_verifies, host_level, scripts_folder, succeed,
    verifier,
};

const STATUS: &str = "./program || echo $?";

fn donate(scratch: &Scratch, name: &str) -> Result<Report, rawbuf_patcher::Error> {
    let before = scratch.read(name);
    let outcome = Patcher::new().with(scratch.path("donor.o")).patch(scratch.path(name));
    match outcome {
        Ok(_) => assert_verifies(&scratch.path(name), Cpu::X86_64),
        Err(_) => assert!(scratch.read(name) == before),
    }
    outcome
}

fn assemble(scratch: &Scratch, text: &str) {
    scratch.write("donor.s", format!(".text\n.globl combine\n{text}\n"));
    scratch.run("cc -c donor.s");
}

#[test]
#[ignore = "needs static glibc and a C compiler with LTO"]
fn a_c_stub_is_replaced_after_lto_and_strip() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -c donor.c");
    for flags in [
        "-O0 -std=c89 -pedantic -Wall -Wextra -Werror",
        "-O2 -flto -s -Wl,--gc-sections",
        "-O2 -fcf-protection -static",
    ] {
        scratch.run(&format!("cc {flags} donated.c -o program"));
        let waiting = Patcher::new().patch(scratch.path("program")).unwrap();
        assert_eq!((waiting.changed, waiting.stubs[0].state), (false, State::Unpatched));
        assert_mentions(&waiting.left[0].to_string(), &["combine", "fallback"]);
        assert_eq!(verifier().verify(scratch.path("program")).unwrap().failures.len(), 1);
        assert_eq!(scratch.run(STATUS), "8\n");

        let report = donate(&scratch, "program").unwrap();
        assert_eq!(report.stubs[0].name.as_deref(), Some("combine"));
        assert_mentions(&report.left[0].to_string(), &["declared", "no stub"]);
        assert_eq!(scratch.run(STATUS), "15\n");
        assert!(!donate(&scratch, "program").unwrap().changed);
        assert!(!Patcher::new().cpu(Cpu::X86_64V3).patch(scratch.path("program")).unwrap().changed);
    }
}

#[test]
fn an_undefined_symbol_is_defined_and_can_be_replaced_later() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -c donor.c; cc -O2 -DDECLARES -c donated.c; ar rcs lib.a donated.o");
    assert_eq!(donate(&scratch, "lib.a").unwrap().left, []);
    assert_eq!(scratch.run(&format!("cc lib.a -o program; strip program; {STATUS}")), "115\n");
    scratch.run("sed -i s/100/200/ donor.c; cc -O2 -c donor.c");
    donate(&scratch, "program").unwrap();
    assert_eq!(scratch.run(STATUS), "215\n");
}

#[test]
fn a_donor_may_replace_one_of_rawbufs_bodies() {
    let scratch = Scratch::default();
    scratch.write("donor.c", "void *rawbuf_stream_fill(void *dst) { return dst; }");
    scratch.run("cc -O2 -c donor.c; cc -O2 stage.c -o program");
    donate(&scratch, "program").unwrap();
    assert_eq!(scratch.run(STATUS), "1 1\n3\n");
}

#[test]
fn helpers_and_aligned_constants_of_the_same_section_come_along() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 donated.c -o program");
    for (text, status) in [
        (
            "helper: lea 40(%rdi), %eax; ret\ncombine: call helper; ret\n.size combine, . - combine",
            "43\n",
        ),
        (
            ".type h, @function\nh: lea 50(%rdi), %eax; ret\ncombine: jmp h\n.size combine, . - combine",
            "53\n",
        ),
        // This helper starts like padding, and the next jump goes into the middle of a function.
        (
            ".type h, @function\nh: pxor %xmm0, %xmm0; lea 60(%rdi), %eax; ret\n.size h, . - h\ncombine: jmp h\n.size combine, . - combine",
            "63\n",
        ),
        (
            ".type h, @function\nh: inc %edi; 1: lea 70(%rdi), %eax; ret\n.size h, . - h\ncombine: jmp 1b\n.size combine, . - combine",
            "73\n",
        ),
        (
            "combine: test %edi, %edi; jnz 1f; ret\n.size combine, . - combine\n1: mov $9, %eax; ret",
            "9\n",
        ),
        (
            "nop\ncombine: movaps 1f(%rip), %xmm0; movd %xmm0, %eax; ret\n.size combine, . - combine\n.p2align 5\n1: .fill 4, 4, 77",
            "77\n",
        ),
        // Neither address lies in its table: one is biased, and the other is the section's end.
        (
            "combine: mov %edi, %edi; lea 1f-1(%rip), %rax; movzbl (%rax,%rdi), %eax; ret\n.size combine, . - combine\n1: .byte 11, 12, 13, 14",
            "13\n",
        ),
        (
            "combine: lea 1f(%rip), %rax; movzbl -2(%rax), %eax; ret\n.size combine, . - combine\n.byte 21, 22, 23\n1:",
            "22\n",
        ),
    ] {
        assemble(&scratch, text);
        donate(&scratch, "program").unwrap();
        assert_eq!(scratch.run(STATUS), status);
    }
}

#[test]
fn what_cannot_be_moved_is_refused_by_name() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 donated.c -o program");
    let size = "\n.size combine, . - combine";
    for (text, kind, parts) in [
        (
            format!("combine: jmp abs{size}"),
            ErrorKind::Donor,
            &["combine", "donor.o", "relocations"][..],
        ),
        (
            format!("h: jmp abs\ncombine: call h; ret{size}"),
            ErrorKind::Donor,
            &["combine", "section of its own"],
        ),
        (
            format!("combine: .fill 200, 1, 0x90; ret{size}"),
            ErrorKind::NoRoom,
            &["combine", "201 bytes", "has 128"],
        ),
        (format!("combine: jmp *%rdi{size}"), ErrorKind::Donor, &["combine", "through a pointer"]),
        (
            format!("combine: call *%rdi; ret{size}"),
            ErrorKind::Donor,
            &["combine", "through a pointer"],
        ),
        ("combine: ret".into(), ErrorKind::Donor, &["combine", "size 0"]),
        (".globl other\nother: ret\n.size other, 1".into(), ErrorKind::NoStubs, &["other"]),
        (
            ".globl main\nmain: ret\n.size main, 1".into(),
            ErrorKind::Donor,
            &["main", "ordinary function", "RAWBUF_STUB"],
        ),
        (String::new(), ErrorKind::Unsupported, &["donor.o", "donates nothing"]),
    ] {
        assemble(&scratch, &text);
        let error = donate(&scratch, "program").unwrap_err();
        assert_eq!(error.kind(), kind, "{error}");
        assert_mentions(&error.to_string(), parts);
    }
}

#[test]
#[ignore = "slow: it builds twice with LTO"]
fn a_rust_stub_is_replaced_by_the_build_script_in_a_stripped_lto_binary() {
    let scratch = Scratch::default();
    scratch.package(
        "donated",
        "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', default-features = false }
        [build-dependencies]\nrawbuf-patcher.path = '$REPOSITORY/patcher'\n[profile.release]\nlto = 'fat'\nstrip = true",
    );
    scratch.write(
        "build.rs",
        "fn main() { rawbuf_patcher::Build::new().with(\"donor.o\").after_link() }",
    );
    scratch.write(
        "src/main.rs",
        "#![forbid(unsafe_code)] #![deny(warnings)]
        rawbuf::stub! { room = 64; extern \"C\" fn combine(a: i32, b: i32) -> i32 { a + b } }
        rawbuf::stub! { room = 64; extern \"C\" fn twin(a: i32, b: i32) -> i32 { a + b } }
        fn main() { println!(\"{} {}\", combine(3, 5), twin(3, 5)) }",
    );
    for (edit, expected) in [("", "15 8\n"), ("s/a . b/a - b/", "-2 8\n")] {
        scratch.run(&format!("sed -i '{edit}' donor.c; cc -O2 -c donor.c"));
        assert_eq!(succeed(scratch.cargo(&scripts_folder()).args(["run", "--release"])), expected);
    }
}

/// A scratch folder with leveled_donor.c built for each level, as `1.o` to `4.o`.
fn leveled(flags: &str) -> Scratch {
    let scratch = Scratch::default();
    for (level, arch) in (1..).zip(["x86-64", "x86-64-v2", "x86-64-v3", "x86-64-v4"]) {
        scratch.run(&format!(
            "cc {flags} -march={arch} -DLEVEL={level} -c leveled_donor.c -o {level}.o"
        ));
    }
    scratch
}

fn with_levels(scratch: &Scratch, codes: &[usize]) -> Patcher {
    let mut patcher = Patcher::new();
    for code in codes {
        patcher.with_for(Cpu::ALL[code - 1], scratch.path(format!("{code}.o")));
    }
    patcher
}

fn printed_by(level: u32) -> String {
    format!("{} {}\n", 1000 * level + 28, 1000 * level)
}

#[test]
fn the_best_donor_runs_with_its_constants() {
    for flags in ["-O2", "-O0", "-Os -fPIC -ffunction-sections -fdata-sections"] {
        let scratch = leveled(flags);
        assert_mentions(&scratch.run("readelf -rW 3.o"), &["R_X86_64_PC32"]);
        scratch.run("cc -O2 leveled.c -o program; cc -O2 -DDECLARES -c leveled.c");
        let patcher = with_levels(&scratch, &[2, 4, 1, 3]);
        for file in ["program", "leveled.o"] {
            patcher.patch(scratch.path(file)).unwrap();
            assert!(!patcher.patch(scratch.path(file)).unwrap().changed);
            assert_eq!(
                verifier().cpu(Cpu::X86_64).verify(scratch.path(file)).unwrap().failures,
                []
            );
        }
        assert_eq!(scratch.run("./program"), printed_by(host_level()));
        assert_eq!(scratch.run("cc leveled.o -o defined; ./defined"), printed_by(host_level()));
    }
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn each_cpu_gets_its_donor_or_the_fallback() {
    let scratch = leveled("-O2");
    scratch.run("cc -O2 leveled.c -o program");
    with_levels(&scratch, &[2, 3, 4]).patch(scratch.path("program")).unwrap();
    for (model, level) in MODELS {
        let expected = printed_by(if level == 1 { 0 } else { level });
        assert_eq!(scratch.run(&format!("qemu-x86_64 -cpu {model} ./program")), expected);
    }
}

#[test]
fn without_a_guard_the_floor_chooses() {
    let scratch = leveled("-O2");
    scratch.run("cc -O2 leveled.c -o program");
    let original = scratch.read("program");
    with_levels(&scratch, &[2, 4])
        .exact(true)
        .cpu(Cpu::X86_64V3)
        .patch(scratch.path("program"))
        .unwrap();
    assert_eq!(scratch.run("./program"), printed_by(2));

    let report = with_levels(&scratch, &[2, 4]).exact(true).patch(scratch.path("program")).unwrap();
    assert_mentions(&report.left[0].to_string(), &["which", "more than x86-64", "fallback"]);
    assert!(scratch.read("program") == original);
}

#[test]
fn donors_that_could_not_run_are_refused() {
    let scratch = leveled("-O2");
    scratch.run("cc -O2 leveled.c -o program; cc -O2 -DDECLARES -c leveled.c; cc -O2 -fno-pie -DLEVEL=1 -c leveled_donor.c -o fixed.o");
    let refusal =
        |patcher: &Patcher, file| patcher.patch(scratch.path(file)).unwrap_err().to_string();
    assert_mentions(
        &refusal(&with_levels(&scratch, &[3]), "leveled.o"),
        &["x86-64-v3", "no fallback", "--with"],
    );
    assert_mentions(&refusal(&with_levels(&scratch, &[3, 3]), "program"), &["is also in 3.o"]);
    assert_mentions(
        &refusal(Patcher::new().with_for(Cpu::Armv8A, scratch.path("1.o")), "program"),
        &["1.o", "another architecture"],
    );
    assert_mentions(
        &refusal(Patcher::new().with(scratch.path("fixed.o")), "program"),
        &["relocations", "-fPIC"],
    );
}

#[test]
fn data_that_is_not_constant_stays_behind() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 donated.c -o program");
    for (data, complaint) in [
        (".data\n1: .long 1", "keep its data `static const`"),
        (".section .rodata\n1: .long combine - .", "whose section has relocations"),
        (".section .rodata\n.p2align 7\n1: .long 1", "more than 64"),
        (".section .rodata\n1: .fill 200", "has 128"),
    ] {
        assemble(
            &scratch,
            &format!("combine: mov 1f(%rip), %eax; ret\n.size combine, . - combine\n{data}"),
        );
        assert_mentions(&donate(&scratch, "program").unwrap_err().to_string(), &[complaint]);
    }
}

const WITH_CALLEES: &str = "static const int table[4] = {1, 2, 3, 4};
    __attribute__((noinline)) static int even(int), odd(int);
    static int odd(int n) { return n ? even(n - 1) * table[n & 3] : 1; }
    static int even(int n) { return n ? odd(n - 1) + 2 : 7; }
    int combine(int a, int b) { return even(a + b); }";

#[test]
fn callees_in_other_sections_come_along_and_count_towards_the_level() {
    let scratch = Scratch::default();
    scratch.write("callees.c", WITH_CALLEES);
    scratch.write("caller.c", "int combine(int, int); int main(void) { return combine(2, 3); }");
    scratch.run(
        "cc -O2 -fPIC -ffunction-sections -fdata-sections -c callees.c -o donor.o; cc -c caller.c",
    );
    let expected = scratch.run(&format!("cc caller.o donor.o -o program; {STATUS}"));
    donate(&scratch, "caller.o").unwrap();
    assert_eq!(scratch.run(&format!("cc caller.o -o program; {STATUS}")), expected);

    scratch.run("cc -c caller.c");
    for (callee, complaints) in [
        ("lzcnt %edi, %eax; ret", &["needs x86-64-v3"][..]),
        ("jmp elsewhere", &["to elsewhere"]),
        ("jmp chosen\n.type chosen, @gnu_indirect_function\nchosen: ret", &["to chosen"]),
        ("call *__stack_chk_fail@GOTPCREL(%rip)", &["__stack_chk_fail", "-fno-stack-protector"]),
    ] {
        assemble(
            &scratch,
            &format!(
                "combine: jmp callee\n.size combine, . - combine\n.section .text.callee, \"ax\"\ncallee: {callee}"
            ),
        );
        assert_mentions(&donate(&scratch, "caller.o").unwrap_err().to_string(), complaints);
    }

    // What follows a tail call is no part of the function.
    assemble(
        &scratch,
        "combine: jmp callee\n.size combine, . - combine\nvzeroall\n.section .text.callee, \"ax\"\ncallee: lea (%rdi,%rsi), %eax; ret",
    );
    donate(&scratch, "caller.o").unwrap();
    assert_eq!(scratch.run(&format!("cc caller.o -o program; {STATUS}")), "5\n");
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-user"]
fn callees_come_along_on_aarch64() {
    let scratch = Scratch::default();
    scratch.write("callees.c", WITH_CALLEES);
    scratch.write("caller.c", "int combine(int, int); int main(void) { return combine(2, 3); }");
    let (cc, run) = ("aarch64-linux-gnu-gcc -O2 -static", "qemu-aarch64 ./program || echo $?");
    let expected = scratch.run(&format!("{cc} -fPIC -ffunction-sections -c callees.c caller.c; {cc} caller.o callees.o -o program; {run}"));
    Patcher::new().with(scratch.path("callees.o")).patch(scratch.path("caller.o")).unwrap();
    assert_verifies(&scratch.path("caller.o"), Cpu::Armv8A);
    assert_eq!(scratch.run(&format!("{cc} caller.o -o program; {run}")), expected);
}
