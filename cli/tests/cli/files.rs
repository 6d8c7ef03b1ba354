//! What `rawbuf patch` keeps of a file, and what it leaves when something comes between.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use std::fs;
use std::process::{Child, Stdio};

use rawbuf_patcher::Patcher;
use rawbuf_tests::{Scratch, assert_mentions, text};

use crate::RAWBUF;

fn with_program() -> Scratch {
    let scratch = Scratch::default();
    scratch.run("mkdir bin; cc -O2 stage.c -o bin/stage");
    scratch
}

/// A program's private copy becomes the output, so it is caught while it is read.
const LARGE_PROGRAM: &str = "truncate -s 100M bin/stage";
/// An archive's output is a second file, so it is caught after it has been read.
const LARGE_ARCHIVE: &str =
    "cc -O2 -c stage.c; truncate -s 100M data; rm bin/stage; ar rcs bin/stage stage.o data";

/// Makes a large file with `enlarge`, starts to patch it, and stops that while it writes beside it.
fn stopped_while_writing(scratch: &Scratch, enlarge: &str) -> Child {
    scratch.run(enlarge);
    let mut patcher = scratch
        .command(RAWBUF)
        .args(["patch", "bin/stage"])
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let is_writing = |process: u32| {
        let open = fs::read_dir(format!("/proc/{process}/fd")).unwrap();
        open.flat_map(|entry| fs::read_link(entry?.path())).any(|path| {
            path.parent().is_some_and(|folder| folder.ends_with("bin")) && !path.ends_with("stage")
        })
    };
    while !is_writing(patcher.id()) {
        assert_eq!(patcher.try_wait().unwrap(), None);
    }
    scratch.run(&format!("kill -STOP {}", patcher.id()));
    patcher
}

#[test]
fn a_killed_patcher_leaves_nothing() {
    let scratch = with_program();
    let mut patcher = stopped_while_writing(&scratch, LARGE_PROGRAM);
    patcher.kill().unwrap();
    patcher.wait().unwrap();
    assert_eq!(scratch.run("ls -A bin; bin/stage"), "stage\n0 1\n");
}

/// The new file has a hidden name between two calls, and the patcher is killed in the first.
#[test]
#[ignore = "needs strace"]
fn nor_does_one_that_is_killed_while_it_names_the_output() {
    let scratch = with_program();
    scratch.write("patch", format!("echo $$ > id; exec setsid '{RAWBUF}' patch bin/stage"));
    let left = scratch.run(
        "strace -f -o log -e trace=linkat -e inject=linkat:delay_exit=1000000 sh patch > report &
        until ls -A bin | grep -q rawbuf; do kill -0 $!; done
        kill -KILL -$(cat id); wait; ls -A bin; bin/stage",
    );
    assert_eq!(left, "stage\n1 1\n");
}

#[test]
fn no_command_writes_over_an_input() {
    let scratch = with_program();
    scratch.run(
        "cc -O2 donated.c -o program; cc -O2 -c donor.c;
        ln donor.o linked.o; ln -s donor.o pointer.o; ln program twin; cp bin/stage edited",
    );
    scratch.run(&format!("'{RAWBUF}' patch --libc edited; ln edited edited-twin"));
    let files = "cksum program twin donor.o edited edited-twin bin/stage; ls -A";
    let before = scratch.run(files);
    for (arguments, reason) in [
        ("patch program --with donor.o -o donor.o", "replace the input donor.o"),
        ("patch program --with donor.o -o linked.o", "replace the input donor.o"),
        (
            "patch program --with-for x86-64-v2 pointer.o -o ./donor.o",
            "replace the input pointer.o",
        ),
        ("patch program -o twin", "replace the input program"),
        ("restore edited -o edited-twin", "replace the input edited"),
        ("inspect program --html twin", "replace the input program"),
        ("inspect --html bin/stage program", "not text"),
    ] {
        assert_mentions(&scratch.run(&format!("! '{RAWBUF}' {arguments} 2>&1")), &[reason]);
        assert_eq!(scratch.run(files), before, "{arguments}");
    }
}

#[test]
#[ignore = "is slow"]
fn a_file_that_changes_during_a_patch_is_left_as_it_is() {
    for (enlarge, change, left) in [
        (LARGE_PROGRAM, "echo new > new; mv new bin/stage", "stage\nnew\n"),
        (LARGE_PROGRAM, "echo new > bin/stage", "stage\nnew\n"),
        (LARGE_ARCHIVE, "echo new > bin/stage", "stage\nnew\n"),
        (LARGE_PROGRAM, "rm bin/stage", ""),
    ] {
        let scratch = with_program();
        let patcher = stopped_while_writing(&scratch, enlarge);
        scratch.run(&format!("{change}; kill -CONT {}", patcher.id()));
        let result = patcher.wait_with_output().unwrap();
        assert_eq!(result.status.code(), Some(1), "{change}");
        assert_mentions(&text(&result.stderr), &["bin/stage", "changed it meanwhile"]);
        assert_eq!(scratch.run("ls -A bin; cat bin/stage || true"), left);
    }
}

#[test]
#[ignore = "needs attr"]
fn an_attribute_that_is_set_during_a_patch_is_not_undone() {
    let scratch = with_program();
    let patcher = stopped_while_writing(&scratch, LARGE_ARCHIVE);
    scratch
        .run(&format!("setfattr -n user.origin -v vendor bin/stage; kill -CONT {}", patcher.id()));
    let result = patcher.wait_with_output().unwrap();
    assert_eq!(result.status.code(), Some(1));
    assert_mentions(&text(&result.stderr), &["changed it meanwhile"]);
    assert_eq!(scratch.run("getfattr --only-values -n user.origin bin/stage"), "vendor");
}

/// From 4 MiB on, the private copy of the input becomes the output, unless bytes move.
#[test]
fn a_large_file_gets_the_bytes_that_it_would_in_memory() {
    let scratch = with_program();
    scratch.write("large.c", "const char large[5 << 20] = {1, 2, 3};");
    scratch.run(
        "cc -O2 -fno-builtin stage.c large.c -o program; cat program stage.c > appended
        cc -O2 -fno-builtin -r declares.c large.c -o object; ar rcs archive object",
    );
    for (name, option) in [
        ("program", ""),
        ("program", "--libc"),
        ("appended", "--libc --allow-appended-data"),
        ("object", ""),
        ("archive", ""),
    ] {
        let original = scratch.read(name);
        let (expected, _) = Patcher::new()
            .libc(!option.is_empty())
            .allow_appended_data(true)
            .patch_bytes(&original)
            .unwrap();
        assert!(expected != original);
        scratch.run(&format!(
            "cp {name} own; '{RAWBUF}' patch {option} own; '{RAWBUF}' patch {option} {name} -o bin/copy"
        ));
        for output in ["own", "bin/copy"] {
            assert!(scratch.read(output) == expected, "{name} {option}");
        }
        assert!(scratch.read(name) == original);
        if !option.is_empty() {
            assert_eq!(scratch.run("./own"), "1 1\n");
            scratch.run(&format!("'{RAWBUF}' restore own; cmp own {name}"));
        }
    }
}

#[test]
fn an_output_that_links_to_a_missing_file_stays_a_link() {
    let scratch = with_program();
    scratch.run(&format!(
        "ln -s next bin/out; ln -s ../made bin/next; '{RAWBUF}' patch bin/stage -o bin/out"
    ));
    assert_eq!(scratch.run("readlink bin/out bin/next; ./made"), "next\n../made\n1 1\n");
}

#[test]
#[ignore = "needs attr, acl, libcap2-bin, and root or sudo"]
fn attributes_are_kept_in_place_and_named_in_a_copy() {
    let scratch = with_program();
    let as_root = |line: &str| {
        scratch.write("as-root", line);
        scratch.run("if [ $(id -u) = 0 ]; then sh -e as-root; else sudo sh -e as-root; fi")
    };
    let set_up = "cp original bin/stage; chown 1234:1235 bin/stage; chmod 6755 bin/stage
        setfattr -n user.origin -v vendor bin/stage; setcap cap_net_bind_service+ep bin/stage";
    let show = "stat -c '%u %g %a' bin/stage; getfattr -d -m - -e hex bin/stage";
    as_root(&format!(
        "cp '{RAWBUF}' .; cp bin/stage original; chmod 777 . bin; setfacl -d -m u:77:rwx bin"
    ));
    for list in ["", "setfacl -m u:78:rx bin/stage"] {
        let before = as_root(&format!("{set_up}\n{list}\n{show}"));
        assert!(!as_root("./rawbuf patch bin/stage").contains("warning"));
        assert_eq!(as_root(show), before);
    }

    let as_stranger = "setpriv --reuid 99 --regid 99 --clear-groups ./rawbuf patch bin/stage";
    let report = as_root(&format!("{set_up}; {as_stranger} -o bin/copy"));
    assert_mentions(
        &report,
        &["user 1234", "group, 1235", "set-user-ID", "set-group-ID", "security.capability"],
    );
    assert_mentions(&as_root(&show.replace("stage", "copy")), &["99 99 755", "user.origin"]);

    for (right, loss) in [
        ("setcap cap_net_bind_service+ep bin/stage", "security.capability"),
        ("chmod u+s bin/stage", "set-user-ID"),
        ("chmod g+s bin/stage", "set-group-ID"),
        ("chown 99 bin/stage; chmod 750 bin/stage", "group, 1235"),
    ] {
        let before = as_root(&format!(
            "rm bin/stage; cp original bin/stage; setfacl -b bin/stage; chown 1234:1235 bin/stage; chmod 755 bin/stage; {right}; {show}"
        ));
        assert_mentions(&as_root(&format!("! {as_stranger} 2>&1")), &["left as it was", loss]);
        assert_eq!(as_root(&format!("cmp original bin/stage; {show}")), before);
    }

    // Its owner may not write this file, and so may set no attribute once it has the access list.
    let before = as_root(&format!(
        "rm bin/stage; cp original bin/stage; chown 99:99 bin/stage; setfacl -m u:78:rx bin/stage
        setfattr -n user.origin -v vendor bin/stage; chmod 555 bin/stage; {show}"
    ));
    let report = as_root(as_stranger);
    assert!(!report.contains("warning"), "{report}");
    assert_eq!(as_root(show), before);
}
