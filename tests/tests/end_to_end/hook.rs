//! `Build` in real build scripts.

use std::path::{Path, PathBuf};
use std::process::Command;

use rawbuf_patcher::Cpu;
use rawbuf_tests::{
    Scratch, assert_mentions, assert_verifies, output, repository, scripts_folder, succeed,
    target_folder, text,
};

use super::{RAWBUF_WITH_STUBS, TARGET};

/// Were the user's `main` run as the linker, the `unwrap` would fail and the condition be false.
const LATE_AND_CONDITIONAL: &str = r#"
    let out = std::env::var("OUT_DIR").unwrap();
    std::fs::write(format!("{out}/other-work"), "").unwrap();
    if std::env::var("PROFILE").is_ok() { Build::new().cpu(Cpu::X86_64V2).after_link(); }"#;

struct Package {
    scratch: Scratch,
    name: &'static str,
}

impl Package {
    fn new(name: &'static str, script: &str, manifest: &str) -> Self {
        let scratch = Scratch::default();
        scratch.package(name, &format!("{RAWBUF_WITH_STUBS}[build-dependencies]\nrawbuf-patcher.path = '$REPOSITORY/patcher'\n{manifest}"));
        scratch.write("src/main.rs", scratch.read("stage.rs"));
        let package = Self { scratch, name };
        package.set_script(script);
        package
    }

    fn set_script(&self, script: &str) {
        self.scratch.write(
            "build.rs",
            format!(
                "#[allow(unused)] use rawbuf_patcher::{{Build, Cpu}};\nfn main() {{ {script} }}"
            ),
        );
    }

    /// With `--target`, flags do not rebuild the build script's dependencies.
    fn cargo(&self, verb: &str, flags: &[&str]) -> Command {
        let mut cargo = self.scratch.cargo(&scripts_folder());
        cargo.args([verb, "--target", TARGET]).env("CARGO_ENCODED_RUSTFLAGS", flags.join("\x1f"));
        cargo
    }

    /// A linker in cargo's settings rebuilds even the script's dependencies. In the shared folder,
    /// that would undo the builds of the tests that run meanwhile.
    fn cargo_with_linker(&self, verb: &str, linker: &Path) -> Command {
        let folder = format!("tmp/packages, {}", linker.file_name().unwrap().display());
        let mut cargo = self.scratch.cargo(&target_folder().join(folder));
        let setting = format!("target.{TARGET}.linker='{}'", linker.display());
        cargo.args([verb, "--target", TARGET, "--config", &setting]);
        cargo
    }

    fn binary(&self) -> PathBuf {
        scripts_folder().join(TARGET).join("debug").join(self.name)
    }

    fn assert_runs_patched(&self, flags: &[&str]) {
        assert_eq!(succeed(&mut self.cargo("run", flags)), "x86-64-v2\n", "{flags:?}");
        assert_verifies(&self.binary(), Cpu::X86_64V2);
        let again = messages(&mut self.cargo("build", flags), true);
        assert!(
            !again.contains(&format!("Compiling {}", self.name)),
            "{flags:?} is not fresh:\n{again}"
        );
    }
}

fn messages(command: &mut Command, succeeds: bool) -> String {
    let result = output(command);
    assert_eq!(result.status.success(), succeeds, "{}", text(&result.stderr));
    text(&result.stderr)
}

fn path_of(program: &str) -> String {
    succeed(Command::new("sh").args(["-c", &format!("command -v {program}")])).trim().into()
}

#[test]
#[ignore = "is slow"]
fn build_run_test_and_install_give_patched_outputs() {
    let package = Package::new(
        "hooked",
        LATE_AND_CONDITIONAL,
        "[lib]\ncrate-type = ['cdylib', 'rlib']\n[profile.release]\nlto = 'fat'\nstrip = true",
    );
    package.scratch.write(
        "src/lib.rs",
        "/// ```\n/// assert!(hooked::is_patched());\n/// ```\n#[unsafe(no_mangle)] pub extern \"C\" fn is_patched() -> bool { rawbuf::patched_level().is_some() }",
    );
    package.assert_runs_patched(&[]);
    assert_verifies(&package.binary().with_file_name("libhooked.so"), Cpu::X86_64V2);
    assert_eq!(succeed(&mut package.cargo("test", &[])).matches("1 passed").count(), 2);
    succeed(package.cargo("install", &[]).args(["--path", ".", "--root", "installed"]));
    assert_eq!(package.scratch.run("installed/bin/hooked"), "x86-64-v2\n");

    package.set_script("Build::new().after_link();");
    assert_eq!(succeed(&mut package.cargo("run", &[])), "x86-64\n");
}

#[test]
#[ignore = "slow: it builds the library for each linker"]
fn a_linker_by_name_or_path_and_response_files() {
    let package = Package::new("linkers", LATE_AND_CONDITIONAL, "");
    package.assert_runs_patched(&["-C", &format!("linker={}", path_of("cc"))]);

    // A driver that hides what it runs, and passes everything on in a response file. That file is
    // hidden, since cargo reruns the script after any other change in the package.
    package.scratch.write("tools/opaque-cc", "#!/bin/sh\ncase $1 in -###) exit 1;; esac\nprintf '\"%s\"\\n' \"$@\" > \"${0%/*}/.args\"\nexec cc @\"${0%/*}/.args\"\n");
    package.scratch.write(
        "tools/filing-cc",
        "#!/bin/sh\nprintf '\"%s\"\\n' \"$@\" > \"${0%/*}/.args\"\nexec cc @\"${0%/*}/.args\"\n",
    );
    package.scratch.write("tools/wrapper", "#!/bin/sh\nexec \"$@\"\n");
    package.scratch.run("chmod +x tools/*");
    let path =
        format!("{}:{}", package.scratch.path("tools").display(), std::env::var("PATH").unwrap());
    for linker in ["-Clinker=opaque-cc", "-Clinker=filing-cc"] {
        let mut run = package.cargo("run", &[linker]);
        assert_eq!(
            succeed(
                run.env("PATH", &path).env("RUSTC_WRAPPER", package.scratch.path("tools/wrapper"))
            ),
            "x86-64-v2\n"
        );
    }

    // Its path is the same in every run, so that cargo can keep what it has built.
    let opaque = target_folder().join("tmp/opaque-cc");
    succeed(package.scratch.command("cp").arg("tools/opaque-cc").arg(&opaque));
    package.assert_runs_patched(&[&format!("-Clinker={}", opaque.display())]);

    // Cargo would not tell the script if this setting changed.
    assert_mentions(
        &messages(&mut package.cargo_with_linker("build", &opaque), false),
        &["cannot hook", "hook_did_not_run"],
    );
}

#[test]
#[ignore = "needs gcc, clang-19, lld and mold"]
fn gcc_and_clang_with_every_linker() {
    let package = Package::new("matrix", LATE_AND_CONDITIONAL, "");
    for driver in ["gcc".into(), "clang-19".into(), path_of("clang-19")] {
        for linker in ["bfd", "mold", "lld -B/usr/lib/llvm-19/bin"] {
            package.assert_runs_patched(&[
                &format!("-Clinker={driver}"),
                &format!("-Clink-args=-fuse-ld={linker}"),
            ]);
        }
    }
    assert_eq!(succeed(&mut package.cargo_with_linker("run", "clang-19".as_ref())), "x86-64-v2\n");
}

#[test]
fn a_link_that_misses_the_hook_fails() {
    let package = Package::new("bypassed", LATE_AND_CONDITIONAL, "");
    package.scratch.write("plain-cc", "#!/bin/sh\nfor word; do shift; case $word in -B*hook*) ;; *) set -- \"$@\" \"$word\";; esac; done\nPATH=/usr/bin:/bin exec cc \"$@\"\n");
    package.scratch.run("chmod +x plain-cc");
    let linker = format!("-Clinker={}", package.scratch.path("plain-cc").display());
    assert_mentions(
        &messages(package.cargo("rustc", &[]).args(["--", &linker]), false),
        &["rawbuf_after_link_hook_did_not_run"],
    );
}

#[test]
#[ignore = "is slow"]
fn settings_that_cannot_apply_are_explained() {
    let package = Package::new("explained", "Build::new().cpu(Cpu::Armv8A).after_link();", "");
    assert_mentions(
        &messages(&mut package.cargo("build", &[]), true),
        &["armv8-a is not a level of", "patching for x86-64"],
    );
    assert_verifies(&package.binary(), Cpu::X86_64);

    for (variable, value, message) in
        [("HOST", "elsewhere", "cross build"), ("CARGO_CFG_TARGET_ARCH", "riscv64", "has no stubs")]
    {
        package.set_script(&format!("unsafe {{ std::env::set_var({variable:?}, {value:?}) }}; Build::new().cpu(Cpu::Native).after_link();"));
        assert_mentions(&messages(&mut package.cargo("build", &[]), true), &[message]);
    }

    package.set_script("Build::new().after_link();");
    package.scratch.run("mv src/main.rs src/lib.rs");
    assert_mentions(&messages(&mut package.cargo("build", &[]), true), &["final binary"]);
}

#[test]
fn a_program_without_stubs_links() {
    let package = Package::new("stubless", "Build::new().after_link();", "");
    package.scratch.write("src/main.rs", "fn main() { println!(\"plain\") }");
    assert_eq!(succeed(&mut package.cargo("run", &[])), "plain\n");
}

#[test]
fn a_script_patches_the_archive_that_it_built() {
    let script = r#"
        let out = std::env::var("OUT_DIR").unwrap();
        let build = "cc -O2 -fPIC -DENTRY=vendor -c declares.c -o \"$OUT_DIR/v.o\" && cd \"$OUT_DIR\" && ar rcs libvendor.a v.o";
        assert!(std::process::Command::new("sh").args(["-c", build]).status().unwrap().success());
        unsafe { std::env::set_var("PATH", "") }; // The patcher needs no binutils.
        Build::new().cpu(Cpu::X86_64V2).patch(format!("{out}/libvendor.a"));
        println!("cargo:rustc-link-search={out}\ncargo:rustc-link-lib=static=vendor");"#;
    let package = Package::new("vendored", script, "");
    package.scratch.write("src/main.rs", "unsafe extern \"C\" { safe fn vendor() -> i32; }\nfn main() { println!(\"{}\", vendor()) }");
    assert_eq!(succeed(&mut package.cargo("run", &[])), "0\n");
    assert_verifies(&package.binary(), Cpu::X86_64V2);

    package.set_script("Build::new().patch(\"declares.c\");");
    assert_mentions(&messages(&mut package.cargo("build", &[]), false), &["declares.c", "text"]);
}

#[test]
fn the_hook_applies_the_libc_edit_and_panics_still_unwind() {
    let package = Package::new("with_libc", "Build::new().libc(true).after_link();", "");
    package.scratch.write("src/main.rs", "fn main() { println!(\"{}\", std::panic::catch_unwind(|| panic!(\"{}\", \"x\".repeat(999))).is_err()) }");
    assert_eq!(succeed(&mut package.cargo("run", &[])), "true\n");
    assert_verifies(&package.binary(), Cpu::X86_64);
}

#[test]
#[ignore = "needs mingw"]
fn the_mingw_that_comes_with_rust_stays_off_the_path() {
    // The script is told that it runs on Windows, with a toolchain of Debian's MinGW.
    let script = r#"
        let root = std::env::var("CARGO_MANIFEST_DIR").unwrap();
        let windows = "x86_64-pc-windows-gnu";
        for (name, value) in [("HOST", windows), ("TARGET", windows), ("PATH", ""), ("RUSTC", &format!("{root}/rustc"))] {
            unsafe { std::env::set_var(name, value) };
        }
        Build::new().after_link();"#;
    let package = Package::new("bundled", script, "");
    package.scratch.write("rustc", "#!/bin/sh\necho \"${0%/*}/sysroot\"\n");
    package.scratch.run(
        "chmod +x rustc; tools=sysroot/lib/rustlib/x86_64-pc-windows-gnu/bin/self-contained; mkdir -p $tools
        ln -s /usr/bin/x86_64-w64-mingw32-gcc $tools; ln -s /usr/bin/x86_64-w64-mingw32-ld $tools/ld",
    );
    let said = succeed(package.cargo("check", &[]).arg("-vv"));
    assert!(!said.contains("rustc-env=PATH"), "{said}");
    let arguments =
        said.lines().filter_map(|line| Some(line.split_once("cargo:rustc-link-arg=")?.1));
    succeed(
        package
            .scratch
            .command("x86_64-w64-mingw32-gcc")
            .args(["-O2", "stage.c", "-o", "stage.exe"])
            .args(arguments),
    );
    assert_verifies(&package.scratch.path("stage.exe"), Cpu::X86_64);
}

#[test]
#[ignore = "slow: it builds the patcher with other flags"]
fn a_script_that_links_std_dynamically_still_hooks() {
    let package = Package::new("dynamic", "Build::new().after_link();", "");
    // Without `--target`, the flags apply to the script too. The folder's name must survive a shell.
    let mut run = package.scratch.cargo(&target_folder().join("tmp/packages, it's $dynamic"));
    assert_eq!(succeed(run.arg("run").env("RUSTFLAGS", "-Cprefer-dynamic")), "x86-64\n");
}

#[test]
#[ignore = "is slow"]
fn an_engine_that_is_a_dylib_is_patched_with_its_programs() {
    let scratch = Scratch::default();
    scratch.package(
        "player",
        "[dependencies]\nengine.path = 'engine'\n[build-dependencies]\nrawbuf-patcher.path = '$REPOSITORY/patcher'",
    );
    let rawbuf = RAWBUF_WITH_STUBS.replace("$REPOSITORY", &repository().to_string_lossy());
    scratch.write(
        "engine/Cargo.toml",
        format!(
            "[package]\nname = 'engine'\nedition = '2024'\n[lib]\ncrate-type = ['dylib']\n{rawbuf}"
        ),
    );
    scratch.write(
        "engine/src/lib.rs",
        "#[inline(never)] pub fn level() -> String { format!(\"{:?}\", rawbuf::patched_level()) }",
    );
    scratch.write("build.rs", "fn main() { rawbuf_patcher::Build::new().cpu(rawbuf_patcher::Cpu::X86_64V2).after_link() }");
    for program in ["src/main.rs", "src/bin/editor.rs"] {
        scratch.write(program, "fn main() { println!(\"{}\", engine::level()) }");
    }
    let cargo = |arguments: &[&str]| {
        let mut cargo = scratch.cargo(&scripts_folder());
        cargo.args(arguments).args(["--target", TARGET]);
        cargo
    };
    succeed(&mut cargo(&["build"]));
    for folder in ["debug", "debug/deps"] {
        assert_verifies(
            &scripts_folder().join(TARGET).join(folder).join("libengine.so"),
            Cpu::X86_64,
        );
    }
    assert!(!messages(&mut cargo(&["build"]), true).contains("Compiling"));
    assert_eq!(succeed(&mut cargo(&["run", "--bin", "player"])), "Some(X86_64)\n");
}

#[test]
fn a_script_that_names_no_inputs_still_runs_again_for_its_packages_files() {
    let script = r#"
        println!("cargo:rustc-env=GREETING={}", std::fs::read_to_string("data/greeting").unwrap());
        Build::new().with("donor.o").after_link();"#;
    let package = Package::new("reruns", script, "");
    package.scratch.run("cc -O2 -c donor.c");
    package.scratch.write("src/main.rs", "fn main() { print!(env!(\"GREETING\")) }");
    for greeting in ["first", "second"] {
        package.scratch.write("data/greeting", greeting);
        assert_eq!(succeed(&mut package.cargo("run", &[])), greeting);
    }
    assert!(!messages(&mut package.cargo("build", &[]), true).contains("Compiling reruns"));
}
