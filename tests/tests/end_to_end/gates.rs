//! Gates, and the list of calls to libc, on this machine's own compilers.

use rawbuf_patcher::{ErrorKind, Inspector, Via};
use rawbuf_tests::{
    Scratch, assert_gated, assert_mentions, output, packages_folder, scripts_folder, succeed, text,
    verifier,
};

#[test]
#[ignore = "needs static glibc"]
fn c_in_every_kind_of_file() {
    let scratch = Scratch::default();
    for flags in [
        "-c",
        "-c -fPIC -fno-plt -fno-semantic-interposition -ffunction-sections -fdata-sections",
        "-c -fno-pie",
        "",
        "-fno-pie -no-pie",
        "-fno-plt -fcf-protection",
        "-static",
        "-shared -fPIC",
    ] {
        scratch.run(&format!("cc -O3 -ffreestanding {flags} gated.c -o 'gated {flags}'"));
        assert_gated(&scratch.path(format!("gated {flags}")), true);
    }
}

#[test]
fn a_callee_is_followed_into_another_member() {
    let scratch = Scratch::default();
    scratch.write("user.c", "int look_up(int), middle(void); int clean(void) { return look_up(1) + 1; } int dirty(void) { return middle() + 1; }");
    scratch.run("cc -O2 -c user.c gated.c; ar rcs lib.a user.o gated.o");
    let report =
        verifier().no_globals("clean").no_globals("dirty").verify(scratch.path("lib.a")).unwrap();
    assert_eq!(report.passed[0].place.as_deref(), Some("user.o: clean"));
    assert_mentions(&report.failures[0].to_string(), &["dirty", "middle", "deep", "hidden"]);
}

#[test]
#[ignore = "needs g++"]
fn cpp_names_and_suggestions() {
    let scratch = Scratch::default();
    scratch.write(
        "sum.cpp",
        "namespace math { template <class T> __attribute__((noinline)) T total(const T *in, int n) { T sum = 0; while (n--) sum += *in++; return sum; }
        template int total(const int *, int); template double total(const double *, int); }",
    );
    scratch.run("g++ -O3 -shared -fPIC sum.cpp -o sum.so; cc -O2 -s gated.c -o stripped");
    for name in ["total", "math::total"] {
        assert_eq!(
            verifier().no_calls(name).verify(scratch.path("sum.so")).unwrap().passed.len(),
            2
        );
    }
    let report = verifier()
        .vectorized("int math::total<int>(int const*, int)")
        .verify(scratch.path("sum.so"))
        .unwrap();
    assert_eq!((report.passed.len(), report.failures.len()), (1, 0));
    let error = verifier().no_calls("math::totl").verify(scratch.path("sum.so")).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::NoSuchFunction);
    assert_mentions(&error.to_string(), &["did you mean math::total?"]);
    assert_mentions(
        &verifier().no_calls("scale").verify(scratch.path("stripped")).unwrap_err().to_string(),
        &["stripped"],
    );
}

const GAME: &str = "mod physics {
        #[inline(never)] pub fn integrate(positions: &mut [f32], speeds: &[f32]) { BODY }
    }
    fn main() { physics::integrate(std::hint::black_box(&mut [1.0; 9]), std::hint::black_box(&[2.0; 9])) }
    #[test] fn unrelated() { assert!(true) }";

#[test]
#[ignore = "slow: it builds the patcher with its decoders"]
fn a_regression_fails_an_optimized_build() {
    let scratch = Scratch::default();
    scratch.package("game", "[build-dependencies]\nrawbuf-patcher = { path = '$REPOSITORY/patcher', features = ['decode'] }\n[profile.release]\nstrip = true");
    scratch.write("src/bin/tool.rs", "fn main() {}");
    let script = "fn main() { rawbuf_patcher::Build::new().vectorized(\"game\", \"physics::integrate\").no_calls(\"game\", \"integrate\").no_globals(\"game\", \"integrate\").after_link() }";
    scratch.write("build.rs", script);
    let cargo = |arguments: &[&str]| {
        let mut cargo = scratch.cargo(&scripts_folder());
        cargo.args(arguments);
        cargo
    };
    scratch.write(
        "src/main.rs",
        GAME.replace(
            "BODY",
            "positions.iter_mut().zip(speeds).for_each(|(position, speed)| *position += speed)",
        ),
    );
    succeed(&mut cargo(&["build", "--release"]));
    succeed(&mut cargo(&["test", "--release"]));

    scratch.write(
        "src/main.rs",
        GAME.replace(
            "BODY",
            "for i in 1..positions.len() { positions[i] = positions[i - 1] + speeds[i * i % 7] }",
        ),
    );
    for _ in 0..2 {
        let failed = output(&mut cargo(&["build", "--release"]));
        assert!(!failed.status.success());
        assert_mentions(
            &text(&failed.stderr),
            &[
                "game::physics::integrate",
                "packed arithmetic",
                "it calls core::panicking::panic_bounds_check",
                "--no-globals",
            ],
        );
    }
    scratch.write("build.rs", "fn main() { rawbuf_patcher::Build::new().vectorized(\"game\", \"integrate\").after_link() }");
    succeed(&mut cargo(&[
        "build",
        "--release",
        "--config",
        "profile.release.package.game.opt-level=1",
    ]));
    scratch.write("build.rs", script);
    let unoptimized = ["build", "--release", "--config", "profile.release.opt-level=0"];
    succeed(&mut cargo(&unoptimized));
    scratch.write(
        "build.rs",
        script.replace(".after_link", ".gates_in_every_profile(true).after_link"),
    );
    assert!(!output(&mut cargo(&unoptimized)).status.success());
}

#[test]
#[ignore = "is slow"]
fn call_counts_agree_with_objdump() {
    let scratch = Scratch::default();
    let mut totals = [0; 2];
    let programs = scratch.run("command -v objdump ar ld.bfd; cc -print-file-name=libgcc_s.so.1; ldd $(command -v objdump) | grep -o '/[^ ]*\\(bfd\\|libz\\)[^ ]*'");
    scratch.write(
        "rust.rs",
        "fn main() { println!(\"{:?}\", vec![[7_u8; 500]; std::env::args().count()]) }",
    );
    scratch.run("rustc rust.rs");
    for file in programs.lines().map(Into::into).chain([scratch.path("rust")]) {
        let listing = succeed(
            scratch.command("objdump").args(["-d", "-j.text", "--no-show-raw-insn"]).arg(&file),
        );
        let calls = Inspector::new().copies(true).inspect(&file).unwrap().copies;
        for routine in ["memcpy", "memmove", "memset"] {
            for (index, via) in [Via::Direct, Via::Got].into_iter().enumerate() {
                let is_wanted = |line: &&str| {
                    line.contains(&format!("<{routine}@"))
                        && (line.contains("\tcall") || line.contains("\tj"))
                        && line.contains('*') == (via == Via::Got)
                };
                let expected = listing.lines().filter(is_wanted).count();
                assert_eq!(
                    calls.iter().filter(|call| call.routine == routine && call.via == via).count(),
                    expected,
                    "{file:?} {routine} {via:?}"
                );
                totals[index] += expected;
            }
        }
    }
    assert!(totals[0] > 100 && totals[1] > 10, "{totals:?}");
}

#[test]
fn a_site_has_the_users_source_line() {
    let scratch = Scratch::default();
    for flags in ["-O2 -g", "-O0 -gdwarf-4 -c", "-O2 -g -gz -ffunction-sections -c"] {
        scratch.run(&format!("cc {flags} stage.c -o stage"));
        let stubs = Inspector::new().inspect(scratch.path("stage")).unwrap().stubs;
        let site = stubs.iter().find(|stub| stub.size == Some(300)).unwrap();
        assert!(
            site.source.as_ref().is_some_and(|source| source.ends_with("stage.c:23")),
            "{flags}: {site:?}"
        );
    }
    scratch.package("lines", super::RAWBUF_WITH_STUBS);
    scratch.write("src/main.rs", scratch.read("stage.rs"));
    succeed(scratch.cargo(&packages_folder()).args([
        "build",
        "--release",
        "--config",
        "profile.release.package.lines.debug=true",
    ]));
    let stubs = Inspector::new().inspect(packages_folder().join("release/lines")).unwrap().stubs;
    let site = stubs.iter().find(|stub| stub.size == Some(256)).unwrap();
    assert!(site.source.as_ref().is_some_and(|source| source.ends_with("main.rs:11")), "{site:?}");
}

#[test]
#[ignore = "needs clang-19"]
fn a_negative_index_and_a_doubled_scalar_fail() {
    let scratch = Scratch::default();
    scratch.write(
        "cases.c",
        "long counter; static const long one = 1;
        const long *const table[] = {&one, &counter, &one, &one};
        long complemented(long i) { return *(table + 3)[~i]; }
        long from_the_end(long i) { return *(table + 4)[i]; }
        struct item { double v[8]; };
        double doubled(struct item *o, const struct item *a, long n) {
            double s = 7;
            for (long i = 0; i < n; i++) { o[i] = a[i]; s = -(s * a[i].v[1] + 1); o[i].v[2] = o[i].v[3] = s; }
            return s;
        }",
    );
    for flags in ["-O0 -fpic -fdata-sections", "-O0 -fpic", "-O2 -fpic", "-O2 -fdata-sections"] {
        scratch.run(&format!("clang-19 {flags} -c cases.c"));
        let mut verifier = verifier();
        verifier.no_globals("complemented").no_globals("from_the_end").vectorized("doubled");
        let report = verifier.verify(scratch.path("cases.o")).unwrap();
        assert_eq!((&report.passed[..], report.failures.len()), (&[][..], 3), "{flags}");
    }
}

#[test]
#[ignore = "needs clang-19 and aarch64-linux-gnu-gcc"]
fn a_disguised_pointer_and_an_index_with_its_sign_set_fail() {
    let mut source = String::from(
        "long counter; static const long one = 1;
        static const long *const table[] = {&one, &counter, &one, &one};
        long flipped(unsigned char i) { return *(table + 3)[i ^ -2l]; }
        long set(long i) { return *(table + 3)[i | -2l]; }",
    );
    let mut names = vec!["flipped".to_owned(), "set".to_owned()];
    for (hide, show) in [
        ("p | -1ul << 30", "p & ~(-1ul << 30)"),
        ("p ^ -256", "p ^ -256"),
        ("~p", "~p"),
        ("-p", "-p"),
        ("key - p", "key - p"),
        ("p << 16", "p >> 16"),
        ("p * 2 + 1", "p / 2"),
        ("p * 3", "p / 3"),
        ("p * 1000", "p / 1000"),
        ("p * key", "p / key"),
    ] {
        let name = format!("disguised{}", names.len());
        source += &format!(
            r#"long {name}(unsigned long key) {{
                unsigned long p = (unsigned long)table; __asm__("" : "+r"(p));
                p = {hide}; __asm__("" : "+r"(p));
                return *((const long *const *)({show}))[1];
            }}"#
        );
        names.push(name);
    }
    let scratch = Scratch::default();
    scratch.write("cases.c", source);
    for compiler in
        ["cc", "clang-19", "aarch64-linux-gnu-gcc", "clang-19 --target=aarch64-linux-gnu"]
    {
        for flags in ["-O0 -fpic", "-O2 -fpic", "-O2 -fno-pic -fdata-sections"] {
            scratch.run(&format!("{compiler} {flags} -c cases.c"));
            let mut verifier = verifier();
            names.iter().for_each(|name| _ = verifier.no_globals(name));
            let report = verifier.verify(scratch.path("cases.o")).unwrap();
            assert_eq!(report.passed, [], "{compiler} {flags}");
            let complaints =
                report.failures.iter().filter(|note| note.to_string().contains("counter"));
            let failed: Vec<_> = complaints.filter_map(|note| note.place.as_ref()).collect();
            assert!(
                names.iter().all(|name| failed.contains(&name)),
                "{compiler} {flags}: {report:?}"
            );
        }
    }
}

/// Returns the failures of `--no-globals step` on a file, as text.
fn failures_of_step(scratch: &Scratch, name: &str) -> String {
    let report = verifier().no_globals("step").verify(scratch.path(name)).unwrap();
    report.failures.iter().map(|failure| format!("{failure}\n")).collect()
}

#[test]
#[ignore = "needs clang-19 and aarch64-linux-gnu-gcc"]
fn a_call_through_a_pointer_fails_in_any_disguise() {
    let scratch = Scratch::default();
    scratch.write(
        "table.c",
        "int total, step(int); static int add(int x) { return total += x; } static int same(int x) { return x; }
        int step(int x) { static int (*const table[])(int) = { FIRST, add }; return table[x & 1](x >> 1) REST; }",
    );
    for compiler in [
        "gcc -mindirect-branch=thunk",
        "gcc -mindirect-branch=thunk-inline",
        "clang-19 -mretpoline",
        "clang-19 -mlvi-hardening",
        "aarch64-linux-gnu-gcc -mharden-sls=all",
        "gcc",
        "clang-19 -fno-pie -no-pie",
    ] {
        for (first, rest) in [("same", "+1"), ("same", ""), ("step", "")] {
            scratch.run(&format!(
                "{compiler} -w -O2 -fcf-protection=none -DFIRST={first} -DREST={rest} -nostdlib -e step table.c -o program"
            ));
            assert_ne!(failures_of_step(&scratch, "program"), "", "{compiler} {first} {rest}");
            let report = verifier().no_calls("step").verify(scratch.path("program")).unwrap();
            assert_eq!(report.passed, [], "{compiler} {first} {rest}");
        }
    }
    for (compiler, text, passes) in [
        ("cc", "push %rdi; ret", false),
        ("cc", "mov %rdi, (%rsp); xor %eax, %eax; ret", false),
        ("cc", "lock orq $0, (%rsp); ret", true),
        ("cc", "push %rax; mov %rdi, (%rsp); pop %rax; ret", true),
        ("aarch64-linux-gnu-gcc", "ret x1", false),
    ] {
        scratch.write("step.s", format!(".globl step\nstep: {text}\n.size step, . - step\n"));
        scratch.run(&format!("{compiler} -c step.s"));
        assert_eq!(failures_of_step(&scratch, "step.o").is_empty(), passes, "{text}");
    }
}

#[test]
#[ignore = "needs g++ and clang-19"]
fn what_a_link_may_replace_is_not_followed() {
    let scratch = Scratch::default();
    scratch.write("weak.c", "__attribute__((weak)) int hook(int x) { return x; }");
    scratch.write("other.c", "int hook(int x) { return x + 2; }");
    scratch.write("step.c", "int hook(int); int step(int x) { return hook(x) + 1; }");
    scratch.write(
        "data.c",
        "__attribute__((weak)) int *const at = 0; int step(int x) { return at ? *at += x : 0; }",
    );
    scratch.write("inline.cc", "__attribute__((noinline)) inline int hook(int x) { return x; } int step(int x) { return hook(x) + 1; }");
    scratch.run(
        "cat weak.c step.c > both.c; cc -O2 -c weak.c other.c step.c both.c; clang-19 -O2 -c data.c; g++ -O2 -c inline.cc
        cc -O2 -fPIC -shared both.c -o both.so; cc -nostdlib -e step both.o -o linked
        clang-19 -O2 --target=x86_64-apple-macos11 -c both.c -o macho.o; clang-19 -O2 --target=x86_64-w64-mingw32 -c both.c -o coff.o
        ar rcs weak.a step.o weak.o other.o; ar qcs twice.a step.o other.o other.o; ar rcs once.a step.o other.o",
    );
    for name in ["both.o", "macho.o", "coff.o", "both.so", "weak.a", "twice.a"] {
        assert_mentions(
            &failures_of_step(&scratch, name),
            &["hook", "weak or has several definitions"],
        );
    }
    assert_mentions(&failures_of_step(&scratch, "data.o"), &["may be writable: at"]);
    for name in ["once.a", "linked", "inline.o"] {
        assert_eq!(failures_of_step(&scratch, name), "", "{name}");
    }
}

#[test]
fn an_index_may_lead_back_to_the_start_of_its_table() {
    let scratch = Scratch::default();
    scratch.write(
        "step.c",
        "int counter; static int *const table[3] = {&counter}; void step(long sign) { int *at = table[sign + 1]; if (at) ++*at; }",
    );
    for flags in ["-c", "-c -fno-pie", "-nostdlib -e step"] {
        scratch.run(&format!("cc -O2 {flags} step.c -o step"));
        assert_ne!(failures_of_step(&scratch, "step"), "", "{flags}");
    }
}

#[test]
#[ignore = "needs g++"]
fn a_whole_name_does_not_hide_the_functions_that_end_with_it() {
    let scratch = Scratch::default();
    scratch.write("step.cc", r#"int total; extern "C" int step(int x) { return x; } namespace game { int step(int x) { return total += x; } }"#);
    scratch.run("g++ -O2 -c step.cc");
    assert_mentions(&failures_of_step(&scratch, "step.o"), &["game::step", "total"]);
    let report = verifier().no_globals("::step").verify(scratch.path("step.o")).unwrap();
    assert_eq!((report.passed.len(), report.failures.len()), (1, 0));
}

#[test]
#[ignore = "slow: it builds the patcher with its decoders"]
fn only_a_test_harness_may_lack_a_gated_function_and_no_gate_goes_unchecked() {
    let scratch = Scratch::default();
    scratch.package("inlined", "[build-dependencies]\nrawbuf-patcher = { path = '$REPOSITORY/patcher', features = ['decode'] }\n[profile.release]\nlto = true");
    let script = |setup: &str| {
        scratch.write("build.rs", format!(r#"fn main() {{ {setup} rawbuf_patcher::Build::new().no_calls("inlined", "inlined::gone").after_link() }}"#));
    };
    let errors = |verb: &str| {
        let result = output(scratch.cargo(&scripts_folder()).args([verb, "--release"]));
        if result.status.success() { String::new() } else { text(&result.stderr) }
    };
    scratch.write(
        "src/main.rs",
        r#"fn main() { println!("{:?} test::formatters::", std::env::var("RUST_TEST_THREADS")) }"#,
    );
    script("");
    assert_mentions(&errors("build"), &["no function is named"]);
    assert_eq!(errors("test"), "");

    script(r#"unsafe { std::env::set_var("CARGO_CFG_TARGET_OS", "freebsd") };"#);
    assert_mentions(&errors("build"), &["rawbuf_cannot_check_gates_here"]);
    assert_eq!(errors("check"), "");
}

#[test]
fn one_item_a_turn_is_not_vectorized_and_each_clone_is_checked() {
    let scratch = Scratch::default();
    scratch.write(
        "loops.c",
        r#"typedef float pair __attribute__((vector_size(8))), quad __attribute__((vector_size(16)));
        __attribute__((optimize("no-tree-vectorize"))) void pairs(pair *v, long n) { while (n--) v[n] *= 3; }
        __attribute__((target("avx2"), optimize("no-tree-vectorize"))) void quads(quad *v, long n) { while (n--) v[n] *= 3; }
        __attribute__((target_clones("avx2", "default"))) void cloned(float *v, long n) { for (long i = 0; i < n; i++) v[i] *= 3; }
        int main(void) { return 0; }"#,
    );
    scratch.run("cc -O3 loops.c -o loops");
    let report = verifier()
        .vectorized("pairs")
        .vectorized("quads")
        .vectorized("cloned")
        .verify(scratch.path("loops"))
        .unwrap();
    assert_eq!((report.passed.len(), report.failures.len()), (2, 2), "{report:#?}");
    assert_mentions(&report.failures[1].reason, &["16 bytes at a time where the level has 32"]);
}

#[test]
fn a_stubs_name_stands_for_each_of_its_donors() {
    let scratch = Scratch::default();
    let body = "{ for (int i = 0; i < 4096; i++) v[i] *= 3; }";
    scratch.write("stub.c", format!("#include \"rawbuf.h\"\nRAWBUF_STUB(void, triple, (float *v), 1024) {body}\nint main(void) {{ return 0; }}"));
    scratch.write("triple.c", format!("void triple(float *v) {body}"));
    scratch.run("cc -O3 stub.c -o program; cc -O3 -march=x86-64-v3 -c triple.c -o wide.o; cc -O1 -c triple.c -o scalar.o");
    let mut patcher = rawbuf_patcher::Patcher::new();
    for (level, donor, failures) in [
        (rawbuf_patcher::Cpu::X86_64V3, "wide.o", 0),
        (rawbuf_patcher::Cpu::X86_64V4, "scalar.o", 1),
    ] {
        patcher.with_for(level, scratch.path(donor)).patch(scratch.path("program")).unwrap();
        let report = verifier().vectorized("triple").verify(scratch.path("program")).unwrap();
        assert_eq!((report.passed.len(), report.failures.len()), (1, failures), "{report:#?}");
    }
}
