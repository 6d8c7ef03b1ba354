//! Files of released formats still open, verify, retarget and run.

use std::collections::BTreeSet;
use std::fs;

use rawbuf::gpu::{self, GpuData, Matrix, Vector};
use rawbuf::{Cursor, SafeRawBuffer};
use rawbuf_patcher::{Cpu, Edit, Inspector, Patcher, State};
use rawbuf_tests::oracle::{HOST, Platform, declined_share};
use rawbuf_tests::{
    LEVELS, Scratch, assert_mentions, assert_verifies, repository, runner, verifier,
};

const FILES: [&str; 5] =
    ["elf-ARCH.o", "linked-ARCH.so", "rust-ARCH.o", "coff-ARCH.o", "macho-ARCH.o"];
const ARCHITECTURES: [(&str, &[Cpu]); 2] = [("x86_64", &LEVELS), ("aarch64", &[Cpu::Armv8A])];
/// A format version, an architecture that has it, and the level of its patched files.
type Stored = (&'static str, (&'static str, &'static [Cpu]), Cpu);
const STORED: [Stored; 3] = [
    ("v1", ARCHITECTURES[0], Cpu::X86_64V3),
    ("v1", ARCHITECTURES[1], Cpu::Armv8A),
    ("v2", ARCHITECTURES[0], Cpu::X86_64),
];
const ROOMS: [&str; 11] = [
    "body copy",
    "body fill",
    "body move",
    "body stream-copy",
    "body stream-fill",
    "site copy",
    "site copy 192",
    "site fill",
    "site fill 192",
    "site level",
    "with user",
];

fn fixture(name: &str) -> Vec<u8> {
    fs::read(repository().join("tests/fixtures").join(name)).expect(name)
}

/// Each stub in words, and the levels that they are patched for.
fn stubs(bytes: &[u8]) -> (BTreeSet<String>, BTreeSet<&'static str>) {
    let stubs = Inspector::new().inspect_bytes(bytes).unwrap().stubs;
    let words = stubs.iter().map(|stub| {
        let size = stub.size.map(|size| format!(" {size}")).unwrap_or_default();
        format!("{} {}{size}", stub.edit.name(), stub.operation.name())
    });
    // A donor's level is the one that its own code needs.
    let own = stubs.iter().filter(|stub| stub.edit != Edit::With);
    (words.collect(), own.filter_map(|stub| stub.level.map(Cpu::name)).collect())
}

fn expected(version: &str, file: &str, has_libc_edit: bool) -> BTreeSet<String> {
    let mut stubs = ROOMS.to_vec();
    stubs.extend((version == "v2").then_some("body level"));
    let kind = file.split('-').next().unwrap();
    if ["elf", "coff", "macho"].contains(&kind) {
        stubs.push("define copy 200");
    }
    match kind {
        "elf" if has_libc_edit => stubs.extend(["define move", "define fill", "body move 192"]),
        "linked" if has_libc_edit => stubs.extend(["define move", "define fill"]),
        _ => {}
    }
    stubs.into_iter().map(String::from).collect()
}

#[test]
#[ignore = "is slow"]
fn every_stub_is_found_and_can_be_patched_for_every_level() {
    let scratch = Scratch::default();
    for (version, (arch, levels), stored_level) in STORED {
        for file in FILES.map(|file| file.replace("ARCH", arch)) {
            let [unpatched, patched] =
                ["unpatched", "patched"].map(|state| fixture(&format!("{version}/{state}/{file}")));
            assert_eq!(stubs(&unpatched), (expected(version, &file, false), [].into()), "{file}");
            assert_eq!(
                stubs(&patched),
                (expected(version, &file, true), [stored_level.name()].into()),
                "{file}"
            );
            scratch.write(&file, &patched);
            assert_verifies(&scratch.path(&file), stored_level);

            for &cpu in levels {
                scratch.patch(&file, cpu);
                assert_eq!(
                    stubs(&scratch.read(&file)),
                    (expected(version, &file, true), [cpu.name()].into()),
                    "{file}"
                );

                let (first, _) = Patcher::new().cpu(cpu).patch_bytes(&unpatched).unwrap();
                let report = verifier().cpu(cpu).verify_bytes(&first).unwrap();
                let waiting: Vec<_> =
                    report.stubs.iter().filter(|stub| stub.state == State::Unpatched).collect();
                assert_eq!(
                    (waiting.len(), report.failures.len()),
                    (1, 1),
                    "{file}: only the user's stub"
                );
                assert_eq!(waiting[0].name.as_deref(), Some("combine"));
            }
        }
    }
}

#[test]
fn a_stored_libc_edit_is_replaced_and_not_stacked() {
    for (version, (arch, levels), _) in STORED {
        for file in [format!("patched/elf-{arch}.o"), format!("patched/linked-{arch}.so")] {
            let stored = fixture(&format!("{version}/{file}"));
            let (again, _) = Patcher::new().libc(true).cpu(levels[0]).patch_bytes(&stored).unwrap();
            assert_eq!((again.len(), stubs(&again).0), (stored.len(), stubs(&stored).0), "{file}");
        }
    }
}

#[test]
fn a_stored_libc_edit_is_restored() {
    let scratch = Scratch::default();
    for version in ["v1", "v2"] {
        for name in ["library", "program"] {
            scratch.write(name, fixture(&format!("{version}/libc/{name}.patched")));
            assert_verifies(&scratch.path(name), Cpu::X86_64);
            scratch.patch(name, Cpu::X86_64V3);
            let passed = verifier().verify(scratch.path(name)).unwrap().passed;
            assert_mentions(&format!("{passed:?}"), &["every route reaches its kernel"]);
            Patcher::new().restore(scratch.path(name)).unwrap();
            assert!(scratch.read(name) == fixture(&format!("v1/libc/{name}")), "{version} {name}");
        }
    }
}

/// Runs the ELF files against the oracle: patched now, and retargeted, for the baseline and the top.
fn run(
    platform: Platform,
    (version, (arch, levels), _): Stored,
    runner: impl Fn(Cpu) -> &'static str,
) {
    let scratch = platform.with_oracle([]);
    let (baseline, top) = (levels[0], *levels.last().unwrap());
    for file in FILES[..3].iter().map(|file| file.replace("ARCH", arch)) {
        for (state, cpu, combined) in [("unpatched", top, 8), ("patched", baseline, 15)] {
            let stored = fixture(&format!("{version}/{state}/{file}"));
            scratch.write(&file, Patcher::new().cpu(cpu).patch_bytes(&stored).unwrap().0);
            let code = LEVELS.iter().position(|level| *level == cpu).map_or(8, |rank| rank + 1);
            let kind = file.split('-').next().unwrap();
            platform.link_oracle(
                &scratch,
                &format!(
                    "-DLEVEL={code} -DCOMBINED={combined} -DFILE_{kind} fixture_subjects.c ./{file}"
                ),
            );
            assert_eq!(
                declined_share(&scratch, &format!("{} ./oracle.exe quick", runner(cpu))),
                0.0
            );
        }
    }
}

#[test]
#[ignore = "is slow, and needs x86-64 Linux"]
fn x86_64_files_pass_the_oracle() {
    run(HOST, STORED[0], runner);
    run(HOST, STORED[2], runner);
}

/// Both define `rawbuf_copy_200` and libc's kernels, and the linker keeps the first one's.
#[test]
#[cfg_attr(not(all(target_arch = "x86_64", target_os = "linux")), ignore = "needs x86-64 Linux")]
fn objects_of_both_versions_link_together() {
    let scratch = HOST.with_oracle([]);
    scratch
        .write("old.o", Patcher::new().patch_bytes(&fixture("v1/patched/elf-x86_64.o")).unwrap().0);
    scratch.write("sizes.h", "#define EACH_SIZE(X) X(200)");
    scratch.run("cc -O1 -fno-builtin -Dsubjects=more_subjects -c declared_subjects.c -o declared.o; cc -O1 -fno-builtin -c libc_subjects.c -o new.o");
    scratch.patch("declared.o", Cpu::X86_64);
    scratch.patch_libc("new.o", Cpu::X86_64);
    scratch.run("objcopy --redefine-sym subjects=libc_subjects new.o");
    for inputs in ["old.o declared.o new.o", "new.o declared.o old.o"] {
        HOST.link_oracle(
            &scratch,
            &format!("-DLEVEL=1 -DCOMBINED=15 -DFILE_elf fixture_subjects.c {inputs}"),
        );
        assert_verifies(&scratch.path("oracle.exe"), Cpu::X86_64);
        assert_eq!(declined_share(&scratch, "./oracle.exe quick"), 0.0);
    }
}

#[test]
#[ignore = "needs aarch64-linux-gnu-gcc and qemu-aarch64"]
fn aarch64_files_pass_the_oracle() {
    let platform = Platform { cc: "aarch64-linux-gnu-gcc", convention: "aarch64" };
    run(platform, STORED[1], |_| "qemu-aarch64 -L /usr/aarch64-linux-gnu");
}

#[derive(GpuData, Debug, PartialEq)]
struct Light {
    color: Vector<f32, 3>,
    turn: Matrix<f32, 3, 3>,
    steps: [Vector<u32, 4>; 2],
    weight: f32,
    lit: bool,
}

#[test]
fn a_stored_file_is_written_and_read_alike() {
    let light = Light {
        color: [1.0, 2.0, 3.0].into(),
        turn: [[4.0, 5.0, 6.0], [7.0, 8.0, 9.0], [10.0, 11.0, 12.0]].into(),
        steps: [[13, 14, 15, 16].into(), [17, 18, 19, 20].into()],
        weight: 21.0,
        lit: true,
    };
    let (stored, scratch) = (fixture("v1/values.bin"), Scratch::default());
    scratch.write("values.bin", [0xee; 1024]);
    let file = fs::File::options().read(true).write(true).open(scratch.path("values.bin")).unwrap();
    // SAFETY: nothing else knows the file.
    let mut cursor = Cursor::new(unsafe { SafeRawBuffer::map_file(&file, ..) }.unwrap());
    cursor.write_value(*b"MESH").unwrap();
    cursor.write_value(2_u16).unwrap();
    cursor.pad_to(8).unwrap();
    cursor.write_slice(&[0.5_f64, -1.0]).unwrap();
    let mut buffer = cursor.into_inner();
    macro_rules! under {
        ($($offset:literal $rule:ident)*) => {$(
            gpu::write::<gpu::$rule, _>(&mut buffer, $offset, &light).unwrap();
            assert_eq!(gpu::read::<gpu::$rule, Light>(&stored, $offset).unwrap(), light);
        )*};
    }
    under!(128 Std140 256 Std430 384 Scalar 512 Wgsl 640 WgslUniform 768 Hlsl 896 Metal);
    drop(buffer);
    assert_eq!(scratch.read("values.bin"), stored);

    let mut cursor = Cursor::new(&stored);
    assert_eq!((cursor.read_value(), cursor.read_value()), (Ok(*b"MESH"), Ok(2_u16)));
    cursor.align_to(8).unwrap();
    assert_eq!(cursor.read_vec::<f64>(2).unwrap(), [0.5, -1.0]);
}

#[test]
fn stored_kernel_records_are_listed_and_checked() {
    let bytes = fixture("kernels-v1/kernels.so");
    let kernels = Inspector::new().inspect_bytes(&bytes).unwrap().kernels;
    let listed = BTreeSet::from_iter(kernels.iter().map(|kernel| {
        let widths = Vec::from_iter(kernel.variants.iter().map(|variant| variant.width));
        format!("{} {} {:?} {widths:?}", kernel.name, kernel.source, kernel.promises)
    }));
    let expected = [
        r#"scale src/lib.rs:4 ["vectorized", "no_alloc", "no_panic", "no_globals"] [Some(16), Some(32), Some(64)]"#,
        r#"sum src/lib.rs:11 ["vectorized"] [None, None]"#,
    ];
    assert_eq!(Vec::from_iter(listed), expected);
    let report = verifier().whole_file(true).verify_bytes(&bytes).unwrap();
    assert_eq!((report.passed.len(), report.failures.len()), (5, 1), "{report:#?}");
    assert_mentions(&report.failures[0].to_string(), &["kernel sum", "ordered sum"]);
}
