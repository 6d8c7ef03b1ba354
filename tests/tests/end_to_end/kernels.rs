//! Kernels in linked programs: their results, their records, and their promises.

use std::path::Path;

use rawbuf_patcher::{Cpu, ErrorKind, Inspector, Note};
use rawbuf_tests::{
    MODELS, Scratch, assert_mentions, output, packages_folder, scripts_folder, succeed, text,
    verifier,
};

/// Each kernel of broken_kernels.rs, with what its failure says.
const BROKEN: [(&str, &[&str]); 10] = [
    (
        "helper",
        &["`vectorized` fails at x86-64-v3, x86-64-v4", "was not inlined", "#[inline(always)]"],
    ),
    ("sine", &["calls sinf for each item"]),
    ("cast", &["scalar conversion for each item", "to_int_unchecked"]),
    ("dot", &["ordered sum", "array of 16 lanes"]),
    ("second_loop", &["one of its loops is scalar", "ordered sum"]),
    ("find", &["early exit"]),
    ("look_up", &["fails at x86-64-v4: it gathers", "up_to"]),
    ("collects", &["`no_alloc` fails at x86-64, x86-64-v3, x86-64-v4"]),
    ("indexes", &["`no_panic` fails", "never returns"]),
    ("counts", &["`no_globals` fails", "writable static"]),
];

#[track_caller]
fn assert_keeps_its_promises(program: &Path) {
    let report = verifier().whole_file(true).verify(program).unwrap();
    assert_eq!((&report.failures[..], &report.left[..]), (&[][..], &[][..]));
    assert_eq!(report.passed.len(), 21, "{:#?}", report.passed);
}

#[track_caller]
fn assert_breaks_its_promises(program: &Path, source: &str) {
    let failures = verifier().verify(program).unwrap().failures;
    assert_eq!(failures.len(), BROKEN.len(), "{failures:#?}");
    for (name, causes) in BROKEN {
        let line =
            1 + source.lines().position(|line| line.starts_with(&format!("fn {name}("))).unwrap();
        let place = format!("kernel {name} (src/main.rs:{line})");
        let failure =
            failures.iter().find(|failure| failure.place.as_ref() == Some(&place)).expect(name);
        assert_mentions(&failure.reason, causes);
    }
}

fn check_both(suffix: &str, settings: &[&str]) {
    let scratch = Scratch::default();
    let [kept, broken] = ["kept", "broken"].map(|name| format!("{name}-{suffix}"));
    scratch.kernel_package(&kept, "kernels.rs", "");
    assert_keeps_its_promises(&scratch.build_kernels(&kept, settings));
    let lines = scratch.run(&format!("./{kept}"));
    let sums: Vec<_> = lines.lines().map(|line| line.split_once(' ').unwrap().1).collect();
    assert!(sums.len() >= 2 && sums.iter().all(|sum| *sum == sums[0]), "{lines}");

    scratch.kernel_package(&broken, "broken_kernels.rs", "");
    assert_breaks_its_promises(
        &scratch.build_kernels(&broken, settings),
        &text(&scratch.read("src/main.rs")),
    );
}

#[test]
fn promises_are_checked_with_no_flag() {
    check_both("plain", &[]);
}

#[test]
#[ignore = "slow: it links with LTO"]
fn promises_are_checked_after_lto_and_strip() {
    check_both("lto", &["lto=true", "strip=true", "panic='abort'", "codegen-units=1"]);
}

#[test]
fn at_opt_level_2_only_a_sum_in_lanes_stays_scalar() {
    let scratch = Scratch::default();
    scratch.kernel_package("second", "kernels.rs", "");
    let program = scratch.build_kernels("second", &["package.second.opt-level=2"]);
    let report = verifier().verify(program).unwrap();
    assert_eq!((report.failures.len(), report.passed.len()), (1, 19), "{report:#?}");
    assert_mentions(&report.failures[0].to_string(), &["sum_in_lanes", "opt-level 3"]);
}

#[test]
fn promises_are_not_checked_where_the_compiler_does_not_try() {
    let scratch = Scratch::default();
    scratch.kernel_package("untried", "broken_kernels.rs", "");
    for level in ["0", "1", "'s'"] {
        let program =
            scratch.build_kernels("untried", &[&format!("package.untried.opt-level={level}")]);
        let report = verifier().verify(program).unwrap();
        assert_eq!(
            (report.failures, report.passed, report.left.len()),
            (vec![], vec![], BROKEN.len()),
            "{level}"
        );
    }
}

#[test]
fn a_listing_has_each_levels_width_and_a_nested_kernel_does_not_dispatch() {
    let scratch = Scratch::default();
    scratch.kernel_package("listed", "kernels.rs", "");
    let program = scratch.build_kernels("listed", &["package.listed.debug=1"]);
    let kernels = Inspector::new().assembly(true).inspect(&program).unwrap().kernels;
    let kernel = |name: &str| kernels.iter().find(|kernel| kernel.name == name).unwrap();
    let widths = |name| {
        Vec::from_iter(kernel(name).variants.iter().map(|variant| (variant.level, variant.width)))
    };
    assert_eq!(
        widths("wrap"),
        [(Cpu::X86_64, None), (Cpu::X86_64V3, Some(32)), (Cpu::X86_64V4, Some(64))]
    );
    assert_eq!(widths("sum_in_lanes"), [(Cpu::X86_64, Some(16)), (Cpu::X86_64V3, Some(32))]);
    assert_eq!(kernels.iter().filter(|kernel| kernel.name == "map").count(), 2);

    let source = text(&scratch.read("src/main.rs"));
    let ease = 1 + source.lines().position(|line| line.contains("3.0 - 2.0")).unwrap() as u32;
    for variant in &kernel("step").variants {
        let count =
            |start: &str| variant.code.iter().filter(|line| line.text.starts_with(start)).count();
        assert_eq!((count("movzx"), count("call")), (1, 0), "{variant:#?}");
        assert!(
            variant
                .code
                .iter()
                .any(|line| line.is_in_vector_loop && line.source_line == Some(ease))
        );
    }
    let report = verifier().vectorized("halve").no_panic("sum_in_lanes").verify(&program).unwrap();
    let is_a_gate = |note: &&Note| note.reason.starts_with("--");
    assert_eq!((report.failures.len(), report.passed.iter().filter(is_a_gate).count()), (0, 4));
}

#[test]
fn a_record_from_a_newer_release_is_refused() {
    let scratch = Scratch::default();
    let nops =
        |words: [u32; 3]| words.map(|word| format!(".byte 15, 31, 128; .long {word}\n")).concat();
    for words in [[0x02f5_6b72, 3, !3], [0x01f5_6b72, 0x1003, !0x1003]] {
        scratch.write("newer.s", nops(words));
        scratch.run("cc -c newer.s");
        assert_eq!(
            verifier().verify(scratch.path("newer.o")).unwrap_err().kind(),
            ErrorKind::NewerRecord
        );
    }
}

#[test]
#[ignore = "needs qemu-user"]
fn older_cpus_run_their_own_level_with_the_same_results() {
    let scratch = Scratch::default();
    scratch.kernel_package("emulated", "kernels.rs", "");
    scratch.build_kernels("emulated", &[]);
    let sum = scratch.run("./emulated").split_whitespace().nth(1).unwrap().to_owned();
    for (model, code) in MODELS {
        let level = if code == 3 { "x86-64-v3" } else { "x86-64" };
        assert_eq!(
            scratch.run(&format!("qemu-x86_64 -cpu {model} ./emulated")).lines().next(),
            Some(&*format!("{level} {sum}"))
        );
    }
}

#[test]
#[ignore = "slow: it builds everything for another CPU"]
fn a_level_that_the_target_has_needs_no_dispatch() {
    let scratch = Scratch::default();
    scratch.kernel_package("targeted", "kernels.rs", "");
    let target = ["--target", super::TARGET];
    succeed(
        scratch
            .cargo(&packages_folder())
            .args(["build", "--release"])
            .args(target)
            .env("RUSTFLAGS", "-Ctarget-cpu=x86-64-v3"),
    );
    let program = packages_folder().join(super::TARGET).join("release/targeted");
    let report = verifier().cpu(Cpu::X86_64V3).whole_file(true).verify(&program).unwrap();
    assert_eq!((report.failures, report.passed.len()), (vec![], 21));
    for kernel in Inspector::new().inspect(&program).unwrap().kernels {
        let levels = Vec::from_iter(kernel.variants.iter().map(|variant| variant.level));
        assert_eq!(
            levels,
            [Cpu::X86_64V3, Cpu::X86_64V4][..if kernel.name == "sum_in_lanes" { 1 } else { 2 }]
        );
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc, qemu-user and wine's targets"]
fn elsewhere_a_kernel_is_the_plain_function_or_has_its_records() {
    let scratch = Scratch::default();
    scratch.kernel_package("elsewhere", "kernels.rs", "");
    let sum = succeed(&mut scratch.command(scratch.build_kernels("elsewhere", &[])))
        .split_whitespace()
        .nth(1)
        .unwrap()
        .to_owned();
    let mut cargo = scratch.cross_cargo();
    cargo.args(["run", "--release", "--target", "aarch64-unknown-linux-gnu"]);
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER", "aarch64-linux-gnu-gcc");
    cargo.env(
        "CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER",
        "qemu-aarch64 -L /usr/aarch64-linux-gnu",
    );
    assert_eq!(succeed(&mut cargo), format!("armv8-a {sum}\n").repeat(2));

    std::fs::remove_file(scratch.path("src/main.rs")).unwrap();
    let kernel = "#[rawbuf::kernel(vectorized, no_panic)] pub fn add(values: &mut [f32]) { values.iter_mut().for_each(|value| *value += 1.0) }";
    scratch.write("src/lib.rs", format!("#![no_std] {kernel}"));
    for target in ["x86_64-pc-windows-msvc", "x86_64-apple-darwin"] {
        succeed(scratch.cross_cargo().args(["build", "--release", "--target", target]));
        let report = verifier()
            .verify(rawbuf_tests::cross_folder().join(target).join("release/libelsewhere.rlib"))
            .unwrap();
        assert_eq!((report.failures, report.passed.len()), (vec![], 2), "{target}");
    }
}

#[test]
#[ignore = "slow: it builds the patcher with its decoders"]
fn the_hook_checks_promises_or_says_that_it_cannot() {
    let scratch = Scratch::default();
    let errors = |source: &str, features: &str, profile: &str| {
        let patcher =
            format!("rawbuf-patcher = {{ path = '$REPOSITORY/patcher', features = [{features}] }}");
        scratch.kernel_package(
            "hooked",
            source,
            &format!("[build-dependencies]\n{patcher}\n[profile.release]\nstrip = true"),
        );
        let result = output(scratch.cargo(&scripts_folder()).args(["build", "--profile", profile]));
        if result.status.success() { String::new() } else { text(&result.stderr) }
    };
    scratch.write("build.rs", "fn main() { rawbuf_patcher::Build::new().after_link() }");
    assert_eq!(errors("kernels.rs", "'decode'", "release"), "");
    let said = errors("broken_kernels.rs", "'decode'", "release");
    let before_the_link = said.split("error: linking with").next().unwrap();
    assert_mentions(
        before_the_link,
        &[
            "\nerror: rawbuf: a kernel breaks its promise:\n  kernel helper (src/main.rs:",
            "scale_all",
        ],
    );
    assert_mentions(
        &errors("kernels.rs", "", "release"),
        &["cannot check them", "feature `gates`"],
    );
    assert_eq!(errors("broken_kernels.rs", "", "dev"), "");

    scratch.write("wide.rs", "fn main() { if is_x86_feature_detected!(\"avx\") { unsafe { simd::zero() } } }
        mod simd { #[inline(never)] #[target_feature(enable = \"avx\")] pub fn zero() { std::arch::x86_64::_mm256_zeroall() } }");
    for (allow, passes) in [("", false), (".allow(\"hooked::simd\")", true)] {
        scratch.write("build.rs", format!("fn main() {{ rawbuf_patcher::Build::new().whole_file(\"hooked\"){allow}.after_link() }}"));
        let said = errors("wide.rs", "'decode'", "release");
        assert_eq!(
            (said.is_empty(), said.contains("hooked::simd::zero")),
            (passes, !passes),
            "{said}"
        );
    }
}
