//! AArch64 Linux, under qemu.

use rawbuf_patcher::Cpu::{self, Armv8A};
use rawbuf_tests::oracle::{Platform, declined_share, suites};
use rawbuf_tests::{Scratch, assert_mentions, assert_verifies, cross_folder, succeed, tool};

use super::{build_rust_subjects, donate};

const GCC: &str = "aarch64-linux-gnu-gcc";
const CLANG: &str = "clang-19 --target=aarch64-linux-gnu -fuse-ld=lld";
const QEMU: &str = "qemu-aarch64 -L /usr/aarch64-linux-gnu";
const TARGET: &str = "aarch64-unknown-linux-gnu";
pub const LINUX: Platform = Platform { cc: GCC, convention: "aarch64" };

fn run_oracle(scratch: &Scratch, inputs: &str, arguments: &str) -> f64 {
    LINUX.link_oracle(scratch, inputs);
    declined_share(scratch, &format!("{QEMU} ./oracle.exe {arguments}"))
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn sites_bodies_and_defined_symbols_pass_the_oracle() {
    for (program, sizes) in suites() {
        let scratch = LINUX.with_oracle(sizes);
        scratch.run(&format!("{GCC} -O1 -c {program} -o subjects.o"));
        if !program.starts_with("declared") {
            run_oracle(&scratch, "subjects.o", "quick");
        }
        scratch.patch("subjects.o", Armv8A);
        assert!(run_oracle(&scratch, "subjects.o", "") < 0.8, "{program}");
        assert!(
            !scratch.run("aarch64-linux-gnu-objdump -d subjects.o").contains(".word"),
            "{program}"
        );
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn libc_kernels_and_thunks_pass_the_oracle() {
    let scratch =
        LINUX.with_oracle((1..=70).chain((71..=512).step_by(7)).chain([256, 384, 385, 513]));
    scratch
        .run(&format!("{GCC} -O2 -fno-builtin -c libc_subjects.c; ar rcs lib.a libc_subjects.o"));
    let report = scratch.patch_libc("lib.a", Armv8A);
    assert!(report.stubs.iter().all(|stub| stub.references.unwrap().sized > 130), "{report:#?}");
    assert!(!scratch.run("aarch64-linux-gnu-nm -u lib.a").contains("mem"));
    run_oracle(&scratch, "lib.a", "quick");
}

#[test]
#[ignore = "needs Rust for AArch64, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn rust_stubs_pass_the_oracle() {
    let scratch = LINUX.with_oracle([]);
    build_rust_subjects(&scratch, TARGET);
    run_oracle(&scratch, "subjects.a", "quick");
    scratch.patch("subjects.a", Armv8A);
    run_oracle(&scratch, "subjects.a", "quick");
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc, clang-19, lld and qemu-aarch64"]
fn the_header_works_under_both_compilers() {
    let scratch = Scratch::default();
    for compiler in [GCC, CLANG] {
        for flags in [
            "-O0 -std=c89",
            "-O2 -static",
            "-Os -flto -s -mbranch-protection=standard",
            "-O2 -ffixed-x18",
        ] {
            scratch.run(&format!(
                "{compiler} {flags} -Wall -Wextra -Wconversion -pedantic -Werror stage.c -o stage"
            ));
            assert_eq!(scratch.run(&format!("{QEMU} ./stage")), "0 1\n");
            assert_eq!(scratch.patch("stage", Armv8A).format, "ELF AArch64 executable");
            assert_eq!(scratch.run(&format!("{QEMU} ./stage")), "8 1\n", "{compiler} {flags}");
        }
    }
    assert_mentions(&scratch.refusal("stage"), &["AArch64", "armv8-a"]);
}

#[test]
#[ignore = "needs Rust for AArch64, aarch64-linux-gnu-gcc and clang-19"]
fn a_short_branch_does_not_span_many_sites() {
    let scratch = Scratch::default();
    let copies = "RAWBUF_COPY(a, b, n);".repeat(300);
    scratch.write("many.c", format!("#include \"rawbuf.h\"\nvoid f(char *a, char *b, size_t n, int bits) {{ if (bits & 4) {{ {copies} }} *a = 1; }}"));
    for compiler in [GCC, CLANG] {
        scratch.run(&format!("{compiler} -O1 -w -c many.c"));
        assert!(scratch.patch("many.o", Armv8A).stubs.len() > 300);
    }
    let copies = "rawbuf::mem::copy_nonoverlapping(b, a, n);".repeat(300);
    scratch.write("src/lib.rs", format!("#![no_std] pub unsafe fn f(a: *mut u8, b: *const u8, n: usize, bits: u32) {{ unsafe {{ if bits & 4 != 0 {{ {copies} }} *a = 1 }} }}"));
    scratch.package("many", "[dependencies]\nrawbuf = { path = '$REPOSITORY/rawbuf', default-features = false, features = ['stubs'] }");
    succeed(scratch.cross_cargo().args(["build", "--release", "--target", TARGET]));
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn indirect_calls_land_where_bti_is_enforced() {
    let scratch = Scratch::default();
    scratch.write(
        "bti.c",
        r#"typedef void *copy(void *, const void *, unsigned long);
        copy rawbuf_copy, padless;
        __asm__(".text; padless: ret");
        copy *volatile pointer = CALLEE;
        char bytes[2] = {7};
        void _start(void) {
            pointer(bytes + 1, bytes, 1);
            __asm__("mov w0, %w0; mov x8, 93; svc 0" : : "r"(bytes[1]) : "x0");
        }"#,
    );
    let compile = format!("{GCC} -O2 -mbranch-protection=bti -c bti.c -DCALLEE=");
    let run = format!(
        "{GCC} -static -nostdlib bti.o -o bti; ulimit -c 0; qemu-aarch64 -cpu max ./bti || echo $?"
    );
    assert_eq!(scratch.run(&format!("{compile}padless; {run}")), "132\n");
    scratch.run(&format!("{compile}rawbuf_copy"));
    scratch.patch("bti.o", Armv8A);
    assert_eq!(scratch.run(&run), "7\n");
    assert_mentions(&scratch.run("readelf -n bti"), &["BTI"]);
}

/// Returns a command that links `source` statically.
fn link_with_musl(scratch: &Scratch, source: &str) -> String {
    std::os::unix::fs::symlink(tool("musl-arm64/usr"), scratch.path("musl")).unwrap();
    let lib = "musl/lib/aarch64-linux-musl";
    format!(
        "{GCC} -static -nostdlib -nostdinc -Imusl/include/aarch64-linux-musl {lib}/crt1.o {lib}/crti.o {source} {lib}/libc.a -lgcc {lib}/crtn.o"
    )
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc, musl for arm64 and qemu-aarch64"]
fn the_scans_pass_the_oracle_and_their_mutants_are_rejected() {
    let scratch = Scratch::default();
    scratch.run(&format!("{} -O2 -fno-builtin -s -o program", link_with_musl(&scratch, "scans.c")));
    scratch.patch_libc("program", Armv8A);
    assert_eq!(scratch.run("qemu-aarch64 ./program"), "1111");
    let (rejected, survived) = rawbuf_tests::mutants::of_scans(&scratch, "qemu-aarch64", 7);
    assert!(rejected > 50 && rejected > 4 * survived, "{rejected} rejected, {survived} survived");
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc, musl for arm64 and qemu-aarch64"]
fn the_scans_read_no_granule_of_another_tag() {
    let scratch = Scratch::default();
    let link = link_with_musl(&scratch, "tagged.c");
    scratch.run(&format!("{link} -O1 -fno-builtin -march=armv8.5-a+memtag -o program"));
    assert_eq!(scratch.patch_libc("program", Armv8A).stubs.len(), 6);
    assert_eq!(scratch.run("qemu-aarch64 -cpu max ./program"), "right\n");
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc, musl for arm64, clang-19, lld and qemu-aarch64"]
fn the_libc_edit_on_linked_files() {
    let scratch = Scratch::default();
    // So much memory lies between the code and the kernels that `b` cannot reach them.
    scratch.write("far.c", "char far[200 << 20];");
    let musl = link_with_musl(&scratch, "faults.c");
    let glibc = [GCC, CLANG].map(|compiler| format!("{compiler} -DUNWIND faults.c"));
    for link in [
        format!("{musl} -s"),
        format!("{musl} far.c"),
        // These get a new first page, and this glibc reads the old headers.
        format!("{} -static -Wl,--eh-frame-hdr -UUNWIND", glibc[0]),
        format!("{} -static -UUNWIND", glibc[0]),
        format!("{} -static -UUNWIND", glibc[1]),
        // These grow in place.
        format!("{} -static-pie far.c", glibc[0]),
        format!("{} -Wl,-z,now far.c", glibc[0]),
        glibc[1].clone(),
    ] {
        scratch.run(&format!("{link} -O1 -fno-builtin -o program"));
        assert_eq!(
            scratch.patch_libc("program", Armv8A).stubs.len() > 3,
            link.contains("musl"),
            "{link}"
        );
        assert!(!scratch.patch_libc("program", Armv8A).changed);
        let runs = format!("{QEMU} ./program; aarch64-linux-gnu-strip program; {QEMU} ./program");
        assert_eq!(scratch.run(&runs), "11111111", "{link}");
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn a_donor_replaces_and_defines() {
    let scratch = Scratch::default();
    scratch.run(&format!("{GCC} -O2 -c donor.c; {GCC} -O2 -s -flto donated.c -o program; {GCC} -O2 -DDECLARES -c donated.c"));
    let status = format!("{QEMU} ./program || echo $?");
    assert_eq!(scratch.run(&status), "8\n");
    donate(&scratch, "program", Armv8A);
    assert_eq!(scratch.run(&status), "15\n");
    donate(&scratch, "donated.o", Armv8A);
    assert_eq!(scratch.run(&format!("{GCC} donated.o -o program; {status}")), "115\n");

    scratch.run("cc -O2 donated.c -o native");
    let error =
        rawbuf_patcher::Patcher::new().with(scratch.path("donor.o")).patch(scratch.path("native"));
    assert_mentions(&error.unwrap_err().to_string(), &["combine", "AArch64, not x86-64"]);
}

#[test]
#[ignore = "needs Rust for AArch64, aarch64-linux-gnu-gcc and qemu-aarch64"]
fn after_link_works_in_a_cross_build() {
    let scratch = Scratch::default();
    scratch.hooked_package("crossed");
    let mut cargo = scratch.cross_cargo();
    scratch.write(".cargo/config.toml", format!("[target.{TARGET}]\nlinker = '{GCC}'"));
    cargo.env("CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER", QEMU);
    assert_eq!(succeed(cargo.args(["run", "--target", TARGET])), "armv8-a\n");
    assert_verifies(&cross_folder().join(TARGET).join("debug/crossed"), Cpu::Armv8A);
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc, clang-19 and qemu-aarch64"]
fn a_donors_constants_come_along() {
    for compiler in [GCC, "clang-19 --target=aarch64-linux-gnu"] {
        super::assert_donors_are_chosen(
            &format!("{compiler} -c"),
            &[(Armv8A, "")],
            1,
            |scratch, object| scratch.run(&format!("{GCC} {object} -o program; {QEMU} ./program")),
        );
    }
}
