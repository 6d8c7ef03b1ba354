//! Other architectures and systems, built with cross toolchains and run under emulators.
//!
//! Every test is ignored. `.ci/install` gets what they need.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

mod aarch64;
mod analysis;
mod macos;
mod survey;
mod windows;

use rawbuf_patcher::{Cpu, Edit, Patcher, Report};
use rawbuf_tests::{Scratch, assert_verifies, cross_folder, succeed};

/// Builds rust_subjects.rs for `target`, as the archive `subjects.a`.
fn build_rust_subjects(scratch: &Scratch, target: &str) {
    let name = format!("subjects_{}", target.replace('-', "_"));
    scratch.package(
        &name,
        "[lib]\npath = 'rust_subjects.rs'\ncrate-type = ['staticlib']\n[profile.release]\npanic = 'abort'\n[dependencies]
        rawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['stubs'] }",
    );
    succeed(scratch.cross_cargo().args(["build", "--release", "--target", target]));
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
