//! Archives whose members grow.

use rawbuf_patcher::{Cpu, Patcher};
use rawbuf_tests::{Scratch, assert_mentions, verifier};

/// Members that grow, share a name, have a long name or an odd size, and are no objects at all.
fn patch_and_link(archiver: &str, linker: &str) {
    let scratch = Scratch::default();
    scratch.write(
        "main.c",
        "int a(void), b(void), c(void), d(void); int main(void) { return a() + b() + c() + d(); }",
    );
    scratch.write("last.c", "int d(void) { return 0; }");
    scratch.write("notes.txt", "odd");
    scratch.run(&format!(
        "mkdir a b; cc -O2 -DENTRY=a -c declares.c -o a/util.o; cc -O2 -DENTRY=b -c declares.c -o b/util.o
        printf x >> b/util.o; cc -O2 -Dmain=c -c stage.c -o a_rather_long_member_name.o; cc -c last.c
        {archiver} lib.a a/util.o notes.txt b/util.o a_rather_long_member_name.o last.o; cp lib.a old.a"
    ));
    let report = scratch.patch("lib.a", Cpu::X86_64);
    assert_eq!(
        report.stubs.iter().filter(|stub| stub.member.as_deref() == Some("util.o")).count(),
        4
    );
    assert_eq!(
        scratch.run(&format!("{linker} main.c lib.a -o main; ./main")),
        "1 1\n",
        "{archiver}"
    );
    let tool = if archiver.contains("llvm") { "llvm-ar-19" } else { "ar" };
    let untouched = |archive| {
        scratch.run(&format!("{tool} t {archive}; {tool} p {archive} notes.txt last.o | cksum"))
    };
    assert_eq!(untouched("lib.a"), untouched("old.a"), "{archiver}");
}

#[test]
fn a_gnu_archive_links_without_ranlib() {
    patch_and_link("ar qcs", "cc");
}

#[test]
#[ignore = "needs llvm-ar-19, clang-19 and lld"]
fn bsd_darwin_and_64_bit_indexes() {
    patch_and_link("SYM64_THRESHOLD=1 llvm-ar-19 --format=gnu qcs", "cc");
    patch_and_link("llvm-ar-19 --format=bsd qcs", "clang-19 -fuse-ld=lld");
    patch_and_link("llvm-ar-19 --format=darwin qcs", "clang-19 -fuse-ld=lld");
    patch_and_link("SYM64_THRESHOLD=1 llvm-ar-19 --format=darwin qcs", "clang-19 -fuse-ld=lld");
}

#[test]
fn a_thin_archive_names_its_members() {
    let scratch = Scratch::default();
    scratch.run("cc -c declares.c stage.c; ar rcsT thin.a declares.o stage.o");
    assert_mentions(&scratch.refusal("thin.a"), &["thin", "declares.o", "stage.o"]);
}

#[test]
fn one_bad_member_leaves_the_archive_as_it_was() {
    let scratch = Scratch::default();
    scratch.run("cc -c declares.c; head -c 200 declares.o > cut.o; ar rcS lib.a declares.o cut.o");
    assert_mentions(&scratch.refusal("lib.a"), &["cut.o", "truncated"]);
}

#[test]
#[ignore = "needs gcc, clang-19 and llvm-ar-19"]
fn bitcode_is_named_with_advice() {
    let scratch = Scratch::default();
    scratch.run(
        "clang-19 -O2 -flto -c stage.c -o llvm.o; gcc -O2 -flto -c stage.c -o slim.o
        gcc -O2 -flto -ffat-lto-objects -c stage.c -o fat.o; llvm-ar-19 rcs lib.a llvm.o fat.o",
    );
    for name in ["llvm.o", "slim.o"] {
        assert_mentions(&scratch.refusal(name), &["bitcode", "linked image"]);
    }
    let warnings = Patcher::new().patch(scratch.path("lib.a")).unwrap().warnings;
    let failures = verifier().verify(scratch.path("lib.a")).unwrap().failures;
    assert_eq!(failures, warnings[..1], "nothing can be proved of bitcode");
    assert_mentions(&warnings[0].to_string(), &["llvm.o", "linked image"]);
    assert_mentions(&warnings[1].to_string(), &["fat.o", "linked image"]);
}

#[test]
fn an_index_that_counts_too_many_is_refused() {
    let scratch = Scratch::default();
    scratch.run("cc -c declares.c; ar rcs lib.a declares.o");
    let mut archive = scratch.read("lib.a");
    for extra in [1, 100] {
        archive[71] += extra;
        scratch.write("lib.a", &archive);
        assert_mentions(&scratch.refusal("lib.a"), &["symbol index"]);
    }
}
