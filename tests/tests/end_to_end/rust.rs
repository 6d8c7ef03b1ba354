//! Rust programs under optimization, LTO and stripping.

use std::collections::HashSet;

use rawbuf_patcher::{Cpu, Edit};
use rawbuf_tests::{LEVELS, Scratch, assert_mentions, packages_folder, runner, succeed};

use crate::RAWBUF_WITH_STUBS;

fn build(name: &str, profile: &str, rustc_flags: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    scratch.package(name, &format!("[[bin]]\nname = '{name}'\npath = 'stage.rs'\n{RAWBUF_WITH_STUBS}[profile.release]\n{profile}"));
    succeed(scratch.cargo(&packages_folder()).args(["rustc", "--release", "--"]).args(rustc_flags));
    scratch.run(&format!("cp '{}' stage", packages_folder().join("release").join(name).display()));
    scratch
}

#[test]
fn every_live_stub_is_found_in_every_profile() {
    for (profile, flags) in [
        ("opt-level = 0", &[][..]),
        ("opt-level = 1\nlto = 'off'", &["-Crelocation-model=static"]),
        ("opt-level = 2\nlto = 'thin'", &["-Ctarget-feature=+crt-static"]),
        (
            "opt-level = 3\nlto = 'fat'\nstrip = true\npanic = 'abort'",
            &["-Clink-arg=-Wl,--icf=all"],
        ),
    ] {
        let scratch = build("profiles", profile, flags);
        assert_eq!(scratch.run("./stage"), "unpatched\n", "{profile}");
        for cpu in LEVELS {
            let stubs = scratch.patch("stage", cpu).stubs;
            assert_eq!(
                scratch.run(&format!("{} ./stage", runner(cpu))),
                format!("{cpu}\n"),
                "{profile}"
            );
            let kinds = |edit| {
                stubs
                    .iter()
                    .filter(|stub| stub.edit == edit)
                    .map(|stub| (stub.operation, stub.size))
                    .collect::<HashSet<_>>()
            };
            assert_eq!(
                (kinds(Edit::Site).len(), kinds(Edit::Body).len()),
                (5, 5),
                "{profile}: {stubs:#?}"
            );
        }
    }
}

#[test]
fn an_rlib_is_patched_with_a_warning_about_its_bitcode() {
    let scratch = Scratch::default();
    scratch.write(
        "level.rs",
        "#[inline(never)] pub fn level() -> String { format!(\"{:?}\", rawbuf::patched_level()) }",
    );
    scratch.write("main.rs", "fn main() { println!(\"{}\", level::level()) }");
    scratch.package("level", &format!("[lib]\npath = 'level.rs'\n{RAWBUF_WITH_STUBS}"));
    let folder = packages_folder().join("release");
    succeed(scratch.cargo(&packages_folder()).args([
        "rustc",
        "--release",
        "--",
        "-Cembed-bitcode=yes",
    ]));
    std::fs::copy(folder.join("liblevel.rlib"), scratch.path("liblevel.rlib")).unwrap();

    let report = scratch.patch("liblevel.rlib", Cpu::X86_64V2);
    assert_mentions(&report.warnings[0].to_string(), &["level", "LTO", "linked image"]);
    let link = format!(
        "rustc --edition 2024 main.rs --extern level=liblevel.rlib -L '{}'; ./main",
        folder.join("deps").display()
    );
    assert_eq!(scratch.run(&link), "Some(X86_64V2)\n");
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn a_program_learns_that_the_cpu_is_too_old() {
    let scratch = build("emulated_stage", "", &[]);
    for (rank, cpu) in LEVELS.into_iter().enumerate() {
        scratch.patch("stage", cpu);
        for (newest, model) in ["qemu64", "Nehalem", "Haswell"].into_iter().enumerate() {
            let expected = if rank <= newest { cpu.name() } else { "unsupported" };
            assert_eq!(scratch.run(&format!("qemu-x86_64 -cpu {model} ./stage")).trim(), expected);
        }
    }
}
