//! The libc edit, on objects and on linked files of every kind.

use rawbuf_patcher::{Cpu, Patcher};
use rawbuf_tests::oracle::HOST;
use rawbuf_tests::{LEVELS, Scratch, assert_mentions, runner, tool};

use super::sequences::run_oracle;

const EVERY_WAY: &str = "1111";

#[test]
#[ignore = "is slow"]
fn kernels_and_thunks_pass_the_oracle() {
    let scratch = HOST.with_oracle((1..=70).chain((71..=512).step_by(7)).chain([256, 257, 513]));
    scratch.run("cc -O2 -fno-builtin -c libc_subjects.c -o subjects; cp subjects original");
    let report = scratch.patch_libc("subjects", Cpu::X86_64V3);
    assert!(report.stubs.iter().all(|stub| stub.references.unwrap().sized > 130), "{report:#?}");
    assert!(!scratch.run("nm -u subjects").contains("mem"));
    for cpu in LEVELS {
        scratch.patch_libc("subjects", cpu);
        run_oracle(&scratch, runner(cpu));
        scratch.run("cp original once");
        scratch.patch_libc("once", cpu);
        assert!(scratch.read("once") == scratch.read("subjects"), "{cpu}");
    }
}

fn link_together(compiler: &str, linker: &str) {
    let scratch = Scratch::default();
    scratch.write(
        "main.c",
        "int a(void), b(void), c(void); int main(void) { return a() + b() + c(); }",
    );
    for (name, flags, cpu) in
        [("a", "-fno-plt", Cpu::X86_64), ("b", "", Cpu::X86_64V2), ("c", "-O0", Cpu::X86_64)]
    {
        scratch.run(&format!("{compiler} -O2 -fno-builtin -DUNWIND {flags} -Dmain={name} -c faults.c -o {name}.o; ar rcs lib{name}.a {name}.o"));
        scratch.patch_libc(&format!("lib{name}.a"), cpu);
    }
    let link = format!(
        "{compiler} {linker} -Wl,--fatal-warnings main.c liba.a libb.a libc.a -o all; ./all"
    );
    assert_eq!(scratch.run(&link), EVERY_WAY.repeat(3), "{link}");
}

#[test]
#[ignore = "is slow"]
fn patched_objects_link_together_and_unwind() {
    link_together("cc", "");
    link_together("cc", "-Wl,--gc-sections");
}

/// `link` makes the file `program`, and `run` runs it.
fn redirect(link: &str, run: &str, strips: &[&str]) {
    let scratch = Scratch::default();
    scratch.write("host.c", "int entry(void); int main(void) { return entry(); }");
    scratch
        .run(&format!("{link}; printf payload >> program; cp program once; cp program original"));
    assert_eq!(scratch.run(&format!("UNPATCHED=1 {run}")), "0000", "{link}");

    let stubs = scratch.patch_libc("program", Cpu::X86_64V3).stubs;
    assert_eq!(stubs.len() > 3, link.contains("musl") && link.contains("-static"), "{link}");
    scratch.patch_libc("program", Cpu::X86_64);
    scratch.patch_libc("once", Cpu::X86_64);
    assert!(scratch.read("program") == scratch.read("once"), "{link}: patches stack");
    assert!(scratch.read("program").ends_with(b"payload"));
    assert_eq!(scratch.run(run), EVERY_WAY, "{link}");
    let headers = scratch.run("readelf -lSW program 2>&1");
    assert!(
        !headers.contains("RWE") && !headers.contains("Warning") && !headers.contains("Error"),
        "{link}\n{headers}"
    );

    Patcher::new().restore_to(scratch.path("program"), scratch.path("restored")).unwrap();
    assert!(scratch.read("restored") == scratch.read("original"), "{link}");

    // llvm-strip refuses some static programs as the linker made them.
    let accepts = |strip: &&&str| {
        scratch.run(&format!("{strip} original -o stripped && echo yes || true")) == "yes\n"
    };
    assert!(accepts(&&strips[0]));
    for strip in strips.iter().filter(accepts) {
        assert_eq!(
            scratch.run(&format!("cp once program; {strip} program; {run}")),
            EVERY_WAY,
            "{link}; {strip}"
        );
        let len = scratch.read("program").len();
        scratch.patch_libc("program", Cpu::X86_64V2);
        assert_eq!(
            (scratch.run(run).as_str(), scratch.read("program").len()),
            (EVERY_WAY, len),
            "{link}; {strip}"
        );
    }
}

fn redirect_with_glibc(compiler: &str, strips: &[&str]) {
    let compile = format!("{compiler} -O1 -fno-builtin -DUNWIND faults.c -o program");
    for flags in [
        "",
        "-s -Wl,-z,now,-z,relro",
        "-fPIC -fno-plt",
        "-fno-pie -no-pie",
        "-fcf-protection -Wl,-z,ibtplt",
        "-static",
        "-static-pie -fPIE",
    ] {
        if !(flags.contains("ibtplt") && compiler.contains("fuse-ld")
            || flags.contains("static-pie") && compiler.contains("gold"))
        {
            redirect(&format!("{compile} {flags}"), "./program", strips);
        }
    }
    redirect(
        &format!("{compile} -shared -fPIC -Dmain=entry; cc host.c ./program -o host"),
        "./host",
        strips,
    );
}

#[test]
#[ignore = "needs static glibc"]
fn dynamic_and_static_glibc_programs_and_libraries() {
    redirect_with_glibc("cc", &["strip"]);
}

#[test]
#[ignore = "needs clang-19, lld, gold, mold and llvm-strip-19"]
fn other_linkers() {
    for linker in ["bfd", "lld", "gold", "mold"] {
        for flags in ["", "-Wl,--gc-sections"] {
            link_together("clang-19", &format!("-fuse-ld={linker} {flags}"));
        }
        redirect_with_glibc(&format!("clang-19 -fuse-ld={linker}"), &["strip", "llvm-strip-19"]);
    }
}

#[test]
#[ignore = "needs mold 2 and static glibc"]
fn the_short_stubs_of_mold_2() {
    redirect_with_glibc(
        &format!("cc -fuse-ld=mold -B'{}'", tool("mold/bin").display()),
        &["strip"],
    );
}

#[test]
#[ignore = "needs musl-gcc and llvm-strip-19"]
fn musl_programs() {
    let musl = "/usr/lib/x86_64-linux-musl";
    let static_pie = format!(
        "musl-gcc -O1 -fno-builtin -fPIE -c faults.c; cc -static-pie -nostdlib {musl}/rcrt1.o {musl}/crti.o faults.o {musl}/libc.a {musl}/crtn.o -o program"
    );
    let plain = ["-static", "-static -s -Wl,-z,noseparate-code", "", "-Wl,--build-id"]
        .map(|flags| format!("musl-gcc -O1 -fno-builtin {flags} faults.c -o program"));
    for link in plain.iter().chain([&static_pie]) {
        redirect(link, "./program", &["strip", "llvm-strip-19"]);
    }
}

#[test]
#[ignore = "needs static glibc"]
fn a_fortified_copy_keeps_its_check() {
    let scratch = Scratch::default();
    scratch.write(
        "overflows.c",
        "#include <string.h>\nvolatile size_t n = 99; char big[99], *volatile to = big;
        int main(void) { char small[8]; memset(to, 1, n); memcpy(small, big, n); return small[n % 8]; }",
    );
    for flags in ["", "-static"] {
        scratch.run(&format!(
            "cc -O2 -w -U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=2 {flags} overflows.c -o overflows"
        ));
        scratch.patch_libc("overflows", Cpu::X86_64);
        assert_mentions(
            &scratch.run("ulimit -c 0; ./overflows 2>&1 || true"),
            &["buffer overflow detected"],
        );
    }
}

#[test]
#[ignore = "needs static glibc"]
fn what_cannot_be_done_safely_is_refused() {
    let scratch = Scratch::default();
    scratch.write("sanitized.c", "void __asan_init(void); void *memset(); void f(char *p, long n) { __asan_init(); memset(p, 0, n); }");
    scratch.write("idle.c", "int main(void) { return 0; }");
    scratch.run("cc -w -c sanitized.c; cc -static -s faults.c -o stripped; cc idle.c -o idle; cc faults.c -o packed");
    scratch.write(
        "go.s",
        ".section .go.buildinfo, \"aw\"\n.long 0\n.text\n.globl _start\n_start: ud2\n",
    );
    scratch.run("cc -static -nostdlib -s go.s -o go; cc -c faults.c; objcopy --add-section .gnu.linkonce.this_module=idle.c faults.o driver.ko");
    let mut packed = scratch.read("packed");
    packed[40..48].fill(0);
    packed[60..64].fill(0);
    scratch.write("packed", packed);
    for (name, reason) in [
        ("sanitized.o", "sanitizer"),
        ("stripped", "before stripping"),
        ("go", "a Go program"),
        ("driver.ko", "kernel module"),
        ("idle", "no calls to memcpy"),
        ("packed", "packed file"),
    ] {
        let before = scratch.read(name);
        assert_mentions(
            &Patcher::new().libc(true).patch(scratch.path(name)).unwrap_err().to_string(),
            &[name, reason],
        );
        assert!(scratch.read(name) == before);
    }
}

#[test]
#[ignore = "is slow"]
fn a_damaged_byte_never_causes_a_panic() {
    let scratch = Scratch::default();
    scratch.run(
        "cc -O1 -fno-builtin -c faults.c; cc -Wl,-z,noseparate-code,-z,norelro faults.o -o program",
    );
    for original in ["faults.o", "program"].map(|name| scratch.read(name)) {
        let refused = (0..original.len()).filter(|offset| {
            let mut damaged = original.clone();
            damaged[*offset] ^= [0xff, 0x01, 0x80][offset % 3];
            Patcher::new().libc(true).patch_bytes(&damaged).is_err()
        });
        assert!((20..original.len() / 2).contains(&refused.count()));
    }
}

#[test]
#[ignore = "needs musl-gcc"]
fn libc_itself_is_not_said_to_have_no_calls() {
    let error = Patcher::new().libc(true).dry_run(true).patch("/usr/lib/x86_64-linux-musl/libc.a");
    assert_mentions(&error.unwrap_err().to_string(), &["defines", "memcpy"]);
}
