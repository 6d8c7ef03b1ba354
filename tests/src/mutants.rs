//! Mutation tests of the verifier: a mutant must be rejected, or pass the oracle.

use rawbuf_patcher::{Cpu, Edit, Operation};

use crate::oracle::{Platform, declined_share};
use crate::{Scratch, verifier};

const RECORD_LEN: usize = 24;
/// Where an x86-64 record has its version. A body of version 1 takes no guard.
const VERSION_AT: usize = 7;
const ORIGINALS: &str = r#"
    #include "rawbuf.h"
    #define SITE(name, operation, size, room) void name(void *a, void *b, size_t n) { RAWBUF_SITE_(operation, size, room, a, b, n); }
    SITE(a, RAWBUF_OP_COPY_, 0, RAWBUF_SITE_ROOM_) SITE(b, RAWBUF_OP_FILL_, 0, RAWBUF_SITE_ROOM_)
    SITE(c, RAWBUF_OP_COPY_, 150, RAWBUF_COPY_ROOM_(150)) SITE(d, RAWBUF_OP_FILL_, 300, RAWBUF_FILL_ROOM_(300))"#;
const DECLARED: &str =
    "void rawbuf_move(), rawbuf_fill(), rawbuf_stream_copy(), rawbuf_copy_1000();
    void (*used[])() = {rawbuf_move, rawbuf_fill, rawbuf_stream_copy, rawbuf_copy_1000};";

const GUARDED: &str = r#"
    #ifdef __x86_64__
    #define GUARDED(name, operation, size, room) void name(void *a, void *b, size_t n) { RAWBUF_GUARDED_SITE_(operation, size, room, RAWBUF_NO_CLOBBERS_, a, b, n); }
    GUARDED(e, RAWBUF_OP_COPY_, 0, RAWBUF_MASKED_SITE_ROOM_) GUARDED(f, RAWBUF_OP_COPY_, 192, RAWBUF_COPY_ROOM_(192))
    #endif"#;

/// Flips one bit in every `step`th byte of some sites and bodies. No record is touched, so no
/// checksum notices. Gives the numbers of mutants that were rejected, and that ran as equivalent
/// under each of `runners`.
pub fn reject_or_run(
    platform: Platform,
    cpu: Cpu,
    is_exact: bool,
    runners: &[&str],
    step: usize,
) -> (usize, usize) {
    let (scratch, cc) = (platform.with_oracle([]), platform.cc);
    scratch.write("sites.c", [ORIGINALS, if is_exact { "" } else { GUARDED }].concat());
    scratch.write("bodies.c", DECLARED);
    scratch.run(&format!("{cc} -O1 -c sites.c bodies.c; ar rc lib.a sites.o bodies.o"));
    if is_exact {
        scratch.patch_exactly("lib.a", cpu)
    } else {
        scratch.patch("lib.a", cpu)
    };
    let (file, stubs) =
        (scratch.read("lib.a"), verifier().verify(scratch.path("lib.a")).expect("a report").stubs);

    let (mut assembly, mut subjects) =
        (String::from(".section .note.GNU-stack, \"\", @progbits\n.text\n"), Vec::new());
    let mut originals = Vec::new();
    for stub in &stubs {
        let code = &file[stub.offset.expect("a room") as usize..][..stub.room + RECORD_LEN];
        let padding = if cpu == Cpu::Armv8A { &[0, 0, 0x20, 0xd4][..] } else { &[0xcc] };
        // The first copy is unchanged, to show that a copy can pass.
        originals.push(subjects.len());
        let offsets = used_offsets(&code[..stub.room], padding).step_by(step);
        for at in [None].into_iter().chain(offsets.map(Some)) {
            let mut mutant = code.to_vec();
            at.into_iter().for_each(|at| mutant[at] ^= 1 << ((at * 5 + at / 8) % 8));
            let bytes: Vec<_> = mutant.iter().map(u8::to_string).collect();
            let name = format!("mutant_{}", subjects.len());
            // A body has a guard of its own to set. The sites share one, which the oracle sets.
            let guard = if stub.edit == Edit::Site {
                "sites_guard".into()
            } else {
                format!("{name}_guard")
            };
            let prologue = if cpu == Cpu::Armv8A {
                "hint #34".into()
            } else if stub.edit != Edit::Site && code[stub.room + VERSION_AT] == 1 {
                "endbr64".into()
            } else {
                format!(".lcomm {name}_guard, 64\nendbr64\nlea {guard}(%rip), %r11")
            };
            assembly += &format!(
                ".globl {name}\n.p2align 2\n{name}: {prologue}\n.byte {}\nret\n",
                bytes.join(",")
            );
            let kind = match stub.operation {
                Operation::Move => "MOVE",
                Operation::Fill => "FILL",
                _ => "COPY",
            };
            let promise = if stub.edit == Edit::Site { "IS_SITE" } else { "RETURNS_DST" };
            subjects.push((
                name,
                format!("{}, {kind}, {promise} | USES_NO_STACK", stub.size.unwrap_or(0)),
            ));
        }
    }
    scratch.write("mutants.s", assembly + ".comm sites_guard, 64\n");
    scratch.run(&format!("{cc} -c mutants.s"));
    let verdicts = verifier().verify(scratch.path("mutants.o")).expect("a report").stubs;
    assert_eq!(verdicts.len(), subjects.len());
    assert!(originals.iter().all(|index| verdicts[*index].proof.is_some()));
    let survivors: Vec<_> = subjects
        .iter()
        .zip(verdicts)
        .filter(|pair| pair.1.proof.is_some())
        .map(|pair| pair.0)
        .collect();

    let declared: String =
        survivors.iter().map(|(name, _)| format!("void {name}(void);\n")).collect();
    let listed: String =
        survivors.iter().map(|(name, rest)| format!("SUBJECT({name}, {rest})\n")).collect();
    scratch.write(
        "survivors.c",
        format!(
            "#include \"oracle.h\"\n#include \"rawbuf.h\"\nextern char sites_guard;
            __attribute__((constructor)) static void set(void) {{ for (int level = 1; level <= 4; level++) sites_guard += rawbuf_level_is_supported(level); }}
            {declared}const struct subject subjects[] = {{{listed} {{0}}}};"
        ),
    );
    platform.link_oracle(&scratch, "survivors.c mutants.o");
    for runner in runners {
        declined_share(&scratch, &format!("{runner} ./oracle.exe quick"));
    }
    (subjects.len() - survivors.len(), survivors.len() - originals.len())
}

/// Flips one bit in every `step`th byte of the scans in `program`, a patched build of scans.c. Gives
/// the numbers of mutants that were rejected, and that ran as equivalent under `runner`.
pub fn of_scans(scratch: &Scratch, runner: &str, step: usize) -> (usize, usize) {
    let (file, report) =
        (scratch.read("program"), verifier().verify(scratch.path("program")).expect("a report"));
    let padding = if report.format.contains("AArch64") { &[0, 0, 0x20, 0xd4][..] } else { &[0xcc] };
    let (mut rejected, mut survived) = (0, 0);
    for operation in [Operation::Compare, Operation::Length, Operation::Find] {
        let stub = report.stubs.iter().find(|stub| stub.operation == operation).expect("a kernel");
        let start = stub.offset.expect("a room") as usize;
        for at in used_offsets(&file[start..][..stub.room], padding).step_by(step) {
            let mut mutant = file.clone();
            mutant[start + at] ^= 1 << ((at * 5 + at / 8) % 8);
            if !verifier().verify_bytes(&mutant).is_ok_and(|report| report.failures.is_empty()) {
                rejected += 1;
                continue;
            }
            scratch.write("program", mutant);
            assert_eq!(
                scratch.run(&format!("{runner} ./program quick")),
                "1111",
                "{operation:?}, byte {at}"
            );
            survived += 1;
        }
    }
    (rejected, survived)
}

/// Leaves out runs of padding, where every mutant would be equivalent.
fn used_offsets(room: &[u8], padding: &[u8]) -> impl Iterator<Item = usize> {
    let run = padding.repeat(4 / padding.len());
    (0..room.len()).filter(move |at| !run.starts_with(&room[at & !3..room.len().min((at | 3) + 1)]))
}
