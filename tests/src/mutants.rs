//! Mutation tests of the verifier: a mutant must be rejected, or pass the oracle.

use rawbuf_patcher::{Cpu, Edit, Operation, Verifier};

use crate::oracle::{Platform, declined_share};

const RECORD_LEN: usize = 24;
const ORIGINALS: &str = r#"
    #include "rawbuf.h"
    #define SITE(name, operation, size, room) void name(void *a, void *b, size_t n) { RAWBUF_SITE_(operation, size, room, a, b, n); }
    SITE(a, RAWBUF_OP_COPY_, 0, RAWBUF_SITE_ROOM_) SITE(b, RAWBUF_OP_FILL_, 0, RAWBUF_SITE_ROOM_)
    SITE(c, RAWBUF_OP_COPY_, 150, RAWBUF_COPY_ROOM_(150)) SITE(d, RAWBUF_OP_FILL_, 300, RAWBUF_FILL_ROOM_(300))"#;
const DECLARED: &str =
    "void rawbuf_move(), rawbuf_fill(), rawbuf_stream_copy(), rawbuf_copy_1000();
    void (*used[])() = {rawbuf_move, rawbuf_fill, rawbuf_stream_copy, rawbuf_copy_1000};";

/// Flips one bit in every `step`th byte of four sites and four bodies. No record is touched, so no
/// checksum notices. Gives the numbers of mutants that were rejected, and that ran as equivalent.
pub fn reject_or_run(platform: Platform, cpu: Cpu, runner: &str, step: usize) -> (usize, usize) {
    let (scratch, cc) = (platform.with_oracle([]), platform.cc);
    scratch.write("sites.c", ORIGINALS);
    scratch.write("bodies.c", DECLARED);
    scratch.run(&format!("{cc} -O1 -c sites.c bodies.c; ar rc lib.a sites.o bodies.o"));
    scratch.patch("lib.a", cpu);
    let (file, stubs) = (
        scratch.read("lib.a"),
        Verifier::new().verify(scratch.path("lib.a")).expect("a report").stubs,
    );

    let (mut assembly, mut subjects) =
        (String::from(".section .note.GNU-stack, \"\", @progbits\n.text\n"), Vec::new());
    for stub in &stubs {
        let code = &file[stub.offset.expect("a room") as usize..][..stub.room + RECORD_LEN];
        let padding = if cpu == Cpu::Armv8A { &[0, 0, 0x20, 0xd4][..] } else { &[0xcc] };
        let used = stub.room
            - code[..stub.room].rchunks(padding.len()).take_while(|unit| *unit == padding).count()
                * padding.len();
        for at in (0..used).step_by(step) {
            let mut mutant = code.to_vec();
            mutant[at] ^= 1 << ((at * 5 + at / 8) % 8);
            let bytes: Vec<_> = mutant.iter().map(u8::to_string).collect();
            let name = format!("mutant_{}", subjects.len());
            assembly +=
                &format!(".globl {name}\n.p2align 2\n{name}: .byte {}\nret\n", bytes.join(","));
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
    scratch.write("mutants.s", assembly);
    scratch.run(&format!("{cc} -c mutants.s"));
    let verdicts = Verifier::new().verify(scratch.path("mutants.o")).expect("a report").stubs;
    assert_eq!(verdicts.len(), subjects.len());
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
            "#include \"oracle.h\"\n{declared}const struct subject subjects[] = {{{listed} {{0}}}};"
        ),
    );
    platform.link_oracle(&scratch, "survivors.c mutants.o");
    declined_share(&scratch, &format!("{runner} ./oracle.exe quick"));
    (subjects.len() - survivors.len(), survivors.len())
}
