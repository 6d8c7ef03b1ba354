//! `cargo rawbuf`, on packages outside the workspace.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::path::Path;
use std::process::Command;

use rawbuf_patcher::Cpu;
use rawbuf_tests::{
    Scratch, assert_mentions, assert_verifies, cross_folder, output, repository, succeed,
    target_folder, text, tool, wine,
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
#[ignore = "is slow"]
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
#[ignore = "is slow"]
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
    // In one folder, each change of level would build the patcher again.
    let run = |flags| {
        let folder = target_folder().join(format!("tmp/packages, wrapped{flags}"));
        succeed(&mut with_subcommand(scratch.cargo(&folder), &format!("rawbuf run{flags}")))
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
    scratch.write("runtime.c", "#include \"macho_runtime.c\"\nconst struct subject subjects[1]; int _fltused; void __CxxFrameHandler3(void) {} void memcmp(void) {} void __chkstk(void) {}");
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

#[test]
#[ignore = "is slow"]
fn only_scripts_and_macros_are_left_unpatched() {
    let scratch = package(
        "macros.path = 'macros'\n[lib]\ncrate-type = ['cdylib']
        [build-dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['stubs'] }",
    );
    let stubs = STUBS.replace("$REPOSITORY", &repository().to_string_lossy());
    scratch.write(
        "macros/Cargo.toml",
        format!("[package]\nname = 'macros'\nedition = '2024'\n[lib]\nproc-macro = true\n{stubs}"),
    );
    scratch.write(
        "macros/src/lib.rs",
        "#[proc_macro] pub fn check(all: proc_macro::TokenStream) -> proc_macro::TokenStream { assert_eq!(rawbuf::patched_level(), None); all }",
    );
    scratch.write("build.rs", "fn main() { assert_eq!(rawbuf::patched_level(), None) }");
    scratch.write(
        "src/lib.rs",
        "extern crate proc_macro; macros::check!();
        #[unsafe(no_mangle)] extern \"C\" fn f() -> bool { proc_macro::is_available() || rawbuf::patched_level().is_some() }",
    );
    let program = "fn main() { rawbuf::patched_level().unwrap(); } #[test] fn patched() { main() }";
    for name in [
        "src/bin/build-script-runner.rs",
        "examples/build_script_build.rs",
        "tests/build_script_test.rs",
    ] {
        scratch.write(name, program);
    }
    for line in
        ["build", "run --bin build-script-runner", "run --example build_script_build", "test"]
    {
        succeed(&mut cargo(&scratch, &format!("rawbuf {line}")));
    }
    assert_verifies(&scratch.path("target/debug/libapp.so"), Cpu::X86_64);
}

#[test]
#[ignore = "is slow"]
fn the_probe_writes_none_of_the_users_files() {
    let scratch = package("");
    scratch.write(
        ".cargo/config.toml",
        "[resolver]\nlockfile-path = 'locks/Cargo.lock'\n[build]\nbuild-dir = 'scraps'",
    );
    // Before cargo 1.97, the first setting is unstable.
    let run = |line: &str| {
        succeed(
            cargo(&scratch, line)
                .env("RUSTC_BOOTSTRAP", "1")
                .env("CARGO_UNSTABLE_LOCKFILE_PATH", "true"),
        )
    };
    run("generate-lockfile");
    let before = scratch.read("locks/Cargo.lock");
    assert_eq!(run("rawbuf run --locked"), "Some(X86_64) []\n");
    assert!(scratch.read("locks/Cargo.lock") == before);
    assert_eq!(scratch.run("find scraps -name '*probe*'"), "");
}

/// A workspace whose member `game` calls `after_link`.
fn hooked_workspace() -> Scratch {
    let scratch = Scratch::default();
    scratch.hooked_package("game");
    scratch.run("mkdir game; mv src build.rs game; grep -v '^.workspace' Cargo.toml | sed '/^.profile/,$d' > game/Cargo.toml");
    scratch.write(
        "Cargo.toml",
        "[workspace]\nresolver = '3'\nmembers = ['game']\n[profile.dev]\ndebug = false",
    );
    scratch
}

#[test]
#[ignore = "slow, and needs Rust for AArch64, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn the_hook_follows_a_change_of_linker() {
    let scratch = hooked_workspace();
    scratch.write(
        ".cargo/config.toml",
        "[target.aarch64-unknown-linux-gnu]\nlinker = 'aarch64-linux-gnu-gcc'\nrunner = 'qemu-aarch64 -L /usr/aarch64-linux-gnu'",
    );
    scratch.write("my-gcc", "#!/bin/sh\ntouch used\nexec aarch64-linux-gnu-gcc \"$@\"\n");
    scratch.run("chmod +x my-gcc");
    for (verb, flags) in [
        ("rawbuf run", ""),
        ("run", ""),
        ("run", "-Clinker=./my-gcc"),
        ("rawbuf run", "-Clinker=./my-gcc"),
    ] {
        let mut cargo = with_subcommand(
            scratch.cross_cargo(),
            &format!("{verb} --target aarch64-unknown-linux-gnu"),
        );
        assert_eq!(succeed(cargo.env("RUSTFLAGS", flags)), "armv8-a\n", "{verb} {flags}");
        assert_eq!(std::fs::remove_file(scratch.path("used")).is_ok(), !flags.is_empty());
    }
}

#[test]
#[ignore = "slow, and needs zig, cargo-zigbuild and maturin"]
fn before_release_zigbuild_and_maturin_give_patched_programs() {
    const TARGET: &str = "x86_64-unknown-linux-gnu";
    let scratch = hooked_workspace();
    let environment = format!(
        "export PATH='{0}/bin':\"$PATH\" PYTHONPATH='{0}' CARGO_TARGET_DIR='{1}'; unset CARGO",
        tool("zig").display(),
        target_folder().join("tmp/zig").display()
    );
    // The same folder serves each linker in turn.
    for (verb, version, linker) in
        [("build", "", "GCC"), ("zigbuild", ".2.17", "zig"), ("build", "", "GCC")]
    {
        let line = format!(
            "{environment}; cargo {verb} --target {TARGET}{version}; cp \"$CARGO_TARGET_DIR\"/{TARGET}/debug/game built; ./built"
        );
        assert_eq!(scratch.run(&line), "x86-64\n");
        assert_eq!(scratch.run("readelf -V built").contains("GLIBC_2.34"), linker == "GCC");
    }
    for options in ["", "--zig --compatibility manylinux2014"] {
        let build = format!(
            "maturin build -m game/Cargo.toml --bindings bin --strip --target {TARGET} {options} --out wheels"
        );
        let unpack = "python3 -m zipfile --extract wheels/*.whl wheels; install wheels/*.data/scripts/game built; rm -r wheels";
        assert_eq!(
            scratch.run(&format!("{environment}; {build} >&2; {unpack}; ./built")),
            "x86-64\n"
        );
        assert_verifies(&scratch.path("built"), Cpu::X86_64);
    }
}

#[test]
#[ignore = "is slow"]
fn a_broken_promise_fails_an_optimized_build() {
    let scratch = Scratch::default();
    scratch.kernel_package("promising", "broken_kernels.rs", "");
    let build = |line| {
        output(&mut with_subcommand(scratch.cargo(&target_folder().join("tmp/promises")), line))
    };
    assert!(build("rawbuf build").status.success());
    let failed = build("rawbuf build --release");
    assert!(!failed.status.success());
    assert_mentions(
        &text(&failed.stderr),
        &["\nerror: rawbuf: a kernel breaks its promise", "kernel dot (src/main.rs:"],
    );
}
