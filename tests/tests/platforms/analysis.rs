//! The verifier, the gates and the inspector, on every format and architecture.

use rawbuf_patcher::{Cpu, Inspector};
use rawbuf_tests::{Scratch, assert_gated, assert_mentions, mutants, verifier};

use super::macos::SYSTEM;

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn aarch64_mutants_are_rejected_or_equivalent() {
    let runner = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
    let (rejected, equivalent) =
        mutants::reject_or_run(super::aarch64::LINUX, Cpu::Armv8A, true, &[runner], 1);
    println!("{rejected} rejected, {equivalent} equivalent");
    assert!(rejected > 1000 && rejected > 3 * equivalent, "{rejected} {equivalent}");
}

#[test]
#[ignore = "needs clang-19, lld, mingw and aarch64-linux-gnu-gcc"]
fn gates_and_copies_in_objects_and_images() {
    let scratch = Scratch::default();
    scratch.write("libSystem.tbd", SYSTEM);
    let check = |name: &str, line: String| {
        scratch.run(&format!("{line} -o {name}"));
        assert_gated(&scratch.path(name), !name.ends_with(".exe"));
    };
    let flags = "-O3 -ffreestanding -fno-stack-protector gated.c";
    for (arch, apple) in [("x86_64", "x86_64"), ("aarch64", "arm64")] {
        for system in ["linux-gnu", "windows-msvc", "apple-macos13"] {
            check(
                &format!("{arch}-{system}.o"),
                format!("clang-19 --target={arch}-{system} -c {flags}"),
            );
        }
        check(
            &format!("{arch}-lld"),
            format!("clang-19 --target={arch}-linux-gnu -fuse-ld=lld {flags}"),
        );
        for fixups in ["-fixup_chains", "-no_fixup_chains"] {
            let link = format!(
                "ld64.lld-19 -arch {apple} -platform_version macos 13 13 {fixups} -undefined dynamic_lookup -L. -lSystem"
            );
            check(&format!("{apple}{fixups}"), format!("{link} {arch}-apple-macos13.o"));
        }
    }
    for (index, more) in
        ["-c", "-c -fPIC", "", "-static", "-shared -fPIC -fno-plt"].into_iter().enumerate()
    {
        check(&format!("gcc-{index}"), format!("aarch64-linux-gnu-gcc {more} {flags}"));
    }
    check("mingw.exe", format!("x86_64-w64-mingw32-gcc -DNO_THREADS {flags}"));
    scratch.write("runtime.def", "LIBRARY ucrtbase\nEXPORTS\nmemcpy\nmemset");
    scratch.run("llvm-dlltool-19 -m arm64 -d runtime.def -l runtime.lib");
    let link = "-fuse-ld=lld -nostdlib runtime.lib -Wl,/entry:main,/subsystem:console,/debug:symtab,/opt:noref";
    check(
        "arm64.exe",
        format!("clang-19 --target=aarch64-windows-msvc -DNO_THREADS {flags} {link}"),
    );
}

#[test]
#[ignore = "needs clang-19 and mingw"]
fn listings_and_lines() {
    let scratch = Scratch::default();
    scratch.write(
        "one.c",
        "#include \"rawbuf.h\"\nvoid f(void *a, void *b) {\n RAWBUF_COPY_FIXED(a, b, 160);\n}",
    );
    for (target, vector) in [
        ("aarch64-linux-gnu", "ldp q0, q1"),
        ("x86_64-windows-gnu", "movups xmm0"),
        ("arm64-apple-macos11", "stp q0"),
    ] {
        scratch.run(&format!("clang-19 --target={target} -O2 -g -ffreestanding -c one.c"));
        let stubs = Inspector::new().assembly(true).inspect(scratch.path("one.o")).unwrap().stubs;
        let site = stubs.iter().find(|stub| stub.size.is_some()).unwrap();
        assert_mentions(site.source.as_ref().expect(target), &["one.c:3"]);
        assert!(
            site.assembly()
                .unwrap()
                .after
                .iter()
                .any(|line| line.is_vector && line.text.contains(vector)),
            "{site:#?}"
        );
    }
    scratch.run("x86_64-w64-mingw32-gcc -O2 -Wa,-mbig-obj -c one.c");
    scratch.patch("one.o", Cpu::X86_64);
    assert_mentions(
        &verifier().verify(scratch.path("one.o")).unwrap().left[0].reason,
        &["not cross-checked", "bigobj"],
    );
}
