//! The objects, archives and programs that are installed, those of cross toolchains included.

use std::io::Read;
use std::path::{Path, PathBuf};
use std::{env, fs};

use rawbuf_patcher::{ErrorKind, Inspector, Patcher};
use rawbuf_tests::tool;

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
            Err(error)
                if error.kind() == ErrorKind::Unsupported
                    && error.reason().starts_with("it is ") => {}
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
