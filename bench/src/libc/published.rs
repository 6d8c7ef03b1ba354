//! Published musl programs, patched with the default settings, beside their glibc builds.

use std::fs;
use std::process::{Command, Stdio};

use rawbuf_patcher::Patcher;

use crate::measure::{compare, geometric_mean};
use crate::shell::{run, workshop};
use crate::{Result, table};

/// A name for the row, the program, and its arguments. `python` is Python's standard library.
const WORK: [(&str, &str, &str); 5] = [
    ("ruff format", "ruff", "format --isolated --no-cache --check python"),
    ("ruff check", "ruff", "check --isolated --no-cache --output-format concise python"),
    ("ripgrep", "ripgrep", "--sort path --line-number --word-regexp struct /usr/include"),
    ("ty", "ty", "check --output-format concise python/asyncio python/email"),
    ("typos", "typos", "--isolated --format brief python"),
];

pub fn report() -> Result {
    let folder = workshop("published")?;
    run(
        &folder,
        "rm -rf python; cp -r /usr/lib/python3.* python; : > .ignore; mkdir -p .git patched",
    )?;
    let (mut rows, mut speeds) = (Vec::new(), Vec::new());
    for (title, name, arguments) in WORK {
        for libc in ["musl", "glibc"] {
            run(
                &folder,
                &format!(
                    r#"bash "$PROGRAMS/../../tests/programs/published.sh" {libc} {libc} x86_64 {name}"#
                ),
            )?;
        }
        let mut programs = ["musl", "patched", "glibc"].map(|build| folder.join(build).join(name));
        Patcher::new().libc(true).patch_to(&programs[0], &programs[1])?;
        // How a file was written decides how the kernel caches it, so all three are copied alike.
        for program in &mut programs {
            let copy = program.with_extension("copy");
            fs::copy(&program, &copy)?;
            *program = copy;
        }
        let command = |index: usize| {
            let mut command = Command::new(&programs[index]);
            command.args(arguments.split(' ')).current_dir(&folder).stderr(Stdio::null());
            command
        };
        let lines = |index: usize| -> Result<Vec<String>> {
            let mut lines: Vec<_> = String::from_utf8_lossy(&command(index).output()?.stdout)
                .lines()
                .map(String::from)
                .collect();
            lines.sort();
            Ok(lines)
        };
        let expected = lines(0)?;
        if expected.len() < 100 || lines(1)? != expected {
            return Err(
                format!("{title} does no work, or gives another result when patched").into()
            );
        }
        let timings = compare(3, 1, |index| {
            _ = command(index).stdout(Stdio::null()).status().expect("it runs")
        });
        let [patched, glibc] = [1, 2].map(|index| timings[index].speed);
        rows.push(vec![
            title.into(),
            format!("{:.0}", timings[0].nanoseconds / 1e6),
            format!("{patched:.2}x"),
            format!("{glibc:.2}x"),
        ]);
        speeds.push([patched, glibc]);
    }
    let mean =
        |index: usize| format!("{:.2}x", geometric_mean(speeds.iter().map(|speed| speed[index])));
    rows.push(vec!["mean".into(), "-".into(), mean(0), mean(1)]);
    table::print("Published programs", &["Program", "musl, ms", "patched", "glibc build"], &rows);
    Ok(())
}
