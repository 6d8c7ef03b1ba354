//! File maps, locked and guarded pages, and memory shared with another process.

#![cfg(all(feature = "mmap", unix))]

use std::fs::{self, File};
use std::os::unix::process::ExitStatusExt;
use std::process::{Command, Stdio};
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::fence;
use std::time::{Duration, Instant};

use rawbuf::{ErrorKind, Pages, ReadOnlyBuffer, SafeRawBuffer, SharedBuffer};
use tempfile::NamedTempFile;

const ROLE: &str = "RAWBUF_TEST_CHILD";

fn file_with(bytes: &[u8]) -> NamedTempFile {
    let file = NamedTempFile::new().unwrap();
    fs::write(file.path(), bytes).unwrap();
    file
}

/// Runs one test of this file again in a child process, where `ROLE` is set.
fn child(test: &str, role: impl AsRef<std::ffi::OsStr>) -> Command {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", test]).env(ROLE, role).stdout(Stdio::null());
    command
}

#[test]
fn a_file_is_mapped_at_any_offset_and_written_through() {
    let file = file_with(b"0123456789");
    // SAFETY: only this test uses the file, through one buffer at a time.
    unsafe {
        let mut buffer = SafeRawBuffer::map_file(file.as_file(), 3..7).unwrap();
        buffer.write(1, *b"xy").unwrap();
        buffer.flush().unwrap();
        assert_eq!(buffer.resize(9).unwrap_err().kind(), ErrorKind::NotResizable);
        drop(buffer);
        assert_eq!(fs::read(file.path()).unwrap(), b"0123xy6789");

        let read_only = File::open(file.path()).unwrap();
        assert_eq!(ReadOnlyBuffer::map_file(&read_only, 4..).unwrap(), b"xy6789");
        assert_eq!(ReadOnlyBuffer::map_file(&read_only, 10..).unwrap(), []);
        let refused = SafeRawBuffer::map_file(&read_only, ..).unwrap_err();
        assert!(
            refused.kind() == ErrorKind::Io && refused.to_string().contains("writing"),
            "{refused}"
        );
        let too_long = ReadOnlyBuffer::map_file(&read_only, 4..11).unwrap_err();
        assert_eq!(too_long.to_string(), "cannot map 7 bytes at offset 4: the file holds 10");
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs strace"]
fn a_part_of_a_map_is_flushed_too() {
    if std::env::var_os(ROLE).is_some() {
        let file = file_with(&[0; 1 << 17]);
        // SAFETY: only this test uses the file.
        let mut map = unsafe { SafeRawBuffer::map_file(file.as_file(), ..) }.unwrap();
        let mut part = map.slice_mut(1 << 16..).unwrap();
        return part.split_at_mut(777).unwrap().0.flush().unwrap();
    }
    let mut traced = Command::new("strace");
    traced.args(["-f", "-e", "trace=msync"]).arg(std::env::current_exe().unwrap());
    traced.args(["--ignored", "--exact", "a_part_of_a_map_is_flushed_too"]).env(ROLE, "traced");
    let calls = String::from_utf8(traced.output().unwrap().stderr).unwrap();
    assert!(calls.contains(", 777, MS_SYNC) = 0"), "{calls}");
}

#[test]
fn an_empty_file_is_an_empty_buffer() {
    // SAFETY: only this test uses the file.
    let mut buffer = unsafe { SafeRawBuffer::map_file(file_with(b"").as_file(), ..) }.unwrap();
    assert!(buffer.is_empty() && buffer.flush().is_ok() && buffer.write(0, 1_u8).is_err());
}

#[test]
fn every_kind_of_page_resizes_and_refuses_too_much() {
    for pages in [Pages::Normal, Pages::Huge, Pages::Locked, Pages::GuardedStart, Pages::GuardedEnd]
    {
        let mut buffer = SafeRawBuffer::map_anonymous(0, pages).unwrap();
        buffer.resize(2).unwrap();
        buffer.fill(.., 9).unwrap();
        buffer.resize(5000).unwrap();
        for len in [usize::MAX, isize::MAX as usize / 2] {
            assert_eq!(buffer.resize(len).unwrap_err().kind(), ErrorKind::AllocationFailed);
        }
        assert_eq!((buffer.len(), buffer.read::<[u8; 3]>(0)), (5000, Ok([9, 9, 0])), "{pages:?}");
    }
}

#[test]
#[cfg(target_os = "linux")]
fn locked_pages_are_locked() {
    let buffer = SafeRawBuffer::map_anonymous(8192, Pages::Locked).unwrap();
    let maps = fs::read_to_string("/proc/self/smaps").unwrap();
    let holds_buffer = |line: &&str| {
        let range = line.split(' ').next().and_then(|range| range.split_once('-'));
        let address = |text| usize::from_str_radix(text, 16).unwrap_or(0);
        range.is_some_and(|(start, end)| {
            (address(start)..address(end)).contains(&buffer.as_ptr().addr())
        })
    };
    let flags = maps
        .lines()
        .skip_while(|line| !holds_buffer(line))
        .find(|line| line.starts_with("VmFlags"));
    assert!(flags.unwrap().contains(" lo"), "{flags:?}");
}

#[test]
fn one_byte_past_a_guard_kills_the_process() {
    if let Ok(role) = std::env::var(ROLE) {
        let offset: isize = role.parse().unwrap();
        let pages = if offset > 0 { Pages::GuardedEnd } else { Pages::GuardedStart };
        let mut buffer = SafeRawBuffer::map_anonymous(1, pages).unwrap();
        buffer.resize(100).unwrap();
        // SAFETY: the byte is the buffer's, or lies in a guard page and ends this child process.
        unsafe { buffer.as_ptr().wrapping_offset(offset).read_volatile() };
        return;
    }
    for (offset, dies) in [("-1", true), ("0", false), ("99", false), ("100", true)] {
        let status = child("one_byte_past_a_guard_kills_the_process", offset).status().unwrap();
        assert_eq!((status.signal().is_some(), status.success()), (dies, !dies), "{offset}");
    }
}

#[test]
fn a_u16_that_another_process_flips_is_never_torn() {
    const VALUE: usize = 62;
    const STOP: usize = 64;
    let map = |path: &std::ffi::OsStr| {
        // SAFETY: both processes use the file only through this type, with the same sizes.
        unsafe {
            SharedBuffer::map_file(&File::options().read(true).write(true).open(path).unwrap(), ..)
        }
        .unwrap()
    };
    let deadline = Instant::now() + Duration::from_secs(60);
    if let Some(path) = std::env::var_os(ROLE) {
        let shared = map(&path);
        while shared.load::<u8>(STOP, Acquire) == Ok(0) && Instant::now() < deadline {
            shared.store(VALUE, !shared.load::<u16>(VALUE, Relaxed).unwrap(), Relaxed).unwrap();
        }
        return;
    }
    let file = file_with(&[0; 128]);
    let shared = map(file.path().as_os_str());
    let mut flipper =
        child("a_u16_that_another_process_flips_is_never_torn", file.path()).spawn().unwrap();
    let (mut last, mut changes) = (0, 0);
    while changes < 200 && Instant::now() < deadline && (last == 0 || last == u16::MAX) {
        let value = shared.load::<u16>(VALUE, Relaxed).unwrap();
        (last, changes) = (value, changes + usize::from(value != last));
    }
    shared.store(STOP, 1_u8, Release).unwrap();
    assert!(flipper.wait().unwrap().success());
    assert!(changes == 200 && (last == 0 || last == u16::MAX), "{last:#x} after {changes} changes");

    assert_eq!(shared.load::<u16>(63, Relaxed).unwrap_err().kind(), ErrorKind::Misaligned);
    assert_eq!(shared.compare_exchange(0, 0_u64, 5, Relaxed, Relaxed), Ok(Ok(0)));
    assert_eq!(shared.compare_exchange(0, 0_u64, 6, Relaxed, Relaxed), Ok(Err(5)));
}

#[test]
#[cfg(target_pointer_width = "64")]
#[ignore = "needs 5 GiB of address space that the system will commit"]
fn buffers_over_4_gib_work() {
    const GIB: usize = 1 << 30;
    for buffer in
        [SafeRawBuffer::zeroed(5 * GIB), SafeRawBuffer::map_anonymous(5 * GIB, Pages::Normal)]
    {
        let mut buffer = buffer.unwrap();
        buffer.scatter(8, GIB, &[1_u64, 2, 3, 4, 5]).unwrap();
        assert_eq!((buffer.read::<u64>(8), buffer.read::<u64>(4 * GIB + 8)), (Ok(1), Ok(5)));
        // A length whose low 32 bits are short must not pass for a short one.
        buffer.fill(..4 * GIB + 9, 7).unwrap();
        assert_eq!(buffer.read::<[u8; 2]>(4 * GIB + 8), Ok([7, 0]));
        buffer.copy_within(..4 * GIB + 9, 1).unwrap();
        assert_eq!(buffer.read::<[u8; 3]>(4 * GIB + 8), Ok([7, 7, 0]));
        assert!(buffer.write(5 * GIB - 7, 0_u64).is_err());
    }
}

#[test]
fn a_device_is_mapped_with_an_explicit_range() {
    let zeros = File::options().read(true).write(true).open("/dev/zero").unwrap();
    // SAFETY: this device has any number of bytes, and each map of it is new memory.
    let [part, whole] =
        unsafe { [SharedBuffer::map_file(&zeros, 0..5000), SharedBuffer::map_file(&zeros, ..)] };
    assert!(whole.unwrap_err().to_string().contains("give the range's end"));
    // macOS does not map it.
    assert!(cfg!(target_os = "macos") || part.unwrap().read(4996) == Ok(0_u32));
}

#[test]
fn a_shared_copy_of_any_length_stays_between_its_guards() {
    let source = Vec::from_iter((0..1400_u32).map(|index| (index % 251) as u8 + 1));
    for (len, pages) in
        (0..1300).flat_map(|len| [(len, Pages::GuardedStart), (len, Pages::GuardedEnd)])
    {
        let [mut memory, mut own] =
            [(); 2].map(|()| SafeRawBuffer::map_anonymous(len, pages).unwrap());
        // SAFETY: `memory` is not used while the shared buffer is.
        let shared = unsafe { SharedBuffer::from_raw_parts(memory.as_mut_ptr(), len) }.unwrap();
        let (skipped, expected) = (len % 67 % (len + 1), &source[len % 64..][..len]);
        own.write_slice(0, expected).unwrap();
        shared.write_slice(skipped, &own.as_bytes()[skipped..]).unwrap();
        own.fill(.., 255).unwrap();
        shared.read_slice(0, own.as_bytes_mut()).unwrap();
        let expected = [&vec![0; skipped], &expected[skipped..]].concat();
        assert!(memory == expected && own == expected, "{len}");
    }
}

#[test]
fn a_record_that_another_process_publishes_is_read_whole_from_a_read_only_map() {
    const ROUNDS: u64 = 300;
    let deadline = Instant::now() + Duration::from_secs(60);
    if let Some(path) = std::env::var_os(ROLE) {
        // SAFETY: both processes use the first word as one integer, and the rest by bytes.
        let shared = unsafe {
            SharedBuffer::map_file(&File::options().read(true).write(true).open(path).unwrap(), ..)
        }
        .unwrap();
        for round in (1_u64..).take_while(|_| Instant::now() < deadline) {
            shared.fetch_add(0, 1_u32, Relaxed).unwrap();
            fence(Release);
            shared.write(5, [round; 100]).unwrap();
            shared.fetch_add(0, 1_u32, Release).unwrap();
            (0..round % 50).for_each(|_| std::hint::spin_loop());
        }
        return;
    }
    let file = file_with(&[0; 805]);
    // SAFETY: as in the child.
    let shared = unsafe { SharedBuffer::map_file(&File::open(file.path()).unwrap(), ..) }.unwrap();
    let mut writer = child(
        "a_record_that_another_process_publishes_is_read_whole_from_a_read_only_map",
        file.path(),
    )
    .spawn()
    .unwrap();
    let mut seen = vec![[0_u64; 100]];
    while seen.len() as u64 <= ROUNDS && Instant::now() < deadline {
        let (before, record) = (shared.load::<u32>(0, Acquire).unwrap(), shared.read(5).unwrap());
        fence(Acquire);
        if before % 2 == 0 && shared.load(0, Relaxed) == Ok(before) && Some(&record) != seen.last()
        {
            seen.push(record);
        }
    }
    writer.kill().and_then(|()| writer.wait()).unwrap();
    assert!(seen.len() as u64 > ROUNDS && seen.iter().all(|record| *record == [record[0]; 100]));
    for refused in [
        shared.write(5, 1_u8),
        shared.store(0, 1_u32, Relaxed),
        shared.swap(0, 1_u32, Relaxed).map(drop),
    ] {
        assert_eq!(
            refused.unwrap_err().to_string(),
            "cannot write: the file is open only for reading"
        );
    }
}
