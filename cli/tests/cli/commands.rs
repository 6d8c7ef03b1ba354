//! The command line's contract: output, JSON and exit status.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::os::unix::process::CommandExt;

use rawbuf_patcher::Cpu;
use rawbuf_tests::{Scratch, assert_mentions, assert_verifies, output, text};
use serde_json::{Value, json};

use crate::RAWBUF;

fn with_inputs() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("plain.c", "int main(void) { return 0; }");
    scratch.run("cc -O2 stage.c -o stage; cc -O2 -c declares.c plain.c");
    scratch
}

/// Gives standard output and standard error.
#[track_caller]
fn rawbuf(scratch: &Scratch, arguments: &str, status: i32) -> (String, String) {
    let result = output(scratch.command(RAWBUF).args(arguments.split_whitespace()));
    let streams = (text(&result.stdout), text(&result.stderr));
    assert_eq!(result.status.code(), Some(status), "{arguments}: {streams:?}");
    streams
}

fn parsed(scratch: &Scratch, arguments: &str, status: i32) -> Value {
    serde_json::from_str(&rawbuf(scratch, arguments, status).0).unwrap()
}

#[test]
fn patch_then_verify() {
    let scratch = with_inputs();
    assert_mentions(
        &rawbuf(&scratch, "verify stage", 1).0,
        &["failed", "main", "copy of 192 bytes is not patched"],
    );
    assert_mentions(&rawbuf(&scratch, "inspect stage", 0).0, &["copy 192", "unpatched"]);
    assert_mentions(
        &rawbuf(&scratch, "patch stage --exact", 0).0,
        &["patched", "for x86-64,", "declines", "libc"],
    );
    assert_mentions(&rawbuf(&scratch, "patch stage --exact", 0).0, &["already patched"]);
    assert_mentions(
        &rawbuf(&scratch, "patch stage --cpu x86-64-v3", 0).0,
        &["AVX2 unrolled", "main at .text"],
    );
    assert_mentions(&rawbuf(&scratch, "verify stage", 0).0, &["verified", "x86-64-v3"]);
    assert_mentions(&rawbuf(&scratch, "verify stage --cpu x86-64", 1).0, &["above"]);
    rawbuf(&scratch, "patch stage --cpu native", 0);
    assert!(scratch.run("./stage").ends_with(" 1\n"));
}

#[test]
fn exact_and_donors_for_a_level() {
    let scratch = with_inputs();
    assert_mentions(&rawbuf(&scratch, "patch stage", 0).0, &["for x86-64", "AVX2", "AVX-512"]);
    rawbuf(&scratch, "verify stage --cpu x86-64", 0);
    assert!(!rawbuf(&scratch, "patch stage --exact", 0).0.contains("AVX"));

    scratch.run(
        "cc -O2 leveled.c -o program; cc -O2 -march=x86-64-v3 -DLEVEL=3 -c leveled_donor.c -o 3.o",
    );
    assert_mentions(
        &rawbuf(&scratch, "patch --with-for x86-64-v3 3.o program", 0).0,
        &["from 3.o on x86-64-v3, else the fallback"],
    );
    rawbuf(&scratch, "verify program --cpu x86-64", 0);
    assert_mentions(
        &rawbuf(&scratch, "patch program --with-for avx2 3.o", 2).1,
        &["avx2", "x86-64-v3"],
    );
    rawbuf(&scratch, "patch program --with-for x86-64-v3", 2);

    scratch.write("aes.s", ".globl which\nwhich: aesenc %xmm0, %xmm1; popcnt %edi, %eax; ret\n.size which, . - which\n");
    scratch.run("cc -c aes.s");
    for command in ["patch program --cpu x86-64-v2 --with aes.o", "verify program"] {
        assert_mentions(&rawbuf(&scratch, command, 0).0, &["1 stub for x86-64-v2 with AES"]);
    }
    let stub = &parsed(&scratch, "inspect program --json", 0)["files"][0]["stubs"][0];
    assert_eq!((&stub["level"], &stub["extensions"][0]), (&"x86-64-v2".into(), &"AES".into()));
}

#[test]
fn a_dry_run_and_an_output_leave_the_input() {
    let scratch = with_inputs();
    let original = scratch.read("stage");
    assert_mentions(&rawbuf(&scratch, "patch stage --dry-run -o never", 0).0, &["would patch"]);
    rawbuf(&scratch, "patch stage -o copy", 0);
    rawbuf(&scratch, "patch copy -o again", 0);
    assert!(scratch.read("stage") == original && !scratch.path("never").exists());
    assert_eq!(scratch.run("./copy; ./again"), "1 1\n1 1\n");
}

#[test]
fn a_file_without_stubs_needs_a_flag() {
    let scratch = with_inputs();
    for command in ["patch", "verify"] {
        assert_mentions(
            &rawbuf(&scratch, &format!("{command} plain.o"), 1).1,
            &["plain.o", "no stubs"],
        );
        rawbuf(&scratch, &format!("{command} plain.o --allow-no-stubs"), 0);
    }
    // The patcher holds the record's magic, which must not be taken for a record.
    assert_mentions(&rawbuf(&scratch, &format!("inspect {RAWBUF}"), 0).0, &["no stubs"]);
    assert_eq!(
        parsed(&scratch, &format!("inspect --json {RAWBUF}"), 0)["files"][0]["stubs"],
        json!([])
    );
}

#[test]
fn one_bad_file_does_not_stop_the_others() {
    let scratch = with_inputs();
    let (_, errors) = rawbuf(&scratch, "patch stage stage.c declares.o", 1);
    assert!(errors.starts_with("rawbuf: stage.c: ") && errors.lines().count() == 1, "{errors}");
    for name in ["stage", "declares.o"] {
        assert_verifies(&scratch.path(name), Cpu::X86_64);
    }
}

#[test]
fn usage_errors_and_help() {
    let scratch = with_inputs();
    for arguments in
        ["", "patch", "frobnicate", "patch stage declares.o -o both", "inspect stage declares.o"]
    {
        rawbuf(&scratch, arguments, 2);
    }
    assert_mentions(&rawbuf(&scratch, "patch stage --cpu avx2", 2).1, &["avx2", "x86-64-v3"]);
    assert_mentions(
        &rawbuf(&scratch, "patch stage --cpu armv8-a", 1).1,
        &["stage", "another architecture"],
    );
    assert_mentions(
        &rawbuf(&scratch, "patch --help", 0).0,
        &["--dry-run", "Examples", "Exit status"],
    );
    assert_eq!(
        rawbuf(&scratch, "--version", 0).0,
        format!("rawbuf {}\n", env!("CARGO_PKG_VERSION"))
    );
    assert_eq!(rawbuf(&scratch, "header", 0).0, rawbuf_patcher::HEADER);
}

#[test]
fn json_is_one_document_even_after_an_error() {
    let scratch = with_inputs();
    let odd_name = "a\"b\\c.o";
    std::fs::rename(scratch.path("declares.o"), scratch.path(odd_name)).unwrap();
    let document = parsed(&scratch, &format!("patch --json {odd_name} missing"), 1);
    assert_eq!((&document["version"], &document["ok"]), (&json!(1), &json!(false)));
    let [patched, missing] = &document["files"].as_array().unwrap()[..] else {
        panic!("{document}")
    };
    assert_eq!((&patched["path"], &patched["changed"]), (&json!(odd_name), &json!(true)));
    let sized =
        patched["stubs"].as_array().unwrap().iter().find(|stub| stub["size"] == 192).unwrap();
    assert_eq!(
        (&sized["edit"], &sized["level"], &sized["references"]["tail_jumps"]),
        (&json!("define"), &json!("x86-64"), &json!(1))
    );
    assert_mentions(missing["error"].as_str().unwrap(), &["missing"]);

    assert!(
        parsed(&scratch, "verify --json stage", 1)["files"][0]["failures"][0]["reason"].is_string()
    );
    assert_eq!(
        parsed(&scratch, "inspect --json stage", 0)["files"][0]["stubs"][0]["state"],
        "unpatched"
    );
}

#[test]
fn a_failed_or_killed_write_leaves_the_old_file() {
    let scratch = with_inputs();
    let (original, listing) = (scratch.read("stage"), scratch.run("ls -A"));
    let limited = |setup: &str| {
        output(scratch.command("sh").args([
            "-c",
            &format!("{setup} ulimit -c 0; ulimit -f 4; exec '{RAWBUF}' patch stage"),
        ]))
    };

    let full = limited("trap '' XFSZ;");
    assert_eq!(full.status.code(), Some(1));
    assert_mentions(&text(&full.stderr), &["stage", "cannot write"]);
    assert_eq!(scratch.run("ls -A"), listing);

    assert_eq!(limited("").status.code(), None, "it dies half-way");
    assert!(scratch.read("stage") == original);
}

#[test]
fn the_heap_does_not_hold_the_file() {
    let scratch = Scratch::default();
    scratch.write("large.c", "const char large[64 << 20] = {1};");
    scratch.run("cc -O2 stage.c large.c -o large");
    // The limit counts writable memory, and not the read-only map of the input's copy.
    let report = scratch.run(&format!("ulimit -d 8192; '{RAWBUF}' patch --libc large; rm large"));
    assert_mentions(&report, &["copy 192", "memcpy"]);
}

#[test]
fn a_read_only_folder_is_an_error() {
    let scratch = with_inputs();
    scratch.run(&format!(
        "mkdir locked; cp stage locked; cp '{RAWBUF}' rawbuf; chmod 755 .; chmod 555 locked"
    ));
    let mut command = scratch.command(scratch.path("rawbuf"));
    if scratch.run("id -u") == "0\n" {
        command.uid(65534);
    }
    let result = output(command.args(["patch", "locked/stage"]));
    assert_eq!(scratch.run("chmod 755 locked; ls -A locked; cmp stage locked/stage"), "stage\n");
    assert_eq!(result.status.code(), Some(1));
    assert_mentions(&text(&result.stderr), &["locked/stage", "permission denied"]);
}

#[test]
fn a_closed_pipe_is_no_failure() {
    let scratch = with_inputs();
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let result =
        output(scratch.command(RAWBUF).args(["patch", "stage", "declares.o"]).stdout(writer));
    assert!(result.status.success() && result.stderr.is_empty(), "{result:?}");
    for name in ["stage", "declares.o"] {
        assert_verifies(&scratch.path(name), Cpu::X86_64);
    }
}

#[test]
#[ignore = "is slow"]
fn the_program_patches_its_own_libc_calls_and_still_works() {
    let scratch = with_inputs();
    assert_mentions(
        &rawbuf(&scratch, &format!("patch {RAWBUF} --libc -o fast"), 0).0,
        &["libc", "memcpy", "PLT and GOT"],
    );
    rawbuf(&scratch, "patch stage -o expected", 0);
    scratch.run("./fast patch stage; cmp stage expected; ./fast verify fast");
}

#[test]
fn restore_gives_back_the_original_or_says_why_not() {
    let scratch = Scratch::default();
    scratch.run("cc -O1 -fno-builtin faults.c -o original; cp original program");
    let restore = || rawbuf_tests::output(scratch.command(RAWBUF).args(["restore", "program"]));
    let refused = restore();
    assert_eq!(refused.status.code(), Some(1));
    assert_mentions(&rawbuf_tests::text(&refused.stderr), &["program", "--libc"]);
    scratch.patch_libc("program", Cpu::X86_64);
    assert!(scratch.read("program") != scratch.read("original"));
    let copied = &parsed(&scratch, "restore program -o copy --json", 0)["files"][0];
    assert_eq!((&copied["changed"], &copied["dry_run"]), (&true.into(), &false.into()));
    assert!(restore().status.success());
    assert!(scratch.read("program") == scratch.read("original"));
}
