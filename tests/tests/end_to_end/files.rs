//! Files as they really come, and how they are replaced.

use std::fs;
use std::io::Read;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::process::Stdio;

use rawbuf_patcher::{Cpu, ErrorKind, Patcher};
use rawbuf_tests::{Scratch, assert_mentions, assert_verifies};

fn with_program() -> Scratch {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -g -Wl,--build-id stage.c -o stage");
    scratch
}

#[test]
fn a_symlink_is_followed_and_the_mode_kept() {
    for mode in [0o555, 0o750] {
        let scratch = with_program();
        scratch.run(&format!("chmod {mode:o} stage; ln -s stage link"));
        scratch.patch("link", Cpu::X86_64);
        assert!(scratch.path("link").is_symlink());
        assert_verifies(&scratch.path("stage"), Cpu::X86_64);
        assert_eq!(
            fs::metadata(scratch.path("stage")).unwrap().permissions().mode() & 0o7777,
            mode
        );
    }
}

#[test]
fn other_hard_links_are_mentioned_and_keep_the_old_contents() {
    let scratch = with_program();
    scratch.run("ln stage twin");
    assert_mentions(&scratch.patch("stage", Cpu::X86_64).warnings[0].reason, &["hard link"]);
    assert_eq!(scratch.run("./stage; ./twin"), "1 1\n0 1\n");
}

#[test]
fn a_running_executable_is_replaced() {
    let scratch = Scratch::default();
    scratch.write(
        "waits.c",
        "#include <stdio.h>\n#include \"rawbuf.h\"
        int main(void) { puts(\"\"); fflush(stdout); getchar(); return rawbuf_patched_level(); }",
    );
    scratch.run("cc waits.c -o waits");
    let mut old = scratch
        .command(scratch.path("waits"))
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    old.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    scratch.patch("waits", Cpu::X86_64V2);
    assert_eq!(old.wait().unwrap().code(), Some(0));
    assert_eq!(scratch.run("./waits < /dev/null || echo $?"), "\n2\n");
}

#[test]
fn a_file_that_is_rewritten_meanwhile_causes_no_crash() {
    let scratch = with_program();
    let (program, path) = (scratch.read("stage"), scratch.path("stage"));
    let (patched, _) = Patcher::new().patch_bytes(&program).unwrap();
    std::thread::scope(|scope| {
        let writer = scope.spawn(|| (0..3000).for_each(|_| fs::write(&path, &program).unwrap()));
        while !writer.is_finished() {
            if Patcher::new().patch_to(&path, scratch.path("copy")).is_ok() {
                assert!(scratch.read("copy") == patched);
            }
        }
    });
}

#[test]
fn a_huge_file_of_another_kind_is_refused_unread() {
    let scratch = Scratch::default();
    fs::File::create(scratch.path("disk")).unwrap().set_len(1 << 40).unwrap();
    assert_mentions(
        Patcher::new().patch(scratch.path("disk")).unwrap_err().reason(),
        &["unknown format"],
    );
}

#[test]
fn several_writers_of_one_output_all_succeed() {
    let scratch = with_program();
    let patch = || Patcher::new().patch_to(scratch.path("stage"), scratch.path("out")).map(drop);
    std::thread::scope(|scope| {
        let writers = [(); 4].map(|()| scope.spawn(|| (0..8).try_for_each(|_| patch())));
        writers.into_iter().for_each(|writer| writer.join().unwrap().unwrap());
    });
    assert_verifies(&scratch.path("out"), Cpu::X86_64);
}

#[test]
fn a_patched_file_is_not_written_again() {
    let scratch = with_program();
    scratch.patch("stage", Cpu::X86_64);
    let inode = || fs::metadata(scratch.path("stage")).unwrap().ino();
    let before = inode();
    assert!(!scratch.patch("stage", Cpu::X86_64).changed);
    assert_eq!(inode(), before);
}

#[test]
fn appended_data_and_the_build_id_are_kept() {
    let scratch = with_program();
    let notes = scratch.run("printf payload >> stage; readelf -n stage");
    scratch.patch("stage", Cpu::X86_64);
    assert!(scratch.read("stage").ends_with(b"payload"));
    assert_eq!(scratch.run("readelf -n stage"), notes);
    assert_eq!(scratch.run("./stage; strip stage; ./stage"), "1 1\n1 1\n");
    assert_verifies(&scratch.path("stage"), Cpu::X86_64);
}

#[test]
#[ignore = "needs llvm-strip-19"]
fn a_file_without_section_headers_is_retargeted() {
    let scratch = with_program();
    let stubs = scratch.patch("stage", Cpu::X86_64V3).stubs.len();
    scratch.run("llvm-strip-19 --strip-sections stage");
    assert_eq!(scratch.patch("stage", Cpu::X86_64).stubs.len(), stubs);
    assert_eq!(scratch.run("./stage"), "1 1\n");
}

#[test]
fn other_files_get_one_line_that_says_what_they_are() {
    let scratch = with_program();
    let program = scratch.read("stage");
    let changed =
        |offset: usize, byte: u8| [&program[..offset], &[byte], &program[offset + 1..]].concat();
    let cases: [(&[u8], &str); 11] = [
        (b"", "empty"),
        (b"\x7fELF", "truncated"),
        (&program[..program.len() / 2], "truncated"),
        (b"!<arch>\nshort", "truncated"),
        (b"#!/bin/sh\n", "script"),
        (b"INPUT(libc.so.6)\n", "text"),
        (b"\0asm\x01\0\0\0", "wasm"),
        (&changed(4, 1), "32-bit"),
        (&changed(5, 2), "big-endian"),
        (&changed(18, 243), "RISC-V"),
        (&changed(16, 4), "core dump"),
    ];
    for (contents, what) in cases {
        scratch.write("input", contents);
        assert_mentions(&scratch.refusal("input"), &[what]);
    }
    scratch.run("mkdir somewhere; objcopy --only-keep-debug stage stage.debug");
    assert_mentions(&scratch.refusal("somewhere"), &["folder"]);
    assert_mentions(&scratch.refusal("missing"), &["No such file"]);
    assert_mentions(&scratch.refusal("stage.debug"), &["no stubs"]);
}

#[test]
fn a_pipe_is_neither_read_nor_replaced() {
    let scratch = with_program();
    scratch.run("mkfifo pipe");
    assert_eq!(
        Patcher::new().patch(scratch.path("pipe")).unwrap_err().kind(),
        ErrorKind::Unsupported
    );
    let error = Patcher::new().patch_to(scratch.path("stage"), scratch.path("pipe")).unwrap_err();
    assert_eq!(error.path(), scratch.path("pipe"));
    scratch.run("test -p pipe");
}

#[test]
fn a_damaged_byte_never_causes_a_panic() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -c declares.c; ar rcs lib.a declares.o");
    let original = scratch.read("lib.a");
    let mut refused = 0;
    for offset in 0..original.len() {
        let mut damaged = original.clone();
        damaged[offset] ^= [0x01, 0x80, 0xff][offset % 3];
        refused += usize::from(Patcher::new().patch_bytes(&damaged).is_err());
        refused += usize::from(Patcher::new().patch_bytes(&original[..offset]).is_err());
    }
    assert!(refused > original.len(), "{refused}");
}

#[test]
fn huge_counts_and_deep_nesting_are_refused() {
    let scratch = Scratch::default();
    let with_tail = |header: &[u8]| [header, &[0xff; 200]].concat();
    let big_object = [
        &b"\0\0\xff\xff\x02\0\x64\x86\0\0\0\0"[..],
        b"\xc7\xa1\xba\xd1\xee\xba\xa9\x4b\xaf\x20\xfa\xf6\x6a\xa4\xdc\xb8",
    ];
    for (contents, what) in [
        (with_tail(b"\x7fELF\x02\x01\x01\0\0\0\0\0\0\0\0\0\x01\0\x3e\0"), "damaged"),
        (with_tail(b"\x64\x86"), "damaged"),
        (with_tail(&big_object.concat()), "damaged"),
        (with_tail(b"\xcf\xfa\xed\xfe\x07\0\0\x01\x03\0\0\0\x01\0\0\0"), "damaged"),
        (with_tail(b"\xca\xfe\xba\xbe"), "over 44 slices"),
        (with_tail(b"\xca\xfe\xba\xbe\0\0\0\x02"), "damaged"),
    ] {
        scratch.write("input", contents);
        assert_mentions(&scratch.refusal("input"), &[what]);
    }
    let header =
        |inner: usize| format!("!<arch>\n{:16}{:<32}{:<10}`\n", "inner.a/", 0, 68 * inner + 8);
    scratch.write("nested.a", (0..50_000).rev().map(header).collect::<String>() + "!<arch>\n");
    assert_mentions(&scratch.refusal("nested.a"), &["inner.a", "inside another"]);
}
