//! Exceptions and backtraces in patched programs.

use goblin::elf::Elf;
use goblin::elf::program_header::PT_GNU_EH_FRAME;
use rawbuf_patcher::{Cpu, Patcher};
use rawbuf_tests::{
    Scratch, assert_mentions, assert_verifies, packages_folder, succeed, tool, verifier,
};

/// Throws through a frame with a destructor, and prints how deep a backtrace from a fault in `memset` is.
const THROWS: &str = r#"
    #include <csignal>
    #include <cstdio>
    #include <cstring>
    #include <stdexcept>
    #include <string>
    #include <unistd.h>
    #include <unwind.h>
    struct Says { ~Says() { std::printf("cleaned "); } };
    __attribute__((noinline)) void fail(int count) { Says says; throw std::runtime_error(std::string(count, 'x')); }
    static void on_fault(int) {
        int frames = 0;
        _Unwind_Backtrace([](_Unwind_Context *frame, void *frames) { return *(int *)frames += _Unwind_GetIP(frame) != 0, _URC_NO_REASON; }, &frames);
        std::printf(" %d", frames), std::fflush(stdout), _exit(0);
    }
    int main(int count, char **) {
        try { fail(count); } catch (const std::exception &error) { std::printf("caught %s", error.what()); }
        std::signal(SIGSEGV, on_fault);
        std::memset((void *)8, 0, 99 * count);
        return 1;
    }"#;

const WITH_LIBUNWIND: &str =
    "-static -Wl,--no-eh-frame-hdr -Wl,--start-group -lstdc++ -lunwind -llzma -Wl,--end-group";

fn throwing(flags: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("throws.cc", THROWS);
    scratch.run(&format!("g++ -w -O1 -fno-builtin throws.cc -o program {flags}"));
    scratch
}

#[test]
#[ignore = "needs g++, static glibc, libunwind-dev and LLVM's libunwind"]
fn every_unwinder_goes_as_far_as_before() {
    let llvm = tool("llvm-libunwind/usr/lib/llvm-19/lib/libunwind.a");
    // LLVM's finds nothing without an index, so a program that uses it has one.
    let with_llvm = format!(
        "-Wl,--eh-frame-hdr -Wl,--whole-archive '{}' -Wl,--no-whole-archive",
        llvm.display()
    );
    for flags in [
        "",
        "-static",
        "-static -Wl,--eh-frame-hdr",
        "-Wl,--no-as-needed -lunwind",
        WITH_LIBUNWIND,
        &with_llvm,
        &format!("-static {with_llvm}"),
    ] {
        let scratch = throwing(flags);
        let before = scratch.run("./program");
        assert!(before.starts_with("cleaned caught x "), "{flags}: {before}");
        scratch.patch_libc("program", Cpu::X86_64);
        assert_eq!(scratch.run("./program; strip program; ./program"), before.repeat(2), "{flags}");
        assert_verifies(&scratch.path("program"), Cpu::X86_64);
    }
}

#[test]
#[ignore = "needs g++, static glibc and libunwind-dev"]
fn an_index_of_the_kernels_alone_fails_verify_and_is_mended_by_patching_again() {
    let scratch = throwing(WITH_LIBUNWIND);
    scratch.patch_libc("program", Cpu::X86_64);
    let mut file = scratch.read("program");
    let elf = Elf::parse(&file).unwrap();
    let index = elf.program_headers.iter().find(|header| header.p_type == PT_GNU_EH_FRAME).unwrap();
    let frames = elf
        .section_headers
        .iter()
        .find(|section| &elf.shdr_strtab[section.sh_name] == ".rawbuf.eh_frame");
    let (range, distance) =
        (index.file_range(), frames.unwrap().sh_addr.wrapping_sub(index.p_vaddr + 4));
    // This is the index that format version 2 first came with: the added frames, and their one entry.
    let last = file[range.end - 8..range.end].to_vec();
    file[range.start + 4..][..16]
        .copy_from_slice(&[&(distance as u32).to_le_bytes()[..], &[1, 0, 0, 0], &last].concat());
    scratch.write("program", file);
    assert_eq!(scratch.run("ulimit -c 0; ./program 2> log || echo aborted"), "aborted\n");
    let failures = verifier().verify(scratch.path("program")).unwrap().failures;
    assert_mentions(&failures[0].reason, &["unwind index"]);

    scratch.patch("program", Cpu::X86_64);
    assert!(scratch.run("./program").starts_with("cleaned caught x "));
    Patcher::new().restore(scratch.path("program")).unwrap();
}

#[test]
fn a_callers_rbx_is_found_while_the_cpu_is_detected() {
    let scratch = Scratch::default();
    scratch.write("donor.c", "void *donated(void *dst) { return dst; }");
    scratch.run("cc -O2 -c donor.c");
    for (stubs, file) in [
        ("HEADER", "program"),
        ("DONATED", "program"),
        ("DEFINED", "unwinds.o"),
        ("LIBC", "unwinds.o"),
        ("LIBC", "program"),
    ] {
        let link = "cc unwinds.o -Wl,-z,now -o program";
        scratch.run(&format!("cc -O2 -fno-builtin -D{stubs} -c unwinds.c"));
        if file == "program" {
            scratch.run(link);
        }
        let mut patcher = Patcher::new();
        if stubs == "DONATED" {
            patcher.with_for(Cpu::X86_64V2, scratch.path("donor.o"));
        }
        patcher.libc(stubs == "LIBC").patch(scratch.path(file)).unwrap();
        if file != "program" {
            scratch.run(link);
        }
        assert_finds_rbx(&scratch.run("./program"), stubs);
    }
}

#[test]
fn the_same_holds_in_the_rust_librarys_bodies() {
    let scratch = Scratch::default();
    scratch.package(
        "unwound",
        &format!(
            "[lib]\npath = 'lib.rs'\ncrate-type = ['staticlib']\n{}",
            super::RAWBUF_WITH_STUBS
        ),
    );
    scratch.write(
        "lib.rs",
        "#[unsafe(no_mangle)] unsafe extern \"C\" fn rust_fill(dst: *mut u8, byte: u8, len: usize) { unsafe { rawbuf::mem::fill(dst, byte, len) } }",
    );
    succeed(scratch.cargo(&packages_folder()).args(["build", "--release"]));
    scratch.run(&format!(
        "cc -O2 -DDEFINED -Drawbuf_fill=rust_fill unwinds.c '{}' -Wl,--gc-sections,-z,now -o program",
        packages_folder().join("release/libunwound.a").display()
    ));
    scratch.patch("program", Cpu::X86_64);
    assert_finds_rbx(&scratch.run("./program"), "Rust");
}

#[track_caller]
fn assert_finds_rbx(printed: &str, stubs: &str) {
    let counts: Vec<u32> = printed.split_whitespace().map(|count| count.parse().unwrap()).collect();
    assert!(matches!(counts[..], [(1..), (20..), 0]), "{stubs}: {printed}");
}
