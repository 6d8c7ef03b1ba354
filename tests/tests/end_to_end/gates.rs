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
