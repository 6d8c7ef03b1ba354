//! The promise `vectorized`, against the compiler's own report.

use rawbuf_tests::{Scratch, packages_folder, succeed, verifier};

use super::{Tally, choose};

const KERNELS_IN_A_FILE: usize = 50;

const PRELUDE: &str = "#![allow(warnings)] #[inline(never)] fn far(v: f32) -> f32 { v * v + 1.0 }";

/// Loops that can be vectorized, and then loops that often or always cannot.
const TEMPLATES: [&str; 12] = [
    "(o: &mut [f32], a: &[f32], b: &[f32]) { for ((o, a), b) in o.iter_mut().zip(a).zip(b) { *o «=¦+=¦*=» («a * b + @.0¦a / b¦(a - b).abs()¦a.sqrt() + b¦a.floor() - b¦a.mul_add(*b, 2.0)¦a.clamp(0.0, @.5)¦if a > b { *a } else { b * 2.0 }¦a.round_ties_even()¦a.max(*b)») } }",
    "(o: &mut [«u8¦i16¦u32¦i64»], a: &[«u8¦i16¦u32¦i64»]) { for (o, a) in o.iter_mut().zip(a) { *o = «o.wrapping_add(*a as _)¦o.wrapping_mul(*a as _)¦(*o).max(*a as _)¦o.saturating_add(*a as _)¦o.swap_bytes() ^ 5¦(a >> 2) as _¦o.rotate_left(3) ^ 9¦a.count_ones() as _» } }",
    "(a: &[«i32¦i16¦u8¦i64»]) -> i64 { «a.iter().map(|a| *a as i64).sum()¦a.iter().fold(0, |s, a| s ^ a) as i64¦a.iter().filter(|a| **a == 7).count() as i64¦a.iter().copied().fold(0, Ord::max) as i64» }",
    "(o: &mut [f32], a: &[«i32¦u8¦i16¦u32»]) { let a = &a[..o.len()]; for i in 0..o.len() { o[i] = a[i] as f32 * «0.5¦o[i]¦@.25» } }",
    "(o: &mut [u8], x: &[f32], y: &[f32], p: &[[f32; 3]; «2¦4¦6»]) { for ((o, x), y) in o.iter_mut().zip(x).zip(y) { *o = p.iter().fold(true, |s, p| s & (p[0] * x + p[1] * y > p[2])) as u8 } }",
    "(o: &mut [f32], a: &[f32], w: usize) { for (o, a) in o.chunks_mut(w).zip(a) { for o in o { *o «*=¦+=¦-=» a + @.0 } } }",
    "(a: &[«f32¦f64»]) -> f64 { «a.iter().map(|a| (a * a) as f64).sum()¦a.iter().fold(@.0, |s, a| s * 0.5 + *a as f64)¦a.iter().fold(1.0, |s, a| s * a) as f64» }",
    "(o: &mut [f32]) { for o in o { *o = «o.sin()¦far(*o)¦o.powf(@.5)¦(*o * 2.0).exp()¦*o % 3.0» «¦+ 1.0» } }",
    "(o: &mut [«u8¦i32¦u16¦i64»], a: &[«f32¦f64»]) { for (o, a) in o.iter_mut().zip(a) { *o = (a * @.5) as _ } }",
    "(o: &mut [«f32¦u32»], a: &[«f32¦u32»]) -> usize { for (i, (o, a)) in o.iter_mut().zip(a).enumerate() { if *a > 9 as _ { return i } *o = *o + *o «¦+ *o»; } @ }",
    "(o: &mut [«[f32; 2]¦[f32; 4]¦[f32; 3]»], k: &mut Vec<usize>) { for (i, o) in o.iter_mut().enumerate() { *o = o.map(|v| v * @.5 + 1.0); if o[1] < 0.0 { k.push(i) } } }",
    "(o: &mut [u32], a: &[u32]) -> u32 { let mut s = @_u32; for (o, a) in o.iter_mut().zip(a) { s = «s.wrapping_mul(31) ^ a¦s.wrapping_add(*a)¦s.rotate_left(5) ^ a»; *o = s } s }",
];

/// Whether one variant must pass. The compiler also calls a loop vectorized that it then takes apart for
/// a call or a conversion, or that it leaves narrow. The promise excludes those, and its assembly shows them.
fn truth(report: &str, assembly: &str, number: usize, level: &str, register: &str) -> bool {
    let name = format!("f{number}_");
    let is_it =
        |symbol: &str| symbol.contains(&name) && symbol.contains(&format!("__rawbuf_{level}"));
    let is_reported = report.split("--- ").any(|remark| {
        let function = remark.lines().find(|line| line.starts_with("Function:"));
        remark.starts_with("!Passed")
            && remark.contains("vectorization width")
            && function.is_some_and(is_it)
    });
    let start = |function: &&str| function.lines().next().is_some_and(is_it);
    let code = assembly.split("\t.type\t").find(start).expect("each variant is there");
    let count = |part: &str| code.matches(part).count();
    let calls = ["sinf", "powf", "expf", "fmodf", "far"].iter().any(|callee| count(callee) > 0);
    is_reported
        && !calls
        && count("2si") + count("2usi") + count("vcvtsi2") < 8
        && count(register) > 0
        && count("gather") + count("scatter") == 0
}

fn compare(name: &str, files: u64) {
    let (scratch, mut tally) = (Scratch::default(), Tally::default());
    for seed in 0..files {
        let random = &mut fastrand::Rng::with_seed(seed);
        let mut kernel = |number: usize| {
            let template = random.choice(TEMPLATES).unwrap().replace('@', &number.to_string());
            choose(random, &format!("#[rawbuf::kernel(vectorized)] pub fn f{number}_{template}"))
        };
        let kernels: Vec<String> = (0..KERNELS_IN_A_FILE).map(&mut kernel).collect();
        let uses: String = (0..kernels.len())
            .map(|number| format!("std::hint::black_box(f{number}_ as *const ());"))
            .collect();
        scratch
            .write("source", format!("{PRELUDE}\n{}\nfn main() {{ {uses} }}", kernels.join("\n")));
        scratch.kernel_package(name, "source", "");
        scratch.run("rm -rf report; mkdir report");
        let mut cargo = scratch.cargo(&packages_folder());
        cargo.args([
            "rustc",
            "--release",
            "--",
            "-Cremark=loop-vectorize",
            "-Zremark-dir=report",
            "-Ccodegen-units=1",
        ]);
        succeed(
            cargo
                .args(["--emit=asm=subjects.s", &format!("-Copt-level={}", 2 + seed % 2)])
                .env("RUSTC_BOOTSTRAP", name),
        );
        let (report, assembly) = (scratch.run("cat report/*"), scratch.run("cat subjects.s"));
        let verified = verifier().verify(packages_folder().join("release").join(name)).unwrap();
        for (number, kernel) in kernels.iter().enumerate() {
            let must_pass = [("v3", "ymm"), ("v4", "zmm")]
                .iter()
                .all(|(level, register)| truth(&report, &assembly, number, level, register));
            let is_its = |note: &&rawbuf_patcher::Note| {
                note.to_string().starts_with(&format!("kernel f{number}_ "))
            };
            let (passed, failed) =
                (verified.passed.iter().find(is_its), verified.failures.iter().find(is_its));
            tally.count(
                must_pass,
                passed.is_some(),
                format!("{seed}: {}\n    {kernel}", passed.or(failed).unwrap()),
            );
        }
    }
    tally.assert_right(files, 0.005, 0.015);
}

#[test]
#[ignore = "slow"]
fn promises_agree_with_the_compiler() {
    compare("few_kernels", 3);
}

#[test]
#[ignore = "slow"]
fn before_release_promises_agree_with_many_compilations() {
    compare("many_kernels", 20);
}
