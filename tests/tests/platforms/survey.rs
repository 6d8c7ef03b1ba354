//! The objects, archives and programs that are installed, those of cross toolchains included.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rawbuf_patcher::{ErrorKind, Inspector, Patcher};
use rawbuf_tests::{elf, tool, verifier};

fn binaries_under(folder: &Path, found: &mut Vec<PathBuf>) {
    for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
        let (kind, mut start) = (entry.file_type().unwrap(), [0; 4]);
        if kind.is_dir() {
            binaries_under(&entry.path(), found);
        } else if kind.is_file()
            && fs::File::open(entry.path()).and_then(|mut file| file.read_exact(&mut start)).is_ok()
            && matches!(
                start,
                [0x7f, b'E', b'L', b'F']
                    | [b'!', b'<', ..]
                    | [b'M', b'Z', ..]
                    | [0x64, 0x86 | 0xaa, ..]
                    | [0xcf, 0xfa, ..]
            )
        {
            found.push(entry.path());
        }
    }
}

/// Reads the header itself, so that the patcher cannot excuse its own refusals.
fn is_for_another_machine(bytes: &[u8]) -> bool {
    let half =
        |at: usize| bytes.get(at..at + 2).map_or(0, |two| u16::from_le_bytes([two[0], two[1]]));
    let is_other_coff = |at: usize| ![0x8664, 0xaa64].contains(&half(at));
    match bytes {
        [0x7f, b'E', b'L', b'F', ..] => half(4) != 0x0102 || ![62, 183].contains(&half(18)),
        [b'M', b'Z', ..] => is_other_coff(usize::from(half(0x3c)) + 4),
        [b'!', b'<', ..] => goblin::archive::Archive::parse(bytes).is_ok_and(|archive| {
            let members = archive.members().into_iter();
            members.flat_map(|name| archive.extract(name, bytes)).any(is_for_another_machine)
        }),
        [0xcf, 0xfa, ..] | [0, 0, 0xff, 0xff, ..] => false,
        _ => is_other_coff(0),
    }
}

/// The refusals of docs/libc.md, each with a sign in the file that it applies.
fn is_refused_by_design(bytes: &[u8], reason: &str) -> bool {
    let has = |text: &str| bytes.windows(text.len()).any(|window| window == text.as_bytes());
    let is_static = goblin::elf::Elf::parse(bytes).is_ok_and(|elf| elf.libraries.is_empty());
    reason.contains("statically linked") && is_static
        || reason.contains("a Go program") && has(".gopclntab")
        || reason.contains("a sanitizer") && has("san_init")
}

/// `RAWBUF_SURVEY` lists other folders, as `PATH` does.
#[test]
#[ignore = "needs the cross toolchains"]
fn no_ordinary_file_is_refused() {
    let usual = [
        "/usr/bin",
        "/usr/aarch64-linux-gnu",
        "/usr/x86_64-w64-mingw32",
        "/usr/lib/gcc",
        "/usr/lib/x86_64-linux-gnu/wine",
    ];
    let folders: Vec<PathBuf> = match env::var_os("RAWBUF_SURVEY") {
        Some(list) => env::split_paths(&list).collect(),
        None => usual.map(PathBuf::from).into_iter().chain([tool("rust/lib/rustlib")]).collect(),
    };
    let mut files = Vec::new();
    folders.iter().for_each(|folder| binaries_under(folder, &mut files));
    let (mut read, mut refused) = (0, Vec::new());
    for file in &files {
        let patched = Patcher::new().dry_run(true).allow_no_stubs(true).patch(file);
        match Inspector::new()
            .copies(file.metadata().unwrap().len() < 20_000)
            .inspect(file)
            .and(patched)
        {
            Ok(_) => read += 1,
            Err(_) if is_for_another_machine(&fs::read(file).unwrap()) => {}
            Err(error) => refused.push(error.to_string()),
        }
    }
    println!("{read} of {} files read", files.len());
    assert!(
        refused.is_empty() && read > 1000 && read > files.len() * 9 / 10,
        "{read} of {}: {refused:#?}",
        files.len()
    );
}

/// Patches a copy of every program and library. `RAWBUF_SURVEY` lists other folders.
#[test]
#[ignore = "takes minutes"]
fn the_libc_edit_takes_nothing_from_any_file_before_release() {
    let folders = env::var_os("RAWBUF_SURVEY").unwrap_or("/usr:/opt".into());
    let mut files = Vec::new();
    env::split_paths(&folders).for_each(|folder| binaries_under(&folder, &mut files));
    let scratch = tempfile::tempdir().unwrap();
    let (copy, mut edited, mut faults) = (scratch.path().join("copy"), 0, Vec::new());
    for file in &files {
        let old = fs::read(file).unwrap();
        let is_linked = old.starts_with(b"\x7fELF") && matches!(old.get(16), Some(2 | 3));
        if !is_linked {
            continue;
        }
        let mut problems =
            match Patcher::new().libc(true).allow_appended_data(true).patch_bytes(&old) {
                Ok((new, _)) => {
                    edited += 1;
                    let mut problems = elf::losses(&old, &new);
                    problems.extend(
                        verifier()
                            .verify_bytes(&new)
                            .unwrap()
                            .failures
                            .into_iter()
                            .map(|note| note.reason),
                    );
                    fs::write(&copy, new).unwrap();
                    if Patcher::new().restore(&copy).is_err() || fs::read(&copy).unwrap() != old {
                        problems.push("it is not restored".into());
                    }
                    problems
                }
                Err(error) if error.kind() == ErrorKind::NoStubs => Vec::new(),
                Err(_) if is_for_another_machine(&old) => Vec::new(),
                Err(error) if is_refused_by_design(&old, error.reason()) => Vec::new(),
                Err(error) => vec![error.reason().into()],
            };
        faults.extend(problems.drain(..).map(|problem| format!("{}: {problem}", file.display())));
    }
    println!("{edited} files edited");
    assert!(faults.is_empty() && edited > 500, "{edited} edited: {faults:#?}");
}
