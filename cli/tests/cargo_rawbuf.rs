//! `cargo rawbuf`, on packages outside the workspace.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::path::{Path, PathBuf};
use std::process::Command;

use rawbuf_patcher::Cpu;
use rawbuf_tests::{
    Scratch, assert_mentions, assert_verifies, cross_folder, output, succeed, text, wine,
};

const STUBS: &str = "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['stubs'] }\n";
const PRINTS_LEVEL: &str = "fn main() {
    println!(\"{:?} {:?}\", rawbuf::patched_level(), std::env::args().skip(1).collect::<Vec<_>>());
    std::process::exit(std::env::args().count() as i32 - 1)
}";

fn package(rest: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.package("app", &format!("{STUBS}{rest}"));
    scratch.write("src/main.rs", PRINTS_LEVEL);
    scratch
}

fn with_subcommand(mut cargo: Command, line: &str) -> Command {
    let old = cargo
        .get_envs()
        .find(|pair| pair.0 == "PATH")
        .and_then(|pair| pair.1.map(ToOwned::to_owned));
    let old = old.or(std::env::var_os("PATH")).unwrap();
    let programs = Path::new(env!("CARGO_BIN_EXE_cargo-rawbuf")).parent().unwrap().to_owned();
    cargo.env(
        "PATH",
        std::env::join_paths([programs].into_iter().chain(std::env::split_paths(&old))).unwrap(),
    );
    cargo.args(line.split(' '));
    cargo
}

fn cargo(scratch: &Scratch, line: &str) -> Command {
    with_subcommand(scratch.cargo(&scratch.path("target")), line)
}

#[test]
fn levels_change_and_plain_cargo_is_never_poisoned() {
    let scratch = package("");
    scratch.write(
        "src/lib.rs",
        "/// ```\n/// app::check();\n/// ```\npub fn check() { rawbuf::patched_level().unwrap(); }\n#[test] fn patched() { check() }",
    );
    assert_eq!(succeed(&mut cargo(&scratch, "rawbuf run --cpu x86-64-v2")), "Some(X86_64V2) []\n");
    assert!(
        !text(&output(&mut cargo(&scratch, "rawbuf build --cpu=x86-64-v2")).stderr)
            .contains("Compiling")
    );
    assert_eq!(succeed(&mut cargo(&scratch, "run")), "None []\n");
    assert_eq!(succeed(&mut cargo(&scratch, "rawbuf test")).matches("1 passed").count(), 2);

    let run = output(&mut cargo(&scratch, "rawbuf run --quiet --bin app -- --cpu x --libc"));
    assert_eq!(text(&run.stdout), "Some(X86_64) [\"--cpu\", \"x\", \"--libc\"]\n");
    assert_eq!(run.status.code(), Some(3));
    succeed(&mut cargo(&scratch, "rawbuf bench --profile dev"));

    for (line, status, message) in [
        ("rawbuf build --bin missing", 101, "missing"),
        ("rawbuf build --manifest-path nowhere/Cargo.toml", 101, "nowhere"),
        ("rawbuf build --with missing.o", 1, "missing.o"),
        ("rawbuf build --cpu z80", 2, "z80"),
        ("rawbuf build --exact --with-for z80 donor.o", 2, "z80"),
        ("rawbuf build --with-for x86-64-v2 absent.o --release", 1, "absent.o"),
        ("rawbuf publish", 2, "bench"),
        ("rawbuf", 2, "Usage"),
    ] {
        let result = output(&mut cargo(&scratch, line));
        assert_eq!(result.status.code(), Some(status), "{line}");
        assert_mentions(&text(&result.stderr), &[message]);
    }
    assert_mentions(
        &succeed(&mut cargo(&scratch, "rawbuf --version")),
        &[env!("CARGO_PKG_VERSION")],
    );
}

#[test]
fn the_users_linker_is_kept_however_it_is_named() {
    let scratch = package("");
    scratch.write("tools/my-cc", "#!/bin/sh\necho \"$@\" >> \"$0.log\"\nexec cc \"$@\"\n");
    scratch.run("chmod +x tools/my-cc");
    let linker = scratch.path("tools/my-cc").display().to_string();
    let is_used = |cargo: &mut Command| {
        scratch.run("rm -f tools/my-cc.log; touch src/main.rs");
        assert_eq!(succeed(cargo), "Some(X86_64) []\n", "{cargo:?}");
        assert_mentions(&text(&scratch.read("tools/my-cc.log")), &["deps/app-"]);
    };
    is_used(
        cargo(&scratch, "rawbuf run").env("CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", &linker),
    );
    is_used(
        cargo(&scratch, "rawbuf run --config")
            .arg(format!("target.x86_64-unknown-linux-gnu.linker='{linker}'")),
    );
    scratch.write(".cargo/config.toml", "[target.'cfg(unix)']\nlinker = 'tools/my-cc'");
    is_used(&mut cargo(&scratch, "rawbuf run"));
    scratch.write(".cargo/config.toml", format!("[build]\nrustflags = ['-C', 'linker={linker}']"));
    is_used(&mut cargo(&scratch, "rawbuf run"));
}

#[test]
#[ignore = "slow: it builds the patcher for each level"]
fn a_scripts_settings_apply_unless_overridden() {
    let scratch = package("[build-dependencies]\nrawbuf-patcher.path = '$REPOSITORY/patcher'");
    scratch.write("build.rs", "fn main() { rawbuf_patcher::Build::new().cpu(rawbuf_patcher::Cpu::X86_64V2).after_link() }");
    let shared = PathBuf::from(env!("CARGO_TARGET_TMPDIR")).join("packages, wrapped");
    let run = |flags| {
        succeed(&mut with_subcommand(scratch.cargo(&shared), &format!("rawbuf run{flags}")))
    };
    assert_eq!(run(""), "Some(X86_64V2) []\n");
    assert_eq!(run(" --cpu x86-64"), "Some(X86_64) []\n");
}

#[test]
#[ignore = "needs Rust for Windows, clang-19 and wine"]
fn a_microsoft_style_linker_is_wrapped() {
    const TARGET: &str = "x86_64-pc-windows-msvc";
    let scratch = Scratch::default();
    scratch.package("freestanding", &format!("{STUBS}[profile.release]\npanic = 'abort'"));
    scratch.write("src/main.rs", scratch.read("freestanding.rs"));
    scratch.write("runtime.c", "#include \"macho_runtime.c\"\nconst struct subject subjects[1]; int _fltused; void __CxxFrameHandler3(void) {} void memcmp(void) {}");
    scratch
        .run(&format!("clang-19 --target={TARGET} -ffreestanding -O1 -c runtime.c -o runtime.obj"));
    scratch.write(
        ".cargo/config.toml",
        format!("[build]\ntarget = '{TARGET}'\n[target.{TARGET}]\nlinker = 'rust-lld'\nrustflags = ['-Clink-args=/subsystem:console /nodefaultlib runtime.obj']"),
    );
    succeed(&mut with_subcommand(scratch.cross_cargo(), "rawbuf build --release --cpu x86-64-v2"));
    std::fs::copy(
        cross_folder().join(TARGET).join("release/freestanding.exe"),
        scratch.path("app.exe"),
    )
    .unwrap();
    assert_verifies(&scratch.path("app.exe"), Cpu::X86_64V2);
    assert_eq!(scratch.run(&format!("{} app.exe || echo $?", wine())), "2\n");
}
