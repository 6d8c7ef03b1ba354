//! What a donor needs of a CPU: it is checked before the donor is written, and reported afterwards.

use rawbuf_patcher::{Cpu, ErrorKind, Inspector, Patcher, Report};
use rawbuf_tests::{Scratch, assert_mentions, output, scripts_folder, text, verifier};

const LEVELS: [Cpu; 4] = [Cpu::X86_64, Cpu::X86_64V2, Cpu::X86_64V3, Cpu::X86_64V4];

/// Has `program`, whose stub `combine` gives 8 for its fallback, and a donor of that name.
fn with_donor(instructions: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.write(
        "donor.s",
        format!(".intel_syntax noprefix\n.globl combine\ncombine: {instructions}\n.size combine, . - combine\n"),
    );
    scratch.run("cc -c donor.s; cc -O2 donated.c -o program");
    scratch
}

/// Returns the reason for a refusal, which must leave the program as it was.
fn refusal(scratch: &Scratch, patcher: &Patcher) -> String {
    let before = scratch.read("program");
    let error = patcher.patch(scratch.path("program")).unwrap_err();
    assert!(error.kind() == ErrorKind::Donor && scratch.read("program") == before, "{error}");
    error.to_string()
}

/// Patches, and returns what the stub needs of every CPU, on which all three reports must agree.
fn needs(scratch: &Scratch, patcher: &Patcher) -> (Cpu, Vec<&'static str>) {
    let path = scratch.path("program");
    let needs = |report: Report| {
        assert_eq!(report.failures, []);
        (report.stubs[0].level.unwrap(), report.stubs[0].extensions.clone())
    };
    let patched = needs(patcher.patch(&path).unwrap());
    assert_eq!(needs(verifier().verify(&path).unwrap()), patched);
    assert_eq!(needs(Inspector::new().inspect(&path).unwrap()), patched);
    patched
}

#[test]
fn a_donor_is_refused_below_its_level_and_taken_at_it() {
    for (instructions, level) in [
        ("popcnt eax, edi; ret", 1),
        ("pshufb xmm0, xmm1; ret", 1),
        ("lzcnt eax, edi; ret", 2),
        ("test edi, edi; jz 1f; ret; 1: pdep eax, edi, esi; ret", 2),
        ("call 1f; ret; 1: vpaddd ymm0, ymm0, ymm0; vzeroupper; ret", 2),
        ("vpaddd ymm16, ymm16, ymm16; ret", 3),
        ("kmovw k1, edi; ret", 3),
    ] {
        let (scratch, [below, level]) =
            (with_donor(instructions), [LEVELS[level - 1], LEVELS[level]]);
        let (donor, remedy) = (scratch.path("donor.o"), format!("--with-for {level}"));
        assert_mentions(
            &refusal(&scratch, Patcher::new().with(&donor)),
            &["combine", "donor.o", &remedy],
        );
        assert_mentions(&refusal(&scratch, Patcher::new().with_for(below, &donor)), &[&remedy]);
        assert_eq!(needs(&scratch, Patcher::new().with_for(level, &donor)), (Cpu::X86_64, vec![]));
        assert_eq!(needs(&scratch, Patcher::new().cpu(level).with(&donor)), (level, vec![]));
    }
}

#[test]
fn data_among_the_code_is_not_taken_for_instructions() {
    let scratch = with_donor("mov eax, [rip + 1f]; ret; 1: vpaddd zmm0, zmm0, zmm0");
    assert_eq!(
        needs(&scratch, Patcher::new().with(scratch.path("donor.o"))),
        (Cpu::X86_64, vec![])
    );
}

#[test]
fn an_extension_of_no_level_is_only_for_every_cpu_and_is_reported() {
    let scratch = with_donor("aesenc xmm0, xmm1; pclmulqdq xmm0, xmm1, 0; ret");
    let donor = scratch.path("donor.o");
    assert_mentions(
        &refusal(&scratch, Patcher::new().with_for(Cpu::X86_64V4, &donor)),
        &["AES", "--with"],
    );
    assert_eq!(
        needs(&scratch, Patcher::new().with(&donor)),
        (Cpu::X86_64, vec!["AES", "PCLMULQDQ"])
    );

    let scratch = with_donor("vpermb ymm16, ymm16, ymm16; ret");
    let donor = scratch.path("donor.o");
    assert_mentions(&refusal(&scratch, Patcher::new().with(&donor)), &["--cpu x86-64-v4"]);
    assert_eq!(
        needs(&scratch, Patcher::new().cpu(Cpu::X86_64V4).with(&donor)),
        (Cpu::X86_64V4, vec!["VBMI"])
    );
}

#[test]
fn a_lower_floor_keeps_only_a_donor_that_it_can_run() {
    let scratch = with_donor("lzcnt eax, edi; ret");
    let mut patcher = Patcher::new();
    patcher.cpu(Cpu::X86_64V3).with_for(Cpu::X86_64V3, scratch.path("donor.o"));
    assert_eq!(needs(&scratch, &patcher).0, Cpu::X86_64);
    assert!(!Patcher::new().patch(scratch.path("program")).unwrap().changed);

    assert_eq!(needs(&scratch, patcher.exact(true)).0, Cpu::X86_64V3);
    for lower in [&Patcher::new(), Patcher::new().cpu(Cpu::X86_64V2)] {
        assert_mentions(&refusal(&scratch, lower), &["needs x86-64-v3", "give the donor again"]);
    }
    assert_eq!(needs(&scratch, Patcher::new().cpu(Cpu::X86_64V3)).0, Cpu::X86_64V3);
}

#[test]
#[ignore = "needs qemu-x86_64"]
fn tzcnt_runs_only_where_it_counts_the_zeros_of_0() {
    let scratch = with_donor("xor ecx, ecx; tzcnt eax, ecx; ret");
    let donor = scratch.path("donor.o");
    assert_mentions(&refusal(&scratch, Patcher::new().exact(true).with(&donor)), &["tzcnt"]);
    assert_eq!(needs(&scratch, Patcher::new().with(&donor)).0, Cpu::X86_64);
    for (model, status) in [("Haswell", "32\n"), ("Nehalem", "8\n")] {
        assert_eq!(scratch.run(&format!("qemu-x86_64 -cpu {model} ./program || echo $?")), status);
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc"]
fn an_aarch64_extension_is_reported_too() {
    let scratch = Scratch::default();
    scratch.write(
        "donor.s",
        ".globl combine\ncombine: fadd h0, h0, h1; ret\n.size combine, . - combine\n",
    );
    scratch.run("aarch64-linux-gnu-gcc -march=armv8.2-a+fp16 -c donor.s; aarch64-linux-gnu-gcc -O2 donated.c -o program");
    let donor = scratch.path("donor.o");
    assert_mentions(&refusal(&scratch, Patcher::new().with_for(Cpu::Armv8A, &donor)), &["FP16"]);
    assert_eq!(needs(&scratch, Patcher::new().with(&donor)), (Cpu::Armv8A, vec!["FP16"]));
    let failures = verifier().cpu(Cpu::Armv8A).verify(scratch.path("program")).unwrap().failures;
    assert_mentions(&failures[0].reason, &["FP16"]);
}

#[test]
fn a_build_script_checks_donors_without_the_decoders() {
    let scratch = with_donor("lzcnt eax, edi; ret");
    scratch.package(
        "checks_donors",
        "[build-dependencies]\nrawbuf-patcher.path = '$REPOSITORY/patcher'",
    );
    scratch.write("src/main.rs", "fn main() {}");
    scratch.write(
        "build.rs",
        r#"fn main() { rawbuf_patcher::Build::new().with_for(rawbuf_patcher::Cpu::X86_64V2, "donor.o").patch("program") }"#,
    );
    let built = output(scratch.cargo(&scripts_folder()).args(["build", "--target", super::TARGET]));
    assert!(!built.status.success());
    assert_mentions(&text(&built.stderr), &["combine in donor.o needs x86-64-v3"]);
}
