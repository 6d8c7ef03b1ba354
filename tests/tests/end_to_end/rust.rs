//! Rust programs under optimization, LTO and stripping.

use std::collections::HashSet;

use rawbuf_patcher::{Cpu, Edit};
use rawbuf_tests::{LEVELS, Scratch, assert_mentions, packages_folder, runner, succeed};

use super::{RAWBUF_WITH_STUBS, TARGET};

fn build(name: &str, profile: &str, rustc_flags: &[&str]) -> Scratch {
    let scratch = Scratch::default();
    scratch.package(name, &format!("[[bin]]\nname = '{name}'\npath = 'stage.rs'\n{RAWBUF_WITH_STUBS}[profile.release]\n{profile}"));
    succeed(scratch.cargo(&packages_folder()).args(["rustc", "--release", "--"]).args(rustc_flags));
    scratch.run(&format!("cp '{}' stage", packages_folder().join("release").join(name).display()));
    scratch
}

#[test]
#[ignore = "needs static glibc, and lld as the linker of rustc"]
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
#[ignore = "is slow"]
fn a_long_batch_into_write_only_memory_streams_whole_lines_and_fences_once() {
    for dependency in [RAWBUF_WITH_STUBS.replace(", 'stubs'", ""), RAWBUF_WITH_STUBS.into()] {
        let scratch = Scratch::default();
        // With debug assertions, a batch streams on any CPU.
        scratch.package("batches", &format!("[lib]\npath = 'batches.rs'\ncrate-type = ['staticlib']\n{dependency}[profile.dev]\nopt-level = 1"));
        succeed(scratch.cargo(&packages_folder()).arg("build"));
        let library = packages_folder().join("debug/libbatches.a");
        scratch
            .run(&format!("cc -O1 batch_steps.c '{}' -lpthread -ldl -o steps", library.display()));
        let check = || {
            // Both ends lie in lines that are not whole.
            assert_eq!(scratch.run("./steps 1 128 999"), format!("{} 0 1\n", 128 * 256 - 64));
            assert_eq!(scratch.run("./steps 1 128 9"), format!("{} 0 1\n", 8 * 256 - 64));
            assert_eq!(scratch.run("./steps 1 100 999; ./steps 0 128 999"), "0 0 0\n0 0 0\n");
        };
        check();
        if dependency.contains("stubs") {
            for cpu in [Cpu::X86_64, Cpu::X86_64V2] {
                let stubs = if cpu == Cpu::X86_64 {
                    scratch.patch("steps", cpu)
                } else {
                    scratch.patch_exactly("steps", cpu)
                }
                .stubs;
                assert!(stubs.iter().any(|stub| stub.operation.name() == "stream-lines"));
                check();
            }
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

#[test]
#[ignore = "needs gcc's AddressSanitizer"]
fn a_sanitizer_sees_an_unchecked_overflow() {
    let scratch = Scratch::default();
    scratch.package("sanitized", RAWBUF_WITH_STUBS);
    scratch.write(
        "src/main.rs",
        "fn main() { unsafe {
            let (large, mut small) = (vec![1_u8; 4096], vec![0_u8; 16]);
            let (from, to) = (large.as_ptr(), std::hint::black_box(small.as_mut_ptr()));
            match std::env::args().count() {
                1 => rawbuf::mem::copy_nonoverlapping(from, to, std::hint::black_box(24)),
                _ => rawbuf::mem::stream_copy(from, to, 4096),
            }
        } }",
    );
    let mut cargo = scratch.cargo(&packages_folder());
    cargo
        .env("RUSTC_BOOTSTRAP", "1")
        .env("RUSTFLAGS", "-Zsanitizer=address -Zexternal-clangrt -Clink-arg=-lasan");
    succeed(cargo.args(["build", "--target", TARGET]));
    scratch.run(&format!(
        "cp '{}' .",
        packages_folder().join(TARGET).join("debug/sanitized").display()
    ));
    assert_mentions(&scratch.refusal("sanitized"), &["no stubs"]);
    for arguments in ["", "stream"] {
        assert_mentions(
            &scratch.run(&format!(
                "! LD_PRELOAD=$(gcc -print-file-name=libasan.so) ./sanitized {arguments} 2>&1"
            )),
            &["heap-buffer-overflow"],
        );
    }
}
