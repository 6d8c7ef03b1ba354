//! Mach-O. No Mac runs these: tests/programs/macho_loader.c maps an executable into a Linux program,
//! which is native for x86-64 and under qemu for arm64.

use rawbuf_patcher::{Cpu, Edit, ErrorKind, Patcher};
use rawbuf_tests::oracle::{HOST, Platform, declined_share, suites};
use rawbuf_tests::{
    Scratch, assert_mentions, assert_verifies, cross_folder, host_level, succeed, tool, verifier,
};

use super::{build_rust_subjects, donate, survives_damage};

#[derive(Clone, Copy)]
struct Mac {
    arch: &'static str,
    rust: &'static str,
    cpu: Cpu,
    host: Platform,
    runner: &'static str,
}

const ARM: Mac = Mac {
    arch: "arm64",
    rust: "aarch64-apple-darwin",
    cpu: Cpu::Armv8A,
    host: super::aarch64::LINUX,
    runner: "qemu-aarch64 -L /usr/aarch64-linux-gnu",
};
const INTEL: Mac =
    Mac { arch: "x86_64", rust: "x86_64-apple-darwin", cpu: Cpu::X86_64V3, host: HOST, runner: "" };

pub const SYSTEM: &str = "--- !tapi-tbd\ntbd-version: 4\ntargets: [ x86_64-macos, arm64-macos ]
install-name: /usr/lib/libSystem.B.dylib
exports:\n  - targets: [ x86_64-macos, arm64-macos ]\n    symbols: [ dyld_stub_binder ]\n...\n";

fn apple_linker() -> String {
    format!("'{}'", tool("ld64/bin/arm64-apple-darwin20.0.0-ld").display())
}

impl Mac {
    fn cc(self) -> String {
        format!(
            "clang-19 --target={}-apple-macos11 -ffreestanding -fno-stack-protector -fomit-frame-pointer -w -c",
            self.arch
        )
    }

    fn link(self, scratch: &Scratch, linker: &str, rest: &str) {
        scratch.write("libSystem.tbd", SYSTEM);
        scratch.run(&format!(
            "{linker} -arch {} -platform_version macos 11.0 11.0 -no_uuid -undefined dynamic_lookup -Z -L. -lSystem {rest}",
            self.arch
        ));
    }

    /// Links `subjects.macho`.
    fn link_subjects(self, scratch: &Scratch, linker: &str, inputs: &str) {
        scratch.run(&format!("{} -O1 macho_runtime.c", self.cc()));
        self.link(
            scratch,
            linker,
            &format!("-dead_strip macho_runtime.o {inputs} -o subjects.macho"),
        );
    }

    fn run_oracle(self, scratch: &Scratch) -> f64 {
        self.host.link_oracle(scratch, "macho_loader.c");
        declined_share(scratch, &format!("{} ./oracle.exe quick", self.runner))
    }
}

#[test]
#[ignore = "needs clang-19, lld, Apple's ld64, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn patched_objects_link_with_both_linkers_and_pass_the_oracle() {
    for mac in [ARM, INTEL] {
        for (program, sizes) in suites() {
            let scratch =
                mac.host.with_oracle(sizes.into_iter().filter(|size| *size <= 8 || size % 3 == 0));
            scratch.run(&format!("{} -O1 -g {program} -o subjects.o", mac.cc()));
            scratch.patch("subjects.o", mac.cpu);
            assert!(!scratch.run("llvm-nm-19 -u subjects.o").contains("rawbuf"));
            scratch.run("llvm-objdump-19 --macho --private-headers -r -t subjects.o");
            for linker in ["ld64.lld-19".into(), apple_linker()] {
                mac.link_subjects(&scratch, &linker, "subjects.o");
                assert_verifies(&scratch.path("subjects.macho"), mac.cpu);
                assert!(mac.run_oracle(&scratch) < 0.9, "{program} {linker}");
            }
        }
    }
}

#[test]
#[ignore = "needs clang-19, lld, Apple's ld64 and qemu-x86_64"]
fn one_file_passes_the_oracle_on_old_and_new_cpus() {
    let scratch = HOST.with_oracle([]);
    scratch.run(&format!("{} -O1 guarded_subjects.c", INTEL.cc()));
    scratch.patch("guarded_subjects.o", Cpu::X86_64);
    for (linker, runner) in
        [("ld64.lld-19".into(), "qemu-x86_64 -cpu Nehalem"), (apple_linker(), "")]
    {
        INTEL.link_subjects(&scratch, &linker, "guarded_subjects.o");
        assert_verifies(&scratch.path("subjects.macho"), Cpu::X86_64);
        assert!(Mac { runner, ..INTEL }.run_oracle(&scratch) < 0.9, "{linker}");
    }
}

#[test]
#[ignore = "needs Rust for macOS, clang-19, lld, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn rust_stubs_in_a_patched_executable_pass_the_oracle() {
    for mac in [ARM, INTEL] {
        let scratch = mac.host.with_oracle([]);
        build_rust_subjects(&scratch, mac.rust);
        mac.link_subjects(&scratch, "ld64.lld-19", "subjects.a");
        assert!(scratch.patch("subjects.macho", mac.cpu).stubs.len() > 30);
        mac.run_oracle(&scratch);
    }
}

#[test]
#[ignore = "needs clang-19, lld and Apple's ld64"]
fn a_signature_equals_the_linkers_own() {
    for mac in [ARM, INTEL] {
        let scratch = Scratch::default();
        let sizes: String = (129..400).step_by(3).map(|size| format!(" X({size})")).collect();
        scratch.write("sizes.h", format!("#define EACH_SIZE(X){sizes}\n"));
        scratch.run(&format!("{} -O1 header_subjects.c macho_runtime.c; cp header_subjects.o patched.o; mkdir early late", mac.cc()));
        scratch.patch("patched.o", mac.cpu);
        for linker in ["ld64.lld-19".into(), apple_linker()] {
            for (flags, kind) in [
                ("", "executable"),
                ("-dylib -install_name x", "shared library"),
                ("-bundle", "shared library"),
            ] {
                let rest = format!("{flags} -adhoc_codesign macho_runtime.o");
                mac.link(&scratch, &linker, &format!("{rest} header_subjects.o -o late/app"));
                mac.link(&scratch, &linker, &format!("{rest} patched.o -o early/app"));
                assert_mentions(
                    &scratch.run("llvm-objdump-19 --macho --private-headers late/app"),
                    &["LC_CODE_SIGNATURE"],
                );
                assert!(scratch.patch("late/app", mac.cpu).format.ends_with(kind));
                assert!(
                    scratch.read("late/app") == scratch.read("early/app"),
                    "{} {linker} {kind}",
                    mac.arch
                );
            }
        }
    }
}

#[test]
#[ignore = "needs clang-19 and lld"]
fn a_file_signed_with_an_identity_is_refused() {
    let scratch = Scratch::default();
    scratch.run(&format!("{} -O1 donated.c; {0} -O1 donor.c", ARM.cc()));
    ARM.link(&scratch, "ld64.lld-19", "donated.o -o app");
    let mut signed = scratch.read("app");
    let directory = signed.windows(4).position(|bytes| bytes == [0xfa, 0xde, 0x0c, 0x02]).unwrap();
    let ad_hoc_flag = directory + 15;
    signed[ad_hoc_flag] &= !2;
    let error = Patcher::new().with(scratch.path("donor.o")).patch_bytes(&signed).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Signed);
    assert_mentions(&error.to_string(), &["identity", "patch first, then sign"]);
}

#[test]
#[ignore = "needs clang-19 and lld"]
fn an_encrypted_file_is_refused() {
    let scratch = Scratch::default();
    scratch.write("sizes.h", "#define EACH_SIZE(X) X(192)");
    scratch.run(&format!("{} -O1 header_subjects.c", ARM.cc()));
    ARM.link(&scratch, "ld64.lld-19", "-dylib -encryptable header_subjects.o -o app");
    let mut app = scratch.read("app");
    scratch.patch("app", ARM.cpu);

    let encryption_info = [0x2c, 0, 0, 0, 24, 0, 0, 0];
    let crypt_id = app.windows(8).position(|bytes| bytes == encryption_info).unwrap() + 16;
    app[crypt_id] = 1;
    scratch.write("app", app);
    assert_mentions(&scratch.refusal("app"), &["encrypted"]);
}

#[test]
#[ignore = "needs clang-19, lld, llvm-19 and Apple's ld64"]
fn every_slice_of_a_universal_file_is_patched() {
    let scratch = Scratch::default();
    scratch.write("main.c", "int a(void), b(void); static char zeros[9999]; char *keep = zeros; int main(void) { return a() + b(); }");
    scratch.write("sizes.h", "#define EACH_SIZE(X) X(192)");
    for mac in [ARM, INTEL] {
        let (cc, arch) = (mac.cc(), mac.arch);
        scratch.run(&format!(
            "mkdir {arch}; cd {arch}; {cc} -O2 -DENTRY=a ../declares.c -o a.o; {cc} -O0 -g -DENTRY=b ../declares.c -o b.o
            {cc} -O1 ../main.c ../header_subjects.c; llvm-ar-19 --format=darwin qcs lib.a a.o header_subjects.o b.o"
        ));
        mac.link(
            &scratch,
            "ld64.lld-19",
            &format!("-dylib {arch}/header_subjects.o -o {arch}/lib.dylib"),
        );
    }
    for name in ["a.o", "lib.a", "lib.dylib"] {
        scratch.run(&format!("llvm-lipo-19 -create arm64/{name} x86_64/{name} -output {name}"));
        survives_damage(&scratch.read(name));
        let report = Patcher::new().cpu(Cpu::X86_64V3).patch(scratch.path(name)).unwrap();
        assert_eq!(report.format, "universal file (AArch64, x86-64)");
        assert_eq!(verifier().cpu(Cpu::X86_64V3).verify(scratch.path(name)).unwrap().failures, []);
        for mac in [ARM, INTEL] {
            let in_slice = report
                .stubs
                .iter()
                .filter(|stub| stub.member.as_ref().unwrap().starts_with(mac.arch));
            assert_eq!(
                in_slice.filter(|stub| stub.level == Some(mac.cpu)).count(),
                report.stubs.len() / 2
            );
            let thin = format!("{}/{name}", mac.arch);
            survives_damage(&scratch.read(&thin));
            scratch.patch(&thin, mac.cpu);
            scratch.run(&format!(
                "llvm-lipo-19 {name} -thin {} -output slice; cmp slice {thin}",
                mac.arch
            ));
        }
    }
    for mac in [ARM, INTEL] {
        for linker in ["ld64.lld-19".into(), apple_linker()] {
            mac.link(
                &scratch,
                &linker,
                &format!("-fatal_warnings {}/main.o lib.a -o app", mac.arch),
            );
            let stubs = scratch.patch("app", mac.cpu).stubs;
            assert_eq!(
                stubs.iter().filter(|stub| stub.edit == Edit::Define).count(),
                4,
                "{linker}"
            );
        }
    }
}

#[test]
#[ignore = "needs clang-19, lld, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn a_donor_replaces_and_defines() {
    for mac in [ARM, INTEL] {
        let scratch = mac.host.with_oracle([]);
        scratch.write(
            "subjects.c",
            r#"#include "oracle.h"
            #include "rawbuf.h"
            RAWBUF_STUB(void *, replaced, (void *dst, int byte, size_t n), 200) { return 0; }
            static char zeros[9999]; char *keep = zeros;
            void defined(void);
            const struct subject subjects[] = {SUBJECT(replaced, 0, FILL, RETURNS_DST) SUBJECT(defined, 99, FILL, 0) {0}};"#,
        );
        scratch.write(
            "donor.c",
            "void *replaced(volatile char *to, int byte, unsigned long n) { while (n--) to[n] = byte; return to; }
            void defined(volatile char *to, int byte) { for (int i = 0; i < 99; i++) to[i] = byte; }",
        );
        scratch.run(&format!("{} -Os subjects.c donor.c", mac.cc()));
        donate(&scratch, "subjects.o", mac.cpu);
        scratch.write("labelled.s", ".globl _defined\n_defined: nop\nagain: ret");
        scratch.run(&format!("{} labelled.s -o donor.o; cp subjects.o other.o", mac.cc()));
        donate(&scratch, "other.o", mac.cpu);
        for linker in ["ld64.lld-19".into(), apple_linker()] {
            mac.link_subjects(&scratch, &linker, "subjects.o");
            mac.run_oracle(&scratch);
        }
    }
}

#[test]
#[ignore = "needs Rust for macOS, clang-19, lld and Apple's ld64"]
fn after_link_works_in_a_cross_build() {
    let scratch = Scratch::default();
    scratch.hooked_package("apple");
    for library in ["System", "c", "m"] {
        scratch.write(&format!("lib{library}.tbd"), SYSTEM);
    }
    let apple = format!("-fuse-ld={}", apple_linker().trim_matches('\''));
    for linker in ["-fuse-ld=lld", &apple] {
        let search = format!("-L{}", scratch.path("").display());
        let arguments =
            ["--target=arm64-apple-macos11", linker, &search, "-Wl,-undefined,dynamic_lookup"];
        let flags = arguments.map(|argument| format!("-Clink-arg={argument}")).join("\x1f");
        let mut cargo = scratch.cross_cargo();
        scratch.write(".cargo/config.toml", format!("[target.{}]\nlinker = 'clang-19'", ARM.rust));
        cargo.env("CARGO_ENCODED_RUSTFLAGS", flags);
        succeed(cargo.args(["build", "--target", ARM.rust]));
        assert_verifies(&cross_folder().join(ARM.rust).join("debug/apple"), Cpu::Armv8A);
    }
}

#[test]
#[ignore = "needs clang-19, lld, Apple's ld64, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn the_best_donor_runs_with_its_constants() {
    // macOS is kept from AVX-512.
    for (mac, levels, best) in
        [(ARM, &[(Cpu::Armv8A, "")][..], 1), (INTEL, &super::X86_64_LEVELS, host_level().min(3))]
    {
        for linker in ["ld64.lld-19".into(), apple_linker()] {
            super::assert_donors_are_chosen(&mac.cc(), levels, best, |scratch, object| {
                mac.link(scratch, &linker, &format!("-dead_strip {object} -o subjects.macho"));
                scratch.write("which.c", "int (*loaded)(int, int, int, int, int, int, double); int which(int a, int b, int c, int d, int e, int f, double g) { return loaded(a, b, c, d, e, f, g); }");
                scratch.run(&format!("{} -w -DDECLARES -DLOADED=loaded leveled.c which.c macho_loader.c -o program; {} ./program", mac.host.cc, mac.runner))
            });
        }
    }
}

#[test]
#[ignore = "needs clang-19"]
fn a_stub_compiles_in_both_dialects() {
    let scratch = Scratch::default();
    scratch.run(&format!(
        "{0} -O1 leveled.c -o att.o; {0} -O1 -masm=intel leveled.c -o intel.o",
        INTEL.cc()
    ));
    assert!(scratch.read("att.o") == scratch.read("intel.o"));
}
