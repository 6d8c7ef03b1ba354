//! The libc edit: a sized thunk, the scans, and whole programs.

mod published;
mod scans;

use std::fs;
use std::process::Command;

use libloading::Library;
use rawbuf_patcher::Patcher;

use crate::measure::compare;
use crate::shell::{run, workshop};
use crate::stage::race;
use crate::{Result, table};

fn patcher() -> Patcher {
    Patcher::new().libc(true).clone()
}

fn thunk() -> Result {
    let folder = workshop("thunk")?;
    run(&folder, r#"cc -O2 -fPIC -fno-builtin -c "$PROGRAMS/thunk.c" -o plain.o"#)?;
    patcher().patch_to(folder.join("plain.o"), folder.join("patched.o"))?;
    run(&folder, "cc -shared plain.o -o plain.so; cc -shared patched.o -o patched.so")?;
    // SAFETY: the libraries were just built from thunk.c, whose loop is for 192 bytes.
    let row = unsafe {
        let libraries =
            [Library::new(folder.join("plain.so"))?, Library::new(folder.join("patched.so"))?];
        race(192, [*libraries[0].get(b"stage")?, *libraries[1].get(b"stage")?])?
    };
    table::print(
        "A call with a constant length, in cache",
        &["Copy of", "glibc, ns", "thunk"],
        &[row],
    );
    Ok(())
}

const BUILD_SQLITE: &str = r#"
    source=$(dirname "$("$CARGO" metadata --format-version 1 | grep -o '"manifest_path":"[^"]*libsqlite3-sys-[^"]*' | cut -d'"' -f4)")/sqlite3
    if [ ! -e sqlite3.o ]; then
        musl-gcc -O2 -DSQLITE_THREADSAFE=0 -DSQLITE_OMIT_LOAD_EXTENSION -DSQLITE_ENABLE_MEMSYS5 -DSQLITE_TEMP_STORE=3 -c "$source/sqlite3.c" -o partial.o
        mv partial.o sqlite3.o
    fi
    musl-gcc -O2 -I"$source" -c "$PROGRAMS/sqlite.c" -o main.o
    musl-gcc -static main.o sqlite3.o -o musl
    cc -static main.o sqlite3.o -o glibc
    echo 'void rawbuf_copy(), rawbuf_move(), rawbuf_fill(); void (*kernels[])() = {rawbuf_copy, rawbuf_move, rawbuf_fill};' | cc -xc -c - -o kernels.o"#;

fn sqlite() -> Result {
    let folder = workshop("sqlite")?;
    let manifest = "[package]\nname = 'source'\nedition = '2024'\n[lib]\npath = 'none.rs'\n[workspace]\n[dependencies]\nlibsqlite3-sys = '=0.41.0'\n";
    fs::write(folder.join("Cargo.toml"), manifest)?;
    run(&folder, BUILD_SQLITE)?;
    for libc in ["musl", "glibc"] {
        patcher().patch_to(folder.join(libc), folder.join(format!("{libc}-patched")))?;
    }
    let level = patcher().patch(folder.join("kernels.o"))?.stubs[0]
        .level
        .ok_or("the kernels are not patched")?;
    let renames = [("copy", "memcpy"), ("move", "memmove"), ("fill", "memset")]
        .map(|(stub, name)| format!("--redefine-sym rawbuf_{stub}.{level}={name}"));
    run(
        &folder,
        &format!(
            "objcopy {} kernels.o; musl-gcc -static main.o sqlite3.o kernels.o -o musl-overridden",
            renames.join(" ")
        ),
    )?;

    let programs = ["musl", "musl-patched", "musl-overridden", "glibc", "glibc-patched"];
    let expected = run(&folder, "./musl")?;
    let timings = compare(programs.len(), 1, |index| {
        let output = Command::new(folder.join(programs[index])).output().expect("it runs");
        assert!(
            output.status.success() && output.stdout == expected.as_bytes(),
            "{} gives another result",
            programs[index]
        );
    });
    let row = |(name, timing): (&&str, &crate::measure::Timing)| {
        vec![
            name.replace('-', ", "),
            format!("{:.0}", timing.nanoseconds / 1e6),
            format!("{:.2}x", timing.speed),
        ]
    };
    table::print(
        "SQLite, static: insert, index and sort 200,000 rows",
        &["Program", "ms", "speed"],
        &programs.iter().zip(&timings).map(row).collect::<Vec<_>>(),
    );
    Ok(())
}

pub fn report() -> Result {
    thunk()?;
    scans::report()?;
    sqlite()?;
    published::report()
}
