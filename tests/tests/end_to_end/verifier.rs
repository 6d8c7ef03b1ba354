//! The verifier, on sequences that the patcher did not write.

use rawbuf_patcher::{Cpu, Proof, Report};
use rawbuf_tests::oracle::HOST;
use rawbuf_tests::{Scratch, assert_mentions, mutants, runner, verifier};

use super::records::record;

const SITE: u32 = 0x100;
const DEFINED: u32 = 0x300;
const WIN64: u32 = 0x800;
const COPY: u32 = 1;
const MOVE: u32 = 2;
const STREAM_COPY: u32 = 4;
const STREAM_LINES: u32 = 8;
const V3: u32 = 3 << 12;
const BASELINE: u32 = 1 << 12;

/// `END` in the text is the place after the record.
fn verified(role: u32, size: u32, text: &str) -> Report {
    verified_as(1, role, size, text)
}

fn verified_as(version: u32, role: u32, size: u32, text: &str) -> Report {
    let scratch = Scratch::default();
    scratch.write("record.bin", record(version, size, 200, role));
    scratch.write("room.s", format!(".intel_syntax noprefix\nstart: {text}\n.org start + 200, 0xcc\n.incbin \"record.bin\"\nEND: ret\n"));
    scratch.run("cc -c room.s");
    verifier().verify(scratch.path("room.o")).unwrap()
}

#[test]
fn right_code_passes_whoever_wrote_it() {
    let fixed = "mov rax, [rsi + 8]; mov rcx, [rsi]; mov [rdi], rcx; mov [rdi + 8], rax; mov edx, 0; jmp END";
    assert_eq!(verified(SITE | COPY | BASELINE, 16, fixed).stubs[0].proof, Some(Proof::Exact));
    let only_four = "cmp rdx, 4; jne END; mov eax, [rsi]; mov [rdi], eax; xor edx, edx; jmp END";
    assert_eq!(
        verified(SITE | COPY | BASELINE, 0, only_four).stubs[0].proof,
        Some(Proof::UpTo(1024))
    );
}

#[test]
fn the_lines_of_a_batch_need_no_fence_but_must_be_whole_and_rise() {
    let verdict = |offsets: &[u32], step: u32| {
        let store =
            |at| format!("movups xmm0, [rsi + rcx + {at}]; movntps [rdi + rcx + {at}], xmm0;");
        let stores: String = offsets.iter().map(store).collect();
        let text = format!(
            "cmp rdx, 1024; ja END; xor ecx, ecx; test rdx, rdx; jz 2f; 1: {stores} add rcx, {step}; cmp rcx, rdx; jb 1b; 2: mov rax, rdi; ret"
        );
        format!("{:?}", verified(0x200 | STREAM_LINES | BASELINE, 0, &text).failures)
    };
    assert_eq!(verdict(&[0, 16, 32, 48], 64), "[]");
    assert_mentions(&verdict(&[0, 32, 16, 48], 64), &["rising order"]);
    assert_mentions(&verdict(&[0, 16, 32], 64), &["byte 48"]);
    assert_mentions(&verdict(&[0, 16, 32], 48), &["outside the source"]);
}

#[test]
fn each_broken_promise_is_named() {
    let (site, wide) = (SITE | COPY | BASELINE, SITE | COPY | V3);
    let [moved, done] = ["movups xmm0, [rsi]; movups [rdi], xmm0", "xor edx, edx; jmp END"];
    let avx = "vmovups ymm0, [rsi]; vmovups [rdi], ymm0";
    let streamed = "test edi, 15; jnz 1f; cmp rdx, 16; jne 1f; movups xmm0, [rsi]; movntps [rdi], xmm0; mov rax, rdi; ret; 1: jmp END";
    let interleaved = "cmp rdx, 32; jne END; movups xmm0, [rsi]; movups [rdi], xmm0; movups xmm0, [rsi + 16]; movups [rdi + 16], xmm0; mov rax, rdi; ret";
    for (role, size, text, complaint) in [
        (site, 17, format!("{moved}; {done}"), "byte 16 of the destination not written"),
        (site, 15, format!("{moved}; {done}"), "reads 16 bytes at offset 0, outside the source"),
        (site, 16, format!("{moved}; movups [rdi + 1], xmm0; {done}"), "outside the destination"),
        (site, 17, format!("{moved}; movups [rdi + 1], xmm0; {done}"), "wrong bytes at offset 1"),
        (site, 16, format!("movups xmm0, [rsi]; movaps [rdi], xmm0; {done}"), "alignment"),
        (site, 16, format!("{moved}; xor ebx, ebx; {done}"), "register that must be kept"),
        (site, 16, format!("{moved}; mov [rsp - 8], rax; {done}"), "not in the destination"),
        (site, 16, format!("{moved}; xor edx, edx; jmp END + 1"), "leaves the room"),
        (site, 16, format!("{moved}; ret"), "leaves the room"),
        (site, 16, format!("{moved}; jmp END"), "leaves work to the fallback"),
        (site, 16, format!("{moved}; xor edx, edx"), "no code to run"),
        (site, 16, "1: jmp 1b".into(), "loop"),
        (site, 16, format!("mov eax, [rip + elsewhere]; {moved}; {done}"), "relocation"),
        (site, 0, format!("cmp edx, 16; jne END; {moved}; {done}"), "at length 4294967312"),
        (site, 32, format!("{avx}; vzeroupper; {done}"), "above x86-64"),
        (wide, 32, format!("{avx}; {done}"), "dirty upper halves"),
        (wide | WIN64, 16, "vzeroupper; jmp END".into(), "register that must be kept"),
        (wide | WIN64, 16, "movups xmm6, [rdx]; jmp END".into(), "register that must be kept"),
        (0x200 | STREAM_COPY | BASELINE, 0, streamed.into(), "without a fence"),
        (0x200 | MOVE | BASELINE, 0, interleaved.into(), "overlap"),
        (DEFINED | COPY | BASELINE, 16, format!("{moved}; ret"), "does not return the destination"),
        (DEFINED | COPY | BASELINE, 16, "jmp END".into(), "runs past its record"),
    ] {
        assert_mentions(
            &format!("{text}: {:?}", verified(role, size, &text).failures),
            &[complaint],
        );
    }
}

fn mutate(cpu: Cpu, step: usize) {
    let (rejected, equivalent) = mutants::reject_or_run(HOST, cpu, true, &[runner(cpu)], step);
    println!("{cpu}: {rejected} rejected, {equivalent} equivalent");
    assert!(rejected > 2000 / step && rejected > 3 * equivalent, "{rejected} {equivalent}");
}

#[test]
#[ignore = "slow: each mutant that survives takes a whole proof"]
fn a_sample_of_mutants_is_rejected_or_equivalent() {
    mutate(Cpu::X86_64V3, 19);
}

#[test]
#[ignore = "takes minutes"]
fn before_release_mutants_are_rejected_or_equivalent() {
    for (cpu, step) in [(Cpu::X86_64V3, 1), (Cpu::X86_64V2, 7), (Cpu::X86_64, 7)] {
        mutate(cpu, step);
    }
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn guarded_mutants_are_rejected_or_run_on_old_and_new_cpus() {
    let (rejected, equivalent) =
        mutants::reject_or_run(HOST, Cpu::X86_64, false, &["", "qemu-x86_64 -cpu qemu64"], 23);
    println!("{rejected} rejected, {equivalent} equivalent");
    assert!(rejected > 200 && rejected > 3 * equivalent, "{rejected} {equivalent}");
}

#[test]
fn a_fault_cannot_hide_at_a_long_length() {
    for (trigger, complaint) in [
        ("test edx, 2048; jz END", "mask that picks"),
        ("mov rax, rdx; and rax, -2049; cmp rax, 0; jne END", "mask that picks"),
        ("mov rax, rdx; shr rax, 5; test eax, 64; jz END", "not written"),
        ("mov rax, rdx; shr rax, 5; cmp rax, 77; jne END", "other way is not tested"),
        ("lea rax, [rdx + rdx * 2]; cmp rax, 9000; jne END", "other way is not tested"),
        ("lea rax, [rdx - 900]; sub rax, 900; cmp rax, 900; jne END", "other way is not tested"),
    ] {
        let text = format!("{trigger}; xor edx, edx; jmp END");
        assert_mentions(
            &format!("{:?}", verified(SITE | COPY | BASELINE, 0, &text).failures),
            &[complaint],
        );
    }
}

#[test]
fn masks_are_proved() {
    let role = SITE | COPY | 4 << 12;
    let copy = |mask: &str, store: &str| {
        let text = format!(
            "cmp rdx, 32; ja END; {mask}; kmovq k1, rcx; vmovdqu8 ymm16{{k1}}{{z}}, [rsi]; {store}; xor edx, edx; jmp END"
        );
        format!("{:?}", verified_as(2, role, 0, &text).failures)
    };
    let (mask, store) = ("mov rcx, -1; bzhi rcx, rcx, rdx", "vmovdqu8 [rdi]{k1}, ymm16");
    assert_eq!(copy(mask, store), "[]");
    for (mask, store, complaint) in [
        ("mov rcx, -1; lea eax, [rdx + 1]; bzhi rcx, rcx, rax", store, "outside the source"),
        ("mov rcx, -2; bzhi rcx, rcx, rdx", store, "not written"),
        ("mov rcx, -3; bzhi rcx, rcx, rdx", store, "not written"),
        ("mov ecx, 5", store, "gaps"),
        ("nop", store, "mask that is not known"),
        (mask, "vmovdqu8 [rdi]{k2}, ymm16", "mask that is not known"),
        (mask, "vmovups [rdi], ymm16", "outside the destination"),
        (mask, "vmovdqu32 [rdi]{k1}, ymm16", "not an instruction"),
        (mask, "kmovq k3, rcx", "must be kept"),
    ] {
        assert_mentions(&copy(mask, store), &[complaint]);
    }
    // A version 1 room has not given up the mask registers.
    assert_mentions(
        &format!("{:?}", verified(role, 0, "kmovq k1, rdx; jmp END").failures),
        &["must be kept"],
    );
}

#[test]
fn a_remembered_proof_does_not_pass_other_bytes() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -c declares.c");
    let stubs = scratch.patch("declares.o", Cpu::X86_64V3).stubs;
    let (verifier, mut file) = (verifier(), scratch.read("declares.o"));
    let report = verifier.verify_bytes(&file).unwrap();
    assert_eq!((report.failures.len(), report.stubs.len()), (0, stubs.len()));
    assert!(!verifier.clone().cpu(Cpu::X86_64).verify_bytes(&file).unwrap().failures.is_empty());

    let body = report.stubs.iter().find(|stub| stub.size.is_none()).unwrap();
    let after_endbr64 = body.offset.unwrap() as usize + 4;
    file[after_endbr64] = 0xc3;
    assert_eq!(verifier.verify_bytes(&file).unwrap().failures.len(), 1);
}

#[test]
fn a_donors_function_gets_the_checks_that_apply() {
    /// A user's body, with a donor's code. The patcher would refuse to write some of these.
    const DONATED: u32 = 0xf207;
    let scratch = Scratch::default();
    scratch.write("record.bin", record(1, 0, 200, DONATED));
    for (text, cpu, complaint) in [
        ("push rbx; mov ebx, edi; crc32 eax, ebx; pop rbx; ret", None, None),
        ("crc32 eax, edi; ret", Some(Cpu::X86_64V2), None),
        ("crc32 eax, edi; ret", Some(Cpu::X86_64), Some("needs x86-64-v2")),
        ("aesenc xmm0, xmm1; ret", Some(Cpu::X86_64V3), Some("more than any level")),
        ("mov ebx, edi; ret", None, Some("never saves")),
        ("movnti [rdi], eax; test esi, esi; jz 1f; sfence; 1: ret", None, Some("fence")),
        ("vaddps ymm0, ymm0, ymm1; ret", None, Some("upper halves")),
        ("mov rbx, rdi; mov [rbx], al; ret", None, Some("never saves")),
        ("call 1f; ret; 1: movnti [rdi], eax; ret", None, Some("fence")),
        ("movnti [rdi], eax; call 1f; ret; 1: sfence; ret", None, None),
        ("jmp rdi", None, Some("cannot be followed")),
        ("push rax; call rdi; pop rax; ret", None, Some("through a pointer")),
        ("lahf; ret", Some(Cpu::X86_64), Some("needs x86-64-v2")),
        ("nop", None, Some("no code to run")),
    ] {
        scratch.write("room.s", format!(".intel_syntax noprefix\nstart: {text}\n.org start + 200, 0xcc\n.incbin \"record.bin\"\n.asciz \"own\"\nret\n"));
        scratch.run("cc -c room.s");
        let mut verifier = verifier();
        cpu.into_iter().for_each(|cpu| _ = verifier.cpu(cpu));
        let report = verifier.verify(scratch.path("room.o")).unwrap();
        assert_eq!(
            report.stubs[0].proof,
            complaint.is_none().then_some(Proof::Form),
            "{text}: {:?}",
            report.failures
        );
        assert_mentions(&format!("{:?}", report.failures), complaint.as_slice());
    }
}
