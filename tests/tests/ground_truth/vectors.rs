//! `--vectorized`, against the compiler's own report.

use rawbuf_patcher::Verifier;
use rawbuf_tests::Scratch;

use super::{Compiler, FUNCTIONS_IN_A_FILE, TOOLCHAINS, Tally, choose, compile};

const C_PRELUDE: &str =
    "struct item { double v[4]; float f[4]; int n[4]; }; typedef unsigned long u64;";

/// Loops that can be vectorized, and then loops in which each step needs the one before.
const C: [&str; 5] = [
    "void f@(«float¦double¦int¦short¦unsigned char¦long» *restrict o, const «float¦double¦int¦short¦unsigned char¦long» *restrict a, long n) { \
        for (long i = 0; i < n; i++) o[i] «=¦+=» «a[i] + @¦a[i] * 3¦a[i] * a[i] - 1¦a[i] > 5 ? a[i] : 5¦-a[i]¦a[i] + (int)i»; }",
    "void f@(unsigned *restrict o, const unsigned *restrict a, long n) { for (long i = 0; i < n; i++) o[i] «^=¦|=¦&=» «a[i]¦a[i] >> 3¦~a[i]¦a[i] & 0x@1»; }",
    "long f@(const «int¦short¦unsigned char¦long» *a, long n) { «int¦long» s = @; for (long i = 0; i < n; i++) «s += a[i]¦s ^= a[i]¦s = a[i] > s ? a[i] : s¦s += a[i] == 7»; return s; }",
    "double f@(struct item *o, const struct item *a, u64 *w, long n) { «double¦float» s = @; for (long i = 0; i < n; i++) { \
        «o[i] = a[i];¦o[i] = a[i];¦o[i] = (struct item){0};¦» \
        s = «__builtin_fabs(s - a[i].v[0])¦__builtin_fabsf(s * a[i].f[0])¦-(s * a[i].v[1] + 1)¦__builtin_copysign(s * 2, a[i].v[0])¦s * 0.5 + (double)w[i]¦\
        s * 0.5f + (float)w[i]¦(float)(int)(s * a[i].f[1])¦(double)(int)(s + a[i].v[2])¦s > a[i].v[0] ? s * 0.5 : a[i].v[1]¦s * (signed char)a[i].n[0]¦\
        __builtin_signbit(s * a[i].v[3]) ? 1.5 : s + 2¦__builtin_isinf(s) ? 0 : s * a[i].f[2]»; «¦o[i].v[1] = s;¦o[i].f[0] = -s;¦o[i].v[2] = o[i].v[3] = s;» } return s; }",
    "long f@(struct item *o, const struct item *a, u64 *w, long n) { «int¦long» s = @; for (long i = 0; i < n; i++) { «o[i] = a[i];¦» \
        s = «s * 31 + __builtin_popcountl(w[i] ^ s)¦(a[i].n[0] > s ? a[i].n[0] : s) - 1¦__builtin_abs(s - a[i].n[1])¦\
        s * 3 + !__builtin_memcmp(a[i].f, o[s & 3].n, 16)¦s * 3 + !__builtin_memcmp(a[i].v, o[s & 3].v, 32)¦(s << 1) ^ w[s & 7]¦s * 0.75 + a[i].n[0]»; «¦o[i].n[0] = s;» } return s; }",
];

const RUST_PRELUDE: &str =
    "#[derive(Clone, Copy, Default)] pub struct Item { v: [f64; 4], f: [f32; 4], n: [i32; 4] }";

const RUST: [&str; 5] = [
    "fn f@(o: &mut [«f32¦f64¦i32¦i16¦u8¦i64»], a: &[«f32¦f64¦i32¦i16¦u8¦i64»]) { for (o, a) in o.iter_mut().zip(a) { «*o = (*a + *a * *a) as _¦*o = *o + *o + *o¦*o = (*a as f32 * 1.5) as _» } }",
    "fn f@(o: &mut [u32], a: &[u32]) { for (o, a) in o.iter_mut().zip(a) { *o «^=¦|=¦+=» «*a¦a >> 3¦a.rotate_left(5)¦a.count_ones()¦(*a).min(@)» } }",
    "fn f@(a: &[«i32¦i16¦u8¦i64»]) -> i64 { «a.iter().map(|a| *a as i64).sum()¦a.iter().fold(0, |s, a| s ^ a) as i64¦a.iter().filter(|a| **a == 7).count() as i64¦a.iter().copied().fold(0, Ord::max) as i64» }",
    "fn f@(o: &mut [Item], a: &[Item], w: &[u64]) -> f64 { let mut s = @.5_f64; for ((o, a), w) in o.iter_mut().zip(a).zip(w) { «*o = *a;¦*o = *a;¦*o = Item::default();¦» \
        s = «(s - a.v[0]).abs()¦-(s * a.v[1] + 1.0)¦(s * 2.0).copysign(a.v[0])¦s * 0.5 + *w as f64¦(s * a.v[2]) as i32 as f64¦(s * 0.5).max(a.v[0])¦(s * a.v[1]).signum()¦(s * 3.0) as u64 as f64»; \
        «¦o.v[1] = s;¦o.f[0] = -s as f32;» } s }",
    "fn f@(o: &mut [Item], a: &[Item], w: &[u64]) -> u64 { let mut s = @_u64; for ((o, a), w) in o.iter_mut().zip(a).zip(w) { \
        s = «s * 31 + (w ^ s).count_ones() as u64¦s * 3 + (a.n == o.n) as u64¦s.rotate_left(5) ^ w¦(s * 7).max(*w)»; «*o = *a;¦» } s }",
];

fn flags(random: &mut fastrand::Rng, compiler: Compiler, arch: &str) -> String {
    let level = if arch == "x86_64" { "«x86-64¦x86-64-v2¦x86-64-v3¦x86-64-v4»" } else { "" };
    let flags = match compiler {
        Compiler::Gcc => {
            "-O«2¦3¦3» «¦¦-fno-tree-vectorize» «¦¦-ffast-math» -fno-ipa-icf -fopt-info-vec-optimized=report/gcc"
        }
        Compiler::Clang => {
            "-O«2¦3» «¦-fno-slp-vectorize¦-fno-vectorize -fno-slp-vectorize» «¦¦-ffast-math» -foptimization-record-file=report/clang"
        }
        Compiler::Rustc => {
            "-Copt-level=«2¦3» «¦-Cno-vectorize-slp¦-Cno-vectorize-loops -Cno-vectorize-slp» -Cremark=all -Zremark-dir=report"
        }
    };
    let option = if level.is_empty() {
        ""
    } else if compiler == Compiler::Rustc {
        "-Ctarget-cpu="
    } else {
        "-march="
    };
    choose(random, &format!("{flags} {option}{level}"))
}

/// Whether the function must pass. If only straight code in it was vectorized, that may lie in a loop or not.
fn truth(report: &str, number: usize) -> Option<bool> {
    let line = format!("source:{}:", number + 2);
    let by_gcc = report.lines().filter(|remark| remark.starts_with(&line));
    let by_llvm = report.split("--- ").filter(|remark| {
        remark.starts_with("!Passed") && remark.contains(&format!(" f{number}\n"))
    });
    let remarks: Vec<&str> = by_gcc.chain(by_llvm).collect();
    let has = |phrases: [&str; 2]| {
        remarks.iter().any(|remark| phrases.iter().any(|phrase| remark.contains(phrase)))
    };
    let is_in_loop = has(["loop vectorized", "vectorization width"]);
    (is_in_loop || !has(["part vectorized", "slp-vectorizer"])).then_some(is_in_loop)
}

/// Whether x86-64 may convert item by item in a loop that the compiler calls vectorized, which the gate fails:
/// a Rust float's cast to an integer, or a 64-bit integer's to a float.
fn may_convert_one_by_one(function: &str) -> bool {
    let has = |parts: &[&str]| parts.iter().any(|part| function.contains(part));
    has(&["(o: &mut [i", "(o: &mut [u"]) && has(&["a: &[f", "as f32"]) && has(&["as _"])
        || has(&["a: &[i64]", "const long *restrict"]) && has(&["f32", "f64", "float", "double"])
}

fn compare(files: u64) {
    let (scratch, mut tally) = (Scratch::default(), Tally::default());
    for (seed, (compiler, arch)) in (0..files).zip(TOOLCHAINS.into_iter().cycle()) {
        let random = &mut fastrand::Rng::with_seed(seed);
        let (prelude, start, templates) = if compiler == Compiler::Rustc {
            (RUST_PRELUDE, "#[no_mangle] pub ", RUST)
        } else {
            (C_PRELUDE, "", C)
        };
        let mut function = |number: usize| {
            let template = random.choice(templates).unwrap();
            choose(random, &format!("{start}{template}").replace('@', &number.to_string()))
        };
        let functions: Vec<String> = (0..FUNCTIONS_IN_A_FILE).map(&mut function).collect();
        scratch.write("source", format!("{prelude}\n{}\n", functions.join("\n")));
        let build = compile(compiler, arch, &flags(random, compiler, arch));
        let report = scratch.run(&format!(
            "rm -rf report; mkdir report; touch report/empty; {build}; cat report/*"
        ));
        let truth = Vec::from_iter(functions.iter().enumerate().map(|(number, function)| {
            let is_open = arch == "x86_64" && may_convert_one_by_one(function);
            truth(&report, number).filter(|must_pass| !(*must_pass && is_open))
        }));
        tally.add(
            &scratch.path("subjects.o"),
            Verifier::vectorized,
            &format!("{seed}: {build}"),
            &functions,
            &truth,
        );
    }
    tally.assert_right(files, 0.004, 0.02);
}

#[test]
#[ignore = "needs clang-19 and cross compilers"]
fn vectorized_agrees_with_the_compiler() {
    compare(18);
}

#[test]
#[ignore = "slow, and needs clang-19 and cross compilers"]
fn before_release_vectorized_agrees_with_many_compilations() {
    compare(240);
}
