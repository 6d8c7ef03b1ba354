//! The gates against ground truth, on generated functions from real compilers.
#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod globals;
mod kernels;
mod vectors;

use std::collections::HashSet;
use std::path::Path;

use rawbuf_patcher::Verifier;
use rawbuf_tests::{tool, verifier};

const FUNCTIONS_IN_A_FILE: usize = 30;

#[derive(Clone, Copy, PartialEq)]
enum Compiler {
    Gcc,
    Clang,
    Rustc,
}

const TOOLCHAINS: [(Compiler, &str); 6] = [
    (Compiler::Gcc, "x86_64"),
    (Compiler::Gcc, "aarch64"),
    (Compiler::Clang, "x86_64"),
    (Compiler::Clang, "aarch64"),
    (Compiler::Rustc, "x86_64"),
    (Compiler::Rustc, "aarch64"),
];

/// The command that compiles the file `source` into subjects.o.
fn compile(compiler: Compiler, arch: &str, flags: &str) -> String {
    match compiler {
        Compiler::Gcc => format!("{arch}-linux-gnu-gcc -w {flags} -c -x c source -o subjects.o"),
        Compiler::Clang => {
            format!("clang-19 --target={arch}-linux-gnu -w {flags} -c -x c source -o subjects.o")
        }
        Compiler::Rustc => format!(
            "RUSTC_BOOTSTRAP=1 '{}' --target {arch}-unknown-linux-gnu --edition 2021 --crate-type lib --emit obj -Cpanic=abort \
            -Ccodegen-units=1 -Zmerge-functions=disabled -Awarnings {flags} source -o subjects.o",
            tool("rust/bin/rustc").display()
        ),
    }
}

/// Replaces each `«a¦b»` with one of its choices, the innermost first.
fn choose(random: &mut fastrand::Rng, template: &str) -> String {
    let mut text = template.to_owned();
    while let Some((before, after)) = text.split_once('»') {
        let (before, choices) = before.rsplit_once('«').unwrap();
        text = format!(
            "{before}{}{after}",
            random.choice(Vec::from_iter(choices.split('¦'))).unwrap()
        );
    }
    text
}

#[derive(Default)]
struct Tally {
    must_pass: usize,
    must_fail: usize,
    wrong_passes: Vec<String>,
    wrong_failures: Vec<String>,
}

impl Tally {
    /// Checks `f0`, `f1` and so on in a file. `truth` says for each whether it must pass, or nothing if
    /// either verdict is right.
    fn add(
        &mut self,
        path: &Path,
        gate: fn(&mut Verifier, String) -> &mut Verifier,
        build: &str,
        functions: &[String],
        truth: &[Option<bool>],
    ) {
        let mut verifier = verifier();
        (0..functions.len()).for_each(|index| _ = gate(&mut verifier, format!("f{index}")));
        let report = verifier.verify(path).unwrap();
        let passed: HashSet<_> =
            report.passed.iter().filter_map(|note| note.place.clone()).collect();
        for (index, (function, truth)) in functions.iter().zip(truth).enumerate() {
            let (name, Some(must_pass)) = (format!("f{index}"), *truth) else { continue };
            let note = report
                .passed
                .iter()
                .chain(&report.failures)
                .find(|note| note.place.as_ref() == Some(&name))
                .unwrap();
            let case =
                format!("{build}, {}: {note}\n    {function}", path.file_name().unwrap().display());
            self.count(must_pass, passed.contains(&name), case);
        }
    }

    fn count(&mut self, must_pass: bool, has_passed: bool, case: String) {
        *if must_pass { &mut self.must_pass } else { &mut self.must_fail } += 1;
        match (must_pass, has_passed) {
            (true, false) => self.wrong_failures.push(case),
            (false, true) => self.wrong_passes.push(case),
            _ => {}
        }
    }

    /// `usual` is the gate's share of wrong failures over a thousand builds or more, and `spread` the
    /// standard deviation of one build's share. A new compiler is in effect a new sample, so the limit is
    /// three standard errors above the usual share.
    fn assert_right(&self, builds: u64, usual: f64, spread: f64) {
        let Self { must_pass, must_fail, wrong_passes, wrong_failures } = self;
        wrong_failures.iter().for_each(|case| println!("wrong failure: {case}"));
        wrong_passes.iter().for_each(|case| println!("wrong pass: {case}"));
        println!(
            "{} wrong passes in {must_fail}, {} wrong failures in {must_pass}",
            wrong_passes.len(),
            wrong_failures.len()
        );
        assert!(*must_pass > 50 && *must_fail > 50);
        let limit = (usual + 3.0 * spread / (builds as f64).sqrt()) * *must_pass as f64;
        assert!(wrong_passes.is_empty() && wrong_failures.len() as f64 <= limit, "limit {limit}");
    }
}
