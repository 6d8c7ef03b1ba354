//! The libc edit on Debian's libraries and programs: the same output as before.

use rawbuf_patcher::Cpu;
use rawbuf_tests::{Scratch, repository, runner};

const PROGRAM: &str = r#"
#include <bzlib.h>
#include <sqlite3.h>
#include <stdio.h>
#include <zlib.h>
static char in[1 << 20], out[2 << 20], back[1 << 20];
static int row(void *unused, int count, char **values, char **names) { return puts(values[0]) < 0; }
int main(void) {
    unsigned len = fread(in, 1, sizeof in, stdin), packed = sizeof out, unpacked = sizeof back;
    uLongf deflated = sizeof out, inflated = sizeof back;
    sqlite3 *db;
    if (compress((void *)out, &deflated, (void *)in, len) || uncompress((void *)back, &inflated, (void *)out, deflated)) return 1;
    printf("%lx %lx\n", crc32(0, (void *)out, deflated), crc32(0, (void *)back, inflated));
    if (BZ2_bzBuffToBuffCompress(out, &packed, in, len, 9, 0, 0) || BZ2_bzBuffToBuffDecompress(back, &unpacked, out, packed, 0, 0)) return 2;
    printf("%lx %lx\n", crc32(0, (void *)out, packed), crc32(0, (void *)back, unpacked));
    return sqlite3_open(":memory:", &db) || sqlite3_exec(db,
        "create table t as with recursive n(i) as (select 1 union all select i + 1 from n where i < 20000)"
        "  select printf('%x-%.*c', i * 2654435761 % 65521, i % 300, 'x') as s from n;"
        "create index by_s on t(s); select s from t order by s desc limit 50", row, 0, 0);
}"#;

#[test]
#[ignore = "needs zlib1g-dev, libbz2-dev and libsqlite3-dev"]
fn libraries_and_the_programs_built_on_them() {
    let scratch = Scratch::default();
    let (libraries, cpu) = ("libsqlite3.a libz.a libbz2.a", Cpu::X86_64V3);
    scratch.write("user.c", PROGRAM);
    let link = format!(
        "cc user.c {libraries} -lm -o dynamic; cc -static user.c {libraries} -lm -o static"
    );
    scratch.run(&format!("for library in {libraries}; do cp $(cc -print-file-name=$library) .; done; cp libz.a input; {link}"));
    let expected = scratch.run("./dynamic < input");
    let assert_same = || {
        for program in ["dynamic", "static"] {
            assert_eq!(
                scratch.run(&format!("{} ./{program} < input", runner(cpu))),
                expected,
                "{program}"
            );
        }
    };
    for program in ["dynamic", "static"] {
        scratch.patch_libc(program, cpu);
    }
    assert_same();
    for library in libraries.split(' ') {
        rawbuf_patcher::Patcher::new()
            .cpu(cpu)
            .libc(true)
            .allow_no_stubs(true)
            .patch(scratch.path(library))
            .unwrap();
        assert!(!scratch.run(&format!("nm -u {library}")).lines().any(|line| {
            [" memcpy", " memmove", " memset"].iter().any(|name| line.ends_with(name))
        }));
    }
    scratch.run(&link);
    assert_same();
}

#[test]
#[ignore = "needs git and xz"]
fn copies_of_git_and_xz() {
    let scratch = Scratch::default();
    scratch.run(&format!("mkdir bin; cp $(command -v git) $(command -v xz) bin; cp -L $(ldd bin/xz | grep -o '/.*liblzma[^ ]*') bin; cp -r '{}' files", repository().join("docs").display()));
    let work = "export LD_LIBRARY_PATH=\"$PWD/bin\"; rm -rf .git; bin/git init -q; bin/git add files; bin/git write-tree; bin/git diff --cached | bin/xz | tee packed | bin/xz -d | cksum; cksum packed";
    let expected = scratch.run(work);
    for name in scratch.run("ls bin").lines() {
        scratch.patch_libc(&format!("bin/{name}"), Cpu::X86_64V2);
    }
    assert_eq!(scratch.run(work), expected);
}
