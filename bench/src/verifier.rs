//! The speed of `verify` and of `inspect --copies`.

use std::fs;
use std::process::{Command, Stdio};
use std::time::Instant;

use rawbuf_patcher::{Cpu, Inspector, Patcher, Verifier};

use crate::measure::compare;
use crate::shell::{run, workshop};
use crate::{Result, table};

const SITES: usize = 10_000;

pub fn report() -> Result {
    let folder = workshop("verifier")?;
    let function = |index: usize| match index % 4 {
        0 => format!("void f{index}(char *a, char *b, size_t n) {{ RAWBUF_COPY(a, b, n); }}\n"),
        1 => format!("void f{index}(char *a, size_t n) {{ RAWBUF_FILL(a, 1, n); }}\n"),
        _ => format!(
            "void f{index}(char *a, char *b) {{ RAWBUF_COPY_FIXED(a, b, {}); }}\n",
            129 + index / 4 % 384
        ),
    };
    let bodies = "void *bodies[] = {rawbuf_move, rawbuf_stream_copy, rawbuf_stream_fill};";
    fs::write(
        folder.join("sites.c"),
        [rawbuf_patcher::HEADER, bodies, &(0..SITES).map(function).collect::<String>()].concat(),
    )?;
    run(&folder, "cc -O1 -shared -fPIC sites.c -o sites.so")?;
    Patcher::new().cpu(Cpu::X86_64V3).patch(folder.join("sites.so"))?;
    let verifying = compare(1, 1, |_| {
        let report = Verifier::new().verify(folder.join("sites.so")).expect("a report");
        assert!(report.failures.is_empty() && report.stubs.len() == SITES + 5);
    });

    let driver = run(&folder, r#"ls "$(rustc --print sysroot)"/lib/librustc_driver-*"#)?;
    let driver = driver.trim();
    let start = Instant::now();
    let calls = Inspector::new().copies(true).inspect(driver)?.copies.len();
    let ours = start.elapsed();
    Command::new("objdump").args(["-d", driver]).stdout(Stdio::null()).status()?;
    let theirs = start.elapsed() - ours;
    table::print(
        "The verifier and the inspector",
        &["Check", "ms", "Compared"],
        &[
            vec![
                format!("verify {SITES} sites and all five bodies"),
                format!("{:.0}", verifying[0].nanoseconds / 1e6),
                "-".into(),
            ],
            vec![
                format!(
                    "--copies on librustc_driver, {} MB, {calls} calls",
                    fs::metadata(driver)?.len() / 1_000_000
                ),
                ours.as_millis().to_string(),
                format!("{:.0}x objdump -d", theirs.div_duration_f64(ours)),
            ],
        ],
    );
    Ok(())
}
