//! Records written straight from docs/site-record.md, against the patcher and the header.

use rawbuf_patcher::{Cpu, State};
use rawbuf_tests::{Scratch, assert_mentions, verifier};

pub fn record(version: u32, size: u32, room: u32, role: u32) -> Vec<u8> {
    let words = [0xf5_6272 | version << 24, size | room << 16, role];
    let sum = words
        .iter()
        .zip([0x2c1b_3c6d, 0x297a_2d39, 0x1b87_3593])
        .fold(0_u32, |sum, (word, factor)| sum.wrapping_add(word.wrapping_mul(factor)));
    [words[0], words[1], role | sum & 0xffff_0000]
        .iter()
        .flat_map(|word| [[0x0f, 0x1f, 0x84, 0x00], word.to_le_bytes()])
        .flatten()
        .collect()
}

const COPY_SITE: u32 = 0x101;

fn object_with(section: &str, filler: u32, record: &[u8]) -> Scratch {
    let scratch = Scratch::default();
    scratch.write("record.bin", record);
    scratch.write(
        "site.s",
        format!(".section {section}\n.fill {filler}, 1, 0x90\n.incbin \"record.bin\"\n"),
    );
    scratch.run("cc -c site.s");
    scratch
}

fn contains(haystack: &[u8], needle: &[u8]) -> bool {
    haystack.windows(needle.len()).any(|window| window == needle)
}

#[test]
fn the_header_and_the_patcher_write_the_specified_record() {
    let scratch = Scratch::default();
    scratch.run("cc -O2 -c stage.c");
    assert!(contains(&scratch.read("stage.o"), &record(2, 192, 85, COPY_SITE)));
    assert!(contains(&scratch.read("stage.o"), &record(1, 0, 224, COPY_SITE)));
    scratch.patch("stage.o", Cpu::X86_64V3);
    assert!(contains(&scratch.read("stage.o"), &record(2, 192, 85, COPY_SITE | 3 << 12)));
}

#[test]
fn a_newer_record_is_refused_with_both_versions() {
    let scratch = object_with(".text", 75, &record(3, 192, 75, COPY_SITE));
    assert_mentions(&scratch.refusal("site.o"), &["version 3", "reads 1 to 2"]);
    for (role, unknown) in [(0x163, "operation 99"), (0xf01, "class 15"), (0xe101, "level 14")] {
        assert_mentions(
            &object_with(".text", 75, &record(1, 192, 75, role)).refusal("site.o"),
            &[unknown],
        );
    }
}

#[test]
fn a_room_that_is_too_small_is_refused_with_both_sizes() {
    for room in [0, 40] {
        let scratch = object_with(".text", room, &record(1, 192, room, COPY_SITE));
        assert_mentions(&scratch.refusal("site.o"), &["needs 7", &format!("has {room}")]);
    }
    assert_mentions(
        &object_with(".text", 10, &record(1, 192, 75, COPY_SITE)).refusal("site.o"),
        &["overlaps"],
    );
}

#[test]
fn the_magic_elsewhere_is_left_alone() {
    let mut bad_sum = record(1, 192, 75, COPY_SITE);
    bad_sum[23] ^= 1;
    for scratch in [
        object_with(".rodata", 75, &record(1, 192, 75, COPY_SITE)),
        object_with(".text", 75, &bad_sum),
    ] {
        assert_mentions(&scratch.refusal("site.o"), &["no stubs"]);
    }
}

#[test]
fn verify_fails_what_is_unpatched_altered_or_too_new() {
    let scratch = object_with(".text", 75, &record(1, 192, 75, COPY_SITE));
    let failure = |cpu| {
        verifier()
            .cpu(cpu)
            .verify(scratch.path("site.o"))
            .unwrap()
            .failures
            .pop()
            .map(|note| note.reason)
    };
    assert_mentions(&failure(Cpu::X86_64V3).unwrap(), &["192", "not patched"]);

    assert_eq!(scratch.patch("site.o", Cpu::X86_64).stubs[0].state, State::Declines);
    assert_eq!(failure(Cpu::X86_64), None);

    let offset = scratch.patch("site.o", Cpu::X86_64V3).stubs[0].offset.unwrap() as usize;
    assert_mentions(&failure(Cpu::X86_64V2).unwrap(), &["x86-64-v3", "above"]);

    let mut altered = scratch.read("site.o");
    altered[offset + 8] ^= 1;
    scratch.write("site.o", altered);
    assert!(failure(Cpu::X86_64V3).is_some());
}
