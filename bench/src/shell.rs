//! Running the tools that build a benchmark's programs.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::Result;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// A folder that lasts from run to run.
pub fn workshop(name: &str) -> Result<PathBuf> {
    let folder = repository().join("target").join(name);
    std::fs::create_dir_all(&folder)?;
    Ok(folder)
}

/// Runs a shell line in `folder`, and gives its output. `$PROGRAMS` is bench/programs.
pub fn run(folder: &Path, line: &str) -> Result<String> {
    let mut shell = Command::new("sh");
    shell
        .args(["-ec", line])
        .current_dir(folder)
        .env("PROGRAMS", repository().join("bench/programs"));
    let output = shell.env("CARGO", env!("CARGO")).stderr(Stdio::inherit()).output()?;
    if output.status.success() {
        Ok(String::from_utf8(output.stdout)?)
    } else {
        Err(format!("`{line}` failed").into())
    }
}
