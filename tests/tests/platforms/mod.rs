//! Other architectures and systems, built with cross toolchains and run under emulators.
//!
//! Every test is ignored. `.ci/install` gets what they need.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod aarch64;
mod analysis;
mod browser;
mod macos;
mod survey;
mod windows;

use rawbuf_patcher::{Cpu, Edit, Patcher, Report};
use rawbuf_tests::{Scratch, assert_verifies, cross_folder, succeed, verifier};

/// Builds rust_subjects.rs for `target`, as the archive `subjects.a`.
fn build_rust_subjects(scratch: &Scratch, target: &str) {
    let name = format!("subjects_{}", target.replace('-', "_"));
    scratch.package(
        &name,
        "[lib]\npath = 'rust_subjects.rs'\ncrate-type = ['staticlib']\n[profile.release]\npanic = 'abort'\n[dependencies]
        rawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['stubs'] }",
    );
    let mut cargo = scratch.cross_cargo();
    // The oracle checks x18, which Windows and macOS reserve, and compiled code on Linux may use.
    if target == "aarch64-unknown-linux-gnu" {
        cargo
            .env("RUSTC_BOOTSTRAP", "1")
            .env("RUSTFLAGS", "-Zfixed-x18 -Cunsafe-allow-abi-mismatch=fixed-x18");
    }
    succeed(cargo.args(["build", "--release", "--target", target]));
    let file =
        if target.ends_with("msvc") { format!("{name}.lib") } else { format!("lib{name}.a") };
    std::fs::copy(
        cross_folder().join(target).join("release").join(file),
        scratch.path("subjects.a"),
    )
    .unwrap();
}

/// Patches with `donor.o`, and checks that the file verifies.
fn donate(scratch: &Scratch, name: &str, cpu: Cpu) -> Report {
    let report =
        Patcher::new().cpu(cpu).with(scratch.path("donor.o")).patch(scratch.path(name)).unwrap();
    assert!(report.stubs.iter().any(|stub| stub.edit == Edit::With));
    assert_verifies(&scratch.path(name), cpu);
    report
}

/// Patches leveled.c with donors that have constants, and checks that the `best` runs. `compile`
/// compiles for the target, and `link_and_run` takes an object.
fn assert_donors_are_chosen(
    compile: &str,
    levels: &[(Cpu, &str)],
    best: u32,
    link_and_run: impl Fn(&Scratch, &str) -> String,
) {
    let (scratch, mut patcher) = (Scratch::default(), Patcher::new());
    for (code, (cpu, flags)) in (1..).zip(levels) {
        scratch.run(&format!("{compile} -O2 {flags} -DLEVEL={code} leveled_donor.c -o {code}.o"));
        patcher.with_for(*cpu, scratch.path(format!("{code}.o")));
    }
    for flags in ["", "-DDECLARES"] {
        scratch.run(&format!("{compile} -O1 {flags} leveled.c -o leveled.o"));
        patcher.patch(scratch.path("leveled.o")).unwrap();
        assert_eq!(
            verifier().cpu(levels[0].0).verify(scratch.path("leveled.o")).unwrap().failures,
            []
        );
        assert_eq!(
            link_and_run(&scratch, "leveled.o"),
            format!("{} {}\n", 1000 * best + 28, 1000 * best),
            "{compile} {flags}"
        );
    }
}

const X86_64_LEVELS: [(Cpu, &str); 4] = [
    (Cpu::X86_64, "-march=x86-64"),
    (Cpu::X86_64V2, "-march=x86-64-v2"),
    (Cpu::X86_64V3, "-march=x86-64-v3"),
    (Cpu::X86_64V4, "-march=x86-64-v4"),
];

/// Flips each byte near the ends of a file in turn, and cuts the file there.
fn survives_damage(original: &[u8]) {
    let mut refused = 0;
    for offset in
        (0..original.len()).filter(|offset| *offset < 1500 || original.len() - offset < 500)
    {
        let mut damaged = original.to_vec();
        damaged[offset] ^= [0x01, 0x80, 0xff][offset % 3];
        for file in [&damaged, &original[..offset]] {
            refused += usize::from(Patcher::new().patch_bytes(file).is_err());
        }
    }
    assert!(refused > 200, "{refused}");
}
