//! The patcher's own speed: on a large image, on many stubs, and as a link hook.

use std::fs;
use std::path::Path;
use std::process::Command;

use rawbuf_patcher::{Cpu, Patcher};

use crate::measure::compare;
use crate::shell::{run, workshop};
use crate::{Result, table};

fn milliseconds(nanoseconds: f64) -> String {
    format!("{:.1}", nanoseconds / 1e6)
}

fn large_image(folder: &Path) -> Result<Vec<String>> {
    run(folder, r#"cp "$(rustc --print sysroot)"/lib/librustc_driver-*.so large.so"#)?;
    let timings = compare(2, 1, |index| match index {
        0 => {
            _ = run(folder, "cp large.so copy.new; sync copy.new; mv copy.new copy.so")
                .expect("a copy")
        }
        _ => {
            _ = Patcher::new()
                .libc(true)
                .patch_to(folder.join("large.so"), folder.join("patched.so"))
                .expect("a patch")
        }
    });
    let megabytes = fs::metadata(folder.join("large.so"))?.len() / 1_000_000;
    run(folder, "rm large.so copy.so patched.so")?;
    Ok(vec![
        format!("librustc_driver, {megabytes} MB, with --libc"),
        milliseconds(timings[1].nanoseconds),
        format!("{:.2}x cp and sync", 1.0 / timings[1].speed),
    ])
}

/// A worker's side of [`scaling`].
pub fn patch_input() -> Result {
    Ok(Patcher::new().cpu(Cpu::X86_64V3).dry_run(true).patch("input").map(drop)?)
}

/// Patches what `build` makes with `$N` set to `count`, and to ten times that. Each run is a new
/// process, since a reused heap would spare only the small one its page faults.
fn scaling(folder: &Path, what: &str, count: usize, build: &str) -> Result<Vec<String>> {
    let sizes = [count, 10 * count];
    for size in sizes {
        run(folder, &format!("N={size}; rm -f input; {build}; mkdir -p $N; mv input $N"))?;
    }
    let program = std::env::current_exe()?;
    let timings = compare(2, 1, |index| {
        let mut worker = Command::new(&program);
        worker.args(["patcher", "--worker"]).current_dir(folder.join(sizes[index].to_string()));
        assert!(worker.status().expect("a worker").success());
    });
    Ok(vec![
        format!("{} {what}", 10 * count),
        milliseconds(timings[1].nanoseconds),
        format!("{:.1}x a tenth as many", 1.0 / timings[1].speed),
    ])
}

fn hook(folder: &Path) -> Result<Vec<String>> {
    let manifest = "[package]\nname = 'small'\nedition = '2024'\n[[bin]]\nname = 'small'\npath = 'main.rs'\n[workspace]\n\
        [dependencies]\nrawbuf = { path = '../../rawbuf', default-features = false, features = ['stubs'] }\n\
        [build-dependencies]\nrawbuf-patcher.path = '../../patcher'\n";
    fs::write(folder.join("Cargo.toml"), manifest)?;
    fs::write(folder.join("main.rs"), "fn main() { assert!(rawbuf::patched_level().is_some()) }")?;
    fs::write(folder.join("build.rs"), "fn main() { rawbuf_patcher::Build::new().after_link() }")?;
    let hook = run(
        folder,
        r#""$CARGO" run --quiet --target-dir out; ls -dt "$PWD"/out/debug/build/small-*/out/rawbuf-link-hook | head -1"#,
    )?;
    let hook = hook.trim();
    let link = r#"rustc --edition 2024 main.rs -o small -L out/debug/deps --extern rawbuf=$(ls -t out/debug/deps/librawbuf-*.rlib | head -1)"#;
    let lines = [
        link.into(),
        format!(
            "{link} -Clink-arg=-lrawbuf_after_link_hook_did_not_run '-Clink-arg=-B{hook}/bin/'"
        ),
    ];
    let timings = compare(2, 1, |index| _ = run(folder, &lines[index]).expect("a link"));
    run(folder, &format!("{}; ./small", lines[1]))?;
    let added = milliseconds(timings[1].nanoseconds - timings[0].nanoseconds);
    Ok(vec![
        "the unoptimized hook, added to a small link".into(),
        added,
        format!("of {} ms", milliseconds(timings[1].nanoseconds)),
    ])
}

pub fn report() -> Result {
    let folder = workshop("patcher-speed")?;
    fs::write(folder.join("rawbuf.h"), rawbuf_patcher::HEADER)?;
    let sites = r#"printf '#include "rawbuf.h"\nvoid f(void *a, void *b) { RAWBUF_COPY_FIXED(a, b, 192); }' | cc -I. -xc -O2 -c - -o one.o
        objcopy -O binary -j .text one.o one.bin
        printf '.rept %s\n.incbin "one.bin"\n.endr\n' $N | cc -xassembler -c - -o input"#;
    let members = r#"cc -O2 -fno-builtin -Dmemcpy=rawbuf_copy -c "$PROGRAMS/thunk.c"; ar qcs input $(yes thunk.o | head -$N)"#;
    let rows = [
        large_image(&folder)?,
        scaling(&folder, "sites", 10_000, sites)?,
        scaling(&folder, "members that grow", 500, members)?,
        hook(&folder)?,
    ];
    table::print("The patcher", &["Work", "ms", "Compared"], &rows);
    Ok(())
}
