//! `verify`'s gates, `inspect`'s listings and page, completions and the manual.

#![cfg(all(target_arch = "x86_64", target_os = "linux"))]

use rawbuf_tests::{Scratch, assert_mentions};
use serde_json::Value;

const HOSTILE: &str = "</summary><script>document.title='run'</script><b id=x>&amp;";

fn run(scratch: &Scratch, line: &str) -> String {
    scratch.run(&format!(
        "unset NO_COLOR CLICOLOR_FORCE; rawbuf='{}'; export rawbuf; {line}",
        crate::RAWBUF
    ))
}

fn json(scratch: &Scratch, arguments: &str) -> Value {
    serde_json::from_str::<Value>(&run(scratch, &format!("\"$rawbuf\" {arguments} --json || true")))
        .unwrap()["files"][0]
        .take()
}

#[test]
fn verify_says_what_it_proved_and_which_gates_passed() {
    let scratch = Scratch::default();
    run(
        &scratch,
        "cc -O2 stage.c -o stage; \"$rawbuf\" patch --exact stage; cc -O3 gated.c -o gated",
    );
    assert_mentions(
        &run(&scratch, "\"$rawbuf\" verify stage"),
        &["of a fixed size: proved", "every length up to 1024"],
    );
    let proofs: Vec<_> = json(&scratch, "verify stage")["stubs"]
        .as_array()
        .unwrap()
        .iter()
        .map(|stub| stub["proof"].to_string())
        .collect();
    assert_mentions(&proofs.concat(), &["\"exact\"", "\"bounded\",\"bound\":1024"]);

    assert_mentions(
        &run(&scratch, "\"$rawbuf\" verify gated --vectorized scale --no-calls scale"),
        &["passed: scale: --vectorized", "mulps"],
    );
    assert_mentions(
        &run(&scratch, "\"$rawbuf\" verify gated --no-globals counts || echo status $?"),
        &["failed: counts", "counter", "status 1"],
    );
    assert_mentions(
        &run(&scratch, "\"$rawbuf\" verify gated --no-calls scael 2>&1 || echo status $?"),
        &["did you mean scale", "status 1"],
    );
    let mixed = json(&scratch, "verify gated --vectorized scale --vectorized serial");
    assert_eq!(
        (&mixed["passed"][0]["place"], &mixed["failures"][0]["place"]),
        (&"scale".into(), &"serial".into())
    );
}

#[test]
fn listings_are_coloured_only_on_a_terminal() {
    let scratch = Scratch::default();
    run(&scratch, "cc -O2 -g stage.c -o stage");
    let listing = run(&scratch, "\"$rawbuf\" inspect stage --asm --cpu x86-64-v3");
    assert_mentions(
        &listing,
        &[
            "stage.c:19",
            "before:",
            "after, were it patched for x86-64-v3:",
            "vmovups ymm0, [rsi]",
            "jmp 0x",
        ],
    );
    assert!(!listing.contains('\x1b'));
    let on_terminal = |setting: &str| {
        run(
            &scratch,
            &format!(
                "TERM=xterm {setting} script -qec '\"$rawbuf\" inspect stage --asm' /dev/null"
            ),
        )
    };
    assert_mentions(&on_terminal(""), &["\x1b[36mmovups"]);
    assert!(!on_terminal("NO_COLOR=1").contains('\x1b'));
    assert_eq!(
        run(
            &scratch,
            "(sleep 0.1; \"$rawbuf\" inspect stage --asm --copies 2>&3; echo $? >&3) 3>log | true; cat log"
        ),
        "0\n"
    );
}

#[test]
fn copies_come_largest_first() {
    let scratch = Scratch::default();
    run(&scratch, "cc -O2 -ffreestanding gated.c -o gated");
    let listing = run(&scratch, "\"$rawbuf\" inspect gated --copies");
    assert!(
        listing
            .ends_with("      3000  copies: memcpy 3000\n       777  clears: memset 777, memset\n"),
        "{listing}"
    );
    assert_eq!(json(&scratch, "inspect gated --copies")["copies"][0]["size"], 3000);
}

fn with_page() -> Scratch {
    let scratch = Scratch::default();
    scratch.write("names", format!("main {}\n", HOSTILE.replace(' ', "/")));
    run(
        &scratch,
        "cc -O2 -c stage.c; objcopy --redefine-syms names stage.o; \"$rawbuf\" patch stage.o --cpu x86-64-v3; \"$rawbuf\" inspect stage.o --html page.html",
    );
    scratch
}

#[test]
fn the_page_is_whole_and_never_replaces_its_input() {
    let scratch = with_page();
    let page = rawbuf_tests::text(&scratch.read("page.html"));
    assert!(
        page.matches("<script>").count() == 1 && !page.contains("src=") && !page.contains("http")
    );
    assert_mentions(
        &run(
            &scratch,
            "\"$rawbuf\" inspect stage.o --html ./stage.o 2>&1 || \"$rawbuf\" verify stage.o",
        ),
        &["would replace", "verified"],
    );
}

#[test]
fn kernels_are_checked_and_listed_with_no_flag() {
    let scratch = Scratch::default();
    let stored = rawbuf_tests::repository().join("tests/fixtures/kernels-v1/kernels.so");
    scratch.run(&format!("cp '{}' .", stored.display()));
    assert_mentions(
        &run(&scratch, "\"$rawbuf\" verify kernels.so || echo status $?"),
        &["failed: kernel sum (src/lib.rs:11)", "ordered sum", "status 1"],
    );
    assert_mentions(
        &run(
            &scratch,
            "\"$rawbuf\" inspect kernels.so --html page.html; \"$rawbuf\" inspect kernels.so",
        ),
        &["scale", "x86-64-v4", "64"],
    );
    let page = rawbuf_tests::text(&scratch.read("page.html"));
    assert_mentions(&page, &["src/lib.rs:4", "x86-64-v3", "ymm", "zmm"]);
}

#[test]
#[ignore = "needs chromium"]
fn the_page_searches_and_keeps_names_as_text() {
    let scratch = with_page();
    let probe = "<script>
        const shown = (words) => {
            search.value = words; search.dispatchEvent(new Event('input'));
            return [...document.querySelectorAll('details')].filter((entry) => entry.offsetHeight).length;
        };
        const counts = ['', 'copy 192', 'vmovntps', 'absent'].map(shown);
        shown('');
        const [before, after] = [...document.querySelectorAll('pre')].map((side) => side.getBoundingClientRect());
        const bars = [...document.querySelectorAll('#histogram i')].filter((bar) => bar.offsetWidth).length;
        const name = document.querySelector('.name').textContent;
        document.body.textContent = ['RESULT', document.title, counts, before.top == after.top && before.right < after.left, bars > 2, encodeURIComponent(name)].join(' ');
        </script>";
    scratch.write("probe.html", [&scratch.read("page.html"), probe.as_bytes()].concat());
    let stubs = json(&scratch, "inspect stage.o")["stubs"].as_array().unwrap().len();
    let result = scratch.run(
        "[ $(id -u) != 0 ] || as_root=--no-sandbox
        chromium --headless $as_root --disable-gpu --disable-quic --no-first-run --disable-background-networking \
            --disable-component-update --disable-sync --user-data-dir=profile --dump-dom \"file://$PWD/probe.html\" | grep -o 'RESULT[^<]*'",
    );
    assert_mentions(
        &result,
        &[&format!("RESULT stage.o: rawbuf {stubs},2,5,0 true true "), "%3Cscript%3E", "%26amp%3B"],
    );
}

#[test]
#[ignore = "needs groff"]
fn completions_and_the_manual_follow_the_arguments() {
    let scratch = Scratch::default();
    let complete = "\"$rawbuf\" completions bash > script; bash -c '. ./script; COMP_WORDS=(rawbuf verify --no-g); COMP_CWORD=2; _rawbuf rawbuf --no-g verify; echo $COMPREPLY'";
    assert_eq!(run(&scratch, complete), "--no-globals\n");
    assert_mentions(&run(&scratch, "\"$rawbuf\" completions fish"), &["x86-64-v3"]);
    let manual = run(&scratch, "\"$rawbuf\" man | groff -man -Tascii -P-cbou -ww 2>&1");
    assert_mentions(&manual, &["RAWBUF VERIFY", "--vectorized", "--with", "EXIT STATUS"]);
    assert!(!manual.contains("warning"), "{manual}");
}
