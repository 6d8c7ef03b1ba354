//! The segment that the libc edit adds: what the file keeps, what `verify` notices, and `restore`.

use goblin::elf::Elf;
use goblin::elf::program_header::PT_LOAD;
use rawbuf_patcher::{Cpu, Patcher};
use rawbuf_tests::{Scratch, assert_mentions, assert_verifies, tool, verifier};

/// Prints its own notes, and what it finds at the offset in its argument and at its end.
const SELF_AWARE: &str = r#"
    #define _GNU_SOURCE
    #include <link.h>
    #include <stdio.h>
    #include <stdlib.h>
    #include <string.h>
    __asm__(".section .note.payload, \"a\", @note; .balign 4; .long 4, 8, 1; .asciz \"SEA\"; .asciz \"payload\"; .previous");
    volatile size_t five = 5;
    static int notes(struct dl_phdr_info *info, size_t size, void *data) {
        for (const ElfW(Phdr) *header = info->dlpi_phdr; header < info->dlpi_phdr + info->dlpi_phnum; header++)
            for (size_t at = 0, mask = 3; header->p_type == PT_NOTE && at < header->p_memsz;) {
                const ElfW(Nhdr) *note = (void *)(info->dlpi_addr + header->p_vaddr + at);
                /* mold puts notes of both alignments in one segment, with zeros between them. */
                if (!note->n_namesz) { at += 4; continue; }
                size_t end = ((sizeof *note + note->n_namesz + mask) & ~mask) + note->n_descsz;
                for (size_t byte = 0; byte < end; byte++) printf("%02x", ((unsigned char *)note)[byte]);
                printf(","), at += (end + mask) & ~mask;
            }
        return 1;
    }
    int main(int count, char **arguments) {
        char read[8] = "", copy[8] = "";
        FILE *self = fopen(arguments[0], "rb");
        dl_iterate_phdr(notes, 0);
        for (int i = 1; i < count; i++) {
            fseek(self, atol(arguments[i]), arguments[i][0] == '-' ? SEEK_END : SEEK_SET);
            if (fread(read, 1, 5, self) == 5) printf(" %s", (char *)memcpy(copy, read, five));
        }
    }"#;

fn self_aware(link: &str) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("self.c", SELF_AWARE);
    scratch.run(&format!("{link} -O1 -fno-builtin self.c -o program; cp program original"));
    scratch
}

fn keeps_notes_and_appended_data(link: &str) {
    let scratch = self_aware(link);
    let run = format!("./program {} -5", scratch.read("program").len());
    let before =
        scratch.run(&format!("printf first-----final >> program; cp program original; {run}"));
    assert!(before.contains("7061796c6f6164") && before.ends_with(" first final"), "{before}");
    scratch.patch_libc("program", Cpu::X86_64);
    assert_eq!(scratch.run(&run), before, "{link}");
    Patcher::new().restore(scratch.path("program")).unwrap();
    assert!(scratch.read("program") == scratch.read("original"), "{link}");
}

#[test]
fn a_program_still_finds_its_notes_and_appended_data() {
    for flags in ["", "-no-pie", "-s -Wl,-z,noseparate-code", "-Wl,-z,max-page-size=65536"] {
        keeps_notes_and_appended_data(&format!("cc {flags}"));
    }
}

const LINKS: [&str; 11] = [
    "cc",
    "cc -no-pie",
    "cc -static",
    "cc -static-pie",
    "cc -fuse-ld=gold -static",
    "clang-19 -fuse-ld=lld",
    "clang-19 -fuse-ld=lld -static",
    "clang-19 -fuse-ld=mold -no-pie",
    "musl-gcc",
    "musl-gcc -static",
    "musl-gcc -static -Wl,-z,noseparate-code,--build-id=none",
];

#[test]
#[ignore = "needs static glibc, musl-gcc, clang-19, other linkers, llvm-objcopy-19 and patchelf"]
fn the_result_survives_other_tools() {
    let mut tried = std::collections::BTreeMap::new();
    for link in LINKS {
        keeps_notes_and_appended_data(link);
        let scratch = self_aware(&format!("{link} -g"));
        scratch.run("objcopy --only-keep-debug program debug");
        let mut tools = vec![
            "strip",
            "llvm-strip-19",
            "objcopy --strip-debug --add-gnu-debuglink=debug",
            "llvm-objcopy-19 --strip-debug --add-gnu-debuglink=debug",
        ];
        if !link.contains("-static") {
            tools.extend([
                "patchelf --set-rpath /a/rather/long/path/to/libraries",
                "patchelf --add-needed $LIBC",
            ]);
        }
        let libc = if link.contains("musl") { "libc.so" } else { "libm.so.6" };
        let sorted = |text: &str| {
            let mut notes: Vec<_> = text.split(',').map(String::from).collect();
            notes.sort_unstable();
            notes
        };
        for tool in tools {
            let line = format!("LIBC={libc}; {tool} program && ./program");
            // A tool may refuse or break a file as its linker made it.
            let notes = scratch.run(&format!("cp original program; ({line}) 2> log || true"));
            if notes.is_empty() {
                continue;
            }
            *tried.entry(tool).or_insert(0) += 1;
            scratch.run("cp original program");
            scratch.patch_libc("program", Cpu::X86_64);
            // patchelf may reorder notes.
            assert_eq!(sorted(&scratch.run(&line)), sorted(&notes), "{link}; {tool}");
            assert_verifies(&scratch.path("program"), Cpu::X86_64);

            // Static glibc cannot be patched without its symbols.
            if tool.contains("strip") && link.contains("-static") && !link.contains("musl") {
                continue;
            }
            scratch.run(&format!("cp original program; {line}"));
            scratch.patch_libc("program", Cpu::X86_64);
            assert_eq!(sorted(&scratch.run("./program")), sorted(&notes), "{link}; first {tool}");
        }
    }
    // A tool that is missing would seem to refuse every file.
    assert!(tried.len() == 6 && tried.values().all(|links| *links >= LINKS.len() / 3), "{tried:?}");
}

#[test]
#[ignore = "needs elfutils, static glibc, musl-gcc, clang-19 and other linkers"]
fn elflint_finds_nothing_new() {
    let mold = format!("cc -fuse-ld=mold -B'{}'", tool("mold/bin").display());
    let others = [
        format!("{mold} -no-pie"),
        format!("{mold} -static"),
        "cc -shared -fPIC".into(),
        "cc -Wl,-q".into(),
    ];
    for link in LINKS.into_iter().chain(others.iter().map(String::as_str)) {
        let scratch = self_aware(link);
        // Sections and program headers may get other numbers.
        let lint = "eu-elflint --version > /dev/null; eu-elflint --gnu-ld program | sed 's/\\[ *[0-9]*\\]//g' | sort";
        let before = scratch.run(lint);
        scratch.patch_libc("program", Cpu::X86_64);
        assert_eq!(scratch.run(lint), before, "{link}");
    }
}

#[test]
fn a_symbol_follows_its_note() {
    let scratch = self_aware("cc");
    let places = "nm program | awk '$3 == \"__abi_tag\" { print $1 }'; objdump -h program | awk '$2 == \".note.ABI-tag\" { print $4 }'";
    let before = scratch.run(places);
    scratch.patch_libc("program", Cpu::X86_64);
    let after = scratch.run(places);
    assert!(after != before && after[..17] == after[17..], "{before}{after}");
}

#[test]
#[ignore = "needs zip and unzip"]
fn appended_data_is_refused_unless_it_is_padding() {
    let scratch = self_aware("cc");
    scratch.run("zip -q data.zip self.c; cat original data.zip > zipped; zip -qA zipped; truncate -s +999 program");
    let error = Patcher::new().libc(true).patch(scratch.path("zipped")).unwrap_err();
    assert_mentions(&error.to_string(), &["appended data", "--allow-appended-data"]);
    scratch.run("unzip -tq zipped");
    assert!(Patcher::new().libc(true).patch(scratch.path("program")).unwrap().changed);
}

#[test]
#[ignore = "slow, and needs Node.js 20 or later, npm and its registry"]
fn a_single_executable_of_node_still_runs_before_release() {
    let scratch = Scratch::default();
    scratch.write("main.js", "console.log('x'.repeat(5))");
    scratch.write("sea.json", r#"{"main": "main.js", "output": "blob"}"#);
    scratch.run(
        "node --experimental-sea-config sea.json; cp -L $(command -v node) program
        npx --yes postject@1.0.0-alpha.6 program NODE_SEA_BLOB blob --sentinel-fuse NODE_SEA_FUSE_fce680ab2cc467b6e072b8b5df1996b2",
    );
    Patcher::new().libc(true).patch(scratch.path("program")).unwrap();
    assert_verifies(&scratch.path("program"), Cpu::X86_64);
    assert_eq!(scratch.run("./program"), "xxxxx\n");
}

#[test]
fn a_note_that_may_hold_a_distance_is_not_moved() {
    let scratch = Scratch::default();
    scratch.write(
        "note.c",
        r#"#include <string.h>
        __attribute__((visibility("hidden"))) char found[99];
        __asm__(".section .note.own, \"a\", @note; .balign 4; .long 4, 4, 1; .asciz \"Own\"; .long found - .; .previous");
        int main(int count, char **arguments) { return !memcpy(found, *arguments, count); }"#,
    );
    let place = "objdump -h program | grep note.own";
    let before = scratch.run(&format!("cc -O1 -fno-builtin -fPIE -pie note.c -o program; {place}"));
    scratch.patch_libc("program", Cpu::X86_64);
    assert_eq!(scratch.run(place), before);

    // Here the note shares its segment with the first thing after the program headers.
    scratch.run(
        "cc -O1 -fno-builtin -fPIC -shared -Wl,--build-id -fcf-protection=none note.c -o library",
    );
    let error = Patcher::new().libc(true).patch(scratch.path("library")).unwrap_err();
    assert_mentions(&error.to_string(), &["program headers cannot grow", ".note.own"]);
}

#[test]
fn a_note_that_the_program_points_at_is_not_moved_away() {
    let scratch = Scratch::default();
    scratch.write(
        "note.c",
        r#"#include <stdio.h>
        #include <string.h>
        __attribute__((section(".note.version"), aligned(4))) const struct { int sizes[3]; char owner[4], text[8]; } note = {{4, 8, 1}, "FDO", "1.2.3"};
        const char *volatile pointer = note.text;
        int show(void) { char text[8]; return fputs(memcpy(text, TEXT, sizeof text), stdout) < 0; }"#,
    );
    scratch.write("main.c", "int show(void); int main(void) { return show(); }");
    for (link, file) in [
        ("-DTEXT=note.text -fPIC -shared note.c -o library; cc main.c ./library", "library"),
        ("-DTEXT=pointer note.c main.c -Wl,-z,pack-relative-relocs", "program"),
        ("-DTEXT=pointer note.c main.c -fno-pie -no-pie", "program"),
    ] {
        scratch.run(&format!("cc -w -O1 -fno-builtin {link} -o program"));
        // To refuse the file is right too, if it says why.
        if let Err(error) = Patcher::new().libc(true).patch(scratch.path(file)) {
            assert_mentions(&error.to_string(), &["use the address of .note"]);
        }
        assert_eq!(scratch.run("./program"), "1.2.3", "{link}");
    }
}

#[test]
fn restore_says_why_it_cannot() {
    let scratch = self_aware("cc");
    scratch.patch_libc("program", Cpu::X86_64);
    scratch.run("cp program longer; echo more >> longer; strip program -o stripped; objcopy -R .rawbuf.undo program bare");
    for (name, reason) in [
        ("original", "no undo record"),
        ("longer", "has changed"),
        ("stripped", "strip"),
        ("bare", "was removed"),
    ] {
        let before = scratch.read(name);
        assert_mentions(
            &Patcher::new().restore(scratch.path(name)).unwrap_err().to_string(),
            &[name, reason],
        );
        assert!(scratch.read(name) == before);
    }
}

#[test]
fn restore_gives_back_the_programs_own_stubs_too() {
    let scratch = Scratch::default();
    scratch.run("cc -O1 -fno-builtin stage.c -o program; cp program original");
    scratch.patch_libc("program", Cpu::X86_64V3);
    scratch.patch("program", Cpu::X86_64V2);
    Patcher::new().restore(scratch.path("program")).unwrap();
    assert!(scratch.read("program") == scratch.read("original"));
}

#[test]
fn verify_notices_damage_to_any_part_of_the_edit() {
    let scratch = Scratch::default();
    scratch.run("cc -O1 -fno-builtin faults.c -o program");
    let original = scratch.read("program");
    scratch.patch_libc("program", Cpu::X86_64);
    let (file, report) =
        (scratch.read("program"), verifier().verify(scratch.path("program")).unwrap());
    assert_mentions(&format!("{:?}", report.passed), &["every route reaches its kernel"]);

    let elf = Elf::parse(&file).unwrap();
    let index = elf.program_headers.iter().rposition(|header| header.p_type == PT_LOAD).unwrap();
    let header = elf.header.e_phoff as usize + 56 * index;
    let changed_in = |prefix: &str| -> Vec<usize> {
        let sections = elf
            .section_headers
            .iter()
            .filter(|section| elf.shdr_strtab[section.sh_name].starts_with(prefix));
        sections
            .flat_map(|section| section.file_range().unwrap())
            .filter(|at| original.get(*at) != Some(&file[*at]))
            .collect()
    };
    let (room, room_len) = (report.stubs[0].offset.unwrap() as usize, report.stubs[0].room);
    let entry = elf.program_headers[index].p_offset as usize;
    // The bytes of a PLT entry after its new jump never run.
    let jumps = changed_in(".plt")
        .into_iter()
        .filter(|at| file[at - 4..=*at].contains(&0xe9) && file[*at] != 0xcc);
    // A loader ignores the symbol of a relative relocation, in bytes 12 to 15.
    let table = elf.dynamic.as_ref().unwrap().info.rela;
    let slots = changed_in(".rela.dyn").into_iter().filter(|at| (at - table) % 24 / 4 != 3);
    let parts: [(&str, Vec<usize>); 6] = [
        (
            "the segment's type, flags, offset or address",
            [0, 4, 9, 17].map(|field| header + field).into(),
        ),
        ("the entry", (entry..room).collect()),
        ("a jump", jumps.collect()),
        ("a slot", slots.collect()),
        ("a record", (room + room_len..room + room_len + 24).collect()),
        ("the table of routes", changed_in(".rawbuf.routes")),
    ];
    for (part, offsets) in parts {
        assert!(!offsets.is_empty(), "{part}");
        for at in offsets {
            let mut damaged = file.clone();
            damaged[at] ^= 0x41;
            let is_accepted =
                verifier().verify_bytes(&damaged).is_ok_and(|report| report.failures.is_empty());
            assert!(!is_accepted, "{part}, at {at:#x}");
        }
    }
}
